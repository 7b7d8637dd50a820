"""TensorFlow's kinds of error."""


class InvalidArgumentError(ValueError):
    """An op was given something that it cannot take. It has changed nothing."""
