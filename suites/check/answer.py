"""From logs to an answer."""

from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import numpy as np

from suites.check import causes, doubts, probes, reader
from suites.check.factory import Factory
from suites.check.log import Log
from suites.check.replay import Divergence, Variant, blocks, divergence
from suites.check.spec import Settings, Spec, settings_of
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
        if self.conforms:
            steps, runs = sum(steps for steps, _ in self.checked.values()), len(self.checked)
            open_ = [f"Not ruled out by these inputs: {'; '.join(self.not_ruled_out)}."] * bool(
                self.not_ruled_out
            )
            return [
                f"Conforms to {self.op}, over {steps:,} steps"
                + f" in {runs} runs" * (runs > 1)
                + ".",
                *open_,
                *self.notes,
            ]
        text = str(self.smallest_input)
        text = text if len(text) < 500 else f"{text[:400]}... (--json has it whole)"
        smallest = [f"The smallest input found that fails: {text}"] * bool(self.smallest_input)
        head = f"Differs from {self.op} at step {self.first_step}, index {self.index}."
        return [
            head,
            str(self.detail),
            f"Cause: {self.cause or 'unknown'}.",
            *smallest,
            *self.notes,
        ]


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


def _shrunk(
    kernel: probes.Kernel | None, spec: Spec, log: Log, found: Divergence, dtype: str
) -> Log:
    """As few elements and steps as still fail, with the plainest values."""
    if kernel is None or spec.schedules:
        return log.part(found.step, [found.position])
    smallest = log.part(found.step)

    def fails(candidate: Log) -> bool:
        nonlocal smallest
        ran = probes.run(kernel, spec, candidate)
        if now := divergence(Variant(spec), ran, dtype):
            smallest = ran.part(now.step)
        return bool(now)

    _ = fails(smallest.part(None, [found.position])) or fails(
        smallest.part(None, np.arange(found.position + 1))
    )
    while (cut := len(smallest.grads) // 2) and fails(
        replace(
            smallest,
            params=smallest.params[cut:],
            grads=smallest.grads[cut:],
            rates=None if smallest.rates is None else smallest.rates[cut:],
        )
    ):
        pass
    fails(replace(smallest, params=np.zeros_like(smallest.params)))
    fails(replace(smallest, grads=np.ones_like(smallest.grads)))
    return smallest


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
            values = f"{found.observed:.9g} where {found.expected:.9g} is due"
            answer.detail = f"With {log.name}, {column} is {values}."
            ordered = [log, *(x for x in logs if x is not log)]
            answer.cause = causes.cause_of(spec, ordered, dtype, kernel.takes if kernel else ())
            answer.notes = _hints(spec, log, found)
            if answer.cause is None:
                answer.smallest_input = _as_input(_shrunk(kernel, spec, log, found, dtype), spec)
            answer.curve = _curve(spec, log, found.position, found.step + 30, dtype)
            return answer
    curve = _curve(spec, logs[0], 0, 300, dtype)
    return Answer(
        spec.op.id,
        "conforms",
        checked,
        not_ruled_out=doubts.not_ruled_out(spec, logs, dtype),
        notes=doubts.unreached(spec, logs),
        curve=curve,
    )


def of_kernel(kernel: probes.Kernel, spec: Spec, given: Settings, dtype: str) -> Answer:
    with settings_of(spec, given):
        reader.require_given(spec, given, set(kernel.takes))
        inputs = list(probes.probes(spec, given, kernel.takes, dtype))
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


def of_factory(factory: Any, op: str, given: Settings, dtype: str) -> Answer:
    spec = Spec.named(op)
    require_known(given, spec.names, op)
    if dtype not in ("float32", "float64"):
        raise UsageError(f"dtype must be 'float32' or 'float64', not {dtype!r}")
    return of_kernel(Factory(factory, spec, given, dtype), spec, given, dtype)


def of_file(path: Path, spec: Spec, given: Settings, dtype: str) -> Answer:
    with settings_of(spec, given):
        reader.require_given(spec, given, (spec.rate,))
        log, notes = reader.read(path, spec, given, dtype)
        answer = _judged(spec, [log], dtype)
        return replace(answer, notes=notes + answer.notes)
