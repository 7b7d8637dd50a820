"""PyTorch."""

from __future__ import annotations

import shutil
from typing import Any

import torch

from reference.case import resolve
from reference.workload import Contender, UnavailableError, Workload


def _tensor(array: Any) -> Any:
    """A copy, so that torch has its own allocator's alignment."""
    return torch.tensor(array.astype("float32", copy=False)).to(getattr(torch, array.dtype.name))


def optimizer(workload: Workload, mode: str) -> Contender:
    torch.set_default_dtype(torch.float32)
    params = [_tensor(array) for array in workload.params()]
    for param, grad in zip(params, workload.grads()):
        param.grad = _tensor(grad)
    flags = {"single-tensor": {"foreach": False}, "torch.compile": {}}.get(mode, {mode: True})
    built = resolve(torch, workload.op)(params, **workload.args, **flags)
    for param in params if workload.dead_units else ():
        built.state[param] = {k: _tensor(x) for k, x in workload.torch_state(param.numpy()).items()}
    step = built.step
    if mode == "torch.compile":
        if not (shutil.which("g++") or shutil.which("clang++")):
            raise UnavailableError("torch.compile needs a C++ compiler")
        # Its limit on recompiling goes by the code, which all of its optimizers share.
        torch._dynamo.config.recompile_limit = 1000
        step = torch.compile(step, dynamic=False)
    return Contender(workload, step, lambda: params[-1].float().numpy())


def scheduler(workload: Workload, mode: str) -> Contender:
    sgd = torch.optim.SGD([torch.zeros(1)], lr=1.0)
    sgd.step()
    built = resolve(torch, workload.op)(sgd, **workload.args)
    return Contender(workload, built.step, built.get_last_lr)


CONTENDERS = {"torch.optimizer": optimizer, "torch.scheduler": scheduler}
