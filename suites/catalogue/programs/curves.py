"""Programs that hold `impl`'s ``curve`` to the learning rates of the real scheduler's steps.

A curve comes from a formula where stepping follows one. These are the settings at that border.
"""

from collections.abc import Sequence

from suites.catalogue.programs.program import Program

_TORCH = """
s = torch.optim.lr_scheduler
def sgd(**more):
    return torch.optim.SGD([dict(params=[parameter([1.0])], **more)], 0.5, momentum=0.9)
def moved(scheduler, steps, rate=0.3):
    for _ in range(steps):
        scheduler.step()
    scheduler.optimizer.param_groups[0]["lr"] = rate
    scheduler.step()
    return stepped(scheduler, range(steps + 1, steps + 6))
"""


def _torch(name: str, usual: Sequence[str], odd: Sequence[str] = ()) -> list[Program]:
    """The arguments of schedulers that have a formula, and of some that have none."""
    source = f"""
new = lambda *arguments: s.{name}(sgd(), *arguments)
usual, odd = [{", ".join(f"[{x}]" for x in usual)}], [{", ".join(f"[{x}]" for x in odd)}]
result = (
    [jumped(new(*x), [0.5, 2.25, 3.5]) for x in usual],
    [stepped(new(*x), range(7), after) for x in usual + odd for after in (0, 1, 4)],
    [moved(new(*x), steps) for x in usual + odd for steps in (0, 2)],
)
"""
    return [Program("its curve, on and off its formula", _TORCH + source)]


_TORCH_OPS = {
    "StepLR": _torch("StepLR", ["2, 0.5"]),
    "LambdaLR": [
        Program(
            "its curve, with a learning rate that was set",
            _TORCH
            + """
scheduler = s.LambdaLR(sgd(), lambda epoch: 1 / (1 + epoch))
scheduler.optimizer.param_groups[0]["lr"] = 0.3
result = jumped(scheduler, [0.5, 2])
""",
        )
    ],
    "MultiStepLR": _torch("MultiStepLR", ["[0, 3]", "[1, 2]"], ["[2.5]", "[-1, 3]", "[2, 3.5]"]),
    "ConstantLR": _torch("ConstantLR", ["0.25, 1", "1.0, 3"], ["0.25, 0", "0.25, 2.5", "0.25, -1"]),
    "LinearLR": _torch(
        "LinearLR", ["0.25, 1.0, 1", "0.25, 0.5, 4"], ["0.25, 1, 0", "0.25, 1, 2.5"]
    ),
    "PolynomialLR": _torch("PolynomialLR", ["1", "4, 2.0"], ["0", "2.5"]),
    "CosineAnnealingLR": _torch("CosineAnnealingLR", ["3"]),
    "CyclicLR": [
        *_torch("CyclicLR", ["0.1, 0.9, 2"]),
        Program(
            "its curve, after another scheduler",
            _TORCH
            + """
new = lambda: s.CyclicLR(sgd(initial_lr=0.7), 0.1, 0.9, 2)
later = new()
later.step()
result = stepped(new(), range(4)), jumped(later, [1.5, 2.25])
""",
        ),
    ],
    "CosineAnnealingWarmRestarts": [
        *_torch("CosineAnnealingWarmRestarts", ["3", "1, 2"]),
        Program(
            "its curve, past a restart that a logarithm misses",
            _TORCH
            + """
new = lambda *arguments: s.CosineAnnealingWarmRestarts(sgd(initial_lr=0.7), *arguments)
restarted, between = new(1, 10), new(4, 2)
for _ in range(111):
    restarted.step()
between.step(5.5)
result = (
    stepped(new(1, 10), range(113)),
    jumped(restarted, [111.5]),
    jumped(between, [6.25]),
    stepped(new(2, 2, 0.0, 8), range(9, 15)),
    new(4, 2, 0.0, -3).get_last_lr(),
)
""",
        ),
    ],
    "SequentialLR": [
        Program(
            "its curve, with a first milestone at 1",
            _TORCH
            + """
def new():
    optimizer = sgd()
    parts = s.ConstantLR(optimizer, 0.25, 5), s.ExponentialLR(optimizer, 0.5)
    return s.SequentialLR(optimizer, parts, [1]), parts[1]
result = [stepped(new()[0], range(5), after) for after in (0, 3)]
""",
        )
    ],
    "ChainedScheduler": [
        Program(
            "its curve, with one scheduler",
            _TORCH
            + "result = stepped(s.ChainedScheduler([s.ExponentialLR(sgd(), 0.5)]), range(5), 2)",
        ),
        Program(
            "its curve, with a built-in function and a lambda",
            _TORCH
            + "o = sgd()\n"
            + "parts = [s.MultiplicativeLR(o, f) for f in (abs, lambda k: 0.25)]\n"
            + "result = stepped(s.ChainedScheduler(parts), range(5), 2)",
        ),
    ],
}

_PADDLE = """
s = paddle.optimizer.lr
def moved(scheduler):
    scheduler.set_state_dict(dict(scheduler.state_dict(), last_epoch=2, last_lr=0.3))
    return stepped(scheduler, range(2, 7))
"""


def _paddle(name: str, source: str) -> list[Program]:
    return [Program(name, _PADDLE + source)]


_PADDLE_OPS = {
    "ExponentialDecay": _paddle(
        "its curve, between epochs", "result = jumped(s.ExponentialDecay(0.5, 0.9), [0.5, 2.25])"
    ),
    **{
        name: _paddle("its curve, between epochs", f"result = jumped(s.{name}(0.5, 0.9), [2.25])")
        for name in ("NaturalExpDecay", "InverseTimeDecay")
    },
    "CosineAnnealingDecay": _paddle(
        "its curve, on and off its formula",
        """
new = lambda: s.CosineAnnealingDecay(0.5, 5)
result = jumped(new(), [0.5, 2.25]), moved(new())
""",
    ),
    "LinearLR": _paddle(
        "its curve, on and off its formula",
        """
new = lambda length: s.LinearLR(0.5, length, 0.25)
result = (
    [stepped(new(length), range(7), after) for length in (3, 2.5) for after in (0, 1, 4)],
    moved(new(4)),
)
""",
    ),
    "LinearWarmup": _paddle(
        "its curve, with each kind of scheduler inside",
        """
inside = (
    lambda: s.ExponentialDecay(0.5, 0.9),
    lambda: s.LinearLR(0.5, 2.5, 0.25),
    lambda: s.LinearWarmup(s.LinearLR(0.5, 2.5, 0.25), 1, 0.2, 0.5),
    lambda: s.CosineAnnealingWarmRestarts(0.5, 1, 10),
)
new = lambda inner: s.LinearWarmup(inner(), 2, 0.1, 0.5)
result = (
    [stepped(new(inner), range(115), after) for inner in inside for after in (0, 4)],
    jumped(new(inside[0]), [0.5, 3.25]),
)
""",
    ),
    "CosineAnnealingWarmRestarts": _paddle(
        "its curve, past a restart that a logarithm misses",
        """
new = s.CosineAnnealingWarmRestarts
result = (
    stepped(new(0.5, 1, 10), range(113)),
    jumped(new(0.5, 4, 2), [0.5, 6.25]),
    stepped(new(0.5, 2, 2, 0, 8), range(9, 15)),
    new(0.5, 4, 2, 0, -3)(),
)
""",
    ),
}

PROGRAMS = {
    **{f"torch.optim.lr_scheduler.{name}": x for name, x in _TORCH_OPS.items()},
    **{f"paddle.optimizer.lr.{name}": x for name, x in _PADDLE_OPS.items()},
    "paddle.fluid.dygraph.ExponentialDecay": [
        Program(
            "its curve",
            """
            with fluid.dygraph.guard():
                result = stepped(fluid.dygraph.ExponentialDecay(0.5, 2, 0.9), range(5))
            """,
        )
    ],
}
