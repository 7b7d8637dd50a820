"""Programs for the fast paths: the replayed step, short cuts, and sums over a large tensor."""

from suites.catalogue.programs.program import Program

_WAVE = """
def wave(t, *shape, dtype="float32"):
    return np.cos(t + np.arange(np.prod(shape))).reshape(shape).astype(dtype)
"""

#: ``change`` comes after four steps, by which time `impl` replays its step.
_IN_TORCH = """
def after(change):
    weights = [parameter(wave(k, 2, 3)) for k in range(3)]
    optimizer = torch.optim.Adam([dict(params=weights[:2]), dict(params=weights[2:])], 0.1)
    def steps():
        for t in range(4):
            now = [w for group in optimizer.param_groups for w in group["params"]]
            step(optimizer, *(wave(t + k, 2, 3) for k in range(len(now))))
    steps()
    require_replay(optimizer)
    change(optimizer, *optimizer.param_groups)
    steps()
    return weights, [group["params"] for group in optimizer.param_groups]
new = lambda: parameter(wave(9, 2, 3))
def copied_moment(optimizer, first, second):
    states = [optimizer.state[w] for w in first["params"]]
    states[0]["exp_avg"] = states[1]["exp_avg"] * 2
def counted_on(optimizer, first, second):
    optimizer.state[first["params"][1]]["step"] += 5
result = [after(change) for change in (
    lambda o, first, second: first["params"].append(new()),
    lambda o, first, second: first["params"].pop(),
    lambda o, first, second: first["params"].reverse(),
    lambda o, first, second: first["params"].__setitem__(1, new()),
    lambda o, first, second: second["params"].insert(0, first["params"].pop()),
    lambda o, first, second: o.param_groups.reverse(),
    lambda o, first, second: o.param_groups.pop(),
    lambda o, first, second: o.add_param_group(dict(params=[new()], lr=0.5)),
    lambda o, first, second: second.update(lr=0.5),
    lambda o, first, second: second.update(lr=1),
    lambda o, first, second: second.update(betas=(0.5, 0.75)),
    lambda o, first, second: second.update(betas=(0.5, 0.75), name="head"),
    lambda o, first, second: first.update(weight_decay=0.5),
    lambda o, first, second: first.update(maximize=True),
    lambda o, first, second: o.state.clear(),
    lambda o, first, second: o.state.pop(first["params"][1]),
    copied_moment,
    counted_on,
)]
"""

_OTHER_GRADIENTS = """
def after(odd):
    weights = [parameter(wave(k, 3, 3)) for k in range(2)]
    optimizer = torch.optim.Adam(weights, 0.1)
    for t in range(8):
        if t == 4:
            require_replay(optimizer)
        step(optimizer, wave(t, 3, 3), odd if t == 4 else wave(-t, 3, 3))
    return weights
odd = None, wave(1, 3, 3).T, wave(1, 3, 6)[:, ::2], wave(1, 9), wave(1, 3, 4), wave(1, 3, 3, 1)
result = [outcome(after, gradient) for gradient in odd]
"""

_UNEVEN = """
def after(odd):
    memory = wave(0, 3, 4)
    weights = [shared(row) for row in memory]
    optimizer = torch.optim.Adam(weights, 0.1)
    # The three weights come to have different step counts.
    step(optimizer, wave(1, 4), None, wave(2, 4))
    for t in range(8):
        step(optimizer, wave(t, 4), wave(-t, 4), None)
    require_replay(optimizer)
    step(optimizer, *odd(memory))
    step(optimizer, wave(3, 4), wave(4, 4), None)
    return memory
result = [after(odd) for odd in (
    lambda memory: [wave(5, 4), wave(6, 4), wave(7, 4)],
    lambda memory: [wave(5, 4), memory[0], None],
    lambda memory: [memory[0], memory[1], None],
)]
"""

#: torch counts in place, so whoever holds a counter sees each step.
_HELD_COUNTERS = """
weights = [parameter(wave(k, 4)) for k in range(2)]
optimizer = torch.optim.Adam(weights, 0.1, betas=(0.5, 0.75))
step(optimizer, wave(1, 4), wave(2, 4))
held = [np.array(3, dtype) for dtype in ("float32", "float32", "float64", "float64")]
for counters in (held[:2], held[2:]):
    for w, counter in zip(weights, counters):
        optimizer.state[w]["step"] = shared(counter)
    for t in range(24):
        step(optimizer, wave(t, 4), wave(-t, 4))
    require_replay(optimizer)
    counters[1] += 2
    step(optimizer, wave(1, 4), wave(2, 4))
result = weights, held
"""

_INSIDE_A_SETTING = """
def after(change):
    betas, eps = [0.5, 0.75], np.array(0.125, "float32")
    w = parameter(wave(0, 4))
    optimizer = torch.optim.Adam([w], 0.1)
    optimizer.param_groups[0].update(betas=betas, eps=shared(eps))
    for t in range(6):
        if t == 4:
            require_replay(optimizer)
            change(betas, eps)
        step(optimizer, wave(t, 4))
    return w
result = after(lambda betas, eps: betas.reverse()), after(lambda betas, eps: eps.fill(0.5))
"""

_EMPTY = """
weights = [parameter(np.zeros((0, 3))), parameter([1.0, 2.0])]
keras.optimizers.Lamb(0.1).apply([wave(0, 0, 3), wave(0, 2)], weights)
result = [np.array(w) for w in weights]
"""

_OTHER_PAIRS = """
def after(odd):
    weights = [tf.Variable(wave(k, 2, 3)) for k in range(3)]
    optimizer = tf.compat.v1.train.AdamOptimizer(0.1)
    for t in range(6):
        pairs = [(wave(t + k, 2, 3), weights[k]) for k in range(2)]
        if t == 4:
            require_replay(optimizer)
            pairs = odd(*pairs, weights[2])
        optimizer.apply_gradients(pairs)
    return [np.array(w) for w in weights]
result = [outcome(after, odd) for odd in (
    lambda a, b, other: [a],
    lambda a, b, other: [b, a],
    lambda a, b, other: [a, list(b)],
    lambda a, b, other: [a, (b[0], other)],
    lambda a, b, other: [a, b, (b[0], other)],
    lambda a, b, other: [a, (*b, other)],
)]
"""

_IN_KERAS = """
def after(change):
    weights = [parameter(wave(k, 2, 3)) for k in range(2)]
    optimizer = keras.optimizers.Adam(0.1, beta_2=0.99999)
    def steps():
        for t in range(4):
            optimizer.apply([wave(t + k, 2, 3) for k in range(2)], weights)
    steps()
    require_replay(optimizer)
    change(optimizer, weights)
    steps()
    return [np.array(w) for w in weights]
result = [after(change) for change in (
    lambda o, weights: None,
    lambda o, weights: weights.reverse(),
    lambda o, weights: setattr(o, "learning_rate", 0.5),
    lambda o, weights: setattr(o, "beta_1", 0.5),
    lambda o, weights: setattr(o, "clipvalue", 0.25),
)]
"""

_IN_PADDLE = """
weights = [parameter(wave(k, 4), f"grouped_{k}") for k in range(2)]
groups = [dict(params=weights[:1]), dict(params=weights[1:], learning_rate=0.25)]
# Paddle keeps the powers of the betas in float32, where these are exact.
clip = paddle.nn.ClipGradByValue(0.5)
optimizer = paddle.optimizer.Adam(0.1, 0.5, 0.75, parameters=groups, grad_clip=clip)
for t in range(8):
    step(optimizer, wave(t, 4), wave(-t, 4))
require_replay(optimizer)
result = weights
"""

_OWN_RATE = """
class Halved(keras.optimizers.SGD):
    learning_rate = property(lambda self: 0.5 ** int(self.iterations))
w, optimizer = parameter(wave(0, 4)), Halved()
for t in range(5):
    optimizer.apply([wave(t, 4)], [w])
result = np.array(w)
"""

#: Rounded to the variable's dtype, rho is another 0.1% away from 1.
_WIDE_SETTING = """
w = tf.Variable(wave(0, 4))
optimizer = tf.compat.v1.train.AdadeltaOptimizer(1e3, np.float64(0.99999))
optimizer.apply_gradients([(wave(1, 4), w)])
result = np.array(w)
"""

_REUSED_METRIC = """
optimizer, loss = torch.optim.SGD([parameter([1.0])], 0.5), np.array(1.0)
scheduler = torch.optim.lr_scheduler.ReduceLROnPlateau(optimizer, patience=0)
for _ in range(3):
    scheduler.step(loss)
    loss *= 0.5
result = scheduler.get_last_lr()
"""

#: Taller than one piece of rows, taller than the most pieces hold, wider than one block, a stack of
#: matrices, a short and a long vector, and large enough for two threads.
_LARGE = """
def after(dtype, *shape):
    # Each row and each column has gradients of its own size.
    sizes = (1.1 + wave(0, shape[-1])) * (1.1 + wave(1, *shape[:-1], 1))
    w = parameter(3 + wave(0, *shape), dtype=dtype)
    optimizer = {new}
    for t in range(4):
        gradient = (wave(t, *shape) * sizes).astype(dtype)
        {step}
    flat = np.array(w, "float32").reshape(-1)
    return flat[:: len(flat) // 23 + 1], flat[-3:]
shapes = (40, 5), (1100, 3), (3, 2100), (3, 35, 4), (1,), (2049,), (2, 130, 150)
with only_compiled():
    result = [after("float32", *shape) for shape in shapes], after("float64", 3, 35, 4)
# Many short rows are left to NumPy.
result += (after("float32", 2500, 2),)
"""

_OTHER_SLOTS = """
def after(name, *shape):
    w = parameter(wave(0, 3, 4))
    optimizer = transformers.Adafactor([w])
    step(optimizer, wave(1, 3, 4))
    optimizer.state[w][name] = shared(np.ones(shape, "float32"))
    step(optimizer, wave(2, 3, 4))
    return w
rows, columns = "exp_avg_sq_row", "exp_avg_sq_col"
result = [outcome(after, *x) for x in ((rows, 3), (rows, 4), (columns, 3), (columns, 4), (rows,))]
"""

#: From far below float32's range to far above it.
_LONG_CURVE = """
def curve(rate):
    schedule = keras.optimizers.schedules.ExponentialDecay(1.0, 64, rate)
    return list(np.array(schedule(np.arange(-99_995, 100_000, 7)))[picked])
picked = [0, 12_000, 14_000, 14_280, 14_285, 14_290, 14_400, 15_000, 17_000, -1]
result = [curve(rate) for rate in (0.5, 0.97, 1.0, 2.0, 0.0, np.inf)]
"""


def _on_large_tensors(new: str, step: str) -> list[Program]:
    return [Program("tall, wide and long tensors", _WAVE + _LARGE.format(new=new, step=step))]


_STEP, _APPLY = "step(optimizer, gradient)", "optimizer.apply([gradient], [w])"

PROGRAMS = {
    "torch.optim.Adam": [
        Program("changes after several equal steps", _WAVE + _IN_TORCH),
        Program("an unusual gradient after several usual ones", _WAVE + _OTHER_GRADIENTS),
        Program("replayed steps with uneven counts", _WAVE + _UNEVEN),
        Program("a change inside a setting after several steps", _WAVE + _INSIDE_A_SETTING),
        Program("step counts in arrays of your own", _WAVE + _HELD_COUNTERS),
    ],
    "tf.train.AdamOptimizer": [
        Program("other pairs after several equal steps", _WAVE + _OTHER_PAIRS)
    ],
    "keras.optimizers.Adam": [Program("changes after several equal steps", _WAVE + _IN_KERAS)],
    "paddle.optimizer.Adam": [Program("replayed groups, with a clip", _WAVE + _IN_PADDLE)],
    "keras.optimizers.SGD": [Program("a subclass with its own rate", _WAVE + _OWN_RATE)],
    "tf.train.AdadeltaOptimizer": [Program("a float64 rho", _WAVE + _WIDE_SETTING)],
    "torch.optim.lr_scheduler.ReduceLROnPlateau": [Program("one array of losses", _REUSED_METRIC)],
    "keras.optimizers.schedules.ExponentialDecay": [Program("a long curve", _LONG_CURVE)],
    "torch.optim.Adafactor": _on_large_tensors("torch.optim.Adafactor([w], 0.1)", _STEP),
    "transformers.Adafactor": [
        *_on_large_tensors("transformers.Adafactor([w], beta1=0.5, weight_decay=0.5)", _STEP),
        Program("slots of other shapes", _WAVE + _OTHER_SLOTS),
    ],
    "keras.optimizers.Adafactor": _on_large_tensors("keras.optimizers.Adafactor(0.1)", _APPLY),
    "keras.optimizers.Lamb": [
        *_on_large_tensors("keras.optimizers.Lamb(0.1, beta_2=0.75)", _APPLY),
        Program("an empty weight", _WAVE + _EMPTY),
    ],
}
