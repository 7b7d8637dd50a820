"""Tensors that were computed at once from variables.

Such a tensor has its value, as in TensorFlow 2. It also has a **recipe**, a node that computes it
again, so that ``minimize(loss)`` and a session can take it as they would in TensorFlow 1.
"""

import operator
from collections.abc import Callable, Iterator, Mapping
from contextvars import ContextVar
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from impl.flow import arithmetic
from impl.flow.arithmetic import Operator
from impl.flow.structures import is_plain
from impl.flow.values import Value
from impl.graph import modes
from impl.graph.nodes import Node, building
from impl.graph.operand import Operand
from impl.graph.tape import Reads, Tensor, serials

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

    def __init__(self, dtype: Any, reason: str) -> None:
        super().__init__(None, (), dtype)
        self.reason = reason

    def prepare(self, run: Any) -> None:
        raise ValueError(f"a tensor cannot be run again: {self.reason}. {NEEDS_GRAPH_MODE}")


class _Recipes:
    """Keeps count of what recipes hold."""

    def __init__(self) -> None:
        self.bytes = 0

    def limited(self, node: Any) -> Any:
        self.bytes += _NODE_BYTES + sum(x.nbytes for x in node.inputs if isinstance(x, np.ndarray))
        sizes = [x.recipe_size for x in node.inputs if hasattr(x, "recipe_size")]
        depth = 1 + max((depth for depth, _ in sizes), default=0)
        oldest = min((oldest for _, oldest in sizes), default=self.bytes)
        if depth > _DEEP and self.bytes - oldest > _MOST_BYTES:
            return NoRecipe(node.dtype, "it came of too many eager ops for all of them to be kept")
        node.recipe_size = depth, oldest
        return node


recipes = _Recipes()


class HasValue(Operand):
    """What Python can do with a tensor or a variable, in eager execution."""

    def numpy(self) -> Any:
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

    def __iter__(self) -> Iterator[Any]:
        return (self[i] for i in range(len(self)))

    def __format__(self, spec: str) -> str:
        return format(np.asarray(self)[()], spec)

    def _now(self) -> Any:
        """Its value, for Python to decide something by. While a graph is built, that raises."""
        return np.asarray(self._used())


class EagerTensor(HasValue, Tensor):
    recipe: Node

    def _used(self) -> Operand:
        return self.recipe if modes.deferring() else self

    def _as_input(self) -> Node:
        return self.recipe

    def _as(self, dtype: np.dtype[Any]) -> "EagerTensor":
        tensor = EagerTensor(arithmetic.converted(self.number, dtype))
        tensor.recipe = NoRecipe(dtype, _DECIDED)
        return tensor

    def _operate(self, op: Operator, x: Any, y: Any) -> Any:
        a, b = map(_as_number, (x, y))
        if is_plain(a) and is_plain(b) and not any(isinstance(v, Value) for v in (a, b)):
            # In TensorFlow it is still Python's number, and neither side is a tensor.
            return decided(getattr(operator, f"__{op.name}__")(a, b))
        return super()._operate(op, x, y)

    def __float__(self) -> float:
        return super().__float__() if self.number is None else float(self.number)

    def __neg__(self) -> Any:
        return super().__neg__() if self.number is None else decided(-self.number)

    def __abs__(self) -> Any:
        return super().__abs__() if self.number is None else decided(abs(self.number))

    def _records(self) -> bool:
        return open_tape.get() is not None

    def _result(self, function: Callable[..., Any], inputs: tuple[Any, ...], dtype: Any) -> Any:
        result = super()._result(function, inputs, dtype)
        with building(None):
            result.recipe = recipes.limited(self.recipe._result(function, inputs, dtype))
        return result

    def eval(self, feed_dict: Mapping[Any, Any] | None = None, session: Any = None) -> Any:
        """Compute it again, from the variables as they are now."""
        return self.recipe.eval(feed_dict)

    def __repr__(self) -> str:
        return f"Tensor({self.array!r})"


def _as_number(value: Any) -> Any:
    """The Python number that it stands for, if any."""
    stands_for_one = isinstance(value, EagerTensor) and value.number is not None
    return value.number if stands_for_one else value


_DECIDED = "it comes from a branch or a loop that has run eagerly, on a variable's value"


def decided(leaf: Any) -> Any:
    """A result of control flow that a variable's value has steered. It might differ next time."""
    if isinstance(leaf, EagerTensor):
        tensor = EagerTensor(leaf.array, leaf.source, leaf.function, leaf.inputs)
        tensor.serial, tensor.number = leaf.serial, leaf.number
    else:
        tensor = EagerTensor(np.asarray(arithmetic.with_default_dtype(leaf)))
        tensor.number = leaf if arithmetic.is_number(leaf) else None
    tensor.recipe = no_recipe(tensor.dtype)
    return tensor


def no_recipe(dtype: Any) -> NoRecipe:
    return NoRecipe(dtype, _DECIDED)
