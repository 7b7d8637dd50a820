"""Programs that use an optimizer or a scheduler in ways that a run of steps does not."""

from dataclasses import replace

from suites.catalogue.programs.program import Program, rewritten
from suites.catalogue.record import Known, Way

_INTEGER_RATE = Known(
    "value",
    "A schedule computes in the dtype of its first learning rate. If that is a Python integer, the "
    "other arguments and the step's share are cut down to integers, or the schedule fails. impl "
    "takes 1 as 1.0.",
    rewritten("the same schedule from 1.0", "rate = 1\n", "rate = 1.0\n"),
)
_RESTARTS_LATE = Known(
    "value",
    "The restarts are counted with a logarithm, which can come out just short on the step "
    "of one. The rate is then 0 for a step, where the documentation has it restart.",
    rewritten("the rate at an earlier restart", "8191", "4095"),
)


def _integer_rate(call: str, way: Way = "value") -> Program:
    source = f"rate = 1\nresult = {call}"
    return Program("an integer as the rate", source, known=replace(_INTEGER_RATE, way=way))


def _late_restart(call: str) -> Program:
    return Program("a restart that rounding delays", f"result = {call}", known=_RESTARTS_LATE)


_KERAS = "keras.optimizers.schedules"

#: Each schedule's other arguments, and how it goes wrong.
_OF_INTEGERS: dict[str, tuple[str, Way]] = {
    "ExponentialDecay": ("10, 0.5", "layout"),
    "InverseTimeDecay": ("10, 0.5", "layout"),
    "PolynomialDecay": ("10, 0.5", "value"),
    "CosineDecay": ("2", "value"),
}

_SCHEDULES = {
    **{
        f"{_KERAS}.{name}": [_integer_rate(f"{_KERAS}.{name}(rate, {arguments})(1)", way)]
        for name, (arguments, way) in _OF_INTEGERS.items()
    },
    f"{_KERAS}.CosineDecayRestarts": [
        _integer_rate(f"{_KERAS}.CosineDecayRestarts(rate, 4)(1)", "accepts"),
        _late_restart(f"{_KERAS}.CosineDecayRestarts(1.0, 1)(8191)"),
        Program(
            "a restart that rounding delays, in float64",
            f"result = {_KERAS}.CosineDecayRestarts(np.float64(1), 1, 10.0)(111)",
            known=replace(
                _RESTARTS_LATE, evidence=rewritten("the rate at an earlier restart", "111", "11")
            ),
        ),
    ],
    "tf.train.cosine_decay_restarts": [
        _late_restart("tf.compat.v1.train.cosine_decay_restarts(1.0, 8191, 1)()")
    ],
}

_TORCH = {
    "torch.optim.SGD": [
        Program(
            "a momentum buffer of None",
            """
            w = parameter([1.0, 2.0])
            optimizer = torch.optim.SGD([w], 0.1, momentum=0.9, dampening=0.5)
            step(optimizer, [1.0, -3.0])
            optimizer.state[w]["momentum_buffer"] = None
            for _ in range(2):
                step(optimizer, [2.0, 1.0])
            result = w, optimizer.state[w]
            """,
        )
    ],
    "torch.optim.lr_scheduler.ChainedScheduler": [
        Program(
            "another optimizer",
            """
            first, second = (torch.optim.SGD([parameter([1.0])], 0.1) for _ in "ab")
            schedulers = [torch.optim.lr_scheduler.ExponentialLR(first, 0.5)]
            result = torch.optim.lr_scheduler.ChainedScheduler(schedulers, second).get_last_lr()
            """,
            "optimizer",
        )
    ],
    "torch.optim.lr_scheduler.ExponentialLR": [
        Program(
            "a tensor as the rate",
            """
            w, rate = parameter([1.0]), tensor(0.1, "float32")
            optimizer = torch.optim.Adam([w], rate)
            scheduler = torch.optim.lr_scheduler.ExponentialLR(optimizer, 0.5)
            for _ in range(2):
                step(optimizer, [1.0])
                scheduler.step()
            result = w, rate, float(optimizer.param_groups[0]["initial_lr"])
            """,
        )
    ],
}

PROGRAMS = _SCHEDULES | _TORCH
