"""Nested tuples, lists and dicts. Their leaves are arrays, or anything else that has a dtype."""

from typing import Any, TypeAlias

import numpy as np
from optree import PyTreeSpec, tree_flatten, tree_leaves, tree_map, tree_paths

from impl.flow.arithmetic import is_number
from impl.flow.errors import DtypeError, LengthError, ShapeError, StructureError
from impl.flow.values import FromNumPy
from impl.operands import FLOAT32, FLOAT64

#: Whatever optree takes as a tree. Only the user's own code knows its structure.
Nest: TypeAlias = Any


def is_plain(leaf: object) -> bool:
    return isinstance(leaf, np.ndarray | np.generic) or is_number(leaf)


def _where(nest: Nest, position: int) -> str:
    return "".join(f"[{key!r}]" for key in tree_paths(nest)[position])


def _leaves_like(new: Nest, expected: PyTreeSpec) -> list[Nest]:
    """The leaves of ``new``, in the order of ``expected``; a LookupError if they do not pair up.

    The frameworks let a list stand for a tuple, and a plain tuple for a named one. optree's own
    ``flatten_up_to`` refuses both, so this pairs the children of each container that optree found.
    """
    container = expected.type
    if container and issubclass(container, dict):
        keys = expected.entries()
        if not isinstance(new, dict) or new.keys() != set(keys):
            raise LookupError
        children = [new[key] for key in keys]
    elif container and issubclass(container, (list, tuple)):
        if not isinstance(new, (list, tuple)) or len(new) != expected.num_children:
            raise LookupError
        fields = {x._fields for x in (new, container) if hasattr(x, "_fields")}
        if len(fields) > 1:
            raise LookupError
        children = list(new)
    else:
        leaves, structure = tree_flatten(new)
        if structure != expected:
            raise LookupError
        return list(leaves)
    pairs = zip(children, expected.children(), strict=True)
    return [leaf for child, structure in pairs for leaf in _leaves_like(child, structure)]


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
    leaves, structure = tree_flatten(new)
    models, expected = tree_flatten(old)
    if structure != expected:
        try:
            leaves = _leaves_like(new, expected)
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
        dtype = getattr(leaf, "dtype", type(leaf).__name__)
        if dtype != model.dtype:
            widened = isinstance(leaf, FromNumPy) and (dtype, model.dtype) == (FLOAT64, FLOAT32)
            if not (widened and shapes and any(map(_is_counter, models))):
                at = _where(old, i)
                raise DtypeError(
                    f"{new_name}{at} has dtype {dtype}, but {old_name}{at} has {model.dtype}"
                )
            # NumPy makes float64 of float32 plus a counter, which no framework does.
            leaves[i] = leaf.astype(model.dtype)
        if (
            shapes
            and leaf.shape != model.shape
            and _is_known(leaf.shape)
            and _is_known(model.shape)
        ):
            at = _where(old, i)
            raise ShapeError(
                f"{new_name}{at} has shape {leaf.shape}, but {old_name}{at} has {model.shape}"
            )
    return expected.unflatten(leaves)


def _is_counter(leaf: object) -> bool:
    return type(leaf) is int or (hasattr(leaf, "dtype") and leaf.dtype.kind == "i")


def _is_known(shape: tuple[int | None, ...] | None) -> bool:
    return shape is not None and None not in shape and -1 not in shape


def _outline(structure: PyTreeSpec) -> str:
    return str(structure).removeprefix("PyTreeSpec(").removesuffix(")")


def length_of(xs: Nest, name: str, axis: int = 0) -> int:
    """The length that all of the leaves have."""
    shapes = [leaf.shape for leaf in tree_leaves(xs)]
    if not shapes:
        raise LengthError(f"{name} has no arrays")
    if any(not -len(shape) <= axis < len(shape) for shape in shapes):
        raise LengthError(f"{name} must have an axis {axis}, but has the shapes {shapes}")
    lengths = {shape[axis] for shape in shapes}
    if len(lengths) > 1:
        raise LengthError(f"the arrays of {name} differ in length: {sorted(lengths)}")
    return int(lengths.pop())


def copies(nest: Nest) -> Nest:
    """The nest with a copy of each array, since a body may write to its arguments."""
    return tree_map(lambda x: x.copy() if isinstance(x, np.ndarray) else x, nest)
