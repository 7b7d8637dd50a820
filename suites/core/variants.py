"""The alternatives to an op that may explain a log. Each is a variant that can be replayed."""

from collections.abc import Callable, Collection, Iterator, Sequence
from dataclasses import replace
from functools import partial

import numpy as np

from impl.engine import Step
from impl.records import Role
from suites import catalogue
from suites.core import wrong_rules
from suites.core.log import Log
from suites.core.mistakes import MISTAKES, Mistake, in_step
from suites.core.oracle import oracle
from suites.core.replay import Variant
from suites.core.spec import Settings, Spec, replaced, whole_name
from suites.core.subjects import batches_of

#: The mistakes in the way that an optimizer is driven, by name.
OF_USE = {
    "strides ignored": "strides are ignored: a transposed tensor is read in its memory's order",
    "shared count": "it keeps one step count for all tensors of a group, and not one for each",
    "first group": "it uses the first group's {} for all groups",
    "last group": "it uses the last group's {} for all groups",
    "changes ignored": "a change of {} between steps is ignored",
    "state not loaded": "its state is reset by saving and loading",
    "moments not loaded": "its moments are reset by saving and loading",
    "count not loaded": "its step count is reset by saving and loading",
    "settings not loaded": "a changed learning rate is lost by saving and loading",
    "update one step late": "each step applies the previous step's update",
    "l2 twice": "l2 is applied twice: it is also added to the gradient",
}
#: The two mistakes that shift the steps, one each way.
SHIFTS = {"step off by one", "step one behind"}
#: How many times a scheduler may be stepped for each step, as under gradient accumulation.
_PACES = (2, 3, 4, 5, 6, 7, 8, 16)


def spelled(spec: Spec, name: str) -> str:
    """A member of a pair goes by its role, as ``beta1`` for ``betas[0]``."""
    return spec.roles[name].name.lower() if "[" in name and name in spec.roles else name


def listed(settings: Settings) -> str:
    return ", ".join(f"{name}={value}" for name, value in settings.items())


def overriding(change: Callable[[Settings], Settings]) -> Callable[[Log], Log]:
    return lambda log: replace(log, course=log.course.with_overrides(change))


def as_if(spec: Spec, name: str, value: object) -> Variant:
    """The op with one setting fixed at this value, whatever the user sets it to."""

    def fixed(settings: Settings) -> Settings:
        return replaced(settings, name, value) if whole_name(name) in settings else settings

    cause = f"it behaves as if {spelled(spec, name)} were {value!r}"
    return Variant(spec, cause, cause, lambda log: fixed(log.settings), reading=overriding(fixed))


def scaled_rate(spec: Spec, factor: float) -> Variant:
    """The op with its learning rate multiplied by a factor, whatever that rate is set to."""
    name, cause = str(spec.rate), f"its learning rate is {factor!r} times what it should be"
    if spec.schedules:
        inverse = 1 / factor if factor else np.nan
        return Variant(spec, cause, cause, reading=lambda x: replace(x, params=x.params * inverse))

    def scaled(settings: Settings) -> Settings:
        return settings | {name: factor * settings[name]} if name in settings else settings

    def reading(log: Log) -> Log:
        rates = None if log.rates is None else factor * log.rates
        return replace(overriding(scaled)(log), rates=rates)

    return Variant(spec, cause, cause, lambda log: scaled(log.settings), reading=reading)


def without_effect(spec: Spec, log: Log) -> Iterator[Variant]:
    """Each setting that was chosen, at its default. A weight decay has a mistake of its own."""
    for name, default in spec.defaults.items():
        value = log.settings[name]
        if value != default and spec.meaning(name) is not Role.WEIGHT_DECAY:
            cause = f"{name}={value!r} has no effect"
            yield replace(as_if(spec, name, default), name=cause, cause=cause)


def _steps_of(spec: Spec, log: Log) -> list[Step]:
    w = np.ones((2, 2))
    ours = oracle(spec, log.settings, w)
    return [batch.step for batch in batches_of(lambda: ours.step([spec.gradient(w.copy())]))]


def of_mistake(spec: Spec, mistake: Mistake) -> Variant:
    return Variant(spec, mistake.name, mistake.cause, mistakes=lambda log, step: [mistake])


def _one_late(log: Log) -> Log:
    return replace(log, params=log.params[1:], grads=log.grads[1:]) if len(log.grads) else log


def mistakes(spec: Spec, logs: Sequence[Log]) -> Iterator[Variant]:
    """Those in the arithmetic that could be made under these logs' settings."""
    if spec.schedules:
        yield Variant(spec, "step off by one", "the schedule is one step ahead", head_start=1)
        yield Variant(spec, "step one behind", "the schedule is one step behind", reading=_one_late)
        return
    steps = [step for log in logs for step in _steps_of(spec, log)]
    for mistake in MISTAKES:
        if mistake.cause and any(map(mistake.fits, steps)):
            yield of_mistake(spec, mistake)


def _in_memory_order(of_weights: bool, of_gradient: bool, log: Log) -> Log:
    """The gradients as a kernel pairs them with the weights, if it ignores the strides of these."""
    weights = log.course.transposed_weights if of_weights else None
    if bool(of_gradient and log.transposed) == bool(weights):
        return log
    shape = weights[::-1] if weights else log.shapes[0]
    return replace(log, grads=log.grads.reshape(-1, *shape).swapaxes(1, 2).reshape(log.grads.shape))


def _as_group(index: int, names: Collection[str], log: Log) -> Log:
    """With one group's values of these settings in all groups."""
    if not log.course.groups:
        return log
    shared = {k: x for k, x in log.course.groups[index].settings.items() if k in names}
    return overriding(lambda own: {k: x for k, x in own.items() if k not in names} | shared)(log)


def _of_group(index: int, log: Log) -> Settings:
    return log.settings | (log.course.groups[index].settings if log.course.groups else {})


def _reset_by_a_load(log: Log) -> Log:
    first = {name: log.settings[name] for own in log.course.changes.values() for name in own}
    changes = {**dict.fromkeys(log.course.resumes, first), **log.course.changes}
    return replace(log, course=replace(log.course, changes=changes))


def _unchanging(names: Collection[str], rate: str | None, log: Log) -> Log:
    changes = {t: own for t, own in log.course.changes.items() if not own.keys() & names}
    rates = None if rate in names else log.rates
    return replace(log, rates=rates, course=replace(log.course, changes=changes))


def _update_late(log: Log) -> Log:
    if len(log.grads) < 2 or not np.array_equal(log.params[0], log.params[1]):
        raise ValueError("its first step has moved the weights")
    return replace(log, params=log.params[1:], grads=log.grads[:-1])


def _counting_all_steps(log: Log, step: int) -> list[Mistake]:
    return [in_step("", "", wrong_rules.counting(lambda t: step))]


def _counting_from_the_load(log: Log, step: int) -> list[Mistake]:
    before = max((resume for resume in log.course.resumes if resume < step), default=0)
    return [in_step("", "", wrong_rules.counting(lambda t: t - before))]


def _penalised_again(spec: Spec, times: int, log: Log, step: int) -> list[Mistake]:
    l2 = spec.by_meaning(log.settings).get(Role.L2, 0)
    return [in_step("", "", wrong_rules.penalised(times * l2))]


def of_use(spec: Spec, logs: Sequence[Log]) -> Iterator[Variant]:
    """The mistakes in handling what these logs ask of an optimizer, beside its arithmetic."""

    def named(name: str, settings: Sequence[str] = ()) -> Variant:
        return Variant(spec, name, OF_USE[name].format(", ".join(settings)))

    if any(log.course.resumes for log in logs):
        for name, keeps_count in (("state not loaded", False), ("moments not loaded", True)):
            yield replace(named(name), losses=lambda x: x.course.resumes, keeps_count=keeps_count)
    if any(log.course.resumes and log.course.changes for log in logs):
        yield replace(named("settings not loaded"), reading=_reset_by_a_load)
    if spec.schedules:
        if any(log.course.groups for log in logs):
            for name, index in (("first group", 0), ("last group", -1)):
                yield replace(named(name, ["lr"]), settings=partial(_of_group, index))
        for pace in _PACES:
            cause = f"the schedule is stepped {pace} times in each step"
            yield Variant(spec, cause, cause, pace=pace)
        return
    if any(log.transposed or log.course.transposed_weights for log in logs):
        for of_weights, of_gradient in ((True, True), (False, True), (True, False)):
            reading = partial(_in_memory_order, of_weights, of_gradient)
            yield replace(named("strides ignored"), reading=reading)
    if any(log.course.resumes for log in logs):
        yield replace(named("count not loaded"), mistakes=_counting_from_the_load)
    if any(log.course.absent for log in logs):
        yield replace(named("shared count"), mistakes=_counting_all_steps)
    if grouped := sorted(
        {k for log in logs for group in log.course.groups for k in group.settings}
    ):
        for name, index in (("first group", 0), ("last group", -1)):
            yield replace(named(name, grouped), reading=partial(_as_group, index, grouped))
    changed = sorted({k for log in logs for own in log.course.changes.values() for k in own})
    if any(log.rates is not None for log in logs):
        changed.append(str(spec.rate))
    if changed:
        unchanging = partial(_unchanging, changed, spec.rate)
        yield replace(named("changes ignored", changed), reading=unchanging)
    yield replace(named("update one step late"), reading=_update_late)
    if Role.L2 in spec.spellings:
        for times in (1, 2):
            yield replace(named("l2 twice"), mistakes=partial(_penalised_again, spec, times))


def lost_state(spec: Spec, log: Log, step: int) -> Iterator[Variant]:
    """The state is lost just before this step of this log, and in no other log."""

    def losses(other: Log) -> list[int]:
        return [step - 1] if other.name == log.name else []

    if step > 1:
        for what, keeps_count in (("whole state is", False), ("moments are", True)):
            cause = f"its {what} lost before step {step:,}"
            yield Variant(spec, cause, cause, losses=losses, keeps_count=keeps_count)


def retold(spec: Spec, other: Spec, log: Log) -> Log:
    """With the settings of its groups and its changes under another op's names, and no slots."""
    before = other.translated(spec.by_meaning(log.settings))

    def translated(own: Settings) -> Settings:
        after = other.translated(spec.by_meaning(log.settings | own))
        return {name: value for name, value in after.items() if value != before[name]}

    return replace(overriding(translated)(log), slots={})


def _relatives_in(dialect: str, spec: Spec) -> list[Spec]:
    """A dialect's ops of the same family and another algorithm, as optax's AMSGrad is to Adam."""
    return [
        Spec(op, spec.whole)
        for op in catalogue.OPS.values()
        if (op.kind, op.family) == (spec.op.kind, spec.op.family)
        and op.record.dialect.name == dialect
        and op.record.algorithm is not spec.record.algorithm
        and not op.record.takes.needs
    ]


def twins(spec: Spec, with_defaults: bool = False, first: str = "") -> Iterator[Variant]:
    """The same algorithm in other frameworks, at the log's settings or with their own defaults.

    Those of the dialect ``first`` come first, and its other ops of the family are among them.
    """

    def settings(twin: Spec, log: Log) -> Settings:
        names = log.chosen if with_defaults else log.settings
        return twin.translated(spec.by_meaning({name: log.settings[name] for name in names}))

    # A raw op is the kernel of one of these, which users know better.
    known = [twin for twin in spec.twins() if not twin.record.dialect.caller_keeps_state]
    known += _relatives_in(first, spec)
    known.sort(
        key=lambda twin: (twin.record.dialect.name != first, not twin.record.dialect.portable)
    )
    how = ", with its defaults" if with_defaults else ""
    for twin in known:
        name, cause = twin.op.id + how, f"this is {twin.title}{how}"
        yield Variant(
            twin, name, cause, partial(settings, twin), reading=partial(retold, spec, twin)
        )
