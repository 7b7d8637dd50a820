"""``paddle.optimizer.LBFGS``."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from copy import deepcopy
from functools import partial
from typing import Any

from impl.arguments import integer, number, require
from impl.operands import Array
from impl.optimizer import lbfgs
from impl.optimizer.base import Members
from impl.optimizer.groups import Group
from impl.optimizer.state import Entry
from impl.paddle.dialect import OPTIMIZERS
from impl.paddle.optimizer.groups import Clip, Parameters, Penalty
from impl.paddle.optimizer.optimizer import Optimizer
from impl.records import Record, Takes, Traits, algorithms

#: Where Paddle's names for the state are not torch's.
_NAMES = {"t": "alpha", "old_dirs": "old_yk", "old_stps": "old_sk"}


@Record(
    OPTIMIZERS,
    algorithms.LBFGS,
    takes=Takes(sparse=True, half_precision=False, closure=True),
    traits=Traits(
        conventions={
            "line search": "lets a line search take 25 evaluations, whatever max_eval leaves"
        }
    ),
)
class LBFGS(Optimizer):
    """L-BFGS is a quasi-Newton method: it estimates the curvature of the loss from its recent
    steps, treating all parameters as one vector. ``step`` takes a closure that returns the loss and
    the gradients.

    Unlike in torch, a line search may take 25 evaluations, however few ``max_eval`` leaves. Paddle
    accepts ``weight_decay``, ``grad_clip`` and several groups but ignores them, so here they raise
    an error. This class can load its saved state, which Paddle's cannot.
    """

    _OWN = ()

    def __init__(
        self,
        learning_rate: float = 1.0,
        max_iter: int = 20,
        max_eval: int | None = None,
        tolerance_grad: float = 1e-7,
        tolerance_change: float = 1e-9,
        history_size: int = 100,
        line_search_fn: str | None = None,
        parameters: Parameters = None,
        weight_decay: Penalty = None,
        grad_clip: Clip = None,
        name: str | None = None,
    ) -> None:
        max_eval = integer("max_iter", max_iter) * 5 // 4 if max_eval is None else max_eval
        learning_rate = number("learning_rate", learning_rate)
        defaults = dict(
            learning_rate=learning_rate,
            max_iter=max_iter,
            max_eval=max_eval,
            tolerance_grad=tolerance_grad,
            tolerance_change=tolerance_change,
            history_size=history_size,
            line_search_fn=line_search_fn,
            weight_decay=weight_decay,
            grad_clip=grad_clip,
            name=name,
        )
        super().__init__(parameters, defaults)
        self.learning_rate = learning_rate

    def _check(self, group: Group) -> None:
        for name in ("weight_decay", "grad_clip"):
            require(group[name] is None, name, group[name], "None, as LBFGS would ignore it")
        if len(self.param_groups) > 1 or group["learning_rate"] != 1:
            raise ValueError("LBFGS takes its parameters as one group, with no options of its own")
        lbfgs.options(group, "learning_rate")

    def step(self, grads: Any = None, *, closure: Any = None) -> Any:
        """Returns the closure's first loss. As in Paddle, the closure may also come first."""
        (group,) = self.param_groups
        return lbfgs.step(
            group["params"],
            lbfgs.closure_of(grads, closure),
            self._evaluated,
            self._memory,
            partial(self.state.add, group["params"][0]),
            **lbfgs.options(group, "learning_rate")
            | {"lr": number("learning_rate", self.learning_rate), "search_budget": 25},
        )

    @property
    def _memory(self) -> Entry:
        """As in torch, the first parameter's entry has the state of all."""
        return self.state[self.param_groups[0]["params"][0]]

    def _check_state(self, where: Callable[[Array], str]) -> None:
        if self._memory:
            params = self._parameters()
            lbfgs.restored(self._memory, params, where(params[0]))

    def _assign(self, group: int, name: str, value: object) -> None:
        if name == "learning_rate":
            self.learning_rate = number(name, value)
        else:
            super()._assign(group, name, value)

    def _group_of(self, members: Members) -> Group:
        self.learning_rate = number("learning_rate", members.settings["learning_rate"])
        return super()._group_of(members) | {"learning_rate": 1.0}

    def get_lr(self) -> float:
        return self.learning_rate

    def set_lr(self, value: object) -> None:
        raise RuntimeError("Paddle's LBFGS would ignore this call: set its attribute learning_rate")

    set_lr_scheduler = set_lr  # type: ignore[assignment]

    def state_dict(self) -> dict[str, Any]:
        return {"state": {_NAMES.get(key, key): deepcopy(x) for key, x in self._memory.items()}}

    def set_state_dict(self, state_dict: Mapping[str, Any]) -> None:
        if not isinstance(state_dict, Mapping) or state_dict.keys() != {"state"}:
            raise ValueError("state_dict must be a dict whose only key is 'state'")
        state, params = state_dict["state"], self.param_groups[0]["params"]
        memory = lbfgs.restored(state, params, "state_dict", _NAMES) if state else {}
        self.state[params[0]] = memory
