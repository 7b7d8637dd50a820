"""PyTorch."""

from __future__ import annotations

import shutil
from functools import partial
from types import SimpleNamespace
from typing import Any

import torch

from reference.case import Case, Stepper, resolve
from reference.drivers import training_loop
from reference.drivers.flow import Flow
from reference.drivers.optimizers import LBFGSStepper, OptimizerStepper, TorchStepper
from reference.drivers.schedulers import TorchScheduler
from reference.drivers.source import Source
from reference.frameworks import subclasses
from reference.frameworks._torch_models import TorchModel
from reference.optimizers.torch import TorchAdapter, as_tensor
from reference.workload import (
    OF_A_CASE,
    Contender,
    OfACase,
    UnavailableError,
    Workload,
    of_a_function,
    of_optimizer,
)

VERSION = str(torch.__version__)


def configure(threads: int) -> None:
    torch.set_num_threads(threads)


def inventory() -> list[str]:
    schedulers = torch.optim.lr_scheduler
    return [
        *subclasses("torch.optim", torch.optim, torch.optim.Optimizer),
        *subclasses("torch.optim.lr_scheduler", schedulers, schedulers.LRScheduler),
    ]


def _optimizer(kind: type[OptimizerStepper], case: Case) -> Stepper:
    # torch keeps ``step`` and ``mu_product`` in the default dtype, whatever the parameter's.
    torch.set_default_dtype(torch.float64 if case.dtype == "float64" else torch.float32)
    stepper = kind(case, torch, TorchAdapter)
    stepper.mode = "single-tensor"
    return stepper


def _control_flow() -> SimpleNamespace:
    names = ("scan", "map", "associative_scan")
    loops = {name: getattr(torch._higher_order_ops, name) for name in names}
    return SimpleNamespace(cond=torch.cond, while_loop=torch.while_loop, **loops)


def program(case: Case, **more: object) -> Source:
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
        **more,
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
    "torch.optimizer": partial(_optimizer, TorchStepper),
    "torch.lbfgs": partial(_optimizer, LBFGSStepper),
    "torch.scheduler": scheduler,
}


#: The arguments that choose each way to run an optimizer. Any other way takes none.
_FLAGS = {
    "fused": {"fused": True},
    "foreach": {"foreach": True},
    "single-tensor": {"foreach": False},
}


def _timed_optimizer(workload: Workload, mode: str) -> Contender:
    torch.set_default_dtype(torch.float32)
    adapter = TorchAdapter(workload.setup(**_FLAGS.get(mode, {})), resolve(torch, workload.op))
    if workload.dead_units:
        for param in adapter.params:
            state = workload.torch_state(param.numpy())
            adapter.optimizer.state[param] = {name: as_tensor(x) for name, x in state.items()}
    step = adapter.bare_step(workload.gradients())
    if mode == "torch.compile":
        if not (shutil.which("g++") or shutil.which("clang++")):
            raise UnavailableError("torch.compile needs a C++ compiler")
        # Its limit on recompiling goes by the code, which all of its optimizers share.
        torch._dynamo.config.recompile_limit = 1000
        step = torch.compile(step, dynamic=False)
    return of_optimizer(workload, adapter, step)


def _timed_case(workload: Workload, mode: str) -> Contender:
    torch.set_default_dtype(torch.float32)
    case = Case(**workload.args)
    if case.driver == "torch.scheduler":
        return OfACase(workload, _ready_scheduler)
    if case.driver != "flow":
        return OfACase(workload, STEPPERS[case.driver])
    flow = CompiledFlow(case)
    tensors = {name: torch.tensor(x) for name, x in flow.inputs(case.feed(1)).items()}
    function = flow.function()
    if mode != "eager":
        function = torch.compile(function, backend="eager", fullgraph=True)
    return of_a_function(workload, partial(function, tensors))


def _ready_scheduler(case: Case) -> Stepper:
    """The optimizer takes a step first, as the scheduler would warn otherwise."""
    stepper = scheduler(case)
    stepper.optimizer.step()
    return stepper


def _timed_training(workload: Workload, mode: str) -> Contender:
    torch.set_default_dtype(torch.float32)
    return training_loop.contender(workload, partial(resolve(torch, workload.op), **_FLAGS[mode]))


CONTENDERS = {
    "torch.optimizer": _timed_optimizer,
    training_loop.DRIVER: _timed_training,
    OF_A_CASE: _timed_case,
}
