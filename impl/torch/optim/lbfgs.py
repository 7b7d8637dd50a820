"""``torch.optim.LBFGS``."""

from collections.abc import Mapping
from typing import Any, ClassVar

from impl.arguments import Scalar, integer, non_negative
from impl.grouped import lbfgs
from impl.grouped.groups import Group, State, defaults_from
from impl.operands import Array
from impl.records import Record, Takes, algorithms
from impl.torch.dialect import OPTIMIZERS
from impl.torch.optim.groups import Params
from impl.torch.optim.optimizer import Optimizer


@Record(OPTIMIZERS, algorithms.LBFGS, takes=Takes(sparse=True, half_precision=False, closure=True))
class LBFGS(Optimizer):
    """L-BFGS over all parameters as one vector. ``step`` takes a closure that returns the loss and
    the gradients, and calls it as often as it needs. If that raises, the step is undone."""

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
        super().__init__(params, defaults_from(locals()))

    def add_param_group(self, param_group: Group) -> None:
        if self.param_groups:
            raise ValueError("LBFGS takes only one of param_groups")
        super().add_param_group(param_group)

    def _check(self, group: Group) -> None:
        lbfgs.options(group, "lr")

    def _restored(self, group: Group, w: Array, saved: State, where: str) -> State:
        return lbfgs.restored(saved, group["params"], where)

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
            lambda state: self.state[first].update(state),
            maximize=bool(group["maximize"]),
            **lbfgs.options(group, "lr"),
        )
