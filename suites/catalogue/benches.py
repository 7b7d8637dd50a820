"""How the ops are timed. An element-wise optimizer needs no entry here, unless its defaults will
not do."""

import re
from dataclasses import replace
from typing import Any

from suites.catalogue.record import Bench, Op

#: These need a norm, a matrix or another optimizer, or take only sparse gradients.
_NOT_ELEMENT_WISE = ("Adafactor", "Muon", "Lamb", "LBFGS", "LossScale", "Multi", "SparseAdam")
_SAME = {
    "gradientdescent": "sgd",
    "kerasmomentum": "momentum",
    "adagradv2": "adagrad",
    "ftrlv2": "ftrl",
}
_MODES = {
    "tf": ("eager", "tf.function", "XLA"),
    "tfjava": (),
    "keras": ("tf.function", "XLA"),
    "torch": ("foreach", "single-tensor", "torch.compile"),
    "paddle": ("eager",),
}
_FUSED = ("fused", "foreach", "torch.compile")
_MOMENTUM: dict[str, Any] = dict(args={"momentum": 0.9}, algorithm="momentum")

#: What an op's `Bench` has besides. optax is checked against the op whose steps it takes.
_EXTRAS: dict[str, dict[str, Any]] = {
    "tf.raw_ops.ResourceSparseApplyFtrl": dict(
        works=["sparse rows", "sparse rows of a small table"]
    ),
    "tf.raw_ops.ResourceApplyAdam": dict(works=["one tensor", "dead units"]),
    # XLA has no kernel for it.
    "tf.raw_ops.ResourceApplyAdamWithAmsgrad": dict(modes=_MODES["tf"][:2]),
    "tf.train.GradientDescentOptimizer": dict(optax={"name": "sgd"}),
    "tf.train.MomentumOptimizer": _MOMENTUM,
    "tf.train.AdagradDAOptimizer": dict(args={"global_step": 0}),
    "tfjava.Momentum": _MOMENTUM,
    "keras.optimizers.SGD": _MOMENTUM,
    "keras.optimizers.Adam": dict(works=["one tensor", "decay, clipvalue and EMA"]),
    "keras.optimizers.Adagrad": dict(optax={"name": "adagrad"}),
    "keras.optimizers.RMSprop": dict(optax={"name": "rmsprop", "eps": 1e-7}),
    "keras.optimizers.Lion": dict(optax={"name": "lion", "weight_decay": 0.0}),
    # Keras's takes other steps: see its known difference.
    "keras.optimizers.ScheduleFreeAdamW": dict(modes=()),
    "torch.optim.SGD": dict(_MOMENTUM, modes=_FUSED, optax={"name": "sgd", "momentum": 0.9}),
    "torch.optim.Adagrad": dict(modes=_FUSED),
    "torch.optim.Adam": dict(
        modes=_FUSED,
        optax={"name": "adam"},
        works=[
            "one tensor",
            "many tensors",
            "float16",
            "bfloat16",
            "one huge tensor",
            "a busy machine",
            "dead units",
        ],
    ),
    "torch.optim.AdamW": dict(
        modes=_FUSED,
        optax={"name": "adamw", "weight_decay": 0.01},
        works=["one tensor", "ResNet-50", "GPT-2 small"],
    ),
    **{
        f"torch.optim.{name}": dict(works=["one tensor", "ResNet-50, through the bridge"])
        for name in ("RMSprop", "NAdam")
    },
    "torch.optim.Adadelta": dict(optax={"name": "adadelta"}),
    "torch.optim.Adamax": dict(optax={"name": "adamax"}),
    "torch.optim.RAdam": dict(optax={"name": "radam"}),
    "paddle.optimizer.Adam": dict(modes=("eager", "multi-tensor")),
    "paddle.optimizer.Momentum": dict(modes=("eager", "multi-tensor")),
}

_OTHERS = {
    "tf.scan": Bench("tf.scan", {}, ["XLA"], works=["a running sum", "a leaky sum"]),
    # Eagerly, TensorFlow's gradient through a map is much slower.
    "tf.map_fn": Bench("tf.program", {}, ["tf.function"], works=["a gradient through a map"]),
    "tf.while_loop": Bench(
        "tf.program", {}, ["eager", "tf.function"], works=["rounds on a variable of 64 kB"]
    ),
    "keras.optimizers.schedules.ExponentialDecay": Bench(
        "keras.schedule",
        dict(initial_learning_rate=1.0, decay_steps=20_000, decay_rate=0.5),
        _MODES["tf"],
        works=["a whole curve"],
    ),
    "torch.optim.lr_scheduler.CosineAnnealingLR": Bench(
        "torch.scheduler", {"T_max": 10}, ["eager"], works=["one step"]
    ),
    "paddle.optimizer.lr.CosineAnnealingDecay": Bench(
        "paddle.scheduler", {"learning_rate": 1.0, "T_max": 10}, ["eager"], works=["one step"]
    ),
    "onert.TrainSession": Bench("onert.session", {}, ["train backend"], works=["an MLP", "a CNN"]),
}


def bench_of(op: Op) -> Bench | None:
    name = re.sub("^Resource(Sparse)?Apply|Optimizer$", "", op.id.rpartition(".")[2])
    if op.kind != "optimizer" or name in _NOT_ELEMENT_WISE:
        return _OTHERS.get(op.id)
    extras, algorithm = dict(_EXTRAS.get(op.id, {})), _SAME.get(name.lower(), name.lower())
    if op.bench:
        return replace(op.bench, algorithm=algorithm, **extras)
    # Large enough for three steps to show whether a contender does the same work.
    rate = 1.0 if algorithm == "adadelta" else 2.0**-5
    args = {"lr" if op.dialect == "torch" else "learning_rate": rate, **extras.pop("args", {})}
    if "optax" in extras:
        extras["optax"] = {**extras["optax"], "learning_rate": rate}
    bench = Bench(f"{op.dialect}.optimizer", args, _MODES[op.dialect], algorithm=algorithm)
    return replace(bench, **extras)
