"""TensorFlow's kinds of error."""

from impl.errors import InvalidArgumentError

__all__ = ["InvalidArgumentError"]
