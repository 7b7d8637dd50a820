"""``paddle.optimizer.LBFGS``."""

from collections.abc import Mapping
from copy import deepcopy
from typing import Any

from impl.arguments import integer, number, require
from impl.grouped import lbfgs
from impl.grouped.groups import Group, State, defaults_from
from impl.paddle.dialect import OPTIMIZERS
from impl.paddle.optimizer.groups import Clip, Parameters, Penalty
from impl.paddle.optimizer.optimizer import Optimizer
from impl.records import Record, Takes, algorithms

#: Where Paddle's names for the state are not torch's.
_NAMES = {"t": "alpha", "old_dirs": "old_yk", "old_stps": "old_sk"}


@Record(OPTIMIZERS, algorithms.LBFGS, takes=Takes(sparse=True, half_precision=False, closure=True))
class LBFGS(Optimizer):
    """As torch's, but a line search may take 25 evaluations whatever ``max_eval`` leaves.

    Paddle accepts ``weight_decay``, ``grad_clip`` and several groups, and ignores them. Here they
    are refused. Paddle cannot load this optimizer's state, and this can.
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
        super().__init__(parameters, defaults_from(locals()))
        self.learning_rate = learning_rate
        self._memory: State = {}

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
            self._memory.update,
            **lbfgs.options(group, "learning_rate")
            | {"lr": number("learning_rate", self.learning_rate), "search_budget": 25},
        )

    def get_lr(self) -> float:
        return self.learning_rate

    def set_lr(self, value: object) -> None:
        raise RuntimeError("Paddle's LBFGS would ignore this: set its attribute learning_rate")

    set_lr_scheduler = set_lr  # type: ignore[assignment]

    def state_dict(self) -> dict[str, Any]:
        return {"state": {_NAMES.get(key, key): deepcopy(x) for key, x in self._memory.items()}}

    def set_state_dict(self, state_dict: Mapping[str, Any]) -> None:
        if not isinstance(state_dict, Mapping) or state_dict.keys() != {"state"}:
            raise ValueError("state_dict must be a dict with 'state' alone")
        state, params = state_dict["state"], self.param_groups[0]["params"]
        self._memory = lbfgs.restored(state, params, "state_dict", _NAMES) if state else {}
