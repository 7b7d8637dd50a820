"""Nested control flow as data, and its reading in each dialect.

A program is a list: an op's name, a position in the counts ``n``, and its sub-programs. Its leaves
are ``["step", k]``. The state is x and a log, whose rows are what the latest steps saw: x, the
iteration and k. So a result shows every branch that was taken and the state at each iteration,
with no need for a side effect. A product with 1.0 is a copy, as torch takes no array twice.
"""

from __future__ import annotations

from typing import TYPE_CHECKING, Any, Callable, NamedTuple, Sequence

import numpy as np

if TYPE_CHECKING:
    from reference.case import Arrays
    from reference.drivers.protocols import Tensor

    #: x and the log.
    State = Sequence[Tensor]

#: The steps that the log has room for. The catalogue's programs take no more.
LOG = 40


def constants(dtype: str) -> Arrays:
    """Matrices that do what the frameworks each have their own function for."""
    arrays = {
        "log": np.zeros((LOG, 5)),
        "shift": np.eye(LOG, k=1),
        "last": np.eye(LOG)[:, -1:],
        "widen": np.eye(3, 5),
        "at_k": np.eye(5)[4:],
        "at_i": np.eye(5)[3:4],
        "elements": np.array([[0.5], [-1.5], [2.0]]),
        "total": np.ones((1, 3)),
        "zero": np.zeros((1, 1)),
    }
    return {name: array.astype(dtype) for name, array in arrays.items()}


class _Op(NamedTuple):
    name: str
    #: A step's k, or for any other op a position in the counts.
    number: int
    parts: list[_Op]


def _parsed(program: list[Any]) -> _Op:
    name, number, *parts = program
    return _Op(name, number, [_parsed(part) for part in parts])


class _Scope(NamedTuple):
    """What an op starts from."""

    x: Tensor
    log: Tensor
    #: They count the innermost loop, in n's dtype and in x's.
    i: Tensor
    t: Tensor

    def at(self, state: State) -> _Scope:
        return _Scope(state[0], state[1], self.i, self.t)

    def later(self, element: Tensor) -> _Scope:
        return _Scope(self.x, self.log, self.i, self.t + element)


class Reader:
    """``given`` has the `constants`, ``x`` of shape [1, 3], ``n``, and optionally a weight ``w``.

    Each op is read by the method of its name, which is given its count ``n``.
    """

    def __init__(self, module: Any, given: dict[str, Tensor]) -> None:
        self.module, self.given = module, given

    def result(self, program: list[Any]) -> State:
        given = self.given
        start = _Scope(given["x"], given["log"], given["n"][0] * 0, given["zero"])
        return self.read(_parsed(program), start)

    def read(self, op: _Op, scope: _Scope) -> State:
        if op.name == "step":
            return self.step(op.number, scope)
        state: State = getattr(self, op.name)(self.given["n"][op.number], op.parts, scope)
        return state

    def step(self, k: int, scope: _Scope) -> State:
        given, t = self.given, scope.t
        x = scope.x * given.get("w", 1.0) * (0.5 - 0.25 * (k % 5)) + (t + (k % 3 - 0.75))
        row = x @ given["widen"] + given["at_k"] * float(k) + t @ given["at_i"]
        return x, given["shift"] @ scope.log + given["last"] @ row

    def then(self, n: Tensor, parts: list[_Op], scope: _Scope) -> State:
        for part in parts:
            scope = scope.at(self.read(part, scope))
        return scope.x, scope.log

    def _branches(self, parts: list[_Op], scope: _Scope) -> list[Callable[[], State]]:
        def branch(part: _Op) -> Callable[[], State]:
            return lambda: self.read(part, scope)

        return [branch(part) for part in parts]

    def cond(self, n: Tensor, parts: list[_Op], scope: _Scope) -> object:
        return self.module.cond(n > scope.i + 1, *self._branches(parts, scope))

    def case(self, n: Tensor, parts: list[_Op], scope: _Scope) -> object:
        """Where the first predicate is true, so is the second."""
        first, second, default = self._branches(parts, scope)
        return self.module.case([(n > scope.i + 2, first), (n > scope.i, second)], default)

    def switch_case(self, n: Tensor, parts: list[_Op], scope: _Scope) -> object:
        return self.module.switch_case(n - scope.i, self._branches(parts, scope))

    def switch(self, n: Tensor, parts: list[_Op], scope: _Scope) -> object:
        def branch(part: _Op) -> Callable[[Tensor, Tensor], State]:
            return lambda x, log: self.read(part, scope.at((x, log)))

        return self.module.switch(n - scope.i, [branch(part) for part in parts], scope.x, scope.log)

    def while_loop(self, n: Tensor, parts: list[_Op], scope: _Scope) -> State:
        def body(i: Tensor, t: Tensor, x: Tensor, log: Tensor) -> tuple[Tensor, ...]:
            return (i + 1, t + 1.0, *self.read(parts[0], _Scope(x, log, i, t)))

        start = scope.i * 0, scope.t * 0.0, scope.x, scope.log
        last = self.module.while_loop(lambda i, t, x, log: i < n, body, start)
        return last[2], last[3]

    def fori_loop(self, n: Tensor, parts: list[_Op], scope: _Scope) -> object:
        def body(i: Tensor, state: State) -> State:
            return self.read(parts[0], _Scope(state[0], state[1], i, scope.t))

        return self.module.fori_loop(scope.i, n, body, (scope.x, scope.log))

    def _accumulator(self, part: _Op, scope: _Scope) -> Callable[[State, Tensor], State]:
        return lambda state, element: self.read(part, scope.at(state).later(element))

    def foldl(self, n: Tensor, parts: list[_Op], scope: _Scope) -> object:
        step = self._accumulator(parts[0], scope)
        return self.module.foldl(step, self.given["elements"], (scope.x, scope.log))

    def foldr(self, n: Tensor, parts: list[_Op], scope: _Scope) -> object:
        step = self._accumulator(parts[0], scope)
        return self.module.foldr(step, self.given["elements"], (scope.x, scope.log))

    def scan(self, n: Tensor, parts: list[_Op], scope: _Scope) -> State:
        step = self._accumulator(parts[0], scope)
        xs, logs = self.module.scan(step, self.given["elements"], (scope.x, scope.log))
        return xs[0] - xs[1] + xs[2], logs[2]

    def carrying_scan(self, n: Tensor, parts: list[_Op], scope: _Scope) -> State:
        def step(state: State, element: Tensor) -> tuple[State, State]:
            x, log = self._accumulator(parts[0], scope)(state, element)
            return (x, log), (x * 2.0, log * 2.0)

        elements = self.given["elements"] * 1.0
        (x, log), (xs, _) = self.module.scan(step, (scope.x, scope.log), elements)
        return x + xs[0] - xs[1], log

    def _mapped(
        self, map_op: Callable[..., State], part: _Op, scope: _Scope, **options: object
    ) -> State:
        elements = self.given["elements"] * 1.0
        xs, logs = map_op(lambda x: self.read(part, scope.later(x)), elements, **options)
        return xs[0] - xs[1] + xs[2], logs[0] + logs[1] * 2.0 - logs[2] * 2.0

    def map(self, n: Tensor, parts: list[_Op], scope: _Scope) -> State:
        return self._mapped(self.module.map, parts[0], scope)

    def vectorized_map(self, n: Tensor, parts: list[_Op], scope: _Scope) -> State:
        return self._mapped(self.module.vectorized_map, parts[0], scope)

    def map_fn(self, n: Tensor, parts: list[_Op], scope: _Scope) -> State:
        signature = scope.x.dtype, scope.x.dtype
        return self._mapped(self.module.map_fn, parts[0], scope, fn_output_signature=signature)

    def dataflow(self, n: Tensor, parts: list[_Op], scope: _Scope) -> State:
        """A branch made of raw ``Switch`` and ``Merge``, around two steps."""
        raw = self.module.raw_ops
        sides = zip(
            raw.Switch(data=scope.x, pred=n > scope.i + 1),
            raw.Switch(data=scope.log, pred=n > scope.i + 1),
        )
        xs, logs = zip(*(self.read(part, scope.at(side)) for part, side in zip(parts, sides)))
        return raw.Merge(inputs=list(xs))[0], raw.Merge(inputs=list(logs))[0]
