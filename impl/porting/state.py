"""`convert_state`."""

from collections.abc import Sequence
from copy import deepcopy
from itertools import permutations

import numpy as np

from impl.engine import use_backend
from impl.memory import footprint
from impl.operands import Array, Parameter, computed_in, float_array
from impl.optimizer.base import Members, Optimizer, require_optimizer
from impl.porting.common_state import exported, form_of, take_in
from impl.porting.forms import Form, Portable, carried
from impl.records import Epsilon, record_of

#: Of a tensor's largest update. Dialects round their settings to float32 at different places.
_TOLERANCE = 512 * float(np.finfo(np.float32).eps)
_DECADES = np.array([1e-4, -1e-3, 1e-2, -1e-1, 1.0])
#: What must agree for the steps after the next to agree. A port may change the rest at each step.
_LASTING = (
    *("lr_decay", "beta1", "beta2", "momentum", "momentum_decay", "dampening", "nesterov"),
    *("centered", "amsgrad", "maximize", "decay", "decoupled"),
    *("clipvalue", "clipnorm", "global_clipnorm"),
)

Axes = tuple[int, ...]


def convert_state(
    source: object, target: object, *, params: Sequence[Parameter] | None = None, check: bool = True
) -> None:
    """Let ``target`` go on with the run of ``source``: the same algorithm, in any two dialects.

    Their parameters go by position, and must have equal values, though their axes may be in another
    order. ``params`` are those of a target that has none yet: one of ``tf.train``'s before its
    first step, or one of Keras's that is not built.

    No setting is changed. Copies of both take the next step, and if those differ, or the settings
    would part them later, this raises a ValueError and changes nothing. ``check=False`` is for
    state on its way to the hook of a port, whose step the plain target cannot take.
    """
    old, new = require_optimizer(source, "source"), require_optimizer(target, "target")
    if Portable(record_of(old)).plain.family != Portable(record_of(new)).plain.family:
        raise ValueError(f"{_op(old)} and {_op(new)} are different algorithms")
    ours = old._parameters()
    if not ours:
        raise ValueError(f"source has no state to move: this {_op(old)} has met no parameters yet")
    missing = _missing(new, params)
    trial, copies = deepcopy((new, missing))
    _give(trial, copies)
    theirs = trial._parameters()
    if len(ours) != len(theirs):
        raise ValueError(f"source has {len(ours)} parameters and target {len(theirs)}")
    axes = [_axes(*pair, i) for i, pair in enumerate(zip(ours, theirs, strict=True))]
    _move(old, trial, axes)
    if check:
        for scale in (0, 1, 100):
            _compare(deepcopy(old), deepcopy(trial), axes, scale)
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
    for position, order in enumerate(axes):
        state = exported(old, position)
        turned = {role: slot.transpose(order) for role, slot in state.slots.items()}
        take_in(new, position, state._replace(slots=turned))


@np.errstate(all="ignore")
def _compare(old: Optimizer, new: Optimizer, axes: list[Axes], scale: float) -> None:
    """At a ``scale`` of 0, with no weights and no gradient, a step shows the state alone. At 1 it
    shows the settings, and above that, any clipping."""
    hint = _hint(old, new)
    ours, theirs = ([*map(np.asarray, side._parameters())] for side in (old, new))
    if not scale:
        for w in (*ours, *theirs):
            w[...] = 0
    before = [w.astype(float) for w in ours]
    grads = [np.resize(_DECADES * scale, w.shape).astype(w.dtype) for w in ours]
    with use_backend("numpy"):
        old._step_all([*grads])
        new._step_all([g.transpose(axes[i]).astype(theirs[i].dtype) for i, g in enumerate(grads)])
    for i, w in enumerate(ours):
        expected, got = w.transpose(axes[i]).astype(float), theirs[i]
        largest = np.nanmax(np.abs(w - before[i]), initial=0)
        narrowest = min(w.dtype, got.dtype, key=lambda dtype: dtype.itemsize)
        # Half precision has no finfo that serves for both of its formats.
        epsilon = np.finfo(narrowest).eps if narrowest == computed_in(narrowest) else 2.0**-7
        same = (expected == got) | (np.isnan(expected) & np.isnan(got))
        gap = np.where(same, 0, np.abs(expected - got))
        rounding = 4 * epsilon * np.abs(np.nan_to_num(expected))
        if not (gap <= max(_TOLERANCE, 4 * epsilon) * largest + rounding).all():
            raise ValueError(
                f"the next step of {_op(new)} would not be that of {_op(old)}: parameter {i} is "
                f"off by {gap.max():.3g} in a step of {largest:.3g}. {hint}"
            )


def _lasting(form: Form) -> dict[str, float]:
    """Without the settings that have no effect."""
    idle = {"nesterov", "dampening"} if not form.momentum else set()
    # In plain SGD, both kinds of decay are one.
    if not form.decay or (form.family == "SGD" and not form.momentum):
        idle.add("decoupled")
    return {key: 0 if key in idle else getattr(form, key) for key in _LASTING}


def _compare_forms(old: Optimizer, new: Optimizer, position: int) -> None:
    """For what one step need not show, such as a clip that it does not reach."""
    ours, theirs = (_lasting(form_of(side, position)) for side in (old, new))
    names = {**Portable(record_of(new)).arguments, **Portable(record_of(old)).arguments}
    for key in _LASTING:
        if not np.isclose(ours[key], theirs[key], 1e-6, 0):
            raise ValueError(
                f"{_op(new)} would diverge from {_op(old)} later: {names.get(key, key)} is "
                f"{ours[key]} in the source, and {theirs[key]} in the target. For a hook of "
                "'samestep port', pass check=False."
            )


def _hint(old: Optimizer, new: Optimizer) -> str:
    form, its_form = form_of(old, 0), form_of(new, 0)
    due = vars(form) | {"epsilon": carried(form, its_form.epsilon_at).epsilon}
    if form.family == "Adam" and form.epsilon_at != its_form.epsilon_at:
        root = (1 - form.beta2 ** ((old._progress(0).steps or 0) + 1)) ** 0.5
        due["epsilon"] *= root if its_form.epsilon_at is Epsilon.BEFORE_THE_CORRECTION else 1 / root
    wrong = [
        f"{name}={due[key]:.9g}" if type(due[key]) is float else f"{name}={due[key]}"
        for key, name in Portable(record_of(new)).arguments.items()
        if key != "start"
        and (form.decay or key != "decoupled")
        and not np.isclose(due[key], getattr(its_form, key), 1e-6, 0)
    ]
    if wrong:
        return f"For that step the target needs {', '.join(wrong)}; 'samestep port' keeps it so."
    sentences = ["No setting of the target reproduces this step."]
    if form.epsilon_at is not its_form.epsilon_at:
        sentences.append(f"The source {form.epsilon_at.value}.")
    return " ".join([*sentences, "For a hook of 'samestep port', pass check=False."])
