"""The base of torch's schedulers."""

from collections.abc import Iterator, Mapping, Sequence
from copy import deepcopy
from types import FunctionType, SimpleNamespace
from typing import Any, ClassVar, TypeVar, cast

import numpy as np
from numpy.typing import ArrayLike

from impl.arguments import integer, number, require
from impl.operands import Array
from impl.schedules import curves
from impl.schedules.numbers import Numbers
from impl.torch.optim.optimizer import Optimizer

T = TypeVar("T")


class LRScheduler:
    """Sets the ``lr`` of an optimizer's groups. Building one takes its step 0.

    A scheduler of your own overrides `get_lr`, as in torch.
    """

    #: Whether ``step(epoch)`` takes the learning rate from `_at`, and not from `get_lr`.
    _JUMPS: ClassVar[bool] = True
    #: The attributes that hold the user's functions. Only the functions' attributes are saved.
    _FUNCTIONS: ClassVar[tuple[str, ...]] = ()
    #: True during the step that building it takes.
    _is_initial = False

    def __init__(self, optimizer: Optimizer, last_epoch: int = -1) -> None:
        self.optimizer = _checked_optimizer(optimizer)
        self.last_epoch = integer("last_epoch", last_epoch)
        for i, group in enumerate(optimizer.param_groups):
            if "initial_lr" in group:
                continue
            if last_epoch == -1:
                group["initial_lr"] = number("lr", group["lr"])
            else:
                raise KeyError(
                    f"param_groups[{i}] has no 'initial_lr' to resume from at last_epoch="
                    f"{last_epoch}: load the optimizer's state first"
                )
        self.base_lrs: list[float] = [group["initial_lr"] for group in optimizer.param_groups]
        self._initial_step()

    def _at(self, step: Numbers, group: int) -> Numbers:
        """A group's learning rate at some steps, if nothing else has set it since step 0."""
        raise TypeError(f"{type(self).__name__} is not a function of the step")

    def _next(self, rate: float, group: int) -> float:
        """A group's learning rate at `last_epoch`, given the one that it has now."""
        return float(self._at(float(self.last_epoch), group))

    def curve(self, steps: ArrayLike) -> Array:
        """The learning rates that stepping gives at the steps, with a last axis for the groups.

        It changes nothing. Where no formula gives them, it steps a copy.
        """
        for part in self._parts():
            part._require_curve()
        at = curves.checked(steps)
        if self._follows_formula():
            return self._all_at(at)
        return curves.stepped(at, self._epoch(), self._walk(), self._walk(restart=True))

    def _parts(self) -> Iterator["LRScheduler"]:
        """This scheduler, and all that it is made of."""
        yield self

    def _epoch(self) -> float:
        return self.last_epoch

    def _require_curve(self) -> None:
        curves.require_stock(type(self))

    def _follows_formula(self) -> bool:
        """Whether stepping gives `_at`. A recursive one does not if its value was set by hand."""
        if len(self.base_lrs) != len(self.optimizer.param_groups):
            return False
        recursive = type(self)._next is not LRScheduler._next
        # A scheduler that waits for its turn in a SequentialLR is at epoch -1.
        if not recursive or self.last_epoch < 0:
            return True
        return curves.agree(self._rates(), self._all_at(np.float64(self.last_epoch)))

    def _walk(self, restart: bool = False) -> Iterator[list[float]]:
        """The learning rates of a copy as it is stepped, from the current epoch or from epoch 0."""
        pairs = zip(self.optimizer.param_groups, self._rates(), strict=True)
        groups = [dict(group, lr=rate) for group, rate in pairs]
        # The copy gets groups of its own, and shares the user's functions.
        functions = [getattr(part, key) for part in self._parts() for key in part._FUNCTIONS]
        copies = {id(function): function for function in functions}
        copies[id(self.optimizer)] = SimpleNamespace(param_groups=groups)
        clone = deepcopy(self, copies)
        if restart:
            for group in groups:
                group["lr"] = group.get("initial_lr", np.nan)
            clone._restart()
        while True:
            yield clone._rates()
            clone._advance()

    def _restart(self) -> None:
        """Take step 0 again, as building it did."""
        self.last_epoch = -1
        self._initial_step()

    def _advance(self) -> None:
        """Like `step`, but with no rollback on an error. It is for a throwaway copy."""
        self.step()

    def _all_at(self, step: Numbers) -> Array:
        return np.stack([self._at(step, group) for group in range(len(self.base_lrs))], axis=-1)

    def _get_closed_form_lr(self) -> list[float]:
        """Each group's learning rate after ``step(epoch)`` has jumped to `last_epoch`."""
        if not self._JUMPS or type(self)._at is LRScheduler._at:
            return self.get_lr()
        return list(map(float, self._all_at(np.float64(self.last_epoch))))

    def get_lr(self) -> list[float]:
        """Each group's learning rate at `last_epoch`."""
        rates = self._rates()
        for group, rate in enumerate(rates):
            rates[group] = self._next(rate, group)
        return rates

    def get_last_lr(self) -> list[float]:
        return self._last_lr

    def step(self, epoch: int | None = None) -> None:
        """Move on by one epoch. Given ``epoch``, jump there, by the closed form if there is one."""
        self._move(epoch)
        self._step_count += 1

    def _initial_step(self) -> None:
        self._step_count, self._is_initial = 0, True
        try:
            self.step()
        finally:
            del self._is_initial

    def _move(self, epoch: int | None) -> None:
        before = self.last_epoch
        if epoch is not None:
            number("epoch", epoch)
        self.last_epoch = before + 1 if epoch is None else epoch
        try:
            self._set(self.get_lr() if epoch is None else self._get_closed_form_lr())
        except Exception as error:
            self.last_epoch = before
            grown = len(self.base_lrs) < len(self.optimizer.param_groups)
            if grown and isinstance(error, IndexError | ValueError):
                raise ValueError(
                    "this step needs the initial_lr of a group that was added later than the "
                    "scheduler was built"
                ) from error
            raise

    def _rates(self) -> list[float]:
        rates = []
        for group in self.optimizer.param_groups:
            rate = group["lr"]
            rates.append(rate if type(rate) is float else number("lr", rate))
        return rates

    def _set(self, rates: list[float]) -> None:
        groups = self.optimizer.param_groups
        if len(rates) != len(groups):
            raise ValueError(f"there are {len(rates)} learning rates for {len(groups)} groups")
        for i, group in enumerate(groups):
            held = group["lr"]
            # As in torch, a learning rate that is held in an array is changed in place.
            if type(held) is not float and isinstance(held, np.ndarray):
                held[...] = rates[i]
            else:
                group["lr"] = rates[i]
        self._last_lr = rates

    def state_dict(self) -> dict[str, Any]:
        """All but the optimizer, whose own ``state_dict`` holds the current learning rates."""
        state = {key: value for key, value in vars(self).items() if key != "optimizer"}
        return deepcopy(state | {key: _attributes(state[key]) for key in self._FUNCTIONS})

    def load_state_dict(self, state_dict: Mapping[str, object]) -> None:
        """Resume from a `state_dict`. If it is rejected, nothing changes."""
        self._check_state(state_dict)
        self._load(state_dict)

    def _check_state(self, state: Mapping[str, Any]) -> None:
        if not isinstance(state, Mapping):
            raise TypeError(f"state_dict must be a dict, not {type(state).__name__}")
        keys = vars(self).keys() - {"optimizer"}
        missing = keys - state.keys()
        if missing:
            raise ValueError(f"state_dict lacks {sorted(missing)}: is it another scheduler's?")
        if self._is_user_defined():
            return
        extra = {key for key in state.keys() - keys if not str(key).startswith("_")}
        if extra:
            raise ValueError(f"state_dict has {sorted(extra)}: is it another scheduler's?")
        for key in keys:
            ours, theirs = getattr(self, key), state[key]
            if isinstance(ours, float | int):
                number(f"{key} in state_dict", theirs)
            elif isinstance(ours, list) and key != "_last_lr":
                fits = isinstance(theirs, list | tuple) and len(theirs) == len(ours)
                require(fits, f"{key} in state_dict", theirs, f"a list of {len(ours)}")

    def _is_user_defined(self) -> bool:
        """A subclass from outside may have any state, and gain more as it goes."""
        return not type(self).__module__.startswith("impl.")

    def _load(self, state: Mapping[str, Any]) -> None:
        keys = state.keys() if self._is_user_defined() else vars(self).keys()
        for key in keys - {"optimizer", "_schedulers"}:
            if key in self._FUNCTIONS:
                _restore(getattr(self, key), deepcopy(state[key]))
            else:
                setattr(self, key, deepcopy(state[key]))


def _attributes(function: object) -> object:
    if isinstance(function, list):
        return [_attributes(item) for item in function]
    return None if isinstance(function, FunctionType) else getattr(function, "__dict__", None)


def _restore(function: object, attributes: Any) -> None:
    if isinstance(function, list):
        for item, saved in zip(function, attributes, strict=True):
            _restore(item, saved)
    elif attributes and hasattr(function, "__dict__"):
        vars(function).update(attributes)


def _checked_optimizer(optimizer: object) -> Optimizer:
    if not isinstance(optimizer, Optimizer):
        raise TypeError(f"optimizer must be an impl.torch.optim.Optimizer, not {type(optimizer)}")
    return optimizer


def per_group(optimizer: Optimizer, name: str, value: T | Sequence[T]) -> list[T]:
    """An argument that is one value for all groups, or a list with one for each."""
    count = len(_checked_optimizer(optimizer).param_groups)
    if not isinstance(value, list | tuple):
        return [cast(T, value)] * count
    if len(value) != count:
        raise ValueError(f"{name} has {len(value)} values, but there are {count} param_groups")
    return list(value)


def numbers_per_group(
    optimizer: Optimizer, name: str, value: float | Sequence[float]
) -> list[float]:
    return [number(name, item) for item in per_group(optimizer, name, value)]
