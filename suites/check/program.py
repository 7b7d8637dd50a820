"""A kernel in any language, over the line protocol that docs/checking.md describes."""

import json
import os
import select
import subprocess
import tempfile
import time
from collections.abc import Sequence
from contextlib import ExitStack, suppress
from typing import Any, Self

import numpy as np

from impl.operands import Array
from reference.children import Family, ending
from suites.check.cells import number
from suites.check.precision import Precision, precision_of
from suites.check.probes import CHANGING, STRIDES
from suites.check.spec import Spec
from suites.errors import UsageError
from suites.settings import require_known

PROTOCOL = 1
_LONGEST_LINE = 1 << 20
#: The precision of a run is measured on this many of its last numbers, and of its first.
_SAMPLE = 1_000


def _words(value: Any) -> list[str]:
    if isinstance(value, tuple | list):
        return [word for item in value for word in _words(item)]
    return [] if value is None else [str(int(value) if isinstance(value, bool) else value)]


class Program:
    """Use it in a ``with``, which ends the process and all that it has started."""

    def __init__(
        self, command: Sequence[str], spec: Spec, timeout: float, patience: float = 0
    ) -> None:
        """``timeout`` is for each answer. The first may take ``patience`` seconds longer."""
        self._command, self._spec, self._timeout, self._patience = command, spec, timeout, patience
        self._unsent, self._received = b"", b""
        self.takes: set[str] = set()
        self._printed: list[str] = []

    @property
    def precision(self) -> Precision:
        # Python prints all that a float holds, however short.
        sample = {*self._printed[:_SAMPLE], *self._printed[-_SAMPLE:]}
        return Precision() if "json" in self.takes else precision_of(sample)

    def __enter__(self) -> Self:
        with ExitStack() as stack:
            self._errors = stack.enter_context(tempfile.TemporaryFile())
            try:
                pipe = subprocess.PIPE
                self._process = subprocess.Popen(
                    self._command,
                    stdin=pipe,
                    stdout=pipe,
                    stderr=self._errors,
                    bufsize=0,
                    start_new_session=True,
                )
            except OSError as error:
                raise UsageError(f"cannot run {self._command[0]}: {error.strerror}") from None
            stack.enter_context(self._process)
            stack.callback(Family(self._process).close)
            first = self._ask(
                f"samestep {PROTOCOL} {self._spec.op.id}", self._timeout + self._patience
            )
            if first.split()[:1] != ["takes"]:
                raise UsageError(
                    f"the kernel's first line must begin with 'takes', but is {first[:80]!r}"
                )
            self.takes = set(first.split()[1:])
            require_known(
                self.takes - {"json", CHANGING, STRIDES}, self._spec.names, self._spec.op.id
            )
            self._cleanup = stack.pop_all()
        return self

    def __exit__(self, *error: object) -> None:
        self._cleanup.close()

    def _ended(self, request: str) -> UsageError:
        with suppress(subprocess.TimeoutExpired):
            self._process.wait(1)
        code = self._process.returncode
        how = "closed its output" if code is None else ending(code)
        self._errors.seek(max(self._errors.seek(0, os.SEEK_END) - 2000, 0))
        said = self._errors.read().decode(errors="replace").strip().rpartition("\n")[2]
        return UsageError(
            f"the kernel {how} before it answered {request!r}" + (f": {said}" if said else "")
        )

    def _ask(self, line: str, timeout: float) -> str:
        assert self._process.stdin
        assert self._process.stdout
        source, sink, request = (
            self._process.stdout.fileno(),
            self._process.stdin.fileno(),
            line.split()[0],
        )
        if self._received.strip():
            raise UsageError(f"the kernel printed more than one line: {self._received[:80]!r}")
        self._unsent, deadline = self._unsent + line.encode() + b"\n", time.monotonic() + timeout
        while b"\n" not in self._received:
            left = max(deadline - time.monotonic(), 0)
            readable, writable, _ = select.select([source], [sink] * bool(self._unsent), [], left)
            if not left:
                raise UsageError(
                    f"the kernel gave no answer to {request!r} in {timeout:g} s. Does it flush "
                    f"its output?"
                )
            try:
                if writable:
                    self._unsent = self._unsent[os.write(sink, self._unsent[: select.PIPE_BUF]) :]
            except BrokenPipeError:
                self._unsent = b""
            if readable:
                if not (more := os.read(source, 1 << 16)):
                    raise self._ended(request)
                self._received += more
            if len(self._received) > _LONGEST_LINE:
                raise UsageError(
                    f"the kernel printed more than {_LONGEST_LINE:,} bytes on one line"
                )
        answer, _, self._received = self._received.partition(b"\n")
        return answer.decode(errors="replace")

    def _numbers(self, request: str, values: Array) -> Array:
        answer = self._ask(" ".join([request, *map(repr, values.tolist())]), self._timeout)
        self._printed += answer.split()
        with suppress(ValueError):
            if len(numbers := [number(word) for word in answer.split()]) == max(len(values), 1):
                return np.array(numbers)
        raise UsageError(
            f"the kernel must answer {request.split()[0]!r} with {max(len(values), 1)} numbers on "
            f"one line, but printed {answer[:80]!r}"
        )

    def set(self, name: str, value: object) -> None:
        words = [json.dumps(value)] if "json" in self.takes else _words(value)
        self._unsent += " ".join(["set", name, *words]).encode() + b"\n"

    def start(self, w: Array) -> Array:
        self._printed.clear()
        return self._numbers(f"start {len(w)}", w)

    def step(self, g: Array) -> Array:
        return self._numbers("step ", g)
