"""torch's schedulers that are made of others."""

from __future__ import annotations

from bisect import bisect_right
from collections.abc import Iterator, Mapping, Sequence
from copy import deepcopy
from typing import Any

from impl.arguments import require
from impl.records import Algorithm, Record, Role
from impl.torch.dialect import SCHEDULERS
from impl.torch.optim.lr_scheduler.base import LRScheduler
from impl.torch.optim.lr_scheduler.plateau import ReduceLROnPlateau
from impl.torch.optim.optimizer import Optimizer


class _Combined(LRScheduler):
    def __init__(self, schedulers: Sequence[LRScheduler], optimizer: Optimizer | None) -> None:
        if not schedulers:
            raise ValueError("schedulers is empty")
        for i, scheduler in enumerate(schedulers):
            if not isinstance(scheduler, LRScheduler):
                raise TypeError(f"schedulers[{i}] must be a scheduler, not {type(scheduler)}")
            if isinstance(scheduler, ReduceLROnPlateau):
                raise ValueError(f"schedulers[{i}] is a ReduceLROnPlateau, which needs a metric")
            if scheduler.optimizer is not (optimizer or schedulers[0].optimizer):
                raise ValueError(f"schedulers[{i}] belongs to another optimizer")
        self.optimizer, self._schedulers = schedulers[0].optimizer, list(schedulers)

    def _parts(self) -> Iterator[LRScheduler]:
        yield self
        for part in self._schedulers:
            yield from part._parts()

    def _follows_formula(self) -> bool:
        return False

    def _restart(self) -> None:
        for part in self._schedulers:
            part._restart()

    def _move(self, epoch: int | None) -> None:
        raise NotImplementedError(
            f"a {type(self).__name__} cannot take over at a milestone: in a SequentialLR it can "
            "only come first"
        )

    def state_dict(self) -> dict[str, Any]:
        own = {k: v for k, v in vars(self).items() if k not in ("optimizer", "_schedulers")}
        return deepcopy(own) | {"_schedulers": [part.state_dict() for part in self._schedulers]}

    def _check_state(self, state: Mapping[str, Any]) -> None:
        super()._check_state(state)
        saved, count = state["_schedulers"], len(self._schedulers)
        require(
            len(saved) == count, "the number of schedulers in state_dict", len(saved), str(count)
        )
        for part, its_state in zip(self._schedulers, saved, strict=True):
            part._check_state(its_state)

    def _load(self, state: Mapping[str, Any]) -> None:
        super()._load(state)
        for part, its_state in zip(self._schedulers, state["_schedulers"], strict=True):
            part._load(its_state)


@Record(
    SCHEDULERS,
    Algorithm(
        "Chained", family="Combined", equation="lr(t) has the factors of all of its schedulers"
    ),
    arguments={"schedulers": Role.SCHEDULERS},
)
class ChainedScheduler(_Combined):
    """Steps all of its schedulers at every epoch, in order. Each one changes the learning rate that
    the previous one left, so their factors multiply.

        lr ← sₙ(…s₂(s₁(lr)))

    Here sᵢ is one step of the i-th scheduler. One that ignores the current learning rate, such
    as ``LambdaLR``, overrides those before it.
    """

    def __init__(
        self, schedulers: Sequence[LRScheduler], optimizer: Optimizer | None = None
    ) -> None:
        super().__init__(schedulers, optimizer)
        self._last_lr = self._rates()

    def step(self) -> None:  # type: ignore[override]
        # Shallow copies suffice for the rollback: a step rebinds values, and mutates none.
        holders = list(self.optimizer.param_groups)
        for part in self._parts():
            holders.append(vars(part))
            for key in part._FUNCTIONS:
                held = getattr(part, key)
                functions: list[object] = held if isinstance(held, list) else [held]
                holders += [vars(function) for function in functions if _has_attributes(function)]
        contents, rates = [*map(dict, holders)], self._rates()
        try:
            for scheduler in self._schedulers:
                scheduler.step()
        except Exception:
            for holder, before in zip(holders, contents, strict=True):
                holder.update(before)
            self._set(rates)
            raise
        self._last_lr = self._rates()

    def _advance(self) -> None:
        for scheduler in self._schedulers:
            scheduler._advance()

    def _epoch(self) -> float:
        return self._schedulers[0]._epoch()


@Record(
    SCHEDULERS,
    Algorithm(
        "Sequential", family="Combined", equation="lr(t) is that of the scheduler whose turn it is"
    ),
    arguments={"schedulers": Role.SCHEDULERS, "milestones": Role.MILESTONES},
)
class SequentialLR(_Combined):
    """Runs its schedulers one after another, such as a warm-up and then a decay. At each of the
    ``milestones``, the next scheduler takes over and starts from its own epoch 0.

        k = the number of milestones ≤ t
        mₖ = the last of those, or 0 if k is 0
        lr(t) = schedulers[k] at epoch t − mₖ

    Loading its state also sets the optimizer's learning rates. torch's does not, so in torch a run
    that loads the optimizer's state before it builds this scheduler resumes at the learning rate of
    step 0.
    """

    def __init__(
        self,
        optimizer: Optimizer,
        schedulers: Sequence[LRScheduler],
        milestones: Sequence[int],
        last_epoch: int = -1,
    ) -> None:
        super().__init__(schedulers, optimizer)
        require(
            len(milestones) == len(schedulers) - 1,
            "milestones",
            milestones,
            "one fewer than the schedulers",
        )
        self._milestones, self.last_epoch = list(milestones), last_epoch + 1
        self._start()

    def _restart(self) -> None:
        super()._restart()
        self.last_epoch = 0
        self._start()

    def _start(self) -> None:
        # Each part took its step 0 when it was built. Only the first one's is to count.
        self._set([group["initial_lr"] for group in self.optimizer.param_groups])
        _rewind(self)
        first = self._schedulers[bisect_right(self._milestones, 0)]
        first._initial_step()
        self._last_lr = first.get_last_lr()

    def step(self) -> None:  # type: ignore[override]
        epoch = self.last_epoch + 1
        scheduler = self._schedulers[bisect_right(self._milestones, epoch)]
        if epoch in self._milestones:
            scheduler._move(0)
        else:
            scheduler.step()
        self.last_epoch, self._last_lr = epoch, scheduler.get_last_lr()

    def _load(self, state: Mapping[str, Any]) -> None:
        super()._load(state)
        self._set(self._last_lr)


def _has_attributes(function: object) -> bool:
    return type(getattr(function, "__dict__", None)) is dict


def _rewind(scheduler: LRScheduler) -> None:
    if isinstance(scheduler, _Combined):
        for part in scheduler._schedulers:
            _rewind(part)
    else:
        scheduler.last_epoch -= 1
