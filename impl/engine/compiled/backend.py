"""Turns batches into a table, and runs it."""

from collections.abc import Callable, Sequence
from functools import cache, partial
from typing import Any, NamedTuple

import numpy as np
from numba import types

from impl.engine import vectorised
from impl.engine.batch import Batch
from impl.engine.checks import Tensor, checked
from impl.engine.compiled import table as t
from impl.engine.compiled.driver import divide
from impl.engine.compiled.formats import compiles
from impl.engine.compiled.jit import compile_function
from impl.engine.compiled.kernel import kernel
from impl.engine.compiled.preparation import Chain, preparation
from impl.engine.compiled.survey import survey
from impl.engine.compiled.team import helper_call, run
from impl.engine.threads import AWAKE, pool
from impl.operands import Array, DType, is_float


class _Layout(NamedTuple):
    """What `survey` needs to know of a kernel."""

    operands: int
    ndarray: int
    dtype: int
    itemsize: int
    kernel: int
    preparation: int


@cache
def _layout(chain: Chain, dtype: DType) -> tuple[int, _Layout, Array] | None:
    """A layout, after the address of its words; None if the rules or the dtype have no kernel."""
    rules = tuple(rule for rule, _ in chain)
    if not (is_float(dtype) and compiles(dtype)) or any(rule.shapes for rule in rules):
        return None
    operands = 2 + sum(len(rule.slots) for rule in rules)
    # The cache keeps ``dtype`` and the words alive, and so their addresses valid.
    layout = _Layout(
        operands=operands,
        ndarray=id(np.ndarray),
        dtype=id(dtype),
        itemsize=dtype.itemsize,
        kernel=kernel(rules, dtype).address,
        preparation=preparation(chain).address,
    )
    words = np.array(layout, np.int64)
    return words.ctypes.data, layout, words


_helper_call = cache(helper_call)


@cache
def _divider() -> Any:
    return compile_function(
        lambda table, most: divide(table, most), types.int64(types.int64[:, ::1], types.int64)
    )


def _wake(helpers: int) -> None:
    """It keeps no count of its own, so an interrupt can leave none wrong.

    A helper between the queue and the board may be called twice, and only stays awake for longer.
    """
    if (asleep := helpers - pool.words.item(AWAKE)) > 0:
        serve, lacking = _helper_call(), helpers - pool.grow(helpers)
        for _ in range(asleep - lacking - pool.jobs.qsize()):
            pool.jobs.put(serve)


def _take(table: Array, threads: int, alive: object) -> None:
    """``alive`` is whatever the table points into."""
    if threads > 1:
        _wake(threads - 1)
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
        # What decides the machine code, and the scalars that this code is called with.
        chain: Chain = ()
        scalars: tuple[float, ...] = ()
        for rule, hyper in batch.step:
            chain += ((rule, tuple(hyper)),)
            scalars += tuple(hyper.values())
        layout = _layout(chain, w.dtype) if type(w) is np.ndarray else None
        if layout is None:
            return _plan_checked(batches, rows)
        count = len(tensors)
        threads = survey(table, row, id(tensors), count, layout[0], id(scalars), pool.count)
        if not threads:
            return _plan_checked(batches, rows)
        row += count
    return partial(_take, table, threads, batches)


def _plan_checked(batches: Sequence[Batch], rows: int) -> Callable[[], None]:
    """NumPy takes the whole step if any part of it has no kernel."""
    if not any(rule.shapes for batch in batches for rule, _ in batch.step):
        operands = checked(batches)
        if all(compiles(tensors[0].grad.dtype) for tensors in operands if tensors):
            return _CheckedPlan(batches, operands, rows)
    return vectorised.plan(batches)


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
            address = kernel(tuple(rule for rule, _ in batch.step), tensors[0].grad.dtype).address
            operands = 1 + len(tensors[0].state)
            values = [value for rule, hyper in batch.step for value in rule.prepared(hyper)]
            coefficients = np.array(values, float)
            for tensor, row in zip(tensors, table_rows, strict=False):
                (w, *slots), grad, rows = self._contiguous(tensor)
                self.alive += (w, slots, grad, rows, coefficients)
                row[t.KERNEL], row[t.COEFFICIENTS] = address, coefficients.ctypes.data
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
