"""The element-wise transformations that keep no second moment."""

from collections.abc import Callable
from functools import partial

import numpy as np
from numpy.typing import DTypeLike

from impl.arguments import number, one_of
from impl.engine import Step
from impl.optax import states as s
from impl.optax.base import GradientTransformationExtraArgs as Transformation
from impl.optax.base import (
    Mask,
    ScalarOrSchedule,
    Schedule,
    State,
    Tree,
    each,
    filled,
    init_empty_state,
    on_arrays,
    zeros,
)
from impl.optax.counts import ZERO, Decay, safe_increment, value_at
from impl.optax.fusing import Advanced, Piece
from impl.optax.masking import masked
from impl.rules import descent, modifiers, sign
from impl.rules.averages import blend

#: The learning rate at which a rule gives its direction: see `impl.engine.rule.as_update`.
UPHILL = -1.0


def constant(step: Step, needs_params: bool = False) -> Transformation:
    """The same rules at every update, with no state."""
    piece = Piece(lambda state, updates, is_single: (step, state), needs_params=needs_params)
    return Transformation(init_empty_state, piece)


def uncounted(
    step: Step, kind: type[State], init: Callable[[Tree], State], **narrow: float
) -> Transformation:
    """A transformation with the same rules at every update, whose state has only their slots."""
    return Transformation(init, Piece(lambda *_: (step, kind), kind._fields, narrow=narrow))


def _scheduled(
    kind: type[State], step_at: Callable[[s.Count], Step], needs_params: bool = False
) -> Transformation:
    def advance(state: State, *_: object) -> Advanced:
        return step_at(state.count), kind(safe_increment(state.count))

    return Transformation(lambda _: kind(ZERO), Piece(advance, needs_params=needs_params))


def narrow(name: str, dtype: DTypeLike | None, decay: float) -> dict[str, float]:
    """For `Piece.narrow`: a slot that was given a dtype keeps it."""
    return {} if dtype is None else {name: decay}


def identity() -> Transformation:
    return constant(())


def scale(step_size: float) -> Transformation:
    """u ← step_size·u"""
    return constant(modifiers.scaled(factor=number("step_size", step_size)))


def scale_by_state() -> Transformation:
    """u ← state·u, for a caller that computes a new factor at every step. It is not in optax."""
    piece = Piece(lambda factor, *_: (modifiers.scaled(factor=float(factor)), factor))
    return Transformation(lambda _: 1.0, piece)


def scale_by_schedule(step_size_fn: Schedule) -> Transformation:
    """u ← step_size_fn(t)·u, where t counts from 0."""
    return _scheduled(
        s.ScaleByScheduleState,
        lambda count: modifiers.scaled(factor=value_at("step_size_fn", step_size_fn, count)),
    )


def scale_by_learning_rate(
    learning_rate: ScalarOrSchedule | None = None, *, flip_sign: bool = True
) -> Transformation:
    """u ← −learning_rate·u. None leaves the updates as they are, their sign too."""
    if learning_rate is None:
        return identity()
    direction = -1 if flip_sign else 1
    if callable(learning_rate):
        return scale_by_schedule(lambda t: direction * value_at("learning_rate", learning_rate, t))
    return scale(direction * number("learning_rate", learning_rate))


def add_decayed_weights(weight_decay: ScalarOrSchedule = 0.0, mask: Mask = None) -> Transformation:
    """u ← u + weight_decay·w, where the mask is true."""

    def step_at(count: s.Count) -> Step:
        return modifiers.coupled_decay(decay=value_at("weight_decay", weight_decay, count))

    if callable(weight_decay):
        decay = _scheduled(s.WeightDecaySchedule, step_at, needs_params=True)
    else:
        decay = constant(
            step_at(ZERO) if number("weight_decay", weight_decay) else (), needs_params=True
        )
    return decay if mask is None else masked(decay, mask)


def scale_by_sign() -> Transformation:
    """u ← sign(u)"""
    return constant(sign.sign_descent(lr=UPHILL))


def trace(
    decay: float, nesterov: bool = False, accumulator_dtype: DTypeLike | None = None
) -> Transformation:
    """Momentum: trace ← u + decay·trace. The update is that, or u + decay·trace for Nesterov's."""
    rule, momentum = descent.nesterov if nesterov else descent.heavy_ball, number("decay", decay)
    return uncounted(
        rule(lr=UPHILL, momentum=momentum),
        s.TraceState,
        lambda params: s.TraceState(zeros(params, accumulator_dtype)),
        **narrow("trace", accumulator_dtype, momentum),
    )


def ema(
    decay: float, debias: bool = True, accumulator_dtype: DTypeLike | None = None
) -> Transformation:
    """The moving average of the updates. ``debias`` divides it by 1 − decayᵗ."""
    beta = Decay("decay", decay)

    def advance(state: s.EmaState, _: object, is_single: bool) -> Advanced:
        count = safe_increment(state.count)
        power = beta.power(count, is_single) if debias else 0.0
        step = descent.average_descent(lr=UPHILL, beta=beta.value, power=power)
        return step, partial(s.EmaState, count)

    return Transformation(
        lambda params: s.EmaState(ZERO, zeros(params, accumulator_dtype)),
        Piece(advance, ["ema"], narrow=narrow("ema", accumulator_dtype, beta.value)),
    )


def scale_by_lion(
    b1: float = 0.9,
    b2: float = 0.99,
    mu_dtype: DTypeLike | None = None,
    *,
    mode: str = "hard",
    smooth_beta: float = 1.0,
) -> Transformation:
    """u ← sign(x), where x = b1·mu + (1 − b1)·u, and then mu averages the old u with b2.

    The mode "smooth" takes tanh(smooth_beta·x) for the sign, and "refined" clips x to ±1.
    """
    one_of("mode", mode, ("hard", "smooth", "refined"))
    b1, b2 = number("b1", b1), number("b2", b2)
    step = sign.lion(lr=UPHILL, beta1=b1, beta2=b2)

    def init(params: Tree) -> s.ScaleByLionState:
        return s.ScaleByLionState(ZERO, zeros(params, mu_dtype))

    def advance(state: s.ScaleByLionState, *_: object) -> Advanced:
        return step, partial(s.ScaleByLionState, safe_increment(state.count))

    hard = Piece(advance, ["mu"], narrow=narrow("mu", mu_dtype, b2))

    def softly(updates: Tree, state: s.ScaleByLionState, _: Tree) -> tuple[Tree, State]:
        mixed = each(lambda g, m: blend(m, g, b1, 1 - b1), updates, state.mu)
        if mode == "smooth":
            return each(lambda x: np.tanh(smooth_beta * x), mixed), hard(updates, state)[1]
        return each(lambda x: np.clip(x, -1, 1), mixed), hard(updates, state)[1]

    return Transformation(init, hard) if mode == "hard" else on_arrays(init, softly)


def scale_by_optimistic_gradient(alpha: float = 1.0, beta: float = 1.0) -> Transformation:
    """u ← alpha·u + beta·(u − the last u)"""
    kind = s.ScaleByOptimisticGradientState
    alpha, beta = number("alpha", alpha), number("beta", beta)

    def advance(state: s.ScaleByOptimisticGradientState, *_: object) -> Advanced:
        is_first = float(state.is_initial_step)
        step = descent.optimistic(lr=UPHILL, alpha=alpha, beta=beta, is_first=is_first)
        return step, partial(kind, np.False_)

    return Transformation(
        lambda params: kind(np.True_, zeros(params)), Piece(advance, ["previous_gradient"])
    )


def scale_by_rprop(
    learning_rate: float,
    eta_minus: float = 0.5,
    eta_plus: float = 1.2,
    min_step_size: float = 1e-6,
    max_step_size: float = 50.0,
) -> Transformation:
    """u ← size·sign(u). optax itself returns the previous step's update instead."""
    size = number("learning_rate", learning_rate)
    step = sign.remembering_rprop(
        shrink=number("eta_minus", eta_minus),
        grow=number("eta_plus", eta_plus),
        least=number("min_step_size", min_step_size),
        most=number("max_step_size", max_step_size),
    )
    step += modifiers.ascent()
    kind = s.ScaleByRpropState
    return uncounted(step, kind, lambda params: kind(filled(params, size), zeros(params)))
