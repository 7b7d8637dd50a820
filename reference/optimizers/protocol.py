"""How the suites drive an optimizer: `impl`'s, a framework's, a user's, or another program's."""

from __future__ import annotations

from dataclasses import dataclass, field
from enum import Enum
from typing import TYPE_CHECKING, Any, Callable, Collection, NamedTuple, Sequence

if TYPE_CHECKING:
    from numpy.typing import NDArray

    Array = NDArray[Any]
    #: Given the weights, it returns the loss and each weight's gradient.
    Objective = Callable[[list[Array]], tuple[float, list[Array]]]


class Ability(Enum):
    """What an optimizer may lack. Each value completes "It cannot"."""

    SEVERAL_TENSORS = "take several tensors"
    GROUPS = "take groups with settings of their own"
    ABSENT_GRADIENTS = "skip a tensor that has no gradient"
    SPARSE_GRADIENTS = "take a sparse gradient"
    STRIDES = "take a tensor that is transposed in memory"
    CHANGES = "change the learning rate between steps"
    OTHER_CHANGES = "change another setting between steps"
    GRADIENTS = "show a gradient after the step"
    STATE = "show its state"
    SAVING = "save and load its state"
    SAVING_SETTINGS = "save a changed learning rate with its state"
    CLOSURE = "evaluate the loss itself"


class CannotError(NotImplementedError):
    def __init__(self, ability: Ability) -> None:
        super().__init__(f"this optimizer cannot {ability.value}")


class Gradient(NamedTuple):
    values: Array
    #: For a sparse gradient, the row that each of the values' rows belongs to. Rows may repeat.
    indices: Array | None = None


class Group(NamedTuple):
    #: The positions of the group's tensors in `Setup.weights`.
    positions: Sequence[int]
    #: The settings that override the optimizer's for this group.
    settings: dict[str, Any]


@dataclass(frozen=True)
class Setup:
    """What an optimizer is built from. Its settings go by its own names."""

    #: The adapter may update these arrays in place, or copy them.
    weights: Sequence[Array]
    settings: dict[str, Any] = field(default_factory=dict)
    #: If there are none, all tensors have the optimizer's settings.
    groups: Sequence[Group] = ()
    #: The tensors' names, for the options that go by name.
    names: Sequence[str] = ()
    #: The settings that will be changed between steps. Some frameworks must know that beforehand.
    changing: Collection[str] = ()
    #: Where the tensors are to be, in the framework's words. Empty for its default.
    device: str = ""


class Adapter:
    """One run of one optimizer. A subclass must implement `weights`, and `bare_step` or `step`.

    For each other method that it implements, it removes the matching ability from `cannot`.
    """

    cannot: frozenset[Ability] = frozenset(Ability)

    def __init__(self, setup: Setup) -> None:
        if setup.groups:
            self.require(Ability.GROUPS)
        if len(setup.weights) > 1:
            self.require(Ability.SEVERAL_TENSORS)
        self.setup = setup

    def require(self, ability: Ability) -> None:
        if ability in self.cannot:
            raise CannotError(ability)

    def step(self, gradients: Sequence[Gradient | None]) -> None:
        """Take a step, with a gradient or None for each tensor, in the order of the weights."""
        self.bare_step(gradients)()

    def bare_step(self, gradients: Sequence[Gradient | None]) -> Callable[[], object]:
        """The optimizer's own call, with these gradients already converted, for benchmarks."""
        if type(self).step is Adapter.step:
            raise NotImplementedError(f"{type(self).__name__} must have step or bare_step")
        return lambda: self.step(gradients)

    def minimize(self, objective: Objective) -> None:
        """Take a step in which the optimizer asks for the loss as often as it needs."""
        raise CannotError(Ability.CLOSURE)

    def set(self, name: str, value: object, group: int | None = None) -> None:
        """Change a setting, for one group or for all."""
        raise CannotError(Ability.CHANGES)

    def weights(self) -> list[Array]:
        """The weights. They may be the optimizer's own arrays, which the next step changes."""
        raise NotImplementedError(f"{type(self).__name__} must have weights")

    def gradients(self) -> list[Array]:
        """The last step's dense gradients, as the optimizer has left them."""
        raise CannotError(Ability.GRADIENTS)

    def state(self) -> dict[str, Any]:
        """Its slots and counters. The name of one that belongs to tensor 2 ends in ``/2``."""
        raise CannotError(Ability.STATE)

    def slots(self, position: int) -> dict[str, Any]:
        """One tensor's part of the state."""
        suffix = f"/{position}"
        return {k[: -len(suffix)]: x for k, x in self.state().items() if k.endswith(suffix)}

    def save(self) -> Any:
        """A copy of its state, as its framework would put it into a checkpoint."""
        raise CannotError(Ability.SAVING)

    def load(self, saved: Any) -> None:
        """Restore the state that an adapter with the same setup has saved."""
        raise CannotError(Ability.SAVING)


def all_but(*abilities: Ability) -> frozenset[Ability]:
    """The value of `Adapter.cannot` for an optimizer that has only these abilities."""
    return frozenset(Ability) - frozenset(abilities)


def only_dense(gradients: Sequence[Gradient | None]) -> Array:
    """The gradient of an optimizer that takes one dense tensor and nothing else."""
    (gradient,) = gradients
    if gradient is None:
        raise CannotError(Ability.ABSENT_GRADIENTS)
    if gradient.indices is not None:
        raise CannotError(Ability.SPARSE_GRADIENTS)
    return gradient.values


def in_groups(setup: Setup, params: list[Any]) -> list[Any]:
    """The parameters as torch and Paddle take them: a list of them, or of dicts."""
    if not setup.groups:
        return params
    return [dict(g.settings, params=[params[i] for i in g.positions]) for g in setup.groups]
