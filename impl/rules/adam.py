"""Adam (Kingma and Ba, "Adam: A Method for Stochastic Optimization", 2015).

The moments m and v are moving averages, and c₁ and c₂ are their bias corrections:

    m ← β₁·m + (1 − β₁)·g
    v ← β₂·v + (1 − β₂)·g²
    c₁ = 1 − β₁ᵗ
    c₂ = 1 − β₂ᵗ

torch, Paddle and optax add ε after the bias correction, as in the paper's Algorithm 1:

    w ← w − lr·(m / c₁) / (√(v / c₂) + ε)

TensorFlow, Keras and torch's SparseAdam add ε before it, which is the paper's "ε̂" form:

    w ← w − lr·(√c₂ / c₁)·m / (√v + ε)

The first form equals the second with ε·√c₂ in place of ε. They differ most in the first steps, and
for small gradients.
"""

from collections.abc import Callable

from impl.engine import Rule, rule
from impl.engine.ops import X, maximum, power, raised_to, sqrt, square
from impl.engine.rule import Prepare
from impl.rules.averages import Average, approach, blend, lerp


def moments(beta1: float, beta2: float) -> dict[str, float]:
    return {"keep1": beta1, "mix1": 1 - beta1, "keep2": beta2, "mix2": 1 - beta2}


def powers(beta1: float, beta2: float, t: float) -> dict[str, float]:
    """β₁ᵗ and β₂ᵗ, which TensorFlow's ops take from their caller."""
    return {"beta1_power": power(beta1, t), "beta2_power": power(beta2, t)}


def with_epsilon_hat(
    lr: float, beta1: float, beta2: float, epsilon: float, beta1_power: float, beta2_power: float
) -> dict[str, float]:
    rate = lr * sqrt(1 - beta2_power) / (1 - beta1_power)
    return dict(moments(beta1, beta2), rate=rate, epsilon=epsilon)


def from_powers(
    lr: float, beta1: float, beta2: float, epsilon: float, beta1_power: float, beta2_power: float
) -> dict[str, float]:
    """The coefficients of Algorithm 1."""
    return with_epsilon_hat(
        lr, beta1, beta2, epsilon * sqrt(1 - beta2_power), beta1_power, beta2_power
    )


def _corrected(lr: float, beta1: float, beta2: float, epsilon: float, t: float) -> dict[str, float]:
    return from_powers(lr, beta1, beta2, epsilon, power(beta1, t), power(beta2, t))


def descend(w: X, m: X, v: X, rate: X, epsilon: X) -> X:
    return w - rate * m / (sqrt(v) + epsilon)


def _adam(prepare: Prepare, first: Average, second: Average) -> Rule:
    @rule(prepare, fades=True)
    def adam(
        w: X, g: X, m: X, v: X, /, rate: X, epsilon: X, keep1: X, mix1: X, keep2: X, mix2: X
    ) -> tuple[X, ...]:
        m, v = first(m, g, keep1, mix1), second(v, square(g), keep2, mix2)
        return descend(w, m, v, rate, epsilon), m, v

    return adam


def _amsgrad(
    prepare: Prepare, first: Average, second: Average, larger: Callable[[X, X], X]
) -> Rule:
    @rule(prepare, fades=True)
    def amsgrad(
        w: X,
        g: X,
        m: X,
        v: X,
        v_max: X,
        /,
        rate: X,
        epsilon: X,
        keep1: X,
        mix1: X,
        keep2: X,
        mix2: X,
    ) -> tuple[X, ...]:
        """AMSGrad (Reddi et al., "On the Convergence of Adam and Beyond", 2018).

        The update of w uses the largest second moment so far in place of v:

            v_max ← max(v_max, v)
        """
        m, v = first(m, g, keep1, mix1), second(v, square(g), keep2, mix2)
        v_max = larger(v_max, v)
        return descend(w, m, v_max, rate, epsilon), m, v, v_max

    return amsgrad


#: Algorithm 1. torch counts the steps, and Paddle keeps the powers as running values.
adam, amsgrad = _adam(_corrected, lerp, blend), _amsgrad(_corrected, lerp, blend, maximum)
running_adam = _adam(from_powers, blend, blend)
running_amsgrad = _amsgrad(from_powers, blend, blend, maximum)

#: The "ε̂" form. On a NaN, TensorFlow's op keeps its old maximum, and Keras takes the NaN.
epsilon_hat_adam, blended_epsilon_hat_adam = (
    _adam(with_epsilon_hat, approach, approach),
    _adam(with_epsilon_hat, blend, blend),
)
epsilon_hat_amsgrad = _amsgrad(with_epsilon_hat, approach, approach, raised_to)
strict_epsilon_hat_amsgrad = _amsgrad(with_epsilon_hat, approach, approach, maximum)


@rule(with_epsilon_hat, fades=True)
def nesterov_epsilon_hat_adam(
    w: X, g: X, m: X, v: X, /, rate: X, epsilon: X, keep1: X, mix1: X, keep2: X, mix2: X
) -> tuple[X, ...]:
    """With Nesterov momentum, the "ε̂" form looks one step ahead.

    The update of w uses m′ in place of m:

        m′ = β₁·m + (1 − β₁)·g
    """
    m, v = approach(m, g, keep1, mix1), approach(v, square(g), keep2, mix2)
    return descend(w, blend(m, g, keep1, mix1), v, rate, epsilon), m, v
