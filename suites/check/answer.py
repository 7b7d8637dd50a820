"""The answer of a check."""

import textwrap
from dataclasses import asdict, dataclass, field
from typing import Any

from suites.errors import UsageError

CONFORMS, DIFFERS, NOT_TRIED = "conforms", "differs", "not tried"
#: How the reason starts, for a probe that needs an ability which the kernel lacks.
CANNOT = "The kernel cannot"
_HOW_TO_TRY_MORE = (
    "For the probes that the kernel cannot take, a step function can accept lr and indices, a "
    "samestep.Adapter can offer more, and a program can announce more in its first line."
)
_LONGEST_INPUT = 500


class NoVerdictError(UsageError):
    """Nothing differed, but the run could not have shown a fault that matters."""


@dataclass
class ProbeResult:
    name: str
    #: "conforms", "differs" or "not tried".
    result: str
    detail: str
    cause: str | None = None


@dataclass
class Answer:
    op: str
    probes: list[ProbeResult] = field(default_factory=list)
    #: The steps and the elements of each run, by its name.
    checked: dict[str, tuple[int, int]] = field(default_factory=dict)
    #: These five describe the first probe that differs.
    first_step: int | None = None
    index: int | None = None
    detail: str | None = None
    cause: str | None = None
    smallest_input: dict[str, Any] | None = None
    #: The intended departures that were found.
    accepted: list[str] = field(default_factory=list)
    not_ruled_out: list[str] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    #: For the plot: one element's steps, with the expected and the observed change at each.
    curve: Any = field(default=None, repr=False)

    def named(self, result: str) -> list[str]:
        """The probes with this result."""
        return [probe.name for probe in self.probes if probe.result == result]

    @property
    def conforms(self) -> bool:
        return not self.named(DIFFERS)

    @property
    def verdict(self) -> str:
        return CONFORMS if self.conforms else DIFFERS

    def require_all_tried(self) -> None:
        if self.conforms and (untried := self.named(NOT_TRIED)):
            table = "\n".join(self.table)
            raise NoVerdictError(f"these probes were not tried: {', '.join(untried)}\n{table}")

    def to_data(self) -> dict[str, Any]:
        data = asdict(self)
        del data["curve"]
        return {"op": self.op, "verdict": self.verdict} | data

    @property
    def summary(self) -> list[str]:
        """The lines above the table of probes."""
        lines = self._conforming() if self.conforms else self._differing()
        if self.accepted:
            lines.append(f"Accepted as intended: {', '.join(self.accepted)}.")
        return lines + self.notes

    @property
    def table(self) -> list[str]:
        width = max(len(probe.name) for probe in self.probes)
        return [
            textwrap.fill(
                probe.detail,
                max(100, width + 60),
                initial_indent=f"  {probe.name:{width}}  {probe.result:9}  ",
                subsequent_indent=" " * (width + 15),
                break_on_hyphens=False,
            )
            for probe in self.probes
        ]

    @property
    def lines(self) -> list[str]:
        lines = [*self.summary, "", *self.table]
        if any(probe.detail.startswith(CANNOT) for probe in self.probes):
            lines += ["", _HOW_TO_TRY_MORE]
        return lines

    def __str__(self) -> str:
        return "\n".join(self.lines)

    def _conforming(self) -> list[str]:
        tried, untried = len(self.named(CONFORMS)), len(self.named(NOT_TRIED))
        headline = f"Conforms to {self.op} in {tried} {'probe' if tried == 1 else 'probes'}"
        if untried:
            headline += f"; {untried} not tried"
        lines = [f"{headline}."]
        if self.not_ruled_out:
            lines.append(f"Not ruled out by these inputs: {'; '.join(self.not_ruled_out)}.")
        return lines

    def _differing(self) -> list[str]:
        where = ""
        if self.first_step is not None:
            where = f" at step {self.first_step}, index {self.index}"
        counts = f"in {len(self.named(DIFFERS))} of {len(self.probes)} probes"
        if untried := self.named(NOT_TRIED):
            counts += f"; {len(untried)} not tried"
        lines = [
            f"Differs from {self.op}{where}, {counts}.",
            str(self.detail),
            f"Cause: {self.cause or 'unknown'}.",
        ]
        if self.smallest_input:
            text = str(self.smallest_input)
            if len(text) >= _LONGEST_INPUT:
                text = f"{text[:400]}... (--json prints all of it)"
            lines.append(f"The smallest input found that fails: {text}")
        return lines
