"""Paddle 3. It crashes in a process that has imported TensorFlow."""

from __future__ import annotations

from functools import partial
from typing import Any

import numpy as np
import paddle

from reference.case import Case, resolve
from reference.drivers.flow import Flow
from reference.drivers.optimizers import LBFGSStepper, PaddleStepper
from reference.drivers.schedulers import PaddleScheduler
from reference.drivers.source import Source
from reference.frameworks import subclasses
from reference.optimizers.paddle import PaddleAdapter, as_parameter, set_gradient
from reference.optimizers.protocol import Gradient
from reference.workload import OF_A_CASE, Contender, OfACase, Workload, of_a_function, of_optimizer

VERSION = paddle.__version__


def configure(threads: int) -> None:
    paddle.base.core.set_num_threads(threads)


def inventory() -> list[str]:
    optimizer = paddle.optimizer
    return [
        *subclasses("paddle.optimizer", optimizer, optimizer.Optimizer),
        *subclasses("paddle.optimizer.lr", optimizer.lr, optimizer.lr.LRScheduler),
    ]


class Optimizer(PaddleStepper):
    def __init__(self, case: Case) -> None:
        super().__init__(case, paddle, PaddleAdapter)
        if case.args.get("$held_back"):
            self._hold_powers_back(vars(self.adapter)["optimizer"])

    def _hold_powers_back(self, optimizer: paddle.optimizer.Optimizer) -> None:
        """Sparse Adam advances its powers before it reads them. Started at 1, they are right."""
        add = optimizer._add_accumulator

        def add_accumulator(name: str, *args: object, **options: object) -> object:
            return add(name, *args, **(dict(options, fill_value=1) if "pow" in name else options))

        optimizer._add_accumulator = add_accumulator
        self.mode = "eager, powers of β held back a step"

    def state(self) -> dict[str, Any]:
        state = super().state()
        if self.case.args.get("$held_back"):
            # Shown as the next step will read them.
            for name in [name for name in state if "_pow_" in name]:
                state[name] = state[name] * self.case.args[name.partition("_")[0]]
        return state


class LBFGS(LBFGSStepper, Optimizer):
    pass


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
        return as_parameter(np.array(values, dtype), name)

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
            set_gradient(param, None if grad is None else Gradient(np.array(grad, "float32")))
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


def _timed_optimizer(workload: Workload, mode: str) -> Contender:
    flags = {"use_multi_tensor": True} if mode == "multi-tensor" else {}
    adapter = PaddleAdapter(workload.setup(**flags), resolve(paddle, workload.op))
    return of_optimizer(workload, adapter)


def _timed_case(workload: Workload, mode: str) -> Contender:
    case = Case(**workload.args)
    if case.driver != "flow":
        return OfACase(workload, STEPPERS[case.driver])
    flow = StaticFlow(case)
    inputs = flow.inputs(case.feed(1))
    tensors = {name: paddle.to_tensor(x) for name, x in inputs.items()}
    function = flow.function()
    if not case.op.endswith("while_loop"):
        return of_a_function(workload, partial(function, tensors))
    # Run eagerly, Paddle's loop writes its results into the tensors that it started from.
    return of_a_function(workload, lambda: function({k: x.clone() for k, x in tensors.items()}))


CONTENDERS = {"paddle.optimizer": _timed_optimizer, OF_A_CASE: _timed_case}
