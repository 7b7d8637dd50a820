"""Keras's schedules and callbacks, and the decay functions of ``tf.train``."""

from collections.abc import Mapping, Sequence

from suites.catalogue import schedulers as s
from suites.catalogue.record import Op
from suites.catalogue.schedulers import FALLING, Args, Variant


def _keras(
    name: str,
    required: Args,
    options: Args,
    variants: Mapping[str, Args] = {},
    refuses: Sequence[Args] = (),
) -> Op:
    if "values" not in required:
        required = {"initial_learning_rate": 0.3, **required}
        refuses = [{key: 0} for key in required if key.endswith("decay_steps")]
    op = f"keras.optimizers.schedules.{name}"
    return s.scheduler(
        op, "keras.schedule", "keras", required, options, variants, refuses, dtype="float32"
    )


def _tf(
    name: str,
    required: Args,
    options: Args,
    variants: Mapping[str, Args] = {},
    refuses: Sequence[Args] = (),
) -> Op:
    if "values" not in required:
        required = {"learning_rate": 0.3, **required}
    return s.scheduler(
        f"tf.train.{name}",
        "tf.decay",
        "tensorflow",
        required,
        options,
        variants,
        refuses,
        dtype="float32",
    )


_STEPS = {"decay_steps": 17}
_RATE = {**_STEPS, "decay_rate": 0.6}
_STAIRS = {"staircase": True}
_PIECES = dict(boundaries=[3, 5, 20], values=[0.5, 0.2, 0.3, 0.1])
_UNEVEN = [{"boundaries": [3, 5]}]
_POLYNOMIAL = (_STEPS, dict(end_learning_rate=0.02, power=1.7), {"cycle": {"cycle": True}})
_RESTARTS = (
    {"first_decay_steps": 4},
    dict(t_mul=1.7, m_mul=0.8, alpha=0.1),
    {"equal periods": {"t_mul": 1.0}, "tripled periods": {"t_mul": 3.0}},
)
_WAVES = dict(num_periods=2.5, alpha=0.2, beta=0.05)

OPS = [
    _tf("exponential_decay", _RATE, _STAIRS),
    _tf("natural_exp_decay", _RATE, _STAIRS),
    _tf("inverse_time_decay", _RATE, _STAIRS),
    _tf("polynomial_decay", *_POLYNOMIAL),
    _tf("piecewise_constant", _PIECES, {}, refuses=_UNEVEN),
    _tf("piecewise_constant_decay", _PIECES, {}),
    _tf("cosine_decay", _STEPS, {"alpha": 0.1}),
    _tf("cosine_decay_restarts", *_RESTARTS),
    _tf("linear_cosine_decay", _STEPS, _WAVES),
    # Noise cannot be compared step by step. A test compares its spread with TensorFlow's.
    _tf(
        "noisy_linear_cosine_decay",
        {**_STEPS, "initial_variance": 0.0},
        {**_WAVES, "variance_decay": 0.3},
    ),
    _keras("ExponentialDecay", _RATE, _STAIRS),
    _keras("InverseTimeDecay", _RATE, _STAIRS),
    _keras("PolynomialDecay", *_POLYNOMIAL),
    _keras("PiecewiseConstantDecay", _PIECES, {}, refuses=_UNEVEN),
    _keras(
        "CosineDecay",
        _STEPS,
        dict(alpha=0.1, warmup_target=0.8, warmup_steps=9),
        {"no warm-up steps": {"warmup_steps": 0}},
    ),
    _keras("CosineDecayRestarts", *_RESTARTS),
    s.scheduler(
        "keras.callbacks.LearningRateScheduler",
        "keras.callback",
        "keras",
        {"schedule": {"$function": "of the rate"}},
        {},
        {"of the epoch alone": {"schedule": FALLING}},
    ),
    s.scheduler(
        "keras.callbacks.ReduceLROnPlateau",
        "keras.callback",
        "keras",
        {},
        dict(monitor="loss", factor=0.7, patience=2, min_delta=0.02, cooldown=2, min_lr=0.1),
        {
            "rising": dict(mode="max", monitor="accuracy"),
            **s.plateau_edges(dict(factor=0.5, min_lr=2.0**-6), "min_delta"),
            "no direction": Variant({"monitor": "score"}, refused="mode"),
        },
        [{"factor": 1.0}],
        feeds=s.metrics,
    ),
]
