"""fluid's schedulers, optimizers and ``Switch``. ``{"$op": path}`` is another of its objects."""

from __future__ import annotations

from types import ModuleType
from typing import TYPE_CHECKING, Any

import numpy as np

from reference.case import Case, Stepper
from reference.drivers.schedulers import built

if TYPE_CHECKING:
    from numpy.typing import ArrayLike, NDArray

    from reference.case import Arrays
    from reference.drivers.protocols import Tensor


def made(fluid: ModuleType, path: str, args: dict[str, object], **more: object) -> Any:
    def new(path: str, args: dict[str, object]) -> object:
        module, name = path.split(".")[-2:]
        return getattr(getattr(fluid, module), name)(**args)

    return new(path, dict(built(args, new), **more))


def _number(value: Any) -> float:
    if value is None:
        return np.nan
    array = value.numpy() if hasattr(value, "numpy") else value
    return float(np.ravel(array)[0])


class FluidScheduler(Stepper):
    """Feeds as for the other schedulers."""

    def __init__(self, case: Case, fluid: ModuleType) -> None:
        super().__init__(case)
        self.fluid = fluid
        with fluid.dygraph.guard():
            self.scheduler = made(fluid, case.op, case.args)
            self.rate = self.scheduler().numpy()

    def step(self, feed: Arrays) -> None:
        with self.fluid.dygraph.guard():
            if feed.get("resume"):
                saved = self.scheduler.state_dict()
                self.scheduler = made(self.fluid, self.case.op, self.case.args)
                self.scheduler.set_dict(saved)
                if "metric" in feed:
                    # As an optimizer would, which makes the restored rate a variable again.
                    self.scheduler()
            if "metric" in feed:
                loss = feed["metric"].astype(self.case.args.get("dtype", "float32")).reshape(1)
                self.scheduler.step(self.fluid.dygraph.to_variable(loss))
            elif hasattr(self.scheduler, "epoch"):
                self.scheduler.epoch(int(feed["epoch"]) if feed.get("epoch", -1) >= 0 else None)
            self.rate = self.scheduler().numpy()

    def state(self) -> dict[str, ArrayLike]:
        saved = self.scheduler.state_dict()
        return {"lr": self.rate, **{k: _number(x) for k, x in saved.items() if k != "inner"}}


class Imperative(Stepper):
    """Trains two ``Linear`` layers on the feeds ``x`` and ``y``, in the imperative mode."""

    def __init__(self, case: Case, fluid: ModuleType) -> None:
        super().__init__(case)
        self.fluid, args = fluid, dict(case.args)
        self.habits = args.pop("habits", ("backward", "clear"))
        with fluid.dygraph.guard():
            self.layers = [
                fluid.dygraph.Linear(*w.shape, act=act, dtype=case.dtype)
                for w, act in zip(case.start.values(), ("tanh", None))
            ]
            for layer, w in zip(self.layers, case.start.values()):
                layer.weight.set_value(w)
            self.params = [w for layer in self.layers for w in layer.parameters()]
            self.optimizer = made(fluid, case.op, args, parameter_list=self.params)
        self.rate = args.get("learning_rate")

    def step(self, feed: Arrays) -> None:
        dygraph, layers = self.fluid.dygraph, self.fluid.layers
        with dygraph.guard():
            x, y = (dygraph.to_variable(feed[name].copy()) for name in "xy")
            loss = layers.reduce_mean(layers.square(self.layers[1](self.layers[0](x)) - y))
            if "backward" in self.habits:
                loss.backward()
            self.optimizer.minimize(loss)
            if "clear" in self.habits:
                self.optimizer.clear_gradients()

    def state(self) -> dict[str, ArrayLike]:
        with self.fluid.dygraph.guard():
            saved = dict(self.optimizer.state_dict(), **{w.name: w for w in self.params})
            saved.pop("global_step", None)
            state: dict[str, ArrayLike] = {
                f"scheduler/{k}": _number(x) for k, x in saved.pop("LR_Scheduler", {}).items()
            }
            for key, x in saved.items():
                # The last number counts the optimizers of the process.
                name = key.rpartition("_")[0] if key.count("_") > 2 else key
                state[name] = x.numpy() if hasattr(x, "numpy") else x
            return state


class _Static(Stepper):
    """Builds a program with `build`, and runs it at each step."""

    mode = "static graph"

    def __init__(self, case: Case, fluid: ModuleType) -> None:
        super().__init__(case)
        self.fluid, self.layers = fluid, fluid.layers
        self.program, startup = fluid.Program(), fluid.Program()
        with fluid.program_guard(self.program, startup):
            shapes = {name: (x.shape[1:], x.dtype.name) for name, x in case.feeds.items()}
            self.fetches = self.build({name: fluid.data(name, *x) for name, x in shapes.items()})
        self.executor = fluid.Executor(fluid.CPUPlace())
        self.executor.run(startup)
        self.fetched: dict[str, Any] = {"steps": np.int64(0)}

    def build(self, data: dict[str, Tensor]) -> dict[str, Tensor]:
        raise NotImplementedError

    def step(self, feed: Arrays) -> None:
        fed = {name: x.copy() for name, x in feed.items()}
        values = self.executor.run(self.program, fed, list(self.fetches.values()))
        self.fetched = dict(zip(self.fetches, values), steps=self.fetched["steps"] + 1)

    def state(self) -> dict[str, ArrayLike]:
        return self.fetched


class Scheduled(_Static):
    """Trains `reference.drivers.optimizers.network`, at a rate that a ``Switch`` sets.

    ``args["$schedule"]`` has a ``warmup``, ``boundaries`` and one more of ``rates``.
    """

    def parameter(self, start: NDArray[np.floating]) -> Tensor:
        """fluid takes an array only in float32, so the start must fit in that."""
        layers, zeros = self.layers, self.fluid.initializer.Constant()
        w: Tensor = layers.create_parameter(
            list(start.shape), start.dtype.name, default_initializer=zeros
        )
        first_run = layers.autoincreased_step_counter("@RUNS@") < 2
        with layers.Switch() as switch, switch.case(first_run):
            layers.assign(layers.cast(layers.assign(start.astype("float32")), start.dtype.name), w)
        return w

    def rate(self, warmup: int, boundaries: list[int], rates: list[float]) -> Tensor:
        layers = self.layers
        lr: Tensor = layers.create_global_var([1], 0.0, "float32", persistable=True)
        step = layers.autoincreased_step_counter("@LR_DECAY_COUNTER@", begin=0)
        with layers.Switch() as switch:
            with switch.case(step < warmup):
                layers.assign(layers.cast(step + 1, "float32") * (rates[0] / warmup), lr)
            for boundary, rate in zip(boundaries, rates):
                with switch.case(step < boundary):
                    layers.fill_constant([1], "float32", rate, out=lr)
            with switch.default():
                layers.assign(np.array(rates[-1:], "float32"), lr)
        return lr

    def build(self, data: dict[str, Tensor]) -> dict[str, Tensor]:
        layers, args = self.layers, dict(self.case.args)
        params = {name: self.parameter(w) for name, w in self.case.start.items()}
        hidden = layers.tanh(layers.matmul(data["x"], params["param/0"]))
        error = layers.square_error_cost(layers.matmul(hidden, params["param/1"]), data["y"])
        args.pop("$tensorflow", None)
        loss, lr = layers.mean(error), self.rate(**args.pop("$schedule"))
        rate = layers.cast(lr, self.case.dtype)
        made(self.fluid, self.case.op, args, learning_rate=rate).minimize(loss)
        return dict(params, loss=loss, lr=lr)


class Switches(_Static):
    """``args["program"]`` lists numbers, each a step that changes x, and switches. A switch lists
    its cases, each a pair of a program and a position in the feed ``n``, or None for the
    default."""

    def build(self, data: dict[str, Tensor]) -> dict[str, Tensor]:
        layers = self.layers
        self.x = layers.create_global_var([1], 1.0, self.case.dtype, persistable=True)
        self.path = layers.fill_constant([1], "int64", 0)
        self.counter = layers.autoincreased_step_counter(**self.case.args.get("counter", {}))
        self.data = data
        self.read(self.case.args["program"])
        return {"x": self.x, "path": self.path, "counter": self.counter}

    def condition(self, name: str) -> object:
        if name == "the counter":
            return self.counter
        if name == "the counter, against a fraction":
            return self.counter / 2 == self.layers.fill_constant([1], "float32", 2.5)
        return self.data[name] > 1

    def read(self, program: list[Any]) -> None:
        layers = self.layers
        for item in program:
            if isinstance(item, int):
                layers.assign(self.x * 0.5 + float(item), self.x)
                layers.assign(self.path * 31 + item, self.path)
                continue
            if item == "a case outside":
                layers.Switch().case(self.counter > 1)
            with layers.Switch() as switch:
                for name, part in item:
                    with switch.default() if name is None else switch.case(self.condition(name)):
                        self.read(part)
