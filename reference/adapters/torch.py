"""PyTorch."""

from __future__ import annotations

from types import SimpleNamespace
from typing import Any

import torch

from reference.adapters import subclasses
from reference.adapters.torch_models import TorchModel
from reference.case import Case
from reference.codec import TAGGED_BFLOAT16
from reference.drivers.flow import Flow
from reference.drivers.optimizers import TorchOptimizer, lbfgs_state, objective
from reference.drivers.schedulers import TorchScheduler
from reference.drivers.source import Source

VERSION = str(torch.__version__)


def configure(threads: int) -> None:
    torch.set_num_threads(threads)


def inventory() -> list[str]:
    schedulers = torch.optim.lr_scheduler
    return [
        *subclasses("torch.optim", torch.optim, torch.optim.Optimizer),
        *subclasses("torch.optim.lr_scheduler", schedulers, schedulers.LRScheduler),
    ]


def _tensor(array: Any) -> Any:
    if array.dtype == TAGGED_BFLOAT16:
        return torch.tensor(array.view("int16")).view(torch.bfloat16)
    return torch.tensor(array)


def _array(tensor: Any) -> Any:
    if tensor.dtype == torch.bfloat16:
        return tensor.view(torch.int16).numpy().view(TAGGED_BFLOAT16)
    return tensor.numpy()


class Optimizer(TorchOptimizer):
    mode = "single-tensor"

    def __init__(self, case: Case) -> None:
        # torch keeps ``step`` and ``mu_product`` in the default dtype, whatever the parameter's.
        torch.set_default_dtype(torch.float64 if case.dtype == "float64" else torch.float32)
        super().__init__(case, torch, [_tensor(array) for array in case.start.values()])

    def apply(self, grads: list[tuple[Any, Any] | None]) -> None:
        for param, grad in zip(self.params, grads):
            param.grad = None if grad is None else _gradient(param, *grad)
        self.optimizer.step()

    def state(self) -> dict[str, Any]:
        return {
            name: _array(value.to_dense()) if torch.is_tensor(value) else value
            for name, value in super().state().items()
        }


class LBFGS(Optimizer):
    def step(self, feed: Any) -> None:
        def closure() -> float:
            loss, grads = objective([param.numpy() for param in self.params], feed)
            for param, grad in zip(self.params, grads):
                param.grad = torch.tensor(grad)
            return loss

        self.optimizer.step(closure)

    def state(self) -> dict[str, Any]:
        return lbfgs_state(super().state(), self.optimizer.defaults["history_size"])


def _gradient(param: Any, values: Any, indices: Any) -> Any:
    if indices is None:
        return _tensor(values)
    rows = torch.tensor(indices)[None]
    return torch.sparse_coo_tensor(rows, _tensor(values), param.shape, check_invariants=True)


def _control_flow() -> SimpleNamespace:
    names = ("scan", "map", "associative_scan")
    loops = {name: getattr(torch._higher_order_ops, name) for name in names}
    return SimpleNamespace(cond=torch.cond, while_loop=torch.while_loop, **loops)


def program(case: Case) -> Source:
    def tensor(value: Any, dtype: str) -> Any:
        return torch.tensor(value, dtype=getattr(torch, dtype))

    def parameter(values: Any, name: str = "", dtype: str = "float32") -> Any:
        return tensor(values, dtype)

    def descend(optimizer: Any, function: Any) -> Any:
        def closure() -> Any:
            params = optimizer.param_groups[0]["params"]
            loss, *grads = function(*(w.numpy().copy() for w in params))
            for w, grad in zip(params, grads):
                w.grad = torch.tensor(grad, dtype=w.dtype)
            return loss

        return optimizer.step(closure)

    def step(optimizer: Any, *grads: Any) -> None:
        params = [w for group in optimizer.param_groups for w in group["params"]]
        for param, grad in zip(params, grads):
            param.grad = None if grad is None else torch.tensor(grad, dtype=param.dtype)
        optimizer.step()

    torch.set_default_dtype(torch.float32)
    torch.compiler.reset()
    names = SimpleNamespace(optim=torch.optim, **vars(_control_flow()))
    return Source(
        case,
        torch=names,
        shared=torch.from_numpy,
        floats=lambda w: w.double(),
        tensor=tensor,
        parameter=parameter,
        step=step,
        descend=descend,
    )


class CompiledFlow(Flow):
    """Captured whole, as these ops capture their own bodies."""

    mode = "torch.compile, eager backend"

    def __init__(self, case: Case) -> None:
        super().__init__(case, _control_flow())
        torch.compiler.reset()
        self.compiled = self.function()
        if "program" in case.args:
            self.compiled = torch.compile(self.compiled, backend="eager", fullgraph=True)
        else:
            self.mode = "eager"

    def run(self, inputs: Any) -> Any:
        try:
            return self.compiled({name: torch.tensor(x) for name, x in inputs.items()})
        except RuntimeError as error:
            # Its compiler has classes of its own, which are not public.
            raise RuntimeError(str(error)) from None


def scheduler(case: Case) -> TorchScheduler:
    return TorchScheduler(case, torch, lambda: torch.zeros(1))


STEPPERS: dict[str, Any] = {
    "onert.session": TorchModel,
    "flow": CompiledFlow,
    "source": program,
    "torch.optimizer": Optimizer,
    "torch.lbfgs": LBFGS,
    "torch.scheduler": scheduler,
}
