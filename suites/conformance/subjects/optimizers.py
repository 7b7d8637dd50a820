"""Optimizers."""

import warnings
from collections.abc import Callable
from typing import Any

import numpy as np

import impl
from reference.case import Case, Stepper, resolve
from reference.drivers import optimizers
from suites.catalogue.record import Arrays


def public(op: str) -> Any:
    """The function or class that an op's id names in `impl`."""
    return resolve(impl, f"impl.{op}")


class _TakesVariables:
    """For an optimizer that is given the weights at each step."""

    params: list[Any]
    step: Callable[[Arrays], None]

    def step_through(self, view: Callable[[Any], Any], feed: Arrays) -> None:
        own = self.params
        self.params = [view(getattr(w, "array", w)) for w in own]
        try:
            self.step(feed)
        finally:
            self.params = own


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


def _by_group(case: Case, grads: list[tuple[Any, Any] | None]) -> list[Any]:
    order = [i for group in case.args.get("groups", []) for i in group["params"]]
    listed = [g and _gradient(*g) for g in grads]
    return [listed[i] for i in order] if order else listed


def _unpadded(state: dict[str, Any]) -> dict[str, Any]:
    """The lists of L-BFGS, as they were before `optimizers.lbfgs_state` padded them."""
    length = np.count_nonzero(state.get("ro", ()))
    return {key: list(x[:length]) for key, x in state.items() if key.startswith(("old_", "ro"))}


class TorchOptimizer(optimizers.TorchOptimizer):
    def __init__(self, case: Case) -> None:
        super().__init__(case, impl.torch, [array.copy() for array in case.start.values()])

    def apply(self, grads: list[tuple[Any, Any] | None]) -> None:
        self.optimizer.step(_by_group(self.case, grads))

    def restore(self) -> None:
        saved, self.optimizer = self.optimizer.state_dict(), self.new_optimizer()
        self.optimizer.load_state_dict(saved)

    def step_through(self, view: Callable[[Any], Any], feed: Arrays) -> None:
        """The state follows the group's view, so it is turned back afterwards."""
        (group,) = self.optimizer.param_groups
        group["params"] = [view(w) for w in self.params]
        self.step(feed)
        for w in self.params:
            state = self.optimizer.state.pop(w)
            self.optimizer.state[w] = {k: view(x) if x.ndim else x for k, x in state.items()}

    def load(self, state: Arrays, step: int) -> None:
        self.optimizer.state.clear()
        for key, value in state.items():
            name, _, position = key.partition("/")
            param = self.params[int(position)]
            if name == "param":
                param[...] = value
            else:
                self.optimizer.state[param][name] = value.copy()


class LBFGS(TorchOptimizer):
    def step(self, feed: Arrays) -> None:
        def closure() -> tuple[float, list[Any]]:
            loss, grads = optimizers.objective(self.params, feed)
            (group,) = self.optimizer.param_groups
            return loss, grads if group["params"] else []

        self.optimizer.step(closure=closure)

    def state(self) -> dict[str, Any]:
        return optimizers.lbfgs_state(super().state(), self.optimizer.defaults["history_size"])

    def load(self, state: Arrays, step: int) -> None:
        super().load(state, step)
        own = self.optimizer.state[self.params[0]]
        own.update(_unpadded(own))


class PaddleOptimizer(optimizers.PaddleOptimizer):
    def __init__(self, case: Case) -> None:
        super().__init__(case, impl.paddle, lambda x, name: impl.Variable(x.copy(), name))

    def apply(self, grads: list[tuple[Any, Any] | None]) -> None:
        self.optimizer.step(_by_group(self.case, grads))

    def restore(self) -> None:
        saved, self.optimizer = self.optimizer.state_dict(), self.new_optimizer()
        self.optimizer.set_state_dict(saved)

    def _slots(self, state: Arrays) -> dict[str, Any]:
        """Loads the parameters, and gives the rest under the keys of ``state_dict``."""
        for i, param in enumerate(self.params):
            param.array[...] = state[f"param/{i}"]
        return {f"w{k[-1]}_{k[:-2]}_0": x for k, x in state.items() if not k.startswith("param")}

    def load(self, state: Arrays, step: int) -> None:
        saved = self._slots(state)
        if hasattr(self.rate, "step"):
            self.rate.step(step)
            saved["LR_Scheduler"] = self.rate.state_dict()
        self.optimizer.state.clear()
        self.optimizer.set_state_dict(saved)


class PaddleLBFGS(PaddleOptimizer):
    def step(self, feed: Arrays) -> None:
        self.optimizer.step(lambda: optimizers.objective([w.array for w in self.params], feed))

    def state(self) -> dict[str, Any]:
        return optimizers.lbfgs_state(super().state(), self.case.args.get("history_size", 100))

    def load(self, state: Arrays, step: int) -> None:
        own = {key[3:-2]: x for key, x in self._slots(state).items()}
        self.optimizer.set_state_dict({"state": own | _unpadded(own)})


class TrainOptimizer(optimizers.TrainOptimizer, _TakesVariables):
    def __init__(self, case: Case) -> None:
        super().__init__(case, impl.tf.train, lambda x: x.copy(), np.copyto, _gradient)

    def restore(self) -> None:
        saved, self.optimizer = self.optimizer.state_dict(self.params), self.new_optimizer()
        self.optimizer.load_state_dict(saved, self.params)

    def load(self, state: Arrays, step: int) -> None:
        for name, array in self.state().items():
            if name.endswith("_power"):
                setattr(self.optimizer, name, state[name][()])
            elif name in state:
                array[...] = state[name]


class KerasOptimizer(optimizers.KerasOptimizer, _TakesVariables):
    def __init__(self, case: Case) -> None:
        super().__init__(case, impl.keras, lambda x, name: impl.Variable(x.copy(), name))

    def apply(self, grads: list[tuple[Any, Any] | None]) -> None:
        with warnings.catch_warnings(action="ignore", category=UserWarning):
            self.optimizer.apply([g and _gradient(*g) for g in grads], self.params)

    def restore(self) -> None:
        store: dict[str, Any] = {}
        self.optimizer.save_own_variables(store)
        self.optimizer = self.optimizer.from_config(self.optimizer.get_config())
        self.optimizer.build(self.params)
        self.optimizer.load_own_variables(store)

    def load(self, state: Arrays, step: int) -> None:
        for name, variable in self.state().items():
            variable.array[...] = state[name]


def _gradient(values: Any, indices: Any) -> Any:
    return values if indices is None else impl.IndexedSlices(values, indices)
