"""Muon."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from math import prod
from typing import Any, NamedTuple

import numpy as np
import optree
from numpy.typing import DTypeLike

from impl.arguments import number, one_of, require
from impl.operands import Array
from impl.optax.adams import adamw
from impl.optax.base import GradientTransformationExtraArgs as Transformation
from impl.optax.base import (
    Mask,
    ScalarOrSchedule,
    State,
    Tree,
    each,
    on_arrays,
    stateless,
    zeros,
)
from impl.optax.counts import ZERO, Decay, safe_increment
from impl.optax.dialect import CONTRIB
from impl.optax.fusing import chain
from impl.optax.masking import made_for, partition
from impl.optax.scaling import add_decayed_weights, ema, scale_by_learning_rate
from impl.optax.states import EmaState, MuonState
from impl.records import Record, Role, Slot, Traits, algorithms
from impl.rules import muon as rules
from impl.rules.adam_variants import looking_ahead
from impl.rules.averages import blend

_STANDARD = (3.4445, -4.775, 2.0315)
#: The second has a row for each step. Ahn et al., "Dion", 2025.
_PRESETS = {
    "standard": _STANDARD,
    "dion": [
        (4.0848, -6.8946, 2.927),
        (3.9505, -6.3029, 2.6377),
        (3.7418, -5.5913, 2.3037),
        (2.8769, -3.1427, 1.2046),
        (2.8366, -3.0525, 1.2012),
    ],
}
#: What a wide matrix is divided by, so that none of its singular values is above 1.
_BOUNDS: dict[str, Callable[[Array, float], Any]] = {
    "frobenius": lambda x, eps: np.linalg.norm(x) + eps,
    "spectral": lambda x, eps: (np.linalg.norm(x, 2) if np.isfinite(x).all() else np.nan) + eps,
    "aol": lambda x, _: np.sqrt(np.maximum(np.abs(x @ x.T).sum(1, keepdims=True), 1e-8)),
    "schatten": lambda x, _: np.sqrt(np.maximum(np.linalg.norm(x @ x.T), 1e-8)),
}


class MuonDimensionNumbers(NamedTuple):
    """Says which axes of a parameter form the rows of a matrix, and which form its columns. Any
    other axes are batch axes."""

    reduction_axis: Sequence[int] | int = 0
    output_axis: Sequence[int] | int = 1


def _axes(x: Array, numbers: MuonDimensionNumbers) -> list[list[int]]:
    """The batch axes, the row axes and the column axes."""
    require(x.ndim >= 2, "a Muon parameter's shape", x.shape, "at least two-dimensional")
    rows, columns = ([int(k) % x.ndim for k in np.ravel(axes)] for axes in numbers)
    require(not {*rows} & {*columns}, "MuonDimensionNumbers", numbers, "distinct axes")
    return [[k for k in range(x.ndim) if k not in rows + columns], rows, columns]


def _lengths(x: Array, numbers: MuonDimensionNumbers) -> list[int]:
    return [prod(x.shape[k] for k in axes) for axes in _axes(x, numbers)]


def _numbers_of(params: Tree, given: Mask) -> Tree:
    """Each parameter's dimension numbers, or None for one that is left to AdamW."""

    def is_leaf(x: object) -> bool:
        return x is None or isinstance(x, MuonDimensionNumbers)

    if given is None:
        return each(lambda w: MuonDimensionNumbers() if np.ndim(w) == 2 else None, params)
    return optree.tree_map(
        lambda numbers, branch: each(lambda _: numbers, branch),
        made_for(params, given),
        params,
        is_leaf=is_leaf,
    )


def scale_by_muon(
    ns_coeffs: Any = _STANDARD,
    ns_steps: int = 5,
    beta: float = 0.95,
    eps: float = 1e-8,
    mu_dtype: DTypeLike | None = None,
    *,
    nesterov: bool = True,
    adaptive: bool = False,
    preconditioning: str = "frobenius",
    weight_dimension_numbers: Mask = None,
) -> Transformation:
    """Momentum with Adam's bias correction, made nearly orthogonal in the parameter's own dtype."""
    decay, eps = Decay("beta", beta), number("eps", eps)
    average = ema(beta, debias=False, accumulator_dtype=mu_dtype)

    def init(params: Tree) -> MuonState:
        is_single = all(np.asarray(w).itemsize < 8 for w in optree.tree_leaves(params))
        rows = np.array(ns_coeffs, np.float32 if is_single else np.float64)
        fits = rows.shape == (3,) or (rows.shape[1:] == (3,) and len(rows) <= ns_steps)
        require(fits, "ns_coeffs", ns_coeffs, "three numbers, or at most ns_steps rows of three")
        return MuonState(ZERO, zeros(params, mu_dtype), rows)

    def orthogonal(x: Array, coefficients: Array) -> Array:
        if x.shape[0] > x.shape[1]:
            return orthogonal(x.T, coefficients).T
        x = np.asarray(x / _BOUNDS[preconditioning](x, eps))
        for a, b, c in np.atleast_2d(coefficients).astype(x.dtype):
            x = rules.orthogonal(x, a, b, c, ns_steps if coefficients.ndim == 1 else 1, np.asarray)
        return x

    def update(updates: Tree, state: MuonState, _: Tree) -> tuple[Tree, State]:
        one_of("preconditioning", preconditioning, list(_BOUNDS))
        means, (count, mu) = average.update(updates, EmaState(state.count, state.mu))
        is_single = state.ns_coeffs.itemsize < 8
        power, next_power = (decay.power(t, is_single) for t in (count, safe_increment(count)))
        old, new = looking_ahead(decay.value, power, next_power, nesterov).values()

        def one(g: Array, m: Array, numbers: MuonDimensionNumbers | None) -> Array:
            ahead = blend(m, g, old, new) / (1 - power)
            if g.ndim == 2 or numbers is None:
                require(g.ndim == 2, "a Muon parameter's shape", g.shape, "two-dimensional")
                numbers = MuonDimensionNumbers()
            order = [k for axes in _axes(g, numbers) for k in axes]
            turned = ahead.transpose(order)
            matrices = [
                orthogonal(x, state.ns_coeffs) for x in turned.reshape(_lengths(g, numbers))
            ]
            u: Array = np.reshape(matrices, turned.shape).transpose(np.argsort(order))
            return u * float(np.sum(ahead * u)) if adaptive else u

        numbers = _numbers_of(updates, weight_dimension_numbers)
        return each(one, updates, means, numbers), MuonState(count, mu, state.ns_coeffs)

    return on_arrays(init, update)


def _scale_by_shape(given: Mask, rms: float | None) -> Transformation:
    def scaled(u: Array, numbers: MuonDimensionNumbers) -> Array:
        _, inputs, outputs = _lengths(u, numbers)
        if rms is None:
            return rules.aspect_scale(outputs, inputs) * u
        return rules.adam_scale(outputs, inputs, rms) * u

    return stateless(lambda updates, _: each(scaled, updates, _numbers_of(updates, given)))


@Record(
    CONTRIB,
    algorithms.MUON,
    arguments={
        "beta": Role.MOMENTUM,
        "ns_coeffs[0]": Role.NEWTON_SCHULZ_A,
        "ns_coeffs[1]": Role.NEWTON_SCHULZ_B,
        "ns_coeffs[2]": Role.NEWTON_SCHULZ_C,
        "ns_steps": Role.NEWTON_SCHULZ_STEPS,
        "consistent_rms": Role.UPDATE_RMS,
    },
    slots={"mu": Slot.FIRST_MOMENT},
    traits=Traits(rows_are_inputs=True),
)
def muon(
    learning_rate: ScalarOrSchedule,
    ns_coeffs: Any = _STANDARD,
    ns_steps: int = 5,
    beta: float = 0.95,
    eps: float = 1e-8,
    weight_decay: float = 0.0,
    weight_decay_mask: Mask = None,
    mu_dtype: DTypeLike | None = None,
    *,
    nesterov: bool = True,
    adaptive: bool = False,
    preconditioning: str = "frobenius",
    adam_b1: float = 0.9,
    adam_b2: float = 0.999,
    adam_eps_root: float = 0.0,
    adam_weight_decay: float = 0.0,
    adam_learning_rate: ScalarOrSchedule | None = None,
    muon_weight_dimension_numbers: Mask = None,
    consistent_rms: float | None = None,
) -> Transformation:
    """Muon, which orthogonalizes the momentum of each weight matrix with Newton-Schulz iterations.
    Parameters that are not matrices are updated by `adamw`.

        d = √max(1, columns / rows)·orthogonalize(m̂)
        w ← w − lr·(d + weight_decay·w)

    Here m̂ is the bias-corrected momentum. In optax a matrix's rows are its inputs, so the ratio of
    columns to rows is the inverse of torch's.
    """
    if isinstance(ns_coeffs, str):
        one_of("ns_coeffs", ns_coeffs, list(_PRESETS))
        ns_coeffs = _PRESETS[ns_coeffs]
    given = muon_weight_dimension_numbers

    def labels(params: Tree) -> Tree:
        return each(
            lambda _, numbers: "adam" if numbers is None else "muon",
            params,
            _numbers_of(params, given),
        )

    matrices = chain(
        scale_by_muon(
            ns_coeffs,
            ns_steps,
            beta,
            eps,
            mu_dtype,
            nesterov=nesterov,
            adaptive=adaptive,
            preconditioning=preconditioning,
            weight_dimension_numbers=given,
        ),
        _scale_by_shape(given, consistent_rms),
        add_decayed_weights(weight_decay, weight_decay_mask),
        scale_by_learning_rate(learning_rate),
    )
    rate = learning_rate if adam_learning_rate is None else adam_learning_rate
    rest = adamw(
        rate, adam_b1, adam_b2, eps, adam_eps_root, mu_dtype, adam_weight_decay, nesterov=nesterov
    )
    return partition({"muon": matrices, "adam": rest}, labels)
