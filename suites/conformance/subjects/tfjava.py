"""`impl.tfjava`: the twins of the steppers in ``reference/java``.

A feed ``iterations`` is the step count that Java has, where Java miscounts.
"""

from collections.abc import Mapping
from functools import partial
from operator import attrgetter
from typing import Any

import numpy as np

import impl
from reference.case import Case, Stepper
from suites.catalogue.record import Arrays

_SLOTS = (
    *("m", "v", "accum", "accum_update", "accumulator", "rms", "mg", "momentum"),
    *("gradient_accumulator", "gradient_squared_accumulator", "linear_accumulator"),
)


def _built(expression: Any, tf: impl.tfjava.Ops, named: Mapping[str, Any]) -> Any:
    """An expression of `suites.catalogue.tfjava_losses`."""
    if isinstance(expression, str):
        return named[expression]
    if not isinstance(expression, list) or not isinstance(expression[0], str):
        return expression
    path, *arguments = expression
    if path == "if_op":
        condition, then, otherwise = (partial(_built, part, tf, named) for part in arguments)
        return tf.if_op(condition(), then, otherwise)
    return attrgetter(path)(tf)(*(_built(argument, tf, named) for argument in arguments))


class _Optimizer(Stepper):
    def __init__(self, case: Case, class_name: str) -> None:
        super().__init__(case)
        args = {name: x for name, x in case.args.items() if not name.startswith("$")}
        self.new_optimizer = partial(getattr(impl.tfjava, class_name), **args)
        self.optimizer = self.new_optimizer()

    def arrays(self) -> Arrays:
        """The variables and the slots themselves, by their names in the trace."""
        raise NotImplementedError

    def slots(self, variable: Any) -> Arrays:
        found = {name: self.optimizer.get_slot(variable, name) for name in _SLOTS}
        return {name: slot for name, slot in found.items() if slot is not None}

    def follow_count(self, feed: Arrays) -> None:
        if "iterations" in feed:
            self.optimizer.iterations = int(feed["iterations"])

    def state(self) -> dict[str, Any]:
        state: dict[str, Any] = self.arrays()
        has_slots = len(state) > len(self.case.start)
        if isinstance(self.optimizer, impl.tfjava.Nadam) and has_slots:
            state["mu_product"] = np.float32(self.optimizer.mu_product)
        return state

    def load(self, state: Arrays, step: int) -> None:
        self.optimizer.iterations = step
        if isinstance(self.optimizer, impl.tfjava.Nadam):
            self.optimizer.mu_product = float(state.get("mu_product", 1))
        for name, array in self.arrays().items():
            array[...] = state[name]


class ApplyGradients(_Optimizer):
    def __init__(self, case: Case) -> None:
        super().__init__(case, case.op.rpartition(".")[2])
        self.var = case.start["var"].copy()

    def step(self, feed: Arrays) -> None:
        self.follow_count(feed)
        if "learning_rate" in feed:
            self.optimizer.learning_rate = float(feed["learning_rate"])
        self.optimizer.apply_gradients([(feed["grad"], self.var)])

    def restore(self) -> None:
        saved, self.optimizer = self.optimizer.state_dict([self.var]), self.new_optimizer()
        self.optimizer.load_state_dict(saved, [self.var])

    def arrays(self) -> Arrays:
        return {"var": self.var} | self.slots(self.var)

    def load(self, state: Arrays, step: int) -> None:
        if step == 0:
            self.optimizer = self.new_optimizer()
        super().load(state, step)


class Minimize(_Optimizer):
    def __init__(self, case: Case) -> None:
        impl.tf.reset_default_graph()
        super().__init__(case, case.args["$class"])
        tf = self.optimizer.get_tf()
        self.variables = {name: tf.variable(x.copy(), name) for name, x in case.start.items()}
        self.inputs = {name: tf.placeholder(x.dtype, x.shape) for name, x in case.feed(1).items()}
        loss = _built(case.args["$loss"], tf, self.inputs | self.variables)
        self.op = self.optimizer.minimize(loss, case.args.get("$op_name"))
        if case.args.get("$impl") == "initialized again":
            for step in (1, 2, 3):
                self.step(case.feed(step))
            impl.tfjava.Session().run(impl.tf.global_variables_initializer())

    def step(self, feed: Arrays) -> None:
        self.follow_count(feed)
        impl.tfjava.Session().run(self.op, {self.inputs[name]: x for name, x in feed.items()})

    def arrays(self) -> Arrays:
        arrays = {name: variable.array for name, variable in self.variables.items()}
        for variable in self.variables.values():
            for name, slot in self.slots(variable).items():
                arrays[self.optimizer.create_name(variable, name)] = slot
        return arrays

    def state(self) -> dict[str, Any]:
        return super().state() | {
            f"the optimizer's name is {self.optimizer.get_optimizer_name()}": True,
            f"the op's name is {self.op.name}": True,
        }


class ComputeGradients(Stepper):
    def __init__(self, case: Case) -> None:
        super().__init__(case)
        optimizer = impl.tfjava.GradientDescent()
        tf = optimizer.get_tf()
        self.variables = {name: tf.variable(x.copy(), name) for name, x in case.start.items()}
        self.wanted = {"loss": _built(case.args["$loss"], tf, self.variables)}
        for gradient, variable in optimizer.compute_gradients(self.wanted["loss"]):
            if gradient is not None:
                self.wanted[f"gradient/{variable.name}"] = gradient
        self.results: dict[str, Any] = {}

    def step(self, feed: Arrays) -> None:
        for name, variable in self.variables.items():
            variable.array[...] = feed[name]
        self.results = impl.tfjava.Session().run(self.wanted)

    def state(self) -> dict[str, Any]:
        return self.results | self.variables

    def load(self, state: Arrays, step: int) -> None:
        """Each step starts from its feed alone."""
