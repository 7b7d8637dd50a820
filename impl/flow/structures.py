"""Nested tuples, lists and dicts. Their leaves are arrays, or anything else that has a dtype."""

from typing import Any, TypeAlias

import numpy as np
from optree import tree_flatten, tree_leaves, tree_map, tree_paths

from impl.flow.errors import DtypeError, LengthError, ShapeError, StructureError
from impl.operands import FLOAT32, FLOAT64

Nest: TypeAlias = Any

_NUMBERS = (bool, int, float, complex)


def is_plain(leaf: object) -> bool:
    return isinstance(leaf, (np.ndarray, np.generic, *_NUMBERS))


def typed(nest: Nest, integer: str = "int32") -> Nest:
    """Copies, which a body may write to. A Python number takes the dtype of the first leaf of its
    kind, and failing that, the frameworks' float32 or ``integer``."""
    dtypes = {"f": np.dtype("float32"), "i": np.dtype(integer)}
    for leaf in reversed(tree_leaves(nest)):
        if getattr(leaf, "dtype", None) is not None:
            dtypes[leaf.dtype.kind] = leaf.dtype

    def convert(leaf: Any) -> Any:
        if type(leaf) in _NUMBERS:
            return np.array(leaf, dtypes.get(np.result_type(leaf).kind))[()]
        if not hasattr(leaf, "dtype"):
            raise DtypeError(f"control flow takes arrays and numbers, not {type(leaf).__name__}")
        return np.array(leaf)[()] if is_plain(leaf) else leaf

    return tree_map(convert, nest)


def _where(nest: Nest, position: int) -> str:
    return "".join(f"[{key!r}]" for key in tree_paths(nest)[position])


def _tupled(nest: Nest) -> Nest:
    if isinstance(nest, dict):
        return {key: _tupled(item) for key, item in nest.items()}
    return tuple(map(_tupled, nest)) if isinstance(nest, list | tuple) else nest


def alike(new: Nest, old: Nest, new_name: str, old_name: str, shapes: bool = True) -> Nest:
    """``new``, if it has the structure, dtypes and shapes of ``old``. A list may stand for a tuple,
    and a Python number takes its place's dtype."""
    (leaves, structure), (models, expected) = tree_flatten(new), tree_flatten(old)
    if structure != expected and tree_flatten(_tupled(new))[1] != tree_flatten(_tupled(old))[1]:
        raise StructureError(
            f"{new_name} has the structure {_outline(structure)}, "
            f"but {old_name} has {_outline(expected)}"
        )
    for i, (leaf, model) in enumerate(zip(leaves, models, strict=True)):
        if type(leaf) in _NUMBERS and np.result_type(leaf, model.dtype) == model.dtype:
            leaf = leaves[i] = model.dtype.type(leaf)
        if (dtype := getattr(leaf, "dtype", type(leaf).__name__)) != model.dtype:
            floats = {dtype, model.dtype} == {FLOAT32, FLOAT64}
            if floats and shapes and is_plain(leaf) and any(x.dtype.kind == "i" for x in models):
                # NumPy makes float64 of float32 plus a counter, which no framework does.
                leaves[i] = leaf.astype(model.dtype)
            # An array that meets a graph's operand takes its width.
            elif not (floats and shapes and is_plain(model) and not is_plain(leaf)):
                at = _where(new, i)
                raise DtypeError(
                    f"{new_name}{at} has dtype {dtype}, but {old_name}{at} has {model.dtype}"
                )
        if shapes and leaf.shape != model.shape and _is_known(leaf) and _is_known(model):
            at = _where(new, i)
            raise ShapeError(
                f"{new_name}{at} has shape {leaf.shape}, but {old_name}{at} has {model.shape}"
            )
    return expected.unflatten(leaves)


def _is_known(leaf: Any) -> bool:
    return leaf.shape is not None and not {None, -1} & set(leaf.shape)


def _outline(structure: Any) -> str:
    return str(structure).removeprefix("PyTreeSpec(").removesuffix(")")


def length_of(xs: Nest, name: str, axis: int = 0) -> int:
    """The length that all of the leaves have."""
    shapes = [leaf.shape for leaf in tree_leaves(xs)]
    if not shapes:
        raise LengthError(f"{name} has no arrays")
    if any(not -len(shape) <= axis < len(shape) for shape in shapes):
        raise LengthError(f"{name} must have an axis {axis}, but has the shapes {shapes}")
    if len(lengths := {shape[axis] for shape in shapes}) > 1:
        raise LengthError(f"the arrays of {name} differ in length: {sorted(lengths)}")
    return int(lengths.pop())
