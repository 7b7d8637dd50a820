"""``samestep port``: an op and its settings, as a module for another framework."""

import math
import textwrap

import numpy as np

from impl.engine import backend_named, use_backend
from impl.operands import Array
from impl.porting.forms import NoFormError, Portable
from reference.drivers.optimizers import network
from reference.optimizers.protocol import Gradient
from suites.catalogue import inputs
from suites.core.oracle import oracle
from suites.core.spec import Settings, Spec, require_given, settings_of
from suites.errors import UsageError
from suites.port import schedules, targets
from suites.port.assignment import in_own_names
from suites.port.recipe import Change, recipe_for

#: The run on which an approximate port's error is measured.
STEPS = 200


def small_network() -> tuple[list[Array], list[dict[str, Array]]]:
    """Its weights, and each step's batch."""
    start, feeds = inputs.network_data(np.random.RandomState(0), STEPS, "float64")
    return list(start.values()), [{name: x[t] for name, x in feeds.items()} for t in range(STEPS)]


def _trained(spec: Spec, settings: Settings, change: Change) -> Array:
    (params, batches), numpy = small_network(), backend_named("numpy")
    ours, history = oracle(spec, settings, *params), []
    with (
        use_backend(lambda given: numpy([b._replace(step=change(b.step)) for b in given])),
        np.errstate(all="ignore"),
    ):
        for batch in batches:
            ours.step([Gradient(values) for values in network(params, batch)[1]])
            history.append(np.concatenate(params, axis=None))
    return np.array(history)


def _approximate(spec: Spec, settings: Settings, change: Change) -> str:
    gap = float(
        np.abs(_trained(spec, settings, change) - _trained(spec, settings, lambda step: step)).max()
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
    kind = Portable(spec.record)
    # What the source refuses has no port.
    with use_backend("numpy"):
        oracle(spec, settings, np.ones(1)).step([Gradient(np.ones(1))])
    form = kind.read(settings)
    recipe = recipe_for(form, kind.dialect, dialect)
    notes = [recipe.exactness + ", at a constant or a changing rate."]
    if recipe.approximation:
        notes = [
            _approximate(spec, settings, recipe.approximation.change) + ".",
            recipe.approximation.why,
        ]
    counts = form.family in ("Adam", "Adamax", "Nadam") or form.lr_decay or form.dampening
    ways_to_count = {each.record.dialect.counts_per_parameter for each in (kind, recipe.kind)}
    if counts and len(ways_to_count) > 1:
        notes.append(
            "Every parameter needs a gradient at each step, as the two count steps differently."
        )
    if dialect == "paddle" and any("ratio" in a.value for a in recipe.before):
        notes.append("Its momentum is not the source's at a rate of exactly 0.")
    return notes, targets.of_optimizer(recipe)


def _schedule(spec: Spec, settings: Settings, dialect: str) -> tuple[list[str], str]:
    curve = schedules.read(spec, settings)
    # What the source refuses has no port.
    oracle(spec, settings, np.zeros(1))
    notes = [f"exact with {'constants' if curve.stock(dialect) else 'a per-step value'}."]
    if (
        spec.record.dialect.float32_rates
        or schedules.schedulers_of(dialect)[0].dialect.float32_rates
    ):
        notes.append("Keras and TensorFlow work a rate out in float32, and so round it.")
    return notes, targets.of_schedule(curve, dialect)


def ported(spec: Spec, given: Settings, dialect: str) -> str:
    given = in_own_names(spec, given)
    with settings_of(spec, given):
        try:
            (schedules.reader_of if spec.schedules else Portable)(spec.record)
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
