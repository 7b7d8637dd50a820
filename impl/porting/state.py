"""`convert_state`."""

import math
from collections.abc import Mapping, Sequence
from copy import deepcopy
from dataclasses import replace
from itertools import permutations

import numpy as np

from impl.engine import use_backend
from impl.memory import footprint
from impl.operands import Array, Parameter, computed_in, float_array
from impl.optimizer.base import Members, Optimizer, require_optimizer
from impl.porting.common_state import exported, form_of, take_in
from impl.porting.forms import TOLERANCE, Form, Portable, carried
from impl.porting.schedule_state import compare_schedules, move_position, require_movable
from impl.records import Epsilon, record_of

_DECADES = np.array([1e-4, -1e-3, 1e-2, -1e-1, 1.0])
#: What must agree for the steps after the next to agree. A port may change the rest at each step.
_LASTING = (
    *("lr_decay", "beta1", "beta2", "momentum", "momentum_decay", "dampening", "nesterov"),
    *("centered", "amsgrad", "maximize", "decay", "decoupled"),
    *("clipvalue", "clipnorm", "global_clipnorm"),
)

_FOR_A_HOOK = "For a hook of 'samestep port', pass check=False."

Axes = tuple[int, ...]


def convert_state(
    source: object, target: object, *, params: Sequence[Parameter] | None = None, check: bool = True
) -> None:
    """Let ``target`` go on with the run of ``source``: the same algorithm, in any two dialects.

    Their parameters go by position, and must have equal values, though their axes may be in another
    order. ``params`` are those of a target that has none yet: one of ``tf.train``'s before its
    first step, or one of Keras's that is not built.

    The slots, the step count and the position of a Keras or Paddle schedule move. No setting is
    changed. Copies of both take the next step, and if those differ, or the settings or schedules
    would make them diverge later, this raises a ValueError and changes nothing. ``check=False`` is
    for state on its way to the hook of a port, whose step the plain target cannot take, and for a
    schedule whose position you set yourself.
    """
    old, new = require_optimizer(source, "source"), require_optimizer(target, "target")
    if Portable(record_of(old)).plain.family != Portable(record_of(new)).plain.family:
        raise ValueError(f"{_op(old)} and {_op(new)} are different algorithms")
    ours = old._parameters()
    if not ours:
        raise ValueError(f"source has no state to move: this {_op(old)} has met no parameters yet")
    missing = _missing(new, params)
    if check:
        require_movable(old, new)
    trial, copies = deepcopy((new, missing))
    _give(trial, copies)
    theirs = trial._parameters()
    if len(ours) != len(theirs):
        raise ValueError(f"source has {len(ours)} parameters and target {len(theirs)}")
    axes = [_axes(*pair, i) for i, pair in enumerate(zip(ours, theirs, strict=True))]
    _move(old, trial, axes)
    if check:
        compare_schedules(old, trial)
        for scale in (0, 1, 100):
            _compare(old, trial, axes, scale)
        for i in range(len(axes)):
            _compare_forms(old, trial, i)
    _give(new, missing)
    _move(old, new, axes)


def _op(optimizer: Optimizer) -> str:
    return record_of(optimizer).op


def _missing(new: Optimizer, params: Sequence[Parameter] | None) -> list[Parameter]:
    """The parameters that the target has yet to be given."""
    given, known = [] if params is None else list(params), new._parameters()
    if not known and not given:
        raise ValueError(f"this {_op(new)} has met no parameters yet: give the target's as params")
    arrays = [float_array(w, f"params[{i}]") for i, w in enumerate(given)]
    if known and given and [*map(footprint, arrays)] != [*map(footprint, known)]:
        raise ValueError("target has parameters already, and they are not params")
    return [] if known else given


def _give(optimizer: Optimizer, params: list[Parameter]) -> None:
    if params:
        optimizer._regroup([Members(params, settings={}, entries=[{} for _ in params])])


def _axes(w: Array, theirs: Array, position: int) -> Axes:
    """The order of the source's axes in the target. A square kernel shows it only in its values."""
    for axes in permutations(range(w.ndim)):
        turned = w.transpose(axes)
        if turned.shape == theirs.shape and np.array_equal(
            turned.astype(theirs.dtype), theirs, equal_nan=True
        ):
            return axes
    alike = sorted(w.shape) == sorted(theirs.shape)
    fault = (
        "other values: copy the weights first" if alike else f"shape {theirs.shape}, not {w.shape}"
    )
    raise ValueError(f"parameter {position} of target has {fault}")


def _move(old: Optimizer, new: Optimizer, axes: list[Axes]) -> None:
    # A target with one step count keeps the last that it is given, which is the largest.
    for position in sorted(range(len(axes)), key=lambda i: old._progress(i).steps or 0):
        state = exported(old, position)
        turned = {role: slot.transpose(axes[position]) for role, slot in state.slots.items()}
        take_in(new, position, state._replace(slots=turned))
    move_position(old, new)


@np.errstate(all="ignore")
def _compare(old: Optimizer, new: Optimizer, axes: list[Axes], scale: float) -> None:
    """At a ``scale`` of 0, with no weights and no gradient, a step shows the state alone. At 1 it
    shows the settings, and above that, any clipping."""
    source, target = deepcopy(old), deepcopy(new)
    ours, theirs = ([*map(np.asarray, side._parameters())] for side in (source, target))
    if not scale:
        for w in (*ours, *theirs):
            w[...] = 0
    before = [w.astype(float) for w in ours]
    grads = [np.resize(_DECADES * scale, w.shape).astype(w.dtype) for w in ours]
    with use_backend("numpy"):
        source._step_all([*grads])
        target._step_all(
            [g.transpose(axes[i]).astype(theirs[i].dtype) for i, g in enumerate(grads)]
        )
    for i, w in enumerate(ours):
        expected, got = w.transpose(axes[i]).astype(float), theirs[i]
        largest = np.nanmax(np.abs(w - before[i]), initial=0)
        narrowest = min(w.dtype, got.dtype, key=lambda dtype: dtype.itemsize)
        # Half precision has no finfo that serves for both of its formats.
        epsilon = np.finfo(narrowest).eps if narrowest == computed_in(narrowest) else 2.0**-7
        same = (expected == got) | (np.isnan(expected) & np.isnan(got))
        gap = np.where(same, 0, np.abs(expected - got))
        rounding = 4 * epsilon * np.abs(np.nan_to_num(expected))
        if not (gap <= max(TOLERANCE, 4 * epsilon) * largest + rounding).all():
            raise ValueError(
                f"the next step of {_op(new)} would not be that of {_op(old)}: parameter {i} is "
                f"off by {gap.max():.3g} in a step of {largest:.3g}. {_hint(old, new, i)}"
            )


def _lasting(form: Form) -> dict[str, float]:
    """Without the settings that have no effect."""
    idle = {"nesterov", "dampening"} if not form.momentum else set()
    # In plain SGD, both kinds of decay are one.
    if not form.decay or (form.family == "SGD" and not form.momentum):
        idle.add("decoupled")
    return {key: 0 if key in idle else getattr(form, key) for key in _LASTING}


def _lasting_differences(form: Form, its_form: Form) -> list[str]:
    ours, theirs = _lasting(form), _lasting(its_form)
    return [key for key in _LASTING if not np.isclose(ours[key], theirs[key], 1e-6, 0)]


def _compare_forms(old: Optimizer, new: Optimizer, position: int) -> None:
    """For what one step need not show, such as a clip that it does not reach."""
    ours, theirs = form_of(old, position), form_of(new, position)
    names = {**Portable(record_of(new)).arguments, **Portable(record_of(old)).arguments}
    if keys := _lasting_differences(ours, theirs):
        key = keys[0]
        raise ValueError(
            f"{_op(new)} would diverge from {_op(old)} later: {names.get(key, key)} is "
            f"{getattr(ours, key)} in the source, and {getattr(theirs, key)} in the target, for "
            f"parameter {position}. {_FOR_A_HOOK}"
        )


def _epsilon_for(form: Form, at: Epsilon, steps: int) -> float:
    """What a target with its epsilon ``at`` that place needs, for the step after ``steps``."""
    epsilon = carried(form, at).epsilon
    if form.family != "Adam" or form.epsilon_at is at:
        return epsilon
    root = math.sqrt(1 - form.beta2 ** (steps + 1))
    return epsilon * root if at is Epsilon.BEFORE_THE_CORRECTION else epsilon / root


def _listed(form: Form, keys: list[str], names: Mapping[str, str]) -> str:
    settings = {names.get(key, key): getattr(form, key) for key in keys}
    return ", ".join(
        f"{name}={x:.9g}" if type(x) is float else f"{name}={x}" for name, x in settings.items()
    )


def _hint(old: Optimizer, new: Optimizer, position: int) -> str:
    """Why this parameter's next step differs. Epsilon is blamed last, as it seldom shows."""
    form, its_form = form_of(old, position), form_of(new, position)
    names, its_names = (Portable(record_of(side)).arguments for side in (old, new))
    steps, its_steps = (side._progress(position).steps or 0 for side in (old, new))
    if form.reads_step_count and steps < its_steps:
        return (
            f"That parameter has taken {steps} steps and another {its_steps}, and the target has "
            "one step count for all."
        )
    wrong = _lasting_differences(form, its_form)
    if "decay" in wrong and not (form.decay and its_form.decay):
        # A side without decay applies it in neither way.
        wrong = [key for key in wrong if key != "decoupled" or (form.decay and key in its_names)]
    if lacking := [key for key in wrong if key not in its_names]:
        return (
            f"The source has {_listed(form, lacking, names)}, and the target has no such setting. "
            f"{_FOR_A_HOOK}"
        )
    if not np.isclose(form.lr, its_form.lr, 1e-6, 0):
        wrong.insert(0, "lr")
    needed = replace(form, epsilon=_epsilon_for(form, its_form.epsilon_at, steps))
    if not wrong and "epsilon" in its_names:
        wrong = [] if np.isclose(needed.epsilon, its_form.epsilon, 1e-6, 0) else ["epsilon"]
    if wrong:
        settings = _listed(needed, wrong, its_names)
        return f"For that step the target needs {settings}; 'samestep port' keeps it so."
    sentences = ["No setting of the target reproduces this step."]
    if form.epsilon_at is not its_form.epsilon_at:
        sentences.append(f"The source {form.epsilon_at.value}.")
    return " ".join([*sentences, _FOR_A_HOOK])
