"""TensorFlow."""

from __future__ import annotations

from functools import partial
from itertools import cycle
from typing import TYPE_CHECKING, Any, Callable

import tensorflow as tf

from reference.case import Case, Stepper, resolve
from reference.drivers.flow import Flow, loss_of
from reference.drivers.optimizers import RawOpStepper, TrainStepper
from reference.drivers.schedulers import tf_decay
from reference.drivers.source import Source
from reference.frameworks import subclasses
from reference.optimizers.tensorflow import RawOp, RawOpAdapter, TrainAdapter
from reference.workload import (
    BODIES,
    OF_A_CASE,
    PROGRAMS,
    Contender,
    OfACase,
    Workload,
    of_a_function,
    of_optimizer,
)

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
    "tf.raw_op": lambda case: RawOpStepper(case, tf, RawOpAdapter),
    "flow": TracedFlow,
    "source": Program,
    "tf.gradients": Gradients,
    "tf.minimize": Minimize,
    "fluid.scheduled": Minimize,
    "tf.decay": decay,
    "tf.optimizer": lambda case: TrainStepper(case, tf.compat.v1, TrainAdapter),
}


# In the benchmarks a staged step reads its gradient from a variable: that costs less than an
# argument, and XLA cannot fold it away.


def staged(function: Callable[..., object], mode: str, *like: tf.Tensor) -> Callable[..., object]:
    """As a concrete function, which skips the search for a trace."""
    if mode == "eager":
        return function
    traced = tf.function(function, autograph=False, jit_compile=mode == "XLA")
    concrete: Callable[..., object] = traced.get_concrete_function(*like)
    return concrete


def _timed_raw_op(workload: Workload, mode: str) -> Contender:
    op = RawOp(resolve(tf, workload.op), list(workload.slots), workload.grad)
    adapter = RawOpAdapter(workload.setup(), op)
    inputs = {}
    if mode == "eager":
        inputs = {k: tf.constant(x) for k, x in workload.args.items() if isinstance(x, float)}
    else:
        inputs[op.gradient] = tf.Variable(workload.grads()[0])
    call = partial(adapter.bare_step(workload.gradients()), **inputs)

    def dense_step() -> None:
        call()

    def sparse_step(rows: tf.Tensor) -> None:
        call(indices=rows)

    if not workload.rows:
        return of_optimizer(workload, adapter, staged(dense_step, mode))
    row_sets = [tf.constant(rows) for rows in workload.row_sets()]
    function, turns = staged(sparse_step, mode, row_sets[0]), cycle(row_sets)
    return of_optimizer(workload, adapter, lambda: function(next(turns)))


def _timed_optimizer(workload: Workload, mode: str) -> Contender:
    adapter = TrainAdapter(workload.setup(), resolve(tf.compat.v1, workload.op))
    adapter.optimizer._create_slots(adapter.params)
    grads = [tf.Variable(values) for values in workload.grads()]

    def step() -> None:
        adapter.apply([grad.value() for grad in grads])

    return of_optimizer(workload, adapter, staged(step, mode))


def of_result(
    workload: Workload, function: Callable[[tf.Tensor], object], mode: str, given: object
) -> Contender:
    xs = tf.constant(given)
    call = partial(staged(function, mode, xs), xs)
    return Contender(workload, call, call)


def _timed_scan(workload: Workload, mode: str) -> Contender:
    body = BODIES[workload.args["body"]]
    return of_result(workload, lambda xs: tf.scan(body, xs, 0.0), mode, workload.grads()[0])


def _timed_program(workload: Workload, mode: str) -> Contender:
    call = staged(PROGRAMS[workload.op](tf, workload), mode)
    return Contender(workload, call, call)


def timed_case(steppers: dict[str, Any], workload: Workload, mode: str) -> Contender:
    case = Case(**workload.args)
    if case.driver != "flow":
        return OfACase(workload, steppers[case.driver])
    flow = steppers["flow"](case)
    function, inputs = flow.function(), flow.inputs(case.feed(1))
    if mode == "eager":
        tensors = {name: tf.constant(x) for name, x in inputs.items()}
        return of_a_function(workload, partial(function, tensors))
    variables = {name: tf.Variable(x) for name, x in inputs.items()}
    call = staged(lambda: function({name: x.value() for name, x in variables.items()}), mode)
    return of_a_function(workload, call)


CONTENDERS: dict[str, Callable[[Workload, str], Contender]] = {
    OF_A_CASE: partial(timed_case, STEPPERS),
    "tf.program": _timed_program,
    "tf.raw_op": _timed_raw_op,
    "tf.optimizer": _timed_optimizer,
    "tf.scan": _timed_scan,
}
