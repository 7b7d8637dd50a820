"""L-BFGS on one flat vector. Liu and Nocedal, "On the Limited Memory BFGS Method", 1989."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from impl.operands import Array
from impl.rules.line_search import Probe, strong_wolfe


@dataclass
class Memory:
    """The state that one call leaves for the next, under torch's names."""

    func_evals: int = 0
    n_iter: int = 0
    #: The last direction, the length taken along it, and the gradient and loss where it began.
    d: Any = None
    t: Any = None
    prev_flat_grad: Any = None
    prev_loss: Any = None
    #: The changes in the gradient and in x, the inverses of their products, and H₀.
    old_dirs: list[Array] = field(default_factory=list)
    old_stps: list[Array] = field(default_factory=list)
    ro: list[Any] = field(default_factory=list)
    H_diag: Any = 1

    @np.errstate(all="ignore")
    def learn(self, grad: Array, history: int) -> None:
        """Add the last step to the history, if it showed positive curvature."""
        y, s = grad - self.prev_flat_grad, self.d * self.t
        if (curvature := y @ s) > 1e-10:
            self.old_dirs = [*self.old_dirs, y][-history:]
            self.old_stps = [*self.old_stps, s][-history:]
            self.ro = [*self.ro, 1 / curvature][-history:]
            self.H_diag = curvature / (y @ y)

    @np.errstate(all="ignore")
    def direction(self, grad: Array) -> Array:
        """−H·grad, by the two-loop recursion."""
        pairs, weights = list(zip(self.old_stps, self.old_dirs, self.ro, strict=True)), []
        q = -grad
        for s, y, ro in reversed(pairs):
            weights.append(s @ q * ro)
            q = q - weights[-1] * y
        q = q * self.H_diag
        for s, y, ro in pairs:
            q = q + (weights.pop() - y @ q * ro) * s
        return np.asarray(q)


def minimise(
    evaluate: Callable[[Array], tuple[float, Array]],
    x: Array,
    memory: Memory,
    *,
    lr: float,
    max_iter: int,
    max_eval: int,
    tolerance_grad: float,
    tolerance_change: float,
    history_size: int,
    search: bool,
    search_budget: int | None = None,
) -> Array:
    """Return x after ``max_iter`` iterations, or fewer if a tolerance or ``max_eval`` is reached.

    A line search may use ``search_budget`` evaluations, or else those that ``max_eval`` leaves.
    """
    limit = memory.func_evals + max_eval

    def probe(t: Any) -> Probe:
        memory.func_evals += 1
        loss, grad = evaluate(x if t is None else x + t * memory.d)
        return Probe(t, loss, grad, None if t is None else grad @ memory.d)

    _, loss, grad, _ = probe(None)
    if abs(grad).max(initial=0) <= tolerance_grad:
        return x
    for left in reversed(range(max_iter)):
        if memory.n_iter:
            memory.learn(grad, history_size)
        memory.t = lr if memory.n_iter else min(1.0, 1 / abs(grad).sum()) * lr
        memory.d, memory.prev_flat_grad, memory.prev_loss = memory.direction(grad), grad, loss
        memory.n_iter += 1
        origin = Probe(0, loss, grad, grad @ memory.d)
        if origin.slope > -tolerance_change:
            break
        if search:
            budget = search_budget or max(limit - memory.func_evals, 0)
            memory.t, loss, grad, _ = strong_wolfe(
                probe, origin, memory.t, abs(memory.d).max(), budget
            )
        elif left:
            _, loss, grad, _ = probe(memory.t)
        move = memory.t * memory.d
        x = x + move
        if memory.func_evals >= limit or abs(grad).max() <= tolerance_grad:
            break
        if abs(move).max() <= tolerance_change or abs(loss - memory.prev_loss) < tolerance_change:
            break
    return x
