"""``Switch``."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from typing import Self

from impl.flow.branches import truth
from impl.graph.executor import Run
from impl.graph.nodes import Block, building
from impl.paddle.dialect import FLUID_CONTROL_FLOW
from impl.paddle.fluid.framework import Variable, in_dygraph_mode
from impl.records import Record, algorithms


@Record(FLUID_CONTROL_FLOW, algorithms.FIRST_TRUE_CASE)
class Switch:
    """Runs the ops of the first case whose condition is true, or else those of the default.

    Every Python body runs while the program is built, and only adds ops to it. So a result leaves
    a case by ``assign`` to a variable from outside. A case after the default is never taken if the
    default is: fluid runs both there, against its documentation.
    """

    def __init__(self, name: str | None = None) -> None:
        self._open = False
        #: Whether any case has been taken so far.
        self._taken: Variable | None = None

    def __enter__(self) -> Self:
        if in_dygraph_mode():
            raise RuntimeError("Switch is for programs: in the imperative mode, use Python's if")
        self._open = True
        return self

    def __exit__(self, *error: object) -> None:
        self._open = False

    def case(self, condition: object) -> AbstractContextManager[None]:
        if not self._open:
            raise ValueError("case must be called inside `with Switch() as switch`")
        if not isinstance(condition, Variable) or condition.dtype != bool:
            given = getattr(condition, "dtype", type(condition).__name__)
            raise TypeError(f"condition must be a variable of dtype bool, not {given}")
        return self._branch(condition)

    def default(self) -> AbstractContextManager[None]:
        if self._taken is None:
            raise ValueError("default needs a case before it")
        if not self._open:
            raise ValueError("default must be called inside `with Switch() as switch`")
        return self._branch(True)

    @contextmanager
    def _branch(self, condition: object) -> Iterator[None]:
        block: Block = []
        with building(block):
            yield

        def run_if_first(run: Run, taken: bool | None, condition: object) -> bool:
            if taken:
                return True
            holds = truth("condition", condition)
            if holds:
                run.execute(block)
            return holds

        self._taken = Variable(run_if_first, [self._taken, condition])
        self._taken.holds_gradient = any(x.is_gradient or x.holds_gradient for x in block)
