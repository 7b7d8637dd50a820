"""``samestep diff``: what two ops do with the same settings."""

import inspect
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import numpy as np

from impl.engine import use_backend
from impl.operands import Array, IndexedSlices
from impl.porting.forms import EPSILON_AT, KINDS, Form
from reports.differences import Difference, Run
from suites.catalogue import inputs
from suites.check.oracle import Oracle
from suites.check.probes import SHAPE
from suites.check.spec import Settings, Spec, concept, flattened, replaced
from suites.conformance.measure import TOLERANCE
from suites.conformance.subjects import public
from suites.errors import UsageError
from suites.port import schedules
from suites.settings import require_known

_REFUSALS = (
    ValueError,
    TypeError,
    AssertionError,
    RuntimeError,
    KeyError,
    ArithmeticError,
    IndexError,
)
_STEPS, _LISTED_STEPS, _LONGEST = inputs.LONG, 13, 20_000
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


def _assigned(specs: Sequence[Spec], given: Settings) -> list[Settings]:
    """Each side's settings. A name may be either op's, or have ``a.`` or ``b.`` in front."""
    names = [[*spec.names, *flattened(spec.defaults)] for spec in specs]
    bare = {name.removeprefix("a.").removeprefix("b.") for name in given}
    aliases = {name for name in bare if any(spec.has(name) for spec in specs)}
    require_known(bare - aliases, [*dict.fromkeys(specs[0].names + specs[1].names)], "this pair")
    first = specs[0].needed(given)
    shared = specs[1].needed(given) | first
    sides = []
    for spec, own, prefix in zip(specs, names, ("a.", "b."), strict=True):
        alone = {name[2:]: x for name, x in given.items() if name.startswith(prefix)}
        require_known((n for n in alone if not spec.has(n)), spec.names, spec.op.id)
        settings = spec.defaults | spec.needed(given)
        # What one of them has no default for, it takes from the other's example or default.
        fallback = {
            name: x
            for other in specs
            if other is not spec
            for name, x in other.defaults.items()
            if x is not None
        } | shared
        layers = [
            (fallback, list(spec.needed(given))),
            ({k: x for k, x in given.items() if k[:2] not in ("a.", "b.")}, own),
            (alone, own),
        ]
        for layer, targets in layers:
            values = {
                concept(name): x
                for name, x in (
                    flattened({"betas": layer["betas"]}) if "betas" in layer else {}
                ).items()
            }
            values |= {concept(name): x for name, x in layer.items() if name != "betas"}
            for name in (name for name in targets if concept(name) in values):
                settings = replaced(settings, name, layer.get(name, values[concept(name)]))
        sides.append(settings)
    return sides


def _arguments(specs: Sequence[Spec], sides: Sequence[Settings]) -> list[list[str]]:
    """A row for each: both sides' name and value, and a remark."""

    def spread(settings: Settings) -> dict[str, tuple[str, Any]]:
        flat = (
            {**settings, **flattened({"betas": settings["betas"]})}
            if "betas" in settings
            else settings
        )
        return {concept(name): (name, x) for name, x in flat.items() if name != "betas"}

    values, defaults = [*map(spread, sides)], [spread(spec.defaults) for spec in specs]
    rows = []
    for key in {**values[0], **values[1]}:
        cells = [f"{side[key][0]}={side[key][1]!r}" if key in side else "" for side in values]
        usual = [side[key][1] for side in defaults if key in side]
        differ = len(usual) == 2 and (usual[0] or 0) != (usual[1] or 0)
        rows.append([*cells, f"defaults differ: {usual[0]!r} and {usual[1]!r}" if differ else ""])
    return sorted(rows, key=lambda row: not (row[0] and row[1]))


def _traits(form: Form) -> Iterator[str]:
    yield EPSILON_AT[form.epsilon_at]
    inside = form.rate_inside and form.family in ("SGD", "RMSprop")
    yield (
        "keeps the rate inside its momentum, so a new rate holds only for new gradients"
        if inside
        else "keeps the rate outside its momentum, so a new rate rescales all of it at once"
    )
    yield "decays the weights themselves" if form.decoupled else "adds weight decay to the gradient"
    yield f"starts its squares at {form.start:g}"
    yield f"warms its momentum up with a momentum_decay of {form.momentum_decay:g}"


def _curve_traits(curve: schedules.Curve, spec: Spec) -> Iterator[str]:
    held = getattr(curve, "held", None)
    yield {True: "stays at its floor past its end", False: "rises again past its end", None: ""}[
        held
    ]
    late = spec.op.dialect in ("keras", "tf")
    yield f"changes the rate {'on the step after' if late else 'at'} a boundary" * isinstance(
        curve, schedules.Piecewise
    )


def _words(specs: Sequence[Spec], sides: Sequence[Settings]) -> list[str]:
    try:
        if all(spec.op.id in KINDS for spec in specs):
            forms = [KINDS[spec.op.id].read(side) for spec, side in zip(specs, sides, strict=True)]
            decays = all("decay" in KINDS[spec.op.id].arguments for spec in specs)
            traits = [[x for x in _traits(form) if decays or "decay" not in x] for form in forms]
            if forms[0].family != forms[1].family:
                return [f"They are different algorithms: {forms[0].family} and {forms[1].family}."]
        else:
            traits = [
                [*_curve_traits(schedules.read(s.op.id, side), s)]
                for s, side in zip(specs, sides, strict=True)
            ]
    except _REFUSALS:
        return []
    return [
        f"{specs[0].title} {a}. {specs[1].title} {b}."
        for a, b in zip(*traits, strict=False)
        if a and b and a != b
    ]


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
def _run(name: str, a: Array, b: Array, schedules: bool = False) -> Run:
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
    return Run(
        name,
        step,
        ours[:, position].tolist(),
        theirs[:, position].tolist(),
        gaps.max(axis=1).tolist(),
    )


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


def _schedules(specs: Sequence[Spec], sides: Sequence[Settings], found: Difference) -> None:
    lengths = [x for side in sides for x in flattened(side).values() if type(x) is int]
    count = min(max(2 * max(lengths, default=0) + 1, 40), _LONGEST)
    a, b = (
        _stepped(s, side, np.zeros(1), [(0, 1)] * count)
        for s, side in zip(specs, sides, strict=True)
    )
    found.runs.append(
        run := _run(
            "a flat loss" if specs[0].op.family == "Plateau" else "no other input", a, b, True
        )
    )
    for spec, own, other in ((specs[0], a, b), (specs[1], b, a)):
        found.refusals += [f"{spec.title} refuses to take step {len(own)}."] * (
            len(own) < len(other)
        )
    for t in sorted(
        {*range(min(_LISTED_STEPS, len(a), len(b))), run.first_step or 0, len(run.a) - 1}
    ):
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
    sides = _assigned(specs, given)
    found = Difference(
        [a.op.id, b.op.id],
        a.schedules,
        _arguments(specs, sides),
        [formula(s.op.id) for s in specs],
        _words(specs, sides),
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
