"""A gradient transformation with optax's calls."""

from __future__ import annotations

from copy import deepcopy
from importlib import import_module
from typing import TYPE_CHECKING, Any, Callable, Sequence

import numpy as np

from reference.optimizers.protocol import Ability, Adapter, Gradient, Setup, all_but, only_dense

if TYPE_CHECKING:
    from reference.optimizers.protocol import Array


def map_named(function: Callable[[str, Any], object], state: Any) -> Any:
    """A state with ``function(name, leaf)`` for each leaf. The parameters are a list.

    A leaf's name is its field's, with its parameter's position, as in ``mu/2``. Where two have one
    name, the later gets a prime.
    """
    taken: set[str] = set()

    def walk(node: Any, field: str, position: str) -> Any:
        if hasattr(node, "_fields"):
            return type(node)(*(walk(x, name, position) for name, x in zip(node._fields, node)))
        if isinstance(node, tuple):
            return tuple(walk(x, field, position) for x in node)
        if isinstance(node, dict):
            return {key: walk(node[key], key, position) for key in sorted(node)}
        if isinstance(node, list):
            return [walk(x, field, position or f"/{i}") for i, x in enumerate(node)]
        while field + position in taken:
            field += "'"
        taken.add(field + position)
        return function(field + position, node)

    return walk(state, "", "")


class OptaxAdapter(Adapter):
    """A transformation is pure, so `set` builds a new one that continues from the same state."""

    cannot = all_but(
        Ability.SEVERAL_TENSORS,
        Ability.CHANGES,
        Ability.OTHER_CHANGES,
        Ability.GRADIENTS,
        Ability.STATE,
        Ability.SAVING,
    )

    def __init__(self, setup: Setup, make: Callable[..., Any]) -> None:
        super().__init__(setup)
        self.make, self.settings = make, dict(setup.settings)
        #: What ``update`` is given beside the trees, such as the loss.
        self.extra_args: dict[str, object] = {}
        self.params = self.placed(setup.weights)
        self.apply_updates = self.library().apply_updates
        self.transformation = make(**self.settings)
        self.held = self.transformation.init(self.params)

    def library(self) -> Any:
        return import_module("optax")

    def placed(self, arrays: Sequence[Array]) -> list[Any]:
        jax = import_module("jax")
        if any(array.dtype == np.float64 for array in arrays):
            jax.config.update("jax_enable_x64", True)
        platform, _, index = self.setup.device.partition(":")
        device = jax.devices(platform)[int(index or 0)] if platform else None
        return [jax.device_put(np.array(array), device) for array in arrays]

    def advance(self, params: Any, state: Any, grads: Any, extra_args: Any) -> tuple[Any, Any]:
        """The new parameters and state. It may be replaced with its jitted form."""
        updates, state = self.transformation.update(grads, state, params, **extra_args)
        return self.apply_updates(params, updates), state

    def wait(self) -> None:
        self.params[-1].block_until_ready()

    def bare_step(self, gradients: Sequence[Gradient | None]) -> Callable[[], object]:
        self._given = given = self.placed([only_dense([gradient]) for gradient in gradients])

        def call() -> None:
            self.params, self.held = self.advance(self.params, self.held, given, self.extra_args)
            self.wait()

        return call

    def set(self, name: str, value: object, group: int | None = None) -> None:
        self.settings[name] = value
        self.transformation = self.make(**self.settings)
        if hasattr(self.held, "hyperparams"):
            # inject_hyperparams keeps the settings in the state.
            fresh = self.transformation.init(self.params)
            self.held = self.held._replace(hyperparams=fresh.hyperparams)

    def weights(self) -> list[Array]:
        return [*map(np.asarray, self.params)]

    def gradients(self) -> list[Array]:
        return [*map(np.asarray, self._given)]

    def state(self) -> dict[str, Any]:
        found: dict[str, Any] = {}
        map_named(lambda name, leaf: found.update({name: np.asarray(leaf)}), self.held)
        return found

    def save(self) -> object:
        return deepcopy(self.held)

    def load(self, saved: object) -> None:
        self.held = deepcopy(saved)
