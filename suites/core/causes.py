"""What else a log may be of. A cause is claimed only if its replay gives all of the user's
numbers."""

from collections.abc import Callable, Collection, Iterator, Sequence
from dataclasses import replace
from functools import partial

import numpy as np

from impl.engine import Step
from impl.records import Role, flattened
from suites.core.log import Log
from suites.core.mistakes import MISTAKES, UNWRITTEN
from suites.core.oracle import oracle
from suites.core.replay import Variant, blocks, divergence
from suites.core.spec import Settings, Spec, replaced
from suites.core.subjects import batches_of

#: What `impl` raises for settings that a guess has made invalid.
_INVALID = (
    ValueError,
    TypeError,
    KeyError,
    RuntimeError,
    AssertionError,
    ArithmeticError,
    IndexError,
)
_ROUND = [m * 10.0**e for e in range(-12, 4) for m in (1, 2, 5)]
_NEAR_ONE = sorted({round(1 - x, 9) for x in _ROUND if 1e-5 <= x < 0.5} | {0.3, 0.4, 0.6, 0.7})
#: A fit looks this many steps past the first that differs, at this many elements, if that is early.
_FIT_STEPS, _FIT_ELEMENTS, _FIT_UNTIL = 8, 64, 500
_TURNS = 8


def reproduces(variant: Variant, logs: Sequence[Log], dtype: str) -> bool:
    try:
        return not any(divergence(variant, log, dtype) for log in logs)
    except _INVALID:
        return False


def steps_of(spec: Spec, log: Log) -> list[Step]:
    ours = oracle(spec, log.settings, np.ones(1))
    return [batch.step for batch in batches_of(lambda: ours.step([spec.gradient(np.ones(1))]))]


def _in_memory_order(log: Log) -> Log:
    if not log.transposed:
        return log
    return replace(
        log, grads=log.grads.reshape(-1, *log.transposed).swapaxes(1, 2).reshape(log.grads.shape)
    )


def _one_late(log: Log) -> Log:
    return replace(log, params=log.params[1:], grads=log.grads[1:]) if len(log.grads) else log


def mistakes(spec: Spec, logs: Sequence[Log]) -> Iterator[Variant]:
    """Those of the catalogue that could be made under these logs' settings."""
    if spec.schedules:
        yield Variant(spec, "step off by one", "the schedule is one step ahead", head_start=1)
        yield Variant(spec, "step one behind", "the schedule is one step behind", reading=_one_late)
        return
    steps = [step for log in logs for step in steps_of(spec, log)]
    for mistake in MISTAKES:
        if mistake.cause and any(map(mistake.fits, steps)):
            yield Variant(spec, mistake.name, mistake.cause, backend=mistake.on("numpy"))
    if any(log.transposed for log in logs):
        cause = "strides are ignored: a transposed gradient is read in its memory's order"
        yield Variant(spec, "strides ignored", cause, reading=_in_memory_order)


def twins(spec: Spec) -> Iterator[Variant]:
    def without_slots(log: Log) -> Log:
        return replace(log, slots={})

    def same(twin: Spec, log: Log) -> Settings:
        return twin.translated(spec.by_meaning(log.settings))

    def own_defaults(twin: Spec, log: Log) -> Settings:
        return twin.translated(spec.by_meaning({name: log.settings[name] for name in log.chosen}))

    if spec.schedules:
        return
    # A raw op is the kernel of one of these, which users know better.
    known = [twin for twin in spec.twins() if not twin.record.dialect.caller_keeps_state]
    known.sort(key=lambda twin: not twin.record.dialect.portable)
    for settings, how in ((same, ""), (own_defaults, ", with its defaults")):
        for twin in known:
            name, cause = twin.op.id + how, f"this is {twin.title}{how}"
            yield Variant(twin, name, cause, partial(settings, twin), reading=without_slots)


def _stuck(spec: Spec, logs: Sequence[Log], dtype: str) -> str | None:
    """Elements that never move, where all of the others conform."""
    if spec.schedules:
        return None
    found = None
    for log in logs:
        if divergence(Variant(spec), log, dtype):
            still = log.still
            if not still.any() or not (
                still.all() or reproduces(Variant(spec), [log.part(None, ~still)], dtype)
            ):
                return None
            # One whose updates are all lost in rounding is right to stay.
            wrong = [(b.excess > 1).any(axis=0) for b, *_ in blocks(Variant(spec), log, dtype)]
            found = found or [log.index(int(i)) for i in np.flatnonzero(np.any(wrong, axis=0))]
            if still.all():
                return "no element is ever updated" if all(x.still.all() for x in logs) else None
    if not found:
        return None
    listed = ", ".join(map(str, found[:8]))
    if len(found) > 8:
        listed += f" and {len(found) - 8:,} more"
    return f"some elements are never updated: {listed}"


def spelled(spec: Spec, name: str) -> str:
    """A member of a pair goes by its role, as ``beta1`` for ``betas[0]``."""
    return spec.roles[name].name.lower() if "[" in name and name in spec.roles else name


def as_if(spec: Spec, name: str, value: object) -> Variant:
    cause = f"it behaves as if {spelled(spec, name)} were {value!r}"
    return Variant(spec, cause, cause, lambda log: replaced(log.settings, name, value))


def _scaled_rate(spec: Spec, factor: float) -> Variant:
    """Whatever the rate is set to."""
    name, cause = str(spec.rate), f"its rate is {factor!r} times what it should be"
    return Variant(
        spec,
        cause,
        cause,
        lambda log: replaced(log.settings, name, factor * log.settings[name]),
        reading=lambda log: log if log.rates is None else replace(log, rates=factor * log.rates),
    )


def _fitted(
    variant: Callable[[float], Variant], negative: bool, log: Log, dtype: str
) -> Iterator[float]:
    """Values for a variant's one number, the roundest first."""

    def misfit(value: float) -> float:
        try:
            columns = (b for block in blocks(variant(value), log, dtype) for b in block)
            return sum(float(np.log1p(np.minimum(b.excess, 1e12)).sum()) for b in columns)
        except _INVALID:
            return np.inf

    grid = sorted({0.0, *_NEAR_ONE, *(float(f"{x:g}") * (-1 if negative else 1) for x in _ROUND)})
    best = int(np.argmin([misfit(x) for x in grid]))
    yield grid[best]
    low, high = grid[max(best - 1, 0)], grid[min(best + 1, len(grid) - 1)]
    for _ in range(7):
        finer = np.linspace(low, high, 9)
        best = int(np.argmin([misfit(float(x)) for x in finer]))
        low, high = finer[max(best - 1, 0)], finer[min(best + 1, 8)]
    yield from dict.fromkeys(float(f"{finer[best]:.{digits}g}") for digits in range(1, 7))


def _values(spec: Spec, name: str, log: Log, short: Log, dtype: str) -> Iterator[float]:
    """Those to try for one setting. ``short`` is the part of the log to fit."""
    now = flattened(log.settings)[name]
    if isinstance(now, bool):
        yield not now
    elif isinstance(now, int) and spec.schedules:
        # A number of steps shows where the curve turns, or in its slope.
        slope = np.sign(np.diff(log.params[:, 0]))
        turns = np.flatnonzero(np.diff(slope))[:_TURNS]
        yield from dict.fromkeys(int(turn) + k for turn in turns for k in (2, 1))
        yield from sorted(range(max(now - 12, 0), now + 13), key=lambda x: abs(x - now))
        fitted = _fitted(lambda x: as_if(spec, name, round(x)), False, short, dtype)
        yield from dict.fromkeys(map(round, fitted))
    elif isinstance(now, int | float) or (now is None and spec.meaning(name) is Role.WEIGHT_DECAY):
        yield from _fitted(partial(as_if, spec, name), (now or 0) < 0, short, dtype)


def _another_setting(spec: Spec, logs: Sequence[Log], dtype: str) -> str | None:
    log, found = next((log, d) for log in logs if (d := divergence(Variant(spec), log, dtype)))
    if found.step > _FIT_UNTIL:
        return None
    near = np.argsort(np.abs(np.arange(log.params.shape[1]) - found.position))[:_FIT_ELEMENTS]
    short = log.part(found.step + _FIT_STEPS, np.sort(near))

    def variants() -> Iterator[Variant]:
        for name in flattened(log.settings):
            yield from (as_if(spec, name, x) for x in _values(spec, name, log, short, dtype))
        if spec.rate:
            scaled = partial(_scaled_rate, spec)
            yield from map(scaled, _fitted(scaled, False, short, dtype))

    return next((v.cause for v in variants() if reproduces(v, [short, *logs], dtype)), None)


def _option_left_out(
    spec: Spec, logs: Sequence[Log], dtype: str, takes: Collection[str]
) -> str | None:
    options = (name for name, x in logs[0].settings.items() if x is True and name not in takes)
    variants = (as_if(spec, name, False) for name in options)
    return next((v.cause for v in variants if reproduces(v, logs, dtype)), None)


def named_cause(spec: Spec, logs: Sequence[Log], dtype: str) -> str | None:
    """Another framework's op, a known mistake, or both where they are one."""
    groups = twins(spec), mistakes(spec, logs)
    firsts = (
        next((v.cause for v in group if reproduces(v, logs, dtype)), None) for group in groups
    )
    return ": ".join(filter(None, firsts)) or None


def cause_of(
    spec: Spec, logs: Sequence[Log], dtype: str, takes: Collection[str] = ()
) -> str | None:
    """Why logs of which some differ do so; None if nothing that was tried gives their numbers."""
    cause = _stuck(spec, logs, dtype) or named_cause(spec, logs, dtype)
    if cause and cause.endswith(UNWRITTEN):
        # A kernel that does not know of an option has no slot for it.
        return _option_left_out(spec, logs, dtype, takes) or cause
    return cause or _another_setting(spec, logs, dtype)
