"""TensorFlow. A gradient sits in a variable: that costs less than an argument, and XLA cannot fold
it away."""

from __future__ import annotations

from itertools import cycle
from typing import Any, Callable

import tensorflow as tf

from reference.case import resolve
from reference.workload import BODIES, PROGRAMS, Contender, Workload


def staged(function: Callable[..., Any], mode: str, *like: Any) -> Any:
    """As a concrete function, which skips the search for a trace."""
    if mode == "eager":
        return function
    traced = tf.function(function, autograph=False, jit_compile=mode == "XLA")
    return traced.get_concrete_function(*like)


def raw_op(workload: Workload, mode: str) -> Contender:
    (param,), (grad,) = workload.params(), workload.grads()
    variables = {name: tf.Variable(x) for name, x in workload.filled_slots(param).items()}
    variables["var"] = tf.Variable(param)
    op, args = resolve(tf, workload.op), workload.args
    if mode == "eager":
        args = {k: tf.constant(x) if isinstance(x, float) else x for k, x in args.items()}
    given = {workload.grad: (tf.constant if mode == "eager" else tf.Variable)(grad), **args}
    given.update({name: variable.handle for name, variable in variables.items()})
    if not workload.rows:
        return Contender(
            workload, staged(lambda: op(**given) and None, mode), variables["var"].numpy
        )
    row_sets = [tf.constant(rows) for rows in workload.row_sets()]
    function = staged(lambda rows: op(indices=rows, **given) and None, mode, row_sets[0])
    turns = cycle(row_sets)
    return Contender(workload, lambda: function(next(turns)), variables["var"].numpy)


def optimizer(workload: Workload, mode: str) -> Contender:
    params, grads = ([tf.Variable(x) for x in xs] for xs in (workload.params(), workload.grads()))
    args = {
        k: tf.Variable(x, dtype=tf.int64) if k == "global_step" else x
        for k, x in workload.args.items()
    }
    built = getattr(tf.compat.v1.train, workload.op.rpartition(".")[2])(**args)
    built._create_slots(params)

    def step() -> None:
        built.apply_gradients([(g.value(), w) for g, w in zip(grads, params)])

    return Contender(workload, staged(step, mode), params[-1].numpy)


def of_result(
    workload: Workload, function: Callable[[Any], Any], mode: str, given: Any
) -> Contender:
    xs = tf.constant(given)
    call = staged(function, mode, xs)
    return Contender(workload, lambda: call(xs), lambda: call(xs))


def scan(workload: Workload, mode: str) -> Contender:
    body = BODIES[workload.args["body"]]
    return of_result(workload, lambda xs: tf.scan(body, xs, 0.0), mode, workload.grads()[0])


def program(workload: Workload, mode: str) -> Contender:
    call = staged(PROGRAMS[workload.op](tf, workload), mode)
    return Contender(workload, call, call)


CONTENDERS = {
    "tf.program": program,
    "tf.raw_op": raw_op,
    "tf.optimizer": optimizer,
    "tf.scan": scan,
}
