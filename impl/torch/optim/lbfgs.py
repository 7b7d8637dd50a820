"""``torch.optim.LBFGS``."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from functools import partial
from typing import Any, ClassVar

from impl.arguments import Scalar, integer, non_negative
from impl.operands import Array
from impl.optimizer import lbfgs
from impl.optimizer.groups import Group
from impl.optimizer.state import Entry
from impl.records import Record, Takes, algorithms
from impl.torch.dialect import OPTIMIZERS
from impl.torch.optim.groups import Params
from impl.torch.optim.optimizer import Optimizer


@Record(OPTIMIZERS, algorithms.LBFGS, takes=Takes(sparse=True, half_precision=False, closure=True))
class LBFGS(Optimizer):
    """L-BFGS is a quasi-Newton method: it estimates the curvature of the loss from its recent
    steps, treating all parameters as one vector.

    ``step`` takes a closure that returns the loss and the gradients, and calls it as often as it
    needs to. If the closure raises an exception, the step is undone.
    """

    _LATER_OPTIONS: ClassVar[Mapping[str, Any]] = {"maximize": False}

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
        *,
        maximize: bool = False,
    ) -> None:
        non_negative(lr=lr)
        max_eval = integer("max_iter", max_iter) * 5 // 4 if max_eval is None else max_eval
        defaults = dict(
            lr=lr,
            max_iter=max_iter,
            max_eval=max_eval,
            tolerance_grad=tolerance_grad,
            tolerance_change=tolerance_change,
            history_size=history_size,
            line_search_fn=line_search_fn,
            maximize=maximize,
        )
        super().__init__(params, defaults)

    def _add_groups(self, given: list[Group]) -> None:
        if len(self.param_groups) + len(given) > 1:
            raise ValueError("LBFGS supports only one parameter group in param_groups")
        super()._add_groups(given)

    def _check(self, group: Group) -> None:
        lbfgs.options(group, "lr")

    def _restored(self, group: Group, w: Array, saved: Entry, where: str) -> Entry:
        return lbfgs.restored(saved, group["params"], where)

    def _check_state(self, where: Callable[[Array], str]) -> None:
        params = self._parameters()
        if params and self.state.get(params[0]):
            lbfgs.restored(self.state[params[0]], params, where(params[0]))

    def step(self, grads: Any = None, *, closure: Any = None) -> Any:
        """Returns the closure's first loss. As in torch, the closure may also come first."""
        (group,) = self.param_groups
        closure = lbfgs.closure_of(grads, closure)
        if not group["params"]:
            return self._evaluated(closure)[0]
        first = group["params"][0]
        return lbfgs.step(
            group["params"],
            closure,
            self._evaluated,
            self.state.get(first, {}),
            partial(self.state.add, first),
            maximize=bool(group["maximize"]),
            **lbfgs.options(group, "lr"),
        )
