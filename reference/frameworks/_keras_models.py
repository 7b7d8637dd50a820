"""The models of `reference.drivers.models`, from Keras's own ops, losses and optimizers."""

from __future__ import annotations

from typing import Any

import keras
import numpy as np
import tensorflow as tf
from keras import ops

from reference.case import Case
from reference.drivers.models import Rebuilt, weight_names


def _sliding(op: dict[str, Any]) -> dict[str, Any]:
    return dict(strides=(op["StrideH"], op["StrideW"]), padding=("same", "valid")[op["Padding"]])


def _dilated(op: dict[str, Any]) -> dict[str, Any]:
    return dict(
        _sliding(op), dilation_rate=(op.get("DilationHFactor", 1), op.get("DilationWFactor", 1))
    )


def _biased(x: Any, bias: Any) -> Any:
    return x if bias is None else x + bias


def _dense(op: dict[str, Any], x: Any, w: Any, b: Any) -> Any:
    rows = ops.reshape(x, (-1, w.shape[1])) @ ops.transpose(w)
    return _biased(ops.reshape(rows, (len(x), *op["shape"])), b)


def _depthwise(op: dict[str, Any], x: Any, w: Any, b: Any) -> Any:
    kernel = ops.reshape(w, (*w.shape[1:3], x.shape[3], -1))
    return _biased(ops.depthwise_conv(x, kernel, **_dilated(op)), b)


def _pool(function: Any) -> Any:
    return lambda op, x: function(x, (op["FilterHeight"], op["FilterWidth"]), **_sliding(op))


class KerasModel(Rebuilt):
    layers = {  # noqa: RUF012
        "FULLY_CONNECTED": _dense,
        "CONV_2D": lambda op, x, w, b: _biased(
            ops.conv(x, ops.transpose(w, (1, 2, 3, 0)), **_dilated(op)), b
        ),
        "DEPTHWISE_CONV_2D": _depthwise,
        "MAX_POOL_2D": _pool(ops.max_pool),
        "AVERAGE_POOL_2D": _pool(ops.average_pool),
        "RESHAPE": lambda op, x, _: ops.reshape(x, (len(x), *op["shape"])),
        "SOFTMAX": lambda op, x: ops.softmax(x * op["Beta"]),
        "RELU": lambda op, x: ops.relu(x),
        "RELU6": lambda op, x: ops.relu6(x),
        "ADD": lambda op, x, y: ops.add(x, y),
        "MUL": lambda op, x, y: ops.multiply(x, y),
        "MEAN": lambda op, x, axes: ops.mean(x, axes.tolist(), op["KeepDims"]),
        "PAD": lambda op, x, widths: ops.pad(x, widths.tolist()),
    }

    def __init__(self, case: Case) -> None:
        super().__init__(case)
        self.variables = {name: tf.Variable(case.start[name]) for name in weight_names(case)}
        adam = zip(("beta_1", "beta_2", "epsilon"), self.info.get("adam_opt", ()))
        kind = keras.optimizers.Adam if self.info["opt"] == "adam" else keras.optimizers.SGD
        self.optimizer = kind(self.info["learning_rate"], **dict(adam))
        # onert checks a model as it loads, and eager ops check nothing until they run.
        shapes = case.args["shape"], case.args["model"][-1]["shape"]
        x, y = (tf.zeros((2, *shape)) for shape in shapes)
        self.batch(x, y, train=False)

    def batch(self, x: Any, y: Any, train: bool) -> float:
        try:
            return self._batch(x, y, train)
        except tf.errors.InvalidArgumentError as error:
            # It stands in for onert, which has one kind of error.
            raise ValueError(error.message) from None

    def _batch(self, x: Any, y: Any, train: bool) -> float:
        reduction = self.info["reduction_type"]
        with tf.GradientTape() as tape:
            output, logits = self.forward(
                {**self.case.start, **self.variables, "x": tf.constant(x)}
            )
            if self.info["loss"] == "mean_squared_error":
                loss = keras.losses.MeanSquaredError(reduction)(y, output)
            else:
                kind = keras.losses.CategoricalCrossentropy
                if np.asarray(y).dtype.kind == "i":
                    kind = keras.losses.SparseCategoricalCrossentropy
                loss = kind(logits is None, reduction=reduction)(y, output)
        trained = [
            self.variables[k] for k in weight_names(self.case, self.info["num_of_trainable_ops"])
        ]
        if train and trained:
            self.optimizer.apply_gradients(zip(tape.gradient(loss, trained), trained))
        return float(loss)

    def weights(self) -> dict[str, Any]:
        return dict(self.variables)
