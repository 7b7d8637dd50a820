"""Turns batches into a table, and runs it."""

from collections.abc import Callable, Sequence
from functools import cache, partial
from typing import Any, NamedTuple

import numpy as np
from numba import types

from impl.engine import vectorised
from impl.engine.batch import Batch
from impl.engine.checks import Tensor, checked
from impl.engine.compiled import layout as ly
from impl.engine.compiled import table as t
from impl.engine.compiled.driver import divide
from impl.engine.compiled.jit import compile_function
from impl.engine.compiled.outline import suits
from impl.engine.compiled.program import Chain, chain_of, preparation
from impl.engine.compiled.survey import survey
from impl.engine.compiled.team import run, wake
from impl.engine.rule import Rule
from impl.engine.stages import StagedRule
from impl.engine.threads import pool
from impl.operands import Array, DType


class _Compiled(NamedTuple):
    """The addresses of a layout and of the program for its coefficients, and their arrays."""

    layout: int
    program: int
    alive: tuple[Array, Array]


@cache
def _compiled(chain: Chain, dtype: DType) -> _Compiled | None:
    """None if the rules or the dtype have no kernel."""
    rules = tuple(rule for rule, _ in chain)
    if not ly.has_kernel(rules, dtype):
        return None
    program, coefficients = preparation(chain)
    layout = ly.layout(rules, dtype, coefficients)
    return _Compiled(layout.ctypes.data, program.ctypes.data, (layout, program))


@cache
def _divider() -> Any:
    return compile_function(
        lambda table, most: divide(table, most), types.int64(types.int64[:, ::1], types.int64)
    )


def _take(table: Array, threads: int, alive: object) -> None:
    """Run a table. ``alive`` keeps the objects that the table points into from being freed."""
    if threads > 1:
        wake(threads - 1)
    run(table, pool.board)


def plan(batches: Sequence[Batch]) -> Callable[[], None]:
    rows = row = threads = 1
    for batch in batches:
        rows += len(batch.tensors)
    table = np.zeros((rows, t.COLUMNS), np.int64)
    for batch in batches:
        tensors = batch.tensors
        if not tensors:
            continue
        w = tensors[0][0]
        chain, scalars = chain_of(batch.step)
        compiled = _compiled(chain, w.dtype) if type(w) is np.ndarray else None
        if compiled is None:
            return _plan_checked(batches, rows)
        threads = survey(table, row, id(tensors), compiled[0], compiled[1], id(scalars), pool.count)
        if not threads:
            return _plan_checked(batches, rows)
        row += len(tensors)
    return partial(_take, table, threads, batches)


def _plan_checked(batches: Sequence[Batch], rows: int) -> Callable[[], None]:
    """NumPy takes the whole step if any part of it has no kernel."""
    operands = checked(batches)
    for batch, tensors in zip(batches, operands, strict=True):
        rules = [rule for rule, _ in batch.step]
        if tensors and not (ly.has_kernel(rules, tensors[0].grad.dtype) and _suit(rules, tensors)):
            return vectorised.plan_checked(batches, operands)
    return _CheckedPlan(batches, operands, rows)


def _suit(rules: list[Rule], tensors: list[Tensor]) -> bool:
    """Whether the compiled stages of these rules, if they have any, can take these tensors."""
    staged = [rule for rule in rules if isinstance(rule, StagedRule)]
    if not staged:
        return True
    for tensor in tensors:
        width = tensor.grad.shape[-1] if staged[0].is_factored else 0
        if tensor.rows is not None or not suits(tensor.grad.size, width):
            return False
    return True


class _CheckedPlan:
    """For operands that `survey` does not accept as they are."""

    def __init__(self, batches: Sequence[Batch], operands: list[list[Tensor]], rows: int) -> None:
        self.table = np.zeros((rows, t.COLUMNS), np.int64)
        self.alive: list[object] = []
        #: ``(array, where, copy)`` for each array that is updated by way of a contiguous copy.
        self.copies: list[tuple[Array, Any, Array]] = []
        self._fill_checked(batches, operands)
        self.threads = _divider()(self.table, pool.count)

    def __call__(self) -> None:
        _take(self.table, self.threads, self.alive)
        for array, where, copy in self.copies:
            array[where] = copy

    def _fill_checked(self, batches: Sequence[Batch], by_batch: list[list[Tensor]]) -> None:
        table_rows = iter(self.table[1:])
        for batch, tensors in zip(batches, by_batch, strict=True):
            if not tensors:
                continue
            layout = ly.layout(tuple(rule for rule, _ in batch.step), tensors[0].grad.dtype, ())
            operands = 1 + len(tensors[0].state)
            values = [value for rule, hyper in batch.step for value in rule.prepared(hyper)]
            coefficients = np.array(values, float)
            for tensor, row in zip(tensors, table_rows, strict=False):
                (w, *slots), grad, rows = self._contiguous(tensor, layout[ly.IS_FACTORED])
                self.alive += (w, slots, grad, rows, coefficients)
                row[t.KERNEL], row[t.OUTLINE] = layout[ly.KERNEL], layout[ly.OUTLINE]
                row[t.COEFFICIENTS] = coefficients.ctypes.data
                if layout[ly.IS_FACTORED]:
                    row[t.MATRIX_HEIGHT], row[t.MATRIX_WIDTH] = w.shape[-2:]
                row[t.SIZE], row[t.ITEMSIZE], row[t.OPERANDS] = grad.size, grad.itemsize, operands
                row[t.ADDRESSES :][:operands] = [a.ctypes.data for a in (w, grad, *slots)]
                if rows is not None and grad.size:
                    row[t.ROWS], row[t.WIDTH] = rows.ctypes.data, grad[0].size

    def _contiguous(
        self, tensor: Tensor, is_factored: bool
    ) -> tuple[list[Array], Array, Array | None]:
        """The tensor's state, gradient and rows, as aligned arrays in C order."""
        state, grad, rows = tensor.state, tensor.grad, tensor.rows
        if rows is None:
            if not is_factored:
                # In the parameter's own order of axes, a permuted array needs no copy.
                axes = sorted(range(grad.ndim), key=lambda axis: -state[0].strides[axis])
                state = [array.transpose(axes) if array.ndim else array for array in state]
                grad = grad.transpose(axes)
            state = [array if array.flags.carray else self._copy(array, ...) for array in state]
        elif not all(array.flags.carray for array in state):
            touched, rows = np.unique(rows, return_inverse=True)
            state = [self._copy(array, touched) for array in state]
        return state, grad if grad.flags.c_contiguous and grad.flags.aligned else grad.copy(), rows

    def _copy(self, array: Array, where: Any) -> Array:
        copy: Array = array[where].copy()
        self.copies.append((array, where, copy))
        return copy
