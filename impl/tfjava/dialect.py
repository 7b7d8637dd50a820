"""What the records of TensorFlow Java's optimizers share."""

from impl.records import Dialect, Role

OPTIMIZERS = Dialect(
    title="TensorFlow Java",
    module="tfjava",
    arguments={"learning_rate": Role.RATE, "name": Role.HINT},
)
