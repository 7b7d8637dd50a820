"""Programs as source, with `impl`'s dialects under the frameworks' names."""

from types import SimpleNamespace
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


class Source(source.Source):
    def __init__(self, case: Case) -> None:
        super().__init__(
            case,
            tf=impl.tf,
            keras=impl.keras,
            torch=impl.torch,
            paddle=SimpleNamespace(static=impl.paddle.static),
            fluid=impl.paddle.fluid,
            static=impl.paddle.static,
            tensor=_tensor,
            fast=_jitted,
        )

    def run(self) -> Any:
        # NumPy warns where the frameworks do not.
        with np.errstate(all="ignore"):
            return super().run()
