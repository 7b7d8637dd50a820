"""Nested tuples, lists and dicts. Their leaves are arrays, or anything else that has a dtype."""

from typing import Any, TypeAlias

import numpy as np
from optree import tree_flatten, tree_leaves, tree_map, tree_paths

from impl.flow.arithmetic import is_number
from impl.flow.errors import DtypeError, LengthError, ShapeError, StructureError
from impl.flow.values import FromNumPy
from impl.operands import FLOAT32, FLOAT64

Nest: TypeAlias = Any


def is_plain(leaf: object) -> bool:
    return isinstance(leaf, np.ndarray | np.generic) or is_number(leaf)


def _where(nest: Nest, position: int) -> str:
    return "".join(f"[{key!r}]" for key in tree_paths(nest)[position])


def _leaves_like(new: Nest, old: Nest) -> list[Any]:
    """The leaves of ``new``, in the order of ``old``'s; a LookupError if they do not pair up.

    A list may stand for a tuple, and any dict for another with the same keys, in any order.
    """
    if isinstance(old, dict):
        if not isinstance(new, dict) or new.keys() != old.keys():
            raise LookupError
        keys = tree_flatten(old, lambda node: node is not old)[1].entries()
        return [leaf for key in keys for leaf in _leaves_like(new[key], old[key])]
    if isinstance(old, list | tuple):
        fields = {x._fields for x in (new, old) if hasattr(x, "_fields")}
        if not isinstance(new, list | tuple) or len(new) != len(old) or len(fields) > 1:
            raise LookupError
        return [leaf for pair in zip(new, old, strict=True) for leaf in _leaves_like(*pair)]
    leaves, structure = tree_flatten(new)
    if structure != tree_flatten(old)[1]:
        raise LookupError
    return list(leaves)


def alike(
    new: Nest,
    old: Nest,
    new_name: str,
    old_name: str,
    shapes: bool = True,
    keep_numbers: bool = False,
) -> Nest:
    """``new`` in the containers of ``old``, if it has that one's structure, dtypes and shapes.

    A Python number in ``old`` has no dtype yet, so anything may take its place. One in ``new``
    takes its place's dtype, unless ``keep_numbers`` is set.
    """
    (leaves, structure), (models, expected) = tree_flatten(new), tree_flatten(old)
    if structure != expected:
        try:
            leaves = _leaves_like(new, old)
        except LookupError:
            raise StructureError(
                f"{new_name} has the structure {_outline(structure)}, "
                f"but {old_name} has {_outline(expected)}"
            ) from None
    for i, (leaf, model) in enumerate(zip(leaves, models, strict=True)):
        if is_number(model) or (keep_numbers and is_number(leaf)):
            continue
        if is_number(leaf) and np.result_type(leaf, model.dtype) == model.dtype:
            leaf = leaves[i] = model.dtype.type(leaf)
        if (dtype := getattr(leaf, "dtype", type(leaf).__name__)) != model.dtype:
            widened = isinstance(leaf, FromNumPy) and (dtype, model.dtype) == (FLOAT64, FLOAT32)
            if not (widened and shapes and any(map(_is_counter, models))):
                at = _where(old, i)
                raise DtypeError(
                    f"{new_name}{at} has dtype {dtype}, but {old_name}{at} has {model.dtype}"
                )
            # NumPy makes float64 of float32 plus a counter, which no framework does.
            leaves[i] = leaf.astype(model.dtype)
        if shapes and leaf.shape != model.shape and _is_known(leaf) and _is_known(model):
            at = _where(old, i)
            raise ShapeError(
                f"{new_name}{at} has shape {leaf.shape}, but {old_name}{at} has {model.shape}"
            )
    return expected.unflatten(leaves)


def _is_counter(leaf: Any) -> bool:
    return type(leaf) is int or (hasattr(leaf, "dtype") and leaf.dtype.kind == "i")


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


def copies(nest: Nest) -> Nest:
    """A body may write to what it is given."""
    return tree_map(lambda x: x.copy() if isinstance(x, np.ndarray) else x, nest)
