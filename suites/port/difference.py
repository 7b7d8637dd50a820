"""``samestep diff``: what two ops do with the same settings."""

import inspect
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from impl.engine import use_backend
from impl.operands import Array, IndexedSlices
from reports.differences import Difference, Trajectories
from suites.catalogue import inputs
from suites.check.oracle import Oracle
from suites.check.probes import SHAPE
from suites.check.spec import Settings, Spec, concept
from suites.conformance.measure import TOLERANCE
from suites.conformance.subjects import public
from suites.errors import UsageError
from suites.port import horizon
from suites.port.assignment import assigned, spread
from suites.port.words import words

_REFUSALS = (
    ValueError,
    TypeError,
    AssertionError,
    RuntimeError,
    KeyError,
    ArithmeticError,
    IndexError,
)
_STEPS, _LISTED_STEPS, _PLOTTED = inputs.LONG, 13, 2_000
_EPSILON = float(np.finfo(np.float32).eps)
_UNSTEPPED = {"L-BFGS": "a closure", "Wrappers": "another optimizer"}
_ROW_0, _ROW_1 = (IndexedSlices([[1.0]], [row]) for row in (0, 1))
#: Each is a list of steps: a gradient, and what the rate is multiplied by.
_EXAMPLES: dict[str, list[tuple[Any, float]]] = {
    **{f"g {g:g}": [(g, 1)] for g in (0, 1e-6, 1e-3, 0.1, 1)},
    "g 1 twice": [(1, 1), (1, 1)],
    "g 1 twice, the second at a tenth of the rate": [(1, 1), (1, 0.1)],
    "sparse: g 1 on its row, then on another": [(_ROW_0, 1), (_ROW_1, 1)],
    "sparse: g 1 twice on its row in one step": [(IndexedSlices([[1.0], [1.0]], [0, 0]), 1)],
    "g 2, their sum": [(2, 1)],
}


def _arguments(specs: Sequence[Spec], sides: Sequence[Settings]) -> list[list[str]]:
    """A row for each: both sides' name and value, and a remark."""

    def named(settings: Settings) -> dict[str, tuple[str, Any]]:
        return {concept(name): (name, x) for name, x in spread(settings).items()}

    values, defaults = [*map(named, sides)], [named(spec.defaults) for spec in specs]
    rows = []
    for key in {**values[0], **values[1]}:
        cells = [f"{side[key][0]}={side[key][1]!r}" if key in side else "" for side in values]
        usual = [side[key][1] for side in defaults if key in side]
        differ = len(usual) == 2 and (usual[0] or 0) != (usual[1] or 0)
        rows.append([*cells, f"defaults differ: {usual[0]!r} and {usual[1]!r}" if differ else ""])
    return sorted(rows, key=lambda row: not (row[0] and row[1]))


def _stepped(spec: Spec, settings: Settings, w: Array, steps: Sequence[tuple[Any, float]]) -> Array:
    """The weights at each step, as far as a schedule goes."""
    oracle, history = Oracle(spec, settings, w), list[Array]()
    with use_backend("numpy"), np.errstate(all="ignore"):
        history.append(w.copy())
        for g, factor in steps:
            if spec.rate:
                oracle.set_rate(settings[spec.rate] * factor)
            try:
                oracle.step(g if isinstance(g, IndexedSlices) else np.full(w.shape, g, float))
            except ValueError:
                if not spec.schedules:
                    raise
                break
            history.append(w.copy())
    return np.array(history)


def _example(spec: Spec, settings: Settings, steps: Sequence[tuple[Any, float]]) -> str:
    try:
        last = _stepped(spec, settings, np.ones((2, 1)), steps)[-1, 0, 0]
    except _REFUSALS:
        return "refused"
    return f"{last:.6g}" if spec.schedules else f"{last:.6f}"


def _examples(
    specs: Sequence[Spec], sides: Sequence[Settings], examples: Mapping[str, Any]
) -> list[list[str]]:
    pairs = list(zip(specs, sides, strict=True))
    return [[name, *(_example(*pair, steps) for pair in pairs)] for name, steps in examples.items()]


@np.errstate(all="ignore")
def _run(name: str, a: Array, b: Array, schedules: bool = False) -> Trajectories:
    """The tolerance is that of conformance in float32, to which some of them round their settings.
    A weight is held to its largest size so far, and a rate to its own."""
    count = min(len(a), len(b))
    ours, theirs = (x[:count].reshape(count, -1) for x in (a, b))
    same = (ours == theirs) | (np.isnan(ours) & np.isnan(theirs))
    gaps = np.where(same, 0, np.nan_to_num(np.abs(ours - theirs), nan=np.inf, posinf=np.inf))
    sizes = np.nan_to_num(np.abs(ours), posinf=0)
    largest = np.maximum.accumulate(sizes)
    allowed = _EPSILON * (TOLERANCE * sizes + 2 * largest if schedules else 2 * TOLERANCE * largest)
    apart = np.flatnonzero((gaps > allowed).any(axis=1))
    step = int(apart[0]) if len(apart) else None
    position = int((gaps - allowed)[-1 if step is None else step].argmax())
    largest_gaps, kept = gaps.max(axis=1), np.arange(count)
    if thinned := count > _PLOTTED:
        marked = [step or 0, largest_gaps.argmax()]
        kept = np.union1d(np.linspace(0, count - 1, _PLOTTED).astype(int), marked)
    return Trajectories(
        name,
        step,
        ours[kept, position].tolist(),
        theirs[kept, position].tolist(),
        largest_gaps[kept].tolist(),
        kept.tolist() if thinned else [],
    )


def _sparse(specs: Sequence[Spec], sides: Sequence[Settings]) -> str:
    """What there is to say of the sparse examples."""
    for name in (name for name in _EXAMPLES if name.startswith("sparse: ")):
        try:
            a, b = (
                _stepped(*pair, np.ones((2, 1)), _EXAMPLES[name])
                for pair in zip(specs, sides, strict=True)
            )
        except _REFUSALS:
            continue
        if _run(name, a, b).first_step is not None:
            return f"They part on sparse gradients: {name.removeprefix('sparse: ')}."
    return ""


def _optimizers(specs: Sequence[Spec], sides: Sequence[Settings], found: Difference) -> None:
    random = np.random.RandomState(0)
    start, grads = (
        inputs.weights(random, SHAPE, "float64"),
        inputs.gradients(random, _STEPS, SHAPE, "float64"),
    )
    for name, factors in (
        ("a constant rate", np.ones(_STEPS)),
        ("a changing rate", inputs.rates(random, _STEPS, 1)),
    ):
        steps = list(zip(grads, factors.tolist(), strict=True))
        a, b = (_stepped(*pair, start.copy(), steps) for pair in zip(specs, sides, strict=True))
        found.runs.append(_run(name, a, b))
    found.values = _examples(specs, sides, _EXAMPLES)
    found.sparse = _sparse(specs, sides)


def _rates(pairs: Sequence[tuple[Spec, Settings]], due: int) -> tuple[list[Array], int]:
    """Both sides' rates, and the steps that were asked of them: ``due``, if that can be done."""
    if due > horizon.STEPPED:
        count = min(due, horizon.AT_ONCE)
        curves = [x for pair in pairs if (x := horizon.at_once(*pair, count)) is not None]
        if len(curves) == 2:
            return curves, count
    count = min(due, horizon.STEPPED)
    return [_stepped(*pair, np.zeros(1), [(0, 1)] * count) for pair in pairs], count


def _schedules(specs: Sequence[Spec], sides: Sequence[Settings], found: Difference) -> None:
    due = horizon.steps_for(sides)
    (a, b), count = _rates(list(zip(specs, sides, strict=True)), due)
    found.runs.append(
        run := _run(
            "a flat loss" if specs[0].op.family == "Plateau" else "no other input", a, b, True
        )
    )
    for spec, own, other in ((specs[0], a, b), (specs[1], b, a)):
        found.refusals += [f"{spec.title} refuses to take step {len(own)}."] * (
            len(own) < len(other)
        )
    if found.same and run.last == count < due:
        found.unstepped = f"Their lengths call for {due:,} steps, and the rest was not compared."
    for t in sorted({*range(min(_LISTED_STEPS, len(a), len(b))), run.first_step or 0, run.last}):
        found.values.append([f"step {t}", f"{a[t, 0]:.6g}", f"{b[t, 0]:.6g}"])


def _of_one(specs: Sequence[Spec], sides: Sequence[Settings]) -> list[list[str]]:
    """The examples, where one of the two refuses its settings."""
    steps = {f"step {t}": [(0, 1.0)] * t for t in range(_LISTED_STEPS)}
    return _examples(specs, sides, steps if specs[0].schedules else _EXAMPLES)


def formula(op: str) -> str:
    """The first paragraph of its docstring."""
    return " ".join(
        (inspect.getdoc(public(op)) or "").partition("\n\n")[0].replace("`", "").split()
    )


def between(a: Spec, b: Spec, given: Settings) -> Difference:
    if a.op.kind != b.op.kind:
        raise UsageError(f"{a.op.id} and {b.op.id} must both be optimizers, or both schedulers")
    specs = a, b
    sides = assigned(specs, given)
    found = Difference(
        [a.op.id, b.op.id],
        a.schedules,
        _arguments(specs, sides),
        [formula(s.op.id) for s in specs],
        words(specs, sides),
    )
    if needs := _UNSTEPPED.get(a.op.family) or _UNSTEPPED.get(b.op.family):
        found.unstepped = f"No step was compared, as that needs {needs}."
        return found
    for spec, side in zip(specs, sides, strict=True):
        try:
            _stepped(spec, side, np.ones(SHAPE if spec.rate else 1), [(1, 1)])
        except _REFUSALS as error:
            found.refusals.append(f"{spec.title} refuses these settings: {error}.")
    if len(found.refusals) == 2:
        raise UsageError(found.refusals[0].removesuffix("."))
    if found.refusals:
        found.values = _of_one(specs, sides)
    else:
        (_schedules if a.schedules else _optimizers)(specs, sides, found)
    return found
