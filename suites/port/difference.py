"""``samestep diff``: what two ops do with the same settings."""

from collections.abc import Mapping, Sequence
from itertools import chain

import numpy as np
from boltons.cacheutils import LRU, cached

from impl.engine import use_backend
from impl.operands import Array
from reference.optimizers.protocol import Gradient
from reports.differences import SPARSE, Difference, Trajectories
from suites.catalogue import inputs
from suites.core.inputs import SHAPE
from suites.core.oracle import oracle
from suites.core.replay import INVALID
from suites.core.spec import Meaning, Settings, Spec
from suites.core.tolerance import between_ops, excess
from suites.errors import UsageError
from suites.port import horizon
from suites.port.assignment import assigned
from suites.port.explanation import explain, known_faults
from suites.port.probing import Probing, are_apart

_STEPS, _LISTED_STEPS, _PLOTTED = inputs.LONG, 13, 2_000
_ROW_0, _ROW_1 = (Gradient(np.ones((1, 1)), np.array([row])) for row in (0, 1))

#: Each has a gradient, and what the learning rate is multiplied by.
_Steps = Sequence[tuple[float | Array | Gradient, float]]
_EXAMPLES: dict[str, _Steps] = {
    **{f"a gradient of {g:g}": [(g, 1)] for g in (0, 1e-6, 1e-3, 0.1, 1)},
    "two gradients of 1": [(1, 1), (1, 1)],
    "two gradients of 1, the second at a tenth of the learning rate": [(1, 1), (1, 0.1)],
    "sparse: a gradient of 1 on its row, and then on another row": [(_ROW_0, 1), (_ROW_1, 1)],
    "sparse: one gradient that has its row twice, each time with 1": [
        (Gradient(np.ones((2, 1)), np.array([0, 0])), 1)
    ],
    "a gradient of 2, the sum of those rows": [(2, 1)],
}


def _arguments(specs: Sequence[Spec], sides: Sequence[Settings]) -> list[list[str]]:
    """A row for each: both sides' name and value, and a remark."""

    def named(spec: Spec, settings: Settings) -> dict[Meaning, tuple[str, object]]:
        return {spec.meaning(name): (name, x) for name, x in spec.spread(settings).items()}

    values, defaults = [*map(named, specs, sides)], [named(spec, spec.defaults) for spec in specs]
    rows = []
    for key in {**values[0], **values[1]}:
        cells = [f"{side[key][0]}={side[key][1]!r}" if key in side else "" for side in values]
        usual = [side[key][1] for side in defaults if key in side]
        differ = len(usual) == 2 and (usual[0] or 0) != (usual[1] or 0)
        rows.append([*cells, f"defaults differ: {usual[0]!r} and {usual[1]!r}" if differ else ""])
    return sorted(rows, key=lambda row: not (row[0] and row[1]))


def _stepped(spec: Spec, settings: Settings, w: Array, steps: _Steps) -> Array:
    """The weights at each step, as far as a schedule goes."""
    ours, history = oracle(spec, settings, w), list[Array]()
    with use_backend("numpy"), np.errstate(all="ignore"):
        history.append(w.copy())
        for g, factor in steps:
            if spec.rate:
                ours.set(spec.rate, settings[spec.rate] * factor)
            gradient = g if isinstance(g, Gradient) else spec.gradient(np.full(w.shape, g, float))
            try:
                ours.step([gradient])
            except ValueError:
                if not spec.schedules:
                    raise
                break
            history.append(w.copy())
    return np.array(history)


def _example(spec: Spec, settings: Settings, steps: _Steps) -> Array | None:
    """None if the op refuses it."""
    try:
        return _stepped(spec, settings, np.ones((2, 1)), steps)
    except INVALID:
        return None


def _shown(weights: Array | None, row: int, schedules: bool) -> str:
    if weights is None:
        return "refused"
    return f"{weights[-1, row, 0]:.6g}" if schedules else f"{weights[-1, row, 0]:.6f}"


def _add_examples(
    specs: Sequence[Spec],
    sides: Sequence[Settings],
    examples: Mapping[str, _Steps],
    found: Difference,
) -> None:
    for name, steps in examples.items():
        a, b = (_example(*pair, steps) for pair in zip(specs, sides, strict=True))
        row = 0
        if a is not None and b is not None and (step := _run(name, a, b).first_step) is not None:
            if not are_apart(a[:, 0], b[:, 0]):
                name, row = f"{name}, for the weight of that other row", 1
            found.unequal[name] = step
        found.values.append([name, *(_shown(x, row, found.schedules) for x in (a, b))])


@np.errstate(all="ignore")
def _run(name: str, a: Array, b: Array, schedules: bool = False) -> Trajectories:
    count = min(len(a), len(b))
    ours, theirs = (x[:count].reshape(count, -1) for x in (a, b))
    gaps, allowed = excess(theirs, ours, 1.0), between_ops(ours, are_rates=schedules)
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


def _probe(
    specs: Sequence[Spec], sides: Sequence[Settings], steps: int | None, found: Difference
) -> None:
    """For ops that have agreed so far. It keeps the first further run in which they diverge."""
    probing = Probing(specs, sides, steps)
    schedules = specs[0].schedules
    for name, a, b in (
        probing.reaching() if schedules else chain(probing.reaching(), probing.probes())
    ):
        if are_apart(a, b, schedules):
            found.runs.append(_run(name, a, b, schedules))
            return
    found.probes, found.unstepped = probing.tried, probing.unproven


@cached(LRU(256), key=lambda args, *_, **__: (args[0].op.id, repr(args[1:])))
def _usual_runs(spec: Spec, settings: Settings, count: int) -> dict[str, Array]:
    """They are kept, as the report compares an op with several others at the same settings."""
    random = np.random.RandomState(0)
    start, grads = (
        inputs.weights(random, SHAPE, "float64"),
        inputs.gradients(random, count, SHAPE, "float64"),
    )
    runs = {}
    for name, factors in (
        ("a constant learning rate", np.ones(count)),
        ("a changing learning rate", inputs.rates(random, count, 1)),
    ):
        feeds = list(zip(grads, factors.tolist(), strict=True))
        runs[name] = _stepped(spec, settings, start.copy(), feeds)
    return runs


def _optimizers(
    specs: Sequence[Spec], sides: Sequence[Settings], steps: int | None, found: Difference
) -> None:
    count = min(steps or _STEPS, _STEPS)
    a, b = (_usual_runs(*pair, count) for pair in zip(specs, sides, strict=True))
    found.runs += [_run(name, a[name], b[name]) for name in a]
    _add_examples(specs, sides, _EXAMPLES, found)
    if sparse := [name for name in found.unequal if name.startswith(SPARSE)]:
        found.sparse = f"They diverge on sparse gradients: {sparse[0].removeprefix(SPARSE)}."
    if found.same:
        _probe(specs, sides, steps, found)


def _rates(pairs: Sequence[tuple[Spec, Settings]], asked: int) -> tuple[list[Array], int]:
    """Both sides' learning rates, and the number of steps that they cover: at most ``asked``."""
    if asked > horizon.STEPPED:
        count = min(asked, horizon.AT_ONCE)
        curves = [x for pair in pairs if (x := horizon.at_once(*pair, count)) is not None]
        if len(curves) == 2:
            return curves, count
    count = min(asked, horizon.STEPPED)
    return [_stepped(*pair, np.zeros(1), [(0, 1)] * count) for pair in pairs], count


def _schedules(
    specs: Sequence[Spec], sides: Sequence[Settings], steps: int | None, found: Difference
) -> None:
    wanted = horizon.steps_for(specs, sides)
    asked = steps or wanted
    (a, b), count = _rates(list(zip(specs, sides, strict=True)), asked)
    name = "a flat loss" if specs[0].record.takes.metric else "no other input"
    run = _run(name, a, b, schedules=True)
    found.runs.append(run)
    for spec, own, other in ((specs[0], a, b), (specs[1], b, a)):
        if len(own) < len(other):
            found.refusals.append(f"{spec.title} refuses to take step {len(own)}.")
    if found.same and run.last == count < asked:
        found.unstepped = f"These schedules need {asked:,} steps, and the rest was not compared."
    elif found.same and asked < wanted:
        _probe(specs, sides, asked, found)
    allowed = between_ops(a, are_rates=True)
    widest = run.kept_steps[int(np.argmax(run.gaps))]
    first_steps = range(min(_LISTED_STEPS, len(a), len(b)))
    for t in sorted({*first_steps, run.first_step or 0, widest, run.last}):
        found.values.append([f"step {t}", f"{a[t, 0]:.6g}", f"{b[t, 0]:.6g}"])
        if (excess(b[t], a[t], allowed[t]) > 1).any():
            found.unequal[f"step {t}"] = t


def _compare(
    specs: Sequence[Spec], sides: Sequence[Settings], steps: int | None, found: Difference
) -> None:
    if needs := specs[0].record.takes.needs or specs[1].record.takes.needs:
        found.unstepped = f"No step was compared, as that needs {needs}."
        return
    for spec, side in zip(specs, sides, strict=True):
        try:
            _stepped(spec, side, np.ones(SHAPE if spec.rate else 1), [(1, 1)])
        except INVALID as error:
            found.refusals.append(f"{spec.title} refuses these settings: {error}.")
    if len(found.refusals) == 2:
        raise UsageError(found.refusals[0].removesuffix("."))
    if found.refusals:
        first_steps = {f"step {t}": [(0, 1.0)] * t for t in range(_LISTED_STEPS)}
        _add_examples(specs, sides, first_steps if found.schedules else _EXAMPLES, found)
    elif found.schedules:
        _schedules(specs, sides, steps, found)
    else:
        _optimizers(specs, sides, steps, found)


def _summary(spec: Spec) -> str:
    """The first paragraph of its docstring."""
    return " ".join(spec.record.about.partition("\n\n")[0].replace("`", "").split())


def between(a: Spec, b: Spec, given: Settings, steps: int | None = None) -> Difference:
    if a.op.kind != b.op.kind:
        raise UsageError(f"{a.op.id} and {b.op.id} must both be optimizers, or both schedulers")
    specs = a, b
    sides = assigned(specs, given)
    found = Difference(
        ops=[a.op.id, b.op.id],
        schedules=a.schedules,
        arguments=_arguments(specs, sides),
        formulas=[_summary(a), _summary(b)],
        faults=known_faults(a) + known_faults(b),
    )
    _compare(specs, sides, steps, found)
    # Settings that an op refuses may be of any type.
    if found.runs or found.unstepped:
        explain(specs, sides, found)
    return found
