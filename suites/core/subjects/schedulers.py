"""Steppers for `impl`'s learning rate schedulers."""

from typing import Any

import numpy as np

import impl
from reference.case import Case, Stepper
from reference.drivers import fluid, optax, schedulers
from suites.catalogue.record import Arrays


class _OnTorch(schedulers.TorchScheduler):
    def load(self, state: Arrays, step: int) -> None:
        _load_progress(self.scheduler, state, step)
        for group, lr in zip(self.optimizer.param_groups, state["lr"], strict=True):
            group["lr"] = float(lr)


class TorchScheduler(_OnTorch):
    def __init__(self, case: Case) -> None:
        super().__init__(case, impl.torch, lambda: np.zeros(1))


class HuggingFaceScheduler(_OnTorch, schedulers.HuggingFaceScheduler):
    def __init__(self, case: Case) -> None:
        super().__init__(case, impl.torch, lambda: np.zeros(1), impl.transformers)


def optax_schedule(case: Case, module: object = impl.optax) -> Stepper:
    """Its count is an int32 in float32, as JAX's is."""
    return optax.schedule(case, module, np.int32 if case.dtype == "float32" else int)


class PaddleScheduler(schedulers.PaddleScheduler):
    def __init__(self, case: Case) -> None:
        super().__init__(case, impl.paddle)

    def load(self, state: Arrays, step: int) -> None:
        _load_progress(self.scheduler, state, step)
        self.scheduler.last_lr = float(state["lr"])


class KerasCallback(schedulers.KerasCallback):
    def __init__(self, case: Case) -> None:
        super().__init__(case, impl.keras)

    def restore(self) -> None:
        saved = self.callback.state_dict()
        self.callback.on_train_begin()
        self.callback.load_state_dict(saved)

    def load(self, state: Arrays, step: int) -> None:
        _load_progress(self.callback, state, step)
        self.epoch, self.optimizer.learning_rate = step, float(state["lr"])


def _load_progress(scheduler: Any, state: Arrays, step: int) -> None:
    for name in state.keys() & schedulers.PROGRESS:
        # Until the first step, NaN stands for a best of None.
        is_unset = step == 0 and np.isnan(state[name])
        setattr(scheduler, name, None if is_unset else float(state[name]))
    if hasattr(scheduler, "last_epoch"):
        scheduler.last_epoch = int(state["epoch"])


def tf_decay(case: Case) -> Stepper:
    counter = np.array(0)
    return schedulers.tf_decay(case, impl.tf.train, counter, counter.fill)


class FluidScheduler(fluid.FluidScheduler):
    def __init__(self, case: Case) -> None:
        super().__init__(case, impl.paddle.fluid)

    def load(self, state: Arrays, step: int) -> None:
        saved = self.scheduler.state_dict()
        for key in saved.keys() & state.keys():
            whole = key not in ("learning_rate", "best_loss")
            is_unset = step == 0 and np.isnan(state[key])
            saved[key] = None if is_unset else (int if whole else float)(state[key])
        self.scheduler.set_state_dict(saved)
