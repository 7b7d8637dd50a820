"""optax's transformations and schedules.

In a case's arguments, ``{"$op": name, ...}`` is a call of another of optax's functions, where
``args`` are its positional arguments and ``then`` those of a call of its result.
``{"$name": name}`` is that function itself, and ``{"$pairs": pairs}`` a dict with any keys.
"""

from __future__ import annotations

import zlib
from functools import partial
from typing import TYPE_CHECKING, Any, Callable

import numpy as np

from reference.case import Case, resolve
from reference.drivers.optimizers import OptimizerStepper
from reference.drivers.schedulers import Schedule
from reference.optimizers.optax import OptaxAdapter, map_named

if TYPE_CHECKING:
    from reference.case import Arrays
    from reference.optimizers.protocol import Adapter, Array, Gradient

#: Masks, labels and other functions, by the name that ``{"$function": name}`` gives.
_FUNCTIONS: dict[str, Callable[..., object]] = {
    "matrices": lambda params: [w.ndim > 1 for w in params],
    "by rank": lambda params: ["matrix" if w.ndim > 1 else "other" for w in params],
    "two, then three": lambda step: 2 + (step > 2),
    "a constant decay": lambda step, rate: rate,
    "towards the weights": lambda updates, params: [u + w / 4 for u, w in zip(updates, params)],
}


def built(optax: Any, value: Any) -> Any:
    if isinstance(value, list):
        return [built(optax, item) for item in value]
    if not isinstance(value, dict):
        return value
    if "$function" in value:
        return _FUNCTIONS[value["$function"]]
    if "$pairs" in value:
        return dict(value["$pairs"])
    others = {key: item for key, item in value.items() if key not in ("$op", "$name")}
    if "$op" in value:
        return called(optax, "optax." + value["$op"], **others)
    if "$name" in value:
        function = resolve(optax, "optax." + value["$name"])
        return partial(function, **others) if others else function
    return {key: built(optax, item) for key, item in value.items()}


def called(optax: Any, op: str, **settings: Any) -> Any:
    given = built(optax, settings)
    args, then = given.pop("args", ()), given.pop("then", None)
    result = resolve(optax, op)(*args, **given)
    return result if then is None else result(**then)


class OptaxStepper(OptimizerStepper):
    """A feed ``value`` is the loss. With ``$weights`` false, only the state is shown."""

    adapter: OptaxAdapter

    def new_adapter(self, weights: list[Array]) -> Adapter:
        return self.adapter_class(self.setup(weights), partial(called, self.module, self.case.op))

    def gradients(self, feed: Arrays) -> list[Gradient | None]:
        if "value" in feed:
            self.adapter.extra_args = {"value": feed["value"]}
        return super().gradients(feed)

    def state(self) -> dict[str, Any]:
        """``structure`` is a digest of the state's types, fields and nesting."""
        shown = super().state() if self.case.args.get("$weights", True) else self.adapter.state()
        outline = repr(map_named(lambda name, leaf: None, self.adapter.held))
        return dict(shown, structure=np.int64(zlib.crc32(outline.encode())))


def schedule(case: Case, optax: Any, count: Callable[[int], object]) -> Schedule:
    """``count`` makes the library's count of a step."""
    function = called(optax, case.op, **case.args)
    return Schedule(case, lambda at: np.asarray(function(count(at)), case.dtype))
