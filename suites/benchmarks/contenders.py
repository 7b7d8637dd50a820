"""`impl`'s side of a benchmark: the call that a user makes, with all of its checks."""

from collections.abc import Callable
from functools import partial
from itertools import cycle

import numba
import numpy as np

from reference.workload import Contender, Workload, leaky_sum
from suites.conformance.subjects import public


def _raw_op(workload: Workload) -> Contender:
    (var,), (grad,) = workload.params(), workload.grads()
    slots = {name: np.full_like(var, fill) for name, fill in workload.slots.items()}
    step = partial(public(workload.op), var=var, grad=grad, **slots, **workload.args)
    if not workload.rows:
        return Contender(workload, step, lambda: var)
    turns = cycle(workload.row_sets())
    return Contender(workload, lambda: step(indices=next(turns)), lambda: var)


def _torch_optimizer(workload: Workload) -> Contender:
    params = workload.params()
    optimizer = public(workload.op)(params, **workload.args)
    return Contender(workload, partial(optimizer.step, workload.grads()), lambda: params[-1])


def _scan(workload: Workload) -> Contender:
    body, (xs,), last = numba.njit(leaky_sum), workload.grads(), [None]

    def call() -> None:
        last[0] = public(workload.op)(body, xs, 0.0)

    return Contender(workload, call, lambda: last[0])


CONTENDERS: dict[str, Callable[[Workload], Contender]] = {
    "tf.raw_op": _raw_op,
    "tf.scan": _scan,
    "torch.optimizer": _torch_optimizer,
}
