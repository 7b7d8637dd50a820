"""`convert_state`, which moves optimizer state from one dialect's optimizer to another's."""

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
from impl.porting.forms import CLIPS, TOLERANCE, Form, Portable, carried
from impl.porting.schedule_state import compare_schedules, move_position, require_movable
from impl.records import Epsilon, record_of

_DECADES = np.array([1e-4, -1e-3, 1e-2, -1e-1, 1.0])
#: The settings that must agree for later steps to agree. A port may change the others at each step.
_LASTING = (
    "lr_decay",
    "beta1",
    "beta2",
    "momentum",
    "momentum_decay",
    "dampening",
    "nesterov",
    "centered",
    "amsgrad",
    "maximize",
    "decay",
    "decoupled",
    *CLIPS,
)

_FOR_A_HOOK = "If the target will run with a hook that 'samestep port' wrote, pass check=False."

Axes = tuple[int, ...]


def convert_state(
    source: object, target: object, *, params: Sequence[Parameter] | None = None, check: bool = True
) -> None:
    """Copy the optimizer state of ``source`` to ``target``, so that it continues the same run.

    The two must be the same algorithm, in any two dialects. Their parameters are matched by
    position, and must have equal values, though their axes may be in another order. Pass ``params``
    if the target has no parameters yet, as with a ``tf.train`` optimizer before its first step, or
    a Keras one that is not built.

    The slots, the step count and the current step of a Keras or Paddle schedule are copied. No
    hyperparameter is changed. As a check, copies of both optimizers take the next step. If those
    steps differ, or if the hyperparameters or schedules would make the two diverge later, this
    raises a ValueError and changes nothing.

    Pass ``check=False`` if the target will run with a hook that ``samestep port`` wrote, since it
    cannot take the same step without the hook, or if you set the schedule's step yourself.
    """
    old, new = require_optimizer(source, "source"), require_optimizer(target, "target")
    if Portable(record_of(old)).plain.family != Portable(record_of(new)).plain.family:
        raise ValueError(f"{_op(old)} and {_op(new)} are different algorithms")
    ours = old._parameters()
    if not ours:
        raise ValueError(f"source has no state to move: this {_op(old)} has no parameters yet")
    missing = _missing(new, params)
    if check:
        require_movable(old, new)
    trial, copies = deepcopy((new, missing))
    _give(trial, copies)
    theirs = trial._parameters()
    if len(ours) != len(theirs):
        raise ValueError(f"source has {len(ours)} parameters, but target has {len(theirs)}")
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
        raise ValueError(
            f"this {_op(new)} has no parameters yet: pass the target's parameters as params"
        )
    arrays = [float_array(w, f"params[{i}]") for i, w in enumerate(given)]
    if known and given and [*map(footprint, arrays)] != [*map(footprint, known)]:
        raise ValueError("target already has parameters, which differ from those in params")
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
    name = f"parameter {position} of target"
    if sorted(w.shape) == sorted(theirs.shape):
        raise ValueError(f"{name} has different values from the source's: copy the weights first")
    raise ValueError(f"{name} has shape {theirs.shape}, not {w.shape}")


def _move(old: Optimizer, new: Optimizer, axes: list[Axes]) -> None:
    # A target with one step count keeps the last that it is given, which is the largest.
    for position in sorted(range(len(axes)), key=lambda i: old._progress(i).steps or 0):
        state = exported(old, position)
        turned = {role: slot.transpose(axes[position]) for role, slot in state.slots.items()}
        take_in(new, position, state._replace(slots=turned))
    move_position(old, new)


@np.errstate(all="ignore")
def _compare(old: Optimizer, new: Optimizer, axes: list[Axes], scale: float) -> None:
    """Raise if copies of the two optimizers take different steps on gradients of this scale.

    At a ``scale`` of 0, the weights and gradients are 0, so the step depends on the state alone. At
    1 it also depends on the hyperparameters, and above that on any clipping.
    """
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
                f"the next step of {_op(new)} would differ from that of {_op(old)}: parameter {i} "
                f"is off by {gap.max():.3g} in an update of {largest:.3g}. {_hint(old, new, i)}"
            )


def _lasting(form: Form) -> dict[str, float]:
    """Without the settings that have no effect."""
    idle = {"nesterov", "dampening"} if not form.momentum else set()
    # In plain SGD, coupled and decoupled weight decay are the same.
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
            f"That parameter has taken {steps} steps and another {its_steps}, but the target has "
            "one step count for all parameters."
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
        return (
            f"For that step the target needs {settings}; 'samestep port' writes code that keeps "
            "the two in agreement at every step."
        )
    sentences = ["No setting of the target reproduces this step."]
    if form.epsilon_at is not its_form.epsilon_at:
        sentences.append(f"The source {form.epsilon_at.value}.")
    return " ".join([*sentences, _FOR_A_HOOK])
