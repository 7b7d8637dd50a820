"""`impl`'s side of a benchmark: the call that a user makes, with all of its checks.

It runs in a worker, as the frameworks do, so this module is that worker's adapter too.
"""

from collections.abc import Callable
from functools import partial
from importlib import import_module
from itertools import cycle
from typing import Any

import numba
import numpy as np

import impl
from reference.case import Case
from reference.drivers import models
from reference.worker import is_installed
from reference.workload import BODIES, PROGRAMS, Contender, UnavailableError, Workload
from suites.benchmarks import limit
from suites.conformance.subjects import public, subject

VERSION = "impl"
configure = impl.set_num_threads


def _raw_op(workload: Workload) -> Contender:
    (var,), (grad,) = workload.params(), workload.grads()
    slots = workload.filled_slots(var)
    step = partial(public(workload.op), var=var, **{workload.grad: grad}, **slots, **workload.args)
    if not workload.rows:
        return Contender(workload, step, lambda: var)
    turns = cycle(workload.row_sets())
    return Contender(workload, lambda: step(indices=next(turns)), lambda: var)


def _grouped(keyword: str, workload: Workload) -> Contender:
    params = workload.params()
    optimizer = public(workload.op)(**{keyword: params}, **workload.args)
    for param in params if workload.dead_units else ():
        optimizer.state[param].update(workload.torch_state(param))
    return Contender(workload, partial(optimizer.step, workload.grads()), lambda: params[-1])


def _bridged(workload: Workload) -> Contender:
    if not is_installed("torch"):
        raise UnavailableError("torch is not installed")
    torch = import_module("torch")
    params = [torch.tensor(array) for array in workload.params()]
    for param, grad in zip(params, workload.grads(), strict=True):
        param.grad = torch.tensor(grad)
    optimizer = impl.as_torch_optimizer(public(workload.op), params, **workload.args)
    return Contender(workload, optimizer.step, params[-1].numpy)


def _paired(workload: Workload) -> Contender:
    params = workload.params()
    args = {k: np.array(x) if k == "global_step" else x for k, x in workload.args.items()}
    pairs = [*zip(workload.grads(), params, strict=True)]
    step = partial(public(workload.op)(**args).apply_gradients, pairs)
    return Contender(workload, step, lambda: params[-1])


def _scan(workload: Workload) -> Contender:
    body = numba.njit(BODIES[workload.args["body"]])
    call = partial(public(workload.op), body, workload.grads()[0], 0.0)
    return Contender(workload, call, call)


def _program(workload: Workload) -> Contender:
    call = PROGRAMS[workload.op](impl.tf, workload)
    return Contender(workload, call, call)


def _curve(workload: Workload) -> Contender:
    call = partial(public(workload.op)(**workload.args), np.arange(*workload.shapes[0]))
    return Contender(workload, call, call)


def _torch_scheduler(workload: Workload) -> Contender:
    scheduler = public(workload.op)(impl.torch.optim.SGD([np.zeros(1)], lr=1.0), **workload.args)
    return Contender(workload, scheduler.step, scheduler.get_last_lr)


def _paddle_scheduler(workload: Workload) -> Contender:
    scheduler = public(workload.op)(**workload.args)
    return Contender(workload, scheduler.step, scheduler)


def _training(workload: Workload) -> Contender:
    stepper: Any = subject(Case(**workload.args))
    stepper.batch = lambda x, y, _: stepper.session.train_step(x, y)
    return models.contender(workload, stepper)


class _InMode(Contender):
    def __init__(self, inner: Contender, mode: str) -> None:
        super().__init__(inner.workload, inner.call, inner.read)
        self.mode = mode

    def seconds(self, calls: int) -> float:
        threads = impl.get_num_threads()
        impl.set_num_threads(1 if self.mode.endswith("one thread") else threads)
        try:
            with impl.use_backend(self.mode.partition(",")[0]):
                return super().seconds(calls)
        finally:
            impl.set_num_threads(threads)


def _ours(build: Callable[[Workload], Contender]) -> Callable[[Workload, str], Contender]:
    return lambda workload, mode: _InMode(build(workload), mode)


CONTENDERS: dict[str, Callable[[Workload, str], Contender]] = {
    "limit": limit.contender,
    "tf.raw_op": _ours(_raw_op),
    **dict.fromkeys(("tf.optimizer", "tfjava.optimizer", "keras.optimizer"), _ours(_paired)),
    "torch.optimizer": _ours(partial(_grouped, "params")),
    "paddle.optimizer": _ours(partial(_grouped, "parameters")),
    "torch.bridge": _ours(_bridged),
    "tf.scan": _ours(_scan),
    "tf.program": _ours(_program),
    "keras.schedule": _ours(_curve),
    "torch.scheduler": _ours(_torch_scheduler),
    "paddle.scheduler": _ours(_paddle_scheduler),
    "onert.session": _ours(_training),
}
