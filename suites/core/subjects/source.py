"""Programs as source, with `impl`'s dialects under the frameworks' names."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any
from unittest.mock import Mock, patch

import numpy as np

import impl
from impl.engine.backends import is_compiled
from impl.flow import loops
from impl.flow.values import TorchValue
from reference.case import Case
from reference.drivers import source
from suites.core.subjects.forms import SLOW_PATHS, forbidding


def _jitted(function: Any) -> Any:
    import numba

    return numba.njit(function)


@contextmanager
def _only_compiled() -> Iterator[None]:
    """Else a loop that falls back to Python would pass for a compiled one."""
    refuse = Mock(side_effect=AssertionError("the loop ran in Python"))
    with patch.multiple(loops, scan=refuse, while_loop=refuse), forbidding(*SLOW_PATHS):
        yield


def _require_replay(optimizer: Any) -> None:
    """Else the plain step would pass for the replayed one, which is the one that is timed."""
    if is_compiled() and not optimizer._replays._taken:
        raise AssertionError("no recorded step was taken")


@contextmanager
def _new_default_graph() -> Iterator[None]:
    impl.tf.reset_default_graph()
    try:
        yield
    finally:
        impl.tf.reset_default_graph()


@contextmanager
def _eager_disabled() -> Iterator[None]:
    impl.tf.disable_eager_execution()
    try:
        with _new_default_graph():
            yield
    finally:
        impl.tf.enable_eager_execution()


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
            optax=impl.optax,
            transformers=impl.transformers,
            array=np.asarray,
            fluid=impl.paddle.fluid,
            static=impl.paddle.static,
            tensor=_tensor,
            fast=_jitted,
            only_compiled=_only_compiled,
            require_replay=_require_replay,
            tensorflow_1=_new_default_graph,
            eager_disabled=_eager_disabled,
            parameter=_parameter,
            shared=lambda array: array,
            floats=lambda w: np.array(w, float),
            step=_step,
            descend=_descend,
            stepped=_curve,
            jumped=_curve,
        )

    def run(self) -> Any:
        # NumPy warns where the frameworks do not.
        with np.errstate(all="ignore"):
            return super().run()
