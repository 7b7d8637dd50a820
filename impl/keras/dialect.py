"""What the records of Keras's ops share."""

from impl.records import Decay, Dialect, Role

OPTIMIZERS = Dialect(
    title="Keras",
    module="keras.optimizers",
    arguments={
        "learning_rate": Role.RATE,
        "weight_decay": Role.WEIGHT_DECAY,
        "clipnorm": Role.CLIPNORM,
        "clipvalue": Role.CLIPVALUE,
        "global_clipnorm": Role.GLOBAL_CLIPNORM,
        "use_ema": Role.EMA,
        "ema_overwrite_frequency": Role.EMA_OVERWRITE,
        "loss_scale_factor": Role.LOSS_SCALE,
        "gradient_accumulation_steps": Role.ACCUMULATION,
        "name": Role.HINT,
        "kwargs": Role.HINT,
    },
    decay=Decay.DECOUPLED,
    portable=True,
)

SCHEDULES = Dialect(
    title="Keras",
    module="keras.optimizers.schedules",
    arguments={"initial_learning_rate": Role.RATE, "name": Role.HINT},
    float32_rates=True,
    portable=True,
)

CALLBACKS = Dialect(
    title="Keras",
    module="keras.callbacks",
    arguments={"verbose": Role.HINT, "kwargs": Role.HINT},
    drives_optimizer=True,
    float32_rates=True,
)

CONTROL_FLOW = Dialect(title="Keras", module="keras.ops")
