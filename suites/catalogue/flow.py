"""What the records of all control flow are made of. `reference.drivers.flow` runs them."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from impl.records import record_of
from reference.case import Case
from reference.drivers.programs import LOG
from suites.catalogue.record import (
    FORM,
    Arrays,
    Change,
    Config,
    Known,
    Op,
    Random,
    family_of,
    public,
)

_FRAMEWORKS = {"tf": "tensorflow", "keras": "keras", "torch": "torch", "paddle": "paddle"}

#: The ops that each dialect's programs are made of, under `Reader`'s names.
GRAMMARS = {
    "tf": ("cond", "case", "switch_case", "while_loop", "scan", "foldl", "foldr", "map_fn"),
    "keras": ("cond", "switch", "while_loop", "fori_loop", "carrying_scan", "map"),
    "torch": ("cond", "while_loop", "carrying_scan", "map"),
    "paddle": ("cond", "case", "switch_case", "while_loop"),
}
_BRANCHES = {"cond": 2, "dataflow": 2, "case": 3, "switch_case": 3, "switch": 3}
#: A count is from −1 to this, which is past the last of three branches.
_MOST = 3


def program(random: Random, root: str, grammar: Sequence[str], depth: int) -> list[Any]:
    """A random program around ``root``, that is short enough for the log to hold all of its
    steps."""
    steps = iter(range(1, 10**6))

    def node(kind: str, depth: int) -> tuple[list[Any], int]:
        """A sub-program, and the most steps that it can take."""
        parts = [inner(depth - 1) for _ in range(_BRANCHES.get(kind, 1))]
        most = max(count for _, count in parts) * (1 if kind in _BRANCHES else _MOST)
        return [kind, int(random.randint(6)), *(part for part, _ in parts)], most

    def inner(depth: int) -> tuple[list[Any], int]:
        step = ["step", next(steps)]
        if depth <= 0:
            return step, 1
        nested, most = node(grammar[random.randint(len(grammar))], depth)
        return ["then", 0, step, nested], most + 1

    while True:
        whole, most = node(root, depth)
        if most <= LOG:
            return whole


def feeds(random: Random, steps: int, dtype: str) -> Arrays:
    """Each count takes each of its values in the first five steps."""
    shapes = {"x": (1, 3), "xs": (4, 3), "long": (11, 2), "none": (0, 3)}
    fed = {k: random.uniform(-1, 1, (steps, *shape)).astype(dtype) for k, shape in shapes.items()}
    counts = [np.resize(random.permutation(_MOST + 2) - 1, steps + k) for k in range(6)]
    fed["n"] = np.stack([n[:steps] for n in counts], axis=1).astype(np.int32)
    fed["n"][5:] = random.randint(-1, _MOST + 1, fed["n"][5:].shape)
    return fed


@dataclass(frozen=True)
class Call:
    """One of `reference.drivers.calls`."""

    name: str
    #: For a misuse: the text by which `impl`'s error must name it.
    refused: str | None = None
    #: The forms in which `impl` runs it. Only in a graph can it see a branch that is not taken.
    forms: Sequence[str] = ("arrays", "graph")
    known: Known | None = None
    #: A way to make the call that is not the usual one: ``eager`` or ``pointwise``.
    mode: str = ""
    change: Change | None = None


def compiled(*names: str) -> list[Call]:
    return [Call(name, forms=("arrays", "graph", "compiled")) for name in names]


def refused(**texts: str) -> list[Call]:
    """Misuses that show on arrays. An underscore in a name stands for a space."""
    return [Call(name.replace("_", " "), text, ["arrays"]) for name, text in texts.items()]


def on_arrays(*names: str) -> list[Call]:
    return [Call(name, forms=["arrays"]) for name in names]


def config(
    op: str, name: str, form: str, steps: int, args: Any, driver: str = "flow", **more: Any
) -> Config:
    """``args`` may be a function of the random state."""

    def build(dtype: str, random: Random) -> Case:
        given = {**(args(random) if callable(args) else args), "$impl": form}
        return Case(op, driver, dtype, steps, given, {}, feeds(random, steps, dtype))

    return Config(name if form == "arrays" else name + FORM + form, build, **more)


def flow_op(op: str, root: str | None, calls: Sequence[Call | str], depth: int = 3) -> Op:
    """``root`` is the op's name in a program, if it can be in one."""
    dialect = record_of(public(op)).dialect.name

    def programs(label: str, levels: int, dtype: str) -> Iterator[Config]:
        def args(random: Random) -> dict[str, object]:
            return {"program": program(random, root or "", GRAMMARS[dialect], levels)}

        for form in ("arrays", "graph"):
            yield config(op, label, form, 12, args, dtypes=[dtype])

    def configs() -> Iterator[Config]:
        if root:
            yield from programs("main", 1, "float32")
        if root and depth > 1:
            yield from programs("nested", depth, "float64")
        for call in (Call(x) if isinstance(x, str) else x for x in calls):
            args = {"call": call.name} | ({call.mode: True} if call.mode else {})
            label = f"{call.name}, {call.mode}" if call.mode else call.name
            expected: dict[str, Any] = dict(
                refused=call.refused, known=call.known, change=call.change
            )
            for form in call.forms:
                steps = 1 if call.refused else 6
                yield config(op, label, form, steps, args, **expected)

    family = family_of(op)
    return Op(op, "control flow", family, _FRAMEWORKS[dialect], list(configs()), ["float32"])
