"""Nested control flow as data, and its reading in each dialect.

A program is a list: an op's name, a position in the counts ``n``, and its sub-programs. Its leaves
are ``["step", k]``. The state is x and a log, whose rows are what the latest steps saw: x, the
iteration and k. So a result shows every branch that was taken and the state at each iteration,
with no need for a side effect. A product with 1.0 is a copy, as torch takes no array twice.
"""

from __future__ import annotations

from typing import Any, Callable

import numpy as np

#: The steps that the log has room for. The catalogue's programs take no more.
LOG = 40


def constants(dtype: str) -> dict[str, Any]:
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


class Reader:
    """``given`` has the `constants`, ``x`` of shape [1, 3], ``n``, and optionally a weight ``w``.

    Beside x and the log, ``i`` counts the innermost loop in n's dtype and ``t`` in x's.
    """

    def __init__(self, module: Any, given: dict[str, Any]) -> None:
        self.m, self.given = module, given

    def result(self, program: list[Any]) -> Any:
        given = self.given
        return self.read(program, given["x"], given["log"], given["n"][0] * 0, given["zero"])

    def read(self, program: list[Any], x: Any, log: Any, i: Any, t: Any) -> Any:
        if program[0] == "step":
            return self.step(program[1], x, log, t)
        count = self.given["n"][program[1]]
        return getattr(self, program[0])(count, program[2:], x, log, i, t)

    def step(self, k: int, x: Any, log: Any, t: Any) -> Any:
        given = self.given
        x = x * given.get("w", 1.0) * (0.5 - 0.25 * (k % 5)) + (t + (k % 3 - 0.75))
        row = x @ given["widen"] + given["at_k"] * float(k) + t @ given["at_i"]
        return x, given["shift"] @ log + given["last"] @ row

    def then(self, _: Any, parts: list[Any], x: Any, log: Any, i: Any, t: Any) -> Any:
        for part in parts:
            x, log = self.read(part, x, log, i, t)
        return x, log

    def branches(self, parts: list[Any], *state: Any) -> list[Callable[[], Any]]:
        return [self.branch(part, state) for part in parts]

    def branch(self, part: list[Any], state: Any) -> Callable[[], Any]:
        return lambda: self.read(part, *state)

    def cond(self, n: Any, parts: list[Any], x: Any, log: Any, i: Any, t: Any) -> Any:
        return self.m.cond(n > i + 1, *self.branches(parts, x, log, i, t))

    def case(self, n: Any, parts: list[Any], x: Any, log: Any, i: Any, t: Any) -> Any:
        """Where the first predicate is true, so is the second."""
        first, second, default = self.branches(parts, x, log, i, t)
        return self.m.case([(n > i + 2, first), (n > i, second)], default)

    def switch_case(self, n: Any, parts: list[Any], x: Any, log: Any, i: Any, t: Any) -> Any:
        return self.m.switch_case(n - i, self.branches(parts, x, log, i, t))

    def switch(self, n: Any, parts: list[Any], x: Any, log: Any, i: Any, t: Any) -> Any:
        def branch(part: list[Any]) -> Callable[..., Any]:
            return lambda x, log: self.read(part, x, log, i, t)

        return self.m.switch(n - i, [branch(part) for part in parts], x, log)

    def while_loop(self, n: Any, parts: list[Any], x: Any, log: Any, i: Any, t: Any) -> Any:
        def body(j: Any, t: Any, x: Any, log: Any) -> Any:
            return (j + 1, t + 1.0, *self.read(parts[0], x, log, j, t))

        last = self.m.while_loop(lambda j, t, x, log: j < n, body, (i * 0, t * 0.0, x, log))
        return last[2], last[3]

    def fori_loop(self, n: Any, parts: list[Any], x: Any, log: Any, i: Any, t: Any) -> Any:
        def body(j: Any, state: Any) -> Any:
            return self.read(parts[0], state[0], state[1], j, t)

        return self.m.fori_loop(i, n, body, (x, log))

    def _accumulate(self, part: list[Any], i: Any, t: Any) -> Callable[..., Any]:
        return lambda state, element: self.read(part, state[0], state[1], i, t + element)

    def foldl(self, n: Any, parts: list[Any], x: Any, log: Any, i: Any, t: Any) -> Any:
        return self.m.foldl(self._accumulate(parts[0], i, t), self.given["elements"], (x, log))

    def foldr(self, n: Any, parts: list[Any], x: Any, log: Any, i: Any, t: Any) -> Any:
        return self.m.foldr(self._accumulate(parts[0], i, t), self.given["elements"], (x, log))

    def scan(self, n: Any, parts: list[Any], x: Any, log: Any, i: Any, t: Any) -> Any:
        step = self._accumulate(parts[0], i, t)
        xs, logs = self.m.scan(step, self.given["elements"], (x, log))
        return xs[0] - xs[1] + xs[2], logs[2]

    def carrying_scan(self, n: Any, parts: list[Any], x: Any, log: Any, i: Any, t: Any) -> Any:
        def step(state: Any, element: Any) -> Any:
            x, log = self._accumulate(parts[0], i, t)(state, element)
            return (x, log), (x * 2.0, log * 2.0)

        (x, log), (xs, _) = self.m.scan(step, (x, log), self.given["elements"] * 1.0)
        return x + xs[0] - xs[1], log

    def _mapped(self, call: Any, part: list[Any], x: Any, log: Any, i: Any, t: Any) -> Any:
        xs, logs = call(lambda e: self.read(part, x, log, i, t + e), self.given["elements"] * 1.0)
        return xs[0] - xs[1] + xs[2], logs[0] + logs[1] * 2.0 - logs[2] * 2.0

    def map(self, n: Any, parts: list[Any], *state: Any) -> Any:
        return self._mapped(self.m.map, parts[0], *state)

    def vectorized_map(self, n: Any, parts: list[Any], *state: Any) -> Any:
        return self._mapped(self.m.vectorized_map, parts[0], *state)

    def map_fn(self, n: Any, parts: list[Any], x: Any, *state: Any) -> Any:
        def call(function: Any, elements: Any) -> Any:
            return self.m.map_fn(function, elements, fn_output_signature=(x.dtype, x.dtype))

        return self._mapped(call, parts[0], x, *state)

    def dataflow(self, n: Any, parts: list[Any], x: Any, log: Any, i: Any, t: Any) -> Any:
        """A branch made of raw ``Switch`` and ``Merge``, around two steps."""
        raw = self.m.raw_ops
        sides = zip(raw.Switch(data=x, pred=n > i + 1), raw.Switch(data=log, pred=n > i + 1))
        xs, logs = zip(*(self.read(part, *side, i, t) for part, side in zip(parts, sides)))
        return raw.Merge(inputs=list(xs))[0], raw.Merge(inputs=list(logs))[0]
