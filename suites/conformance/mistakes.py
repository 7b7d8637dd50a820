"""Mistakes planted in the rules, as proof that the suite can fail.

A mistake sits between a dialect and a real backend, and changes the batches that pass. So the op's
public call, the engine and the comparison all run as they do for a verdict.
"""

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass
from functools import partialmethod
from typing import Any
from unittest.mock import patch

import numpy as np

from impl.engine import Backend, Batch, Rule, Step, backend_named
from impl.engine.ops import X, sqrt
from impl.operands import Array
from impl.rules import adagrad, adam, modifiers, nadam, radam, rmsprop
from impl.rules.averages import approach, blend
from impl.rules.lbfgs import Memory

_Hyper = Mapping[str, float]
_Run = Callable[[], None]


@dataclass(frozen=True)
class Mistake:
    name: str
    #: Whether the mistake can be made in a step. Those that can are planted in its op.
    fits: Callable[[Step], bool]
    #: Plans the batches wrongly, given a backend that would plan them rightly.
    plan: Callable[[Backend, Sequence[Batch]], _Run]

    def on(self, backend: str) -> Backend:
        return lambda batches: self.plan(backend_named(backend), batches)


def _in_rule(name: str, change: Callable[[Rule, _Hyper], Step | None]) -> Mistake:
    """``change`` gives what replaces a rule, or None for one that it leaves alone."""

    def changed(step: Step) -> Step:
        return tuple(new for old in step for new in change(*old) or (old,))

    return Mistake(
        name,
        lambda step: any(change(*stage) for stage in step),
        lambda backend, batches: backend([b._replace(step=changed(b.step)) for b in batches]),
    )


def _uphill(rule: Rule, hyper: _Hyper) -> Step | None:
    if rule.modifies:
        return None
    return (
        rule(**{**hyper, "lr": -hyper["lr"]})
        if "lr" in hyper
        else modifiers.ascent() + rule(**hyper)
    )


def _one_step_ahead(rule: Rule, hyper: _Hyper) -> Step | None:
    ahead = {
        f"{b}_power": hyper[f"{b}_power"] * hyper[b]
        for b in ("beta1", "beta2")
        if f"{b}_power" in hyper and b in hyper
    }
    if "t" in hyper:
        ahead["t"] = hyper["t"] + 1
    return rule(**{**hyper, **ahead}) if ahead else None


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


_ACROSS_THE_ROOT = {
    rule: Rule(update, rule.prepare)
    for rule, update in (
        (adagrad.adagrad, adagrad.adagrad_inside.update),
        (adagrad.adagrad_inside, adagrad.adagrad.update),
        (rmsprop.outside_with_momentum, _rmsprop_inside),
        (rmsprop.inside, _rmsprop_outside),
        (rmsprop.blended_inside, _rmsprop_outside),
    )
}


def _epsilon_moved(rule: Rule, hyper: _Hyper) -> Step | None:
    """To the other side of the root, or of Adam's bias correction."""
    if not hyper.get("epsilon"):
        return None
    if rule in _ACROSS_THE_ROOT:
        return _ACROSS_THE_ROOT[rule](**hyper)
    if "beta2_power" in hyper:
        factor = (1 - hyper["beta2_power"]) ** (0.5 if rule.prepare is adam.hat else -0.5)
    elif rule in (adam.adam, adam.amsgrad, nadam.nadam, radam.radam):
        factor = (1 - hyper["beta2"] ** hyper["t"]) ** -0.5
    else:
        return None
    return rule(**{**hyper, "epsilon": hyper["epsilon"] * factor})


def _epsilon_missing(rule: Rule, hyper: _Hyper) -> Step | None:
    return rule(**{**hyper, "epsilon": 0.0}) if hyper.get("epsilon") else None


def _unwritten(
    pick: Callable[[Sequence[Array]], Iterator[tuple[Array, Any]]],
) -> Callable[[Backend, Sequence[Batch]], _Run]:
    """``pick`` gives the places in a parameter and its slots that keep their old values."""

    def plan(backend: Backend, batches: Sequence[Batch]) -> _Run:
        run = backend(batches)
        states = [(w, *slots) for batch in batches for w, _, *slots in batch.tensors]
        kept = [(array, at, array.flat[at]) for state in states for array, at in pick(state)]

        def run_and_undo() -> None:
            run()
            for array, at, old in kept:
                array.flat[at] = old

        return run_and_undo

    return plan


def _tail(state: Sequence[Array]) -> Iterator[tuple[Array, Any]]:
    # A sparse kernel's loop is over one row, so the tail is that of the last axis.
    width = state[0].shape[-1] if state[0].ndim else 1
    at = np.flatnonzero(np.arange(state[0].size) % width >= width // 8 * 8)
    return ((array, at) for array in state if array.shape == state[0].shape)


def _slot(k: int) -> Mistake:
    return Mistake(
        f"slot {k} not written",
        lambda step: sum(len(rule.slots) for rule, _ in step) >= k,
        _unwritten(lambda state: ((array, slice(None)) for array in state[k : k + 1])),
    )


def _patched(name: str, wrong: Callable[..., Any]) -> AbstractContextManager[Any]:
    return patch.object(Memory, name, partialmethod(wrong, getattr(Memory, name)))


def _stale_scale(memory: Memory, learn: Callable[..., None], grad: Array, history: int) -> None:
    before = memory.H_diag
    learn(memory, grad, history)
    memory.H_diag = before


def _skewed(memory: Memory, learn: Callable[..., None], grad: Array, history: int) -> None:
    """The smallest of the mistakes, for the slots whose magnitudes are the most generous."""
    learn(memory, grad, history)
    memory.ro[-1:] = [np.float64(np.float32(x)) for x in memory.ro[-1:]]


#: L-BFGS does not go through the engine, so its mistakes are patched into its memory.
LBFGS_MISTAKES: dict[str, Callable[[], AbstractContextManager[Any]]] = {
    "wrong sign": lambda: _patched("direction", lambda self, right, grad: -right(self, grad)),
    "slot 1 not written": lambda: _patched("learn", lambda *_: None),
    "scale not updated": lambda: _patched("learn", _stale_scale),
    "curvature in float32": lambda: _patched("learn", _skewed),
}

MISTAKES = [
    _in_rule("epsilon moved", _epsilon_moved),
    _in_rule("epsilon missing", _epsilon_missing),
    _in_rule("step off by one", _one_step_ahead),
    _in_rule("wrong sign", _uphill),
    Mistake("SIMD tail dropped", lambda step: True, _unwritten(_tail)),
    *(_slot(k) for k in (1, 2, 3)),
]
