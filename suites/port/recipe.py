"""What a target's stock optimizer needs, to take the steps of a `Form`. No framework's code is
here.

An adjustment is an assignment in the arithmetic that all three frameworks' tensors share. It may
use ``w``, ``g``, ``lr``, ``t`` (the parameter's step, from 1), ``ratio`` (the last step's rate
over this one's), ``power`` (β₂ᵗ), ``later`` (0 in its first step and then 1), and the slots by the
form's names. In torch it reads a setting from the parameter's ``group``.
"""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any, NamedTuple

from impl.engine import Rule, Step
from impl.porting.forms import CLIPS, Form, NoFormError, Portable, carried, portable_optimizers
from impl.records import Dialect, Epsilon, algorithms
from impl.rules import adamax, nadam, rmsprop

Hyper = Mapping[str, float]
Change = Callable[[Step], Step]

_UNDER_THE_ROOT = {
    rmsprop.outside: rmsprop.inside_without_momentum,
    rmsprop.outside_with_momentum: rmsprop.blended_inside,
    rmsprop.centered_outside: rmsprop.centered_inside_without_momentum,
    rmsprop.centered_outside_with_momentum: rmsprop.blended_centered_inside,
}


class Adjustment(NamedTuple):
    name: str
    value: str
    why: str


class Approximation(NamedTuple):
    why: str
    #: What it comes to, as a change in the source's own step.
    change: Change


@dataclass
class Recipe:
    kind: Portable
    #: The stock optimizer's settings.
    form: Form
    before: list[Adjustment] = field(default_factory=list)
    #: What each step adds to the squares' slot, and where that starts if no argument can say so.
    gain: float = 0.0
    start: float | None = None
    #: Whether the stock update is of no use, and is replaced.
    own_update: bool = False
    #: Whether the source counts steps in the other way: for the optimizer, or for each parameter.
    recounts: bool = False
    approximation: Approximation | None = None

    def read(self, key: str) -> str:
        """A setting of the stock optimizer, as an adjustment says it."""
        if self.kind.dialect != "torch":
            return str(getattr(self.form, key))
        name, bracket, position = self.kind.arguments[key].partition("[")
        return f'group["{name}"]{bracket}{position}'

    @property
    def _changes_state(self) -> bool:
        return bool(self.gain or self.own_update or self.recounts) or self.start is not None

    @property
    def hooked(self) -> bool:
        return bool(self.before) or self._changes_state

    @property
    def exactness(self) -> str:
        if not self.hooked:
            return "exact with constants"
        values = all(
            a.name in ("epsilon", "momentum", "lr") and "second" not in a.value for a in self.before
        )
        if values and not self._changes_state:
            return "exact with a per-step value"
        return "exact with a hook"

    @property
    def arguments(self) -> dict[str, Any]:
        """Under the stock optimizer's names."""
        given = {name: getattr(self.form, key) for key, name in self.kind.arguments.items()}
        given = {name: x for name, x in given.items() if x or name not in CLIPS}
        betas = tuple(given.pop(name) for name in list(given) if name.startswith("betas"))
        return given | ({"betas": betas} if betas else {})


def _kind(source: Form, dialect: str) -> Portable:
    def misfit(kind: Portable) -> tuple[bool, bool]:
        decouples = bool(source.decay) and source.decoupled
        moves = bool(source.momentum) != ("momentum" in kind.arguments)
        return moves, (kind.record.algorithm is algorithms.ADAMW) != decouples

    return min(
        (
            k
            for k in portable_optimizers()
            if (k.dialect, k.plain.family) == (dialect, source.family)
        ),
        key=misfit,
    )


def _gradient(source: Form, recipe: Recipe) -> None:
    """The options that come before the update, in the order in which a source applies them."""
    has, plain, add = recipe.kind.arguments, recipe.kind.plain, recipe.before.append
    for name in CLIPS:
        if (bound := getattr(source, name)) > 0 and name not in has:
            norm = "total" if name == "global_clipnorm" else "g.norm()"
            if source.clip_epsilon:
                norm = f"(total + {source.clip_epsilon})"
            clipped = (
                f"g.clamp({-bound}, {bound})"
                if name == "clipvalue"
                else f"g * ({bound} / {norm}.clamp(min={bound}))"
            )
            add(Adjustment("g", clipped, name))
    if source.maximize and "maximize" not in has:
        add(Adjustment("g", "-g", "maximize"))
    damps = bool(source.dampening and source.momentum) and "dampening" not in has
    if source.decay and (damps or ("decoupled" not in has and source.decoupled != plain.decoupled)):
        decay = recipe.read("decay")
        # torch's groups keep their decay, and its hook hides it from the stock step.
        if recipe.kind.dialect != "torch":
            recipe.form = replace(recipe.form, decay=0.0)
        decoupled = Adjustment("w", f"w * (1 - lr * {decay})", "The decay is decoupled.")
        add(
            decoupled
            if source.decoupled
            else Adjustment("g", f"g + w * {decay}", "The decay is in the gradient.")
        )
    if damps:
        add(
            Adjustment(
                "g", f"g * (1 - later * {source.dampening})", "The first step is not damped."
            )
        )
    if source.lr_decay and "lr_decay" not in has:
        if recipe.kind.dialect == "paddle":
            raise NoFormError(
                "lr_decay needs the count of steps, which Paddle's Adagrad does not keep"
            )
        add(Adjustment("lr", f"lr / (1 + (t - 1) * {source.lr_decay})", "lr_decay"))


def _momentum(source: Form, recipe: Recipe) -> None:
    if not source.momentum or source.rate_inside == recipe.kind.plain.rate_inside:
        return
    where = "inside" if source.rate_inside else "outside"
    why = f"The source keeps the learning rate {where} its momentum."
    # Keras and Paddle would round such a momentum to float32, and Nesterov's uses it twice.
    if recipe.kind.dialect == "torch" and not source.nesterov:
        recipe.before.append(Adjustment("momentum", f"{recipe.read('momentum')} * ratio", why))
    else:
        recipe.before.append(
            Adjustment("velocity", f"velocity {'*' if source.rate_inside else '/'} ratio", why)
        )


def _epsilon(source: Form, recipe: Recipe) -> None:
    at, epsilon, why = (
        recipe.kind.plain.epsilon_at,
        source.epsilon,
        f"The source {source.epsilon_at.value}.",
    )
    its_epsilon, offset, recipe.gain = carried(source, at)
    recipe.form = replace(recipe.form, epsilon=its_epsilon, start=source.start + offset)
    if "start" not in recipe.kind.arguments and recipe.form.start:
        recipe.start = recipe.form.start
    if (recipe.kind.dialect, source.family) == ("keras", "RMSprop") and not epsilon:
        # It refuses 0, and this is 0 to any sum.
        recipe.form = replace(recipe.form, epsilon=1e-300)
    if not epsilon or at == source.epsilon_at:
        return
    if source.family == "Adam":
        operator = "*" if at is Epsilon.BEFORE_THE_CORRECTION else "/"
        recipe.before.append(
            Adjustment(
                "epsilon",
                f"{recipe.read('epsilon')} {operator} (1 - power) ** 0.5",
                why,
            )
        )
    elif at is Epsilon.INSIDE_THE_ROOT and recipe.kind.dialect == "keras":
        keep, mix = (1.0, 1.0) if source.family == "Adagrad" else (source.beta2, 1 - source.beta2)
        variance = "second + g * g" if keep == 1 else f"second * {keep} + g * g * {mix}"
        if source.centered:
            variance += f" - (first * {keep} + g * {mix}) ** 2"
        recipe.before.append(
            Adjustment("epsilon", f"{epsilon} * ({epsilon} + 2 * ({variance}) ** 0.5)", why)
        )
    elif at is Epsilon.INSIDE_THE_ROOT:
        recipe.form = replace(recipe.form, epsilon=epsilon**2)
        inside = _rewritten(partial(_under_the_root, epsilon**2))
        recipe.approximation = Approximation(
            f"{why} Paddle has it under the root, where its square stands in for it.", inside
        )
    elif at is Epsilon.IN_THE_NORM:
        creeping = _rewritten(lambda _, hyper: adamax.creeping_adamax(**hyper))
        recipe.approximation = Approximation(f"{why} Paddle {at.value}.", creeping)


def _rewritten(update: Callable[[Rule, Hyper], Step]) -> Change:
    """A step with another in the place of the update itself, its first rule that is no modifier."""

    def change(step: Step) -> Step:
        k = next(k for k, (rule, _) in enumerate(step) if not rule.modifies)
        return step[:k] + update(*step[k]) + step[k + 1 :]

    return change


def _under_the_root(epsilon: float, rule: Rule, hyper: Hyper) -> Step:
    if rule is rmsprop.corrected_centered:
        return rule(**{**hyper, "epsilon": 0.0, "eps_root": epsilon})
    return _UNDER_THE_ROOT[rule](**{**hyper, "epsilon": epsilon})


def recipe_for(source: Form, origin: Dialect, dialect: str) -> Recipe:
    """``origin`` is the source's dialect, and ``dialect`` the name of the target's."""
    if source.clip_epsilon and dialect != "torch":
        raise NoFormError(
            f"torch adds {source.clip_epsilon} to the norm that it clips, and {dialect} does not"
        )
    recipe = Recipe(_kind(source, dialect), source)
    for part in (_gradient, _momentum, _epsilon):
        part(source, recipe)
    # A pure step has a gradient for every parameter, so the two ways to count agree.
    counts_alike = origin.counts_per_parameter == recipe.kind.record.dialect.counts_per_parameter
    recipe.recounts = source.reads_step_count and not counts_alike and not origin.is_pure
    if source.family == "Nadam" and origin.name != dialect:
        recipe.own_update = dialect == "keras"
        if origin.name == "keras":
            unrounded = _rewritten(lambda rule, hyper: rule(**{**hyper, "base": nadam.BASE}))
            recipe.approximation = Approximation(
                "Keras rounds the 0.96 in its momentum to float32.", unrounded
            )
    return recipe
