"""The difference between two ops, for the terminal and for a page."""

import json
from collections.abc import Sequence
from dataclasses import asdict, dataclass, field
from typing import Self


@dataclass
class Trajectories:
    """What two ops did on the same inputs."""

    #: What the two were run with.
    name: str
    #: Where they diverge, if they do.
    first_step: int | None
    #: At each step: the value of the element that diverges first, on both sides; and the largest
    #: gap.
    a: list[float]
    b: list[float]
    gaps: list[float]
    #: The steps that those are for, if a long run was thinned. `first_step` is among them.
    steps: list[int] = field(default_factory=list)

    @property
    def kept_steps(self) -> Sequence[int]:
        return self.steps or range(len(self.a))

    @property
    def last(self) -> int:
        return self.kept_steps[-1]

    def sentence(self, schedules: bool) -> str:
        lead = "" if self.name == "no other input" else f" with {self.name}"
        if self.first_step is None:
            return f"They stay together{lead}, over {self.last:,} steps."
        at = self.kept_steps.index(self.first_step)
        subject = "the rate" if schedules else "a weight"
        values = f"{subject} is {self.a[at]:.6g} against {self.b[at]:.6g}"
        gap = f"Over {self.last:,} steps the gap reaches {max(self.gaps):.3g}."
        return f"They part at step {self.first_step}{lead}: {values}. {gap}"


@dataclass
class Difference:
    ops: list[str]
    schedules: bool
    #: For each argument: both sides' ``name=value``, and a remark.
    arguments: list[list[str]]
    formulas: list[str]
    words: list[str]
    runs: list[Trajectories] = field(default_factory=list)
    #: For each small example: what it is, and both sides' results.
    values: list[list[str]] = field(default_factory=list)
    refusals: list[str] = field(default_factory=list)
    #: Why no step was compared, or not enough of them.
    unstepped: str = ""
    #: How they part on sparse gradients, if both take those and they do.
    sparse: str = ""
    #: The further probes in which they have stayed together.
    probes: list[str] = field(default_factory=list)

    @property
    def same(self) -> bool:
        return not (self.refusals or self.unstepped or self.sparse) and all(
            run.first_step is None for run in self.runs
        )

    @property
    def verdict(self) -> str:
        if self.unstepped:
            return "not compared"
        return "same" if self.same else "differs"

    @property
    def outcome(self) -> list[str]:
        return [
            *(run.sentence(self.schedules) for run in self.runs),
            *self.refusals,
            *([f"So they do in these probes: {'; '.join(self.probes)}."] if self.probes else []),
            *filter(None, [self.sparse, self.unstepped]),
        ]

    @property
    def caption(self) -> str:
        return "The rate" if self.schedules else "A weight that starts at 1, after"

    def to_json(self) -> str:
        """With six digits in each number."""
        exact = json.dumps(asdict(self))
        return json.dumps(json.loads(exact, parse_float=lambda x: float(f"{float(x):.6g}")))

    @classmethod
    def from_json(cls, text: str) -> Self:
        data = json.loads(text)
        return cls(**data | {"runs": [Trajectories(**run) for run in data["runs"]]})

    def to_data(self) -> dict[str, object]:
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
        lines: list[str] = []
        for part in filter(None, parts):
            if lines:
                lines.append("")
            lines += part
        return lines


def _aligned(rows: list[list[str]]) -> list[str]:
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    return ["  ".join(map(str.ljust, row, widths)).rstrip() for row in rows]
