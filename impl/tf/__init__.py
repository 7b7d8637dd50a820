"""TensorFlow's training ops and control flow."""

from impl.tf import errors, raw_ops, train
from impl.tf.control_flow import case, cond

__all__ = ["case", "cond", "errors", "raw_ops", "train"]
