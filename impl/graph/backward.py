"""Gradients along the record of `impl.graph.tape`, in time linear in its length."""

import warnings
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial
from typing import Any, TypeAlias

import numpy as np

from impl.flow.arithmetic import DType
from impl.flow.values import dense
from impl.graph import autodiff, kernels
from impl.graph.eager import EagerTensor
from impl.graph.kernels import Contribution, Kernel, Piece
from impl.graph.operand import Operand, computed
from impl.graph.tape import Tensor, array_of, history, is_tracked
from impl.operands import Array, IndexedSlices

#: It is a tensor where it is on the record itself.
Gradient: TypeAlias = Array | IndexedSlices | Operand


class _Sum:
    """The parts of one value's gradient. It stays sparse as long as all of them are."""

    def __init__(self) -> None:
        self._dense: Any = None
        self._sparse: list[IndexedSlices] = []

    def add(self, part: Contribution | Operand | None, like: Tensor) -> None:
        if isinstance(part, IndexedSlices):
            self._sparse.append(part)
        elif isinstance(part, Piece):
            if self._dense is None:
                self._dense = np.zeros(like.shape, like.dtype)
            np.add.at(self._dense, part.selection, part.values)
        elif self._dense is None:
            self._dense = part if isinstance(part, Tensor) else np.array(part, like.dtype)
        else:
            self._dense = computed(kernels.add, [self._dense, part], like.dtype)

    def total(self) -> Any:
        if not self._sparse:
            return self._dense
        rows = IndexedSlices(
            np.concatenate([part.values for part in self._sparse]),
            np.concatenate([part.indices for part in self._sparse]),
            self._sparse[0].dense_shape,
        )
        return rows if self._dense is None else self._dense + dense(rows)


def _stays_sparse(tensor: Tensor, position: int) -> bool:
    """Eagerly, TensorFlow's sum and difference keep a gradient sparse only beside a constant."""
    if len(tensor.inputs) == 1 or not isinstance(tensor, EagerTensor):
        return True
    other = tensor.inputs[1]
    return position == 0 and not other.shape and not is_tracked(other)


def _times(g: Array | IndexedSlices, sign: int, dtype: DType) -> Array | IndexedSlices:
    if isinstance(g, IndexedSlices):
        return replace(g, values=np.asarray(np.asarray(g.values) * sign, dtype))
    return np.asarray(g * sign, dtype)


def _parts(
    tensor: Tensor, g: Array | IndexedSlices
) -> Iterator[tuple[Tensor, Contribution | None]]:
    """Each tracked input, with its part of the gradient."""
    function = tensor.function
    assert function is not None
    kernel = function if isinstance(function, Kernel) else Kernel(function)
    arrays = [array_of(x) for x in tensor.inputs]
    given = None
    if kernel.backward:
        given = kernel.backward(g if kernel.takes_sparse else dense(g), *arrays)
    for i, x in enumerate(tensor.inputs):
        if not is_tracked(x):
            continue
        if given is not None:
            yield x, given[i]
        elif kernel.signs and x.shape == tensor.shape:
            passed = g if _stays_sparse(tensor, i) else dense(g)
            yield x, _times(passed, kernel.signs[i], x.dtype)
        else:
            yield x, autodiff.pulled_back(function, i, dense(g), *arrays)


def _recorded_parts(tensor: Tensor, g: Gradient) -> Iterator[tuple[Tensor, Operand | Array]]:
    """As `_parts`, as tensors on the record, so that they have gradients too."""
    assert tensor.function is not None
    if tensor.function is kernels.gather:
        raise NotImplementedError("impl cannot differentiate the sparse gradient of gather again")
    for i, x in enumerate(tensor.inputs):
        if is_tracked(x):
            pull = partial(autodiff.pulled_back, tensor.function, i)
            yield x, computed(pull, [g, *tensor.inputs], x.dtype)


def gradients(
    loss: Any, sources: Sequence[Array], seed: object = 1, since: int = 0, recorded: bool = False
) -> list[Any]:
    """The gradient of ``sum(loss * seed)`` with respect to each variable's array.

    Each is an array, `IndexedSlices`, or None if the loss does not depend on that variable. With
    ``recorded`` it is a tensor that has gradients of its own. ``since`` is as for `history`.
    """
    sums: dict[int, _Sum] = defaultdict(_Sum)

    def key(tensor: Tensor) -> int:
        return id(tensor if tensor.source is None else tensor.source)

    record = history(loss, since)
    if record:
        sums[key(loss)].add(np.broadcast_to(np.asarray(seed), loss.shape), loss)
    parts = _recorded_parts if recorded else _parts
    with warnings.catch_warnings(), np.errstate(all="ignore"):
        warnings.filterwarnings("ignore", "Output seems independent")
        for tensor in reversed(record):
            if tensor.source is None:
                for x, part in parts(tensor, sums.pop(id(tensor)).total()):
                    sums[key(x)].add(part, x)
        return [sums[id(array)].total() for array in sources]
