"""The runs in ``bridge-1/runs.pt``, which the first release took: for each optimizer, its
``state_dict`` and the weights after four steps, and the weights after four more.

The second group has no gradient in two of the first steps. That release counted each group's
steps on their own, so the groups' saved counts differ.
"""

import sys

import torch

import impl

KERAS, PADDLE = impl.keras.optimizers, impl.paddle.optimizer
RATES = {}


def scheduled_paddle():
    RATES["paddle, scheduled"] = rate = PADDLE.lr.ExponentialDecay(0.1, 0.5)
    return PADDLE.Momentum, dict(learning_rate=rate)


OPTIMIZERS = {
    "torch AdamW": lambda: (impl.torch.optim.AdamW, dict(lr=0.1, amsgrad=True)),
    "torch NAdam": lambda: (impl.torch.optim.NAdam, dict(lr=0.1)),
    "keras Nadam": lambda: (KERAS.Nadam(0.1, use_ema=True, ema_overwrite_frequency=3), {}),
    "keras, scheduled": lambda: (KERAS.Adam(KERAS.schedules.ExponentialDecay(0.1, 1, 0.5)), {}),
    "keras, scaled": lambda: (KERAS.LossScaleOptimizer(KERAS.Adam(0.1), 2.0, 3), {}),
    "paddle Adam": lambda: (PADDLE.Adam, dict(learning_rate=0.1)),
    "paddle, scheduled": scheduled_paddle,
    "tf.train Adam": lambda: (impl.tf.train.AdamOptimizer(0.1), {}),
    # float32 holds these exactly. That release did not round them to it, as Java does.
    "tfjava Adamax": lambda: (impl.tfjava.Adamax(0.125, 0.5, 0.75, 2.0**-10), {}),
}


def start(name):
    params = [torch.linspace(-1, 1, size, dtype=torch.float64) for size in (3, 2, 4)]
    groups = [{"params": params[:2]}, {"params": params[2:]}]
    optimizer, options = OPTIMIZERS[name]()
    return params, impl.as_torch_optimizer(optimizer, groups, **options)


def steps(params, optimizer, numbers, name):
    for step in numbers:
        for param in params:
            param.grad = torch.sin(3 * param + step)
        # A loss scale is one for all groups now, so its groups must have kept in step.
        if step in (1, 2) and name != "keras, scaled":
            params[2].grad = None
        optimizer.step()
        if name in RATES:
            RATES[name].step()


if __name__ == "__main__":
    for name, run in torch.load(sys.argv[1]).items():
        params, optimizer = start(name)
        for param, weight in zip(params, run["weights"], strict=True):
            param.copy_(weight)
        optimizer.load_state_dict(run["state_dict"])
        steps(params, optimizer, range(4, 8), name)
        print(name, all(map(torch.equal, params, run["later"])), sep=": ")
