"""The comparisons on the report's Differences page: pairs of the ops of each algorithm.

They are found by the algorithm's name, so that two algorithms with one name are compared too.
"""

from collections.abc import Sequence
from itertools import combinations
from typing import Any

from impl.records import Role, algorithms
from suites import catalogue
from suites.catalogue.record import Op
from suites.core.spec import Meaning, Settings, Spec, has_settings
from suites.port.difference import between
from suites.port.fixes import fixes
from suites.settings import as_options

#: Each of these frameworks is compared with each, and TensorFlow with Keras. Any other is compared
#: with the first of them that has the algorithm.
_BEST_KNOWN = ("torch", "keras", "paddle", "optax", "transformers")

#: Settings at which a difference in the formulas shows. Any other op gets `_USUAL`.
_USUAL: dict[Meaning, object] = {Role.RATE: 0.1}
_ADAM = _USUAL | {Role.EPSILON: 1e-4}
_DECAYING: dict[Meaning, object] = {Role.RATE: 0.5, Role.DECAY_RATE: 0.5, Role.PERIOD: 1}
_TELLING: dict[algorithms.Algorithm, dict[Meaning, object]] = {
    algorithms.MOMENTUM: _USUAL | {Role.MOMENTUM: 0.9},
    algorithms.ADAM: _ADAM,
    algorithms.ADAMW: _ADAM | {Role.WEIGHT_DECAY: 0.1},
    algorithms.RADAM: _ADAM,
    algorithms.ADAMAX: _ADAM,
    algorithms.NADAM: _ADAM,
    algorithms.LAMB: _ADAM,
    algorithms.RMSPROP: _USUAL | {Role.RHO: 0.9, Role.EPSILON: 0.01},
    algorithms.ADADELTA: {Role.RATE: 1.0, Role.RHO: 0.9, Role.EPSILON: 1e-6},
    algorithms.LBFGS: {},
    algorithms.STEP: {Role.RATE: 0.5, Role.PERIOD: 4},
    algorithms.MULTI_STEP: {
        Role.RATE: 0.5,
        Role.MILESTONES: [3, 5],
        Role.VALUES: [0.5, 0.05, 0.005],
        "begin": 0,
    },
    algorithms.EXPONENTIAL: _DECAYING | {Role.DECAY_RATE: 0.9},
    algorithms.NATURAL_EXPONENTIAL: _DECAYING,
    algorithms.INVERSE_TIME: _DECAYING,
    algorithms.POLYNOMIAL: {Role.RATE: 0.5, Role.PERIOD: 10, Role.POWER: 2.0},
    algorithms.LINEAR: {Role.RATE: 0.5, Role.PERIOD: 10},
    algorithms.COSINE: {
        Role.RATE: 1.0,
        Role.PERIOD: 10,
        Role.EPOCHS: 10,
        Role.STEPS_PER_EPOCH: 1,
        Role.FLOOR_SHARE: 0.0,
    },
    algorithms.RESTARTS: {Role.RATE: 1.0, Role.FIRST_PERIOD: 6},
    algorithms.CYCLIC: {Role.BASE_RATE: 0.1, Role.MAX_RATE: 1.0, Role.STEPS_UP: 5},
    algorithms.ONE_CYCLE: {Role.MAX_RATE: 1.0, Role.PERIOD: 10},
    algorithms.PLATEAU: {Role.RATE: 1.0, "patience": 2, Role.DECAY_RATE: 0.5},
}


#: The warm-up cosines that language models are trained with.
_WARM_UP_COSINES = (
    "optax.warmup_cosine_decay_schedule",
    "transformers.get_cosine_schedule_with_warmup",
    "keras.optimizers.schedules.CosineDecay",
)


def _rank(spec: Spec) -> int:
    framework = spec.op.framework
    return _BEST_KNOWN.index(framework) if framework in _BEST_KNOWN else len(_BEST_KNOWN)


def pairs() -> list[tuple[Spec, Spec]]:
    """A raw op is left to the optimizer that calls it, and a second name to the first."""
    namesakes: dict[str, list[Spec]] = {}
    for op in filter(has_settings, catalogue.OPS.values()):
        if op.id == op.record.op and not op.record.dialect.caller_keeps_state:
            namesakes.setdefault(op.record.algorithm.name, []).append(Spec(op, whole=True))
    found = []
    for specs in namesakes.values():
        specs.sort(key=_rank)
        for a, b in combinations(specs, 2):
            frameworks = {a.op.framework, b.op.framework}
            is_usual = frameworks <= set(_BEST_KNOWN) or frameworks == {"keras", "tensorflow"}
            if (is_usual or a is specs[0]) and a.record.dialect is not b.record.dialect:
                found.append((a, b))
    return found


def _settings(a: Spec, b: Spec) -> Settings:
    names = b.spellings | a.spellings
    telling = _TELLING.get(a.record.algorithm, _USUAL)
    if {a.op.id, b.op.id} <= set(_WARM_UP_COSINES):
        telling = telling | {Role.WARMUP_STEPS: 3}
    return {names[meaning]: value for meaning, value in telling.items() if meaning in names}


def pairs_with(ops: Sequence[Op]) -> list[tuple[str, str]]:
    """The ids of the pairs that have one of these ops."""
    wanted = {op.id for op in ops}
    return [(a.op.id, b.op.id) for a, b in pairs() if wanted & {a.op.id, b.op.id}]


def compared(op: str, other: str) -> dict[str, Any]:
    """A pair's row of the table ``differences``."""
    a, b = (Spec(catalogue.OPS[name], whole=True) for name in (op, other))
    given = _settings(a, b)
    found = between(a, b, given)
    found.fixes = list(fixes((a, b), given, found))
    return dict(
        family=a.record.algorithm.name,
        op=op,
        other=other,
        outcome=found.verdict,
        command=f"samestep diff {op} {other} {as_options(given)}".strip(),
        data=found.to_json(),
    )
