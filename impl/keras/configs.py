"""``get_config`` and ``from_config``, in Keras's layout, from a constructor's own signature."""

import inspect
from collections.abc import Callable, Mapping
from functools import wraps
from typing import Any, ClassVar, ParamSpec, Self

P = ParamSpec("P")

_CLASSES: dict[str, type["Configurable"]] = {}


def keeps_arguments(constructor: Callable[P, None]) -> Callable[P, None]:
    """Make each argument an attribute of the same name, before the constructor's body runs.

    It leaves out ``**kwargs``, and any argument for which the class has a property.
    """
    signature = inspect.signature(constructor)

    @wraps(constructor)
    def keeping(*args: P.args, **kwargs: P.kwargs) -> None:
        bound = signature.bind(*args, **kwargs)
        bound.apply_defaults()
        instance = bound.arguments.pop("self")
        bound.arguments.pop("kwargs", None)
        for name, value in bound.arguments.items():
            if not isinstance(getattr(type(instance), name, None), property):
                setattr(instance, name, value)
        constructor(*args, **kwargs)

    return keeping


class Configurable:
    """Keeps each of its constructor's arguments as an attribute of the same name."""

    #: Where Keras has the class.
    _MODULE: ClassVar[str] = "keras.optimizers"

    def __init_subclass__(cls) -> None:
        _CLASSES.setdefault(cls.__name__, cls)

    def get_config(self) -> dict[str, Any]:
        names = inspect.signature(type(self)).parameters.keys() - {"kwargs"}
        return {name: serialize(self._setting(name)) for name in sorted(names)}

    def _setting(self, name: str) -> Any:
        return getattr(self, name)

    @classmethod
    def from_config(cls, config: Mapping[str, Any]) -> Self:
        return cls(**{name: deserialize(value) for name, value in config.items()})


def serialize(value: Any) -> Any:
    """An optimizer or a schedule as plain data, which Keras's own ``deserialize`` reads too."""
    if isinstance(value, dict):
        return {key: serialize(item) for key, item in value.items()}
    if not isinstance(value, Configurable):
        return value
    return dict(
        module=value._MODULE,
        class_name=type(value).__name__,
        config=value.get_config(),
        registered_name=None,
    )


def deserialize(value: Any) -> Any:
    if not isinstance(value, dict):
        return value
    if "class_name" not in value:
        return {key: deserialize(item) for key, item in value.items()}
    if value["class_name"] not in _CLASSES:
        raise ValueError(
            f"class_name {value['class_name']!r} is not an optimizer or a schedule in impl"
        )
    return _CLASSES[value["class_name"]].from_config(value["config"])
