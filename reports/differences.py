"""The difference between two ops, for the terminal and for a page."""

import json
from dataclasses import asdict, dataclass, field
from typing import Any, Self


@dataclass
class Run:
    #: What the two were run with.
    name: str
    #: Where they part, if they do.
    first_step: int | None
    #: At each step: the value of the element that parts first, on both sides; and the largest gap.
    a: Any
    b: Any
    gaps: list[float]
    #: The steps that those are for, if a long run was thinned. Its first step apart is among them.
    steps: list[int] = field(default_factory=list)

    def __post_init__(self) -> None:
        if self.steps:
            # Imported late, as it is slow to load. A series is indexed, and plotted, by step.
            import pandas as pd

            self.a, self.b = pd.Series(self.a, self.steps), pd.Series(self.b, self.steps)

    @property
    def last(self) -> int:
        return self.steps[-1] if self.steps else len(self.a) - 1

    def sentence(self, schedules: bool) -> str:
        lead = "" if self.name == "no other input" else f" with {self.name}"
        if (t := self.first_step) is None:
            return f"They stay together{lead}, over {self.last:,} steps."
        values = (
            f"{'the rate' if schedules else 'a weight'} is {self.a[t]:.6g} against {self.b[t]:.6g}"
        )
        gap = f"Over {self.last:,} steps the gap reaches {max(self.gaps):.3g}."
        return f"They part at step {t}{lead}: {values}. {gap}"


@dataclass
class Difference:
    ops: list[str]
    schedules: bool
    #: For each argument: both sides' ``name=value``, and a remark.
    arguments: list[list[str]]
    formulas: list[str]
    words: list[str]
    runs: list[Run] = field(default_factory=list)
    #: For each small example: what it is, and both sides' results.
    values: list[list[str]] = field(default_factory=list)
    refusals: list[str] = field(default_factory=list)
    #: Why no step was compared, or not enough of them.
    unstepped: str = ""
    #: How they part on sparse gradients, if both take those and they do.
    sparse: str = ""

    @property
    def same(self) -> bool:
        return not (self.refusals or self.unstepped or self.sparse) and all(
            run.first_step is None for run in self.runs
        )

    @property
    def verdict(self) -> str:
        return "not compared" if self.unstepped else "same" if self.same else "differs"

    @property
    def outcome(self) -> list[str]:
        return [
            *(run.sentence(self.schedules) for run in self.runs),
            *self.refusals,
            *filter(None, [self.sparse, self.unstepped]),
        ]

    @property
    def caption(self) -> str:
        return "The rate" if self.schedules else "A weight that starts at 1, after"

    def to_json(self) -> str:
        return json.dumps(
            json.loads(
                json.dumps(asdict(self), default=list),
                parse_float=lambda x: float(f"{float(x):.6g}"),
            )
        )

    @classmethod
    def from_json(cls, text: str) -> Self:
        data = json.loads(text)
        return cls(**data | {"runs": [Run(**run) for run in data["runs"]]})

    def to_data(self) -> dict[str, Any]:
        runs = [
            dict(
                name=run.name,
                first_step=run.first_step,
                steps=run.last,
                gap=min(max(run.gaps), 1e308),
            )
            for run in self.runs
        ]
        return {"verdict": self.verdict, **asdict(self), "runs": runs}

    @property
    def lines(self) -> list[str]:
        values = [[self.caption, *self.ops], *self.values] if self.values else []
        formulas = [
            f"{op}: {text}" for op, text in zip(self.ops, self.formulas, strict=True) if text
        ]
        parts = (
            _aligned([[*self.ops, ""], *self.arguments]),
            formulas,
            self.words,
            _aligned(values),
            self.outcome,
        )
        return [line for part in parts if part for line in ("", *part)][1:]


def _aligned(rows: list[list[str]]) -> list[str]:
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    return ["  ".join(map(str.ljust, row, widths)).rstrip() for row in rows]
