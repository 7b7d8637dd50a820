"""What the records of optax's ops share."""

from dataclasses import replace

from impl.records import Decay, Dialect, Role

OPTIMIZERS = Dialect(
    title="optax",
    module="optax",
    arguments={
        "learning_rate": Role.RATE,
        "b1": Role.BETA1,
        "b2": Role.BETA2,
        "eps": Role.EPSILON,
        "eps_root": Role.ROOT_EPSILON,
        "momentum": Role.MOMENTUM,
        "nesterov": Role.NESTEROV,
        "weight_decay": Role.WEIGHT_DECAY,
        "mask": Role.DECAY_FILTER,
        "weight_decay_mask": Role.DECAY_FILTER,
        "trust_ratio_mask": Role.BY_PARAMETER,
        "muon_weight_dimension_numbers": Role.BY_PARAMETER,
        "mu_dtype": Role.STATE_DTYPE,
        "accumulator_dtype": Role.STATE_DTYPE,
        "dtype_momentum": Role.STATE_DTYPE,
        "state_dtype": Role.STATE_DTYPE,
    },
    decay=Decay.DECOUPLED,
    is_pure=True,
    portable=True,
)

CONTRIB = replace(OPTIMIZERS, module="optax.contrib", portable=False)

SCHEDULES = Dialect(
    title="optax",
    module="optax",
    arguments={"end_value": Role.END_RATE, "warmup_steps": Role.WARMUP_STEPS},
    is_pure=True,
    float32_rates=True,
    portable=True,
)
