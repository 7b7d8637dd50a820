"""What the records of TensorFlow's ops share."""

from impl.records import Dialect, Role

RAW_OPS = Dialect(
    title="TensorFlow",
    module="tf.raw_ops",
    arguments={
        "var": Role.PARAMETERS,
        "grad": Role.GRADIENT,
        "indices": Role.INDICES,
        "lr": Role.RATE,
        "use_locking": Role.HINT,
        "name": Role.HINT,
    },
    caller_keeps_state=True,
)

TRAIN = Dialect(
    title="TensorFlow",
    module="tf.train",
    full_module="tf.compat.v1.train",
    arguments={
        "learning_rate": Role.RATE,
        "global_step": Role.STEP,
        "use_locking": Role.HINT,
        "name": Role.HINT,
    },
    float32_rates=True,
    portable=True,
)

CONTROL_FLOW = Dialect(title="TensorFlow", module="tf")
