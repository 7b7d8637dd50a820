"""This family applies the L1 and L2 penalties exactly, and so sets small weights to zero.

The soft threshold moves x towards 0 by a, and stops at 0:

    shrink(x, a) = sign(x)·max(|x| − a, 0)
"""

from impl.engine import rule
from impl.engine.ops import X, like, raised_to, sign, sqrt


def _shrink(x: X, amount: X) -> X:
    """The soft threshold: x moved towards 0 by ``amount``, and no further."""
    return sign(x) * raised_to(abs(x) - amount, like(x, 0))


def _penalties(lr: float, l1: float, l2: float) -> dict[str, float]:
    # TensorFlow skips the threshold unless l1 is positive.
    return dict(lr=lr, l1=raised_to(0.0, l1), l2=l2)


def _proximal_step(w: X, g: X, lr: X, l1: X, l2: X) -> X:
    return _shrink(w - lr * g, lr * l1) / (like(w, 1) + lr * l2)


@rule(_penalties)
def proximal_descent(w: X, g: X, /, lr: X, l1: X, l2: X) -> tuple[X]:
    """Proximal gradient descent (Duchi and Singer, 2009).

    This forward-backward splitting takes a gradient step, and then applies the penalties:

        w ← shrink(w − lr·g, lr·l1) / (1 + lr·l2)
    """
    return (_proximal_step(w, g, lr, l1, l2),)


@rule(_penalties)
def proximal_adagrad(w: X, g: X, n: X, /, lr: X, l1: X, l2: X) -> tuple[X, X]:
    """Proximal Adagrad is proximal gradient descent with Adagrad's step size α.

    The accumulator n sums the squared gradients:

        n ← n + g²
        α = lr / √n
        w ← shrink(w − α·g, α·l1) / (1 + α·l2)
    """
    n = n + g * g
    return _proximal_step(w, g, lr / sqrt(n), l1, l2), n


@rule(lambda lr, l1, l2, t: dict(lr=lr, l1=t * raised_to(0.0, l1), l2=t * lr * l2))
def dual_averaging(w: X, g: X, s: X, n: X, /, lr: X, l1: X, l2: X) -> tuple[X, X, X]:
    """Adagrad with dual averaging (Xiao, 2010).

    The new weight is computed from the sums s and n alone, and does not depend on the old weight:

        s ← s + g
        n ← n + g²
        w ← −lr·shrink(s, t·l1) / (t·lr·l2 + √n)
    """
    s = s + g
    n = n + g * g
    return -lr * _shrink(s, l1) / (l2 + sqrt(n)), s, n
