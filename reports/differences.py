"""The difference between two ops, for the terminal and for a page."""

import json
from collections.abc import Sequence
from dataclasses import asdict, dataclass, field
from typing import Self

#: How the name of an example with a sparse gradient starts.
SPARSE = "sparse: "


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
            return f"They agree{lead}, over {self.last:,} steps."
        at = self.kept_steps.index(self.first_step)
        subject = "the learning rate" if schedules else "a weight"
        values = f"{subject} is {self.a[at]:.6g} in the first, and {self.b[at]:.6g} in the second"
        gap = f"Over {self.last:,} steps the gap reaches {max(self.gaps):.3g}."
        start = "They" if schedules else "On random gradients, they"
        return f"{start} diverge at step {self.first_step}{lead}: {values}. {gap}"


@dataclass
class Fix:
    """One way to remove a difference. With no code, its text says why there is none."""

    title: str
    text: str
    command: str = ""
    code: str = ""

    @property
    def lines(self) -> list[str]:
        """A port's module is long, so its command stands for it."""
        is_a_port = self.command.startswith("samestep port")
        how = self.command if is_a_port else self.code or self.text
        return [f"{self.title}:", *(f"    {line}".rstrip() for line in how.splitlines())]


@dataclass
class Difference:
    ops: list[str]
    schedules: bool
    #: For each argument: both sides' ``name=value``, and a remark.
    arguments: list[list[str]]
    #: What each op does, in a sentence or two.
    formulas: list[str]
    #: Why they differ under these settings, and how they would under others.
    words: list[str] = field(default_factory=list)
    latent: list[str] = field(default_factory=list)
    #: The frameworks' known faults. Both sides are `impl`'s ops, which do not have them.
    faults: list[str] = field(default_factory=list)
    runs: list[Trajectories] = field(default_factory=list)
    #: For each small example: what it is, and both sides' results.
    values: list[list[str]] = field(default_factory=list)
    #: The examples whose results differ by more than rounding, each with the step at which they do.
    unequal: dict[str, int] = field(default_factory=dict)
    refusals: list[str] = field(default_factory=list)
    #: Why no step was compared, or not enough of them.
    unstepped: str = ""
    #: How they diverge on sparse gradients, if both take those and they do.
    sparse: str = ""
    #: The further probes in which they have agreed.
    probes: list[str] = field(default_factory=list)
    fixes: list[Fix] = field(default_factory=list)

    @property
    def columns(self) -> list[str]:
        """Whose the values are."""
        return [f"impl.{op}" for op in self.ops]

    @property
    def further_runs(self) -> list[Trajectories]:
        """A probe's run is kept only if it is the first in which they diverge."""
        return self.runs[1:] if self.schedules else self.runs[2:]

    @property
    def first_step(self) -> int | None:
        """The earliest at which they diverge, in any run or in any example that is not sparse."""
        steps = [run.first_step for run in self.runs if run.first_step is not None]
        steps += [step for name, step in self.unequal.items() if not name.startswith(SPARSE)]
        return min(steps, default=None)

    @property
    def differs_on_dense_gradients(self) -> bool:
        return bool(self.refusals) or self.first_step is not None

    @property
    def same(self) -> bool:
        return not (self.differs_on_dense_gradients or self.unstepped or self.sparse)

    @property
    def headline(self) -> str:
        if self.unstepped:
            return "not compared"
        if self.first_step is not None:
            return f"they diverge at step {self.first_step:,}"
        if self.sparse:
            return "they diverge on sparse gradients"
        if not self.same:
            return "only one takes these settings"
        return "the same steps, but for a known fault" if self.faults else "the same steps"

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
            *(
                [f"They also agree in these probes: {'; '.join(self.probes)}."]
                if self.probes
                else []
            ),
            *filter(None, [self.sparse, self.unstepped]),
        ]

    @property
    def caption(self) -> str:
        return "The learning rate at" if self.schedules else "A weight that starts at 1, after"

    def to_json(self) -> str:
        """With six digits in each number."""
        exact = json.dumps(asdict(self))
        return json.dumps(json.loads(exact, parse_float=lambda x: float(f"{float(x):.6g}")))

    @classmethod
    def from_json(cls, text: str) -> Self:
        data = json.loads(text)
        fixes = [Fix(**fix) for fix in data.get("fixes", [])]
        return cls(**data | {"runs": [Trajectories(**run) for run in data["runs"]], "fixes": fixes})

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
        values = [[self.caption, *self.columns], *self.values] if self.values else []
        formulas = [
            f"{op}: {text}" for op, text in zip(self.ops, self.formulas, strict=True) if text
        ]
        parts = (
            _aligned([[*self.ops, ""], *self.arguments]),
            formulas,
            self.words,
            self.latent,
            _aligned(values),
            self.outcome,
            [f"A known fault, which impl does not copy, in {fault}" for fault in self.faults],
            [f"Verdict: {self.headline}."],
            *(fix.lines for fix in self.fixes),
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
