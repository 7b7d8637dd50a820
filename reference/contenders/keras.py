"""Keras, on TensorFlow."""

from __future__ import annotations

import keras
import numpy as np
import tensorflow as tf

from reference.case import resolve
from reference.contenders.tensorflow import of_result, staged
from reference.workload import Contender, Workload


def optimizer(workload: Workload, mode: str) -> Contender:
    params = [keras.Variable(x) for x in workload.params()]
    grads = [tf.Variable(x) for x in workload.grads()]
    built = resolve(keras, workload.op)(**workload.args)
    built.build(params)

    def step() -> None:
        built.apply([g.value() for g in grads], params)

    return Contender(workload, staged(step, mode), params[-1].numpy)


def curve(workload: Workload, mode: str) -> Contender:
    schedule = resolve(keras, workload.op)(**workload.args)
    return of_result(workload, schedule, mode, np.arange(*workload.shapes[0]))


CONTENDERS = {"keras.optimizer": optimizer, "keras.schedule": curve}
