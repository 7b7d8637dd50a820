"""Operands that are computed later, and the blocks that hold them."""

from collections.abc import Iterable, Sequence
from contextlib import AbstractContextManager
from contextvars import ContextVar
from typing import Any, TypeAlias, TypeVar

import numpy as np
from numpy.typing import DTypeLike

from impl.errors import REFUSALS
from impl.flow.arithmetic import DType
from impl.graph import kernels
from impl.graph.autodiff import Function
from impl.graph.executor import Compute, FeedDict, Op, Run, evaluate
from impl.graph.modes import open_block, setting
from impl.graph.operand import Operand, computed
from impl.graph.tape import reached
from impl.operands import Array

#: Nodes that run in turn, all or none.
Block: TypeAlias = list["Node"]
#: A shape in which None or −1 stands for any length. None stands for any shape.
ShapePattern: TypeAlias = Sequence[int | None] | None

N = TypeVar("N", bound="Node")

_effects: ContextVar[list["Node"] | None] = ContextVar("effects", default=None)


def with_effect(node: N) -> N:
    """Note a node that changes something, for `noting_effects`."""
    noted = _effects.get()
    if noted is not None:
        noted.append(node)
    return node


def noting_effects(noted: list["Node"]) -> AbstractContextManager[object]:
    """The nodes with effects that are made inside are added to ``noted``."""
    return setting(_effects, noted)


def building(block: Block | None) -> AbstractContextManager[object]:
    """The nodes that are made inside belong to ``block``."""
    return setting(open_block, block)


class Node(Op, Operand):
    """An op that is an operand too. One with no dtype is for its effect, or has several values."""

    RANK: float = 2
    #: What a gradient flows on to, beside the inputs.
    assigned: tuple["Node", ...] = ()
    #: Whether it only computes.
    is_pure = False
    #: For the recipe of an eager tensor: see `impl.graph.eager`.
    recipe_size: tuple[int, int] | None = None

    def __init__(
        self, compute: Compute | None, inputs: Sequence[object] = (), dtype: DType | None = None
    ) -> None:
        Op.__init__(self, compute, inputs)
        #: What its gradient goes to.
        self.differentiable = self.inputs
        self.dtype = dtype
        block = self._block() if compute else None
        self.in_block = block is not None
        if block is not None:
            block.append(self)

    @property
    def passes_gradient(self) -> bool:
        return not self.stop_gradient and (self.dtype is None or self.dtype.kind == "f")

    def _block(self) -> Block | None:
        return open_block.get()

    @classmethod
    def _node(
        cls, compute: Compute | None, inputs: Sequence[object], dtype: DType | None = None
    ) -> "Node":
        """A node of this dialect."""
        return Node(compute, inputs, dtype)

    def _result(self, function: Function, inputs: tuple[object, ...], dtype: DType) -> "Node":
        node = self._node(lambda _, *values: computed(function, values, dtype), inputs, dtype)
        node.stop_gradient = not kernels.passes_gradient(function)
        node.is_pure = True
        node.function = function
        return node

    def eval(self, feed_dict: FeedDict | None = None, session: object = None) -> Any:
        """Compute it, and all that it needs."""
        return evaluate(self, feed_dict or {})

    def run(self, feed_dict: FeedDict | None = None, session: object = None) -> None:
        """As `eval`, for its effect."""
        self.eval(feed_dict)

    def __bool__(self) -> bool:
        raise TypeError(
            "a graph tensor has no value until it is run, so Python cannot branch on it"
        )

    def __array__(self, dtype: DTypeLike | None = None, copy: bool | None = None) -> Array:
        raise TypeError("a graph tensor has no value until it is run")

    def __repr__(self) -> str:
        return f"<{self.name} of dtype {self.dtype}>" if self.dtype else "<an op>"


def only_nodes(values: Iterable[object]) -> list[Node]:
    return [x for x in values if isinstance(x, Node)]


def gradient_path(ends: Iterable[object]) -> list[Node]:
    """The nodes that a gradient of the ends can reach, in any run."""

    def onward(node: Node) -> list[Node]:
        return only_nodes((*node.differentiable, *node.assigned)) if node.passes_gradient else []

    return reached(only_nodes(ends), onward)


def constant_value(end: Node) -> object:
    """Its value, if ops of the graph or body that is being built make it of constants; or None."""
    nodes = reached([end], lambda node: only_nodes(node.inputs))
    block = open_block.get()
    if block is not None and not set(nodes) <= set(block):
        return None
    if not all(node.is_pure for node in nodes):
        return None
    run = Run({})
    try:
        run.execute(nodes)
    except REFUSALS:
        return None
    return run.value(end)


class Constant(Node):
    is_pure = True

    def __init__(self, array: Array) -> None:
        super().__init__(lambda _: array, (), array.dtype)
        self.shape = array.shape


class Feed(Node):
    """A value that each run is given."""

    is_feed = True

    def __init__(self, dtype: DTypeLike, shape: ShapePattern, name: str) -> None:
        super().__init__(None, (), np.dtype(dtype))
        self.shape = None if shape is None else tuple(shape)
        self.name = name

    def prepare(self, run: Run) -> None:
        run.value(self)

    def checked(self, value: object) -> Array:
        array = np.asarray(value)
        signed_to_unsigned = array.dtype.kind == "i" and self.dtype.kind == "u"
        if not (signed_to_unsigned or np.can_cast(array.dtype, self.dtype, "same_kind")):
            raise TypeError(f"{self.name!r} has dtype {self.dtype}, but was fed {array.dtype}")
        if not fits(array.shape, self.shape):
            raise ValueError(f"{self.name!r} has shape {self.shape}, but was fed {array.shape}")
        if self.dtype.kind in "iu" and (array.astype(self.dtype) != array).any():
            raise ValueError(f"{self.name!r} was fed a number that {self.dtype} cannot hold")
        return array.astype(self.dtype)

    def _why_no_value(self) -> str:
        return f"{self.name!r} must be fed"


def fits(shape: tuple[int, ...], pattern: ShapePattern) -> bool:
    if pattern is None:
        return True
    return len(shape) == len(pattern) and all(
        wanted in (None, -1, length) for length, wanted in zip(shape, pattern, strict=True)
    )
