"""Trials that compare a framework with itself: two scripts that must print the same."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import product
from typing import Any

from impl.records import Role, algorithms
from reference import backends
from suites import catalogue
from suites.audit.scripts import call_source, source_of
from suites.catalogue.programs.edges import for_one_group
from suites.catalogue.record import Op

_STEPS, _REBUILT_AT, _MILESTONE = 12, 9, 2


@dataclass(frozen=True)
class ScriptPair:
    script: str
    #: The plain way to the same numbers, and what to call it.
    plain: str
    plain_way: str
    symptom: str
    #: The backend of Keras's on which the script runs, if it is not TensorFlow.
    backend: str = ""


def _settings(op: Op, name: str = "defaults") -> dict[str, Any]:
    """Those of one of its cases, or else of the main one, for one group."""
    cases = {config.name: case for config, case in op.cases(catalogue.SEED)}
    settings = cases.get(name, cases["main"]).args
    return {key: for_one_group(key, x) for key, x in settings.items()}


def _torch_rates(scheduler: str, rate: str = "rate()", *more: str) -> str:
    lines = [
        "import torch",
        "from torch.optim import lr_scheduler",
        "optimizer = torch.optim.SGD([torch.zeros(1)], lr=1.0, momentum=0.9)",
        "rate = lambda: optimizer.param_groups[0]['lr']",
        f"scheduler = {scheduler}",
        f"for step in range({_STEPS}):",
        *more,
        f"    print([{rate}])",
        "    optimizer.step()",
        "    scheduler.step()",
    ]
    return "\n".join(lines).replace("ChainedScheduler(optimizer, ", "ChainedScheduler(")


def _torch_scheduler(op: Op) -> Iterator[tuple[str, ScriptPair]]:
    spec = {"$op": op.record.name, **_settings(op)}
    alone = source_of(spec)
    plain = _torch_rates(alone)
    later = "lr_scheduler.ConstantLR(optimizer, 1.0)"
    nested = _torch_rates(f"lr_scheduler.SequentialLR(optimizer, [{alone}, {later}], [1000])")
    yield "inside a SequentialLR", ScriptPair(nested, plain, "On its own", "a wrong rate")

    drop = f"lr_scheduler.MultiStepLR(optimizer, [{_MILESTONE}], 0.1)"
    chained = _torch_rates(f"lr_scheduler.ChainedScheduler([{alone}, {drop}])")
    by_hand = _torch_rates(alone, f"rate() * (0.1 if step >= {_MILESTONE} else 1)")
    pair = ScriptPair(chained, by_hand, "As a product of the two", "the milestone is forgotten")
    yield "chained with a MultiStepLR", pair

    if _takes_last_epoch(op) and "schedulers" not in spec:
        spec |= _settings(op, "main")
        rebuilt = source_of(spec | {"last_epoch": _REBUILT_AT - 1})
        script = _torch_rates(source_of(spec), "rate()", *_at_the_rebuild(rebuilt))
        plain = _torch_rates(source_of(spec))
        yield "building it at an epoch", ScriptPair(script, plain, "Stepped there", "a wrong rate")


def _takes_last_epoch(op: Op) -> bool:
    return op.record.argument(Role.LAST_STEP) is not None


def _at_the_rebuild(scheduler: str) -> list[str]:
    return [f"    if step == {_REBUILT_AT}:", f"        scheduler = {scheduler}"]


def _paddle_scheduler(op: Op) -> Iterator[tuple[str, ScriptPair]]:
    def rates(*more: str) -> str:
        start = ["import paddle", f"scheduler = {call_source(op.id, _settings(op))}"]
        loop = [f"for step in range({_STEPS}):", *more, "    print([scheduler()])"]
        return "\n".join([*start, *loop, "    scheduler.step()"])

    rebuilt = call_source(op.id, _settings(op) | {"last_epoch": _REBUILT_AT - 1})
    pair = ScriptPair(rates(*_at_the_rebuild(rebuilt)), rates(), "Stepped there", "a wrong rate")
    yield "building it at an epoch", pair


_KERAS_MODEL = """\
import tempfile, keras, numpy as np
layer = keras.layers.Dense(1, kernel_initializer="ones", bias_initializer="ones")
model, optimizer = keras.Sequential([keras.Input([1]), layer]), {optimizer}
optimizer.exclude_from_weight_decay(var_names=["bias"])
model.compile(optimizer, "mse", run_eagerly=True)
model.train_on_batch(np.ones((1, 1)), np.zeros((1, 1)))
{between}model.train_on_batch(np.ones((1, 1)), np.zeros((1, 1)))
print([w.item() for w in model.get_weights()])"""
_RELOAD = """\
with tempfile.TemporaryDirectory() as folder:
    model.save(f"{folder}/model.keras")
    model = keras.saving.load_model(f"{folder}/model.keras")
"""


_ON_A_BACKEND = """\
import os
os.environ["KERAS_BACKEND"] = "{backend}"
import keras
weights, optimizer = [keras.Variable(keras.ops.ones([1])) for _ in range(2)], {optimizer}
optimizer.build(weights)
for values in {steps}:
    optimizer.apply([None if g is None else keras.ops.array([g]) for g in values], weights)
print([w.numpy().item() for w in weights])"""


def _keras_optimizer(op: Op) -> Iterator[tuple[str, ScriptPair]]:
    optimizer = call_source(op.id, dict(learning_rate=0.1, weight_decay=0.5))
    script, plain = (_KERAS_MODEL.format(optimizer=optimizer, between=x) for x in (_RELOAD, ""))
    yield (
        "load_model with a weight excluded from decay",
        ScriptPair(script, plain, "Uninterrupted", "a wrong step"),
    )
    trials: dict[str, tuple[dict[str, int], str]] = {
        "a NaN gradient": ({}, "[[float('nan'), 1.0]]")
    }
    # Accumulation is the base class's, so one optimizer stands for all.
    if op.record.algorithm is algorithms.MOMENTUM:
        steps = "[[1.0, 1.0], [1.0, None], [1.0, 1.0], [1.0, 1.0]]"
        trials["accumulation with an absent gradient"] = {"gradient_accumulation_steps": 2}, steps
    for (name, (settings, steps)), backend in product(trials.items(), backends.OTHERS):
        optimizer = call_source(op.id, dict(learning_rate=0.1, **settings))
        script, plain = (
            _ON_A_BACKEND.format(backend=x, optimizer=optimizer, steps=steps)
            for x in (backend, backends.USUAL)
        )
        yield (
            f"the {backend} backend, {name}",
            ScriptPair(script, plain, "On TensorFlow", "another step than on TensorFlow", backend),
        )


def _under_xla(call: str, x: object) -> ScriptPair:
    def script(options: str) -> str:
        function = f"run = tf.function(lambda x: {call}, {options}autograph=False)"
        return f"import tensorflow as tf\n{function}\nprint(run(tf.constant({x})).numpy().tolist())"

    return ScriptPair(script("jit_compile=True, "), script(""), "Without XLA", "a wrong result")


_TWO = "lambda: 1.0, lambda: 2.0"
_PAIRS = "[(x[0], lambda: 1.0), (x[1], lambda: 2.0)]"
_COUNT = "lambda i: i < x, lambda i: [i + 1], [0]"
_TRUTHS = [list(values) for values in product((True, False), repeat=2)]
#: Branches and loops at their edges: each call, with its inputs.
_EDGES: list[tuple[str, Any]] = [
    (f"tf.cond(x, {_TWO})", (True, False)),
    (f"tf.switch_case(x, [{_TWO}])", (-1, 0, 2)),
    (f"tf.switch_case(x, [{_TWO}], lambda: 3.0)", (-1, 0, 2)),
    *((f"tf.case({_PAIRS}, lambda: 3.0, exclusive={x})", _TRUTHS) for x in (False, True)),
    (f"tf.case({_PAIRS})", _TRUTHS),
    *((f"tf.while_loop({_COUNT}, maximum_iterations={x})[0]", (0, 3)) for x in (0, 2, None)),
]
#: Loops over an input, whose body gives an int32 whatever the input's dtype.
_OVER_AN_INPUT = {
    "tf.map_fn": "tf.map_fn(lambda e: tf.cast(e, 'int32') + 1, x)",
    "tf.vectorized_map": "tf.vectorized_map(lambda e: tf.cast(e, 'int32') + 1, x)",
    **{
        f"tf.{name}": f"tf.{name}(lambda a, e: a + tf.cast(e, 'int32'), x, 0)"
        for name in ("scan", "foldl", "foldr")
    },
}


def _tensorflow_flow(op: Op) -> Iterator[tuple[str, ScriptPair]]:
    for call, inputs in _EDGES:
        if call.startswith(f"{op.id}("):
            yield from (("XLA", _under_xla(call, x)) for x in inputs)
    if call := _OVER_AN_INPUT.get(op.id, ""):
        yield "XLA", _under_xla(call, "[0, 1, 2], 'int32'")
        yield "XLA, a body that changes the dtype", _under_xla(call, "[0, 1, 2], 'int64'")
        yield "XLA, an empty input", _under_xla(call, "[], 'int32'")


def script_pairs_of(op: Op) -> dict[str, list[ScriptPair]]:
    """By the name of the path that they try."""
    found: Iterator[tuple[str, ScriptPair]] = iter(())
    if op.kind == "scheduler" and not op.record.takes.metric:
        if op.framework == "torch":
            found = _torch_scheduler(op)
        elif op.framework == "paddle":
            found = _paddle_scheduler(op)
    elif op.kind == "optimizer" and op.framework == "keras" and not op.record.takes.optimizer:
        found = _keras_optimizer(op)
    elif op.framework == "tensorflow":
        found = _tensorflow_flow(op)
    paths: dict[str, list[ScriptPair]] = {}
    for path, pair in found:
        paths.setdefault(path, []).append(pair)
    return paths
