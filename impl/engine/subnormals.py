"""Flushes a moment to zero once its gradient has been zero for long enough to make it subnormal.

Such a moment never reaches zero by itself: it comes to rest on a subnormal number, on which many
CPUs are several times slower. The CPU's own flush-to-zero mode would also change small gradients
and weights, so that mode is left alone.
"""

from impl.engine.ops import X, like, select
from impl.engine.rule import Rule
from impl.operands import DType

#: Added to an epsilon of this size, the square root of a subnormal float32 is lost in rounding.
LEAST_EPSILON = 1e-11


def are_flushed(rule: Rule, dtype: DType) -> bool:
    """Whether this rule's slots are flushed in this dtype.

    A half-precision step is bound by its arithmetic, and flushing would slow it by more than 50%.
    """
    return rule.fades and dtype.itemsize > 2


def limit(g: X, old_w: X, new_w: X, epsilon: X, smallest_normal: X) -> X:
    """The size below which a slot is flushed. It is 0 unless the slot has ceased to matter."""
    is_idle = (g == 0) & (new_w == old_w) & (epsilon >= LEAST_EPSILON)
    return select(is_idle, smallest_normal, like(smallest_normal, 0))


def flushed(slot: X, limit: X) -> X:
    return select(abs(slot) < limit, like(limit, 0), slot)
