"""TensorFlow."""

from __future__ import annotations

from functools import partial
from typing import TYPE_CHECKING, Any

import tensorflow as tf

from reference.adapters import subclasses
from reference.case import Case, Stepper, resolve
from reference.drivers.flow import Flow, loss_of
from reference.drivers.optimizers import TrainOptimizer
from reference.drivers.schedulers import tf_decay
from reference.drivers.source import Source

if TYPE_CHECKING:
    from reference.case import Arrays

VERSION = tf.__version__
BFLOAT16 = tf.bfloat16.as_numpy_dtype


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


class TracedFlow(Flow):
    """Inside ``tf.function``: eager control flow is Python's own, and checks next to nothing."""

    def __init__(self, case: Case, module: Any = tf) -> None:
        def each(op: Any, index: Any, branches: list[Any], xs: Any) -> Any:
            def one(pair: Any) -> Any:
                return op(pair[0], [partial(branch, pair[1]) for branch in branches])

            return tf.map_fn(one, (index, xs), fn_output_signature=xs.dtype)

        super().__init__(case, module, each=each)
        self.traced: Any = self.function()
        if not case.args.get("eager"):
            self.traced, self.mode = tf.function(self.traced, autograph=False), "tf.function"

    def run(self, inputs: Arrays) -> Any:
        try:
            return self.traced({name: tf.constant(x) for name, x in inputs.items()})
        except Exception:
            # A scan that fails leaves the variable scope unfit for any later optimizer.
            tf.compat.v1.reset_default_graph()
            raise


class Program(Source):
    def __init__(self, case: Case, **names: Any) -> None:
        def graph() -> Any:
            return tf.Graph().as_default()

        super().__init__(case, tf=tf, tensorflow_1=graph, eager_disabled=graph, **names)

    def no_graph_passes(self) -> None:
        tf.config.optimizer.set_experimental_options({"disable_meta_optimizer": True})

    def run(self) -> Any:
        try:
            return super().run()
        finally:
            tf.config.optimizer.set_experimental_options({"disable_meta_optimizer": False})
            # As in `TracedFlow`; and it lets go of what the program has built.
            tf.compat.v1.reset_default_graph()


class _Ops:
    """``tf``, with the one name that `impl.tf` takes from ``tf.compat.v1``."""

    def __getattr__(self, name: str) -> Any:
        return tf.math.log if name == "log" else getattr(tf, name)


class Gradients(TracedFlow):
    """Gives the loss, and each variable's gradient or None."""

    def function(self) -> Any:
        variables = [tf.Variable(self.case.feeds[name][0]) for name in "wv"]

        def gradients(given: dict[str, Any]) -> Any:
            for variable, name in zip(variables, "wv"):
                variable.assign(given[name])
            loss = partial(loss_of, self.case, _Ops(), variables, given)
            optimizer = tf.compat.v1.train.GradientDescentOptimizer(1.0)
            pairs = optimizer.compute_gradients(loss, variables)
            return loss(), [gradient for gradient, _ in pairs]

        return gradients


class Minimize(Stepper):
    """Trains `network` with ``minimize``. A ``$schedule`` is as `reference.drivers.fluid` has
    it."""

    def __init__(self, case: Case) -> None:
        super().__init__(case)
        self.params = {name: tf.Variable(x) for name, x in case.start.items()}
        self.steps, args = tf.Variable(0, dtype=tf.int64), dict(case.args)
        self.schedule = args.pop("$schedule")
        self.lr = tf.Variable(0.0)
        name, options = args["$tensorflow"]
        self.optimizer = getattr(tf.compat.v1.train, name)(self.lr, **options)
        self.fetched: dict[str, Any] = {}

    def rate(self, warmup: int, boundaries: list[int], rates: list[float]) -> Any:
        step = self.steps.read_value()
        pairs = [(step < warmup, lambda: tf.cast(step + 1, "float32") * (rates[0] / warmup))]
        pairs += [(step < end, partial(tf.constant, x)) for end, x in zip(boundaries, rates)]
        return tf.case(pairs, partial(tf.constant, rates[-1]))

    def train(self, x: Any, y: Any) -> Any:
        first, second = self.params.values()

        def loss() -> Any:
            return tf.reduce_mean(tf.square(tf.tanh(x @ first) @ second - y))

        before, lr = loss(), self.lr.assign(self.rate(**self.schedule))
        self.optimizer.minimize(loss, self.steps, [first, second])
        return {"loss": before[None], "lr": lr[None]}

    def step(self, feed: Arrays) -> None:
        self.fetched = dict(
            self.train(tf.constant(feed["x"]), tf.constant(feed["y"])), **self.params
        )

    def state(self) -> dict[str, Any]:
        return dict(self.fetched, steps=self.steps)


STEPPERS: dict[str, Any] = {
    "tf.raw_op": RawOp,
    "flow": TracedFlow,
    "source": Program,
    "tf.gradients": Gradients,
    "tf.minimize": Minimize,
    "fluid.scheduled": Minimize,
    "tf.decay": decay,
    "tf.optimizer": train_optimizer,
}
