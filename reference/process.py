"""The parent's side of a worker: start it once, ask it, and survive its faults."""

import sys
import threading
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from ml_dtypes import bfloat16

from reference import backends, codec, worker
from reference.children import Child, ending
from reference.frameworks import java

#: One for each public module of `reference.frameworks`.
PYTHON_FRAMEWORKS = tuple(
    sorted(file.stem for file in Path(__file__).with_name("frameworks").glob("[!_]*.py"))
)
FRAMEWORKS = (*PYTHON_FRAMEWORKS, "java")

_ENVIRONMENT = {
    "CUDA_VISIBLE_DEVICES": "-1",
    "TF_CPP_MIN_LOG_LEVEL": "2",
    backends.VARIABLE: backends.USUAL,
}
#: The seconds that a worker has to exit, once it has closed its output.
_EXIT_SECONDS = 5


class WorkerError(Exception):
    """A request got no result. The message says why."""


class NotInstalledError(WorkerError):
    pass


def _command(framework: str, threads: int, python: str | None) -> list[str]:
    if framework != "java":
        return [python or sys.executable, worker.__file__, framework, str(threads)]
    jar = java.worker_jar()
    if jar is None:
        raise NotInstalledError("its worker, which needs a JDK and Maven, has not been built")
    return java.command(jar, threads)


class Worker:
    """One framework in a process of its own. After a crash, the next request starts a new one."""

    def __init__(
        self,
        framework: str,
        threads: int,
        python: str | None = None,
        timeout: float = 300,
        environment: Mapping[str, str] = {},
        title: str = "",
        gives_way: bool = False,
    ) -> None:
        """``title`` is what errors call it. For ``gives_way``, see `Child.give_way`."""
        self._gives_way = gives_way
        self._title = title or f"the {framework} worker"
        self._environment = {**_ENVIRONMENT, **environment}
        self.framework = framework
        self._threads, self._python = threads, python
        self._command: list[str] = []
        self._timeout = timeout
        self._child: Child | None = None
        self._asking = threading.Lock()
        self._closed = False

    def ask(self, job: str, **args: object) -> Any:
        return self._ask(job, args, self._timeout)

    def call(self, name: str, timeout: float | None = None, /, **arguments: object) -> Any:
        """Call a function of the worker's module."""
        return self._ask("call", dict(name=name, arguments=arguments), timeout or self._timeout)

    def _ask(self, job: str, args: Mapping[str, object], timeout: float) -> Any:
        with self._asking:
            child = self._child or self._start()
            child.send(codec.framed([job, args]))
            child.set_deadline(timeout)
            try:
                answer = codec.receive(child.read, bfloat16)
            except (TimeoutError, EOFError, ValueError) as error:
                fault = self._explain(child, error, timeout)
                self._close_child()
                raise fault from None
        if "error" in answer:
            raise WorkerError(answer["error"].strip())
        return answer["result"]

    def close(self) -> None:
        """End the process, from any thread, even in the middle of a request."""
        self._closed = True
        child = self._child
        if child is not None:
            child.kill()
        with self._asking:
            self._close_child()

    def _start(self) -> Child:
        if self._closed:
            raise WorkerError(f"{self._title} is closed")
        self._command = _command(self.framework, self._threads, self._python)
        try:
            self._child = Child(self._command, self._environment)
        except OSError as error:
            raise WorkerError(f"cannot start {self._command[0]}: {error.strerror}") from None
        if self._gives_way:
            self._child.give_way()
        # Another thread may have closed the worker meanwhile, and found no child to kill.
        if self._closed:
            self._child.kill()
        return self._child

    def _explain(self, child: Child, error: Exception, timeout: float) -> WorkerError:
        if isinstance(error, TimeoutError):
            return WorkerError(f"{self._title} gave no answer in {timeout:g} s")
        if isinstance(error, ValueError):
            return WorkerError(
                f"{self._command[0]} printed to its standard output before the worker started"
            )
        code = child.wait(_EXIT_SECONDS)
        if code == worker.NOT_INSTALLED:
            backend = self._environment[backends.VARIABLE]
            what = self.framework if backend == backends.USUAL else f"keras or {backend}"
            return NotInstalledError(f"{what} is not installed")
        return WorkerError(child.with_last_words(f"{self._title} {ending(code)}"))

    def _close_child(self) -> None:
        if self._child is not None:
            self._child.close()
            self._child = None
