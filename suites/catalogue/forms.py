"""Cases that `impl` runs again in another form: see `suites.core.subjects.forms`.

They need no trace of their own, since the framework's values must not depend on the form.
"""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from reference.case import Case
from suites.catalogue.record import FORM, Config, Op, Random, with_args

_LAYOUTS = ("transposed", "a transposed gradient", "with gaps")
_PATHS = ("tiled", "as machine code", "written twice")
_STAGED = ("transposed", "a transposed gradient", "with gaps, as machine code", "on the fast path")
#: The engine treats all rules alike, so these stand for the rest: dense, sparse, and with groups.
_THROUGH_THE_ENGINE: dict[str, dict[str, Sequence[str]]] = {
    "tf.raw_ops.ResourceApplyAdam": {"use_locking": [*_LAYOUTS, *_PATHS]},
    "tf.raw_ops.ResourceSparseApplyAdagrad": {"use_locking": [*_LAYOUTS, *_PATHS]},
    "tf.train.AdamOptimizer": {
        "main": ["replayed"],
        "matrices": ["other views", "other shapes"],
        "half precision": ["restored"],
    },
    "torch.optim.Adam": {
        "main": ["replayed"],
        "half precision": [*_LAYOUTS, "tiled"],
        "groups": _LAYOUTS,
        "NaN and Inf": ["other views"],
    },
    "torch.optim.SGD": {"sparse": ["tiled"], "NaN and Inf": ["other views"]},
    "keras.optimizers.Adam": {
        "main": ["replayed"],
        "decay with exclusions, clipnorm, EMA": [*_LAYOUTS, "other views"],
    },
    "tfjava.Adam": {"main": ["replayed"]},
    "paddle.optimizer.Adam": {"main": ["replayed"]},
    # Rules with stages.
    "torch.optim.Adafactor": {"main": [*_STAGED, "replayed"]},
    "transformers.Adafactor": {"main": _STAGED, "momentum, unscaled": ["on the fast path"]},
    "keras.optimizers.Adafactor": {"main": ["on the fast path"]},
    "keras.optimizers.Lamb": {
        "main": [*_STAGED, "replayed"],
        "decay with exclusions, clipnorm, EMA": ["as machine code"],
    },
    # Pure steps: with four slots, with norms, and with a further pass.
    "optax.adan": {"main": ["on the fast path"]},
    "optax.lamb": {"main": [*_LAYOUTS, "a gradient with gaps", "on the fast path"]},
    "optax.contrib.schedule_free_adamw": {"main": ["on the fast path"]},
    "optax.chain": {"main": ["a transposed gradient", "a gradient with gaps", "on the fast path"]},
    "paddle.optimizer.Momentum": {"clipped by global norm": _LAYOUTS},
}
#: The cases of a scheduler that nothing but its steps drives.
_CURVES = {
    "main",
    "defaults",
    "cycle",
    "exp_range",
    "scaled by step",
    "three linear phases",
    "nested",
}
#: By driver, the case that is run with a restore before each step.
_RESTORED = {
    "keras.callback": "ties, min",
    "keras.optimizer": "defaults",
    "paddle.optimizer": "groups",
    "paddle.lbfgs": "main",
    "tf.optimizer": "sparse",
    "tfjava.optimizer": "a constant rate",
    "torch.optimizer": "groups",
    "torch.lbfgs": "main",
}


def in_form(config: Config, form: str) -> Config:
    def build(dtype: str, random: Random) -> Case:
        return with_args(config.build(dtype, random), **{"$impl": form})

    return replace(config, name=config.name + FORM + form, build=build)


def _forms(op: Op) -> Iterator[Config]:
    configs = {config.name: config for config in op.configs}
    for name, forms in _THROUGH_THE_ENGINE.get(op.id, {}).items():
        yield from (in_form(configs[name], form) for form in forms)
    if (restored := _RESTORED.get(op.driver, "")) in configs:
        yield replace(in_form(configs[restored], "restored"), dtypes=op.dtypes[:1])
    is_stepped = op.kind == "scheduler" and op.framework in ("torch", "paddle")
    if is_stepped and not op.record.takes.metric:
        for name in sorted(configs.keys() & _CURVES):
            yield in_form(configs[name], "curve")


def with_forms(op: Op) -> Op:
    return replace(op, configs=[*op.configs, *_forms(op)])
