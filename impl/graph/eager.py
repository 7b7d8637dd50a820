"""Tensors that were computed at once from variables.

Such a tensor has its value, as in TensorFlow 2. It also has a **recipe**, a node that computes it
again, so that ``minimize(loss)`` and a session can take it as they would in TensorFlow 1.
"""

import operator
from collections.abc import Iterator
from contextvars import ContextVar
from dataclasses import dataclass, field
from typing import Any, NoReturn

import numpy as np

from impl.flow import arithmetic
from impl.flow.arithmetic import DType, Operator
from impl.flow.structures import is_plain
from impl.flow.values import Value
from impl.graph import modes
from impl.graph.autodiff import Function
from impl.graph.executor import FeedDict, Run
from impl.graph.nodes import Node, building
from impl.graph.operand import NumberOperand, Operand
from impl.graph.tape import Reads, Tensor, result_of, serials
from impl.operands import Array

NEEDS_GRAPH_MODE = (
    "To build it as a graph, call disable_eager_execution() first, or build it inside "
    "`with Graph().as_default()`"
)

#: A sum over an epoch's batches must not keep them all. So a recipe is dropped once it is deeper
#: than this, and more than this many bytes have gone into recipes since its oldest part.
_DEEP, _MOST_BYTES = 64, 16 << 20
_NODE_BYTES = 1000


@dataclass
class Tape:
    """What is recorded while the function that gives a loss is called."""

    reads: Reads = field(default_factory=Reads)
    #: The variables that were read, by the ids of their arrays.
    variables: dict[int, Any] = field(default_factory=dict)
    since: int = field(default_factory=lambda: next(serials))


open_tape: ContextVar[Tape | None] = ContextVar("open_tape", default=None)


class NoRecipe(Node):
    """Stands for a tensor that cannot be computed again."""

    def __init__(self, dtype: DType | None, reason: str) -> None:
        super().__init__(None, (), dtype)
        self.reason = reason

    def prepare(self, run: Run) -> None:
        self.refuse()

    def refuse(self) -> NoReturn:
        raise ValueError(f"this tensor cannot be computed again: {self.reason}. {NEEDS_GRAPH_MODE}")


def no_recipe(dtype: DType | None) -> NoRecipe:
    """For a result of control flow that a variable's value has steered."""
    return NoRecipe(
        dtype, "it comes from an eager branch or loop that depended on a variable's value"
    )


class _Recipes:
    """Keeps count of what recipes hold.

    A node's ``recipe_size`` is its depth, and what the count was when its oldest part was made.
    """

    def __init__(self) -> None:
        self.bytes = 0

    def limited(self, node: Node) -> Node:
        self.bytes += _NODE_BYTES + sum(x.nbytes for x in node.inputs if isinstance(x, np.ndarray))
        sizes = [x.recipe_size for x in node.inputs if isinstance(x, Node) and x.recipe_size]
        depth = 1 + max((depth for depth, _ in sizes), default=0)
        oldest = min((oldest for _, oldest in sizes), default=self.bytes)
        if depth > _DEEP and self.bytes - oldest > _MOST_BYTES:
            return NoRecipe(node.dtype, "it depends on too many eager ops to keep them all")
        node.recipe_size = depth, oldest
        return node


recipes = _Recipes()


class HasValue(Operand):
    """What Python can do with a tensor or a variable, in eager execution."""

    def numpy(self) -> Array | np.generic:
        """A copy of its value; a NumPy scalar if it has no axes."""
        return np.array(self)[()]

    @property
    def ndim(self) -> int:
        return len(self.shape)

    def __bool__(self) -> bool:
        return bool(self._now())

    def __float__(self) -> float:
        return float(self._now().item())

    def __int__(self) -> int:
        return int(self._now().item())

    def __index__(self) -> int:
        return int(self._now().__index__())

    def __len__(self) -> int:
        if not self.shape:
            raise TypeError("a tensor with no axes has no length")
        return int(self.shape[0])

    def __iter__(self) -> Iterator[Operand]:
        return (self[i] for i in range(len(self)))

    def __format__(self, spec: str) -> str:
        return format(np.asarray(self)[()], spec)

    def _now(self) -> Array:
        """Its value, for Python to decide something by. While a graph is built, that raises."""
        return np.asarray(self._used())


class EagerTensor(HasValue, Tensor):
    recipe: Node

    def _used(self) -> Operand:
        return self.recipe if modes.deferring() else self

    def _as_input(self) -> Node:
        return self.recipe

    def _result(
        self, function: Function, inputs: tuple[object, ...], dtype: DType
    ) -> "EagerTensor":
        is_taped = open_tape.get() is not None
        result = result_of(EagerTensor, function, inputs, dtype, record=is_taped)
        with building(None):
            result.recipe = recipes.limited(self.recipe._result(function, inputs, dtype))
        return result

    def eval(self, feed_dict: FeedDict | None = None, session: object = None) -> Any:
        """Compute it again, from the variables as they are now."""
        return self.recipe.eval(feed_dict)

    def __repr__(self) -> str:
        return f"Tensor({self.array!r})"


class EagerNumber(EagerTensor, NumberOperand):
    """A Python number that eager control flow has chosen by a variable's value.

    In TensorFlow it is still Python's number, so its arithmetic is Python's until it meets a
    tensor. It is a tensor here only so that a session refuses to take it for a constant.
    """

    def __init__(self, number: float) -> None:
        super().__init__(arithmetic.with_default_dtype(number))
        self.number = number

    def _as(self, dtype: DType) -> EagerTensor:
        return decided(arithmetic.converted(self.number, dtype))

    def _operate(self, op: Operator, x: object, y: object) -> object:
        sides = [side.number if isinstance(side, EagerNumber) else side for side in (x, y)]
        if all(is_plain(side) and not isinstance(side, Value) for side in sides):
            return decided(getattr(operator, f"__{op.name}__")(*sides))
        return super()._operate(op, x, y)

    def __float__(self) -> float:
        return float(self.number)

    def __neg__(self) -> EagerTensor:
        return decided(-self.number)

    def __abs__(self) -> EagerTensor:
        return decided(abs(self.number))


def decided(leaf: Any) -> EagerTensor:
    """A result of control flow that a variable's value has steered. It might differ next time."""
    tensor: EagerTensor
    if isinstance(leaf, EagerNumber):
        tensor = EagerNumber(leaf.number)
    elif isinstance(leaf, EagerTensor):
        tensor = EagerTensor(leaf.array, leaf.source, leaf.function, leaf.inputs)
        tensor.serial = leaf.serial
    elif arithmetic.is_number(leaf):
        tensor = EagerNumber(leaf)
    else:
        tensor = EagerTensor(arithmetic.with_default_dtype(leaf))
    tensor.recipe = no_recipe(tensor.dtype)
    return tensor
