"""What the drivers ask of a framework's objects, and of `impl`'s in their place.

Python 3.7 has no `Protocol`, so import this module only under ``TYPE_CHECKING``.
"""

from __future__ import annotations

from typing import Any, Callable, Protocol


class Tensor(Protocol):
    """An array or a framework's tensor, with a value or as a node of a graph."""

    @property
    def dtype(self) -> object: ...
    def __getitem__(self, index: object) -> Tensor: ...
    def __neg__(self) -> Tensor: ...
    def __add__(self, other: Tensor | float) -> Tensor: ...
    def __sub__(self, other: Tensor | float) -> Tensor: ...
    def __mul__(self, other: Tensor | float) -> Tensor: ...
    def __truediv__(self, other: Tensor | float) -> Tensor: ...
    def __pow__(self, other: Tensor | float) -> Tensor: ...
    def __matmul__(self, other: Tensor) -> Tensor: ...
    def __lt__(self, other: Tensor | float) -> Tensor: ...
    def __le__(self, other: Tensor | float) -> Tensor: ...
    def __gt__(self, other: Tensor | float) -> Tensor: ...


class Scheduler(Protocol):
    """torch's or Paddle's."""

    def step(self, epoch: float = ...) -> None: ...


class Inputs(Protocol):
    """What a call in `reference.drivers.calls` is made with."""

    #: Of the shapes [1, 3], [4, 3] and [0, 3], and one with many rows.
    x: Tensor
    xs: Tensor
    none: Tensor
    long: Tensor
    #: Counts, and two predicates of them.
    n: Tensor
    p: Tensor
    q: Tensor
    dialect: str
    combine_mode: str
    #: Marks a function that `impl` may be given jitted.
    fast: Callable[[Callable[..., object]], object]
    #: Makes a switch for each element.
    each: Callable[..., object]
    #: TensorFlow's ``raw_ops``.
    raw: Any
