"""One block of a language model, in torch and in JAX. The tests run this text in their workers."""

import numpy as np

WORDS, WIDTH, LENGTH, STEPS = 11, 8, 6, 200
_random = np.random.RandomState(0)
_SHAPES = dict(words=(WORDS, WIDTH), places=(LENGTH, WIDTH), out=(WIDTH, WORDS), bias=(WORDS,))
_SHAPES |= dict.fromkeys(["query", "key", "value", "dense"], (WIDTH, WIDTH))
START = {name: _random.randn(*shape) / 2 for name, shape in _SHAPES.items()}
START["norm"] = np.ones(WIDTH)
BATCHES = (_random.randint(0, WORDS, (STEPS, 4, 1)) + 3 * np.arange(LENGTH + 1)) % WORDS


def loss(xp, w, tokens):
    """``xp`` is torch or jax.numpy."""

    def softmax(x):
        return xp.exp(x) / xp.exp(x).sum(-1)[..., None]

    x = w["words"][tokens[:, :-1]] + w["places"]
    h = x / xp.sqrt((x * x).mean(-1))[..., None] * w["norm"]
    scores = (h @ w["query"]) @ xp.swapaxes(h @ w["key"], 1, 2) / WIDTH
    future = xp.asarray(np.triu(np.full((LENGTH, LENGTH), -1e9), 1))
    x = x + softmax(scores + future) @ (h @ w["value"])
    x = x + xp.tanh(x @ w["dense"])
    odds = xp.log(softmax(x @ w["out"] + w["bias"]))
    return -(odds * xp.asarray(np.eye(WORDS))[tokens[:, 1:]]).sum(-1).mean()


def _flat(w):
    return np.concatenate([np.array(w[name].tolist()) for name in START], axis=None)


def in_torch(make_optimizer, make_scheduler, clip_norm=None):
    """The weights after each step, and the gradients' norms before it."""
    import torch

    torch.set_default_dtype(torch.float64)
    w = {name: torch.tensor(x, requires_grad=True) for name, x in START.items()}
    matrices, others = ([x for x in w.values() if (x.ndim > 1) == flag] for flag in (True, False))
    optimizer = make_optimizer([{"params": matrices}, {"params": others, "weight_decay": 0.0}])
    scheduler, history, norms = make_scheduler(optimizer), [], []
    for tokens in BATCHES:
        optimizer.zero_grad()
        loss(torch, w, torch.tensor(tokens)).backward()
        norms.append(float(torch.nn.utils.get_total_norm([x.grad for x in w.values()])))
        if clip_norm:
            torch.nn.utils.clip_grad_norm_(w.values(), clip_norm)
        optimizer.step()
        scheduler.step()
        history.append(_flat(w))
    return np.array(history), np.array(norms)


def in_optax(make):
    """``make`` is given the mask of the weights that decay."""
    import jax
    import jax.numpy as jnp
    import optax

    jax.config.update("jax_enable_x64", True)
    w = {name: jnp.array(x) for name, x in START.items()}
    optimizer = make({name: x.ndim > 1 for name, x in w.items()})

    @jax.jit
    def step(w, state, tokens):
        updates, state = optimizer.update(jax.grad(loss, 1)(jnp, w, tokens), state, w)
        return optax.apply_updates(w, updates), state

    state, history = optimizer.init(w), []
    for tokens in BATCHES:
        w, state = step(w, state, tokens)
        history.append(_flat(w))
    return np.array(history)
