"""``torch.optim.LBFGS``."""

from dataclasses import fields
from functools import partial
from typing import Any

import numpy as np

from impl.arguments import Scalar, integer, non_negative, one_of, positive
from impl.engine import complete
from impl.objective import Objective
from impl.operands import Array
from impl.rules.lbfgs import Memory, minimise
from impl.torch.optim.groups import Group, Params, State, defaults_from, numbers
from impl.torch.optim.optimizer import Optimizer

_KEYS = [field.name for field in fields(Memory)]


class LBFGS(Optimizer):
    """L-BFGS over all parameters as one vector. ``step`` takes a closure that returns the loss and
    the gradients, and calls it as often as it needs. If that raises, the step is undone."""

    def __init__(
        self,
        params: Params,
        lr: Scalar = 1,
        max_iter: int = 20,
        max_eval: int | None = None,
        tolerance_grad: float = 1e-7,
        tolerance_change: float = 1e-9,
        history_size: int = 100,
        line_search_fn: str | None = None,
    ) -> None:
        non_negative(lr=lr)
        max_eval = integer("max_iter", max_iter) * 5 // 4 if max_eval is None else max_eval
        super().__init__(params, defaults_from(locals()))

    def add_param_group(self, param_group: Group) -> None:
        if self.param_groups:
            raise ValueError("LBFGS takes only one of param_groups")
        super().add_param_group(param_group)

    def _options(self, group: Group) -> dict[str, Any]:
        one_of("line_search_fn", group["line_search_fn"], (None, "strong_wolfe"))
        positive(history_size=group["history_size"])
        real = ("lr", "tolerance_grad", "tolerance_change")
        options: dict[str, Any] = dict(zip(real, numbers(group, *real), strict=True))
        options |= {
            key: integer(key, group[key]) for key in ("max_iter", "max_eval", "history_size")
        }
        return options | {"search": group["line_search_fn"] is not None}

    def _check(self, group: Group) -> None:
        self._options(group)

    def _restored(self, group: Group, w: Array, saved: State, where: str) -> State:
        needed = _KEYS if saved.get("n_iter") else _KEYS[:2]
        if missing := set(needed) - saved.keys():
            raise ValueError(f"{where} lacks {sorted(missing)}")

        def copied(value: Any) -> Any:
            if isinstance(value, list):
                return [copied(item) for item in value]
            return np.asarray(value).astype(w.dtype)[()] if hasattr(value, "dtype") else value

        state = {key: copied(saved[key]) for key in needed}
        size = sum(param.size for param in group["params"])
        if "d" in state and np.shape(state["d"]) != (size,):
            raise ValueError(f"d in {where} has shape {np.shape(state['d'])}, not {(size,)}")
        return state | {key: int(saved[key]) for key in _KEYS[:2]}

    def step(self, grads: Any = None, *, closure: Any = None) -> Any:
        """Returns the closure's first loss. As in torch, the closure may also come first."""
        closure = grads if closure is None else closure
        if not callable(closure):
            raise TypeError("LBFGS needs a closure that returns (loss, grads)")
        (group,) = self.param_groups
        options, first = self._options(group), group["params"][0]
        state = self.state.get(first, {})
        memory = Memory(**{key: state[key] for key in _KEYS if key in state})
        with Objective(group["params"], partial(self._evaluated, closure)) as objective:
            end = minimise(objective, objective.start, memory, **options)
        kept = {key: getattr(memory, key) for key in (_KEYS if memory.n_iter else _KEYS[:2])}
        complete(lambda: objective.move(end), lambda: self.state[first].update(kept))
        return objective.losses[0]
