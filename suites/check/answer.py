"""From logs to an answer."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import numpy as np

from suites.check import alternatives, reader
from suites.check.factory import Factory
from suites.core import causes, probes
from suites.core.log import Log
from suites.core.replay import Divergence, Variant, blocks, divergence
from suites.core.shrinking import Failure, shrunk
from suites.core.spec import Settings, Spec, require_given, settings_of
from suites.errors import UsageError
from suites.settings import require_known


@dataclass
class Answer:
    op: str
    verdict: str
    #: The steps and the elements of each log, by its name.
    checked: dict[str, tuple[int, int]]
    first_step: int | None = None
    index: int | None = None
    cause: str | None = None
    not_ruled_out: list[str] = field(default_factory=list)
    detail: str | None = None
    smallest_input: dict[str, Any] | None = None
    notes: list[str] = field(default_factory=list)
    #: For the plot: one element's steps, with the expected and the observed change at each.
    curve: Any = field(default=None, repr=False)

    @property
    def conforms(self) -> bool:
        return self.verdict == "conforms"

    def to_data(self) -> dict[str, Any]:
        return {key: value for key, value in vars(self).items() if key != "curve"}

    @property
    def lines(self) -> list[str]:
        lines = self._conforming() if self.conforms else self._differing()
        return lines + self.notes

    def _conforming(self) -> list[str]:
        steps = sum(steps for steps, _ in self.checked.values())
        runs = f" in {len(self.checked)} runs" if len(self.checked) > 1 else ""
        lines = [f"Conforms to {self.op}, over {steps:,} steps{runs}."]
        if self.not_ruled_out:
            lines.append(f"Not ruled out by these inputs: {'; '.join(self.not_ruled_out)}.")
        return lines

    def _differing(self) -> list[str]:
        lines = [
            f"Differs from {self.op} at step {self.first_step}, index {self.index}.",
            str(self.detail),
            f"Cause: {self.cause or 'unknown'}.",
        ]
        if self.smallest_input:
            text = str(self.smallest_input)
            if len(text) >= 500:
                text = f"{text[:400]}... (--json has it whole)"
            lines.append(f"The smallest input found that fails: {text}")
        return lines


def _curve(spec: Spec, log: Log, position: int, steps: int, dtype: str) -> Any:
    one = log.part(steps, [position])
    own = [block[0] for block in blocks(Variant(spec), one, dtype)]
    expected, observed, excess = (
        np.concatenate([getattr(b, name)[:, 0] for b in own])
        for name in ("expected", "observed", "excess")
    )
    before = 0 if spec.schedules else one.params[:-1, 0]
    with np.errstate(all="ignore"):
        return dict(
            steps=np.arange(len(expected)) + own[0].first,
            expected=expected - before,
            observed=observed - before,
            excess=excess,
            rates=spec.schedules,
        )


def _as_input(log: Log, spec: Spec) -> dict[str, Any]:
    given: dict[str, Any] = {"settings": {name: log.settings[name] for name in sorted(log.chosen)}}
    if spec.schedules:
        return given | {"step": len(log.grads)}
    given |= {"param": log.params[0].tolist(), "grads": log.grads.tolist()}
    return given | ({} if log.rates is None else {"lr": log.rates.tolist()})


def _smallest(
    kernel: probes.Kernel | None, spec: Spec, log: Log, found: Divergence, dtype: str
) -> Log:
    if kernel is None or spec.schedules:
        return log.part(found.step, [found.position])

    def run(candidate: Log) -> Failure | None:
        ran = probes.run(kernel, spec, candidate)
        where = divergence(Variant(spec), ran, dtype)
        return (ran, where) if where else None

    return shrunk((log, found), run)[0]


def _hints(spec: Spec, log: Log, found: Divergence) -> list[str]:
    """Where the fault may lie in the input."""
    hints = []
    if log.unfinished == (found.step, log.index(found.position)):
        hints.append("That row is the file's last, and has no line end. Was it cut short?")
    if not spec.schedules and not np.isfinite(old := log.params[found.step - 1, found.position]):
        hints.append(f"That weight was {old} already before this step.")
    return hints


def _judged(spec: Spec, logs: list[Log], dtype: str, kernel: probes.Kernel | None = None) -> Answer:
    checked = {log.name: (len(log.grads), log.params.shape[1]) for log in logs}
    for log in logs:
        if found := divergence(Variant(spec), log, dtype):
            answer = Answer(spec.op.id, "differs", checked, found.step, log.index(found.position))
            column = "the rate" if spec.schedules else found.column
            values = f"expected {found.expected:.9g}, got {found.observed:.9g}"
            answer.detail = f"With {log.name}, for {column}: {values}."
            ordered = [log, *(x for x in logs if x is not log)]
            answer.cause = causes.cause_of(spec, ordered, dtype, kernel.takes if kernel else ())
            answer.notes = _hints(spec, log, found)
            if answer.cause is None:
                answer.smallest_input = _as_input(_smallest(kernel, spec, log, found, dtype), spec)
            answer.curve = _curve(spec, log, found.position, found.step + 30, dtype)
            return answer
    curve = _curve(spec, logs[0], 0, 300, dtype)
    return Answer(
        spec.op.id,
        "conforms",
        checked,
        not_ruled_out=alternatives.not_ruled_out(spec, logs, dtype),
        notes=alternatives.unreached(spec, logs),
        curve=curve,
    )


def of_kernel(kernel: probes.Kernel, spec: Spec, given: Settings, dtype: str) -> Answer:
    with settings_of(spec, given):
        require_given(spec, given, set(kernel.takes))
        inputs = list(probes.probes(spec, given, kernel.takes, kernel.cannot, dtype))
    logs = [probes.run(kernel, spec, probe) for probe in inputs]
    answer = _judged(spec, logs, dtype, kernel)
    if left := logs[0].shortfalls(dtype).get("param"):
        answer.notes.append(
            f"The kernel printed at most {left}, so the tolerance was widened to allow for that. "
            f"Print with %a to lose no digits."
        )
    if any(probes.steps_wanted(spec, x.settings) > len(x.grads) == probes.MOST_STEPS for x in logs):
        answer.notes.append(
            f"The run was capped at {probes.MOST_STEPS:,} steps, though these settings reach "
            f"further. Check with smaller ones too."
        )
    return answer


def of_factory(factory: Callable[..., object], op: str, given: Settings, dtype: str) -> Answer:
    spec = Spec.named(op)
    require_known(given, spec.names, op)
    if dtype not in ("float32", "float64"):
        raise UsageError(f"dtype must be 'float32' or 'float64', not {dtype!r}")
    return of_kernel(Factory(factory, spec, given, dtype), spec, given, dtype)


def of_file(path: Path, spec: Spec, given: Settings, dtype: str) -> Answer:
    with settings_of(spec, given):
        require_given(spec, given, (spec.rate,))
        log, notes = reader.read(path, spec, given, dtype)
        answer = _judged(spec, [log], dtype)
        return replace(answer, notes=notes + answer.notes)
