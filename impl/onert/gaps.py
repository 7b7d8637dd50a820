"""What onert 0.1.0 rejects or computes differently, so that a device will diverge from `impl`."""

from collections.abc import Iterator
from typing import TYPE_CHECKING

import numpy as np

from impl.onert.info import (
    NNFW_TRAIN_LOSS_CATEGORICAL_CROSSENTROPY,
    NNFW_TRAIN_OPTIMIZER_ADAM,
    AdamOption,
    TrainInfo,
)
from impl.onert.operators import dilation, softmax_beta
from impl.onert.order import Use

if TYPE_CHECKING:
    from impl.onert.model import Model, Operator


def _forward(model: "Model", op: "Operator") -> str | None:
    if op.kind != "MEAN":
        return None
    x, y = model.shape_of(op.inputs[0])[1:], model.shape(op.output)[1:]
    # onert judges by the shapes, and not by the axes.
    fits = len(x) != 3 or len(y) == 3 or y in (x[2:], x[:2])
    if fits or (x[2] == 1 and y in ((x[0], 1), (x[1], 1))):
        return None
    return "drops axes of an image other than its height and width, or its channels"


def _backward(model: "Model", op: "Operator") -> str | None:
    if op.kind in ("ADD", "MUL"):
        if any(isinstance(x, Use) for x in op.inputs):
            return "has a constant input"
        if op.inputs[0] == op.inputs[1]:
            return "takes one tensor twice"
        if model.shape(op.inputs[0]) != model.shape(op.inputs[1]):
            return "broadcasts"
    if op.kind == "FULLY_CONNECTED" and len(model.shape_of(op.inputs[0])) != 2:
        return "has an input of more than two axes"
    if dilation(op.options) != (1, 1):
        return "is dilated"
    if op.kind == "MEAN" and model.constants[op.inputs[1]].min(initial=0) < 0:
        return "has a negative axis"
    if op.kind == "SOFTMAX" and softmax_beta(op.options) != 1:
        return "has a beta, which onert leaves out of the gradient"
    if op.kind == "SOFTMAX" and len(model.shape(op.output)) > 2:
        return "has more than two axes, where onert's gradient is wrong"
    return None


def _of_the_input(model: "Model") -> Iterator[str]:
    shape = model.shape(model.input)
    if shape[:1] != (1,):
        yield f"the input has shape {shape}, and onert needs a first axis of 1"
    if model.dynamic_axes:
        yield f"the input's axes {model.dynamic_axes} are dynamic"


def _of_cross_entropy(model: "Model") -> Iterator[str]:
    shape = model.shape(model.output)
    if len(shape) > 2:
        yield f"the output has shape {shape}, and onert's cross-entropy reads only two axes"
    if model.ends_in_softmax and model.operators[-1].kind != "SOFTMAX":
        yield "onert's cross-entropy applies a second softmax, as the model's own is not last"


def _of_adam(options: AdamOption) -> Iterator[str]:
    for name, default in vars(AdamOption()).items():
        value = getattr(options, name)
        if np.float32(value) != np.float32(default):
            yield f"Adam's {name} is {value:.7g}, and onert ignores that and uses {default}"


def found(model: "Model", trainable: frozenset[int], info: TrainInfo) -> Iterator[str]:
    """Operators in front of the first trainable one have no backward pass to fail."""
    yield from _of_the_input(model)
    first = min(trainable, default=len(model.operators))
    for position, op in enumerate(model.operators):
        reason = _forward(model, op)
        if not reason and position >= first:
            reason = _backward(model, op)
        if reason:
            yield f"operator {position}, {op.kind}, {reason}"
    if info.loss_info.loss == NNFW_TRAIN_LOSS_CATEGORICAL_CROSSENTROPY:
        yield from _of_cross_entropy(model)
    if info.opt == NNFW_TRAIN_OPTIMIZER_ADAM:
        yield from _of_adam(info.adam_opt)
