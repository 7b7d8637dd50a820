"""The parent's side of a worker: start it once, ask it, and survive its faults."""

import os
import re
import subprocess
import sys
import tempfile
import threading
from collections.abc import Mapping
from contextlib import suppress
from typing import IO, Any

from ml_dtypes import bfloat16

from reference import codec, java, worker
from reference.children import Family, ending

#: Each has a module of that name in `reference.adapters`.
PYTHON_FRAMEWORKS = ("tensorflow", "keras", "torch", "paddle", "fluid", "onert")
FRAMEWORKS = (*PYTHON_FRAMEWORKS, "java")

_ENVIRONMENT = {
    "CUDA_VISIBLE_DEVICES": "-1",
    "TF_CPP_MIN_LOG_LEVEL": "2",
    "KERAS_BACKEND": "tensorflow",
}
_ESCAPE = re.compile(r"\x1b\[[0-9;?]*[A-Za-z]")


class WorkerError(Exception):
    """A request got no result. The message says why."""


class NotInstalledError(WorkerError):
    pass


def _command(framework: str, threads: int, python: str | None) -> list[str]:
    if framework != "java":
        return [python or sys.executable, worker.__file__, framework, str(threads)]
    if (jar := java.worker_jar()) is None:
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
    ) -> None:
        self._environment = {**_ENVIRONMENT, **environment}
        self.framework = framework
        self._threads, self._python = threads, python
        self._command: list[str] = []
        self._timeout = timeout
        self._process: subprocess.Popen[bytes] | None = None
        self._family: Family | None = None
        self._log: IO[bytes] | None = None
        self._asking = threading.Lock()
        self._closed = False

    def ask(self, job: str, **args: Any) -> Any:
        with self._asking:
            process = self._process or self._start()
            assert process.stdin is not None
            assert process.stdout is not None
            late = threading.Event()

            def give_up() -> None:
                late.set()
                self._kill()

            watchdog = threading.Timer(self._timeout, give_up)
            watchdog.daemon = True
            watchdog.start()
            try:
                codec.send(process.stdin, [job, args])
                answer = codec.receive(process.stdout, bfloat16)
            except (EOFError, OSError):
                raise self._fault(process, late.is_set()) from None
            except ValueError:
                self._reap()
                raise WorkerError(
                    f"{self._command[0]} printed to its standard output before the worker started"
                ) from None
            finally:
                watchdog.cancel()
        if "error" in answer:
            raise WorkerError(answer["error"].strip())
        return answer["result"]

    def close(self) -> None:
        """End the process, from any thread, even in the middle of a request."""
        self._closed = True
        self._kill()
        with self._asking:
            self._reap()

    def _kill(self) -> None:
        if family := self._family:
            family.kill()

    def _start(self) -> subprocess.Popen[bytes]:
        if self._closed:
            raise WorkerError(f"the {self.framework} worker is closed")
        self._command = _command(self.framework, self._threads, self._python)
        log = tempfile.TemporaryFile()  # noqa: SIM115
        try:
            self._process = subprocess.Popen(
                self._command,
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=log,
                env=os.environ | self._environment,
                # Not a session, which Linux would give a share of the CPU of its own.
                process_group=0,
            )
        except OSError as error:
            log.close()
            raise WorkerError(f"cannot start {self._command[0]}: {error.strerror}") from None
        self._family, self._log = Family(self._process), log
        if self._closed:
            self._kill()
        return self._process

    def _fault(self, process: subprocess.Popen[bytes], late: bool) -> WorkerError:
        with suppress(subprocess.TimeoutExpired):
            process.wait(5)
        assert self._log is not None
        self._log.seek(0)
        # A progress bar redraws its line after a carriage return, often in colour.
        said = _ESCAPE.sub("", self._log.read().decode(errors="replace")).strip()
        last_words = said.splitlines()[-1].strip() if said else ""
        self._reap()
        if process.returncode == worker.NOT_INSTALLED:
            return NotInstalledError(f"{self.framework} is not installed")
        if late:
            return WorkerError(f"the {self.framework} worker gave no answer in {self._timeout:g} s")
        cause = f"the {self.framework} worker {ending(process.returncode)}"
        return WorkerError(f"{cause}: {last_words}" if last_words else cause)

    def _reap(self) -> None:
        if self._process is not None:
            if self._family:
                self._family.close()
            for stream in (self._process.stdin, self._process.stdout, self._log):
                with suppress(OSError):
                    assert stream is not None
                    stream.close()
        self._process = self._family = None
