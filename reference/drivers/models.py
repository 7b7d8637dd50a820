"""Training a model of `reference.drivers.circle`. The feeds are ``x`` and ``y``.

``args`` has the ``model``, a sample's ``shape`` and the fields of the ``info``. With ``evaluate``,
every other step is an evaluation. With ``metadata``, the info is in the model, with those operators
trainable. The state is the last loss, and from the first step on, the weights; with
``checkpoint``, all that a checkpoint holds too. With ``tied``, only that has the weights.

``file`` names edits of `model_files`, and ``export`` the parts of an export that the state has.
With ``logits``, the output is treated as logits, although it comes from a softmax.
With ``spoiled``, each step first loads the session's own checkpoint with one of `_SPOILS`.
"""

from __future__ import annotations

from typing import TYPE_CHECKING, Any, Callable

import numpy as np

from reference.case import Case, Stepper
from reference.workload import Contender, Workload

if TYPE_CHECKING:
    from numpy.typing import ArrayLike

    from reference.case import Arrays

_WEIGHTED = ("FULLY_CONNECTED", "CONV_2D", "DEPTHWISE_CONV_2D")
_FUSED_ACTIVATIONS = {1: "RELU", 3: "RELU6"}


def model_file(case: Case, constants: Arrays | None = None) -> bytes:
    from reference.drivers import circle, model_files

    trainable = case.args.get("metadata")
    metadata = b"" if trainable is None else circle.training_metadata(case.args["info"], trainable)
    model = circle.build(case.args["shape"], case.args["model"], constants or case.start, metadata)
    return model_files.edited(model, case.args.get("file", []))


def model_name(case: Case) -> str:
    return "model.tflite" if "tflite" in case.args.get("file", []) else "model.circle"


def _with_word(content: bytes, position: int, change: int) -> bytes:
    words = np.frombuffer(content, "<u4").copy()
    words[position] = int(words[position]) + change
    return words.tobytes()


def _as_onert_micros(content: bytes) -> bytes:
    """Its table has a 0 for a tensor that it does not hold. Here that is the last."""
    words = np.frombuffer(content, "<u4").copy()
    words[4 + words[4]] = 0
    return words.tobytes()


_SPOILS: dict[str, Callable[[bytes], bytes]] = {
    "not at all": bytes,
    "cut to a few bytes": lambda content: content[:8],
    "another magic number": lambda content: _with_word(content, 0, 1),
    "another schema": lambda content: _with_word(content, 0, 1 << 16),
    "a tensor too many": lambda content: _with_word(content, 4, 1),
    "far too many tensors": lambda content: _with_word(content, 4, len(content) // 3),
    "as onert-micro's": _as_onert_micros,
    "an offset out of order": lambda content: _with_word(content, 7, -64),
}


def weight_names(case: Case, last: int = -1) -> list[str]:
    """The weights of the model's ``last`` operators, or of all of them."""
    model = case.args["model"]
    operators = model if last < 0 else model[len(model) - last :]
    return [x for op in operators if op["kind"] in _WEIGHTED for x in op["inputs"][1:] if x]


def _checkpoint_parts(content: bytes) -> Arrays:
    """Each tensor as floats, and all else in the file as integers."""
    words = np.frombuffer(content, "<u4")
    m, v, footer, count = words[1:5].tolist()
    starts = [20, m, v] if v else [20]
    parts, integers = {}, [words[:5], words[footer // 4 :]]
    for section, (start, end) in enumerate(zip(starts, [*starts[1:], footer])):
        offsets = words[start // 4 :][:count]
        integers.append(offsets)
        for k, (first, last) in enumerate(zip(offsets, [*offsets[1:], end])):
            if last > first:
                parts[f"checkpoint/{section}/{k}"] = words[first // 4 : last // 4].view("<f4")
    return {**parts, "checkpoint's layout": np.concatenate(integers)}


class Training(Stepper):
    def __init__(self, case: Case) -> None:
        super().__init__(case)
        self.info, self.steps, self.loss = case.args["info"], 0, np.float32(0)

    def batch(self, x: Any, y: Any, train: bool) -> float:
        raise NotImplementedError

    def weights(self) -> Arrays:
        raise NotImplementedError

    def step(self, feed: Arrays) -> None:
        evaluates = self.case.args.get("evaluate") and self.steps % 2 == 1
        if "spoiled" in self.case.args and self.steps:
            self.load_checkpoint(_SPOILS[self.case.args["spoiled"]](self.checkpoint()))
        rows = int(feed.get("rows", 99))
        self.loss = np.float32(self.batch(feed["x"][:rows], feed["y"][:rows], not evaluates))
        self.steps += 1

    def checkpoint(self) -> bytes:
        raise NotImplementedError

    def load_checkpoint(self, content: bytes) -> None:
        raise NotImplementedError

    def exported(self) -> bytes:
        raise NotImplementedError

    def state(self) -> dict[str, ArrayLike]:
        has_weights = self.steps and "tied" not in self.case.args
        state: dict[str, ArrayLike] = dict(self.weights()) if has_weights else {}
        state["loss"] = self.loss
        if self.steps and self.case.args.get("checkpoint"):
            state.update(_checkpoint_parts(self.checkpoint()))
        if self.steps and "export" in self.case.args:
            from reference.drivers.model_files import kept

            state.update(kept(self.exported(), self.case.args["export"]))
        return state


class Rebuilt(Training):
    """The model, rebuilt in a framework that cannot read its file.

    ``layers`` maps each kind of operator to a function of the operator and its inputs.
    """

    layers: dict[str, Any]

    def exported(self) -> bytes:
        """The file as it came, since training is to change only its weights."""
        return model_file(self.case)

    def forward(self, values: dict[Any, Any]) -> tuple[Any, Any]:
        """The output, and the last softmax's input, if only reshaping and averaging follow."""
        logits = None
        for op in self.case.args["model"]:
            inputs = [values.get(name) for name in op["inputs"]]
            result = self.layers[op["kind"]](op, *inputs)
            activation = _FUSED_ACTIVATIONS.get(op.get("FusedActivationFunction", 0))
            values[op["name"]] = self.layers[activation](op, result) if activation else result
            if op["kind"] == "SOFTMAX":
                logits = inputs[0]
            elif op["kind"] not in ("RESHAPE", "MEAN", "AVERAGE_POOL_2D"):
                logits = None
        return values[op["name"]], None if "logits" in self.case.args else logits


def contender(workload: Workload, training: Training) -> Contender:
    """Its result is the last layer's kernel."""
    feed, kernel = training.case.feed(1), weight_names(training.case)[-2]
    return Contender(
        workload,
        lambda: training.batch(feed["x"], feed["y"], True),
        lambda: training.weights()[kernel],
    )
