"""Steppers for `impl`: the twins of the adapters in `reference`, through the public calls only."""

from collections.abc import Callable, Sequence

import impl
from impl.engine import Batch, Step, use_backend
from reference.case import Case, Stepper
from reference.drivers.schedulers import keras_schedule
from suites.catalogue.record import with_args
from suites.conformance.subjects import (
    flow,
    models,
    optimizers,
    schedulers,
    source,
    tfjava,
    training,
)
from suites.conformance.subjects.forms import FORMS
from suites.conformance.subjects.optimizers import public

__all__ = ["public", "steps_of", "subject"]

_STEPPERS: dict[str, Callable[[Case], Stepper]] = {
    "tf.raw_op": optimizers.RawOp,
    "tf.optimizer": optimizers.TrainOptimizer,
    "tfjava.optimizer": tfjava.ApplyGradients,
    "tfjava.minimize": tfjava.Minimize,
    "tfjava.gradients": tfjava.ComputeGradients,
    "keras.optimizer": optimizers.KerasOptimizer,
    "torch.optimizer": optimizers.TorchOptimizer,
    "torch.lbfgs": optimizers.LBFGS,
    "paddle.optimizer": optimizers.PaddleOptimizer,
    "paddle.lbfgs": optimizers.PaddleLBFGS,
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
    """The rules, with their hyper-parameters, that an optimizer's first step hands the engine."""
    steps: list[Step] = []

    def watch(batches: Sequence[Batch]) -> Callable[[], None]:
        steps.extend(batch.step for batch in batches)
        return lambda: None

    with use_backend(watch):
        subject(case).step(case.feed(1))
    return steps
