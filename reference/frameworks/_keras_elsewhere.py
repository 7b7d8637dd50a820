"""Keras, on JAX or on torch. It runs eagerly, and takes the cases that need no TensorFlow."""

from __future__ import annotations

from importlib import import_module
from typing import TYPE_CHECKING, Any, Callable

import keras
import ml_dtypes

from reference.case import Case, Stepper
from reference.drivers.flow import Flow
from reference.drivers.optimizers import KerasStepper
from reference.drivers.schedulers import KerasCallback, keras_schedule
from reference.optimizers.keras import KerasAdapter

if TYPE_CHECKING:
    from reference.case import Arrays

BACKEND = keras.backend.backend()
VERSION = f"{keras.__version__}+{BACKEND}"
BFLOAT16 = ml_dtypes.bfloat16


def configure(threads: int) -> None:
    if BACKEND == "torch":
        import_module("torch").set_num_threads(threads)


class _Flow(Flow):
    def run(self, inputs: Arrays) -> object:
        given = {name: keras.ops.convert_to_tensor(x, x.dtype.name) for name, x in inputs.items()}
        return keras.tree.map_structure(keras.ops.convert_to_numpy, self.function()(given))


class _Optimizer(KerasStepper):
    def state(self) -> dict[str, Any]:
        """These backends count in int32, where TensorFlow's counts in int64."""
        state = super().state()
        counters = [name for name in state if name.startswith(("iteration/", "step_counter/"))]
        return {**state, **{name: state[name].astype("int64") for name in counters}}


def _on_the_backend(build: Callable[[Case], Stepper]) -> Callable[[Case], Stepper]:
    def built(case: Case) -> Stepper:
        if BACKEND == "jax":
            import_module("jax").config.update("jax_enable_x64", case.dtype == "float64")
        stepper = build(case)
        stepper.mode = f"eager, on {BACKEND}"
        return stepper

    return built


STEPPERS: dict[str, Any] = {
    "flow": _on_the_backend(lambda case: _Flow(case, keras.ops)),
    "keras.optimizer": _on_the_backend(lambda case: _Optimizer(case, keras, KerasAdapter)),
    "keras.schedule": _on_the_backend(lambda case: keras_schedule(case, keras)),
    "keras.callback": _on_the_backend(lambda case: KerasCallback(case, keras)),
}
