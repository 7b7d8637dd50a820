"""The transformations that bound the updates."""

from collections.abc import Sequence
from math import sqrt

import numpy as np

from impl.arguments import number
from impl.engine.pure import compiled_squared_norm
from impl.operands import Array
from impl.optax.base import GradientTransformationExtraArgs as Transformation
from impl.optax.base import (
    State,
    Tree,
    each,
    init_empty_state,
    leaves,
    required,
    stateless,
)
from impl.optax.fusing import Advanced, Piece
from impl.optax.scaling import constant
from impl.optax.tensors import root_mean_square
from impl.rules import modifiers

#: The least norm of a gradient that `adaptive_grad_clip` divides by.
_LEAST_NORM = 1e-6


def clip(max_delta: float) -> Transformation:
    """Clips each element to ±max_delta."""
    bound = number("max_delta", max_delta)
    return constant(modifiers.clipped(low=-bound, high=bound))


@np.errstate(all="ignore")
def global_norm(updates: Tree) -> Array:
    """The L2 norm of all of the arrays together."""
    return np.asarray(np.sqrt(modifiers.squared_norm(leaves(updates))))


def clip_by_global_norm(max_norm: float) -> Transformation:
    """u ← u·min(1, max_norm / the norm of all of the updates). torch adds 1e-6 to that norm."""
    bound = number("max_norm", max_norm)

    def advance(state: State, updates: list[Array], _: bool) -> Advanced:
        squares = compiled_squared_norm(updates)
        if squares is None or not bound:
            factor = modifiers.norm_limit(updates, bound)
        else:
            factor = modifiers.limit_of(sqrt(squares), bound)
        return ((modifiers.scaled, {"factor": factor}),), state

    return Transformation(init_empty_state, Piece(advance, reads_updates=True))


def clip_by_block_rms(threshold: float) -> Transformation:
    """Scales each array down so that its root mean square is at most the threshold."""
    bound = number("threshold", threshold)

    def clipped(u: Array) -> Array:
        result: Array = u / max(u.dtype.type(root_mean_square(u)) / bound, 1)
        return result

    return stateless(lambda updates, _: each(clipped, updates))


def _unit_norms(x: Array, axis: int | Sequence[int] | None) -> Array:
    """The norm of a vector, or the norm of each output unit of a dense or convolutional layer."""
    if axis is None and np.squeeze(x).ndim > 1:
        if x.ndim > 5:
            raise ValueError(f"an array of shape {x.shape} needs an axis to be clipped along")
        axis = 0 if x.ndim < 4 else range(x.ndim - 1)
    axes = tuple(axis) if isinstance(axis, Sequence) else axis
    norms: Array = np.sqrt(np.sum(x * x, axes, keepdims=True))
    return norms


def adaptive_grad_clip(
    clipping: float, eps: float = 1e-3, axis: int | Sequence[int] | None = None
) -> Transformation:
    """Clips each unit's gradient norm to ``clipping`` times the larger of its weight norm and
    ``eps``. Brock et al., "High-Performance Large-Scale Image Recognition", 2021."""
    clipping, eps = number("clipping", clipping), number("eps", eps)

    def clipped(u: Array, w: Array) -> Array:
        norms, most = _unit_norms(u, axis), clipping * np.maximum(_unit_norms(w, axis), eps)
        return np.where(norms < most, u, u * (most / np.maximum(norms, _LEAST_NORM)))

    return stateless(lambda updates, params: each(clipped, updates, required(params)))
