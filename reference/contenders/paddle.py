"""Paddle 3."""

from __future__ import annotations

import paddle

from reference.adapters.paddle import parameter
from reference.case import resolve
from reference.workload import Contender, Workload


def optimizer(workload: Workload, mode: str) -> Contender:
    params = [parameter(array, f"w{i}") for i, array in enumerate(workload.params())]
    for param, grad in zip(params, workload.grads()):
        param.grad = paddle.to_tensor(grad)
    flags = {"use_multi_tensor": True} if mode == "multi-tensor" else {}
    built = resolve(paddle, workload.op)(parameters=params, **workload.args, **flags)
    return Contender(workload, built.step, params[-1].numpy)


def scheduler(workload: Workload, mode: str) -> Contender:
    built = resolve(paddle, workload.op)(**workload.args)
    return Contender(workload, built.step, built)


CONTENDERS = {"paddle.optimizer": optimizer, "paddle.scheduler": scheduler}
