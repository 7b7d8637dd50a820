"""Paddle 3. It crashes in a process that has imported TensorFlow."""

from __future__ import annotations

from typing import Any

import numpy as np
import paddle

from reference.adapters import subclasses
from reference.case import Case
from reference.codec import TAGGED_BFLOAT16
from reference.drivers.flow import Flow
from reference.drivers.optimizers import PaddleOptimizer, lbfgs_state, objective
from reference.drivers.schedulers import PaddleScheduler
from reference.drivers.source import Source

VERSION = paddle.__version__


def configure(threads: int) -> None:
    paddle.base.core.set_num_threads(threads)


def inventory() -> list[str]:
    optimizer = paddle.optimizer
    return [
        *subclasses("paddle.optimizer", optimizer, optimizer.Optimizer),
        *subclasses("paddle.optimizer.lr", optimizer.lr, optimizer.lr.LRScheduler),
    ]


def _tensor(array: Any) -> Any:
    """To Paddle, an array of uint16 is bfloat16."""
    return paddle.to_tensor(array.view("uint16") if array.dtype == TAGGED_BFLOAT16 else array)


def _array(tensor: Any) -> Any:
    array = np.asarray(tensor)
    return array.view(TAGGED_BFLOAT16) if array.dtype == "uint16" else array


def parameter(array: Any, name: str) -> Any:
    return paddle.base.framework.EagerParamBase.from_tensor(_tensor(array), name=name)


def _set_gradient(param: Any, values: Any, indices: Any) -> None:
    if indices is None:
        param.grad = _tensor(values)
    else:
        # Only an embedding's backward pass makes a sparse gradient.
        rows = paddle.nn.functional.embedding(paddle.to_tensor(indices), param, sparse=True)
        rows.backward(paddle.to_tensor(values))


class Optimizer(PaddleOptimizer):
    def __init__(self, case: Case) -> None:
        super().__init__(case, paddle, parameter)
        if case.args.get("$held_back"):
            self._hold_powers_back()

    def _hold_powers_back(self) -> None:
        """Sparse Adam advances its powers before it reads them. Started at 1, they are right."""
        add = self.optimizer._add_accumulator

        def add_accumulator(name: str, *args: Any, **options: Any) -> Any:
            return add(name, *args, **(dict(options, fill_value=1) if "pow" in name else options))

        self.optimizer._add_accumulator = add_accumulator
        self.mode = "eager, powers of β held back a step"

    def apply(self, grads: list[tuple[Any, Any] | None]) -> None:
        for param, grad in zip(self.params, grads):
            param.clear_gradient(False)
            if grad is not None:
                _set_gradient(param, *grad)
        self.optimizer.step()

    def state(self) -> dict[str, Any]:
        state = super().state()
        if self.case.dtype == "bfloat16":
            return {name: _array(x) for name, x in state.items()}
        if self.case.args.get("$held_back"):
            # Shown as the next step will read them.
            state.update({k: x * self.case.args[k[:5]] for k, x in state.items() if "pow" in k})
        return state


class LBFGS(Optimizer):
    def step(self, feed: Any) -> None:
        def closure() -> Any:
            loss, grads = objective([param.numpy() for param in self.params], feed)
            for param, grad in zip(self.params, grads):
                param.grad = paddle.to_tensor(grad)
            return paddle.to_tensor(loss, self.case.dtype)

        self.optimizer.step(closure)

    def state(self) -> dict[str, Any]:
        return lbfgs_state(super().state(), self.optimizer.history_size)


class StaticFlow(Flow):
    """In a static graph. Eagerly, these ops are Python's own branches and loops."""

    def __init__(self, case: Case) -> None:
        super().__init__(case, paddle.static.nn)
        self.mode = "eager" if case.args.get("eager") else "static graph"
        self.program: Any = None

    def run(self, inputs: Any) -> Any:
        if self.mode == "eager":
            return self.function()({name: paddle.to_tensor(x) for name, x in inputs.items()})
        paddle.enable_static()
        try:
            if self.program is None:
                program = paddle.static.Program()
                with paddle.static.program_guard(program):
                    data = {k: paddle.static.data(k, x.shape, x.dtype) for k, x in inputs.items()}
                    self.result = self.function()(data)
                self.program, self.executor = program, paddle.static.Executor()
            values = self.executor.run(self.program, inputs, paddle.utils.flatten(self.result))
            return paddle.utils.pack_sequence_as(self.result, values)
        finally:
            paddle.disable_static()


class StaticProgram(Source):
    """Its ``result`` is one tensor, which is then fetched."""

    def __init__(self, case: Case) -> None:
        def tensor(value: Any, dtype: str) -> Any:
            name = f"tensor_{len(self.feeds)}"
            self.feeds[name] = np.array(value, dtype)
            return paddle.static.data(name, self.feeds[name].shape, dtype)

        super().__init__(case, paddle=paddle, tensor=tensor)
        self.in_place = True
        self.feeds: dict[str, Any] = {}

    def no_graph_passes(self) -> None:
        self.in_place = False

    def run(self) -> Any:
        paddle.enable_static()
        try:
            self.program = paddle.static.Program()
            with paddle.static.program_guard(self.program):
                result = super().run()
            with paddle.base.framework.flag_guard("FLAGS_pir_apply_inplace_pass", self.in_place):
                return paddle.static.Executor().run(self.program, self.feeds, [result])[0]
        finally:
            paddle.disable_static()


def program(case: Case) -> Source:
    """One that makes a ``tensor`` runs in a static graph, and any other eagerly."""

    def new_parameter(values: Any, name: str = "w", dtype: str = "float32") -> Any:
        return parameter(np.array(values, dtype), name)

    def descend(optimizer: Any, function: Any) -> Any:
        def closure() -> Any:
            (w,) = optimizer._parameter_list
            loss, grad = function(w.numpy())
            w.grad = paddle.to_tensor(grad, w.dtype)
            return paddle.to_tensor(loss, w.dtype)

        return optimizer.step(closure)

    def step(optimizer: Any, *grads: Any) -> None:
        params = optimizer._parameter_list
        if isinstance(params[0], dict):
            params = [w for group in optimizer._param_groups for w in group["params"]]
        for param, grad in zip(params, grads):
            param.clear_gradient(False)
            if grad is not None:
                _set_gradient(param, np.array(grad, "float32"), None)
        optimizer.step()

    if "tensor(" in case.args["source"]:
        return StaticProgram(case)
    # So that the names of the slots do not depend on the cases before.
    paddle.utils.unique_name.switch()
    return Source(case, paddle=paddle, parameter=new_parameter, step=step, descend=descend)


STEPPERS: dict[str, Any] = {
    "source": program,
    "flow": StaticFlow,
    "paddle.optimizer": Optimizer,
    "paddle.lbfgs": LBFGS,
    "paddle.scheduler": lambda case: PaddleScheduler(case, paddle),
}
