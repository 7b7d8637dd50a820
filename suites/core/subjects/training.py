"""Training through ``minimize``, and fluid's programs."""

from functools import partial
from typing import Any

import numpy as np

import impl
from reference.case import Case, Stepper
from reference.drivers import fluid
from suites.catalogue.record import Arrays

tf = impl.tf


class Minimize(Stepper):
    """``args["$tensorflow"]`` has the optimizer."""

    def __init__(self, case: Case) -> None:
        super().__init__(case)
        with tf.Graph().as_default():
            self._build(case)

    def _build(self, case: Case) -> None:
        self.params = {name: tf.Variable(x) for name, x in case.start.items()}
        self.steps = tf.Variable(np.int64(0))
        self.fed = {name: tf.placeholder(case.dtype, [None, None], name) for name in "xy"}
        self.lr = self._rate(**case.args["$schedule"])
        self.fetched: dict[str, Any] = {}
        first, second = self.params.values()
        name, options = case.args["$tensorflow"]
        self.optimizer = getattr(tf.train, name)(self.lr, **options)
        self.loss = tf.reduce_mean(
            tf.square(tf.tanh(self.fed["x"] @ first) @ second - self.fed["y"])
        )
        self.op = self.optimizer.minimize(self.loss, self.steps)

    def _rate(self, warmup: int, boundaries: list[int], rates: list[float]) -> Any:
        step = self.steps
        pairs = [(step < warmup, lambda: tf.cast(step + 1, "float32") * (rates[0] / warmup))]
        pairs += [
            (step < end, partial(float, x)) for end, x in zip(boundaries, rates, strict=False)
        ]
        return tf.case(pairs, lambda: rates[-1])

    def step(self, feed: Arrays) -> None:
        given = {self.fed[name]: x for name, x in feed.items()}
        loss, lr, _ = tf.Session().run([self.loss, self.lr, self.op], given)
        self.fetched = {"loss": loss[None], "lr": lr[None], **self.params}

    def state(self) -> dict[str, Any]:
        return dict(self.fetched, steps=self.steps)

    def load(self, state: Arrays, step: int) -> None:
        """The slots are not in the trace. They stay as this side's own steps have left them."""
        for name in self.params.keys() & state.keys():
            self.params[name].array[...] = state[name]


class Imperative(fluid.Imperative):
    def __init__(self, case: Case) -> None:
        super().__init__(case, impl.paddle.fluid)

    def load(self, state: Arrays, step: int) -> None:
        saved: dict[str, Any] = {f"{key}_0": x for key, x in state.items() if "/" not in key}
        for w in self.params:
            w.set_value(saved.pop(f"{w.name}_0"))
        if "scheduler/step_num" in state:
            saved["LR_Scheduler"] = {"step_num": int(state["scheduler/step_num"])}
        self.optimizer.set_dict(saved)


def _load_fetched(stepper: Any, state: Arrays) -> None:
    """What a program fetches and keeps. Its optimizer's slots stay as its own steps left them."""
    stepper.fetched = dict(state)
    for name, variable in stepper.fetches.items():
        if name in state and isinstance(variable, impl.Variable):
            variable.array[...] = state[name]


class Scheduled(fluid.Scheduled):
    def __init__(self, case: Case) -> None:
        super().__init__(case, impl.paddle.fluid)

    def load(self, state: Arrays, step: int) -> None:
        _load_fetched(self, state)


class Switches(fluid.Switches):
    def __init__(self, case: Case) -> None:
        super().__init__(case, impl.paddle.fluid)

    def load(self, state: Arrays, step: int) -> None:
        _load_fetched(self, state)
