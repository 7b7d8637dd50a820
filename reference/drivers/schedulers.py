"""Schedulers.

In a case's arguments ``{"$function": name}`` is one of `_FUNCTIONS`, and ``{"$op": name, ...}`` is
another scheduler of the same module. Feeds: ``metric``; ``epoch`` to jump to, unless it is
negative; and ``resume``, to go on in new objects from saved state.
"""

from __future__ import annotations

import inspect
from functools import partial
from types import ModuleType, SimpleNamespace
from typing import TYPE_CHECKING, Any, Callable

import numpy as np

from reference.case import Case, Stepper, resolve

if TYPE_CHECKING:
    from numpy.typing import ArrayLike

    from reference.case import Arrays


_FUNCTIONS: dict[str, Callable[..., object]] = {
    "falling": lambda epoch: 1 / (1 + 0.1 * epoch),
    "wavy": lambda epoch: 1.05 - 0.04 * (epoch % 4),
    "of the rate": lambda epoch, rate: rate * 0.9 if epoch % 3 else rate,
    "is the first": lambda parameter: getattr(parameter, "name", parameter) == "w0",
}

#: Attributes that are compared where a scheduler has them.
PROGRESS = (
    "T_cur",
    "T_i",
    "best",
    "num_bad_epochs",
    "cooldown_counter",
    "wait",
    "num_good_epochs",
    "warmup_counter",
    "reset_start",
)


def built(value: Any, nested: Callable[[str, dict[str, Any]], Any] | None = None) -> Any:
    if isinstance(value, list):
        return [built(item, nested) for item in value]
    if not isinstance(value, dict):
        return value
    if "$function" in value:
        return _FUNCTIONS[value["$function"]]
    args = {key: built(item, nested) for key, item in value.items() if key != "$op"}
    return nested(value["$op"], args) if nested and "$op" in value else args


def _progress(scheduler: object) -> dict[str, float]:
    found = {name: getattr(scheduler, name) for name in PROGRESS if hasattr(scheduler, name)}
    return {name: np.nan if value is None else float(value) for name, value in found.items()}


def _step_arguments(feed: Arrays) -> list[float]:
    arguments = []
    if "metric" in feed:
        arguments.append(float(feed["metric"]))
    if feed.get("epoch", -1) >= 0:
        arguments.append(feed["epoch"].item())
    return arguments


class TorchScheduler(Stepper):
    """Starts from the groups' options. A feed ``lr`` that is not negative sets the first rate."""

    def __init__(self, case: Case, torch: ModuleType, new_param: Callable[[], object]) -> None:
        super().__init__(case)
        self.torch, self.new_param = torch, new_param
        self.optimizer = self._new_optimizer()
        self.scheduler = self._new_scheduler()

    def _new_optimizer(self) -> Any:
        start = self.case.start
        groups = [
            dict({name: float(x[i]) for name, x in start.items()}, params=[self.new_param()])
            for i in range(len(start["lr"]))
        ]
        return getattr(self.torch.optim, self.case.args.get("$optimizer", "SGD"))(groups)

    def _new_scheduler(self) -> Any:
        def new(name: str, args: dict[str, object]) -> object:
            args.pop("$optimizer", None)
            return getattr(self.torch.optim.lr_scheduler, name)(optimizer=self.optimizer, **args)

        return built({"$op": self.case.op.rpartition(".")[2], **self.case.args}, new)

    def resume(self, optimizer_first: bool = False) -> None:
        scheduler_state, optimizer_state = self.scheduler.state_dict(), self.optimizer.state_dict()
        self.optimizer = self._new_optimizer()
        if optimizer_first:
            self.optimizer.load_state_dict(optimizer_state)
        self.scheduler = self._new_scheduler()
        if not optimizer_first:
            self.optimizer.load_state_dict(optimizer_state)
        self.scheduler.load_state_dict(scheduler_state)

    def step(self, feed: Arrays) -> None:
        if feed.get("resume"):
            self.resume(optimizer_first=bool(feed["resume"] == 2))
        if feed.get("lr", -1) >= 0:
            self.optimizer.param_groups[0]["lr"] = float(feed["lr"])
        self.scheduler.step(*_step_arguments(feed))

    def bare_step(self, feed: Arrays) -> Callable[[], object]:
        return partial(self.scheduler.step, *_step_arguments(feed))

    def options(self) -> dict[str, ArrayLike]:
        """What it has set in the optimizer's groups."""
        groups = self.optimizer.param_groups
        return {
            "lr": [float(group["lr"]) for group in groups],
            "momentum": [
                float(g["betas"][0] if "betas" in g else g.get("momentum", 0)) for g in groups
            ],
        }

    def state(self) -> dict[str, ArrayLike]:
        return {
            **self.options(),
            "last_lr": np.array(self.scheduler.get_last_lr(), float),
            "epoch": np.int64(getattr(self.scheduler, "last_epoch", 0)),
            **_progress(self.scheduler),
        }


class HuggingFaceScheduler(TorchScheduler):
    """With ``$name``, the scheduler comes from ``get_scheduler``."""

    def __init__(
        self, case: Case, torch: ModuleType, new_param: Callable[[], object], transformers: Any
    ) -> None:
        self.transformers = transformers
        super().__init__(case, torch, new_param)

    def _new_optimizer(self) -> Any:
        """Some schedules measure a floor against the default learning rate."""
        optimizer = super()._new_optimizer()
        optimizer.defaults["lr"] = optimizer.param_groups[0]["lr"]
        return optimizer

    def _new_scheduler(self) -> Any:
        args = dict(self.case.args)
        if "$name" not in args:
            return resolve(self.transformers, self.case.op)(self.optimizer, **args)
        lengths = [args.pop(key, None) for key in ("num_warmup_steps", "num_training_steps")]
        return self.transformers.get_scheduler(args.pop("$name"), self.optimizer, *lengths, args)


class PaddleScheduler(Stepper):
    def __init__(self, case: Case, paddle: ModuleType) -> None:
        super().__init__(case)
        self.module = paddle.optimizer.lr
        self.scheduler = self._new()

    def _new(self) -> Any:
        whole = {"$op": self.case.op.rpartition(".")[2], **self.case.args}
        return built(whole, lambda name, args: getattr(self.module, name)(**args))

    def resume(self) -> None:
        saved, self.scheduler = self.scheduler.state_dict(), self._new()
        self.scheduler.set_state_dict(saved)

    def step(self, feed: Arrays) -> None:
        if feed.get("resume"):
            self.resume()
        self.scheduler.step(*_step_arguments(feed))

    def bare_step(self, feed: Arrays) -> Callable[[], object]:
        return partial(self.scheduler.step, *_step_arguments(feed))

    def state(self) -> dict[str, ArrayLike]:
        epoch = np.int64(self.scheduler.last_epoch)
        return {"lr": float(self.scheduler()), "epoch": epoch, **_progress(self.scheduler)}


class Schedule(Stepper):
    """A function of the step, ``rate``, that has no state of its own."""

    def __init__(self, case: Case, rate: Callable[[int], ArrayLike]) -> None:
        super().__init__(case)
        self.rate, self.at = rate, 0
        self.lr = rate(0)

    def step(self, feed: Arrays) -> None:
        self.at += 1
        self.lr = self.rate(self.at)

    def state(self) -> dict[str, ArrayLike]:
        return {"lr": np.asarray(self.lr)}

    def load(self, state: Arrays, step: int) -> None:
        self.at = step


def keras_schedule(case: Case, keras: ModuleType) -> Schedule:
    schedule = resolve(keras, case.op)(**case.args)
    return Schedule(case, type(schedule).from_config(schedule.get_config()))


def tf_decay(
    case: Case, train: ModuleType, counter: object, assign: Callable[[int], object]
) -> Schedule:
    """``assign`` sets ``counter``, the global step, in place."""
    op = getattr(train, case.op.rpartition(".")[2])
    step = {"x" if "x" in inspect.signature(op).parameters else "global_step": counter}
    decayed: Callable[[], ArrayLike] = op(**{**step, **case.args})

    def rate(at: int) -> ArrayLike:
        assign(at)
        return decayed()

    return Schedule(case, rate)


class KerasCallback(Stepper):
    """An epoch at each step, for a stub model that has only a learning rate."""

    def __init__(self, case: Case, keras: ModuleType) -> None:
        super().__init__(case)
        self.optimizer = SimpleNamespace(learning_rate=float(case.start["lr"][0]))
        self.callback = resolve(keras, case.op)(**built(case.args))
        self.callback.set_model(SimpleNamespace(optimizer=self.optimizer))
        self.callback.on_train_begin()
        self.epoch, self.logged = 0, np.nan

    def step(self, feed: Arrays) -> None:
        logs = {self.case.args.get("monitor", "val_loss"): float(feed.get("metric", 0))}
        self.callback.on_epoch_begin(self.epoch)
        self.callback.on_epoch_end(self.epoch, logs)
        self.epoch, self.logged = self.epoch + 1, logs["learning_rate"]

    def state(self) -> dict[str, ArrayLike]:
        return {
            "lr": self.optimizer.learning_rate,
            "logged": self.logged,
            **_progress(self.callback),
        }
