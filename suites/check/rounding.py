"""How a kernel in half precision rounds, and whether one has quantised its state."""

from collections.abc import Callable
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from impl.operands import Array
from suites.check import departures
from suites.core import variants
from suites.core.causes import Cause
from suites.core.fitting import is_nearer
from suites.core.inputs import Inputs
from suites.core.log import Log
from suites.core.mistakes import narrow_state
from suites.core.replay import Variant, blocks, free_run, reproduces
from suites.core.spec import Settings, Spec
from suites.core.tolerance import epsilon_of, largest_of

#: A run of updates that are each this many times too small to move a weight by one unit.
_SMALLNESS, _STEPS, _ELEMENTS = 8, 200, 64
#: Updates this small are lost even with Kahan summation in bfloat16, but not in float32.
_TINY, _TINY_STEPS = 2048, 5_200
#: A model of the rounding is the kernel's if it gives this share of its values to the bit. The
#: rest is for ties, which float32 and float64 break differently.
_EXACT_SHARE = 0.97
#: Quantised state is off by less than this share of the updates' norm. In 4 bits, it is a fifth.
_MOST_NOISE, _QUANTISED_STEPS = 1 / 3, 20


class Rounding(NamedTuple):
    text: str
    #: Whether it is how the frameworks round. If not, `name` is the departure's, if it has one.
    is_usual: bool = False
    name: str = ""


_MASTER = Rounding("it keeps float32 master weights", name=departures.MASTER)


def small_updates(
    maker: Inputs, chosen: Settings, smallness: int = _SMALLNESS, steps: int = _STEPS
) -> Log | None:
    """Equal weights whose updates are each lost in rounding, and add up to several units. It holds
    the op's own results. None if the op has no such run."""
    log = maker.log("updates too small for their weights", chosen, steps, size=_ELEMENTS)
    log = replace(log, params=np.zeros_like(log.params), grads=np.ones_like(log.grads))
    op, epsilon = Variant(maker.spec), epsilon_of(maker.dtype)
    largest = np.abs(np.diff(free_run(op, log).params, axis=0)).max()
    if not 0 < largest < np.inf:
        return None
    unit = 2.0 ** np.ceil(np.log2(smallness * largest))
    start = 1.75 * unit / epsilon
    if start > largest_of(maker.dtype) / 2:
        return None
    log = free_run(op, replace(log, params=np.full_like(log.params, start)))
    is_lost = np.abs(np.diff(log.params, axis=0)).max() < 8 / 3 * unit / smallness
    return log if is_lost and np.abs(log.params[-1] - log.params[0]).min() > 1.25 * unit else None


def _states(spec: Spec, dtype: str) -> dict[str, Variant]:
    return {
        "": variants.of_mistake(spec, narrow_state(dtype)),
        ", with float32 state": Variant(spec),
    }


def _gives(exact: Array, log: Log, dtype: str) -> bool:
    """Only weights that start at 0 show every bit of their updates."""
    shown = log.params[0] == 0
    return bool((exact.astype(dtype) == log.params[1:])[:, shown].mean() >= _EXACT_SHARE)


def _keeping(maker: Inputs, chosen: Settings, run: Callable[[Log], Log]) -> Rounding:
    """For a kernel that keeps small updates, and whose values no replay gives to the bit."""
    expected = (
        small_updates(maker, chosen, _TINY, _TINY_STEPS) if maker.dtype == "bfloat16" else None
    )
    if expected is None:
        text = "it keeps small updates, by Kahan summation or with master weights"
        return Rounding(text, name=departures.KAHAN)
    tiny = run(expected)
    if np.array_equal(tiny.params[-1], tiny.params[0]):
        return Rounding(
            "it uses Kahan summation, and so keeps small updates", name=departures.KAHAN
        )
    return _MASTER


def rounding_of(
    maker: Inputs, ordinary: Log, expected: Log, undecayed: Settings, run: Callable[[Log], Log]
) -> Rounding:
    """``expected`` is the op's run of `small_updates`. ``undecayed`` are the ordinary run's
    settings, with no weight decay if the kernel can be told so."""
    spec, dtype, small = maker.spec, maker.dtype, run(expected)
    wanted, moved = (log.params[-1] - log.params[0] for log in (expected, small))
    unit = epsilon_of(dtype) * 2.0 ** np.floor(np.log2(np.abs(small.params[0, 0])))
    if not moved.any():
        for state, model in _states(spec, dtype).items():
            exact = np.concatenate([block.expected for (block,) in blocks(model, ordinary, dtype)])
            if _gives(exact, ordinary, dtype):
                return Rounding(f"it rounds once, at the end of a step{state}", is_usual=True)
        return Rounding("it rounds after each operation", is_usual=True)
    if not abs(moved.mean() - wanted.mean()) <= 0.5 * abs(wanted.mean()) + unit / 2:
        return Rounding(
            f"small updates should move the weight by {wanted.mean():.3g} in total, "
            f"but move it by {moved.mean():.3g}"
        )
    if np.ptp(small.params, axis=1).any():
        return Rounding("it uses stochastic rounding", name=departures.STOCHASTIC)
    for model in _states(spec, dtype).values():
        if _gives(free_run(model, ordinary).params[1:], ordinary, dtype):
            return _MASTER
    return _keeping(maker, undecayed, run)


def is_only_noise(spec: Spec, log: Log, dtype: str) -> bool:
    """For a kernel whose state is quantised: whether this run shows no other fault. Its first step
    must be right, and no known mistake in the handling of its course may come nearer to it."""
    op = Variant(spec)
    if not reproduces(op, [log.part(1)], dtype):
        return False
    mistakes = [*variants.without_effect(spec, log), *variants.of_use(spec, [log])]
    return not any(is_nearer(mistake, op, log, dtype) for mistake in mistakes)


@np.errstate(all="ignore")
def quantised(spec: Spec, failed: Log, dtype: str, run: Callable[[Log], Log]) -> Cause | None:
    """No replay gives such numbers. The signs are these: the first step is right, later ones
    scatter on both sides, and an element's result depends on its neighbours' gradients."""
    if spec.schedules or failed.course.shapes or failed.width < 2:
        return None
    # Gradients of one size, as in a layer, for which the quantisation was made.
    grads = np.random.RandomState(0).randn(_QUANTISED_STEPS, failed.width).astype(dtype)
    log = run(replace(failed, grads=grads.astype(float), rates=None))
    judged = [block for block, *_ in blocks(Variant(spec), log, dtype)]
    expected = np.concatenate([block.expected for block in judged])
    wrong = np.concatenate([block.excess for block in judged]) > 1
    if wrong[0].any() or not wrong.any():
        return None
    errors, updates = log.params[1:] - expected, expected - log.params[:-1]
    share = float(np.linalg.norm(errors[1:]) / np.linalg.norm(updates[1:]))
    is_scatter = 0.2 < (errors[wrong] > 0).mean() < 0.8
    if not (is_scatter and share < _MOST_NOISE):
        return None
    again = run(replace(log, grads=log.grads * np.resize([1, 0.375], log.width)))
    if np.array_equal(again.params[:, ::2], log.params[:, ::2]):
        return None
    size = f"over {_QUANTISED_STEPS} steps, its updates are off by {share:.1%} of their norm"
    return Cause(f"its state is quantised: {size}", (departures.QUANTISED,), is_replayed=False)
