"""The audit's paths as answers to "can I trust this?", and its findings, a page for each."""

import re
from collections import Counter
from typing import NamedTuple

import pandas as pd

from reports.results import Results
from reports.speed import NAMES
from reports.tables import Row

FINE, DEFECT, TRAP = "fine", "defect", "documented trap"
REFUSED, NOT_TRIED = "refused", "not tried"

#: A path's name has its mode, its dtype and its input, in this order. Each may be left out.
_MODE = re.compile(r"fused|foreach|single-tensor|eager|XLA|jit|not jitted|the \w+ backend")
_HALVES = ("float16", "bfloat16")
USUAL_MODE, USUAL_DTYPE = "default", "full precision"
#: The gate compares stored symptoms between runs, so they keep their wording there.
_IN_PLAIN_WORDS = {
    "NaN or Inf where a finite weight is due": "a weight becomes NaN or Inf",
    "a wrong rate": "a wrong learning rate",
    "the step is not that for the rows' sum": "repeated rows are squared before they are summed",
}


class Caution(NamedTuple):
    """The words with which a framework's manual warns of a path."""

    #: The function or class whose docstring has them.
    source: str
    quote: str
    advice: str


#: By framework and path. A finding on any other path is a defect.
DOCUMENTED = {
    ("torch", "resuming with the optimizer loaded before the scheduler is built"): Caution(
        "torch.optim.Optimizer.load_state_dict",
        "calling it beforehand will overwrite the loaded learning rates",
        "Build the scheduler first, and then load the optimizer's state.",
    ),
    ("torch", "chained with a MultiStepLR"): Caution(
        "torch.optim.lr_scheduler.ChainedScheduler",
        "Takes in a sequence of chainable learning rate schedulers",
        "These schedulers work their learning rate out from the step, and so are not chainable. "
        "Put the product of the two schedules in one LambdaLR.",
    ),
}


def slug(*parts: str) -> str:
    """An address in the report that stays the same from run to run."""
    return re.sub(r"[^a-z0-9.]+", "-", " ".join(parts).lower()).strip("-")


def _answer(reference: str, path: str, status: str) -> str:
    if status == "finding":
        return TRAP if (reference, path) in DOCUMENTED else DEFECT
    return {"agrees": FINE, "refused": REFUSED}.get(status, NOT_TRIED)


def answered(rows: pd.DataFrame) -> pd.DataFrame:
    """The table ``findings``, with each path's ``mode``, ``dtype`` and ``answer``."""
    parts = [path.split(", ") for path in rows["path"]]
    return rows.assign(
        mode=[x[0] if _MODE.fullmatch(x[0]) else USUAL_MODE for x in parts],
        dtype=[next((part for part in x if part in _HALVES), USUAL_DTYPE) for x in parts],
        answer=[*map(_answer, rows["reference"], rows["path"], rows["status"])],
    )


class Trial(NamedTuple):
    op: str
    answer: str
    #: The address of its finding's page, if it has one.
    page: str = ""
    detail: str = ""


class Path(NamedTuple):
    """One way through a framework's code, with the answer for each op."""

    framework: str
    version: str
    name: str
    mode: str
    dtype: str
    trials: list[Trial]


class Finding(NamedTuple):
    """One symptom on one path, in any number of ops."""

    id: str
    path: Path
    symptom: str
    answer: str
    caution: Caution | None
    rows: list[Row]

    @property
    def title(self) -> str:
        return f"{self.path.framework} {self.path.version}, {self.path.name}: {self.symptom}"


def _module(op: str) -> str:
    return op.rpartition(".")[0]


class Audit:
    def __init__(self, results: Results) -> None:
        rows = answered(results["findings"])
        self.counts = Counter(rows["answer"])
        self.paths: list[Path] = []
        self.findings: list[Finding] = []
        self._ops = list(rows["op"].unique())
        for _, of_a_path in rows.groupby(["reference", "version", "path"], sort=False):
            self._add(of_a_path)

    def _add(self, rows: pd.DataFrame) -> None:
        first = next(rows.itertuples())
        framework = NAMES.get(first.reference, first.reference)
        name = first.path.replace("repeated indices", "a sparse gradient with repeated indices")
        path = Path(framework, first.version, name, first.mode, first.dtype, [])
        pages: dict[str, str] = {}
        for symptom, found in rows.query("status == 'finding'").groupby("symptom", sort=False):
            finding = Finding(
                id=slug("finding", first.reference, first.version, first.path, symptom),
                path=path,
                symptom=_IN_PLAIN_WORDS.get(symptom, symptom),
                answer=found["answer"].iloc[0],
                caution=DOCUMENTED.get((first.reference, first.path)),
                rows=list(found.itertuples()),
            )
            self.findings.append(finding)
            pages |= dict.fromkeys(found["op"], finding.id)
        for row in rows.itertuples():
            path.trials.append(Trial(row.op, row.answer, pages.get(row.op, ""), row.detail))
        # Beside them stand the other audited ops of their modules, which did not take this path.
        tried = set(rows["op"])
        modules = {*map(_module, tried)}
        untried = [op for op in self._ops if op not in tried and _module(op) in modules]
        path.trials.extend(Trial(op, NOT_TRIED) for op in untried)
        self.paths.append(path)

    def of_op(self, op: str) -> list[tuple[Path, Trial]]:
        return [(path, trial) for path in self.paths for trial in path.trials if trial.op == op]
