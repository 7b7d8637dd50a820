"""What the records of Paddle's ops share."""

from impl.records import Dialect, Role

OPTIMIZERS = Dialect(
    title="Paddle",
    module="paddle.optimizer",
    arguments={
        "parameters": Role.PARAMETERS,
        "learning_rate": Role.RATE,
        "weight_decay": Role.WEIGHT_DECAY,
        "grad_clip": Role.CLIP,
        "use_multi_tensor": Role.FUSED,
        "multi_precision": Role.HINT,
        "name": Role.HINT,
    },
    has_groups=True,
    counts_per_parameter=True,
    portable=True,
)

SCHEDULERS = Dialect(
    title="Paddle",
    module="paddle.optimizer.lr",
    arguments={"learning_rate": Role.RATE, "last_epoch": Role.LAST_STEP, "verbose": Role.HINT},
    portable=True,
)

CONTROL_FLOW = Dialect(title="Paddle", module="paddle.static.nn")

FLUID_SCHEDULERS = Dialect(
    title="Paddle",
    module="paddle.fluid.dygraph",
    arguments={"learning_rate": Role.RATE, "dtype": Role.HINT},
    float32_rates=True,
)

FLUID_CONTROL_FLOW = Dialect(title="Paddle", module="paddle.fluid.layers")
