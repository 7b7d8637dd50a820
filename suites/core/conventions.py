"""The choices in which the ops of one algorithm differ, in words, from each op's record.

Each convention has a topic, and completes a sentence that starts with the op's name.
"""

from typing import Any, NamedTuple, TypeAlias

import numpy as np

from impl.engine import use_backend
from impl.errors import REFUSALS
from impl.operands import Array
from impl.records import Epsilon, Role, algorithms
from reference.optimizers.protocol import Gradient
from suites.core.oracle import oracle
from suites.core.spec import Meaning, Settings, Spec

Conventions: TypeAlias = dict[str, str]
_Values: TypeAlias = dict[Meaning, Any]

STEP_COUNT = "step count"
#: The topics that matter only while the setting with this role is on.
OPTIONS = {"momentum": Role.MOMENTUM, "weight decay": Role.WEIGHT_DECAY}

#: The families whose ops put epsilon in different places, and those that read the step count.
_PLACE_EPSILON = ("Adam", "Adamax", "Adagrad", "RMSprop")
_COUNT_STEPS = ("Adam", "Adamax", "Nadam", "Lamb", "Adafactor")

_TO_AN_RMS = "{:g}·√max(rows, columns)"
_BY_ASPECT = "√max(1, rows / columns)"
#: The factor of Muon's update, by the name of its rule.
_SHAPE_FACTORS = {
    None: _BY_ASPECT,
    "original": _BY_ASPECT,
    "match_rms_adamw": _TO_AN_RMS.format(0.2),
    "spectral_unclamped": "√(rows / columns)",
}


def _epsilon(spec: Spec, values: _Values) -> str:
    if Role.EPSILON not in values:
        return "has no epsilon"
    place = spec.record.traits.epsilon
    if not values.get(Role.EPSILON_INSIDE, True):
        place = Epsilon.OUTSIDE_THE_ROOT
    if place is Epsilon.OUTSIDE_THE_ROOT and spec.op.family == "Adam":
        return "adds epsilon after the bias correction"
    return place.value


def _momentum(spec: Spec) -> str:
    if spec.record.traits.rate_inside_velocity:
        return (
            "keeps the learning rate inside its momentum buffer, so a new learning rate applies "
            "only to new gradients"
        )
    return (
        "keeps the learning rate outside its momentum buffer, so a new learning rate rescales the "
        "whole buffer at once"
    )


def _of_an_optimizer(spec: Spec, settings: Settings, values: _Values) -> Conventions:
    record, family, found = spec.record, spec.op.family, {}
    if family in _PLACE_EPSILON:
        found["epsilon"] = _epsilon(spec, values)
    if Role.MOMENTUM in values and family in ("SGD", "RMSprop"):
        found["momentum"] = _momentum(spec)
    if Role.WEIGHT_DECAY in values:
        found["weight decay"] = record.decay(settings).value
    if family in ("Adagrad", "RMSprop") and not record.dialect.caller_keeps_state:
        start = values.get(Role.INITIAL_ACCUMULATOR, record.traits.second_moment_start)
        found["accumulator"] = f"starts its accumulator of squared gradients at {start:g}"
    if record.algorithm is algorithms.NADAM:
        decay = values.get(Role.MOMENTUM_DECAY, record.traits.momentum_decay)
        found["momentum decay"] = f"warms its momentum up with a momentum_decay of {decay:g}"
    if family in _COUNT_STEPS and not (record.dialect.is_pure or record.dialect.caller_keeps_state):
        found[STEP_COUNT] = "has one step count for all parameters"
        if record.dialect.counts_per_parameter:
            found[STEP_COUNT] = "counts each parameter's steps apart"
    if record.algorithm is algorithms.ADAFACTOR:
        found |= _of_adafactor(spec, values)
    if record.algorithm is algorithms.MUON:
        found |= _of_muon(spec, values)
    return found


def _of_adafactor(spec: Spec, values: _Values) -> Conventions:
    traits = spec.record.traits
    epsilon = traits.epsilon.value
    if values[Role.SQUARES_EPSILON] is None:
        epsilon += ", where None stands for the dtype's machine epsilon"
    when = "before" if traits.measures_before_decay else "after"
    cap = (
        "caps its learning rate at 1 / √t" if traits.caps_rate else "does not cap its learning rate"
    )
    return {
        "epsilon": epsilon,
        "scale": f"scales its step by the RMS of the weights {when} any weight decay",
        "cap": cap,
    }


def _muon_scaling(spec: Spec, values: _Values) -> str:
    if Role.SHAPE_RULE in values:
        factor = _SHAPE_FACTORS.get(values[Role.SHAPE_RULE])
        return f"scales a matrix's update by {factor}" if factor else ""
    if values[Role.UPDATE_RMS] is None and spec.record.traits.rows_are_inputs:
        return "scales a matrix's update by √max(1, columns / rows)"
    if values[Role.UPDATE_RMS] is None:
        return "does not scale a matrix's update for its shape"
    return f"scales a matrix's update by {_TO_AN_RMS.format(values[Role.UPDATE_RMS])}"


def _of_muon(spec: Spec, values: _Values) -> Conventions:
    record = spec.record
    dtype = "bfloat16" if record.traits.orthogonalises_in_bfloat16 else "the parameter's dtype"
    if record.takes.only_matrices:
        others = "takes only matrices"
    elif record.traits.rows_are_inputs:
        others = "uses AdamW for parameters that are not matrices"
    else:
        others = "uses AdamW for embeddings, and for parameters that are not matrices"
    return {
        "scale": _muon_scaling(spec, values),
        "precision": f"orthogonalises in {dtype}",
        "other parameters": others,
    }


def _of_a_scheduler(spec: Spec, values: _Values) -> Conventions:
    algorithm, traits = spec.record.algorithm, spec.record.traits
    if algorithm is algorithms.COSINE:
        end = "stays at its floor" if traits.stays_at_floor else "rises again"
        return {"end": f"{end} past its end"}
    if algorithm is algorithms.MULTI_STEP:
        when = "on the step after" if traits.changes_after_boundary else "at"
        return {"boundary": f"changes the learning rate {when} a boundary"}
    if algorithm is algorithms.POLYNOMIAL:
        return {"end": f"ends at a learning rate of {values.get(Role.END_RATE, 0):g}"}
    return {}


def conventions(spec: Spec, settings: Settings) -> Conventions:
    """Under these settings, which must be all that the op has."""
    record, values = spec.record, spec.by_meaning(settings)
    if spec.schedules:
        derived = _of_a_scheduler(spec, values)
    else:
        derived = _of_an_optimizer(spec, settings, values)
    declared = {**record.algorithm.conventions, **record.traits.conventions}
    return derived | {topic: text.format_map(settings) for topic, text in declared.items()}


def of_a_warmup(spec: Spec, settings: Settings) -> Conventions:
    """A cosine's first learning rate, and what its length counts."""
    names, values = spec.spellings, spec.by_meaning(settings)
    if Role.WARMUP_STEPS not in names:
        first = "has no warm-up, so its first step has the full learning rate"
        if spec.record.dialect.drives_optimizer:
            first += (
                "; a LinearLR before it in a SequentialLR adds one, which cannot start at 0, and "
                "which its length does not include"
            )
        return {"first step": first, "length": "counts its length from its peak"}
    has_target = Role.WARMUP_TARGET in names
    start = names.get(Role.RATE if has_target else Role.WARMUP_START)
    if has_target and values[Role.WARMUP_TARGET] is None:
        first = f"has no warm-up without {names[Role.WARMUP_TARGET]}"
    elif start:
        first = f"takes its first step at a learning rate of {settings[start]:g}"
    else:
        first = "takes its first step at a learning rate of 0"
    return {"first step": first, "length": _length(spec)}


def _length(spec: Spec) -> str:
    if spec.record.traits.length_includes_warmup:
        return "includes the warm-up in its length"
    return "counts its length from the end of the warm-up"


def of_the_warmup_in_general(spec: Spec) -> Conventions:
    """What holds for a schedule's warm-up under any settings."""
    if not spec.schedules:
        return {}
    if Role.WARMUP_STEPS not in spec.spellings:
        return {"warm-up": "has no warm-up"}
    if Role.PERIOD not in spec.spellings:
        return {"warm-up": "has a warm-up"}
    return {"warm-up": f"has a warm-up, and {_length(spec)}"}


class _SparseTrial(NamedTuple):
    #: What the op does, if its steps for the two gradients differ.
    departure: str
    sparse: Gradient
    dense: Gradient


_SPARSE_TRIALS = [
    _SparseTrial(
        "squares or clips a sparse gradient's repeated rows before it sums them",
        Gradient(np.array([[3.0], [-1.0], [1.0]]), np.array([0, 0, 1])),
        Gradient(np.array([[2.0], [1.0]])),
    ),
    _SparseTrial(
        "updates only the rows that a sparse gradient has",
        Gradient(np.ones((1, 1)), np.array([0])),
        Gradient(np.array([[1.0], [0.0]])),
    ),
]


def _around(spec: Spec, settings: Settings, gradient: Gradient) -> Array:
    """The two rows of a weight, after this gradient between two that have both rows."""
    if gradient.indices is None:
        gradient = spec.gradient(gradient.values)
    optimizer = oracle(spec, settings, weight := np.ones((2, 1)))
    both_rows = spec.gradient(np.ones((2, 1)))
    with use_backend("numpy"), np.errstate(all="ignore"):
        for each in (both_rows, gradient, both_rows):
            optimizer.step([each])
    return weight


def sparse_departures(spec: Spec, settings: Settings) -> list[str]:
    """How its step for a sparse gradient departs from its step for the same gradient made dense."""
    departures = []
    for departure, *gradients in _SPARSE_TRIALS:
        try:
            sparse, dense = (_around(spec, settings, gradient) for gradient in gradients)
        except (*REFUSALS, RuntimeError):
            return ["refuses a sparse gradient"]
        if not np.allclose(sparse, dense, rtol=1e-12, atol=0, equal_nan=True):
            departures.append(departure)
    if spec.record.dialect.caller_keeps_state and _SPARSE_TRIALS[0].departure in departures:
        departures[0] = "takes a step for each of a sparse gradient's repeated rows, in turn"
    return departures
