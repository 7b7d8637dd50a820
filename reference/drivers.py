"""How a case calls an op, for the ops that `impl` and the framework spell alike.

Each side hands in its own module and its own arrays, so both make the very same calls. No op's
mathematics is here.
"""

from __future__ import annotations

import zlib
from typing import TYPE_CHECKING, Any, Callable

import numpy as np

from reference.case import Case, Stepper, resolve

if TYPE_CHECKING:
    from reference.case import Arrays


def torch_optimizer(torch: Any, case: Case, params: list[Any]) -> Any:
    """``args["groups"]``, if given, lists each group's options and its parameters' positions."""
    args = dict(case.args)
    groups = [dict(g, params=[params[i] for i in g["params"]]) for g in args.pop("groups", [])]
    return resolve(torch, case.op)(groups or params, **args)


class TorchOptimizer(Stepper):
    """Feeds: ``grad/i``, and optionally ``indices/i``, ``skip/i`` and ``lr`` for each group."""

    def __init__(self, case: Case, torch: Any, params: list[Any]) -> None:
        super().__init__(case)
        self.params = params
        self.optimizer = torch_optimizer(torch, case, params)

    def apply(self, grads: list[tuple[Any, Any] | None]) -> None:
        """Step with each parameter's values and indices; the indices are None if it is dense."""
        raise NotImplementedError

    def step(self, feed: Arrays) -> None:
        for group, lr in zip(self.optimizer.param_groups, feed.get("lr", ())):
            group["lr"] = float(lr)
        self.apply(
            [
                None if feed.get(f"skip/{i}") else (feed[f"grad/{i}"], feed.get(f"indices/{i}"))
                for i in range(len(self.params))
            ]
        )

    def state(self) -> dict[str, Any]:
        state = {}
        for i, param in enumerate(self.params):
            named = dict(param=param, **self.optimizer.state.get(param, {}))
            state.update({f"{name}/{i}": value for name, value in named.items()})
        return state


class TorchScheduler(Stepper):
    """Starts from the rates ``lr``. Feeds: ``epoch`` to jump to and ``lr`` to set, unless < 0."""

    def __init__(self, case: Case, torch: Any, new_param: Callable[[], Any]) -> None:
        super().__init__(case)
        groups = [{"params": [new_param()], "lr": float(lr)} for lr in case.start["lr"]]
        self.optimizer = torch.optim.SGD(groups)
        self.scheduler = resolve(torch, case.op)(self.optimizer, **case.args)

    def step(self, feed: Arrays) -> None:
        if feed.get("lr", -1) >= 0:
            self.optimizer.param_groups[0]["lr"] = float(feed["lr"])
        self.scheduler.step(*([int(feed["epoch"])] if feed.get("epoch", -1) >= 0 else []))

    def state(self) -> dict[str, Any]:
        return {
            "lr": [group["lr"] for group in self.optimizer.param_groups],
            "last_lr": self.scheduler.get_last_lr(),
            "epoch": np.int64(self.scheduler.last_epoch),
        }


_RESULTS: dict[str, Callable[[Any], Any]] = {
    "array": lambda x: x,
    "list of one": lambda x: [x],
    "nested": lambda x: ({"x": x, "y": [-x]}, 2 * x),
}


def tf_branch(tf: Any, case: Case, x: Any, predicates: Any, ran: Callable[[int], Any]) -> Any:
    """Call ``tf.cond`` or ``tf.case``. Branch k calls ``ran(k)`` and maps x in its own way."""
    args = dict(case.args)
    pack = _RESULTS[args.pop("returns", "array")]

    def branch(k: int) -> Callable[[], Any]:
        def function() -> Any:
            ran(k)
            return pack(x * (0.5 - 0.25 * k) + (k + 1.0))

        return function

    if case.op == "tf.cond":
        return tf.cond(predicates[0], **{"true_fn": branch(0), "false_fn": branch(1), **args})
    if args.get("default") == "function":
        args["default"] = branch(len(predicates))
    args.pop("eager", None)
    return tf.case(**{"pred_fn_pairs": [(p, branch(k)) for k, p in enumerate(predicates)], **args})


def branch_state(result: Any) -> dict[str, Any]:
    """A result's arrays, and a number that stands for its structure."""
    leaves: list[Any] = []

    def outline(value: Any) -> Any:
        if isinstance(value, dict):
            return {key: outline(value[key]) for key in sorted(value)}
        if isinstance(value, (list, tuple)):
            return type(value)(outline(item) for item in value)
        leaves.append(np.asarray(value))
        return 0

    structure = np.int64(zlib.crc32(repr(outline(result)).encode()))
    return {"x": leaves[0], "leaves": np.stack(leaves), "structure": structure}
