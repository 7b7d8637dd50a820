"""How far two schedules must be compared, and a schedule's rates that far."""

import math
from collections.abc import Sequence

import numpy as np

from impl.operands import Array
from reference.case import Case
from suites.check.spec import Settings, Spec, concept, flattened
from suites.conformance.subjects import public, subject

#: The most steps that are taken one by one, and in one call.
STEPPED, AT_ONCE = 20_000, 5_000_000


def steps_for(sides: Sequence[Settings]) -> int:
    """Past twice the longest length or boundary. A slow decay's is the time to fall by e."""
    lengths = [19.5]
    for side in sides:
        numbers = {k: x for k, x in flattened(side).items() if type(x) in (int, float)}
        epoch = numbers.get("steps_per_epoch") or numbers.get("step_each_epoch", 0)
        lengths += [*numbers.values(), epoch * numbers.get("epochs", 0)]
        lengths += [1 / (1 - x) for k, x in numbers.items() if concept(k) == "gamma" and x < 1]
    return 2 * math.floor(max(lengths)) + 2


@np.errstate(all="ignore")
def at_once(spec: Spec, settings: Settings, count: int) -> Array | None:
    """The rates up to step ``count``, as a column, if one call gives them."""
    steps, op, driver = np.arange(count + 1), spec.op.id, spec.case.driver
    try:
        if spec.op.dialect == "tf":
            rates = public(op)(**{"x" if "piecewise" in op else "global_step": steps}, **settings)()
        elif op.startswith("keras.optimizers.schedules."):
            rates = public(op)(**settings)(steps)
        elif op.startswith(("torch.", "paddle.optimizer.")):
            start = {"lr": np.array([settings["lr"]], float)} if "lr" in settings else {}
            arguments = {name: x for name, x in settings.items() if name != "lr"}
            scheduler = vars(subject(Case(op, driver, "float64", 0, arguments, start)))["scheduler"]
            rates = scheduler.curve(steps + scheduler.last_epoch)
        else:
            return None
    except (TypeError, ValueError, AttributeError, NotImplementedError):
        # It is no function of the step, or it ends sooner.
        return None
    return np.asarray(rates, float).reshape(-1, 1)
