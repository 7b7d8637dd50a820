"""``samestep port``: an op and its settings, as a module for another framework."""

import math
import textwrap
from dataclasses import replace
from enum import StrEnum

import numpy as np

from impl.engine import backend_named, use_backend
from impl.engine.ops import single
from impl.operands import Array
from impl.porting.forms import Form, NoFormError, Portable
from impl.rules import nadam
from reference.drivers.optimizers import network
from reference.optimizers.protocol import Gradient
from suites.catalogue import inputs
from suites.core.conventions import sparse_departures
from suites.core.oracle import oracle
from suites.core.spec import Settings, Spec, require_given, settings_of
from suites.errors import UsageError
from suites.port import schedules, targets, to_optax
from suites.port.assignment import in_own_names
from suites.port.recipe import Change, Recipe, recipe_for

#: The run on which an approximate port's error is measured.
STEPS = 200
#: What ``clip_grad_norm_`` adds to the norm.
_TORCHS_CLIP_EPSILON = 1e-6
_SCOPE = "for dense gradients only, at a constant or a changing learning rate"


class Target(StrEnum):
    torch = "torch"
    keras = "keras"
    paddle = "paddle"
    optax = "optax"


def small_network() -> tuple[list[Array], list[dict[str, Array]]]:
    """Its weights, and each step's batch."""
    start, feeds = inputs.network_data(np.random.RandomState(0), STEPS, "float64")
    return list(start.values()), [{name: x[t] for name, x in feeds.items()} for t in range(STEPS)]


def _trained(spec: Spec, settings: Settings, change: Change) -> Array:
    (params, batches), numpy = small_network(), backend_named("numpy")
    ours, history = oracle(spec, settings, *params), []
    with (
        use_backend(lambda given: numpy([replace(b, step=change(b.step)) for b in given])),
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
        raise NoFormError(
            "there is no exact port, and with these settings a small network diverges"
        )
    # With room for the frameworks' own rounding, and rounded up to one digit.
    bound = 1.25 * gap + 1e-10
    unit = 10.0 ** math.floor(math.log10(bound))
    return (
        "approximate, and for dense gradients only. With these settings, the weights of a small "
        f"network stayed within {math.ceil(bound / unit) * unit:.0e} of the source's over {STEPS} "
        "float64 steps"
    )


def _sparse_notes(spec: Spec, settings: Settings, recipe: Recipe) -> list[str]:
    """What the source and the stock target do with sparse gradients, where that is not alike."""
    target = Spec.of_any(recipe.kind.op)
    ours = sparse_departures(spec, settings)
    theirs = sparse_departures(target, target.defaults | targets.stock_arguments(recipe))
    if ours == theirs:
        return []
    notes = [f"{spec.title} {departure}." for departure in ours]
    notes += [f"{target.title} {departure}." for departure in theirs]
    if {spec.record.dialect.name, recipe.kind.dialect} & {"keras", "tf"}:
        notes.append("On TensorFlow, the gradient of an embedding is sparse.")
    return notes


def _clipped(form: Form, spec: Spec, clip_norm: float | None) -> Form:
    """With the global clip that the source's training has before its step."""
    if clip_norm is None:
        return form
    if not clip_norm > 0 or form.clipvalue or form.clipnorm or form.global_clipnorm:
        raise UsageError("--clip-norm must be above 0, and the optimizer must have no clip itself")
    epsilon = _TORCHS_CLIP_EPSILON if spec.record.dialect.name == "torch" else 0.0
    return replace(form, global_clipnorm=clip_norm, clip_epsilon=epsilon)


def _in_optax(spec: Spec, form: Form) -> tuple[list[str], str]:
    notes = [
        f"exact with constants, {_SCOPE}.",
        "optax needs a gradient for every parameter at every step. One of zeros is still a step.",
    ]
    chain = to_optax.chain_for(form)
    if chain.own_update or chain.uses("lambda") or chain.uses("stateless"):
        notes[0] = notes[0].replace("constants", "a transformation of its own")
    # Keras rounds the constant in Nadam's momentum to float32.
    base = single(nadam.BASE) if spec.record.dialect.name == "keras" else nadam.BASE
    return notes, targets.of_chain(chain, form, base)


def _optimizer(
    spec: Spec, settings: Settings, dialect: str, clip_norm: float | None
) -> tuple[list[str], str]:
    kind = Portable(spec.record)
    # What the source refuses has no port.
    with use_backend("numpy"):
        oracle(spec, settings, np.ones(1)).step([Gradient(np.ones(1))])
    form = _clipped(kind.read(settings), spec, clip_norm)
    if not all(math.isfinite(x) for x in vars(form).values() if isinstance(x, float)):
        raise NoFormError("its settings must be finite")
    if dialect == "optax":
        return _in_optax(spec, form)
    recipe = recipe_for(form, spec.record.dialect, dialect)
    if recipe.approximation:
        notes = [
            _approximate(spec, settings, recipe.approximation.change) + ".",
            recipe.approximation.why,
        ]
    elif dialect == "paddle" and any("ratio" in a.value for a in recipe.before):
        notes = [
            f"{recipe.exactness}, for dense gradients only, at any learning rate above 0.",
            "Its momentum is not the source's at a learning rate of exactly 0.",
        ]
    else:
        notes = [f"{recipe.exactness}, {_SCOPE}."]
    if recipe.recounts:
        owner = "each parameter" if spec.record.dialect.counts_per_parameter else "all parameters"
        notes.append(f"It keeps one step count for {owner}, as the source does.")
    return notes + _sparse_notes(spec, settings, recipe), targets.of_optimizer(recipe)


def _schedule(spec: Spec, settings: Settings, dialect: str) -> tuple[list[str], str]:
    curve = schedules.read(spec, settings)
    # What the source refuses has no port.
    oracle(spec, settings, np.zeros(1))
    notes = [f"exact with {'constants' if curve.stock(dialect) else 'a per-step value'}."]
    source = spec.record.dialect
    if dialect == "keras" or (source.float32_rates and not source.is_pure):
        notes.append("Keras and TensorFlow compute a learning rate in float32, and so round it.")
    if source.is_pure:
        notes.append(
            "optax divides its int32 count in float32, even where float64 is enabled. For "
            "float64's digits there, give its schedule count.astype(float)."
        )
    return notes, targets.of_schedule(curve, dialect)


def ported(spec: Spec, given: Settings, dialect: str, clip_norm: float | None = None) -> str:
    if spec.schedules and clip_norm is not None:
        raise UsageError(f"--clip-norm is for an optimizer, and {spec.op.id} is a scheduler")
    given = in_own_names(spec, given)
    with settings_of(spec, given):
        try:
            (schedules.reader_of if spec.schedules else Portable)(spec.record)
            require_given(spec, given)
            settings = spec.defaults | given
            if spec.schedules:
                notes, code = _schedule(spec, settings, dialect)
            else:
                notes, code = _optimizer(spec, settings, dialect, clip_norm)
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
    if clip_norm is not None:
        lines.append(f"It clips the gradients' global norm to {clip_norm}, so the loop must not.")
    return '"""' + "\n".join(textwrap.fill(line, 96) for line in lines) + f'\n"""\n\n{code}'
