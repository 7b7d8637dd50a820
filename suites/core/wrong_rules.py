"""Steps as people get them wrong. Each function gives the wrong form, or None where it has none."""

from collections.abc import Callable, Mapping
from math import inf, log
from typing import TypeAlias

from impl.engine import Rule, Step
from impl.engine.ops import X, maximum, sqrt
from impl.engine.rule import as_update
from impl.rules import adagrad, adam, descent, modifiers, nadam, radam, rmsprop
from impl.rules.averages import approach, blend

Hyper: TypeAlias = Mapping[str, float]
Change: TypeAlias = Callable[[Step], Step | None]

_POWERS = {"beta2_power": "beta2", "beta1_power": "beta1"}
#: These count their steps, and add epsilon after the bias correction.
_COUNTING = (adam.adam, adam.amsgrad, nadam.nadam, nadam.approaching_nadam)


def in_each_rule(change: Callable[[Rule, Hyper], Step | None]) -> Change:
    def changed(step: Step) -> Step | None:
        new = [change(*stage) for stage in step]
        if all(x is None for x in new):
            return None
        return tuple(
            s for x, old in zip(new, step, strict=True) for s in ((old,) if x is None else x)
        )

    return changed


def uphill(step: Step) -> Step | None:
    """Only in the first rule that is no modifier, as a second might turn it round again."""
    for k, (rule, hyper) in enumerate(step):
        if not rule.modifies:
            turned = (
                rule(**{**hyper, "lr": -hyper["lr"]})
                if "lr" in hyper
                else modifiers.ascent() + rule(**hyper)
            )
            return step[:k] + turned + step[k + 1 :]
    return None


def counting(wrongly: Callable[[float], float], only_bias: bool = False) -> Change:
    """With another number for the step, whether a rule takes that or the powers of β."""

    def change(rule: Rule, hyper: Hyper) -> Step | None:
        if "t" in hyper:
            corrects = rule in (adam.adam, adam.amsgrad)
            return (
                rule(**{**hyper, "t": wrongly(hyper["t"])}) if corrects or not only_bias else None
            )
        powers = {
            key: hyper[beta]
            for key, beta in _POWERS.items()
            if key in hyper and 0 < hyper.get(beta, 0) < 1
        }
        if not powers:
            return None
        key = next(iter(powers))
        t = wrongly(round(log(hyper[key]) / log(powers[key]))) if hyper[key] > 0 else inf
        return rule(**{**hyper, **{key: beta**t for key, beta in powers.items()}})

    return in_each_rule(change)


def without_correction(power: str) -> Change:
    """Adam with only one of its two bias corrections."""
    running = {adam.adam: adam.running_adam, adam.amsgrad: adam.running_amsgrad}

    def change(rule: Rule, hyper: Hyper) -> Step | None:
        if rule in running:
            powers = adam.powers(hyper["beta1"], hyper["beta2"], hyper["t"])
            rule, hyper = running[rule], {k: x for k, x in hyper.items() if k != "t"} | powers
        if rule.prepare not in (adam.with_epsilon_hat, adam.from_powers) or not hyper[power]:
            return None
        return rule(**{**hyper, power: 0.0})

    return in_each_rule(change)


def _correction(rule: Rule, hyper: Hyper) -> float | None:
    """√(1 − β₂ᵗ), for a rule that has both that and an epsilon."""
    if not hyper.get("epsilon"):
        return None
    counts = rule in _COUNTING or rule is radam.radam
    power = hyper["beta2"] ** hyper["t"] if counts else hyper.get("beta2_power")
    return None if power is None else float((1 - power) ** 0.5)


def _adds_before(rule: Rule) -> bool:
    return rule.prepare is adam.with_epsilon_hat or rule in (radam.radam, radam.running_radam)


def epsilon_and_correction(before: bool) -> Change:
    def change(rule: Rule, hyper: Hyper) -> Step | None:
        if (root := _correction(rule, hyper)) is None or _adds_before(rule) == before:
            return None
        return rule(**{**hyper, "epsilon": hyper["epsilon"] * (1 / root if before else root)})

    return in_each_rule(change)


def _adam_inside(
    w: X, g: X, m: X, v: X, /, rate: X, epsilon: X, keep1: X, mix1: X, keep2: X, mix2: X
) -> tuple[X, ...]:
    m, v = blend(m, g, keep1, mix1), blend(v, g * g, keep2, mix2)
    return w - rate * m / sqrt(v + epsilon), m, v


def _amsgrad_inside(
    w: X, g: X, m: X, v: X, v_max: X, /, rate: X, epsilon: X, keep1: X, mix1: X, keep2: X, mix2: X
) -> tuple[X, ...]:
    m, v = blend(m, g, keep1, mix1), blend(v, g * g, keep2, mix2)
    v_max = maximum(v_max, v)
    return w - rate * m / sqrt(v_max + epsilon), m, v, v_max


def _rmsprop_inside(
    w: X, g: X, n: X, b: X, /, lr: X, keep: X, mix: X, epsilon: X, momentum: X
) -> tuple[X, ...]:
    n = blend(n, g * g, keep, mix)
    b = momentum * b + g / sqrt(n + epsilon)
    return w - lr * b, n, b


def _rmsprop_outside(
    w: X, g: X, n: X, b: X, /, lr: X, keep: X, mix: X, epsilon: X, momentum: X
) -> tuple[X, ...]:
    n = approach(n, g * g, keep, mix)
    b = momentum * b + lr * g / (sqrt(n) + epsilon)
    return w - b, n, b


def _swapping(updates: Mapping[Rule, Callable[..., tuple[X, ...]]], needs: str) -> Change:
    """Other updates in the place of some, where the hyperparameter ``needs`` is not 0."""
    rules = {rule: Rule(update, rule.prepare) for rule, update in updates.items()}

    def change(rule: Rule, hyper: Hyper) -> Step | None:
        if rule not in rules or not hyper.get(needs):
            return None
        # Under the root, Algorithm 1's epsilon stands beside a v that is corrected already.
        root = None if _adds_before(rule) else _correction(rule, hyper)
        return rules[rule](**({**hyper, "epsilon": hyper["epsilon"] * root} if root else hyper))

    return in_each_rule(change)


_OUTSIDE_AND_INSIDE = (
    (adagrad.adagrad, adagrad.adagrad_inside),
    (rmsprop.outside, rmsprop.inside_without_momentum),
    (rmsprop.centered_outside, rmsprop.centered_inside_without_momentum),
)
_PLAIN_AND_NESTEROV = (
    (descent.heavy_ball, descent.nesterov),
    (descent.velocity, descent.nesterov_velocity),
)

_ADAMS = (adam.adam, adam.running_adam, adam.epsilon_hat_adam, adam.blended_epsilon_hat_adam)
_AMSGRADS = (
    adam.amsgrad,
    adam.running_amsgrad,
    adam.epsilon_hat_amsgrad,
    adam.strict_epsilon_hat_amsgrad,
)

epsilon_inside = _swapping(
    {
        **{outside: inside.update for outside, inside in _OUTSIDE_AND_INSIDE},
        **{rule: _adam_inside for rule in _ADAMS},  # noqa: C420
        **{rule: _amsgrad_inside for rule in _AMSGRADS},  # noqa: C420
        rmsprop.outside_with_momentum: _rmsprop_inside,
    },
    "epsilon",
)
epsilon_outside = _swapping(
    {
        **{inside: outside.update for outside, inside in _OUTSIDE_AND_INSIDE},
        **dict.fromkeys((rmsprop.inside, rmsprop.blended_inside), _rmsprop_outside),
    },
    "epsilon",
)
with_nesterov = _swapping({plain: ahead.update for plain, ahead in _PLAIN_AND_NESTEROV}, "momentum")
without_nesterov = _swapping(
    {ahead: plain.update for plain, ahead in _PLAIN_AND_NESTEROV}, "momentum"
)


@in_each_rule
def without_epsilon(rule: Rule, hyper: Hyper) -> Step | None:
    return rule(**{**hyper, "epsilon": 0.0}) if hyper.get("epsilon") else None


@in_each_rule
def without_decay(rule: Rule, hyper: Hyper) -> Step | None:
    return (
        ()
        if rule in (modifiers.coupled_decay, modifiers.decoupled_decay) and hyper["decay"]
        else None
    )


@in_each_rule
def decay_without_rate(rule: Rule, hyper: Hyper) -> Step | None:
    decays = rule is modifiers.decoupled_decay and hyper["decay"]
    return rule(**{**hyper, "lr": 1.0}) if decays else None


def decay_afterwards(step: Step) -> Step | None:
    """Decoupled decay of the weight that the update has already moved."""
    decay = tuple(s for s in step if s[0] is modifiers.decoupled_decay and s[1]["decay"])
    if not decay:
        return None
    return tuple(s for s in step if s[0] is not modifiers.decoupled_decay) + decay


def penalised(decay: float) -> Change:
    """With a further L2 penalty in the gradient."""
    return lambda step: modifiers.coupled_decay(decay=decay) + step


def _swapped_decay(old: Rule, new: Callable[[float, float], Step]) -> Change:
    def change(step: Step) -> Step | None:
        rule, hyper = step[-1]
        # For plain descent the two are one.
        if "lr" not in hyper or rule is descent.gradient_descent:
            return None
        return in_each_rule(
            lambda r, h: new(hyper["lr"], h["decay"]) if r is old and h["decay"] else None
        )(step)

    return change


decoupled = _swapped_decay(
    modifiers.coupled_decay, lambda lr, decay: modifiers.decoupled_decay(lr=lr, decay=decay)
)
_coupled_in_place = _swapped_decay(
    modifiers.decoupled_decay, lambda _, decay: modifiers.coupled_decay(decay=decay)
)


def coupled(step: Step) -> Step | None:
    """In a step that gives an update, a decay is decoupled by coming after the rule."""
    if step[-1][0] is not as_update:
        return _coupled_in_place(step)
    rules = [rule for rule, _ in step]
    if rules[0].modifies or modifiers.coupled_decay not in rules:
        return None
    k = rules.index(modifiers.coupled_decay)
    return (step[k], *step[:k], *step[k + 1 :])
