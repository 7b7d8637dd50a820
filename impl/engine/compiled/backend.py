"""Turns batches into a table, and runs it."""

import time
from collections.abc import Callable, Sequence
from functools import cache
from typing import Any, NamedTuple

import numpy as np

from impl.engine import threads, vectorised
from impl.engine.batch import Batch
from impl.engine.checks import Tensor, checked
from impl.engine.compiled import table as t
from impl.engine.compiled.driver import divide, work
from impl.engine.compiled.kernel import kernel
from impl.engine.compiled.survey import disjoint, survey
from impl.engine.rule import Rule, Step
from impl.operands import FLOATS, Array


class _Layout(NamedTuple):
    """What `survey` needs to know of a kernel."""

    operands: int
    ndarray: int
    dtype: int
    itemsize: int
    kernel: int


@cache
def _layout(rules: tuple[Rule, ...], dtype: np.dtype[Any]) -> _Layout:
    operands = 2 + sum(len(rule.slots) for rule in rules)
    # The cache keeps ``dtype`` alive, and so its id valid.
    return _Layout(
        operands, id(np.ndarray), id(dtype), dtype.itemsize, kernel(rules, dtype).address
    )


def _compiled(step: Step, dtype: np.dtype[Any]) -> tuple[_Layout, tuple[float, ...]]:
    rules: tuple[Rule, ...] = ()
    coefficients: tuple[float, ...] = ()
    for rule, hyper in step:
        rules += (rule,)
        coefficients += rule.prepared(hyper)
    return _layout(rules, dtype), coefficients


class _Plan:
    def __init__(self, batches: Sequence[Batch]) -> None:
        rows = 1
        for batch in batches:
            rows += len(batch.tensors)
        self.table = np.zeros((rows, t.COLUMNS), np.int64)
        #: Whatever the table points into.
        self.alive: list[object] = [batches]
        #: ``(array, where, copy)`` for each array that is updated by way of a contiguous copy.
        self.copies: list[tuple[Array, Any, Array]] = []
        if not self._fill_plain(batches):
            self._fill_checked(batches)

    def __call__(self) -> None:
        helpers = divide(self.table, threads.get_num_threads()) - 1
        if helpers:
            threads.offer(self._help, helpers)
        finished = work(self.table, True)
        while not finished:
            time.sleep(0)
            finished = work(self.table, True)
        for array, where, copy in self.copies:
            array[where] = copy

    def _help(self) -> None:
        work(self.table, False)

    def _fill_plain(self, batches: Sequence[Batch]) -> bool:
        row = 1
        for step, tensors, _ in batches:
            if not tensors:
                continue
            w = tensors[0][0]
            if type(w) is not np.ndarray or w.dtype not in FLOATS:
                return False
            layout, coefficients = _compiled(step, w.dtype)
            if not survey(self.table, row, id(tensors), len(tensors), *layout, id(coefficients)):
                return False
            row += len(tensors)
        return disjoint(self.table)  # type: ignore[no-any-return]

    def _fill_checked(self, batches: Sequence[Batch]) -> None:
        table_rows = iter(self.table[1:])
        for batch, tensors in zip(batches, checked(batches), strict=True):
            if not tensors:
                continue
            layout, values = _compiled(batch.step, tensors[0].grad.dtype)
            operands, coefficients = layout.operands, np.array(values, float)
            for tensor, row in zip(tensors, table_rows, strict=False):
                (w, *slots), grad, rows = self._contiguous(tensor)
                self.alive += (w, slots, grad, rows, coefficients)
                row[t.KERNEL], row[t.COEFFICIENTS] = layout.kernel, coefficients.ctypes.data
                row[t.SIZE], row[t.ITEMSIZE], row[t.OPERANDS] = grad.size, grad.itemsize, operands
                row[t.ADDRESSES :][:operands] = [a.ctypes.data for a in (w, grad, *slots)]
                if rows is not None and grad.size:
                    row[t.ROWS], row[t.WIDTH] = rows.ctypes.data, grad[0].size

    def _contiguous(self, tensor: Tensor) -> tuple[list[Array], Array, Array | None]:
        """The tensor's state, gradient and rows, as aligned arrays in C order."""
        state, grad, rows = tensor.state, tensor.grad, tensor.rows
        if rows is None:
            # In the parameter's own order of axes, a permuted array needs no copy.
            axes = sorted(range(grad.ndim), key=lambda axis: -state[0].strides[axis])
            state, grad = [array.transpose(axes) for array in state], grad.transpose(axes)
            state = [array if array.flags.carray else self._copy(array, ...) for array in state]
        elif not all(array.flags.carray for array in state):
            touched, rows = np.unique(rows, return_inverse=True)
            state = [self._copy(array, touched) for array in state]
        return state, grad if grad.flags.c_contiguous and grad.flags.aligned else grad.copy(), rows

    def _copy(self, array: Array, where: Any) -> Array:
        copy: Array = array[where].copy()
        self.copies.append((array, where, copy))
        return copy


def plan(batches: Sequence[Batch]) -> Callable[[], None]:
    for batch in batches:
        for rule, _ in batch.step:
            if rule.shapes:
                return vectorised.plan(batches)
    return _Plan(batches)
