"""Keras, on TensorFlow."""

from __future__ import annotations

from typing import Any

import keras
import tensorflow as tf

from reference.adapters import subclasses, tensorflow
from reference.adapters.keras_models import KerasModel
from reference.case import Case
from reference.drivers.optimizers import KerasOptimizer
from reference.drivers.schedulers import KerasCallback, keras_schedule

VERSION = keras.__version__
BFLOAT16 = tensorflow.BFLOAT16

configure = tensorflow.configure


def inventory() -> list[str]:
    optimizers, schedules = keras.optimizers, keras.optimizers.schedules
    callbacks = subclasses("keras.callbacks", keras.callbacks, keras.callbacks.Callback)
    return [
        *subclasses("keras.optimizers", optimizers, optimizers.Optimizer),
        *subclasses("keras.optimizers.schedules", schedules, schedules.LearningRateSchedule),
        *(name for name in callbacks if "LR" in name or "LearningRate" in name),
    ]


class Optimizer(KerasOptimizer):
    """Inside ``tf.function``, as in ``fit``. Tracing does not repay itself for a few steps."""

    def __init__(self, case: Case) -> None:
        super().__init__(
            case, keras, lambda x, name: keras.Variable(x, dtype=x.dtype.name, name=name)
        )
        self.run = self._run
        if case.op.endswith(".ScheduleFreeAdamW") and not case.args.get("$as_is"):
            self._copy_on_write()
        elif case.steps > 10:
            self.run, self.mode = tf.function(self._run, autograph=False), "tf.function"

    def _copy_on_write(self) -> None:
        """Let a slot's ``value``, once read, keep its value, as it does on JAX."""
        subtract = self.optimizer.assign_sub

        def assign_sub(slot: Any, value: Any) -> None:
            slot._value = tf.Variable(slot.value)
            subtract(slot, value)

        self.optimizer.assign_sub, self.mode = assign_sub, "eager, slots copied on write"

    def _run(self, grads: list[Any]) -> None:
        self.optimizer.apply_gradients(zip(grads, self.params))

    def apply(self, grads: list[tuple[Any, Any] | None]) -> None:
        self.run(
            [g and tensorflow.gradient(g[0], g[1], w.shape) for g, w in zip(grads, self.params)]
        )


def _parameter(values: Any, name: str = "w", dtype: str = "float32") -> Any:
    return keras.Variable(tf.constant(values, dtype), dtype=dtype, name=name)


STEPPERS: dict[str, Any] = {
    "onert.session": KerasModel,
    "flow": lambda case: tensorflow.TracedFlow(case, keras.ops),
    "source": lambda case: tensorflow.Program(case, keras=keras, parameter=_parameter),
    "keras.optimizer": Optimizer,
    "keras.schedule": lambda case: keras_schedule(case, keras),
    "keras.callback": lambda case: KerasCallback(case, keras),
}
