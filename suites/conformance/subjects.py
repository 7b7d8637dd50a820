"""Steppers for `impl`: the twins of the adapters in `reference`, through the public calls only."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

import impl
from impl.engine import Batch, Step, use_backend
from reference import drivers
from reference.case import Case, Stepper, resolve
from suites.catalogue.record import Arrays


def public(op: str) -> Any:
    """The function or class that an op's id names in `impl`."""
    return resolve(impl, f"impl.{op}")


class RawOp(Stepper):
    def __init__(self, case: Case) -> None:
        super().__init__(case)
        self.op = public(case.op)
        self.arrays = {name: array.copy() for name, array in case.start.items()}

    def step(self, feed: Arrays) -> None:
        self.op(**self.arrays, **feed, **self.case.args)

    def state(self) -> dict[str, Any]:
        return self.arrays

    def load(self, state: Arrays, step: int) -> None:
        for name, array in self.arrays.items():
            array[...] = state[name]


class JavaOptimizer(Stepper):
    _SLOTS = (
        *("m", "v", "accum", "accum_update", "accumulator", "rms", "mg", "momentum"),
        *("gradient_accumulator", "gradient_squared_accumulator", "linear_accumulator"),
    )

    def __init__(self, case: Case) -> None:
        super().__init__(case)
        self.var = case.start["var"].copy()
        self.optimizer = public(case.op)(**case.args)

    def step(self, feed: Arrays) -> None:
        if "learning_rate" in feed:
            self.optimizer.learning_rate = float(feed["learning_rate"])
        self.optimizer.apply_gradients([(feed["grad"], self.var)])

    def state(self) -> dict[str, Any]:
        slots = {name: self.optimizer.get_slot(self.var, name) for name in self._SLOTS}
        if isinstance(self.optimizer, impl.tfjava.Nadam) and self.optimizer.iterations:
            # Its slot "momentum" is never used, and torch has nothing to compare it with.
            slots |= {
                "momentum": None,
                "mu_product": self.var.dtype.type(self.optimizer.mu_product),
            }
        return {"var": self.var} | {name: x for name, x in slots.items() if x is not None}

    def load(self, state: Arrays, step: int) -> None:
        self.optimizer.iterations = step
        for name, array in self.state().items():
            if name == "mu_product":
                self.optimizer.mu_product = float(state[name])
            else:
                array[...] = state[name]


class TorchOptimizer(drivers.TorchOptimizer):
    def __init__(self, case: Case) -> None:
        super().__init__(case, impl.torch, [array.copy() for array in case.start.values()])

    def apply(self, grads: list[tuple[Any, Any] | None]) -> None:
        order = [i for group in self.case.args.get("groups", []) for i in group["params"]]
        listed = [g and (g[0] if g[1] is None else impl.IndexedSlices(*g)) for g in grads]
        self.optimizer.step([listed[i] for i in order] if order else listed)

    def load(self, state: Arrays, step: int) -> None:
        self.optimizer.state.clear()
        for key, value in state.items():
            name, _, position = key.partition("/")
            param = self.params[int(position)]
            if name == "param":
                param[...] = value
            else:
                self.optimizer.state[param][name] = value.copy()


class TorchScheduler(drivers.TorchScheduler):
    def __init__(self, case: Case) -> None:
        super().__init__(case, impl.torch, lambda: np.zeros(1))

    def load(self, state: Arrays, step: int) -> None:
        self.scheduler.last_epoch = int(state["epoch"])
        for group, lr in zip(self.optimizer.param_groups, state["lr"], strict=True):
            group["lr"] = float(lr)


class FluidScheduler(Stepper):
    def __init__(self, case: Case) -> None:
        super().__init__(case)
        self.scheduler = public(case.op)(**case.args)

    def step(self, feed: Arrays) -> None:
        self.scheduler.epoch(int(feed["epoch"]) if feed.get("epoch", -1) >= 0 else None)

    def state(self) -> dict[str, Any]:
        return {"learning_rate": self.scheduler(), "epoch_num": np.int64(self.scheduler.epoch_num)}

    def load(self, state: Arrays, step: int) -> None:
        self.scheduler.set_state_dict(state)


class Branch(Stepper):
    def __init__(self, case: Case) -> None:
        super().__init__(case)
        self.load(case.start, 0)

    def step(self, feed: Arrays) -> None:
        def ran(branch: int) -> None:
            self.arrays["runs"][branch] += 1

        predicates = list(feed["predicates"])
        result = drivers.tf_branch(impl.tf, self.case, self.arrays["x"], predicates, ran)
        self.arrays |= drivers.branch_state(result)

    def state(self) -> dict[str, Any]:
        return self.arrays

    def load(self, state: Arrays, step: int) -> None:
        self.arrays: Arrays = {name: array.copy() for name, array in state.items()}


_STEPPERS: dict[str, Callable[[Case], Stepper]] = {
    "tf.raw_op": RawOp,
    "tf.branch": Branch,
    "tfjava.optimizer": JavaOptimizer,
    "torch.optimizer": TorchOptimizer,
    "torch.scheduler": TorchScheduler,
    "fluid.scheduler": FluidScheduler,
}


def subject(case: Case) -> Stepper:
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
