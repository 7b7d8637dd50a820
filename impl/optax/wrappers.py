"""Transformations that decide when another runs, and with which hyperparameters."""

from __future__ import annotations

import inspect
from collections.abc import Callable, Iterable
from functools import wraps
from typing import Any

import numpy as np
from numpy.typing import DTypeLike

from impl.operands import Array, DType
from impl.optax import states as s
from impl.optax.base import (
    GradientTransformation,
    Schedule,
    State,
    Tree,
    each,
    flattened,
    leaves,
    require_shape,
    with_extra_args_support,
    zeros,
)
from impl.optax.base import GradientTransformationExtraArgs as Transformation
from impl.optax.counts import ZERO, safe_increment
from impl.optax.dialect import OPTIMIZERS
from impl.records import Algorithm, Record, Takes
from impl.rules import modifiers

#: Takes the updates, the inner optimizer's step count and the parameters.
ShouldSkip = Callable[[Tree, s.Count, Tree], tuple[np.bool_, Tree]]


def _not_finite(updates: Tree) -> int:
    """The number of elements that are NaN or Inf."""
    arrays, _ = flattened(updates)
    return sum([x.size - int(np.count_nonzero(np.isfinite(x))) for x in arrays])


@Record(
    OPTIMIZERS,
    Algorithm("apply_if_finite", "Composition", elementwise=False),
    takes=Takes(optimizer=True),
)
def apply_if_finite(inner: GradientTransformation, max_consecutive_errors: int) -> Transformation:
    """Skips a step whose gradients contain NaN or Inf: the updates are 0, and ``inner`` is not
    called. After more than ``max_consecutive_errors`` such steps in a row, it stops skipping."""
    inner = with_extra_args_support(inner)

    def update(
        updates: Tree, state: s.ApplyIfFiniteState, params: Tree = None, **extra_args: object
    ) -> tuple[Tree, State]:
        is_finite, own = np.bool_(not _not_finite(updates)), state.inner_state
        in_a_row = ZERO if is_finite else safe_increment(state.notfinite_count)
        total = state.total_notfinite if is_finite else safe_increment(state.total_notfinite)
        if is_finite or in_a_row > max_consecutive_errors:
            updates, own = inner.update(updates, own, params, **extra_args)
        else:
            updates = zeros(updates)
        return updates, s.ApplyIfFiniteState(in_a_row, is_finite, total, own)

    return Transformation(
        lambda params: s.ApplyIfFiniteState(ZERO, np.True_, ZERO, inner.init(params)), update
    )


def skip_not_finite(updates: Tree, gradient_step: s.Count, params: Tree) -> tuple[np.bool_, Tree]:
    """A ``should_skip_update_fn`` for `MultiSteps`, which skips gradients with NaN or Inf."""
    kind = np.int64 if np.float64 in dtypes_of(updates) else np.int32
    count = kind(_not_finite(updates))
    return count > 0, {"should_skip": count > 0, "num_not_finite": count}


@np.errstate(all="ignore")
def skip_large_updates(
    updates: Tree, gradient_step: s.Count, params: Tree, max_squared_norm: float
) -> tuple[np.bool_, Tree]:
    """A ``should_skip_update_fn`` for `MultiSteps`, which skips gradients whose squared norm is too
    large or NaN. Bind ``max_squared_norm`` with ``functools.partial``."""
    squares = modifiers.squared_norm(leaves(updates))
    skips = ~(squares < max_squared_norm)
    return skips, {"should_skip": skips, "norm_squared": squares}


@Record(
    OPTIMIZERS,
    Algorithm("MultiSteps", "Composition", elementwise=False),
    takes=Takes(optimizer=True),
)
class MultiSteps:
    """Gradient accumulation: ``opt`` takes one step on the mean of every ``every_k_schedule``
    gradients, and the updates in between are 0.

    As in optax, the mean is kept in float32 by default, even for float64 gradients.
    """

    def __init__(
        self,
        opt: GradientTransformation,
        every_k_schedule: int | Schedule,
        use_grad_mean: bool = True,
        should_skip_update_fn: ShouldSkip | None = None,
        accumulator_dtype: DTypeLike = np.float32,
    ) -> None:
        self.inner_opt = with_extra_args_support(opt)
        self._every, self._takes_mean = every_k_schedule, use_grad_mean
        self._should_skip = should_skip_update_fn or (lambda *_: (np.False_, ()))
        self._dtype = accumulator_dtype

    def init(self, params: Tree) -> s.MultiStepsState:
        _, skip_state = self._should_skip(zeros(params), ZERO, params)
        inner, gathered = self.inner_opt.init(params), zeros(params, self._dtype)
        return s.MultiStepsState(ZERO, ZERO, inner, gathered, skip_state)

    @np.errstate(all="ignore")
    def update(
        self, updates: Tree, state: s.MultiStepsState, params: Tree = None, **extra_args: object
    ) -> tuple[Tree, State]:
        skips, skip_state = self._should_skip(updates, state.gradient_step, params)
        if skips:
            return zeros(updates), state._replace(skip_state=skip_state)

        gradients, structure = flattened(updates)
        totals, given, count = [], [], int(state.mini_step) + 1
        for g, old in zip(gradients, structure.flatten_up_to(state.acc_grads), strict=True):
            require_shape(g, "a gradient", old, "its acc_grads")
            total = old + (g - old) / count if self._takes_mean else g + old
            totals.append(total)
            given.append(np.asarray(total, g.dtype))
        updates, inner = self.inner_opt.update(
            structure.unflatten(given), state.inner_opt_state, params, **extra_args
        )
        every = self._every(state.gradient_step) if callable(self._every) else self._every
        mini_step = np.int32(safe_increment(state.mini_step) % every)
        # As in optax, values are cleared by multiplying them by 0, so a NaN stays NaN.
        if state.mini_step == every - 1:
            steps, totals = safe_increment(state.gradient_step), [0 * x for x in totals]
        else:
            steps, inner = state.gradient_step, state.inner_opt_state
            updates = each(lambda x: np.asarray(0 * x), updates)
        kept = structure.unflatten([np.asarray(x, self._dtype) for x in totals])
        return updates, s.MultiStepsState(mini_step, steps, inner, kept, skip_state)

    def has_updated(self, state: s.MultiStepsState) -> np.bool_:
        """Whether the last call was a step of ``opt``."""
        return np.logical_and(state.mini_step == 0, state.gradient_step > 0)  # type: ignore[no-any-return]

    def gradient_transformation(self) -> GradientTransformation:
        return GradientTransformation(self.init, self.update)


def dtypes_of(tree: Tree) -> list[DType]:
    """The distinct dtypes of a tree's arrays, the narrowest first."""
    return sorted({np.asarray(x).dtype for x in leaves(tree)}, key=lambda dtype: dtype.itemsize)


@Record(
    OPTIMIZERS,
    Algorithm("inject_hyperparams", "Composition", elementwise=False),
    takes=Takes(optimizer=True),
)
def inject_hyperparams(
    inner_factory: Callable[..., GradientTransformation],
    static_args: str | Iterable[str] = (),
    hyperparam_dtype: DTypeLike | None = None,
) -> Callable[..., Transformation]:
    """Wraps a function such as `adamw` so that its numeric hyperparameters are kept in
    ``state.hyperparams``, where you can read and change them between steps.

    Any of them may be a schedule. List other functions, such as a mask, in ``static_args``.
    """
    static = {static_args} if isinstance(static_args, str) else set(static_args)
    signature = inspect.signature(inner_factory)
    if unknown := static - signature.parameters.keys():
        raise ValueError(f"static_args has {sorted(unknown)}, which the function does not take")

    @wraps(inner_factory)
    def injected(*args: object, **kwargs: object) -> Transformation:
        bound = signature.bind(*args, **kwargs)
        bound.apply_defaults()
        given = bound.arguments
        free = {k: x for k, x in given.items() if k not in static and not isinstance(x, bool)}
        schedules = {k: x for k, x in free.items() if callable(x)}
        numbers = {k: x for k, x in free.items() if _is_number(x)}

        def dtype_for(params: Tree) -> DTypeLike:
            return hyperparam_dtype or (dtypes_of(params) or [np.dtype(np.float32)])[-1]

        def scheduled(counts: dict[str, Any], dtype: DTypeLike) -> dict[str, Array]:
            arrays = {}
            for name, schedule in schedules.items():
                value = schedule(counts[name].count)
                # JAX converts only what has no dtype yet, and a warm-up's is float32.
                arrays[name] = _as_hyperparameter(
                    value, np.float32 if type(value) is np.float32 else dtype
                )
            return arrays

        def init(params: Tree) -> State:
            counts = dict.fromkeys(schedules, s.WrappedScheduleState(ZERO))
            dtype = dtype_for(params)
            values = {k: _as_hyperparameter(x, dtype) for k, x in numbers.items()}
            values |= scheduled(counts, dtype)
            inner = inner_factory(**given | values).init(params)
            return s.InjectStatefulHyperparamsState(ZERO, values, counts, inner)

        def update(
            updates: Tree, state: State, params: Tree = None, **extra_args: object
        ) -> tuple[Tree, State]:
            counts = state.hyperparams_states
            dtype = dtype_for(updates if params is None else params)
            # An array keeps its dtype. Anything else is a number that the user has set.
            values = {
                k: x if type(x) is np.ndarray else _as_hyperparameter(x, dtype)
                for k, x in state.hyperparams.items()
            }
            values |= scheduled(counts, dtype)
            inner = with_extra_args_support(inner_factory(**given | values))
            updates, own = inner.update(updates, state.inner_state, params, **extra_args)
            count = safe_increment(state.count)
            counts = {k: s.WrappedScheduleState(safe_increment(x.count)) for k, x in counts.items()}
            return updates, s.InjectStatefulHyperparamsState(count, values, counts, own)

        return Transformation(init, update)

    return injected


def _is_number(value: object) -> bool:
    """As in optax, a NumPy scalar does not count as a number unless it is also a ``float``."""
    is_array = hasattr(value, "__array__") and not isinstance(value, np.generic | type)
    return is_array or isinstance(value, int | float)


def _as_hyperparameter(value: object, dtype: DTypeLike) -> Array:
    return np.asarray(value, np.int32 if np.asarray(value).dtype.kind in "iu" else dtype)
