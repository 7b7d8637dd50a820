"""A kernel in any language, over the line protocol that docs/logs.md describes."""

import json
import re
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from typing import Self

import numpy as np

from impl.operands import Array
from reference.children import Child, LongLineError, ending
from reference.optimizers.protocol import Ability, Adapter, Gradient, Setup, all_but
from suites.check.cells import number
from suites.core.precision import Precision, precision_of
from suites.core.running import KernelError, joined
from suites.core.spec import Settings, Spec
from suites.errors import UsageError
from suites.settings import require_known

PROTOCOL = 1
#: The words by which a kernel's first line claims an ability, beside the names of its settings.
ABILITIES = {
    "changing": Ability.CHANGES,
    "retuning": Ability.OTHER_CHANGES,
    "tensors": Ability.SEVERAL_TENSORS,
    "groups": Ability.GROUPS,
    "absent": Ability.ABSENT_GRADIENTS,
    "sparse": Ability.SPARSE_GRADIENTS,
    "strides": Ability.STRIDES,
    "saving": Ability.SAVING,
    "saving-settings": Ability.SAVING_SETTINGS,
    "gradients": Ability.GRADIENTS,
}
#: A kernel that has one of these is told its tensors' shapes.
_WITH_SHAPES = {"json", "tensors", "sparse", "strides"}
#: In bytes: for any line, and for each number that it is to have.
_LONGEST_LINE, _LONGEST_NUMBER = 1 << 20, 40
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
        self.most_elements: int | None = 0
        self.dialect = ""
        self.takes_shapes = self._speaks_json = self._has_defaults = False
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
        self._speaks_json, self._has_defaults = "json" in words, "defaults" in words
        self.takes_shapes = bool(words & _WITH_SHAPES)
        if not (self.takes_shapes or self._spec.record.algorithm.elementwise):
            raise UsageError(f"a kernel of {op} needs its tensor's shape: add 'tensors' to 'takes'")
        if self._speaks_json:
            self.most_elements = None
        for word in [word for word in words if word.startswith("most=")]:
            if not re.fullmatch(r"most=[0-9]{1,18}", word):
                raise UsageError(
                    f"the kernel's largest size must be written like most=1024, not {word[:80]!r}"
                )
            self.most_elements = int(word.removeprefix("most="))
            words.remove(word)
        # Only the server of ``--python`` says this.
        for word in [word for word in words if word.startswith("dialect=")]:
            self.dialect = word.removeprefix("dialect=")
            words.remove(word)
        self.cannot = all_but(*(ABILITIES[word] for word in words & ABILITIES.keys()))
        self.takes = words - {"json", "defaults", *ABILITIES}
        require_known(self.takes, self._spec.names, op)

    def send(self, *words: object) -> None:
        """A request that has no answer."""
        self._child.send(" ".join(map(str, words)).encode() + b"\n")

    def _ask(self, line: str, timeout: float, longest: int = _LONGEST_LINE) -> str:
        child, request = self._child, line.partition(" ")[0]
        if child.unread.strip():
            raise UsageError(f"the kernel printed more than one line: {child.unread[:80]!r}")
        self.send(line)
        child.set_deadline(timeout)
        try:
            return child.read_line(longest).decode(errors="replace")
        except TimeoutError:
            raise UsageError(
                f"the kernel gave no answer to {request!r} in {timeout:g} s. Does it flush "
                f"its output?"
            ) from None
        except LongLineError:
            raise UsageError(
                f"the kernel printed more than {longest:,} bytes on one line"
            ) from None
        except EOFError:
            how = ending(child.wait(_EXIT_SECONDS))
            message = f"the kernel {how} before it answered {request!r}"
            raise UsageError(child.with_last_words(message)) from None

    def numbers(self, request: str, values: Array, count: int = 0) -> Array:
        """The answer has ``count`` numbers, or else one for each value."""
        # A scheduler has no weights, and answers with its rate.
        count = count or max(len(values), 1)
        line = " ".join([request, *map(repr, values.tolist())])
        answer = self._ask(line, self._timeout, max(_LONGEST_LINE, _LONGEST_NUMBER * count))
        first, _, reason = answer.partition(" ")
        if first in ("refused", "raised", "failed"):
            raise KernelError(reason.strip()[:500], first == "refused", first == "raised")
        words = answer.split()
        if self._speaks_json and len(words) == count:
            return np.array(words, float)
        self._printed += words[:_SAMPLE]
        if len(words) == count:
            with suppress(ValueError):
                return np.array([number(word) for word in words])
        raise UsageError(
            f"the kernel must answer {request.split()[0]!r} with {count} numbers on one line, but "
            f"printed {answer[:80]!r}"
        )

    def set(self, name: str, value: object, group: int | None = None) -> None:
        words = [json.dumps(value)] if self._speaks_json else _words(value)
        self.send("set" if group is None else f"group {group}", name, *words)

    def defaults(self) -> Settings | None:
        if not self._has_defaults:
            return None
        found: Settings = {}
        for name in sorted(self.takes & self._spec.defaults.keys()):
            if answer := self._ask(f"default {name}", self._timeout).strip():
                found[name] = self._value(name, answer)
        return found

    def _value(self, name: str, text: str) -> object:
        try:
            value = json.loads(text) if self._speaks_json else [*map(number, text.split())]
        except ValueError:
            raise UsageError(
                f"the kernel must answer 'default {name}' with numbers or with an empty line, but "
                f"printed {text[:80]!r}"
            ) from None
        if isinstance(self._spec.defaults[name], tuple) and isinstance(value, list):
            return tuple(value)
        return value if self._speaks_json else value[0]

    def start(self, setup: Setup) -> Adapter:
        size = sum(weight.size for weight in setup.weights)
        if self.most_elements and size > self.most_elements:
            raise KernelError(f"it takes at most {self.most_elements:,} elements", is_refusal=True)
        if setup.weights[0].ndim > 1 and not self.takes_shapes:
            setup = replace(setup, weights=[joined(setup.weights)])
        self._printed.clear()
        return _ProgramAdapter(setup, self)


class _ProgramAdapter(Adapter):
    """The lines carry all tensors' elements in one row, each tensor's in C's order."""

    def __init__(self, setup: Setup, program: Program) -> None:
        self.cannot = program.cannot
        super().__init__(setup)
        self._program, self._shapes = program, [weight.shape for weight in setup.weights]
        for name, value in setup.settings.items():
            program.set(name, value)
        if program.takes_shapes:
            self._describe(setup)
        weights = joined(setup.weights)
        self._weights = program.numbers(f"start {weights.size}", weights)

    def _describe(self, setup: Setup) -> None:
        group_of = {i: index for index, group in enumerate(setup.groups) for i in group.positions}
        for i, weight in enumerate(setup.weights):
            self._program.send("tensor", group_of.get(i, 0), weight.ndim, *weight.shape)
            if not weight.flags.c_contiguous:
                self._program.send("transposed", i)
        for index, group in enumerate(setup.groups):
            for name, value in group.settings.items():
                self._program.set(name, value, index)

    def step(self, gradients: Sequence[Gradient | None]) -> None:
        values = []
        for i, (gradient, shape) in enumerate(zip(gradients, self._shapes, strict=True)):
            values.append(np.zeros(shape) if gradient is None else gradient.values)
            if gradient is None:
                self._program.send("skip", i)
            elif not gradient.values.flags.c_contiguous:
                self._program.send("transposed", i)
            elif gradient.indices is not None and Ability.SPARSE_GRADIENTS not in self.cannot:
                self._program.send("rows", i, len(gradient.indices), *gradient.indices)
        self._weights = self._program.numbers("step", joined(values))

    def set(self, name: str, value: object, group: int | None = None) -> None:
        self._program.set(name, value)

    def weights(self) -> list[Array]:
        return [self._weights]

    def gradients(self) -> list[Array]:
        return [self._program.numbers("gradient", np.zeros(0), len(self._weights))]

    def save(self) -> None:
        """The program keeps what it has saved."""
        self._program.send("save")

    def load(self, saved: None) -> None:
        self._program.send("load")
