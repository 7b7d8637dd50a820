"""Keras, on TensorFlow."""

from __future__ import annotations

from functools import partial
from typing import Any

import keras
import numpy as np
import tensorflow as tf

from reference.case import Case, resolve
from reference.drivers.optimizers import KerasStepper
from reference.drivers.schedulers import KerasCallback, keras_schedule
from reference.frameworks import subclasses, tensorflow
from reference.frameworks._keras_models import KerasModel
from reference.optimizers.keras import KerasAdapter
from reference.workload import OF_A_CASE, Contender, Workload, of_optimizer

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


class Optimizer(KerasStepper):
    """Inside ``tf.function``, as in ``fit``. Tracing does not repay itself for a few steps."""

    adapter: KerasAdapter

    def __init__(self, case: Case) -> None:
        super().__init__(case, keras, KerasAdapter)
        optimizer = self.adapter.optimizer
        is_schedule_free = isinstance(optimizer, getattr(keras.optimizers, "ScheduleFreeAdamW", ()))
        if is_schedule_free and not case.args.get("$as_is"):
            self._copy_on_write(optimizer)
        elif case.steps > 10:
            self.adapter.apply = tf.function(self.adapter.apply, autograph=False)
            self.mode = "tf.function"

    def _copy_on_write(self, optimizer: keras.optimizers.Optimizer) -> None:
        """Let a slot's ``value``, once read, keep its value, as it does on JAX."""
        subtract = optimizer.assign_sub

        def assign_sub(slot: keras.Variable, value: tf.Tensor) -> None:
            slot._value = tf.Variable(slot.value)
            subtract(slot, value)

        optimizer.assign_sub, self.mode = assign_sub, "eager, slots copied on write"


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


def _timed_optimizer(workload: Workload, mode: str) -> Contender:
    adapter = KerasAdapter(workload.setup(), resolve(keras, workload.op))
    grads = [tf.Variable(values) for values in workload.grads()]

    def step() -> None:
        adapter.apply([grad.value() for grad in grads])

    return of_optimizer(workload, adapter, tensorflow.staged(step, mode))


def _timed_curve(workload: Workload, mode: str) -> Contender:
    schedule = resolve(keras, workload.op)(**workload.args)
    return tensorflow.of_result(workload, schedule, mode, np.arange(*workload.shapes[0]))


CONTENDERS: dict[str, Any] = {
    "keras.optimizer": _timed_optimizer,
    "keras.schedule": _timed_curve,
    OF_A_CASE: partial(tensorflow.timed_case, STEPPERS),
}
