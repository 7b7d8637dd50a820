"""One subject's check, as rows of the survey's two tables."""

import inspect
import pkgutil
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from importlib import metadata
from pathlib import Path
from typing import Any

from reports.results import Rows
from reports.survey import CONVENTION, DEFECT, DESIGN, KINDS, SIDE_EFFECT, UNEXPLAINED
from suites import catalogue
from suites.check import departures
from suites.check.diagnosis import Trial
from suites.check.factory import Factory
from suites.check.kernels import KernelCheck
from suites.check.program import Program
from suites.check.survey.libraries import LIBRARIES
from suites.check.survey.reproducing import DTYPE, Reproducer, Reproduction
from suites.check.survey.subject import Library, Style, Subject
from suites.core.causes import Cause
from suites.core.inputs import Inputs
from suites.core.running import Kernel
from suites.core.spec import Settings, Spec

#: The departures from an op that are right by another authority, with that authority.
_CONVENTIONS = {
    "epsilon before the correction": "Keras's Adam",
    "epsilon after the correction": "PyTorch's Adam",
    "epsilon inside the root": "Keras's RMSprop",
    "epsilon outside the root": "PyTorch's RMSprop",
    "decay decoupled": "Keras's Adam",
    "slot 1 starts at 0": "Keras's RMSprop",
    "shared count": "Keras's Adam, whose tensors share a count too",
    "rows summed": "TensorFlow's AdamOptimizer",
    "average from the start": "TensorFlow's ExponentialMovingAverage",
    "corrected moments": "the paper's Adam, for as long as the betas stay as they are",
    "decay in the update": "Paddle's Lamb",
    "decay of z": "the paper's algorithm",
    "weighted average": "the paper's algorithm",
}
#: For each of a JavaScript kernel's answers.
_SECONDS = 60


class _Glued(Factory):
    """The library's defaults are hidden behind the glue."""

    def defaults(self) -> Settings | None:
        return None


def _with_named_arguments(target: Callable[..., Any], fixed: Settings) -> Callable[..., Any]:
    """A library that swallows any ``**kwargs`` has not claimed to have the op's other options."""
    factory: Any = partial(target, **fixed)
    signature = inspect.signature(factory)
    named = [p for p in signature.parameters.values() if p.kind is not p.VAR_KEYWORD]
    factory.__signature__ = signature.replace(parameters=named)
    return factory  # type: ignore[no-any-return]


@contextmanager
def _kernel(subject: Subject, spec: Spec) -> Iterator[Kernel]:
    if subject.style is Style.JAVASCRIPT:
        source = Path(__file__).with_name("tfjs.js").read_text("utf-8")
        command = ["node", "-e", source, subject.path.rpartition(".")[2], *subject.positional]
        with Program(command, spec, _SECONDS) as program:
            yield program
    elif subject.glue:
        scope: dict[str, Any] = {}
        exec(f"import {subject.module}\n{subject.glue}", scope)
        yield _Glued(scope["make"], spec, subject.settings, DTYPE)
    else:
        factory = _with_named_arguments(pkgutil.resolve_name(subject.path), subject.fixed)
        yield Factory(factory, spec, subject.settings, DTYPE)


class _Judge:
    def __init__(self, library: Library, subject: Subject) -> None:
        self._library, self._subject = library, subject

    def _is_said(self, words: str) -> bool:
        docstring = inspect.getdoc(pkgutil.resolve_name(self._subject.path)) or ""
        readme = metadata.metadata(self._library.name).json.get("description", "")
        return words in " ".join(f"{docstring} {readme}".split())

    def _of_one(self, name: str) -> tuple[str, str]:
        if name == departures.OWN_DEFAULTS:
            return DESIGN, "Its signature shows its defaults."
        if name == departures.OVERWRITTEN:
            return SIDE_EFFECT, ""
        if (words := self._subject.documented.get(name)) and self._is_said(words):
            return DESIGN, f"Its documentation says: {words}"
        if authority := name if name in catalogue.OPS else _CONVENTIONS.get(name):
            return CONVENTION, f"In this it agrees with {authority}."
        return DEFECT, ""

    def kind(self, cause: Cause | None) -> tuple[str, str]:
        """The worst kind among a cause's parts, and the grounds for those that are not defects."""
        if cause is None:
            return UNEXPLAINED, ""
        parts = [self._of_one(name) for name in cause.names] or [(DEFECT, "")]
        grounds = dict.fromkeys(ground for _, ground in parts if ground)
        return max((kind for kind, _ in parts), key=KINDS.index), " ".join(grounds)


def _beyond(cause: Cause | None, first: Cause | None) -> Cause | None:
    """The cause, without the part that the arithmetic probe has already found."""
    if cause is None or first is None or cause.names[: len(first.names)] != first.names:
        return cause
    text = cause.text.removeprefix(f"{first.text}; and ")
    return cause._replace(text=text, names=cause.names[len(first.names) :])


def _differences(trials: list[Trial]) -> Iterator[list[Trial]]:
    """The probes that differ, by cause. An unknown cause in the arithmetic hides any other."""
    by_cause: dict[str, list[Trial]] = {}
    for trial in trials:
        if trial.differs:
            is_hidden = trials[0].differs and trials[0].cause is None
            unknown = trials[0].name if is_hidden else trial.name
            by_cause.setdefault(trial.cause.text if trial.cause else unknown, []).append(trial)
    yield from by_cause.values()


def _said(found: Reproduction, subject: Subject, known: Cause | None) -> str:
    ran = f"This ran with the library alone, and printed {found.printed:.7g}."
    if found.is_of_a_gradient:
        return f"{ran} Before the step, the gradient was {found.expected:.7g}."
    besides = ", given the difference in its arithmetic" if known and known.variant else ""
    return f"{ran} Expected from {subject.op}{besides}: {found.expected:.7g}."


def configure(threads: int) -> None:
    """This module is a worker's framework. Its environment sets the threads."""


def judged(library_name: str, subject_name: str) -> dict[str, Rows]:
    library = next(x for x in LIBRARIES if x.name == library_name)
    subject = next(x for x in library.subjects if x.name == subject_name)
    spec, judge = Spec.of_kernel(subject.op), _Judge(library, subject)
    with _kernel(subject, spec) as kernel:
        check = KernelCheck(kernel, Inputs(spec, DTYPE), subject.settings)
        answer, first = check.answer(), check.trials[0]
        cells = []
        for probe, trial in zip(answer.probes, check.trials, strict=True):
            status = judge.kind(trial.cause)[0] if trial.differs else probe.result
            cells.append(dict(probe=probe.name, status=status, detail=probe.detail))
        findings, reproducer = [], Reproducer(subject, spec, kernel)
        for trials in _differences(check.trials):
            trial = trials[0]
            known = None if trial is first else first.cause
            cause = _beyond(trial.cause, known)
            kind, grounds = judge.kind(cause)
            row: dict[str, object] = dict(
                probes=", ".join(x.name for x in trials), status=kind, grounds=grounds
            )
            if cause:
                row |= dict(cause=cause.text, evidence="replayed" if cause.is_replayed else "seen")
            if found := reproducer.reproduce(trial, known.variant if known else None):
                row |= dict(script=found.script, detail=_said(found, subject, known))
            findings.append(row)
    return {"survey": cells, "survey_findings": findings}
