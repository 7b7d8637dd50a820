"""`impl.tfjava`: the twins of the steppers in ``reference/frameworks/java``.

A feed ``iterations`` is the step count that Java has, where Java miscounts.
"""

from collections.abc import Mapping
from functools import partial
from operator import attrgetter
from typing import Any

import numpy as np

import impl
from impl.operands import Array
from reference.case import Case, Stepper, resolve
from reference.optimizers.protocol import Gradient, Setup
from suites.catalogue.record import Arrays
from suites.core.subjects.adapters import Java, java_slots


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
    optimizer: Any

    def settings(self) -> dict[str, object]:
        return {name: x for name, x in self.case.args.items() if not name.startswith("$")}

    def arrays(self) -> Arrays:
        """The variables and the slots themselves, by their names in the trace."""
        raise NotImplementedError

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
        super().__init__(case)
        self._start(case.start["var"].copy())

    def _start(self, weight: Array) -> None:
        self.adapter = Java(Setup([weight], self.settings()), resolve(impl.tfjava, self.case.op))
        self.optimizer = self.adapter.optimizer

    def step(self, feed: Arrays) -> None:
        self.follow_count(feed)
        if "learning_rate" in feed:
            self.adapter.set("learning_rate", float(feed["learning_rate"]))
        self.adapter.step([Gradient(feed["grad"])])

    def restore(self) -> None:
        saved = self.adapter.save()
        self._start(*self.adapter.weights())
        self.adapter.load(saved)

    def arrays(self) -> Arrays:
        return {"var": self.adapter.weights()[0]} | self.adapter.slots(0)

    def load(self, state: Arrays, step: int) -> None:
        if step == 0:
            self._start(*self.adapter.weights())
        super().load(state, step)


class Minimize(_Optimizer):
    def __init__(self, case: Case) -> None:
        impl.tf.reset_default_graph()
        super().__init__(case)
        self.optimizer = getattr(impl.tfjava, case.args["$class"])(**self.settings())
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
            for name, slot in java_slots(self.optimizer, variable).items():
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
