"""The transformations that divide by the root of a second moment."""

from collections.abc import Callable
from functools import partial
from math import sqrt
from typing import Any

import numpy as np
from numpy.typing import DTypeLike

from impl.arguments import number
from impl.engine import Step
from impl.optax import states as s
from impl.optax.base import GradientTransformationExtraArgs as Transformation
from impl.optax.base import State, Tree, filled, zeros
from impl.optax.counts import ZERO, Decay, safe_increment
from impl.optax.fusing import Advanced, Piece
from impl.optax.scaling import UPHILL, narrow, uncounted
from impl.rules import adagrad, adam, adam_variants, adamax, radam, rmsprop


class Betas:
    """The hyperparameters that Adam's variants share."""

    def __init__(self, b1: float, b2: float, eps: float, eps_root: float = 0.0) -> None:
        self.first, self.second = Decay("b1", b1), Decay("b2", b2)
        self.eps, self.eps_root = number("eps", eps), number("eps_root", eps_root)

    def plain(self, count: s.Count, is_single: bool) -> dict[str, float]:
        return {
            "lr": UPHILL,
            "beta1": self.first.value,
            "beta2": self.second.value,
            "epsilon": self.eps,
            "beta1_power": self.first.power(count, is_single),
            "beta2_power": self.second.power(count, is_single),
        }

    def rooted(self, count: s.Count, is_single: bool) -> dict[str, float]:
        return dict(self.plain(count, is_single), eps_root=self.eps_root)

    def ahead(self, count: s.Count, is_single: bool, nesterov: bool) -> dict[str, float]:
        power = self.first.power(safe_increment(count), is_single)
        return dict(self.rooted(count, is_single), next_power=power, nesterov=float(nesterov))


def _counted(
    kind: Any,
    step_at: Callable[[s.Count, bool], Step],
    slots_of: Callable[[Tree], tuple[Tree, ...]] = lambda params: (zeros(params), zeros(params)),
    **narrow: float,
) -> Transformation:
    """The state has the count and then the slots. ``step_at`` is given the count from 1."""

    def advance(state: State, _: object, is_single: bool) -> Advanced:
        count = safe_increment(state.count)
        return step_at(count, is_single), partial(kind, count)

    piece = Piece(advance, kind._fields[1:], narrow=narrow)
    return Transformation(lambda params: kind(ZERO, *slots_of(params)), piece)


def scale_by_adam(
    b1: float = 0.9,
    b2: float = 0.999,
    eps: float = 1e-8,
    eps_root: float = 0.0,
    mu_dtype: DTypeLike | None = None,
    *,
    nesterov: bool = False,
) -> Transformation:
    """u ← m̂ / (√(v̂ + eps_root) + eps)"""
    betas = Betas(b1, b2, eps, eps_root)

    def step_at(count: s.Count, is_single: bool) -> Step:
        if nesterov or betas.eps_root:
            return adam_variants.general_adam(**betas.ahead(count, is_single, nesterov), adapts=1.0)
        return ((adam.running_adam, betas.plain(count, is_single)),)

    return _counted(
        s.ScaleByAdamState,
        step_at,
        lambda params: (zeros(params, mu_dtype), zeros(params)),
        nu=betas.second.value,
        **narrow("mu", mu_dtype, betas.first.value),
    )


def scale_by_amsgrad(
    b1: float = 0.9,
    b2: float = 0.999,
    eps: float = 1e-8,
    eps_root: float = 0.0,
    mu_dtype: DTypeLike | None = None,
    bias_correction_mu: bool = True,
    bias_correction_nu: bool = True,
) -> Transformation:
    """As `scale_by_adam`, with the largest v̂ so far."""
    betas = Betas(b1, b2, eps, eps_root)
    corrects = {"beta1_power": bias_correction_mu, "beta2_power": bias_correction_nu}
    uncorrected = {power: 0.0 for power, does in corrects.items() if not does}
    return _counted(
        s.ScaleByAmsgradState,
        lambda *now: adam_variants.corrected_amsgrad(**betas.rooted(*now) | uncorrected),
        lambda params: (zeros(params, mu_dtype), zeros(params), zeros(params)),
        **narrow("mu", mu_dtype, betas.first.value),
    )


def scale_by_adamax(b1: float = 0.9, b2: float = 0.999, eps: float = 1e-8) -> Transformation:
    """nu ← max(b2·nu, |u| + eps);  u ← m̂ / nu"""
    betas = Betas(b1, b2, eps)

    def step_at(count: s.Count, is_single: bool) -> Step:
        hyper = betas.plain(count, is_single)
        del hyper["beta2_power"]
        return adamax.blended_floored_adamax(**hyper)

    return _counted(s.ScaleByAdamState, step_at)


def scale_by_belief(
    b1: float = 0.9,
    b2: float = 0.999,
    eps: float = 1e-16,
    eps_root: float = 1e-16,
    *,
    nesterov: bool = False,
) -> Transformation:
    """As `scale_by_adam`, where v averages (u − m)²."""
    betas = Betas(b1, b2, eps, eps_root)
    return _counted(
        s.ScaleByBeliefState,
        lambda count, is_single: adam_variants.belief(**betas.ahead(count, is_single, nesterov)),
    )


def scale_by_yogi(
    b1: float = 0.9,
    b2: float = 0.999,
    eps: float = 1e-3,
    eps_root: float = 0.0,
    initial_accumulator_value: float = 1e-6,
) -> Transformation:
    """As `scale_by_adam`, where v moves towards u² by (1 − b2)·u²."""
    betas = Betas(b1, b2, eps, eps_root)
    return _counted(
        s.ScaleByAdamState,
        lambda *now: adam_variants.yogi(**betas.rooted(*now)),
        lambda params: (zeros(params), filled(params, initial_accumulator_value)),
    )


def scale_by_radam(
    b1: float = 0.9,
    b2: float = 0.999,
    eps: float = 1e-8,
    eps_root: float = 0.0,
    threshold: float = 5.0,
    *,
    nesterov: bool = False,
) -> Transformation:
    """RAdam's direction: Adam's, rectified, once v averages ``threshold`` steps. Until then, m̂."""
    betas, threshold = Betas(b1, b2, eps, eps_root), number("threshold", threshold)
    limit = radam.longest_span(betas.second.value)

    @np.errstate(all="ignore")
    def step_at(count: s.Count, is_single: bool) -> Step:
        hyper = betas.ahead(count, is_single, nesterov)
        # The span is a small difference of large terms, so it is worked out in JAX's precision.
        kind = np.float32 if is_single else np.float64
        span = radam.span_at(kind(count), limit, kind(hyper["beta2_power"]))
        if adapts := span >= threshold:
            hyper["lr"] *= float(np.sqrt(radam.rectifier_squared(span, limit)))
        return adam_variants.general_adam(**hyper, adapts=float(adapts))

    return _counted(s.ScaleByAdamState, step_at)


def scale_by_adan(
    b1: float = 0.98, b2: float = 0.92, b3: float = 0.99, eps: float = 1e-8, eps_root: float = 0.0
) -> Transformation:
    """Adan's direction. The average of the gradient's changes decays by b2, and v by b3."""
    betas, changes = Betas(b1, number("b3", b3), eps, eps_root), Decay("b2", b2)

    def advance(state: s.ScaleByAdanState, _: object, is_single: bool) -> Advanced:
        count = safe_increment(state.t)
        step = adam_variants.adan(
            **betas.rooted(count, is_single),
            beta3=changes.value,
            share=(1 - changes.value) / (1 - changes.power(count, is_single)),
            is_first=float(state.t == 0),
        )
        return step, partial(s.ScaleByAdanState, t=count)

    def init(params: Tree) -> s.ScaleByAdanState:
        return s.ScaleByAdanState(zeros(params), zeros(params), zeros(params), zeros(params), ZERO)

    return Transformation(init, Piece(advance, ["m", "v", "n", "g"]))


def scale_by_rss(initial_accumulator_value: float = 0.1, eps: float = 1e-7) -> Transformation:
    """Adagrad's: u ← u / √(Σu² + eps)"""
    start = number("initial_accumulator_value", initial_accumulator_value)
    step = adagrad.guarded_adagrad_inside(lr=UPHILL, epsilon=number("eps", eps))
    return uncounted(
        step, s.ScaleByRssState, lambda params: s.ScaleByRssState(filled(params, start))
    )


def scale_by_adadelta(rho: float = 0.9, eps: float = 1e-6) -> Transformation:
    """u ← u·√(e_x + eps) / √(e_g + eps), which average the squares of the new and the old u."""
    kind = s.ScaleByAdaDeltaState
    step = adagrad.adadelta(lr=UPHILL, rho=number("rho", rho), epsilon=number("eps", eps))
    return uncounted(step, kind, lambda params: kind(zeros(params), zeros(params)))


def scale_by_rms(
    decay: float = 0.9,
    eps: float = 1e-8,
    initial_scale: float = 0.0,
    eps_in_sqrt: bool = True,
    bias_correction: bool = False,
) -> Transformation:
    """RMSprop's: u ← u / √(nu + eps), or u / (√nu + eps), where nu averages u²."""
    rho, eps = Decay("decay", decay), number("eps", eps)
    rule = rmsprop.inside_without_momentum if eps_in_sqrt else rmsprop.outside

    def corrected_by(correction: float) -> Step:
        """Dividing nu by the correction is the same as scaling the update and epsilon."""
        root = sqrt(correction)
        epsilon = eps * (correction if eps_in_sqrt else root)
        return rule(lr=UPHILL * root, rho=rho.value, epsilon=epsilon, momentum=0.0)

    def start(params: Tree) -> tuple[Tree]:
        return (filled(params, initial_scale),)

    if bias_correction:
        kind = s.ScaleByRmsWithCountState
        return _counted(kind, lambda *now: corrected_by(1 - rho.power(*now)), start)
    return uncounted(
        corrected_by(1.0), s.ScaleByRmsState, lambda params: s.ScaleByRmsState(*start(params))
    )


def scale_by_stddev(
    decay: float = 0.9,
    eps: float = 1e-8,
    initial_scale: float = 0.0,
    eps_in_sqrt: bool = True,
    bias_correction: bool = False,
) -> Transformation:
    """As `scale_by_rms`, with nu − mu² for nu, where mu averages u."""
    rho, eps = Decay("decay", decay), number("eps", eps)
    outside, inside = (0.0, eps) if eps_in_sqrt else (eps, 0.0)
    step = partial(
        rmsprop.corrected_centered, lr=UPHILL, rho=rho.value, epsilon=outside, eps_root=inside
    )

    def start(params: Tree) -> tuple[Tree, Tree]:
        return zeros(params), filled(params, initial_scale)

    if bias_correction:
        kind = s.ScaleByRStdDevWithCountState
        return _counted(kind, lambda *now: step(power=rho.power(*now)), start)
    return uncounted(
        step(power=0.0), s.ScaleByRStdDevState, lambda params: s.ScaleByRStdDevState(*start(params))
    )
