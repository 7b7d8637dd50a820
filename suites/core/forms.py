"""Other forms of an algorithm, which libraries ship under its name. Each can be replayed.

Unlike the mistakes in `suites.core.mistakes`, a form may depend on a log's settings and course.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import NamedTuple, TypeAlias

import numpy as np

from impl.engine import Backend, Batch, Rule, Step, modifier
from impl.engine.ops import X, select, sign
from impl.operands import Array
from impl.records import Algorithm, Role, algorithms
from impl.rules import adam, descent, lamb, modifiers, nadam, radam, schedule_free
from impl.rules.sign import remembering_rprop, rprop, strict_rprop
from impl.schedules import cycles
from suites.core.log import Log
from suites.core.mistakes import Mistake, in_step
from suites.core.replay import Variant
from suites.core.spec import Spec
from suites.core.wrong_rules import Hyper, in_each_rule, without_decay


class Moment(NamedTuple):
    """One step of a log."""

    spec: Spec
    log: Log
    #: From 1.
    step: int

    def setting(self, meaning: Role | str) -> float:
        return float(self.spec.by_meaning(self.log.settings).get(meaning) or 0)

    @property
    def rates(self) -> Array:
        """The learning rate of each step up to this one."""
        if self.log.rates is not None:
            return self.log.rates[: self.step]
        rates = np.full(self.step, self.setting(Role.RATE))
        for step, changes in sorted(self.log.course.changes.items()):
            if self.spec.rate in changes:
                rates[step:] = changes[self.spec.rate]
        return rates


#: It plans a step's batches in its own way, given a backend that would plan them as the op does.
PlanChange: TypeAlias = Callable[[Moment, Backend, Sequence[Batch]], Callable[[], None]]
#: It gives what takes the place of one rule in a step, or None to leave that rule as it is.
RuleChange: TypeAlias = Callable[[Moment, Rule, Hyper], Step | None]


def _dampened_at_once(now: Moment, rule: Rule, hyper: Hyper) -> Step | None:
    if rule in (descent.heavy_ball, descent.nesterov) and now.setting(Role.DAMPENING):
        return rule(**{**hyper, "dampening": now.setting(Role.DAMPENING)})
    return None


def _constant_momentum(now: Moment, rule: Rule, hyper: Hyper) -> Step | None:
    if rule not in (nadam.nadam, nadam.approaching_nadam):
        return None
    beta1, t = hyper["beta1"], hyper["t"]
    return nadam.running_nadam(
        **{name: hyper[name] for name in ("lr", "beta1", "beta2", "epsilon")},
        beta2_power=hyper["beta2"] ** t,
        mu=beta1,
        mu_next=beta1,
        mu_product=beta1**t,
    )


def _late_rprop(
    w: X, g: X, last: X, size: X, /, shrink: X, grow: X, least: X, most: X
) -> tuple[X, ...]:
    _, new_last, new_size = rprop.update(w, g, last, size, shrink, grow, least, most)
    return select(g * last < 0, w, w - size * sign(last)), new_last, new_size


def _late_remembering_rprop(
    w: X, g: X, size: X, last: X, /, shrink: X, grow: X, least: X, most: X
) -> tuple[X, ...]:
    _, new_size, new_last = remembering_rprop.update(w, g, size, last, shrink, grow, least, most)
    return select(g * last < 0, w, w - last), new_size, new_last


_LATE_RPROPS = dict.fromkeys((rprop, strict_rprop), Rule(_late_rprop))
_LATE_RPROPS[remembering_rprop] = Rule(_late_remembering_rprop)


def _previous_update(now: Moment, rule: Rule, hyper: Hyper) -> Step | None:
    return _LATE_RPROPS[rule](**hyper) if rule in _LATE_RPROPS else None


def _epsilon_subtracted(now: Moment, rule: Rule, hyper: Hyper) -> Step | None:
    if now.setting(Role.CENTERED) and hyper.get("epsilon"):
        return rule(**{**hyper, "epsilon": -hyper["epsilon"]})
    return None


@modifier()
def _lowered(w: X, g: X, /, amount: X) -> tuple[X, X]:
    return w - amount, g


def _decay_without_weight(now: Moment, rule: Rule, hyper: Hyper) -> Step | None:
    if rule in (modifiers.coupled_decay, modifiers.decoupled_decay) and hyper["decay"]:
        return _lowered(amount=now.rates[-1] * hyper["decay"])
    return None


def _decay_in_the_update(now: Moment, rule: Rule, hyper: Hyper) -> Step | None:
    if rule is modifiers.decoupled_decay:
        return ()
    return rule(**hyper, decay=now.setting(Role.WEIGHT_DECAY)) if rule is lamb.lamb else None


def _weighted_by_the_rate(now: Moment, rule: Rule, hyper: Hyper) -> Step | None:
    """Each z counts in the average by the square of the largest learning rate so far."""
    if rule is not schedule_free.schedule_free:
        return None
    rates = now.rates * np.minimum(np.arange(1, now.step + 1) / max(hyper["warmup"], 1), 1)
    weights = np.maximum.accumulate(rates) ** 2
    return rule(**{**hyper, "lr": rates[-1], "warmup": 0.0, "t": weights.sum() / weights[-1]})


def _decay_of_z(now: Moment, backend: Backend, batches: Sequence[Batch]) -> Callable[[], None]:
    """The schedule-free step, and then what a decay of z alone adds to it."""
    undecayed = [replace(batch, step=without_decay(batch.step) or batch.step) for batch in batches]
    run, changes = backend(undecayed), []
    for batch in undecayed:
        for rule, hyper in batch.step[:1]:
            if rule is schedule_free.schedule_free:
                rate = hyper["lr"] * hyper["t"] / max(hyper["t"], hyper["warmup"])
                share = 1 - hyper["beta1"] + hyper["beta1"] / hyper["t"]
                for w, _, z, *_ in batch.tensors:
                    decay = rate * now.setting(Role.WEIGHT_DECAY) * w
                    changes += [(z, decay), (w, share * decay)]

    def run_and_decay() -> None:
        run()
        for array, decay in changes:
            array -= decay

    return run_and_decay


def _corrected_moments(
    now: Moment, backend: Backend, batches: Sequence[Batch]
) -> Callable[[], None]:
    """The slots hold m / (1 − β₁ᵗ) and v / (1 − β₂ᵗ), by whichever β and t each step has."""
    moments = []
    for batch in batches:
        rule, hyper = batch.step[-1]
        if rule in (adam.adam, radam.radam):
            for *_, m, v in batch.tensors:
                moments += [(m, hyper["beta1"], hyper["t"]), (v, hyper["beta2"], hyper["t"])]
    for slot, beta, t in moments:
        slot *= 1 - beta ** (t - 1)
    run = backend(batches)

    def run_and_correct() -> None:
        run()
        for slot, beta, t in moments:
            slot /= 1 - beta**t

    return run_and_correct


def _average_from_the_start(
    now: Moment, backend: Backend, batches: Sequence[Batch]
) -> Callable[[], None]:
    """In Keras 3, the average starts from the weights after the first step."""
    changed = list(batches)
    for i, batch in enumerate(batches):
        rule, hyper = batch.step[-1]
        if rule is modifiers.moving_average and now.step == 1:
            for w, *_, average in batch.tensors:
                average[...] = w
            averaging = rule(**{**hyper, "momentum": now.setting("ema_momentum")})
            changed[i] = replace(batch, step=batch.step[:-1] + averaging)
    return backend(changed)


def _in_rules(change: RuleChange) -> PlanChange:
    def plan(now: Moment, backend: Backend, batches: Sequence[Batch]) -> Callable[[], None]:
        return in_step("", "", in_each_rule(partial(change, now))).plan(backend, batches)

    return plan


def _rows_summed(spec: Spec, log: Log) -> Log:
    """Each row's first occurrence gets the sum, and the others 0."""
    if not log.course.rows:
        return log
    given = log.grads.reshape(len(log.grads), len(log.course.rows[0]), -1)
    summed = np.zeros_like(given)
    for step, rows in enumerate(log.course.rows[: len(given)]):
        np.add.at(summed[step], [rows.index(row) for row in rows], given[step])
    return replace(log, grads=summed.reshape(log.grads.shape))


def _restarts_by_logarithm(spec: Spec, log: Log) -> Log:
    """Where the logarithm comes out short, the old period ends, in the place of a restart."""
    values, rates = spec.by_meaning(log.settings), log.params.copy()
    periods = np.arange(len(rates)), values[Role.FIRST_PERIOD], values[Role.PERIOD_FACTOR]
    is_missed = cycles.restarts(*periods)[0] != cycles.restarts(*periods, exact=True)[0]
    if not np.allclose(rates[is_missed], values[Role.FLOOR]):
        raise ValueError("it has not missed those restarts")
    rates[is_missed] = rates[0]
    return replace(log, params=rates)


def _after_the_first_rate(spec: Spec, log: Log) -> Log:
    if not len(log.grads) or log.params[0, 0] != log.settings["lr"]:
        raise ValueError("its first rate is not the optimizer's own")
    return replace(log, params=log.params[1:], grads=log.grads[1:])


@dataclass(frozen=True)
class Form:
    name: str
    cause: str
    #: Whether an op can have it.
    fits: Callable[[Spec], bool]
    plan: PlanChange | None = None
    reading: Callable[[Spec, Log], Log] = lambda spec, log: log
    head_start: int = 0

    def of(self, spec: Spec) -> Variant:
        def mistakes(log: Log, step: int) -> list[Mistake]:
            if self.plan is None:
                return []
            return [Mistake("", "", lambda _: True, partial(self.plan, Moment(spec, log, step)))]

        reading = partial(self.reading, spec)
        return Variant(
            spec,
            self.name,
            self.cause,
            mistakes=mistakes,
            reading=reading,
            head_start=self.head_start,
        )


def _has(*roles: Role) -> Callable[[Spec], bool]:
    return lambda spec: all(role in spec.spellings for role in roles)


def _is(*wanted: Algorithm) -> Callable[[Spec], bool]:
    return lambda spec: spec.record.algorithm in wanted


FORMS = [
    Form(
        "first step dampened",
        "dampening is applied to the first gradient too, which the op leaves undampened",
        _has(Role.DAMPENING),
        _in_rules(_dampened_at_once),
    ),
    Form(
        "constant momentum",
        "its momentum is beta1 at every step, with no schedule",
        _is(algorithms.NADAM),
        _in_rules(_constant_momentum),
    ),
    Form(
        "previous update",
        "each step applies the previous step's update, or none if the gradient's sign has flipped",
        _is(algorithms.RPROP),
        _in_rules(_previous_update),
    ),
    Form(
        "epsilon subtracted",
        "when it is centered, it subtracts epsilon, so that a gradient of 0 gives NaN",
        _has(Role.CENTERED),
        _in_rules(_epsilon_subtracted),
    ),
    Form(
        "decay without the weight",
        "weight decay subtracts lr times the decay, whatever the weight is",
        _has(Role.WEIGHT_DECAY),
        _in_rules(_decay_without_weight),
    ),
    Form(
        "decay in the update",
        "weight decay is part of the update that the trust ratio rescales",
        _is(algorithms.LAMB),
        _in_rules(_decay_in_the_update),
    ),
    Form(
        "decay of z",
        "weight decay is part of the step of z, and is not applied to the weight",
        _is(algorithms.SCHEDULE_FREE),
        _decay_of_z,
    ),
    Form(
        "weighted average",
        "each step counts in the average by the square of the largest learning rate so far",
        _is(algorithms.SCHEDULE_FREE),
        _in_rules(_weighted_by_the_rate),
    ),
    Form(
        "corrected moments",
        "it keeps its moments with the bias correction already applied",
        _is(algorithms.ADAM, algorithms.ADAMW, algorithms.RADAM),
        _corrected_moments,
    ),
    Form(
        "average from the start",
        "the moving average starts from the initial weights, not from those after the first step",
        _has(Role.EMA),
        _average_from_the_start,
    ),
    Form(
        "rows summed",
        "the repeated rows of a sparse gradient are summed first",
        lambda spec: spec.record.takes.sparse,
        reading=_rows_summed,
    ),
    Form(
        "restart missed",
        "it counts its restarts with a logarithm, which rounds down and so misses some of them",
        _has(Role.FIRST_PERIOD, Role.PERIOD_FACTOR, Role.FLOOR),
        reading=_restarts_by_logarithm,
    ),
    Form(
        "first rate unscheduled",
        "at step 0 it uses the optimizer's own learning rate, and not the schedule's",
        lambda spec: spec.record.dialect.drives_optimizer,
        reading=_after_the_first_rate,
        head_start=1,
    ),
]


def forms(spec: Spec) -> list[Variant]:
    return [form.of(spec) for form in FORMS if form.fits(spec)]
