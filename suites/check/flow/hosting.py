"""``--python`` for control flow: in a process of its own, so that it cannot hang the command."""

from functools import cache
from typing import Any

from reference.process import Worker, WorkerError
from suites import catalogue
from suites.catalogue.record import Op
from suites.check.answer import Answer, ProbeResult
from suites.check.flow.checking import check_flow
from suites.errors import UsageError
from suites.users import load_function

_loaded = cache(load_function)


def configure(threads: int) -> None:
    """This module is the worker's framework."""


def load(target: str) -> None:
    _loaded(target)


def answer_of(target: str, op: str) -> dict[str, Any]:
    return check_flow(_loaded(target), catalogue.OPS[op]).to_data()


def check_target(target: str, op: Op, timeout: float, import_seconds: float) -> Answer:
    worker = Worker(__name__, 1, timeout=timeout, title="the function")
    try:
        worker.call("load", import_seconds, target=target)
        data = worker.call("answer_of", target=target, op=op.id)
    except WorkerError as error:
        raise UsageError(str(error).removeprefix("suites.errors.UsageError: ")) from None
    finally:
        worker.close()
    probes = [ProbeResult(**probe) for probe in data["probes"]]
    return Answer(op.id, probes, detail=data["detail"], cause=data["cause"])
