"""Any op that can be checked, behind the optimizer protocol, through `impl`'s public calls."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from impl.operands import Array
from reference.case import Case, Stepper
from reference.optimizers.protocol import Ability, Adapter, Gradient, Setup, all_but
from suites.core.spec import Settings, Spec
from suites.core.subjects import subject
from suites.core.subjects.adapters import adapter_of


class Schedule(Adapter):
    """A scheduler, seen as an optimizer whose one weight is the learning rate. No group's rate
    depends on another's, so it has only the group that has no settings of its own."""

    cannot = all_but(Ability.GROUPS)

    def __init__(self, setup: Setup, spec: Spec) -> None:
        super().__init__(setup)
        self.stepper = scheduler_of(spec, setup.settings)
        self._takes_metric = spec.record.takes.metric
        self._read()

    def _read(self) -> None:
        self.setup.weights[0][...] = np.ravel(self.stepper.state()["lr"])[0]

    def step(self, gradients: Sequence[Gradient | None]) -> None:
        metric = gradients[0] if self._takes_metric else None
        self.stepper.step({} if metric is None else {"metric": np.array(metric.values.flat[0])})
        self._read()

    def weights(self) -> list[Array]:
        return list(self.setup.weights)

    def slots(self, position: int) -> dict[str, Array]:
        return {}


def scheduler_of(spec: Spec, settings: Settings) -> Stepper:
    arguments, start = dict(settings), {}
    if spec.record.dialect.drives_optimizer:
        start["lr"] = np.array([arguments.pop("lr")], float)
    return subject(Case(spec.op.id, spec.case.driver, "float64", 0, arguments, start))


def oracle(spec: Spec, settings: Settings, *weights: Array) -> Adapter:
    """It updates the weights in place, and they may be set between steps."""
    return oracle_on(spec, Setup(weights, settings))


def oracle_on(spec: Spec, setup: Setup) -> Adapter:
    if spec.schedules:
        return Schedule(setup, spec)
    if spec.rate:
        settings = setup.settings
        if settings[spec.rate] is None:
            raise ValueError(f"its steps can be compared only if it is given {spec.rate}")
        if isinstance(settings[spec.rate], int):
            settings = settings | {spec.rate: float(settings[spec.rate])}
        setup = replace(setup, settings=settings, changing=[spec.rate])
    return adapter_of(spec.record, setup, spec.given_slots)
