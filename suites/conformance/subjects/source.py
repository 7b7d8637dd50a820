"""Programs as source, with `impl`'s dialects under the frameworks' names."""

from typing import Any

import numpy as np

import impl
from impl.flow.values import TorchValue
from reference.case import Case
from reference.drivers import source


def _jitted(function: Any) -> Any:
    import numba

    return numba.njit(function)


def _tensor(value: Any, dtype: str) -> Any:
    """torch's and Paddle's dialects have no call of their own that makes one."""
    return TorchValue.of(np.array(value, dtype))


def _parameter(values: Any, name: str = "w", dtype: str = "float32") -> impl.Variable:
    return impl.Variable(np.array(values, dtype), name)


def _step(optimizer: Any, *grads: Any) -> None:
    optimizer.step(grads)


def _descend(optimizer: Any, function: Any) -> Any:
    def closure() -> tuple[Any, list[Any]]:
        loss, *grads = function(*(w.copy() for w in optimizer.param_groups[0]["params"]))
        return loss, grads

    return optimizer.step(closure)


def _curve(scheduler: Any, epochs: Any, after: int = 0) -> Any:
    for _ in range(after):
        scheduler.step()
    return scheduler.curve(epochs)


class Source(source.Source):
    def __init__(self, case: Case) -> None:
        super().__init__(
            case,
            tf=impl.tf,
            keras=impl.keras,
            torch=impl.torch,
            paddle=impl.paddle,
            fluid=impl.paddle.fluid,
            static=impl.paddle.static,
            tensor=_tensor,
            fast=_jitted,
            parameter=_parameter,
            step=_step,
            descend=_descend,
            stepped=_curve,
            jumped=_curve,
        )

    def run(self) -> Any:
        # NumPy warns where the frameworks do not.
        with np.errstate(all="ignore"):
            return super().run()
