"""Operands that are computed later, and the blocks that hold them."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import AbstractContextManager
from contextvars import ContextVar
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import DTypeLike

from impl.flow.values import bare
from impl.graph import kernels
from impl.graph.modes import in_graph_mode, open_block, setting
from impl.graph.operand import Operand, computed
from impl.graph.tape import reached, serials
from impl.operands import Array

#: Nodes that run in turn, all or none.
Block: TypeAlias = list["Node"]

_effects: ContextVar[list["Node"] | None] = ContextVar("effects", default=None)


def with_effect(node: Any) -> Any:
    """Note a node that changes something, for `effects`."""
    if (noted := _effects.get()) is not None:
        noted.append(node)
    return node


def effects() -> AbstractContextManager[Any]:
    """Gives a list of the nodes with effects that are made inside."""
    return setting(_effects, [])


def building(block: Block | None) -> AbstractContextManager[Any]:
    """The nodes that are made inside belong to ``block``."""
    return setting(open_block, block)


def as_input(value: Any) -> Any:
    return value._as_input() if isinstance(value, Operand) else bare(value)


class Node(Operand):
    """``compute(run, *values of the inputs)`` gives its value. One with no dtype is for its effect,
    or holds several values. One with no ``compute`` is given its value from outside."""

    RANK: float = 2
    name = "an operand"
    #: What a gradient flows on to, beside the inputs.
    assigned: tuple[Any, ...] = ()
    #: Whether no gradient passes it.
    stop_gradient = False
    #: Whether it only computes; and whether it is an assignment or a step, which has no value.
    is_pure = changes_state = False
    #: Whether it takes a gradient, and whether a body of it does.
    is_gradient = holds_gradient = False
    #: For a gradient: the assignments that its loss comes from.
    behind: Sequence["Node"] = ()
    #: What it applies to its inputs' values, if it does no more than that.
    function: Callable[..., Any] | None = None

    def __init__(
        self, compute: Callable[..., Any] | None, inputs: Sequence[Any] = (), dtype: Any = None
    ) -> None:
        self.compute, self.serial = compute, next(serials)
        self.inputs = tuple(map(as_input, inputs))
        #: What its value comes from. A result of control flow need not come from all of the inputs.
        self.needs = self.inputs
        #: What its gradient goes to.
        self.differentiable = self.inputs
        self.dtype = dtype
        #: TensorFlow 1 drops an op that no fetched value needs, even inside a body that runs.
        self.prunable = in_graph_mode()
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
        cls, compute: Callable[..., Any] | None, inputs: Sequence[Any], dtype: Any = None
    ) -> Any:
        """A node of this dialect."""
        return Node(compute, inputs, dtype)

    def _result(self, function: Callable[..., Any], inputs: tuple[Any, ...], dtype: Any) -> Any:
        node = self._node(lambda _, *values: computed(function, values, dtype), inputs, dtype)
        node.stop_gradient, node.is_pure = not kernels.passes_gradient(function), True
        node.function = function
        return node

    def prepare(self, run: Any) -> None:
        """Called before anything in a run that needs it. It raises if it cannot run."""

    def eval(self, feed_dict: Mapping[Any, Any] | None = None, session: Any = None) -> Any:
        """Compute it, and all that it needs."""
        # The executor builds on this module.
        from impl.graph.executor import evaluate

        return evaluate(self, feed_dict or {})

    def run(self, feed_dict: Mapping[Any, Any] | None = None, session: Any = None) -> None:
        """As `eval`, for its effect."""
        self.eval(feed_dict)

    def __bool__(self) -> bool:
        raise TypeError("an operand has no value until it is run, so Python cannot branch on it")

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> Array:
        raise TypeError("an operand has no value until it is run")

    def __repr__(self) -> str:
        return f"<{self.name} of dtype {self.dtype}>" if self.dtype else "<an op>"


def only_nodes(values: Iterable[Any]) -> list[Node]:
    return [x for x in values if isinstance(x, Node)]


def gradient_path(ends: Iterable[Any]) -> list[Node]:
    """The nodes that a gradient of the ends can reach, in any run."""

    def onward(node: Node) -> list[Node]:
        return only_nodes((*node.differentiable, *node.assigned)) if node.passes_gradient else []

    return reached(only_nodes(ends), onward)


class Constant(Node):
    def __init__(self, array: Array) -> None:
        super().__init__(lambda _: array, (), array.dtype)
        self.shape, self.is_pure = array.shape, True


class Feed(Node):
    """A value that each run is given. In its shape, None or −1 stands for any length."""

    def __init__(self, dtype: DTypeLike, shape: Sequence[int | None] | None, name: str) -> None:
        super().__init__(None, (), np.dtype(dtype))
        self.shape, self.name = None if shape is None else tuple(shape), name

    def prepare(self, run: Any) -> None:
        run.value(self)

    def checked(self, value: Any) -> Array:
        array = np.asarray(value)
        kinds = array.dtype.kind + self.dtype.kind
        if kinds != "iu" and not np.can_cast(array.dtype, self.dtype, "same_kind"):
            raise TypeError(f"{self.name!r} is fed {array.dtype}, but has dtype {self.dtype}")
        if not fits(array.shape, self.shape):
            raise ValueError(f"{self.name!r} is fed the shape {array.shape}, but has {self.shape}")
        if self.dtype.kind in "iu" and (array.astype(self.dtype) != array).any():
            raise ValueError(f"{self.name!r} is fed a number that {self.dtype} cannot hold")
        return array.astype(self.dtype)


def fits(shape: tuple[int, ...], pattern: Sequence[int | None] | None) -> bool:
    if pattern is None:
        return True
    return len(shape) == len(pattern) and all(
        wanted in (None, -1, length) for length, wanted in zip(shape, pattern, strict=True)
    )
