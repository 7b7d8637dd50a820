"""fluid's imperative mode."""

from impl.paddle.fluid.dygraph import learning_rate_scheduler
from impl.paddle.fluid.dygraph.learning_rate_scheduler import MultiStepDecay

__all__ = ["MultiStepDecay", "learning_rate_scheduler"]
