"""Steppers for `impl`: the twins of those in `reference.frameworks`, through its public calls."""

from collections.abc import Callable, Sequence

import impl
from impl.engine import Batch, Step, use_backend
from reference.case import Case, Stepper
from reference.drivers.schedulers import keras_schedule
from suites.catalogue.record import with_args
from suites.core.subjects import (
    flow,
    models,
    optimizers,
    schedulers,
    source,
    tfjava,
    training,
)
from suites.core.subjects.forms import FORMS

_STEPPERS: dict[str, Callable[[Case], Stepper]] = {
    "tf.raw_op": optimizers.RawOp,
    "tf.optimizer": optimizers.Train,
    "tfjava.optimizer": tfjava.ApplyGradients,
    "tfjava.minimize": tfjava.Minimize,
    "tfjava.gradients": tfjava.ComputeGradients,
    "keras.optimizer": optimizers.Keras,
    "torch.optimizer": optimizers.Torch,
    "torch.lbfgs": optimizers.TorchLBFGS,
    "paddle.optimizer": optimizers.Paddle,
    "paddle.lbfgs": optimizers.PaddleLBFGS,
    "optax.optimizer": optimizers.Optax,
    "transformers.optimizer": optimizers.Torch,
    "optax.schedule": schedulers.optax_schedule,
    "transformers.scheduler": schedulers.HuggingFaceScheduler,
    "tf.decay": schedulers.tf_decay,
    "keras.schedule": lambda case: keras_schedule(case, impl.keras),
    "keras.callback": schedulers.KerasCallback,
    "torch.scheduler": schedulers.TorchScheduler,
    "paddle.scheduler": schedulers.PaddleScheduler,
    "fluid.scheduler": schedulers.FluidScheduler,
    "onert.session": models.Training,
    "flow": flow.Flow,
    "source": source.Source,
    "tf.gradients": flow.Gradients,
    "tf.minimize": training.Minimize,
    "fluid.imperative": training.Imperative,
    "fluid.scheduled": training.Scheduled,
    "fluid.switch": training.Switches,
}


def subject(case: Case) -> Stepper:
    if form := FORMS.get(case.args.get("$impl", "")):
        return form(_STEPPERS[case.driver], with_args(case, ["$impl"]))
    return _STEPPERS[case.driver](case)


def steps_of(case: Case) -> list[Step]:
    """The rules, with their hyperparameters, that an optimizer's first step hands the engine."""
    return [batch.step for batch in batches_of(lambda: subject(case).step(case.feed(1)))]


def batches_of(step: Callable[[], object]) -> list[Batch]:
    """What a call hands the engine. The engine writes nothing."""
    seen: list[Batch] = []

    def watch(batches: Sequence[Batch]) -> Callable[[], None]:
        seen.extend(batches)
        return lambda: None

    with use_backend(watch):
        step()
    return seen
