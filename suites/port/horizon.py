"""How far two schedules must be compared, and a schedule's rates that far."""

import math
from collections.abc import Sequence

import numpy as np

import impl
from impl.keras.optimizers.schedules import LearningRateSchedule
from impl.operands import Array
from impl.records import Role, flattened
from reference.drivers.optax import called
from suites.catalogue.record import public
from suites.core.oracle import scheduler_of
from suites.core.spec import Settings, Spec

#: The most steps that are taken one by one, and in one call.
STEPPED, AT_ONCE = 20_000, 5_000_000


def steps_for(specs: Sequence[Spec], sides: Sequence[Settings]) -> int:
    """Past twice the longest length or boundary. A slow decay's is the time to fall by e."""
    lengths = [19.5]
    for spec, side in zip(specs, sides, strict=True):
        flat = flattened(side).items()
        numbers = {spec.meaning(name): x for name, x in flat if type(x) in (int, float)}
        lengths += numbers.values()
        lengths.append(numbers.get(Role.STEPS_PER_EPOCH, 0) * numbers.get(Role.EPOCHS, 0))
        if numbers.get(Role.DECAY_RATE, 1) < 1:
            lengths.append(1 / (1 - numbers[Role.DECAY_RATE]))
    return 2 * math.floor(max(lengths)) + 2


@np.errstate(all="ignore")
def at_once(spec: Spec, settings: Settings, count: int) -> Array | None:
    """The rates up to step ``count``, as a column, if one call gives them."""
    steps, op = np.arange(count + 1), public(spec.op.id)
    try:
        if step := spec.record.argument(Role.STEP):
            rates = op(**{step: steps}, **settings)()
        elif not isinstance(op, type):
            if not spec.record.dialect.is_pure:
                return None
            rates = np.broadcast_to(called(impl.optax, spec.op.id, **settings)(steps), steps.shape)
        elif issubclass(op, LearningRateSchedule):
            rates = op(**settings)(steps)
        elif hasattr(op, "curve"):
            scheduler = vars(scheduler_of(spec, settings))["scheduler"]
            rates = scheduler.curve(steps + scheduler.last_epoch)
        else:
            return None
    except (TypeError, ValueError, AttributeError, NotImplementedError):
        # It is no function of the step, or it ends sooner.
        return None
    return np.asarray(rates, float).reshape(-1, 1)
