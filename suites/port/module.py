"""``samestep port``: an op and its settings, as a module for another framework."""

import math
import textwrap
from typing import Any

import numpy as np

from impl.engine import backend_named, use_backend
from impl.porting.forms import NoFormError, kind_of
from impl.porting.handles import in_numbers, new
from reference.drivers.optimizers import network
from suites.catalogue import inputs
from suites.check.oracle import Oracle
from suites.check.reader import require_given
from suites.check.spec import Settings, Spec, settings_of
from suites.conformance.subjects import public
from suites.errors import UsageError
from suites.port import schedules, targets
from suites.port.assignment import in_own_names
from suites.port.recipe import Change, recipe_for

#: The run on which an approximate port's error is measured.
STEPS = 200


def small_network() -> tuple[list[Any], list[dict[str, Any]]]:
    """Its weights, and each step's batch."""
    start, feeds = inputs.network_data(np.random.RandomState(0), STEPS, "float64")
    return list(start.values()), [{name: x[t] for name, x in feeds.items()} for t in range(STEPS)]


def _trained(op: str, settings: Settings, change: Change) -> Any:
    (params, batches), numpy = small_network(), backend_named("numpy")
    handle, history = new(public(op), params, settings), []
    with (
        use_backend(lambda given: numpy([b._replace(step=change(b.step)) for b in given])),
        np.errstate(all="ignore"),
    ):
        for batch in batches:
            handle.step(network(params, batch)[1])
            history.append(np.concatenate(params, axis=None))
    return np.array(history)


def _approximate(op: str, settings: Settings, change: Change) -> str:
    gap = float(
        np.abs(_trained(op, settings, change) - _trained(op, settings, lambda step: step)).max()
    )
    if not math.isfinite(gap):
        raise NoFormError("it has no exact one, and with these settings a small network diverges")
    # With room for the frameworks' own rounding, and rounded up to one digit.
    bound = 1.25 * gap + 1e-10
    unit = 10.0 ** math.floor(math.log10(bound))
    return (
        f"approximate. With these settings, the weights of a small network stayed within "
        f"{math.ceil(bound / unit) * unit:.0e} of the source's over {STEPS} float64 steps"
    )


def _optimizer(spec: Spec, settings: Settings, dialect: str) -> tuple[list[str], str]:
    op = spec.op.id
    kind, settings = kind_of(op), settings | {str(spec.rate): float(settings[str(spec.rate)])}
    handle = new(public(op), [np.ones(1)], settings)
    with use_backend("numpy"):
        handle.step([np.ones(1)])
    # Keras would give its rate back as float32 has it.
    form = kind.read(in_numbers(handle, 0) | {handle.RATE: settings[handle.RATE]})
    recipe = recipe_for(form, kind.dialect, dialect)
    notes = [recipe.exactness + ", at a constant or a changing rate."]
    if recipe.approximation:
        notes = [
            _approximate(op, settings, recipe.approximation.change) + ".",
            recipe.approximation.why,
        ]
    counts = form.family in ("Adam", "Adamax", "Nadam") or form.lr_decay or form.dampening
    if counts and (kind.dialect in ("keras", "tf")) != (dialect == "keras"):
        notes.append(
            "Every parameter needs a gradient at each step, as the two count steps differently."
        )
    if dialect == "paddle" and any("ratio" in a.value for a in recipe.before):
        notes.append("Its momentum is not the source's at a rate of exactly 0.")
    return notes, targets.of_optimizer(recipe)


def _schedule(spec: Spec, settings: Settings, dialect: str) -> tuple[list[str], str]:
    curve = schedules.read(spec.op.id, settings)
    # What the source refuses has no port.
    Oracle(spec, settings, np.zeros(1))
    notes = [f"exact with {'constants' if curve.stock(dialect) else 'a per-step value'}."]
    if "keras" in (dialect, spec.op.dialect) or spec.op.dialect == "tf":
        notes.append("Keras and TensorFlow work a rate out in float32, and so round it.")
    return notes, targets.of_schedule(curve, dialect)


def ported(spec: Spec, given: Settings, dialect: str) -> str:
    given = in_own_names(spec, given)
    with settings_of(spec, given):
        try:
            (schedules.reader_of if spec.schedules else kind_of)(spec.op.id)
            require_given(spec, given)
            notes, code = (_schedule if spec.schedules else _optimizer)(
                spec, spec.defaults | given, dialect
            )
        except NoFormError as error:
            raise UsageError(f"no port to {dialect}: {error}") from None
    # Only numbers: any other text that a setting lets through stays out of the code.
    plain = (f"{name}={x!r}" for name, x in given.items() if np.asarray(x).dtype.kind in "biuf")
    lines = [
        f"{spec.op.id}({', '.join(plain)}) for {dialect}, by samestep port.",
        "",
        f"This port is {notes[0]}",
        *notes[1:],
    ]
    return '"""' + "\n".join(textwrap.fill(line, 96) for line in lines) + f'\n"""\n\n{code}'
