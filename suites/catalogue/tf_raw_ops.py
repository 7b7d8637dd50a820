"""TensorFlow's 18 dense and 12 sparse training ops."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from reference.case import Case
from reference.trace import Trace
from suites.catalogue import inputs
from suites.catalogue.inputs import LONG, MEDIUM, SHORT, Shape, changed
from suites.catalogue.record import (
    HALVES,
    Arrays,
    Bench,
    Config,
    Known,
    Op,
    Random,
    edited,
    family_of,
)

_PARTIAL_WRITE = Known(
    "partial write",
    "TensorFlow checks each index as it comes to it, so the rows before a bad one are already "
    "updated when it raises. impl checks all indices first, and writes nothing.",
)


@dataclass(frozen=True)
class Family:
    """A dense op, and its sparse twin if it has one."""

    name: str
    #: The slots, and where the cases start them.
    slots: Mapping[str, float]
    #: The main configuration. Its first argument is the learning rate, which changes each step.
    args: Mapping[str, Any]
    #: Further configurations, by what they change.
    variants: Mapping[str, Mapping[str, Any]] = field(default_factory=dict)
    sparse: bool = True
    #: Values that the sparse op refuses; the dense one does too if ``strict``.
    refuses: tuple[tuple[str, float], ...] = ()
    strict: bool = False
    #: Whether the sparse op has written earlier rows when it meets a bad index.
    writes_first: bool = False
    #: What the dense op calls its gradient.
    grad: str = "grad"
    #: Inputs that follow from the step.
    counted: tuple[str, ...] = ()
    halves: tuple[str, ...] = HALVES
    #: Those of the sparse op, if it has fewer.
    sparse_halves: tuple[str, ...] | None = None


def counted_feeds(
    names: tuple[str, ...], args: Mapping[str, Any], steps: int, dtype: str
) -> Arrays:
    return {
        name: np.arange(1, steps + 1, dtype=np.int64)
        if name == "global_step"
        else inputs.powers(args[name.removesuffix("_power")], steps, dtype)
        for name in names
    }


def ftrl_magnitudes(w: Any, n: Any, lr: Any, lr_power: float) -> Any:
    """``linear`` is a sum of differences of terms as large as |w|·P(n) / lr.

    Where the slots appear with the first step, that step's term has the weight from before it.
    """
    sizes = np.abs(w[-len(n) :])
    sizes[0] = np.maximum(sizes[0], np.abs(w[0]))
    with np.errstate(all="ignore"):
        terms = sizes * n.astype(float) ** -lr_power / np.abs(lr).min()
    return np.max(terms, axis=0, initial=0, where=np.isfinite(terms))


def _ftrl_magnitudes(case: Case, trace: Trace) -> Arrays:
    lr = 1.0 if case.args.get("multiply_linear_by_lr") else case.feeds["lr"]
    w, n = trace.values["var"], trace.values["accum"]
    return {"linear": ftrl_magnitudes(w, n, lr, case.args["lr_power"])}


def _op(family: Family, sparse: bool) -> Op:
    op = f"tf.raw_ops.{'ResourceSparseApply' if sparse else 'ResourceApply'}{family.name}"
    grad, rate = "grad" if sparse else family.grad, next(iter(family.args))

    def config(
        name: str,
        changes: Mapping[str, Any] = {},
        steps: int = MEDIUM,
        # 45 elements fill four AVX registers, then one, and leave a tail.
        shape: Shape = (5, 9),
        rows: int = 4,
        finite: bool = True,
        refused: str | None = None,
    ) -> Config:
        def build(dtype: str, random: Random) -> Case:
            args = {**family.args, **changes}
            start = {"var": inputs.weights(random, shape, dtype)}
            for slot, fill in family.slots.items():
                start[slot] = np.full(shape, args.pop(slot, fill), dtype)
            feeds = counted_feeds(family.counted, args, steps, dtype)
            feeds[rate] = inputs.rates(random, steps, args.pop(rate)).astype(dtype)
            if sparse:
                feeds[grad], indices = inputs.row_gradients(random, steps, shape, dtype, rows)
                feeds["indices"] = indices.astype(np.int32 if len(shape) == 1 else np.int64)
            else:
                feeds[grad] = inputs.gradients(random, steps, shape, dtype)
            if not finite:
                inputs.spoil(feeds[grad])
            return Case(op, "tf.raw_op", dtype, steps, args, start, feeds)

        return Config(name, build, refused)

    def configs() -> Iterator[Config]:
        yield config("main", steps=LONG)
        yield from (config(name, changes) for name, changes in family.variants.items())
        yield config("NaN and Inf", steps=SHORT, finite=False)
        yield config("use_locking", {"use_locking": True}, 2, (3, 2))
        if sparse:
            # TensorFlow has a kernel of its own for rows of one element.
            yield config("rows of one, int32 indices", shape=(15,), rows=10)
            yield config("rows of one, NaN and Inf", {}, SHORT, (15,), 10, finite=False)
            yield config("no rows", steps=1, shape=(3, 2), rows=0)
        else:
            yield config("0-d", steps=SHORT, shape=())
            yield config("empty", steps=1, shape=(0, 3))
        for name, value in family.refuses:
            refused = name if sparse or family.strict else None
            yield config(f"{name}={value:g}", {name: value}, 2, (3, 2), refused=refused)
        small = config("", steps=2, shape=(3, 2))
        yield edited(small, "gradient shape", grad, changed("feeds", grad, inputs.cut_short))
        yield edited(small, "gradient dtype", grad, changed("feeds", grad, inputs.other_dtype))
        vector = changed("feeds", rate, lambda lr: np.stack([lr, lr], axis=1))
        yield edited(small, "rate not a scalar", rate, vector)
        if family.slots:
            slot = next(iter(family.slots))
            yield edited(small, "slot shape", slot, changed("start", slot, inputs.cut_short))
        if sparse and family.name == "Adagrad":
            none = config("", steps=1, shape=(3, 2), rows=0)
            yield edited(none, "no rows, too short", grad, changed("feeds", grad, inputs.cut_short))
            yield edited(
                small, "rows, and no values", grad, changed("feeds", grad, lambda x: x[:, :0, 0])
            )
        if sparse:
            known = _PARTIAL_WRITE if family.writes_first else None
            for name, index in (("index past the end", 3), ("negative index", -1)):
                edit = changed("feeds", "indices", inputs.last_index(index))
                yield edited(small, name, f"index {index}", edit, known)
            yield edited(
                small, "too few indices", "indices", changed("feeds", "indices", inputs.cut_short)
            )
            yield edited(
                small, "2-d indices", "indices", changed("feeds", "indices", lambda i: i[..., None])
            )

    args = {**family.args, **{k: 1 if k == "global_step" else 0.5 for k in family.counted}}
    modes = ("eager", "tf.function") if sparse else ("eager", "tf.function", "XLA")
    works = ["sparse rows"] if sparse else Bench.works
    bench = Bench("tf.raw_op", args, modes, family.slots, grad, works)
    magnitudes = _ftrl_magnitudes if "linear" in family.slots else None
    return Op(
        op,
        "optimizer",
        family_of(op),
        "tensorflow",
        list(configs()),
        magnitudes=magnitudes,
        bench=bench,
        halves=family.sparse_halves if sparse and family.sparse_halves else family.halves,
    )


_FLOAT16 = ("float16",)
_NESTEROV = {"nesterov": {"use_nesterov": True}}
_FROZEN = {"slots not updated": {"update_slots": False}}
_NO_L1 = {"no l1": {"l1": 0.0}}
_ADAM = dict(lr=0.01, beta1=0.8, beta2=0.99, epsilon=1e-3)
_POWERS = ("beta1_power", "beta2_power")
_RMSPROP = dict(lr=0.01, rho=0.9, momentum=0.5, epsilon=1e-3)
_FTRL = dict(lr=0.1, l1=1e-3, l2=0.02, lr_power=-0.5)
_FTRL_VARIANTS: dict[str, dict[str, Any]] = {
    "another power": {"lr_power": -0.3},
    "multiply_linear_by_lr": {"multiply_linear_by_lr": True},
    "both, no penalties": dict(lr_power=-0.8, multiply_linear_by_lr=True, l1=0.0, l2=0.0),
}
_PENALTIES = (("lr", -0.1), ("lr", 0.0), ("l1", -0.1), ("l2", -0.1))
_FTRL_REFUSES = (*_PENALTIES, ("lr_power", 0.5))

_FAMILIES = [
    Family("GradientDescent", {}, dict(alpha=0.05), sparse=False, grad="delta"),
    Family(
        "ProximalGradientDescent",
        {},
        dict(alpha=0.05, l1=1e-3, l2=0.1),
        _NO_L1,
        grad="delta",
        writes_first=True,
        halves=(),
    ),
    Family("Momentum", {"accum": 0}, dict(lr=0.05, momentum=0.9), _NESTEROV, writes_first=True),
    Family(
        "KerasMomentum", {"accum": 0}, dict(lr=0.05, momentum=0.9), _NESTEROV, writes_first=True
    ),
    Family("Adagrad", {"accum": 1e-4}, dict(lr=0.05), _FROZEN),
    Family("AdagradV2", {"accum": 1e-4}, dict(lr=0.05, epsilon=1e-3), _FROZEN),
    Family(
        "ProximalAdagrad",
        {"accum": 1e-4},
        dict(lr=0.05, l1=1e-4, l2=0.1),
        _NO_L1,
        refuses=_PENALTIES,
        strict=True,
        halves=(),
        writes_first=True,
    ),
    Family(
        "AdagradDA",
        {"gradient_accumulator": 0, "gradient_squared_accumulator": 1e-4},
        dict(lr=0.05, l1=1e-4, l2=0.1),
        _NO_L1,
        counted=("global_step",),
        halves=(),
        writes_first=True,
    ),
    Family("Adadelta", {"accum": 0, "accum_update": 0}, dict(lr=0.5, rho=0.9, epsilon=1e-3)),
    Family("Adam", {"m": 0, "v": 0}, _ADAM, _NESTEROV, sparse=False, counted=_POWERS),
    Family("AdamWithAmsgrad", {"m": 0, "v": 0, "vhat": 0}, _ADAM, sparse=False, counted=_POWERS),
    Family("AdaMax", {"m": 0, "v": 0}, _ADAM, sparse=False, counted=_POWERS[:1], halves=_FLOAT16),
    Family("RMSProp", {"ms": 0, "mom": 0}, _RMSPROP, sparse_halves=_FLOAT16),
    Family("CenteredRMSProp", {"mg": 0, "ms": 0, "mom": 0}, _RMSPROP, sparse_halves=_FLOAT16),
    Family("AddSign", {"m": 0}, dict(lr=0.05, alpha=1.1, sign_decay=0.7, beta=0.9), sparse=False),
    Family(
        "PowerSign",
        {"m": 0},
        dict(lr=0.05, logbase=0.9, sign_decay=0.7, beta=0.9),
        {"an average that stays 0": {"beta": 1.0}},
        sparse=False,
    ),
    Family(
        "Ftrl",
        {"accum": 0.1, "linear": 0},
        _FTRL,
        _FTRL_VARIANTS | {"power 0": {"lr_power": 0.0}},
        refuses=_FTRL_REFUSES,
        writes_first=True,
    ),
    Family(
        "FtrlV2",
        {"accum": 0.1, "linear": 0},
        _FTRL | {"l2_shrinkage": 0.05},
        _FTRL_VARIANTS,
        refuses=(*_FTRL_REFUSES, ("l2_shrinkage", -0.1)),
        writes_first=True,
    ),
]

OPS = [_op(family, False) for family in _FAMILIES]
OPS += [_op(family, True) for family in _FAMILIES if family.sparse]
