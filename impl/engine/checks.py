"""Everything that must hold before a step's first write."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from impl.engine.batch import Batch
from impl.engine.rule import slot_shapes
from impl.memory import overlapping, repeats_elements
from impl.operands import Array, IndexedSlices, float_array, is_float


@dataclass
class Tensor:
    """One parameter's operands, known to be fit for a step."""

    #: The parameter, then its slots.
    state: list[Array]
    grad: Array
    #: The row of each of ``grad``'s rows, as int64; None if it is dense.
    rows: Array | None


def checked(batches: Sequence[Batch]) -> list[list[Tensor]]:
    """Each batch's tensors, or an error that names the first operand at fault."""
    result: list[list[Tensor]] = []
    written: list[tuple[Array, str]] = []
    for batch in batches:
        result.append([])
        slots = sum(len(rule.slots) for rule, _ in batch.step)
        for position, operands in enumerate(batch.tensors):
            name, grad_name, *slot_names = batch.names(position)
            w = _writable(operands[0], name)
            if len(operands) != 2 + slots or (result[-1] and w.dtype != result[-1][0].grad.dtype):
                raise AssertionError(f"the operands of {name} do not belong in this batch")
            state = [w]
            shapes = slot_shapes(batch.step, w.shape)
            for slot, slot_name, shape in zip(operands[2:], slot_names, shapes, strict=True):
                state.append(_writable(slot, slot_name))
                _same_dtype(state[-1], slot_name, w, name)
                if state[-1].shape != shape:
                    raise ValueError(
                        f"{slot_name} has shape {state[-1].shape}, "
                        f"but {name} of shape {w.shape} needs {shape}"
                    )
            result[-1].append(Tensor(state, *gradient(operands[1], grad_name, w, name)))
            written += zip(state, (name, *slot_names), strict=True)
    _separate(written, [tensor for tensors in result for tensor in tensors])
    return result


def gradient(value: object, name: str, w: Array, w_name: str) -> tuple[Array, Array | None]:
    """A gradient's values, and its rows if it is sparse."""
    if not isinstance(value, IndexedSlices):
        if type(value).__module__.startswith("scipy.sparse"):
            raise TypeError(
                f"{name} is a SciPy sparse array. Pass its nonzero rows and their indices as "
                "impl.IndexedSlices(values, indices), or make it dense with toarray()"
            )
        grad = _values(value, name, w, w_name)
        _same_shape(grad, name, w, w_name)
        return grad, None
    if w.ndim == 0:
        raise ValueError(f"{w_name} has shape (), so it has no rows for a sparse gradient")
    if value.dense_shape is not None and tuple(np.ravel(value.dense_shape)) != w.shape:
        raise ValueError(
            f"{name} has the dense_shape {value.dense_shape}, but {w_name} has shape {w.shape}"
        )
    grad = _values(value.values, name, w, w_name)
    rows = _rows(value.indices, f"indices of {name}", len(w), w_name)
    expected = (len(rows), *w.shape[1:])
    if grad.shape != expected and not (grad.shape == (0,) and not len(rows)):
        raise ValueError(
            f"{name} has shape {grad.shape}, but {len(rows)} indices into {w_name} "
            f"of shape {w.shape} need {expected}"
        )
    return grad.reshape(expected), rows


def _writable(value: object, name: str) -> Array:
    array = float_array(value, name)
    if not array.flags.writeable:
        raise ValueError(f"{name} is read-only, but a step updates it in place")
    if repeats_elements(array):
        raise ValueError(f"{name} overlaps itself in memory, as a broadcast view does")
    return array


def _as_array(value: object, name: str) -> Array:
    if isinstance(value, np.ma.MaskedArray):
        raise TypeError(f"{name} is a masked array, and a step would ignore its mask")
    try:
        return np.asarray(value)
    except (ValueError, TypeError, RuntimeError) as error:
        raise ValueError(f"{name} is not an array: {error}") from None


def _values(value: object, name: str, w: Array, w_name: str) -> Array:
    array = _as_array(value, name)
    if array.dtype.kind not in "fiubc" and not is_float(array.dtype):
        raise TypeError(f"{name} must be an array of numbers, not {type(value).__name__}")
    # Python's numbers have no dtype of their own. An array's is never changed silently.
    if not hasattr(value, "dtype") and array.dtype.kind in "fi":
        with np.errstate(over="ignore"):
            return array.astype(w.dtype)
    _same_dtype(array, name, w, w_name)
    return array


def _rows(value: object, name: str, count: int, w_name: str) -> Array:
    given = _as_array(value, name)
    if given.ndim != 1:
        raise ValueError(f"{name} must be one-dimensional, but have shape {given.shape}")
    if given.size and given.dtype.kind not in "iu":
        raise TypeError(f"{name} have dtype {given.dtype}; they must be integers")
    # A copy, so that what the kernel follows is what was checked here.
    rows = given.astype(np.int64)
    if rows.size and (rows.min() < 0 or rows.max() >= count):
        at = int(np.argmax((rows < 0) | (rows >= count)))
        raise IndexError(
            f"index {given[at]} at position {at} in the {name} is out of range: "
            f"{w_name} has {count} rows"
        )
    return rows


def _same_dtype(array: Array, name: str, w: Array, w_name: str) -> None:
    if array.dtype != w.dtype:
        raise TypeError(f"{name} has dtype {array.dtype}, but {w_name} has dtype {w.dtype}")


def _same_shape(array: Array, name: str, w: Array, w_name: str) -> None:
    if array.shape != w.shape:
        raise ValueError(f"{name} has shape {array.shape}, but {w_name} has shape {w.shape}")


def _separate(written: list[tuple[Array, str]], tensors: list[Tensor]) -> None:
    """Refuse state that overlaps, and copy each gradient that the step itself would change."""
    count = len(written)
    arrays = [array for array, _ in written] + [tensor.grad for tensor in tensors]
    for first, second in overlapping(arrays):
        if second < count:
            raise ValueError(f"{written[first][1]} and {written[second][1]} overlap in memory")
        if first < count:
            tensors[second - count].grad = arrays[second].copy()
