"""``torch.optim.lr_scheduler``."""

from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Iterable, Mapping
from copy import deepcopy
from typing import Any

from impl.arguments import integer, number
from impl.schedules.piecewise import multi_step
from impl.torch.optim.optimizer import Optimizer


class LRScheduler(ABC):
    """Sets the ``lr`` of an optimizer's groups. Building one takes its step 0."""

    def __init__(self, optimizer: Optimizer, last_epoch: int = -1) -> None:
        if not isinstance(optimizer, Optimizer):
            raise TypeError(
                f"optimizer must be an impl.torch.optim.Optimizer, not {type(optimizer)}"
            )
        self.last_epoch = integer("last_epoch", last_epoch)
        for i, group in enumerate(optimizer.param_groups):
            if last_epoch == -1:
                group.setdefault("initial_lr", group["lr"])
            elif "initial_lr" not in group:
                raise KeyError(
                    f"param_groups[{i}] has no 'initial_lr' to resume from at last_epoch="
                    f"{last_epoch}: load the optimizer's state first"
                )
        self.optimizer = optimizer
        self.base_lrs = [group["initial_lr"] for group in optimizer.param_groups]
        self._step_count = 0
        self.step()

    @abstractmethod
    def get_lr(self) -> list[float]:
        """Each group's rate at `last_epoch`, which may follow from the rate that it has now."""

    def _get_closed_form_lr(self) -> list[float]:
        """Each group's rate at `last_epoch`, from `base_lrs` alone where there is such a form."""
        return self.get_lr()

    def _rates(self) -> list[float]:
        return [number("lr", group["lr"]) for group in self.optimizer.param_groups]

    def step(self, epoch: int | None = None) -> None:
        """Move on by one epoch. Given ``epoch``, jump there, by the closed form."""
        before = self.last_epoch
        self.last_epoch = before + 1 if epoch is None else integer("epoch", epoch)
        try:
            rates = self.get_lr() if epoch is None else self._get_closed_form_lr()
            if len(rates) != len(self.optimizer.param_groups):
                raise ValueError("the optimizer has gained param_groups since this was built")
        except Exception:
            self.last_epoch = before
            raise
        for group, rate in zip(self.optimizer.param_groups, rates, strict=True):
            group["lr"] = rate
        self._step_count += 1
        self._last_lr = rates

    def get_last_lr(self) -> list[float]:
        return self._last_lr

    def state_dict(self) -> dict[str, Any]:
        """All but the optimizer, whose own ``state_dict`` holds the current rates."""
        return deepcopy({key: value for key, value in vars(self).items() if key != "optimizer"})

    def load_state_dict(self, state_dict: Mapping[str, Any]) -> None:
        """Go on from a `state_dict`, this class's or torch's. If it is refused, nothing changes."""
        keys = vars(self).keys() - {"optimizer"}
        if missing := keys - state_dict.keys():
            raise ValueError(f"state_dict lacks {sorted(missing)}: is it another scheduler's?")
        vars(self).update(deepcopy({key: state_dict[key] for key in keys}))


class MultiStepLR(LRScheduler):
    """Multiplies the rate that a group has now by ``gamma`` at each of the ``milestones``.

    A milestone that is listed twice counts twice.
    """

    def __init__(
        self,
        optimizer: Optimizer,
        milestones: Iterable[int],
        gamma: float = 0.1,
        last_epoch: int = -1,
    ) -> None:
        if not isinstance(milestones, Iterable):
            raise TypeError(f"milestones must be a list of epochs, not {milestones!r}")
        self.milestones = Counter(milestones)
        for milestone in self.milestones:
            number("each of the milestones", milestone)
        self.gamma = number("gamma", gamma)
        super().__init__(optimizer, last_epoch)

    def get_lr(self) -> list[float]:
        return [rate * self.gamma ** self.milestones[self.last_epoch] for rate in self._rates()]

    def _get_closed_form_lr(self) -> list[float]:
        factor = float(multi_step(self.last_epoch, 1.0, self.milestones.elements(), self.gamma))
        return [base * factor for base in self.base_lrs]
