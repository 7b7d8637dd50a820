"""One parameter's state in the common form: out of one dialect's optimizer, and into another's."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from impl.keras.optimizers.optimizer import Optimizer as KerasOptimizer
from impl.operands import Array
from impl.optimizer.base import Optimizer, Progress
from impl.optimizer.grouped import GroupedOptimizer
from impl.optimizer.groups import locate
from impl.porting.forms import TINY_RATE, Form, Portable, carried
from impl.records import Record, Role, Slot, record_of


class CommonState(NamedTuple):
    #: The op that it comes from, and the settings that its slots are to be read with.
    record: Record
    form: Form
    progress: Progress
    slots: dict[Slot, Array]


def form_of(optimizer: Optimizer, position: int) -> Form:
    """The settings as they hold for one parameter."""
    record = record_of(optimizer)
    settings = optimizer._settings(optimizer._group_at(position))
    settings.pop(record.argument(Role.DECAY_FILTER) or "", None)
    form = Portable(record).read(settings)
    return replace(form, decay=0.0) if _is_spared_the_decay(optimizer, position) else form


def _is_spared_the_decay(optimizer: Optimizer, position: int) -> bool:
    """Whether ``exclude_from_weight_decay`` or ``apply_decay_param_fun`` exempts the parameter."""
    if isinstance(optimizer, KerasOptimizer):
        return not optimizer._all_members()[position].decays
    is_spared = optimizer._name_filter()
    if is_spared is None or not isinstance(optimizer, GroupedOptimizer):
        return False
    group, within = locate(optimizer.param_groups, position)
    return is_spared(optimizer.param_groups[group]["param_names"][within])


def _slots(optimizer: Optimizer, position: int) -> dict[Slot, Array]:
    """The arrays themselves. There may be none before the first step."""
    entry = optimizer._state.lined_up(optimizer._parameters()[position])
    return {role: entry[name] for name, role in record_of(optimizer).slots.items() if name in entry}


def exported(optimizer: Optimizer, position: int) -> CommonState:
    return CommonState(
        record_of(optimizer),
        form_of(optimizer, position),
        optimizer._progress(position),
        _slots(optimizer, position),
    )


def take_in(optimizer: Optimizer, position: int, state: CommonState) -> None:
    """Give a parameter this state, with the signs and scales that its optimizer needs."""
    source, target = state.form, form_of(optimizer, position)
    if not state.slots and not _slots(optimizer, position) and source.family == "SGD":
        # torch knows its first step by the lack of a velocity.
        return
    progress = state.progress
    if progress.steps is None and source.dampening:
        # The source counts no steps, but is past the first, which is the only one not damped.
        progress = Progress(max(optimizer._progress(position).steps or 0, 1))
    optimizer._restart(position, progress)
    slots = _slots(optimizer, position)
    for name, role in state.record.slots.items():
        if role in state.slots and role not in slots and _is_used(role, source):
            raise ValueError(
                f"with its settings, {record_of(optimizer).op} has no slot for {name!r}"
            )
    for role, slot in slots.items():
        slot[...] = _converted(role, state, target)


def _is_used(role: Slot, form: Form) -> bool:
    """Some optimizers keep a slot that their settings never read."""
    if role is Slot.VELOCITY:
        return bool(form.momentum)
    return not (role is Slot.FIRST_MOMENT and form.family == "RMSprop" and not form.centered)


def _converted(role: Slot, state: CommonState, target: Form) -> Array:
    source = state.form
    start = source.start if role is Slot.SECOND_MOMENT else 0.0
    value = np.asarray(state.slots.get(role, start)).astype(float)
    if role is Slot.VELOCITY:
        # 1 if only the target's velocity includes the learning rate, and -1 if only the source's.
        exponent = int(target.rate_inside) - int(source.rate_inside)
        rate = max(source.lr, TINY_RATE) ** exponent
        value *= rate * source.sign * target.sign
    if role is Slot.SECOND_MOMENT:
        value += carried(source, target.epsilon_at).offset
    return value
