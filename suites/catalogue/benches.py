"""How the ops are timed. An optimizer needs no entry here, unless its defaults will
not do. A scheduler and a control-flow op are timed on their main cases."""

from dataclasses import replace
from typing import Any

from impl.records import Record, Role, algorithms
from reference.workload import OF_A_CASE
from suites.catalogue.record import Bench, Op

#: By dialect: the framework's ways to run an optimizer, if it has others than eager execution.
_MODES = {
    "tf": ("eager", "tf.function", "XLA"),
    "tfjava": (),
    "keras": ("tf.function", "XLA"),
    "torch": ("eager", "torch.compile"),
    "optax": ("jit, pure",),
}
#: Those of an optimizer that has further kernels.
_FOREACH_MODES = ("foreach", "single-tensor", "torch.compile")
_FUSED_MODES = {
    "torch": ("fused", "foreach", "torch.compile"),
    "paddle": ("eager", "multi-tensor"),
}
#: By framework: its ways to run control flow.
_FLOW_MODES = {
    "tensorflow": ("eager", "tf.function"),
    "keras": ("eager", "tf.function"),
    "torch": ("eager", "captured"),
    "paddle": ("eager",),
    "fluid": ("static graph",),
}
#: Large enough for three steps to show whether a contender does the same work.
_RATE, _ADADELTA_RATE = 2.0**-5, 1.0

_ELEMENTWISE = Bench.works

#: What an op's `Bench` has besides. optax is checked against the op whose steps it takes.
_EXTRAS: dict[str, dict[str, Any]] = {
    "tf.raw_ops.ResourceSparseApplyFtrl": dict(
        works=["sparse rows", "sparse rows of a small table"]
    ),
    "tf.raw_ops.ResourceApplyAdam": dict(works=[*_ELEMENTWISE, "dead units"]),
    # XLA has no kernel for it.
    "tf.raw_ops.ResourceApplyAdamWithAmsgrad": dict(modes=_MODES["tf"][:2]),
    "tf.train.GradientDescentOptimizer": dict(optax={"name": "sgd"}),
    "keras.optimizers.Adam": dict(works=[*_ELEMENTWISE, "decay, clipvalue and EMA"]),
    "keras.optimizers.Adagrad": dict(optax={"name": "adagrad"}),
    "keras.optimizers.RMSprop": dict(optax={"name": "rmsprop", "eps": 1e-7}),
    "keras.optimizers.Lamb": dict(optax={"name": "lamb", "eps": 1e-7}),
    "keras.optimizers.Lion": dict(optax={"name": "lion", "weight_decay": 0.0}),
    # Keras's takes other steps: see its known difference.
    "keras.optimizers.ScheduleFreeAdamW": dict(modes=()),
    "torch.optim.SGD": dict(optax={"name": "sgd", "momentum": 0.9}),
    "torch.optim.Adam": dict(
        optax={"name": "adam"},
        works=[
            *_ELEMENTWISE,
            "one tensor, through the bridge",
            "a changing learning rate, through the bridge",
            "many tensors, through the bridge",
            "a training loop, through the bridge",
            "many tensors",
            "float16",
            "bfloat16",
            "one huge tensor",
            "a busy machine",
            "dead units",
        ],
    ),
    "torch.optim.AdamW": dict(
        optax={"name": "adamw", "weight_decay": 0.01},
        works=[*_ELEMENTWISE, "ResNet-50", "GPT-2 small"],
    ),
    **{
        f"torch.optim.{name}": dict(works=[*_ELEMENTWISE, "ResNet-50, through the bridge"])
        for name in ("RMSprop", "NAdam")
    },
    "torch.optim.Adadelta": dict(optax={"name": "adadelta"}),
    "torch.optim.Adamax": dict(optax={"name": "adamax"}),
    "optax.adam": dict(works=["one tensor"]),
    # optax's takes other steps: see its known difference.
    "optax.rprop": dict(modes=()),
    "torch.optim.RAdam": dict(optax={"name": "radam"}),
}


def _curve(**args: float) -> Bench:
    args = {"initial_learning_rate": 1.0, **args}
    return Bench("keras.schedule", args, _MODES["tf"], works=["a whole curve"])


#: Long runs of the ops that are otherwise timed on their main cases.
LONG_RUNS = {
    "tf.scan": Bench("tf.scan", {}, ["XLA"], works=["a running sum", "a leaky sum"]),
    # Eagerly, TensorFlow's gradient through a map is much slower.
    "tf.map_fn": Bench("tf.program", {}, ["tf.function"], works=["a gradient through a map"]),
    "tf.while_loop": Bench(
        "tf.program", {}, ["eager", "tf.function"], works=["rounds on a variable of 64 kB"]
    ),
    # Keras's other schedule takes only one step at a time.
    "keras.optimizers.schedules.ExponentialDecay": _curve(decay_steps=20_000, decay_rate=0.5),
    "keras.optimizers.schedules.InverseTimeDecay": _curve(decay_steps=20_000, decay_rate=0.5),
    "keras.optimizers.schedules.PolynomialDecay": _curve(decay_steps=100_000),
    "keras.optimizers.schedules.CosineDecay": _curve(decay_steps=100_000, alpha=0.1),
    "keras.optimizers.schedules.CosineDecayRestarts": _curve(first_decay_steps=10_000, alpha=0.1),
}

_OTHERS = {
    # Eagerly, these give wrong results.
    **dict.fromkeys(
        ("tf.raw_ops.Switch", "tf.raw_ops.Merge"),
        Bench(OF_A_CASE, {}, ["tf.function"], works=["a small program"]),
    ),
    "optax.chain": Bench(
        "optax.optimizer",
        {
            "args": [
                {"$op": "clip_by_global_norm", "max_norm": 1.0},
                {"$op": "adamw", "learning_rate": _RATE},
            ]
        },
        _MODES["optax"],
        works=["AdamW behind a global clip"],
    ),
    "onert.TrainSession": Bench("onert.session", {}, ["train backend"], works=["an MLP", "a CNN"]),
}


def _modes(record: Record) -> tuple[str, ...]:
    if record.argument(Role.FUSED):
        return _FUSED_MODES[record.dialect.name]
    if "foreach" in record.signature:
        return _FOREACH_MODES
    return _MODES.get(record.dialect.name, ("eager",))


def bench_of(op: Op) -> Bench | None:
    if op.id in _OTHERS:
        return _OTHERS[op.id]
    if op.kind == "scheduler":
        return Bench(OF_A_CASE, {}, ["eager"], works=["one step"])
    if op.kind == "control flow":
        return Bench(OF_A_CASE, {}, _FLOW_MODES[op.framework], works=["a small program"])
    if op.kind != "optimizer":
        return None
    record, extras = op.record, dict(_EXTRAS.get(op.id, {}))
    if op.bench:
        return replace(op.bench, **extras)
    if not record.takes.dense or record.takes.needs:
        mode = {"keras": "tf.function", "optax": "jit, pure"}.get(op.framework, "eager")
        return Bench(OF_A_CASE, {}, [mode], works=["a step of its main case"])
    if record.algorithm is algorithms.MUON:
        extras["works"] = ["one matrix to orthogonalise"]
    elif not record.algorithm.elementwise:
        extras["works"] = ["one matrix"]
    elif record.dialect.is_pure:
        extras.setdefault("works", ["one small tensor"])
    rate = _ADADELTA_RATE if record.algorithm is algorithms.ADADELTA else _RATE
    values: dict[Role, object] = {Role.RATE: rate, Role.OWN_RATE: False}
    if record.algorithm is algorithms.MOMENTUM:
        values[Role.MOMENTUM] = 0.9
    if record.algorithm is algorithms.MUON:
        # Or the decay would hide a wrong update.
        values[Role.WEIGHT_DECAY] = 0.0
    if "optax" in extras:
        extras["optax"] = {**extras["optax"], "learning_rate": rate}
    bench = Bench(f"{record.dialect.name}.optimizer", record.spelled(values), _modes(record))
    return replace(bench, **extras)
