"""Optimizers."""

from __future__ import annotations

from functools import partial
from typing import TYPE_CHECKING, Any, Callable

import numpy as np

from reference.case import Case, Stepper, resolve
from reference.drivers.schedulers import built

if TYPE_CHECKING:
    from reference.case import Arrays


_KERAS_NAMES = ("kernel", "embedding", "bias")


def _gradients(feed: Arrays, params: list[Any]) -> list[tuple[Any, Any] | None]:
    """Each parameter's values and indices. A feed ``x`` asks for those of `network` instead."""
    if "x" in feed:
        return [(grad, None) for grad in network([np.asarray(w) for w in params], feed)[1]]
    return [
        None if feed.get(f"skip/{i}") else (feed[f"grad/{i}"], feed.get(f"indices/{i}"))
        for i in range(len(params))
    ]


def network(params: list[Any], feed: Arrays) -> tuple[float, list[Any]]:
    """The squared error of a network with one tanh layer on ``x`` and ``y``, and its gradients."""
    (first, second), x = params, feed["x"]
    hidden = np.tanh(x @ first)
    error = hidden @ second - feed["y"]
    back = error @ second.T * (1 - hidden**2)
    return float(np.sum(error**2) / 2 / len(x)), [x.T @ back / len(x), hidden.T @ error / len(x)]


def objective(params: list[Any], feed: Arrays) -> tuple[float, list[Any]]:
    """What L-BFGS minimises: Rosenbrock's valley, a bowl with ripples, or else `network`."""
    if "steepness" in feed:
        ((x, y),), b = params, feed["steepness"]
        gradient = [2 * (x - 1) - 4 * b * x * (y - x * x), 2 * b * (y - x * x)]
        return float((1 - x) ** 2 + b * (y - x * x) ** 2), [np.array(gradient)]
    if "ripples" in feed:
        (w,), k = params, feed["ripples"]
        return float(np.sum(w * w / 8 + np.sin(k * w))), [w / 4 + k * np.cos(k * w)]
    return network(params, feed)


def grouped(args: dict[str, Any], params: list[Any]) -> list[Any]:
    """Takes out ``args["groups"]``, which lists each group's options and parameters' positions."""
    groups = args.pop("groups", [])
    return [dict(g, params=[params[i] for i in g["params"]]) for g in groups] or params


class TorchOptimizer(Stepper):
    """Feeds: ``grad/i``, and optionally ``indices/i``, ``skip/i`` and ``lr`` for each group."""

    def __init__(self, case: Case, torch: Any, params: list[Any]) -> None:
        super().__init__(case)
        self.params = params
        self.kind = resolve(torch, case.op)
        self.optimizer = self.new_optimizer()

    def new_optimizer(self) -> Any:
        args = dict(self.case.args)
        return self.kind(grouped(args, self.params), **args)

    def apply(self, grads: list[tuple[Any, Any] | None]) -> None:
        """Step with each parameter's values and indices; the indices are None if it is dense."""
        raise NotImplementedError

    def step(self, feed: Arrays) -> None:
        for group, lr in zip(self.optimizer.param_groups, feed.get("lr", ())):
            group["lr"] = float(lr)
        self.apply(_gradients(feed, self.params))

    def state(self) -> dict[str, Any]:
        state = {}
        for i, param in enumerate(self.params):
            named = dict(param=param, **self.optimizer.state.get(param, {}))
            state.update({f"{name}/{i}": value for name, value in named.items()})
        return state


class PaddleOptimizer(Stepper):
    """The feeds are as for torch, with one ``lr``. ``{"$op": path}`` is another Paddle object."""

    def __init__(self, case: Case, paddle: Any, parameter: Callable[[Any, str], Any]) -> None:
        super().__init__(case)
        self.params = [parameter(x, f"w{i}") for i, x in enumerate(case.start.values())]
        self.paddle = paddle
        self.optimizer = self.new_optimizer()

    def new_optimizer(self) -> Any:
        args = built(self.case.args, lambda path, args: resolve(self.paddle, path)(**args))
        args.pop("$held_back", None)
        self.rate = args.get("learning_rate")
        return resolve(self.paddle, self.case.op)(parameters=grouped(args, self.params), **args)

    def apply(self, grads: list[tuple[Any, Any] | None]) -> None:
        raise NotImplementedError

    def step(self, feed: Arrays) -> None:
        if "lr" in feed:
            self.optimizer.set_lr(float(feed["lr"]))
        self.apply(_gradients(feed, self.params))
        if hasattr(self.rate, "step"):
            self.rate.step()

    def state(self) -> dict[str, Any]:
        state = {f"param/{i}": param for i, param in enumerate(self.params)}
        for key, value in self.optimizer.state_dict().items():
            if key == "state":
                state.update({f"{name}/0": x for name, x in value.items()})
            elif key != "LR_Scheduler":
                state[f"{key[3:].rpartition('_')[0]}/{key[1]}"] = value
        return state


def lbfgs_state(state: dict[str, Any], history: int) -> dict[str, Any]:
    """The state of L-BFGS as arrays. Its lists grow, so each is padded to the history's length."""
    plain = {}
    for name, value in state.items():
        if isinstance(value, list) and name != "al/0":
            one = np.zeros_like(np.asarray(state["d/0"]))
            blank = one if name.startswith("old") else one[0]
            plain[name] = np.array(
                [np.asarray(x) for x in value] + [blank] * (history - len(value))
            )
        elif name != "al/0":
            counts = name in ("n_iter/0", "func_evals/0")
            plain[name] = np.asarray(value).astype(
                np.int64 if counts else np.asarray(state["param/0"]).dtype
            )
    return plain


class TrainOptimizer(Stepper):
    """``tf.compat.v1.train``. The feeds are as for torch; ``lr`` goes into a variable."""

    def __init__(
        self,
        case: Case,
        train: Any,
        variable: Callable[[Any], Any],
        assign: Callable[[Any, Any], Any],
        gradient: Callable[[Any, Any], Any],
    ) -> None:
        super().__init__(case)
        self.assign, self.gradient = assign, gradient
        self.params = [variable(array) for array in case.start.values()]
        self.global_step = variable(np.array(0, np.int64))
        args = dict(case.args)
        if "lr" in case.feeds:
            self.lr = args["learning_rate"] = variable(case.feeds["lr"][0, ...])
        if "AdagradDA" in case.op:
            args["global_step"] = self.global_step
        self.new_optimizer = partial(getattr(train, case.op.rpartition(".")[2]), **args)
        self.optimizer = self.new_optimizer()

    def step(self, feed: Arrays) -> None:
        if "lr" in feed:
            self.assign(self.lr, feed["lr"])
        grads = [pair and self.gradient(*pair) for pair in _gradients(feed, self.params)]
        self.optimizer.apply_gradients(zip(grads, self.params), self.global_step)

    def state(self) -> dict[str, Any]:
        state = {"global_step": self.global_step}
        for i, param in enumerate(self.params):
            names = self.optimizer.get_slot_names()
            named = dict(param=param, **{n: self.optimizer.get_slot(param, n) for n in names})
            state.update({f"{name}/{i}": x for name, x in named.items() if x is not None})
        if hasattr(self.optimizer, "_get_beta_accumulators"):
            powers = zip(("beta1_power", "beta2_power"), self.optimizer._get_beta_accumulators())
            state.update({name: x for name, x in powers if x is not None})
        return state


class KerasOptimizer(Stepper):
    """The feeds are as for torch. ``{"$op": name}`` in the arguments is another Keras object."""

    def __init__(self, case: Case, keras: Any, variable: Callable[[Any, str], Any]) -> None:
        super().__init__(case)
        self.keras = keras
        self.params = [variable(x, name) for x, name in zip(case.start.values(), _KERAS_NAMES)]
        self.optimizer = self.new_optimizer()

    def new_optimizer(self) -> Any:
        def new(name: str, args: dict[str, Any]) -> Any:
            module = self.keras.optimizers
            return getattr(module if hasattr(module, name) else module.schedules, name)(**args)

        args = dict(self.case.args)
        excluded = args.pop("$exclude", None)
        args.pop("$as_is", None)
        optimizer = built({"$op": self.case.op.rpartition(".")[2], **args}, new)
        if excluded:
            optimizer.exclude_from_weight_decay(self.params[2:], excluded)
        optimizer.build(self.params)
        return optimizer

    def apply(self, grads: list[tuple[Any, Any] | None]) -> None:
        raise NotImplementedError

    def step(self, feed: Arrays) -> None:
        if "lr" in feed:
            self.optimizer.learning_rate = float(feed["lr"])
        self.apply(_gradients(feed, self.params))

    def state(self) -> dict[str, Any]:
        state = {f"param/{i}": param for i, param in enumerate(self.params)}
        for i, variable in enumerate(self.optimizer.variables):
            # Keras numbers the variables that it does not name, across the whole process.
            name = "unnamed" if variable.name.startswith("variable") else variable.name
            state[f"{name}/{i}"] = variable
        return state
