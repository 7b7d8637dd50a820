"""The optimizers of ``tf.compat.v1.train``."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from reference.case import Case
from reference.trace import Trace
from suites.catalogue import inputs
from suites.catalogue.inputs import LONG, MEDIUM, SHAPES, SHORT, Shape
from suites.catalogue.record import (
    Arrays,
    Config,
    Evidence,
    Known,
    Op,
    Random,
    family_of,
    with_args,
)
from suites.catalogue.tf_raw_ops import ftrl_magnitudes

_Args = Mapping[str, Any]


def _cast_beforehand(case: Case) -> Case:
    """The other eight cast by way of float32."""
    rate, zero = np.array(np.float32(case.args["learning_rate"]), case.dtype), np.zeros(())
    return with_args(
        case, learning_rate=rate, l1_regularization_strength=zero, l2_regularization_strength=zero
    )


_NO_CAST = Known(
    "accepts",
    "The two Proximal optimizers forget to cast their hyper-parameters for a dense gradient, so "
    "with Python's floats they fail on a float64 variable. impl casts them, as the other eight do.",
    Evidence("TensorFlow with hyperparameters in float64", _cast_beforehand),
)


def _magnitudes(case: Case, trace: Trace) -> Arrays:
    lr = case.feeds.get("lr", case.args["learning_rate"])
    power = case.args.get("learning_rate_power", -0.5)
    return {
        f"linear/{i}": ftrl_magnitudes(
            trace.values[f"param/{i}"], trace.values[f"accum/{i}"], lr, power
        )
        for i in range(len(case.start))
        if f"accum/{i}" in trace.values
    }


def _op(
    name: str,
    required: _Args,
    options: _Args,
    variants: Mapping[str, _Args] = {},
    refuses: Sequence[_Args] = (),
    *,
    uncast: bool = False,
    with_matrices: bool = False,
    **fields: Any,
) -> Op:
    """``uncast`` is for one that does not cast its hyperparameters to its variables' dtype. The
    other keywords are fields of the `Op`."""
    op, main = f"tf.train.{name}Optimizer", {**required, **options}

    def config(
        label: str,
        args: _Args,
        steps: int = MEDIUM,
        shapes: Sequence[Shape] = SHAPES,
        rows: int = 0,
        finite: bool = True,
        plain: bool = False,
    ) -> Config:
        """Unless ``plain``, the learning rate is a variable that changes at each step."""

        def build(dtype: str, random: Random) -> Case:
            start, feeds = inputs.model(random, steps, shapes, dtype, rows, finite)
            given = dict(args)
            if not plain:
                rates = inputs.rates(random, steps, args["learning_rate"])
                feeds["lr"] = rates.astype(dtype if uncast else "float32")
                given |= {
                    k: np.array(x, dtype) for k, x in args.items() if uncast and "strength" in k
                }
            return Case(op, "tf.optimizer", dtype, steps, given, start, feeds)

        return Config(label, build)

    def configs() -> Iterator[Config]:
        yield config("main", main, LONG)
        defaults = config("defaults", required, LONG, plain=True)
        yield replace(defaults, dtypes=["float32"] if uncast else [])
        if uncast:
            yield replace(defaults, name="defaults in float64", dtypes=["float64"], known=_NO_CAST)
        else:
            yield inputs.network(config("", main, 60, plain=True))
        yield from (config(label, {**main, **changes}) for label, changes in variants.items())
        yield config("sparse", main, shapes=[(5, 9)], rows=4)
        if with_matrices:
            yield config("matrices", main, SHORT, [(2, 3, 4), (3, 1, 2)])
        yield config("NaN and Inf", main, SHORT, [(21,)], finite=False)
        yield config("sparse, NaN and Inf", main, SHORT, [(5, 9)], 4, finite=False)
        yield config("use_locking", {**main, "use_locking": True}, 2, [(3,)])
        yield replace(config("no variables", main, 1, []), refused="grads_and_vars")
        for changes in refuses:
            ((key, value),) = changes.items()
            yield replace(config(f"{key}={value}", {**main, **changes}, 1, [(2,)]), refused=key)

    return Op(op, "optimizer", family_of(op), "tensorflow", list(configs()), **fields)


_LR = {"learning_rate": 0.05}
_START = {"initial_accumulator_value": 1e-4}
_NO_START = [{"initial_accumulator_value": 0.0}]
_L1_L2 = dict(l1_regularization_strength=1e-4, l2_regularization_strength=0.1)

OPS = [
    _op("GradientDescent", _LR, {}),
    _op("Momentum", _LR | {"momentum": 0.9}, {}, {"nesterov": {"use_nesterov": True}}),
    _op("Adagrad", _LR, _START, refuses=_NO_START),
    _op(
        "AdagradDA",
        _LR,
        _L1_L2 | {"initial_gradient_squared_accumulator_value": 1e-4},
        refuses=[{"initial_gradient_squared_accumulator_value": 0.0}],
        halves=(),
    ),
    _op("Adadelta", {}, dict(learning_rate=0.5, rho=0.9, epsilon=1e-3)),
    _op(
        "Adam",
        {},
        dict(learning_rate=0.01, beta1=0.8, beta2=0.99, epsilon=1e-3),
        with_matrices=True,
    ),
    _op(
        "Ftrl",
        _LR,
        _L1_L2 | dict(initial_accumulator_value=0.2, beta=0.3),
        {
            "another power, shrinkage": dict(
                learning_rate_power=-0.3, l2_shrinkage_regularization_strength=0.05
            )
        },
        [
            {"initial_accumulator_value": -0.1},
            {"learning_rate_power": 0.5},
            {"l1_regularization_strength": -0.1},
            {"l2_shrinkage_regularization_strength": -0.1},
        ],
        magnitudes=_magnitudes,
    ),
    _op(
        "RMSProp",
        _LR,
        dict(decay=0.8, momentum=0.5, epsilon=1e-3),
        {"centered": {"centered": True}},
    ),
    _op("ProximalGradientDescent", _LR, _L1_L2, uncast=True, halves=()),
    _op("ProximalAdagrad", _LR, _START | _L1_L2, refuses=_NO_START, uncast=True, halves=()),
]
