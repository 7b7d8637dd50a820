"""Prints, for each schedule, the rates that a real framework gives as it is stepped.

It runs in a process of its own: ``python stepped_curves.py torch`` or ``paddle``. A schedule is an
expression, so that the test builds the same one from ``impl``.
"""

import importlib
import json
import sys
import warnings

STEPS = 130

#: ``o`` is an optimizer with two groups.
TORCH = [
    "ChainedScheduler([ExponentialLR(o, 0.5)])",
    "ChainedScheduler([LinearLR(o), CosineAnnealingLR(o, 9, 0.01), StepLR(o, 7, 2.0)])",
    "ChainedScheduler([CosineAnnealingWarmRestarts(o, 4), MultiStepLR(o, [2])])",
    "ChainedScheduler([ConstantLR(o), LambdaLR(o, lambda k: 1 / (k + 1)), ExponentialLR(o, 0.9)])",
    "ChainedScheduler([SequentialLR(o, [LinearLR(o), StepLR(o, 3)], [4]), ExponentialLR(o, 0.9)])",
    "SequentialLR(o, [ExponentialLR(o, 0.5)], [])",
    "SequentialLR(o, [LinearLR(o), ExponentialLR(o, 0.9), CosineAnnealingLR(o, 9)], [3, 20])",
    "SequentialLR(o, [ConstantLR(o), StepLR(o, 4), LinearLR(o)], [0, 9])",
    "SequentialLR(o, [ConstantLR(o), MultiplicativeLR(o, lambda k: 0.9)], [3])",
    "SequentialLR(o, [LinearLR(o), CosineAnnealingWarmRestarts(o, 2, 3)], [4])",
    "SequentialLR(o, [ChainedScheduler([LinearLR(o), StepLR(o, 2)]), PolynomialLR(o)], [9])",
    "SequentialLR(o, [SequentialLR(o, [LinearLR(o), StepLR(o, 2)], [3]), PolynomialLR(o)], [9])",
    "MultiStepLR(o, [-1, 0, 2.5, 4, 4])",
    "ConstantLR(o, 0.5, 0)",
    "ConstantLR(o, 0.5, 2.5)",
    "LinearLR(o, 0.5, 1.0, 0)",
    "LinearLR(o, 0.5, 1.0, 7.5)",
    "PolynomialLR(o, 7.5, 2.0)",
    "CosineAnnealingLR(o, 7.5)",
    "CosineAnnealingWarmRestarts(o, 1, 3)",
    "MultiplicativeLR(o, lambda k: 1 - 1 / (k + 2))",
]
#: These do not start from the initial rate at epoch 0.
TORCH_UNDER_WAY = [
    "(LinearLR(o), StepLR(o, 3))[1]",
    "(LinearLR(o), CosineAnnealingLR(o, 8))[1]",
    "(LinearLR(o), CyclicLR(o, 0.1, 1.0, 4))[1]",
    "(LinearLR(o), ExponentialLR(o, 0.9, last_epoch=3))[1]",
    "(LinearLR(o), CosineAnnealingWarmRestarts(o, 2, 2, last_epoch=8))[1]",
    "ChainedScheduler([LambdaLR(o, lambda k: 0.5), ConstantLR(o)][::-1])",
    "SequentialLR(o, [LinearLR(o), ExponentialLR(o, 0.9)], [5], last_epoch=1)",
]
PADDLE = [
    "LinearLR(1.0, 7.5)",
    "CosineAnnealingDecay(1.0, 8)",
    "CosineAnnealingWarmRestarts(1.0, 1, 3)",
    "MultiplicativeDecay(1.0, lambda k: 1 - 1 / (k + 2))",
    "PiecewiseDecay([9, 3, 12, 12], [1.0, 2.0, 3.0, 4.0, 5.0, 6.0])",
    "LinearWarmup(CosineAnnealingDecay(1.0, 8), 3, 0.0, 1.0)",
    "LinearWarmup(CosineAnnealingWarmRestarts(1.0, 1, 3), 3, 0.0, 1.0)",
    "LinearWarmup(LinearLR(1.0, 7.5), 3, 0.0, 1.0)",
    "LinearWarmup(LinearWarmup(StepDecay(1.0, 9), 2, 0.5, 1.0), 3, 0.0, 1.0)",
]
PADDLE_UNDER_WAY = [
    "CosineAnnealingDecay(1.0, 8, last_epoch=3)",
    "CosineAnnealingWarmRestarts(1.0, 2, 2, last_epoch=8)",
    "LinearLR(1.0, 20, last_epoch=3)",
    "LinearWarmup(LinearLR(1.0, 20), 3, 0.0, 1.0, last_epoch=5)",
]


def torch_scheduler(optim, new_parameter, expression):
    groups = [{"params": [new_parameter(1)], "lr": lr} for lr in (1.0, 0.3)]
    return eval(expression, vars(optim.lr_scheduler) | {"o": optim.SGD(groups)})


def paddle_scheduler(optimizer, expression):
    return eval(expression, dict(vars(optimizer.lr)))


def rates_of(scheduler):
    if callable(scheduler):
        return scheduler()
    return [group["lr"] for group in scheduler.optimizer.param_groups]


def stepped(scheduler):
    """The epoch that it starts at, and its rates from there on."""
    first, rates = getattr(scheduler, "last_epoch", 0), []
    for _ in range(STEPS):
        rates.append(rates_of(scheduler))
        scheduler.step()
    return first, rates


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    real = importlib.import_module(sys.argv[1])
    if sys.argv[1] == "torch":
        built = {x: torch_scheduler(real.optim, real.zeros, x) for x in TORCH + TORCH_UNDER_WAY}
    else:
        built = {x: paddle_scheduler(real.optimizer, x) for x in PADDLE + PADDLE_UNDER_WAY}
    print(json.dumps({expression: stepped(x) for expression, x in built.items()}))
