"""Moves the current step of a learning-rate schedule to the target, or says why it cannot."""

from typing import TypeAlias

import numpy as np

from impl.keras.optimizers.schedules import LearningRateSchedule
from impl.operands import Array, Variable
from impl.optimizer.base import Optimizer, Progress
from impl.optimizer.grouped import GroupedOptimizer
from impl.paddle.optimizer.lr import LRScheduler
from impl.porting.common_state import form_of
from impl.porting.forms import TOLERANCE
from impl.records import record_of

#: The schedules whose position can be read and set. Keras's is its optimizer's step count.
Movable: TypeAlias = LearningRateSchedule | LRScheduler

#: For how many steps two schedules that are not alike in class and settings must agree.
_HORIZON = 1_000_000
#: What float32 leaves of a learning rate that should have reached 0, relative to the current one.
_RATE_ROUNDING = 1e-6
_BY_HAND = "set the step of the target's schedule yourself, and pass check=False"


def _schedule(optimizer: Optimizer) -> object:
    """An array or a variable holds one rate at a time, and is no schedule."""
    schedule = optimizer._schedule()
    return None if isinstance(schedule, np.ndarray | Variable) else schedule


def _name(optimizer: Optimizer) -> str:
    """What a message calls its schedule. It is empty for a constant rate."""
    schedule = _schedule(optimizer)
    if isinstance(schedule, Movable):
        return f"the schedule {type(schedule).__name__}"
    if schedule is not None:
        return "a function or a tensor that gives its learning rate"
    # A torch optimizer does not know its scheduler, which leaves only this mark.
    groups = optimizer.param_groups if isinstance(optimizer, GroupedOptimizer) else []
    if any("initial_lr" in group for group in groups):
        return "a torch scheduler (its groups have initial_lr)"
    return ""


def _position(optimizer: Optimizer, schedule: Movable) -> int:
    if isinstance(schedule, LRScheduler):
        return int(schedule.last_epoch)
    return optimizer._progress(0).steps or 0


def _has_formula(schedule: Movable) -> bool:
    if isinstance(schedule, LearningRateSchedule):
        return True
    try:
        schedule._require_curve()
    except TypeError:
        return False
    return schedule._follows_formula()


def require_movable(old: Optimizer, new: Optimizer) -> None:
    """Raise unless both have a constant rate, or the target's schedule can take the position."""
    ours, theirs = _name(old), _name(new)
    if bool(ours) != bool(theirs):
        constant = "a constant learning rate"
        raise ValueError(
            f"the source has {ours or constant}, and the target has {theirs or constant}: give "
            "both the same schedule ('samestep port' writes one), or pass check=False"
        )
    if _schedule(old) is not None and _schedule(old) is _schedule(new):
        return
    for side, optimizer in (("source", old), ("target", new)):
        if _name(optimizer) and not isinstance(_schedule(optimizer), Movable):
            raise ValueError(
                f"the source has {ours}, and the target has {theirs}. The {side}'s optimizer does "
                f"not store the step of its schedule, so that step cannot be moved: {_BY_HAND}"
            )


def move_position(old: Optimizer, new: Optimizer) -> None:
    """Move the schedule's step, if that is possible. Call it after moving the optimizer state."""
    ours, theirs = _schedule(old), _schedule(new)
    if not (isinstance(ours, Movable) and isinstance(theirs, Movable)):
        return
    position = _position(old, ours)
    if isinstance(theirs, LearningRateSchedule):
        # An update that reads the step count has the source's already, and must keep it.
        if not form_of(old, 0).reads_step_count:
            new._restart(0, Progress(position))
    elif isinstance(ours, LRScheduler) and type(ours) is type(theirs):
        theirs.set_state_dict(ours.state_dict())
    elif _has_formula(theirs):
        theirs.step(position)


def _alike(ours: object, theirs: object) -> bool:
    """Whether two schedules, or two of their attributes, are equal."""
    if not isinstance(ours, Movable):
        return ours is theirs or np.array_equal(np.asarray(ours), np.asarray(theirs))
    if type(ours) is not type(theirs) or vars(ours).keys() != vars(theirs).keys():
        return False
    names = vars(ours).keys() - {"name", "verbose"}
    return all(_alike(getattr(ours, name), getattr(theirs, name)) for name in names)


@np.errstate(all="ignore")
def _next_rates(optimizer: Optimizer, schedule: Movable) -> Array | None:
    """None if no formula gives them."""
    if not _has_formula(schedule):
        return None
    steps = _position(optimizer, schedule) + np.arange(_HORIZON)
    try:
        rates = schedule.curve(steps) if isinstance(schedule, LRScheduler) else schedule(steps)
    except (TypeError, ValueError):
        # A user's own schedule may take only one step at a time.
        return None
    return np.broadcast_to(np.asarray(rates, float), steps.shape)


def compare_schedules(old: Optimizer, new: Optimizer) -> None:
    """Raise unless the target's schedule, after the move, goes on as the source's does."""
    ours, theirs = _schedule(old), _schedule(new)
    if not (isinstance(ours, Movable) and isinstance(theirs, Movable)):
        return
    start, its_start = _position(old, ours), _position(new, theirs)
    if start == its_start and _alike(ours, theirs):
        return
    expected, got = _next_rates(old, ours), _next_rates(new, theirs)
    if expected is None or got is None:
        raise ValueError(
            f"the source has {_name(old)}, and the target has {_name(new)}. They differ in class "
            f"or settings, and their learning rates cannot be compared. If you know that they "
            f"agree, {_BY_HAND}"
        )
    rounding = _RATE_ROUNDING * abs(expected[0])
    # A learning rate that has grown past the range of float32 is not compared.
    in_range = np.abs(expected) < np.finfo(np.float32).max
    (apart,) = np.nonzero(in_range & ~np.isclose(got, expected, TOLERANCE, rounding))
    if len(apart):
        step = apart[0]
        raise ValueError(
            f"{record_of(new).op} would diverge from {record_of(old).op}: {_name(old)} of the "
            f"source gives {expected[step]:.6g} at its step {start + step}, where {_name(new)} of "
            f"the target gives {got[step]:.6g} at its step {its_start + step}"
        )
