"""`impl`'s side of a benchmark: the call that a user makes, with all of its checks.

It runs in a worker, as the frameworks do, so this module is that worker's framework too.
"""

from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial
from importlib import import_module
from itertools import cycle
from typing import Any

import numba
import numpy as np

import impl
from impl.records import Role, record_of
from reference.case import Case
from reference.drivers import models, training_loop
from reference.optimizers.protocol import Adapter
from reference.optimizers.torch import TorchAdapter
from reference.worker import is_installed
from reference.workload import (
    BODIES,
    OF_A_CASE,
    PROGRAMS,
    Contender,
    OfACase,
    UnavailableError,
    Workload,
    of_a_function,
    of_optimizer,
)
from suites.benchmarks import limit
from suites.catalogue import OPS
from suites.catalogue.record import public
from suites.core.subjects import subject
from suites.core.subjects.adapters import adapter_of
from suites.core.subjects.flow import Flow

VERSION = "impl"
configure = impl.set_num_threads


def _optimizer(workload: Workload) -> Contender:
    record, setup = record_of(public(workload.op)), workload.setup()
    name = str(record.argument(Role.RATE))
    if workload.changing_rate:
        setup = replace(setup, changing=[name])
    adapter = adapter_of(record, setup, list(workload.slots))
    if workload.dead_units and isinstance(adapter, TorchAdapter):
        for param in adapter.params:
            state = workload.torch_state(param)
            adapter.optimizer.state[param].update({k: x[()] for k, x in state.items()})
    step: Callable[..., object] = adapter.bare_step(workload.gradients())
    if workload.rows:
        turns = cycle(workload.row_sets())
        return of_optimizer(workload, adapter, lambda: step(indices=next(turns)))
    if workload.changing_rate and record.dialect.caller_keeps_state:
        rates = ({name: rate} for rate in _rates(workload.args[name]))
        return of_optimizer(workload, adapter, lambda: step(**next(rates)))
    return _stepping(workload, adapter, step, name)


def _rates(rate: float) -> Iterator[float]:
    """Each differs from the last, in float32 too, but so little that the work stays the same."""
    return cycle([rate * (1 + k * 2.0**-22) for k in range(4)])


def _stepping(
    workload: Workload, adapter: Adapter, step: Callable[[], object], rate: str
) -> Contender:
    if not workload.changing_rate:
        return of_optimizer(workload, adapter, step)
    rates = _rates(workload.args[rate])

    def at_a_new_rate() -> None:
        adapter.set(rate, next(rates))
        step()

    return of_optimizer(workload, adapter, at_a_new_rate)


def _bridge_to(op: str) -> Callable[..., Any]:
    if not is_installed("torch"):
        raise UnavailableError("torch is not installed")
    import_module("torch").set_num_threads(impl.get_num_threads())
    return partial(impl.as_torch_optimizer, public(op))


def _bridged(workload: Workload) -> Contender:
    make = _bridge_to(workload.op)
    adapter = TorchAdapter(workload.setup(), make)
    return _stepping(workload, adapter, adapter.bare_step(workload.gradients()), "lr")


def _training_loop(workload: Workload) -> Contender:
    return training_loop.contender(workload, _bridge_to(workload.op))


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


def _of_a_case(workload: Workload) -> Contender:
    case = Case(**workload.args)
    if case.driver != "flow":
        return OfACase(workload, subject)
    flow = Flow(case)
    return of_a_function(workload, partial(flow.function(), flow.inputs(case.feed(1))))


def _training(workload: Workload) -> Contender:
    stepper: Any = subject(Case(**workload.args))
    stepper.batch = lambda x, y, _: stepper.session.train_step(x, y)
    return models.contender(workload, stepper)


class _InMode(Contender):
    def __init__(self, inner: Contender, mode: str) -> None:
        super().__init__(inner.workload, inner.call, inner.read)
        self.inner, self.mode = inner, mode

    def seconds(self, calls: int) -> float:
        threads = impl.get_num_threads()
        impl.set_num_threads(1 if self.mode.endswith("one thread") else threads)
        try:
            with impl.use_backend(self.mode.partition(",")[0]):
                return self.inner.seconds(calls)
        finally:
            impl.set_num_threads(threads)


def _ours(build: Callable[[Workload], Contender]) -> Callable[[Workload, str], Contender]:
    return lambda workload, mode: _InMode(build(workload), mode)


_OPTIMIZER_DRIVERS = {
    op.bench.driver for op in OPS.values() if op.bench and op.kind == "optimizer"
} - {OF_A_CASE}

CONTENDERS: dict[str, Callable[[Workload, str], Contender]] = {
    "limit": limit.contender,
    **dict.fromkeys(_OPTIMIZER_DRIVERS, _ours(_optimizer)),
    "torch.bridge": _ours(_bridged),
    training_loop.DRIVER: _ours(_training_loop),
    "tf.scan": _ours(_scan),
    "tf.program": _ours(_program),
    "keras.schedule": _ours(_curve),
    OF_A_CASE: _ours(_of_a_case),
    "onert.session": _ours(_training),
}
