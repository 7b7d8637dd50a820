"""LAMB: Adam's update, rescaled to lr·‖w‖. You et al., "Large Batch Optimization", 2020."""

from collections.abc import Callable

import numpy as np

from impl.engine import Rule, tensor_rule
from impl.engine.ops import X, square
from impl.rules.adam import descend, from_powers
from impl.rules.averages import approach, blend


def _lamb(lr: float, decay: float = 0.0, adapts: float = 1.0, **adam: float) -> dict[str, float]:
    return dict(from_powers(1.0, **adam), lr=lr, decay=decay, adapts=adapts)


def _trust_ratio(w: X, update: X) -> X:
    """‖w‖ / ‖update‖, or 1 if either is 0."""
    weight, size = np.sqrt(np.sum(w * w)), np.sqrt(np.sum(update * update))
    return weight / size if weight > 0 and size > 0 else 1


def _averaging(average: Callable[..., X]) -> Rule:
    @tensor_rule(lambda shape: [shape] * 2, _lamb)
    def lamb(
        w: X,
        g: X,
        m: X,
        v: X,
        /,
        lr: X,
        rate: X,
        epsilon: X,
        decay: X,
        adapts: X,
        keep1: X,
        mix1: X,
        keep2: X,
        mix2: X,
    ) -> tuple[X, ...]:
        """u = (m / c₁) / (√(v / c₂) + ε) + decay·w;  w ← w − lr·(‖w‖ / ‖u‖)·u"""
        m, v = average(m, g, keep1, mix1), average(v, square(g), keep2, mix2)
        update = descend(-decay * w if decay else 0, m, v, rate, epsilon)
        return w + lr * (_trust_ratio(w, update) if adapts else 1) * update, m, v

    return lamb


#: Keras decays the weights beforehand. Paddle's decay is part of the update that is rescaled.
lamb, blended_lamb = _averaging(approach), _averaging(blend)
