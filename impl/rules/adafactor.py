"""Adafactor (Shazeer and Stern, "Adaptive Learning Rates with Sublinear Memory Cost", 2018).

The second moment v is a moving average of the squared gradient s. The exponent decay is negative,
so β rises towards 1:

    β = 1 − t^decay
    v ← β·v + (1 − β)·s

For a matrix, v is instead estimated from moving averages of the rows and of the columns:

    r ← β·r + (1 − β)·(mean of each row of s)
    c ← β·c + (1 − β)·(mean of each column of s)
    v = outer(r, c) / mean(r)

The update u is clipped so that its root mean square (RMS) is at most d:

    u = g / √v
    û = u / max(1, RMS(u) / d)
"""

from collections.abc import Callable
from functools import cache

from impl.engine import Rule
from impl.engine.ops import X, like, maximum, power, raised_to, select, sqrt, square, square_over
from impl.engine.stages import Reduced, StagedRule, Total, mean, stage
from impl.rules.averages import blend, lerp

_WEIGHTS, _UPDATES = mean("weights"), mean("updates")
_ROW_SQUARES, _COLUMN_SQUARES = mean("row_squares", axis=-1), mean("column_squares", axis=-2)


def _coefficients(
    lr: float, decay: float, t: float, weight_decay: float = 0.0, **others: float
) -> dict[str, float]:
    mix, most = power(t, decay), 1 / sqrt(t)
    rate = select(most < lr, most, lr)
    return dict(others, rate=rate, shrink=1 - lr * weight_decay, keep=1 - mix, mix=mix)


def _sizing(larger: Callable[[X, X], X]) -> Callable[..., X]:
    def change(g: X, v: X, weights: X, updates: X, rate: X, epsilon2: X, limit: X) -> X:
        """``weights`` and ``updates`` are the means of w² and of u²."""
        size = rate * larger(epsilon2, sqrt(weights))
        return size / larger(like(limit, 1), sqrt(updates) / limit) * (g / sqrt(v))

    return change


#: torch's maximum ignores a NaN, and Keras's propagates it.
_lenient_change, _strict_change = _sizing(raised_to), _sizing(maximum)


# torch's.


def _floored(v: X, epsilon1: X) -> X:
    return maximum(v, epsilon1 * epsilon1)


def _floored_product(rows: X, columns: X, rows_mean: X, epsilon1: X) -> X:
    # The division is then made once for each row, and not for each element.
    scale = like(epsilon1, 1) / maximum(rows_mean, epsilon1)
    return _floored(rows * columns * scale, epsilon1)


@stage(_ROW_SQUARES, _COLUMN_SQUARES, _WEIGHTS)
def _squares(w: X, g: X, /) -> tuple[X, ...]:
    return g * g, g * g, w * w


@stage("rows", mean("rows_mean", axis=-2))
def _lerp_rows(rows: X, row_squares: X, /, keep: X, mix: X) -> tuple[X, X]:
    rows = lerp(rows, row_squares, keep, mix)
    return rows, rows


@stage("columns")
def _lerp_columns(columns: X, column_squares: X, /, keep: X, mix: X) -> tuple[X]:
    return (lerp(columns, column_squares, keep, mix),)


@stage(_UPDATES)
def _floored_updates(g: X, rows: X, columns: X, rows_mean: X, /, epsilon1: X) -> tuple[X]:
    return (square_over(g, _floored_product(rows, columns, rows_mean, epsilon1)),)


@stage("w")
def _floored_matrix(
    w: X,
    g: X,
    rows: X,
    columns: X,
    rows_mean: X,
    weights: X,
    updates: X,
    /,
    rate: X,
    shrink: X,
    epsilon1: X,
    epsilon2: X,
    limit: X,
) -> tuple[X]:
    """In torch, s is g². Where they are divisors, mean(r) and √v are raised to at least ε₁.

    The step size α uses the weights from before the weight decay λ:

        α = min(lr, 1 / √t)·max(ε₂, RMS(w))
        w ← (1 − lr·λ)·w − α·û
    """
    v = _floored_product(rows, columns, rows_mean, epsilon1)
    return (shrink * w - _lenient_change(g, v, weights, updates, rate, epsilon2, limit),)


@stage("v", _WEIGHTS, _UPDATES)
def _lerp_squares(w: X, g: X, v: X, /, keep: X, mix: X, epsilon1: X) -> tuple[X, ...]:
    v = lerp(v, g * g, keep, mix)
    return v, w * w, square_over(g, _floored(v, epsilon1))


@stage("w")
def _floored_vector(
    w: X,
    g: X,
    v: X,
    weights: X,
    updates: X,
    /,
    rate: X,
    shrink: X,
    epsilon1: X,
    epsilon2: X,
    limit: X,
) -> tuple[X]:
    """In torch, s is g². Where it is a divisor, √v is raised to at least ε₁.

    The step size α uses the weights from before the weight decay λ:

        α = min(lr, 1 / √t)·max(ε₂, RMS(w))
        w ← (1 − lr·λ)·w − α·û
    """
    v = _floored(v, epsilon1)
    return (shrink * w - _lenient_change(g, v, weights, updates, rate, epsilon2, limit),)


floored_matrix = StagedRule(
    _coefficients,
    {"rows": Reduced(-1, keeps=True), "columns": Reduced(-2, keeps=True)},
    _squares,
    _lerp_rows,
    _lerp_columns,
    _floored_updates,
    _floored_matrix,
)
floored_vector = StagedRule(_coefficients, {"v": None}, _lerp_squares, _floored_vector)


# Keras's.


@stage(_ROW_SQUARES, _COLUMN_SQUARES, _WEIGHTS)
def _padded_squares(w: X, g: X, /, epsilon1: X) -> tuple[X, ...]:
    padded = square(g) + epsilon1
    return padded, padded, w * w


@stage("rows", mean("rows_mean", axis=-2))
def _blend_rows(rows: X, row_squares: X, /, keep: X, mix: X) -> tuple[X, X]:
    rows = blend(rows, row_squares, keep, mix)
    return rows, rows


@stage("columns")
def _blend_columns(columns: X, column_squares: X, /, keep: X, mix: X) -> tuple[X]:
    return (blend(columns, column_squares, keep, mix),)


@stage("v", _UPDATES)
def _product(g: X, rows: X, columns: X, rows_mean: X, /) -> tuple[X, X]:
    v = rows / rows_mean * columns
    return v, square_over(g, v)


@stage("v", _WEIGHTS, _UPDATES)
def _blend_squares(w: X, g: X, v: X, /, keep: X, mix: X, epsilon1: X) -> tuple[X, ...]:
    v = blend(v, square(g) + epsilon1, keep, mix)
    return v, w * w, square_over(g, v)


@stage("w")
def _padded(
    w: X, g: X, v: X, weights: X, updates: X, /, rate: X, epsilon2: X, limit: X
) -> tuple[X]:
    """Keras adds ε₁ to the squared gradient.

    The step size α is relative to the size of the weights:

        s = g² + ε₁
        α = min(lr, 1 / √t)·max(ε₂, RMS(w))
        w ← w − α·û
    """
    return (w - _strict_change(g, v, weights, updates, rate, epsilon2, limit),)


#: Keras stores the whole of v as well, so it saves no memory.
padded_matrix = StagedRule(
    _coefficients,
    {"rows": Reduced(-1), "columns": Reduced(-2), "v": None},
    _padded_squares,
    _blend_rows,
    _blend_columns,
    _product,
    _padded,
)
padded_vector = StagedRule(_coefficients, {"v": None}, _blend_squares, _padded)


# Hugging Face's. Its averages are Keras's, but it does not store the whole of v.


def _uncapped(decay: float, t: float, beta1: float, **others: float) -> dict[str, float]:
    mix = power(t, decay)
    return dict(others, keep=1 - mix, mix=mix, keep1=beta1, mix1=1 - beta1)


def _factored_update(g: X, rows: X, columns: X, rows_mean: X) -> X:
    """Each factor has its own root: v would underflow where a row and a column of zeros meet."""
    return g / (sqrt(rows / rows_mean) * sqrt(columns))


@stage(_UPDATES)
def _padded_updates(g: X, rows: X, columns: X, rows_mean: X, /) -> tuple[X]:
    return (square(_factored_update(g, rows, columns, rows_mean)),)


@stage("rms", Total("rate"), Total("size"))
def _step_size(weights: X, updates: X, /, lr: X, scales: X, epsilon2: X, limit: X) -> tuple[X, ...]:
    """RMS(w), α, and the factor that turns u into α·û."""
    rms = sqrt(weights)
    rate = lr * raised_to(epsilon2, rms) if scales else lr
    return rms, rate, rate / maximum(like(limit, 1), sqrt(updates) / limit)


def _descended(w: X, change: X, rate: X, weight_decay: X) -> X:
    return (w - weight_decay * rate * w if weight_decay else w) - change


@stage("w")
def _plain_vector(w: X, g: X, v: X, rate: X, size: X, /, weight_decay: X) -> tuple[X]:
    return (_descended(w, g / sqrt(v) * size, rate, weight_decay),)


@stage("w")
def _plain_matrix(
    w: X, g: X, rows: X, columns: X, rows_mean: X, rate: X, size: X, /, weight_decay: X
) -> tuple[X]:
    change = _factored_update(g, rows, columns, rows_mean) * size
    return (_descended(w, change, rate, weight_decay),)


@stage("w", "m")
def _averaged_vector(
    w: X, g: X, v: X, m: X, rate: X, size: X, /, weight_decay: X, keep1: X, mix1: X
) -> tuple[X, X]:
    m = blend(m, g / sqrt(v) * size, keep1, mix1)
    return _descended(w, m, rate, weight_decay), m


@stage("w", "m")
def _averaged_matrix(
    w: X,
    g: X,
    rows: X,
    columns: X,
    m: X,
    rows_mean: X,
    rate: X,
    size: X,
    /,
    weight_decay: X,
    keep1: X,
    mix1: X,
) -> tuple[X, X]:
    m = blend(m, _factored_update(g, rows, columns, rows_mean) * size, keep1, mix1)
    return _descended(w, m, rate, weight_decay), m


_UNCAPPED = """Hugging Face adds ε₁ to the squared gradient, and averages the steps in m.

The weight decay λ is scaled by the same step size α:

    s = g² + ε₁
    α = lr·max(ε₂, RMS(w))
    m ← β₁·m + (1 − β₁)·α·û
    w ← w − α·λ·w − m

Without `scale_parameter`, α is lr. Without `beta1`, m is α·û.
"""


@cache
def with_momentum(is_factored: bool, has_momentum: bool) -> Rule:
    """Hugging Face's rule. Its slots are RMS(w), v or its two factors, and any momentum."""
    slots: dict[str, Reduced | None] = {"rms": Reduced(None)}
    if is_factored:
        slots |= {"rows": Reduced(-1), "columns": Reduced(-2)}
        measures = [_padded_squares, _blend_rows, _blend_columns, _padded_updates]
        last = _averaged_matrix if has_momentum else _plain_matrix
    else:
        slots["v"] = None
        measures = [_blend_squares]
        last = _averaged_vector if has_momentum else _plain_vector
    if has_momentum:
        slots["m"] = None
    rule = StagedRule(_uncapped, slots, *measures, _step_size, last)
    rule.__doc__ = rule.update.__doc__ = _UNCAPPED
    return rule
