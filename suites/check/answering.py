"""The kernel's side of the line protocol, for a Python factory."""

import json
from collections.abc import Iterable
from typing import TextIO

import numpy as np

from impl.operands import Array
from reference.optimizers.protocol import Adapter, Gradient, Group, Setup
from suites.check.program import ABILITIES
from suites.core.running import Kernel, KernelError, joined, split
from suites.core.spec import Settings


class _Notes:
    """What the requests since the last answer have said, for the next start or step."""

    def __init__(self) -> None:
        self.settings: Settings = {}
        self.shapes: list[tuple[int, ...]] = []
        self.groups: dict[int, Group] = {}
        self.transposed: set[int] = set()
        self.skipped: set[int] = set()
        self.rows: dict[int, Array] = {}

    def take(self, request: str, rest: str) -> None:
        if request == "set":
            name, value = rest.split(" ", 1)
            self.settings[name] = json.loads(value)
            return
        if request == "group":
            index, name, value = rest.split(" ", 2)
            self.groups[int(index)].settings[name] = json.loads(value)
            return
        first, *others = map(int, rest.split())
        if request == "tensor":
            positions, settings = self.groups.get(first, Group([], {}))
            self.groups[first] = Group([*positions, len(self.shapes)], settings)
            self.shapes.append(tuple(others[1:]))
        elif request == "rows":
            self.rows[first] = np.array(others[1:])
        else:
            (self.skipped if request == "skip" else self.transposed).add(first)

    def tensors(self, numbers: list[str], shapes: list[tuple[int, ...]]) -> list[Array]:
        parts = split(np.array(numbers, float), shapes)
        return [np.asfortranarray(x) if i in self.transposed else x for i, x in enumerate(parts)]


class _Server:
    _adapter: Adapter

    def __init__(self, kernel: Kernel) -> None:
        self._kernel, self._notes, self._saved = kernel, _Notes(), None
        self._shapes: list[tuple[int, ...]] = []
        #: From a request that has no answer. The next answer reports it.
        self._error: KernelError | None = None

    def answer(self, request: str, rest: str) -> str | None:
        if request == "default":
            defaults = self._kernel.defaults() or {}
            return json.dumps(defaults[rest]) if rest in defaults else ""
        if request in ("start", "step", "gradient"):
            return self._numbers(request, rest.split())
        try:
            if request == "save":
                self._saved = self._adapter.save()
            elif request == "load":
                self._adapter.load(self._saved)
            else:
                self._notes.take(request, rest)
        except KernelError as error:
            self._error = error
        return None

    def _numbers(self, request: str, words: list[str]) -> str:
        notes, error, self._notes, self._error = self._notes, self._error, _Notes(), None
        try:
            if error:
                raise error
            if request == "start":
                self._start(notes, words[1:])
            elif request == "step":
                self._step(notes, words)
            shown = self._adapter.gradients() if request == "gradient" else self._adapter.weights()
        except KernelError as error:
            word = "raised" if error.may_be_refusal else "failed"
            return " ".join(["refused" if error.is_refusal else word, *str(error).split()])
        return " ".join(map(repr, joined(shown).tolist()))

    def _start(self, notes: _Notes, numbers: list[str]) -> None:
        self._shapes = notes.shapes
        groups = list(notes.groups.values()) if len(notes.groups) > 1 else []
        weights = notes.tensors(numbers, self._shapes)
        self._adapter = self._kernel.start(Setup(weights, notes.settings, groups))

    def _step(self, notes: _Notes, numbers: list[str]) -> None:
        for name, value in notes.settings.items():
            self._adapter.set(name, value)
        # A scheduler has no elements, and may be given a metric.
        is_a_metric = self._shapes[0] == (0,) and numbers
        shapes = [(1,), *self._shapes[1:]] if is_a_metric else self._shapes
        self._adapter.step(
            [
                None if i in notes.skipped else Gradient(values, notes.rows.get(i))
                for i, values in enumerate(notes.tensors(numbers, shapes))
            ]
        )


def answer_requests(kernel: Kernel, requests: Iterable[str], answers: TextIO) -> None:
    abilities = [word for word, ability in ABILITIES.items() if ability not in kernel.cannot]
    print(
        "takes json defaults", *kernel.takes, *abilities, f"dialect={kernel.dialect}", file=answers
    )
    server = _Server(kernel)
    for line in requests:
        request, _, rest = line.strip().partition(" ")
        if (answer := server.answer(request, rest)) is not None:
            print(answer, file=answers)
