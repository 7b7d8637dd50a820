"""The models of `reference.drivers.models`, from torch's own ops, losses and optimizers."""

from __future__ import annotations

from typing import Any

import torch

from reference.case import Case
from reference.drivers.models import Rebuilt, weight_names


def _on_planes(function: str, op: dict[str, Any], x: Any, *args: Any, **options: Any) -> Any:
    """torch has the channels first. Its padding is TensorFlow's only at a stride of 1."""
    call, stride = getattr(torch.nn.functional, function), (op["StrideH"], op["StrideW"])
    padding = {} if op["Padding"] else {"padding": "same"}
    return call(x.permute(0, 3, 1, 2), *args, stride=stride, **padding, **options).permute(
        0, 2, 3, 1
    )


def _pool(function: str) -> Any:
    return lambda op, x: _on_planes(function, op, x, (op["FilterHeight"], op["FilterWidth"]))


class TorchModel(Rebuilt):
    layers = {  # noqa: RUF012
        "FULLY_CONNECTED": lambda op, x, w, b: torch.nn.functional.linear(x.flatten(1), w, b),
        "CONV_2D": lambda op, x, w, b: _on_planes("conv2d", op, x, w.permute(0, 3, 1, 2), b),
        "DEPTHWISE_CONV_2D": lambda op, x, w, b: _on_planes(
            "conv2d", op, x, w.permute(3, 0, 1, 2), b, groups=x.shape[3]
        ),
        "MAX_POOL_2D": _pool("max_pool2d"),
        "AVERAGE_POOL_2D": _pool("avg_pool2d"),
        "RESHAPE": lambda op, x, _: x.reshape(len(x), *op["shape"]),
        "SOFTMAX": lambda op, x: torch.softmax(x * op["Beta"], -1),
        "RELU": lambda op, x: x.relu(),
        "RELU6": lambda op, x: torch.nn.functional.relu6(x),
    }

    def __init__(self, case: Case) -> None:
        super().__init__(case)
        torch.set_default_dtype(torch.float32)
        self.params = {
            k: torch.tensor(case.start[k], requires_grad=True) for k in weight_names(case)
        }
        trained = [self.params[k] for k in weight_names(case, self.info["num_of_trainable_ops"])]
        kind = torch.optim.Adam if self.info["opt"] == "adam" else torch.optim.SGD
        self.optimizer = kind([{"params": trained}], self.info["learning_rate"])
        self.mode = "eager" + (", with eps / √(1 − β₂ᵗ)" if self.info["opt"] == "adam" else "")

    def batch(self, x: Any, y: Any, train: bool) -> float:
        functional, target = torch.nn.functional, torch.tensor(y)
        output, logits = self.forward({**self.case.start, **self.params, "x": torch.tensor(x)})
        if self.info["loss"] == "mean_squared_error":
            losses = functional.mse_loss(output, target, reduction="none").mean(1)
        else:
            # torch has the classes second.
            scores = (output if logits is None else logits).movedim(-1, 1)
            losses = functional.cross_entropy(scores, target.movedim(-1, 1), reduction="none")
        loss = losses.sum() if self.info["reduction_type"] == "sum" else losses.mean()
        self.optimizer.zero_grad()
        loss.backward()
        # torch adds eps after the bias correction, and onert before it.
        self.optimizer.param_groups[0]["eps"] = 1e-7 / (1 - 0.999 ** (self.steps + 1)) ** 0.5
        self.optimizer.step()
        return float(loss.detach())

    def weights(self) -> dict[str, Any]:
        return {name: w.detach().numpy() for name, w in self.params.items()}
