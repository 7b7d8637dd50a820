"""`convert_state`."""

from collections.abc import Sequence
from copy import deepcopy
from itertools import permutations
from typing import Any

import numpy as np

from impl.engine import use_backend
from impl.memory import footprint
from impl.operands import Array, computed_in, float_array
from impl.porting.forms import EPSILON_AT, TINY_RATE, Form, carried, kind_of
from impl.porting.handles import Handle, handle_of, in_numbers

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
    source: Any, target: Any, *, params: Sequence[Any] | None = None, check: bool = True
) -> None:
    """Let ``target`` go on with the run of ``source``: the same algorithm, in any two dialects.

    Their parameters go by position, and must have equal values, though their axes may be in another
    order. ``params`` are those of a target that has none yet: one of ``tf.train``'s before its
    first step, or one of Keras's that is not built.

    No setting is changed. Copies of both take the next step, and if those differ, or the settings
    would part them later, this raises a ValueError and changes nothing. ``check=False`` is for
    state on its way to the hook of a port, whose step the plain target cannot take.
    """
    old, new = handle_of(source, "source"), handle_of(target, "target")
    if kind_of(old.op).plain.family != kind_of(new.op).plain.family:
        raise ValueError(f"{old.op} and {new.op} are different algorithms")
    if not old.params:
        raise ValueError(f"source has no state to move: this {old.op} has met no parameters yet")
    trial, copies = deepcopy((new, _missing(new, params)))
    if copies:
        trial.adopt(copies)
    if len(old.params) != len(trial.params):
        raise ValueError(f"source has {len(old.params)} parameters and target {len(trial.params)}")
    axes = [_axes(*pair, i) for i, pair in enumerate(zip(old.params, trial.params, strict=True))]
    _move(old, trial, axes)
    if check:
        for scale in (0, 1, 100):
            _compare(deepcopy(old), deepcopy(trial), axes, scale)
        for i in range(len(axes)):
            _compare_forms(old, trial, i)
    if copies:
        new.adopt(_missing(new, params))
    _move(old, new, axes)


def _missing(new: Handle, params: Sequence[Any] | None) -> list[Any]:
    """The parameters that the target has yet to be given."""
    given = [] if params is None else list(params)
    if not new.params and not given:
        raise ValueError(f"this {new.op} has met no parameters yet: give the target's as params")
    arrays = [float_array(w, f"params[{i}]") for i, w in enumerate(given)]
    if new.params and given and [*map(footprint, arrays)] != [*map(footprint, new.params)]:
        raise ValueError("target has parameters already, and they are not params")
    return [] if new.params else given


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


def _form(handle: Handle, position: int) -> Form:
    return kind_of(handle.op).read(in_numbers(handle, position))


def _move(old: Handle, new: Handle, axes: list[Axes]) -> None:
    names, its_names = kind_of(old.op).slots, kind_of(new.op).slots
    for i, order in enumerate(axes):
        form, its_form, slots = _form(old, i), _form(new, i), old.slots(i)
        if not slots and not new.slots(i) and form.family == "SGD":
            # torch knows its first step by the lack of a velocity.
            continue
        steps, product = old.counters(i, form)
        if steps is None and form.dampening:
            # It keeps no count, but its next step is not the first, which alone is not damped.
            steps = max(new.counters(i, its_form)[0] or 0, 1)
        new.restart(i, its_form, (steps, product))
        rate = max(form.lr, TINY_RATE) ** (its_form.rate_inside - form.rate_inside)
        unused = {
            "velocity": not form.momentum,
            "first": form.family == "RMSprop" and not form.centered,
        }
        its_slots = {
            part: new.slots(i).get(its_names.get(part, "")) for part in {*names, *its_names}
        }
        for part, slot in its_slots.items():
            value = slots.get(names.get(part, ""))
            if slot is None:
                if value is not None and not unused.get(part):
                    raise ValueError(f"with its settings, {new.op} has no slot for {names[part]!r}")
                continue
            start = form.start if part == "second" else 0.0
            wide: Any = start if value is None else value.transpose(order).astype(float)
            if part == "velocity":
                wide = wide * (rate * form.sign * its_form.sign)
            slot[...] = wide + (
                carried(form, its_form.epsilon_at).offset if part == "second" else 0
            )


@np.errstate(all="ignore")
def _compare(old: Handle, new: Handle, axes: list[Axes], scale: float) -> None:
    """At a ``scale`` of 0, with no weights and no gradient, a step shows the state alone. At 1 it
    shows the settings, and above that, any clipping."""
    hint = _hint(old, new)
    if not scale:
        for w in (*old.params, *new.params):
            w[...] = 0
    before = [w.astype(float) for w in old.params]
    grads = [np.resize(_DECADES * scale, w.shape).astype(w.dtype) for w in old.params]
    with use_backend("numpy"):
        old.step(grads)
        new.step(
            [
                g.transpose(order).astype(w.dtype)
                for g, order, w in zip(grads, axes, new.params, strict=True)
            ]
        )
    for i, (w, start, order, theirs) in enumerate(
        zip(old.params, before, axes, new.params, strict=True)
    ):
        ours = w.transpose(order).astype(float)
        largest = np.nanmax(np.abs(w - start), initial=0)
        narrowest = min(w.dtype, theirs.dtype, key=lambda dtype: dtype.itemsize)
        # Half precision has no finfo that serves for both of its formats.
        epsilon = np.finfo(narrowest).eps if narrowest == computed_in(narrowest) else 2.0**-7
        gap = np.where(
            (ours == theirs) | (np.isnan(ours) & np.isnan(theirs)), 0, np.abs(ours - theirs)
        )
        if not (
            gap
            <= max(_TOLERANCE, 4 * epsilon) * largest + 4 * epsilon * np.abs(np.nan_to_num(ours))
        ).all():
            raise ValueError(
                f"the next step of {new.op} would not be that of {old.op}: parameter {i} is off by "
                f"{gap.max():.3g} in a step of {largest:.3g}. {hint}"
            )


def _lasting(form: Form) -> dict[str, float]:
    """Without the settings that have no effect."""
    idle = {"nesterov", "dampening"} if not form.momentum else set()
    # In plain SGD, both kinds of decay are one.
    if not form.decay or (form.family == "SGD" and not form.momentum):
        idle.add("decoupled")
    return {key: 0 if key in idle else getattr(form, key) for key in _LASTING}


def _compare_forms(old: Handle, new: Handle, position: int) -> None:
    """For what one step need not show, such as a clip that it does not reach."""
    ours, theirs = (_lasting(_form(handle, position)) for handle in (old, new))
    names = {**kind_of(new.op).arguments, **kind_of(old.op).arguments}
    for key in _LASTING:
        if not np.isclose(ours[key], theirs[key], 1e-6, 0):
            raise ValueError(
                f"{new.op} would part from {old.op} later: {names.get(key, key)} is {ours[key]} in "
                f"the source, and {theirs[key]} in the target. For a hook of 'samestep port', pass "
                f"check=False."
            )


def _hint(old: Handle, new: Handle) -> str:
    form, its_form = _form(old, 0), _form(new, 0)
    due = vars(form) | {"epsilon": carried(form, its_form.epsilon_at).epsilon}
    if form.family == "Adam" and form.epsilon_at != its_form.epsilon_at:
        root = (1 - form.beta2 ** ((old.counters(0, form)[0] or 0) + 1)) ** 0.5
        due["epsilon"] *= root if its_form.epsilon_at == "uncorrected" else 1 / root
    wrong = [
        f"{name}={due[key]:.9g}" if type(due[key]) is float else f"{name}={due[key]}"
        for key, name in kind_of(new.op).arguments.items()
        if key != "start"
        and (form.decay or key != "decoupled")
        and not np.isclose(due[key], getattr(its_form, key), 1e-6, 0)
    ]
    if wrong:
        return f"For that step the target needs {', '.join(wrong)}; 'samestep port' keeps it so."
    why = f" The source {EPSILON_AT[form.epsilon_at]}." * (form.epsilon_at != its_form.epsilon_at)
    return f"No setting mends it.{why} For a hook of 'samestep port', pass check=False."
