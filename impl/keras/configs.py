"""``get_config`` and ``from_config``, in Keras's layout, from a constructor's own signature."""

import inspect
from collections.abc import Mapping
from typing import Any, Self

_CLASSES: dict[str, type["Configurable"]] = {}


class Configurable:
    """Keeps each of its constructor's arguments as an attribute of the same name."""

    def __init_subclass__(cls) -> None:
        _CLASSES.setdefault(cls.__name__, cls)

    def _keep(self, arguments: Mapping[str, Any]) -> None:
        """Given the constructor's ``locals()``."""
        vars(self).update(
            {k: v for k, v in arguments.items() if k not in ("self", "__class__", "kwargs")}
        )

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
    module = "keras.optimizers" + ".schedules" * type(value).__module__.endswith(".schedules")
    return dict(
        module=module,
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
            f"class_name {value['class_name']!r} is no optimizer or schedule of impl's"
        )
    return _CLASSES[value["class_name"]].from_config(value["config"])
