"""Errors that code written for a framework and code written for NumPy both catch."""

from functools import cache
from typing import Any, cast

#: What the library's checks raise.
REFUSALS = (ValueError, TypeError, IndexError)


@cache
def _both(kind: Any, cause: Any) -> type[Exception]:
    if issubclass(kind, cause):
        return cast(type[Exception], kind)
    members = {
        "__module__": kind.__module__,
        "__reduce__": lambda self: (_rebuild, (kind, cause, self.args)),
    }
    return type(kind.__name__, (kind, cause), members)


def _rebuild(kind: Any, cause: Any, args: tuple[object, ...]) -> Exception:
    return _both(kind, cause)(*args)


def also(kind: type[Exception], error: Exception) -> Exception:
    """``error`` again, as an instance of the framework's ``kind`` as well as of its own.

    A gradient of the wrong dtype is a ``TypeError`` here and a ``RuntimeError`` in torch.
    """
    cause = next(cause for cause in REFUSALS if isinstance(error, cause))
    return _rebuild(kind, cause, error.args)


class InvalidArgumentError(ValueError):
    """An op was given something that it cannot take. It has changed nothing."""

    __module__ = "impl.tf.errors"
