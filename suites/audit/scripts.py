"""Each trial is a few lines of Python, so what reproduces a finding is the very code that ran.

A script prints the weights after each step, or a schedule's learning rate at each.
"""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from impl.operands import Array
from impl.records import Role
from impl.tf.dialect import TRAIN
from reference import backends
from suites.core.log import Log
from suites.core.spec import Settings, Spec

TRANSPOSED, REPEATED, RESUMED = "a transposed gradient", "repeated indices", "resuming"
LOADED_FIRST = "resuming with the optimizer loaded before the scheduler is built"
#: The step at which a schedule is saved and restored.
RESUMED_AT = 5

_MODES = {
    "fused": {"fused": True},
    "foreach": {"foreach": True},
    "single-tensor": {"foreach": False},
}
_FUNCTIONS = {"falling": "lambda t: 1 / (1 + 0.1 * t)", "wavy": "lambda t: 1.05 - 0.04 * (t % 4)"}


@dataclass(frozen=True)
class Path:
    """One way through a framework's code."""

    mode: str
    dtype: str = "float32"
    twist: str = ""
    #: Keras's backend, if it is not TensorFlow.
    backend: str = ""

    @property
    def name(self) -> str:
        return ", ".join(filter(None, (self.mode, self.dtype.replace("float32", ""), self.twist)))


def paths(spec: Spec) -> Iterator[Path]:
    dialect, dtypes = spec.record.dialect.name, ("float32", "float16", "bfloat16")
    if spec.schedules:
        yield from (Path("", twist=x) for x in (RESUMED, LOADED_FIRST) if dialect == "torch")
    elif not spec.record.takes.dense and dialect == "torch":
        yield Path("", twist=REPEATED)
    elif dialect == "torch":
        has_fused = spec.record.argument(Role.FUSED) is not None
        for mode in [mode for mode in _MODES if has_fused or mode != "fused"]:
            yield from (Path(mode, dtype) for dtype in dtypes)
            yield from (Path(mode, twist=x) for x in (TRANSPOSED, REPEATED, RESUMED))
    elif spec.record.dialect.is_pure:
        yield from (Path("jit"), Path("not jitted"))
    elif spec.op.stand_ins and dialect == "keras":
        # The fault that its stand-in fixes would be found on every path.
        yield Path("eager")
    elif dialect == "keras" or spec.record.dialect is TRAIN:
        yield from (Path("XLA"), Path("eager", twist=REPEATED))
        yield from (Path("eager", dtype) for dtype in dtypes[1:])
        if dialect == "keras":
            yield Path("eager", twist=RESUMED)
    if dialect == "keras" and not spec.schedules:
        yield from (Path(f"the {name} backend", backend=name) for name in backends.OTHERS)


def source_of(value: object) -> str:
    if isinstance(value, list):
        return f"[{', '.join(map(source_of, value))}]"
    if not isinstance(value, dict):
        return repr(value.item() if isinstance(value, np.ndarray) else value)
    if "$function" in value:
        return _FUNCTIONS[value["$function"]]
    options = {name: x for name, x in value.items() if name != "$op"}
    return call_source(f"lr_scheduler.{value['$op']}", options, "optimizer")


def call_source(name: str, settings: Settings, *first: str) -> str:
    return f"{name}({', '.join([*first, *(f'{k}={source_of(x)}' for k, x in settings.items())])})"


def _literal(values: Array) -> str:
    if values.ndim > 1:
        return f"[{', '.join(map(_literal, values))}]"
    numbers = [str(x) for x in values.astype(np.float32)]
    return (
        f"[{numbers[0]}] * {len(numbers)}"
        if len(numbers) > 2 > len(set(numbers))
        else f"[{', '.join(numbers)}]"
    )


def _torch(spec: Spec, path: Path, settings: Settings, start: str, grads: str) -> Iterator[str]:
    new = "optimizer = " + call_source(spec.op.id, settings | _MODES.get(path.mode, {}), "[w]")
    yield from ("import torch", f"w = torch.tensor({start}, dtype=torch.{path.dtype})", new)
    yield f"for values in {grads}:"
    layout = ".t().contiguous().t()" if path.twist == TRANSPOSED else ""
    yield f"    w.grad = torch.tensor(values, dtype=w.dtype){layout}"
    if path.twist == REPEATED:
        yield "    rows = torch.arange(len(w)).repeat(2)[None]"
        yield "    w.grad = torch.sparse_coo_tensor(rows, w.grad.repeat(2) / 2, w.shape)"
    yield from ("    optimizer.step()", "    print(w.flatten().tolist())")
    if path.twist == RESUMED:
        yield from (
            "    saved = optimizer.state_dict()",
            f"    {new}",
            "    optimizer.load_state_dict(saved)",
        )


def _tensorflow(
    spec: Spec, path: Path, settings: Settings, start: str, grads: str
) -> Iterator[str]:
    keras, counted = spec.op.framework == "keras", spec.record.argument(Role.STEP)
    new = call_source(spec.record.in_framework, settings)
    if keras:
        yield "import keras"
    yield "import tensorflow as tf"
    yield f"start = tf.constant({start}, '{path.dtype}')"
    yield "w = keras.Variable(start, dtype=start.dtype.name)" if keras else "w = tf.Variable(start)"
    if counted:
        yield "t = tf.Variable(0, dtype='int64')"
        new = f"{new.removesuffix(')')}, {counted}=t)"
    yield f"optimizer = {new}"
    if keras:
        yield "optimizer.build([w])"
    if path.mode == "XLA":
        yield "@tf.function(jit_compile=True, autograph=False)"
    yield "def step(grad):"
    if path.twist == REPEATED:
        yield "    rows = tf.tile(tf.range(len(grad)), [2])"
        yield "    grad = tf.IndexedSlices(tf.tile(grad / 2, [2]), rows, tf.shape(grad))"
    yield f"    optimizer.apply_gradients([(grad, w)]{', t' if counted else ''})"
    yield from (f"for values in {grads}:", f"    step(tf.constant(values, '{path.dtype}'))")
    yield "    print(w.numpy().astype(float).tolist())"
    if path.twist == RESUMED:
        yield "    saved, optimizer = optimizer, optimizer.from_config(optimizer.get_config())"
        yield from (
            "    optimizer.build([w])",
            "    optimizer.set_weights([x.numpy() for x in saved.variables])",
        )


def _keras_elsewhere(
    spec: Spec, path: Path, settings: Settings, start: str, grads: str
) -> Iterator[str]:
    yield from (
        "import os",
        f"os.environ['{backends.VARIABLE}'] = '{path.backend}'",
        "import keras",
    )
    yield f"w = keras.Variable(keras.ops.array({start}, 'float32'))"
    yield f"optimizer = {call_source(spec.op.id, settings)}"
    yield f"for values in {grads}:"
    yield "    optimizer.apply([keras.ops.array(values, 'float32')], [w])"
    yield "    print(w.numpy().tolist())"


def _optax(spec: Spec, path: Path, settings: Settings, start: str, grads: str) -> Iterator[str]:
    yield from ("import jax", "import jax.numpy as jnp", "import optax")
    yield "jax.config.update('jax_enable_x64', False)"
    yield f"optimizer, w = {call_source(spec.op.id, settings)}, jnp.array({start})"
    update = "jax.jit(optimizer.update)" if path.mode == "jit" else "optimizer.update"
    yield f"update, state = {update}, optimizer.init(w)"
    yield f"for values in {grads}:"
    yield "    updates, state = update(jnp.array(values), state, w)"
    yield from ("    w = optax.apply_updates(w, updates)", "    print(w.tolist())")


def _schedule(spec: Spec, path: Path, settings: Settings, steps: int) -> Iterator[str]:
    sgd = f"optimizer = torch.optim.SGD([torch.zeros(1)], lr={settings.pop('lr')}, momentum=0.9)"
    new = source_of({"$op": spec.record.name, **settings})
    new = new.replace("ChainedScheduler(optimizer, ", "ChainedScheduler(")
    restore = ["scheduler = new(optimizer)", "optimizer.load_state_dict(saved[0])"]
    yield from (
        "import torch",
        "from torch.optim import lr_scheduler",
        f"new = lambda optimizer: {new}",
    )
    yield from (sgd, "scheduler = new(optimizer)", f"for step in range({steps + 1}):")
    yield f"    if step == {RESUMED_AT}:"
    yield from ("        saved = optimizer.state_dict(), scheduler.state_dict()", f"        {sgd}")
    if path.twist == LOADED_FIRST:
        restore.reverse()
    yield from (f"        {line}" for line in restore)
    yield "        scheduler.load_state_dict(saved[1])"
    yield from (
        "    print([optimizer.param_groups[0]['lr']])",
        "    optimizer.step()",
        "    scheduler.step()",
    )


def script(spec: Spec, path: Path, log: Log) -> str:
    settings = {k: x for k, x in log.settings.items() if x != spec.defaults.get(k, ...)}
    if spec.schedules:
        return "\n".join(_schedule(spec, path, settings, len(log.grads)))
    shape = log.transposed or (log.params.shape[1],)
    start, grads = _literal(log.params[0].reshape(shape)), _literal(log.grads.reshape(-1, *shape))
    lines = {"torch": _torch, "optax": _optax}.get(spec.op.framework, _tensorflow)
    if path.backend:
        lines = _keras_elsewhere
    return "\n".join(lines(spec, path, settings, start, grads))
