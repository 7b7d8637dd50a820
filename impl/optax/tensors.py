"""The transformations in which an element's update depends on the rest of its array."""

import math
from collections.abc import Callable
from functools import reduce
from typing import Any

import numpy as np
import optree
from numpy.typing import DTypeLike

from impl.arguments import number, one_of
from impl.engine.ops import single
from impl.engine.pure import compiled_squared_norm
from impl.operands import Array
from impl.optax import states as s
from impl.optax.base import (
    EmptyState,
    State,
    Tree,
    each,
    flattened,
    init_empty_state,
    on_arrays,
    require_shape,
    required,
    zeros,
)
from impl.optax.base import GradientTransformationExtraArgs as Transformation
from impl.optax.counts import ZERO, safe_increment
from impl.optax.scaling import scale_by_state
from impl.rules import modifiers
from impl.rules.averages import blend


def squared_norm(arrays: list[Array]) -> float:
    """The squared L2 norm of all of the arrays together. It overflows as their dtype does."""
    total = compiled_squared_norm(arrays)
    if total is not None:
        return total
    with np.errstate(all="ignore"):
        return float(modifiers.squared_norm(arrays))


def norm(x: Array) -> float:
    # XLA does not square a single number, so that one's norm cannot overflow.
    return abs(float(x.item())) if x.size == 1 else math.sqrt(squared_norm([x]))


def root_mean_square(x: Array) -> float:
    return norm(x) / math.sqrt(x.size) if x.size else math.nan


def several(
    count: int, function: Callable[..., tuple[Any, ...]], tree: Tree, *others: Tree
) -> list[Tree]:
    """Like `each`, for a function that returns ``count`` results. Returns one tree for each."""
    arrays, structure = optree.tree_flatten(tree)
    rows = [*map(function, arrays, *map(structure.flatten_up_to, others))]
    return [structure.unflatten([row[k] for row in rows]) for k in range(count)]


def _by_a_factor(factor: Callable[[Array, Array], float]) -> Transformation:
    """``factor`` is given an update and its parameter."""

    @np.errstate(all="ignore")
    def update(updates: Tree, state: State, params: Tree = None, **_: object) -> tuple[Tree, State]:
        arrays, structure = flattened(updates)
        weights = map(np.asarray, structure.flatten_up_to(required(params)))
        scaled = []
        for u, w in zip(arrays, weights, strict=True):
            require_shape(u, "an update", w, "its parameter")
            kind = np.promote_types(u.dtype, w.dtype).type
            scaled.append(np.asarray(u * kind(factor(u, w))))
        return structure.unflatten(scaled), state

    return Transformation(init_empty_state, update)


def scale_by_param_block_norm(min_scale: float = 1e-3) -> Transformation:
    """u ← u·max(‖w‖, min_scale)"""
    return _by_a_factor(lambda u, w: max(norm(w), min_scale))


def scale_by_param_block_rms(min_scale: float = 1e-3) -> Transformation:
    """u ← u·max(RMS(w), min_scale)"""
    return _by_a_factor(lambda u, w: max(root_mean_square(w), min_scale))


def scale_by_trust_ratio(
    min_norm: float = 0.0, trust_coefficient: float = 1.0, eps: float = 0.0
) -> Transformation:
    """u ← u·trust_coefficient·‖w‖ / (‖u‖ + eps), or u if either norm is 0."""
    least, eps = number("min_norm", min_norm), number("eps", eps)
    trust = number("trust_coefficient", trust_coefficient)

    def ratio(u: Array, w: Array) -> float:
        weight, size = max(norm(w), least), max(norm(u), least)
        return 1 if weight == 0 or size == 0 else trust * weight / np.float64(size + eps)

    return _by_a_factor(ratio)


def scale_by_polyak(
    f_min: float = 0.0, max_learning_rate: float = 1.0, eps: float = 0.0, variant: str = "sps"
) -> Transformation:
    """u ← u·min((value − f_min) / (‖u‖² + eps), max_learning_rate), where ``update`` is given the
    loss as ``value``. The variant "sps+" takes no step at a loss below ``f_min``."""
    scaled = scale_by_state().update

    def update(
        updates: Tree, state: EmptyState, params: Tree = None, *, value: float, **_: object
    ) -> tuple[Tree, State]:
        one_of("variant", variant, ("sps", "sps+"))
        arrays, _structure = flattened(updates)
        squares, gap = squared_norm(arrays) + eps, number("value", value) - f_min
        if variant == "sps+":
            gap = max(gap, 0)
        # optax's limit is float64's epsilon, whatever the dtype.
        is_flat = squares <= math.ulp(1.0)
        size = 0 if is_flat else np.minimum(gap / squares, max_learning_rate)
        return scaled(updates, size)[0], state

    return Transformation(init_empty_state, update)


def _forgetting(step: s.Count, exponent: float) -> np.float32:
    """1 − (t + 1)^−exponent. optax works it out in float32, whatever the parameters' dtype."""
    return 1 - np.float32(np.float64(step + 1) ** -single(exponent))


def scale_by_factored_rms(
    factored: bool = True,
    decay_rate: float = 0.8,
    step_offset: int = 0,
    min_dim_size_to_factor: int = 128,
    epsilon: float = 1e-30,
    decay_rate_fn: Callable[[s.Count, float], Any] = _forgetting,
) -> Transformation:
    """Adafactor's: u ← u / √v, where v averages u² + epsilon. If an array's two longest axes have
    ``min_dim_size_to_factor`` elements, only the means along each of those are kept."""
    decay_rate, epsilon = number("decay_rate", decay_rate), number("epsilon", epsilon)

    def axes_of(x: Array) -> tuple[int, int] | None:
        """The longest, and then the second longest."""
        order = np.argsort(x.shape)
        if not factored or x.ndim < 2 or x.shape[order[-2]] < min_dim_size_to_factor:
            return None
        return int(order[-1]), int(order[-2])

    def start(w: Array) -> tuple[Array, ...]:
        w = np.asarray(w)
        axes, unused = axes_of(w), (1,)
        if axes:
            shapes = [*(np.delete(w.shape, axis) for axis in axes), unused]
        else:
            shapes = [unused, unused, w.shape]
        return tuple(np.zeros(shape, w.dtype) for shape in shapes)

    def update(updates: Tree, state: s.FactoredState, params: Tree) -> tuple[Tree, State]:
        keep = decay_rate_fn(state.count - step_offset, decay_rate)
        keep, mix = float(keep), float(1 - keep)

        def one(g: Array, w: Array, rows: Array, columns: Array, v: Array) -> tuple[Array, ...]:
            require_shape(g, "a gradient", w := np.asarray(w), "its parameter")
            squares, axes = g * g + epsilon, axes_of(w)
            if not axes:
                v = np.asarray(blend(v, squares, keep, mix), w.dtype)
                return g / np.sqrt(v), rows, columns, v
            longest, second = axes
            rows = np.asarray(blend(rows, squares.mean(longest), keep, mix), w.dtype)
            columns = np.asarray(blend(columns, squares.mean(second), keep, mix), w.dtype)
            by_row = np.expand_dims(rows, longest)
            by_row = by_row / by_row.mean(second, keepdims=True)
            u = g * by_row**-0.5 * np.expand_dims(columns, second) ** -0.5
            return u, rows, columns, v

        updates, *slots = several(4, one, updates, required(params), *state[1:])
        return updates, s.FactoredState(safe_increment(state.count), *slots)

    return on_arrays(lambda params: s.FactoredState(ZERO, *several(3, start, params)), update)


def scale_by_sm3(b1: float = 0.9, b2: float = 1.0, eps: float = 1e-8) -> Transformation:
    """Adagrad with momentum, which keeps only the largest sum along each axis, and takes the least
    of those for an element. Anil et al., "Memory-Efficient Adaptive Optimization", 2019."""
    b1, b2, eps = number("b1", b1), number("b2", b2), number("eps", eps)

    def others(x: Array, axis: int) -> tuple[int, ...]:
        return tuple(k for k in range(x.ndim) if k != axis)

    def one(g: Array, largest: list[Array], nu: Array) -> tuple[Array, list[Array]]:
        require_shape(g, "a gradient", nu, "its nu")
        if not g.ndim:
            raise IndexError("SM3 keeps a vector for each axis, so a parameter cannot be a scalar")
        spread = [np.expand_dims(x, others(g, axis)) for axis, x in enumerate(largest)]
        sums = blend(reduce(np.minimum, spread), g * g, b2, 1 - b2 if b2 != 1 else 1)
        scaled = g * np.where(sums > 0, 1 / np.sqrt(sums + eps), 0)
        return blend(nu, scaled, b1, 1 - b1), [sums.max(others(g, k)) for k in range(g.ndim)]

    def init(params: Tree) -> s.ScaleBySM3State:
        vectors = each(lambda w: [np.zeros(n, w.dtype) for n in w.shape], each(np.asarray, params))
        return s.ScaleBySM3State(vectors, zeros(params))

    def update(updates: Tree, state: s.ScaleBySM3State, _: Tree) -> tuple[Tree, State]:
        nu, mu = several(2, one, updates, state.mu, state.nu)
        return each(np.copy, nu), s.ScaleBySM3State(mu, nu)

    return on_arrays(init, update)


def scale_by_novograd(
    b1: float = 0.9,
    b2: float = 0.25,
    eps: float = 1e-8,
    eps_root: float = 0.0,
    weight_decay: float = 0.0,
    mu_dtype: DTypeLike | None = None,
) -> Transformation:
    """nu averages ‖u‖², from the first one;  mu ← b1·mu + u / (√(nu + eps_root) + eps) + decay·w.

    Ginsburg et al., "Stochastic Gradient Methods with Layer-wise Adaptive Moments", 2019.
    """
    b1, b2, decay = number("b1", b1), number("b2", b2), number("weight_decay", weight_decay)
    eps, eps_root = number("eps", eps), number("eps_root", eps_root)

    def init(params: Tree) -> s.ScaleByNovogradState:
        norms = each(lambda w: np.zeros((), np.asarray(w).dtype), params)
        return s.ScaleByNovogradState(ZERO, zeros(params, mu_dtype), norms)

    def update(updates: Tree, state: s.ScaleByNovogradState, params: Tree) -> tuple[Tree, State]:
        def one(g: Array, w: Array, mu: Array, nu: Array) -> tuple[Array, Array]:
            require_shape(g, "a gradient", mu, "its mu")
            squares = g.dtype.type(squared_norm([g]))
            nu = blend(nu, squares, b2, 1 - b2) if state.count else squares
            step = g / (np.sqrt(nu + eps_root) + eps) + decay * w
            return np.asarray(mu.dtype.type(b1) * mu + step, mu.dtype), np.asarray(nu)

        mu, nu = several(2, one, updates, required(params), state.mu, state.nu)
        return each(np.copy, mu), s.ScaleByNovogradState(safe_increment(state.count), mu, nu)

    return on_arrays(init, update)
