"""The ways in which control flow is misused. Each dialect maps them to its framework's errors."""

from collections.abc import Callable, Mapping
from functools import wraps
from typing import ParamSpec, TypeVar

from impl.errors import also

P = ParamSpec("P")
T = TypeVar("T")


class MisuseError(Exception):
    pass


class NotCallableError(MisuseError, TypeError):
    pass


class SelectorTypeError(MisuseError, TypeError):
    """A predicate that is not boolean, or an index that is not an integer."""


class SelectorSizeError(MisuseError, ValueError):
    """A predicate or an index with several values."""


class StructureError(MisuseError, ValueError):
    pass


class DtypeError(MisuseError, TypeError):
    pass


class ShapeError(MisuseError, ValueError):
    pass


class LengthError(MisuseError, ValueError):
    """Inputs that have no first axis, or several lengths along it."""


class EmptyError(MisuseError, ValueError):
    pass


def raising(
    kinds: Mapping[type[MisuseError], type[Exception]],
) -> Callable[[Callable[P, T]], Callable[P, T]]:
    """Makes each misuse an error of the framework's kind too. A body's own errors pass as they
    are."""

    def decorate(function: Callable[P, T]) -> Callable[P, T]:
        @wraps(function)
        def translated(*args: P.args, **kwargs: P.kwargs) -> T:
            try:
                return function(*args, **kwargs)
            except MisuseError as error:
                kind = kinds.get(type(error)) or kinds.get(MisuseError) or type(error).__bases__[1]
                raise also(kind, error) from None

        return translated

    return decorate


def callable_body(name: str, body: Callable[..., T] | None) -> Callable[..., T]:
    if not callable(body):
        raise NotCallableError(f"{name} must be callable, not {type(body).__name__}")
    return body
