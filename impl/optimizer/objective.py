"""A closure over several parameters, seen as a function of one flat vector."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from impl.arguments import number
from impl.engine import Batch, complete, sparse
from impl.engine.checks import checked, gradient
from impl.operands import Array, IndexedSlices
from impl.rules.descent import gradient_descent


class Objective:
    """``closure`` returns the loss and a list of gradients, in which None stands for zeros.

    Use it in a ``with``: if anything fails inside, the parameters go back to where they were.
    """

    def __init__(
        self, params: Sequence[Array], closure: Callable[[], tuple[Any, list[Any]]]
    ) -> None:
        self.params, self.closure = params, closure
        tensors: list[tuple[Any, ...]] = [(w, w) for w in params]
        for i, w in enumerate(params):
            if w.itemsize == 2:
                raise TypeError(
                    f"parameter {i} has dtype {w.dtype}; L-BFGS needs float32 or float64"
                )
            if w.dtype != params[0].dtype:
                raise TypeError(
                    f"parameter {i} has dtype {w.dtype}, unlike parameter 0. "
                    "L-BFGS needs all parameters to have the same dtype"
                )
        checked([Batch(gradient_descent(lr=0.0), tensors, lambda i: [f"parameter {i}"] * 2)])
        self.start = np.concatenate([w.reshape(-1) for w in params])
        #: The closure's losses, as it gave them.
        self.losses: list[Any] = []

    def __enter__(self) -> "Objective":
        return self

    def __exit__(self, kind: object, *_: object) -> None:
        if kind is not None:
            complete(lambda: self.move(self.start))

    def move(self, x: Array) -> None:
        parts = np.split(x, np.cumsum([w.size for w in self.params])[:-1])
        for w, part in zip(self.params, parts, strict=True):
            w[...] = part.reshape(w.shape)

    def __call__(self, x: Array) -> tuple[float, Array]:
        self.move(x)
        loss, grads = self.closure()
        self.losses.append(loss)
        flat = []
        for i, (w, grad) in enumerate(zip(self.params, grads, strict=True)):
            names = (f"the gradient of parameter {i}", w, f"parameter {i}")
            if isinstance(grad, IndexedSlices):
                grad = sparse.densified(grad, *names)
            flat.append(gradient(np.zeros_like(w) if grad is None else grad, *names)[0].reshape(-1))
        return number("the loss", loss), np.concatenate(flat)

    def negated(self, x: Array) -> tuple[float, Array]:
        """The function whose minimum is this one's maximum."""
        loss, grad = self(x)
        return -loss, -grad
