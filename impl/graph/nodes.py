"""Operands that are computed later, and the blocks that hold them."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import DTypeLike

from impl.graph.operand import Operand, apply
from impl.graph.tape import serials
from impl.operands import Array, Variable

#: Nodes that run in turn, all or none.
Block: TypeAlias = list["Node"]

open_block: ContextVar[Block | None] = ContextVar("open_block", default=None)


_effects: ContextVar[list["Node"] | None] = ContextVar("effects", default=None)


def with_effect(node: Any) -> Any:
    """Note a node that changes something, for `effects`."""
    if (noted := _effects.get()) is not None:
        noted.append(node)
    return node


@contextmanager
def effects() -> Iterator[list["Node"]]:
    """The nodes with effects that are made inside."""
    noted: list[Node] = []
    token = _effects.set(noted)
    try:
        yield noted
    finally:
        _effects.reset(token)


@contextmanager
def building(block: Block | None) -> Iterator[None]:
    """The nodes that are made inside belong to ``block``."""
    token = open_block.set(block)
    try:
        yield
    finally:
        open_block.reset(token)


class Node(Operand):
    """``compute(run, *values of the inputs)`` gives its value. One with no dtype is for its effect,
    or holds several values. One with no ``compute`` is given its value from outside."""

    RANK = 2
    name = "an operand"
    #: What a gradient flows on to, beside the inputs.
    assigned: tuple[Any, ...] = ()
    #: Whether no gradient passes it, and whether it is one itself.
    stop_gradient = is_gradient = False

    def __init__(
        self, compute: Callable[..., Any] | None, inputs: Sequence[Any] = (), dtype: Any = None
    ) -> None:
        self.compute, self.inputs, self.serial = compute, tuple(inputs), next(serials)
        self.dtype = dtype
        block = self._block() if compute else None
        self.in_block = block is not None
        if block is not None:
            block.append(self)

    def _block(self) -> Block | None:
        return open_block.get()

    @classmethod
    def _node(cls, compute: Callable[..., Any], inputs: Sequence[Any], dtype: Any = None) -> Any:
        """A node of this dialect."""
        return Node(compute, inputs, dtype)

    def _result(self, function: Callable[..., Any], inputs: tuple[Any, ...], dtype: Any) -> Any:
        return self._node(lambda _, *values: apply(function, *values, dtype=dtype), inputs, dtype)

    def eval(self, feed_dict: Mapping[Any, Any] | None = None) -> Any:
        """Compute it, and all that it needs."""
        # The executor builds on this module.
        from impl.graph.executor import evaluate

        return evaluate(self, feed_dict or {})

    def run(self, feed_dict: Mapping[Any, Any] | None = None) -> None:
        """As `eval`, for its effect."""
        self.eval(feed_dict)

    def __bool__(self) -> bool:
        raise TypeError("an operand has no value until it is run, so Python cannot branch on it")

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> Array:
        raise TypeError("an operand has no value until it is run")

    def __repr__(self) -> str:
        return f"<{self.name} of dtype {self.dtype}>" if self.dtype else "<an op>"


class Feed(Node):
    """A value that each run is given. In its shape, None or −1 stands for any length."""

    def __init__(self, dtype: DTypeLike, shape: Sequence[int | None] | None, name: str) -> None:
        super().__init__(None, (), np.dtype(dtype))
        self.shape, self.name = None if shape is None else tuple(shape), name

    def checked(self, value: Any) -> Array:
        array = np.asarray(value)
        if not np.can_cast(array.dtype, self.dtype, "same_kind"):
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


class VariableNode(Variable, Node):
    """An `impl.Variable` that is an operand too. Each use reads the array as it is then."""

    dtype: Any = None
    shape: Any = None

    def __init__(self, array: Array, name: str, trainable: bool = True) -> None:
        Variable.__init__(self, array, name)
        Node.__init__(self, None, (), self.array.dtype)
        self.shape, self.trainable = self.array.shape, trainable and self.dtype.kind == "f"

    def read(self) -> Array:
        return self.array


def assignment(target: Node, value: Any) -> Any:
    """A node that gives ``target`` the value, and has that value itself."""
    if value.dtype != target.dtype:
        raise TypeError(f"{target.name!r} has dtype {target.dtype}, and cannot take {value.dtype}")
    return with_effect(target._node(lambda run, x: run.assign(target, x), [value], target.dtype))
