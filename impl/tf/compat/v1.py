"""``tf.compat.v1``: all of `impl.tf`, with TensorFlow 1's form of the ops that had another."""

from typing import Any

from optree import tree_leaves

from impl.flow.branches import Branch
from impl.flow.errors import callable_body
from impl.flow.forms import Function
from impl.flow.jitted import python_of
from impl.flow.structures import Nest
from impl.flow.values import FromNumPy
from impl.graph import control
from impl.graph.nodes import Node
from impl.graph.operand import TensorLike, apply, as_operand, matched
from impl.operands import Array
from impl.tf import branches, loops, ops
from impl.tf.errors import InvalidArgumentError


def __getattr__(name: str) -> Any:
    import impl.tf

    if name not in impl.tf.__all__:
        raise AttributeError(f"impl.tf.compat.v1 has no {name}")
    return getattr(impl.tf, name)


def _rows(mask: Array, x: Array, y: Array) -> Array:
    if x.shape != y.shape or mask.shape not in (x.shape, x.shape[:1], ()):
        raise InvalidArgumentError(
            f"where takes x and y of one shape, and a condition for each element or each row, "
            f"not the shapes {mask.shape}, {x.shape} and {y.shape}"
        )
    return mask.reshape(mask.shape + (1,) * (x.ndim - mask.ndim))


def where(condition: object, x: object, y: object, name: str | None = None) -> TensorLike:
    """Nothing broadcasts, and a vector as the condition chooses whole rows."""
    x, y = matched(x, y)
    mask = apply(_rows, as_operand(condition), ops.stop_gradient(x), ops.stop_gradient(y))
    if isinstance(mask, Node):
        # Of x and y it takes only the shapes.
        mask.needs = mask.inputs[:1]
    return ops.where(mask, x, y)


def cond(
    pred: object,
    true_fn: Branch | None = None,
    false_fn: Branch | None = None,
    strict: bool = False,
    name: str | None = None,
) -> Nest:
    """Eagerly, a list or tuple of one result is unpacked, unless ``strict`` is set."""
    result = branches.cond(pred, true_fn, false_fn)
    is_lone = isinstance(result, list | tuple) and len(result) == 1
    return result[0] if is_lone and not (strict or control.is_built(pred, FromNumPy)) else result


def while_loop(
    cond: Function,
    body: Function,
    loop_vars: Nest,
    shape_invariants: Nest = None,
    parallel_iterations: int = 10,
    back_prop: bool = True,
    swap_memory: bool = False,
    name: str | None = None,
    maximum_iterations: object = None,
    return_same_structure: bool = False,
) -> Nest:
    """A lone value is unpacked, unless ``return_same_structure`` is set. Eagerly, that is only if
    the body has returned it so, or there is a ``maximum_iterations``."""
    unpacks = maximum_iterations is not None or control.is_built(loop_vars, FromNumPy)

    def noting(*state: Nest) -> Nest:
        nonlocal unpacks
        new = python_of(callable_body("body", body))(*state)
        unpacks = unpacks or not isinstance(new, list | tuple)
        return new

    is_lone = len(tree_leaves(loop_vars)) == 1 and not return_same_structure
    options = shape_invariants, parallel_iterations, back_prop, swap_memory, maximum_iterations
    last = loops.while_loop(cond, noting if is_lone else body, loop_vars, *options)
    return tree_leaves(last)[0] if is_lone and unpacks else last
