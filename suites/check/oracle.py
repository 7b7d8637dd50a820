"""Any op that can be checked, behind one interface, through `impl`'s public calls in float64."""

import inspect
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

import impl
from impl.operands import Array
from impl.porting.handles import handle_of
from reference.case import Case
from suites.check.spec import Settings, Spec
from suites.conformance.subjects import public, subject


class Oracle:
    """``w`` is updated in place, and may be set between steps."""

    step: Callable[[Any], object]
    set_rate: Callable[[float], object]
    slots: Callable[[], dict[str, Any]]

    def __init__(self, spec: Spec, settings: Settings, w: Array) -> None:
        self.spec, self.w, self.make = spec, w, public(spec.op.id)
        kind = (
            "scheduler" if spec.schedules else "raw" if "raw_ops" in spec.op.id else spec.op.dialect
        )
        if spec.rate and isinstance(settings[spec.rate], int):
            settings = settings | {spec.rate: float(settings[spec.rate])}
        getattr(self, f"_{kind}")(dict(settings))

    def _scheduler(self, settings: Settings) -> None:
        start = {"lr": np.array([settings.pop("lr")], float)} if "lr" in settings else {}
        stepper = subject(
            Case(self.spec.op.id, self.spec.case.driver, "float64", 0, settings, start)
        )

        flat = {"metric": np.array(1.0)} if self.spec.op.family == "Plateau" else {}

        def read() -> None:
            self.w[...] = np.ravel(stepper.state()["lr"])[0]

        self.step, self.slots = lambda _: (stepper.step(flat), read()), dict  # type: ignore[func-returns-value]
        read()

    def _raw(self, settings: Settings) -> None:
        assert self.spec.op.bench
        bench, takes, steps = self.spec.op.bench, inspect.signature(self.make).parameters, [0]
        slots = {name: np.full_like(self.w, settings.pop(name)) for name in bench.slots}
        rows = {"indices": np.arange(len(self.w))} if "indices" in takes else {}

        def step(g: Any) -> None:
            t = steps[0] = steps[0] + 1
            counted = {
                f"{b}_power": settings[b] ** t for b in ("beta1", "beta2") if f"{b}_power" in takes
            }
            counted |= {"global_step": t} if "global_step" in takes else {}
            given = {bench.grad: g, **rows}
            if isinstance(g, impl.IndexedSlices):
                given = {bench.grad: g.values, "indices": g.indices}
            self.make(var=self.w, **given, **slots, **counted, **settings)

        self.step, self.slots = step, lambda: slots
        self.set_rate = lambda rate: settings.update({str(self.spec.rate): rate})

    def _tf(self, settings: Settings) -> None:
        rate, counter = np.array(settings.pop("learning_rate"), float), np.array(0)
        counted = {"global_step": counter} if "AdagradDA" in self.spec.op.id else {}
        optimizer = self.make(rate, **counted, **settings)
        self.step, self.set_rate = (
            lambda g: optimizer.apply_gradients([(g, self.w)], counter),
            rate.fill,
        )
        self.slots = lambda: {n: optimizer.get_slot(self.w, n) for n in optimizer.get_slot_names()}

    def _paired(self, settings: Settings, variable: Any) -> Any:
        optimizer = self.make(**settings)
        self.step = lambda g: optimizer.apply_gradients([(g, variable)])
        self.set_rate = partial(setattr, optimizer, "learning_rate")
        return optimizer

    def _tfjava(self, settings: Settings) -> None:
        handle = handle_of(self._paired(settings, self.w))
        handle.adopt([self.w])
        self.slots = partial(handle.slots, 0)

    def _keras(self, settings: Settings) -> None:
        optimizer = self._paired(settings, impl.Variable(self.w, "w"))
        self.slots = lambda: {
            v.name[2:]: v.array for v in optimizer.variables if v.name[:2] == "w_"
        }

    def _grouped(self, optimizer: Any) -> None:
        rows = np.arange(len(self.w))
        self.step = lambda g: optimizer.step(
            [impl.IndexedSlices(g, rows) if self.spec.sparse and isinstance(g, np.ndarray) else g]
        )
        state = optimizer.state
        self.slots = lambda: {k: x for k, x in state[self.w].items() if np.shape(x) == self.w.shape}

    def _torch(self, settings: Settings) -> None:
        self._grouped(optimizer := self.make([self.w], **settings))
        self.set_rate = lambda rate: optimizer.param_groups[0].update(lr=rate)

    def _paddle(self, settings: Settings) -> None:
        self._grouped(optimizer := self.make(parameters=[self.w], **settings))
        self.set_rate = optimizer.set_lr
