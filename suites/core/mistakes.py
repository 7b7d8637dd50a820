"""Mistakes planted in the rules, as proof that the suite can fail, and to name those of users.

A mistake sits between a dialect and a real backend, and changes the batches that pass. So the op's
public call, the engine and the comparison all run as they do for a verdict.
"""

from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass
from functools import partial, partialmethod
from typing import Any
from unittest.mock import patch

import numpy as np

from impl.engine import Backend, Batch, Step, backend_named
from impl.operands import Array
from impl.rules.lbfgs import Memory
from suites.core import wrong_rules as wrong

_ORDINALS = ("first", "second", "third")
_Run = Callable[[], None]


@dataclass(frozen=True)
class Mistake:
    name: str
    #: As ``samestep check`` words it. Empty for one that it finds in another way.
    cause: str
    #: Whether the mistake can be made in a step. Those that can are planted in its op.
    fits: Callable[[Step], bool]
    #: Plans the batches wrongly, given a backend that would plan them rightly.
    plan: Callable[[Backend, Sequence[Batch]], _Run]
    #: The steps that it takes to show. None if that depends on more, so that it is not planted.
    steps: int | None = 1

    def on(self, backend: str) -> Backend:
        return lambda batches: self.plan(backend_named(backend), batches)


def in_step(name: str, cause: str, change: wrong.Change, steps: int | None = 1) -> Mistake:
    return Mistake(
        name,
        cause,
        lambda step: change(step) is not None,
        lambda backend, batches: backend(
            [Batch(change(b.step) or b.step, b.tensors, b.names) for b in batches]
        ),
        steps,
    )


def _has_slots(count: int) -> Callable[[Step], bool]:
    return lambda step: sum(len(rule.slots) for rule, _ in step) >= count


def _slots(batches: Sequence[Batch]) -> Iterator[list[Array]]:
    return (slots for batch in batches for _, _, *slots in batch.tensors)


def _starting(k: int, right: float, instead: float) -> Mistake:
    def plan(backend: Backend, batches: Sequence[Batch]) -> _Run:
        for slots in _slots(batches):
            # Only before its first step does a slot have one such value all over.
            if len(slots) >= k and (slots[k - 1] == right).all():
                slots[k - 1][...] = instead
        return backend(batches)

    cause = f"its {_ORDINALS[k - 1]} state tensor starts at {instead}, not at {right}"
    return Mistake(f"slot {k} starts at {instead}", cause, _has_slots(k), plan, None)


def narrow_state(dtype: str) -> Mistake:
    def plan(backend: Backend, batches: Sequence[Batch]) -> _Run:
        # Imported late, as it is slow to load.
        import ml_dtypes

        run = backend(batches)

        @np.errstate(over="ignore")
        def run_and_round() -> None:
            run()
            for slot in (slot for slots in _slots(batches) for slot in slots):
                slot[...] = slot.astype(getattr(ml_dtypes, dtype, dtype))

        return run_and_round

    return Mistake(f"state in {dtype}", f"its state is kept in {dtype}", _has_slots(1), plan)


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
        f"its {_ORDINALS[k - 1]} state tensor is never updated",
        _has_slots(k),
        _unwritten(lambda state: ((array, slice(None)) for array in state[k : k + 1])),
    )


def _patched(name: str, instead: Callable[..., Any]) -> AbstractContextManager[Any]:
    return patch.object(Memory, name, partialmethod(instead, getattr(Memory, name)))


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
    in_step(
        "epsilon before the correction",
        "epsilon is added before bias correction",
        wrong.epsilon_and_correction(before=True),
    ),
    in_step(
        "epsilon after the correction",
        "epsilon is added after bias correction",
        wrong.epsilon_and_correction(before=False),
    ),
    in_step("epsilon inside the root", "epsilon is inside the square root", wrong.epsilon_inside),
    in_step(
        "epsilon outside the root", "epsilon is outside the square root", wrong.epsilon_outside
    ),
    in_step("epsilon missing", "epsilon is missing", wrong.without_epsilon),
    in_step(
        "bias correction missing",
        "bias correction is missing",
        wrong.counting(lambda t: np.inf, only_bias=True),
    ),
    in_step(
        "first correction missing",
        "only the first moment's bias correction is missing",
        wrong.without_correction("beta1_power"),
    ),
    in_step(
        "second correction missing",
        "only the second moment's bias correction is missing",
        wrong.without_correction("beta2_power"),
    ),
    in_step(
        "step off by one",
        "the step is off by one: it counts from 2",
        wrong.counting(lambda t: t + 1),
    ),
    in_step(
        "step one behind",
        "the step is off by one: it counts from 0",
        wrong.counting(lambda t: t - 1),
    ),
    in_step(
        "counter wraps", "the step counter wraps after 255", wrong.counting(lambda t: t % 256), 257
    ),
    in_step(
        "signed counter wraps",
        "the step counter is a signed byte: it wraps after 127",
        wrong.counting(lambda t: (t + 128) % 256 - 128),
        129,
    ),
    in_step(
        "decay decoupled", "weight decay is decoupled, not added to the gradient", wrong.decoupled
    ),
    in_step("decay coupled", "weight decay is coupled: it is added to the gradient", wrong.coupled),
    in_step("decay missing", "weight decay is missing", wrong.without_decay),
    in_step(
        "decay without the rate",
        "decoupled weight decay is not multiplied by the learning rate",
        wrong.decay_without_rate,
    ),
    in_step(
        "decay after the update",
        "weight decay is applied after the update, not before it",
        wrong.decay_afterwards,
        None,
    ),
    *(
        in_step(
            f"count in {dtype}",
            f"the step count is kept in {dtype}: it stops at {last:,}",
            wrong.counting(partial(min, last)),
            None,
        )
        for dtype, last in (("bfloat16", 256), ("float16", 2048))
    ),
    in_step("Nesterov added", "it uses Nesterov momentum", wrong.with_nesterov),
    in_step("Nesterov missing", "it leaves Nesterov momentum out", wrong.without_nesterov),
    in_step("wrong sign", "the step has the wrong sign", wrong.uphill),
    Mistake("SIMD tail dropped", "", lambda step: True, _unwritten(_tail)),
    *(_slot(k) for k in (1, 2, 3)),
    _starting(1, 1, 0),
    *(_starting(k, 0, 1) for k in (1, 2)),
    *map(narrow_state, ("bfloat16", "float16")),
]
