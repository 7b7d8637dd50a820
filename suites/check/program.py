"""A kernel in any language, over the line protocol that docs/checking.md describes."""

import json
from collections.abc import Sequence
from contextlib import suppress
from typing import Self

import numpy as np

from impl.operands import Array
from reference.children import Child, LongLineError, ending
from reference.optimizers.protocol import Ability, Adapter, Gradient, Setup, all_but, only_dense
from suites.check.cells import number
from suites.core.precision import Precision, precision_of
from suites.core.spec import Spec
from suites.errors import UsageError
from suites.settings import require_known

PROTOCOL = 1
#: The words by which a kernel's first line claims an ability, beside the names of its settings.
ABILITIES = {"changing": Ability.CHANGES, "strides": Ability.STRIDES}
_LONGEST_LINE = 1 << 20
#: The precision of a run is measured on this many of its last numbers, and of its first.
_SAMPLE = 1_000
#: The seconds that a kernel has to exit, once it has closed its output.
_EXIT_SECONDS = 1


def _words(value: object) -> list[str]:
    if isinstance(value, tuple | list):
        return [word for item in value for word in _words(item)]
    if value is None:
        return []
    return [str(int(value) if isinstance(value, bool) else value)]


class Program:
    """Use it in a ``with``, which ends the process and all that it has started."""

    def __init__(
        self, command: Sequence[str], spec: Spec, timeout: float, patience: float = 0
    ) -> None:
        """``timeout`` is for each answer. The first may take ``patience`` seconds longer."""
        self._command, self._spec, self._timeout, self._patience = command, spec, timeout, patience
        self.takes: set[str] = set()
        self.cannot = all_but()
        self._speaks_json = False
        self._printed: list[str] = []

    @property
    def precision(self) -> Precision:
        # Python prints all that a float holds, however short.
        sample = {*self._printed[:_SAMPLE], *self._printed[-_SAMPLE:]}
        return Precision() if self._speaks_json else precision_of(sample)

    def __enter__(self) -> Self:
        try:
            self._child = Child(self._command, own_session=True)
        except OSError as error:
            raise UsageError(f"cannot run {self._command[0]}: {error.strerror}") from None
        try:
            self._greet()
        except BaseException:
            self._child.close()
            raise
        return self

    def __exit__(self, *error: object) -> None:
        self._child.close()

    def _greet(self) -> None:
        op = self._spec.op.id
        first = self._ask(f"samestep {PROTOCOL} {op}", self._timeout + self._patience)
        if first.split()[:1] != ["takes"]:
            raise UsageError(
                f"the kernel's first line must begin with 'takes', but is {first[:80]!r}"
            )
        words = set(first.split()[1:])
        self._speaks_json = "json" in words
        self.cannot = all_but(*(ABILITIES[word] for word in words & ABILITIES.keys()))
        self.takes = words - {"json", *ABILITIES}
        require_known(self.takes, self._spec.names, op)

    def _send(self, line: str) -> None:
        self._child.send(line.encode() + b"\n")

    def _ask(self, line: str, timeout: float) -> str:
        child, request = self._child, line.partition(" ")[0]
        if child.unread.strip():
            raise UsageError(f"the kernel printed more than one line: {child.unread[:80]!r}")
        self._send(line)
        child.set_deadline(timeout)
        try:
            return child.read_line(_LONGEST_LINE).decode(errors="replace")
        except TimeoutError:
            raise UsageError(
                f"the kernel gave no answer to {request!r} in {timeout:g} s. Does it flush "
                f"its output?"
            ) from None
        except LongLineError:
            raise UsageError(
                f"the kernel printed more than {_LONGEST_LINE:,} bytes on one line"
            ) from None
        except EOFError:
            how = ending(child.wait(_EXIT_SECONDS))
            message = f"the kernel {how} before it answered {request!r}"
            raise UsageError(child.with_last_words(message)) from None

    def numbers(self, request: str, values: Array) -> Array:
        answer = self._ask(" ".join([request, *map(repr, values.tolist())]), self._timeout)
        words = answer.split()
        self._printed += words
        # A scheduler has no weights, and answers with its rate.
        count = max(len(values), 1)
        if len(words) == count:
            with suppress(ValueError):
                return np.array([number(word) for word in words])
        raise UsageError(
            f"the kernel must answer {request.split()[0]!r} with {count} numbers on one line, but "
            f"printed {answer[:80]!r}"
        )

    def set(self, name: str, value: object) -> None:
        words = [json.dumps(value)] if self._speaks_json else _words(value)
        self._send(" ".join(["set", name, *words]))

    def start(self, setup: Setup) -> Adapter:
        self._printed.clear()
        return _ProgramAdapter(setup, self)


class _ProgramAdapter(Adapter):
    """The lines carry one flat tensor. A matrix stands for one whose gradient is transposed."""

    def __init__(self, setup: Setup, program: Program) -> None:
        self.cannot = program.cannot
        super().__init__(setup)
        self._program = program
        (weights,) = setup.weights
        for name, value in setup.settings.items():
            program.set(name, value)
        if Ability.STRIDES not in self.cannot:
            program.set("strides", weights.shape if weights.ndim > 1 else None)
        self._weights = program.numbers(f"start {weights.size}", weights.reshape(-1))

    def step(self, gradients: Sequence[Gradient | None]) -> None:
        self._weights = self._program.numbers("step ", only_dense(gradients).reshape(-1))

    def set(self, name: str, value: object, group: int | None = None) -> None:
        self.require(Ability.CHANGES)
        self._program.set(name, value)

    def weights(self) -> list[Array]:
        return [self._weights]
