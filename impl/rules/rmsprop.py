"""RMSprop (Tieleman and Hinton, 2012) divides the gradient by its root mean square.

The slot n is a moving average of the squared gradient:

    n ← ρ·n + (1 − ρ)·g²

The centered variant (Graves, 2013) also averages the gradient, and uses the variance n − m² in
place of n:

    m ← ρ·m + (1 − ρ)·g
"""

from collections.abc import Callable

from impl.engine import Rule, rule
from impl.engine.ops import X, sqrt, square
from impl.rules.averages import approach, blend, lerp, weights


def _coefficients(lr: float, rho: float, epsilon: float, momentum: float) -> dict[str, float]:
    return dict(lr=lr, epsilon=epsilon, momentum=momentum, **weights(rho))


def _stride(g: X, variance: X, lr: X, epsilon: X) -> X:
    return lr * g / sqrt(variance + epsilon)


def _epsilon_inside(average: Callable[..., X]) -> tuple[Rule, Rule]:
    def push(b: X, g: X, variance: X, lr: X, epsilon: X, momentum: X) -> X:
        return momentum * b + _stride(g, variance, lr, epsilon)

    @rule(_coefficients, fades=True)
    def plain(
        w: X, g: X, n: X, b: X, /, lr: X, keep: X, mix: X, epsilon: X, momentum: X
    ) -> tuple[X, ...]:
        """Here ε is inside the square root.

        The learning rate is inside the momentum buffer b:

            b ← μ·b + lr·g / √(n + ε)
            w ← w − b
        """
        n = average(n, square(g), keep, mix)
        b = push(b, g, n, lr, epsilon, momentum)
        return w - b, n, b

    @rule(_coefficients, fades=True)
    def centered(
        w: X, g: X, n: X, b: X, m: X, /, lr: X, keep: X, mix: X, epsilon: X, momentum: X
    ) -> tuple[X, ...]:
        """This is the centered variant, with ε inside the square root.

        The learning rate is inside the momentum buffer b:

            b ← μ·b + lr·g / √(n − m² + ε)
            w ← w − b
        """
        n, m = average(n, square(g), keep, mix), average(m, g, keep, mix)
        b = push(b, g, n - m * m, lr, epsilon, momentum)
        return w - b, n, b, m

    return plain, centered


#: TensorFlow's dense ops, and its sparse ones, which average in another form.
inside, centered_inside = _epsilon_inside(approach)
blended_inside, blended_centered_inside = _epsilon_inside(blend)


@rule(_coefficients, fades=True)
def inside_without_momentum(
    w: X, g: X, n: X, /, lr: X, keep: X, mix: X, epsilon: X
) -> tuple[X, ...]:
    """Here ε is inside the square root.

    Without momentum, the step is:

        w ← w − lr·g / √(n + ε)
    """
    n = blend(n, square(g), keep, mix)
    return w - _stride(g, n, lr, epsilon), n


@rule(_coefficients, fades=True)
def centered_inside_without_momentum(
    w: X, g: X, n: X, m: X, /, lr: X, keep: X, mix: X, epsilon: X
) -> tuple[X, ...]:
    """This is the centered variant, with ε inside the square root.

    Without momentum, the step is:

        w ← w − lr·g / √(n − m² + ε)
    """
    n, m = blend(n, square(g), keep, mix), blend(m, g, keep, mix)
    return w - _stride(g, n - m * m, lr, epsilon), n, m


def _normalised(g: X, variance: X, epsilon: X) -> X:
    return g / (sqrt(variance) + epsilon)


@rule(_coefficients, fades=True)
def outside(w: X, g: X, n: X, /, lr: X, keep: X, mix: X, epsilon: X) -> tuple[X, ...]:
    """Here ε is outside the square root.

    Without momentum, the step is:

        w ← w − lr·g / (√n + ε)
    """
    n = blend(n, square(g), keep, mix)
    return w - lr * _normalised(g, n, epsilon), n


@rule(_coefficients, fades=True)
def outside_with_momentum(
    w: X, g: X, n: X, b: X, /, lr: X, keep: X, mix: X, epsilon: X, momentum: X
) -> tuple[X, ...]:
    """Here ε is outside the square root.

    The learning rate is outside the momentum buffer b:

        b ← μ·b + g / (√n + ε)
        w ← w − lr·b
    """
    n = blend(n, square(g), keep, mix)
    b = momentum * b + _normalised(g, n, epsilon)
    return w - lr * b, n, b


def _corrected(
    lr: float, rho: float, epsilon: float, eps_root: float, power: float
) -> dict[str, float]:
    return dict(weights(rho), lr=lr, epsilon=epsilon, root=eps_root, scale=1 / (1 - power))


@rule(_corrected)
def corrected_centered(
    w: X, g: X, m: X, n: X, /, lr: X, keep: X, mix: X, epsilon: X, root: X, scale: X
) -> tuple[X, ...]:
    """This is the centered variant, with Adam's bias correction c.

    It has one epsilon on each side of the square root:

        c = 1 − ρᵗ
        v = n / c − (m / c)²
        w ← w − lr·g / (√(v + ε̄) + ε)
    """
    n, m = blend(n, square(g), keep, mix), blend(m, g, keep, mix)
    mean = scale * m
    return w - lr * _normalised(g, scale * n - mean * mean + root, epsilon), m, n


# These two keep their subnormals: with n flushed before m, n − m² would be negative under the root.
@rule(_coefficients)
def centered_outside(
    w: X, g: X, n: X, m: X, /, lr: X, keep: X, mix: X, epsilon: X
) -> tuple[X, ...]:
    """This is the centered variant, with ε outside the square root.

    Without momentum, the step is:

        w ← w − lr·g / (√(n − m²) + ε)
    """
    n, m = blend(n, square(g), keep, mix), lerp(m, g, keep, mix)
    return w - lr * _normalised(g, n - m * m, epsilon), n, m


@rule(_coefficients)
def centered_outside_with_momentum(
    w: X, g: X, n: X, b: X, m: X, /, lr: X, keep: X, mix: X, epsilon: X, momentum: X
) -> tuple[X, ...]:
    """This is the centered variant, with ε outside the square root.

    The learning rate is outside the momentum buffer b:

        b ← μ·b + g / (√(n − m²) + ε)
        w ← w − lr·b
    """
    n, m = blend(n, square(g), keep, mix), lerp(m, g, keep, mix)
    b = momentum * b + _normalised(g, n - m * m, epsilon)
    return w - lr * b, n, b, m
