"""What `impl` trains and onert 0.1.0 does not, so that a device will not take the same steps."""

from collections.abc import Iterator
from typing import TYPE_CHECKING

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
    if op.dilated:
        return "is dilated"
    if op.kind == "MEAN" and model.constants[op.inputs[1]].min(initial=0) < 0:
        return "has a negative axis"
    return None


def found(model: "Model", trainable: frozenset[int]) -> Iterator[str]:
    """Operators in front of the first trainable one have no backward pass to fail."""
    first = min(trainable, default=len(model.operators))
    for position, op in enumerate(model.operators):
        if reason := _forward(model, op) or (position >= first and _backward(model, op)):
            yield f"operator {position}, {op.kind}, {reason}"
