"""Sets to zero what is left of a moment whose gradient has long been zero.

Such a moment never reaches zero by itself: it comes to rest on a subnormal number, on which many
CPUs are several times slower. The CPU's own flush-to-zero mode would also change small gradients
and weights, so that mode is left alone.
"""

from impl.engine.ops import X, like, select
from impl.engine.rule import Rule
from impl.operands import DType

#: Beside an epsilon of this size, the root of a subnormal float32 is lost in rounding.
LEAST_EPSILON = 1e-11


def are_flushed(rule: Rule, dtype: DType) -> bool:
    """In half precision a step waits for its arithmetic, and flushing would cost more than half as
    much again."""
    return rule.fades and dtype.itemsize > 2


def limit(g: X, old_w: X, new_w: X, epsilon: X, smallest_normal: X) -> X:
    """The size below which a slot is flushed. It is 0 unless the slot has ceased to matter."""
    is_idle = (g == 0) & (new_w == old_w) & (epsilon >= LEAST_EPSILON)
    return select(is_idle, smallest_normal, like(smallest_normal, 0))


def flushed(slot: X, limit: X) -> X:
    return select(abs(slot) < limit, like(limit, 0), slot)
