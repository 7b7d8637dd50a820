"""TensorFlow."""

from __future__ import annotations

from itertools import cycle
from typing import TYPE_CHECKING, Any

import numpy as np
import tensorflow as tf

from reference.adapters import subclasses
from reference.case import Case, Stepper, resolve
from reference.drivers.branches import branch_state, tf_branch
from reference.drivers.optimizers import TrainOptimizer
from reference.drivers.schedulers import tf_decay
from reference.workload import Contender, Workload

if TYPE_CHECKING:
    from reference.case import Arrays

VERSION = tf.__version__


def configure(threads: int) -> None:
    tf.config.threading.set_intra_op_parallelism_threads(threads)


def inventory() -> list[str]:
    train = tf.compat.v1.train
    ops = (n for n in dir(tf.raw_ops) if n.startswith(("ResourceApply", "ResourceSparseApply")))
    return [
        *(f"tf.raw_ops.{name}" for name in ops),
        *subclasses("tf.train", train, train.Optimizer),
        *(f"tf.train.{name}" for name in dir(train) if "_decay" in name or "piecewise" in name),
    ]


def decay(case: Case) -> Stepper:
    counter = tf.Variable(0, dtype=tf.int64)
    return tf_decay(case, tf.compat.v1.train, counter, counter.assign)


def gradient(values: Any, indices: Any, shape: Any = None) -> Any:
    if indices is None:
        return tf.constant(values)
    return tf.IndexedSlices(tf.constant(values), tf.constant(indices), shape and tf.constant(shape))


def train_optimizer(case: Case) -> Stepper:
    return TrainOptimizer(case, tf.compat.v1.train, tf.Variable, lambda v, x: v.assign(x), gradient)


class RawOp(Stepper):
    """Starts from the op's variables by name; the feeds are its other inputs."""

    def __init__(self, case: Case) -> None:
        super().__init__(case)
        self.op = resolve(tf, case.op)
        self.variables = {name: tf.Variable(array) for name, array in case.start.items()}

    def step(self, feed: Arrays) -> None:
        # As tensors: given NumPy's arrays, an eager op would convert their dtype silently.
        inputs = {name: tf.constant(array) for name, array in feed.items()}
        handles = {name: variable.handle for name, variable in self.variables.items()}
        self.op(**handles, **inputs, **self.case.args)

    def state(self) -> dict[str, Any]:
        return {name: variable.numpy() for name, variable in self.variables.items()}


class Branch(Stepper):
    """Runs inside ``tf.function``: eager branches are Python's own, and check next to nothing."""

    def __init__(self, case: Case) -> None:
        super().__init__(case)
        self.x = case.start["x"]
        runs = self.runs = tf.Variable(case.start["runs"])
        self.result: dict[str, Any] = {}

        def program(x: Any, predicates: list[Any]) -> Any:
            return tf_branch(tf, case, x, predicates, lambda k: runs.scatter_nd_add([[k]], [1]))

        self.program: Any = program
        if not case.args.get("eager"):
            self.program, self.mode = tf.function(program, autograph=False), "tf.function"

    def step(self, feed: Arrays) -> None:
        predicates = [tf.constant(predicate) for predicate in feed["predicates"]]
        self.result = branch_state(self.program(tf.constant(self.x), predicates))
        self.x = self.result["x"]

    def state(self) -> dict[str, Any]:
        return dict(self.result, x=self.x, runs=self.runs.numpy())


def raw_op_contender(workload: Workload, mode: str) -> Contender:
    (param,), (grad,) = workload.params(), workload.grads()
    variables = {name: tf.Variable(np.full_like(param, x)) for name, x in workload.slots.items()}
    variables["var"] = tf.Variable(param)
    op, args = resolve(tf, workload.op), workload.args
    if mode == "eager":
        gradient = tf.constant(grad)
        args = {k: tf.constant(x) if isinstance(x, float) else x for k, x in args.items()}
    else:
        # Captured, it costs less than an argument; in a variable, XLA cannot fold it away.
        gradient = tf.Variable(grad)

    def step(*indices: Any) -> None:
        handles = {name: variable.handle for name, variable in variables.items()}
        op(**handles, grad=gradient, **dict(zip(["indices"], indices)), **args)

    row_sets = [tf.constant(rows) for rows in workload.row_sets()] if workload.rows else []
    function: Any = step
    if mode != "eager":
        traced = tf.function(step, autograph=False, jit_compile=mode == "XLA")
        function = traced.get_concrete_function(*row_sets[:1])
    turns = cycle(row_sets)
    call = (lambda: function(next(turns))) if row_sets else function
    return Contender(workload, call, variables["var"].numpy)


STEPPERS = {
    "tf.raw_op": RawOp,
    "tf.branch": Branch,
    "tf.decay": decay,
    "tf.optimizer": train_optimizer,
}
CONTENDERS = {"tf.raw_op": raw_op_contender}
