"""A moment that has died away is flushed to zero, and no weight is the worse for it."""

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import impl
from impl.engine import subnormals
from impl.records import Role
from reference.optimizers.protocol import Gradient, Setup
from suites.core.subjects.adapters import adapter_of
from suites.tests.engine.owners import OWNERS

TORCH = impl.torch.optim
TINY = np.finfo("float32").smallest_normal
OPTIMIZERS = {
    "Adam": lambda w, **more: TORCH.Adam([w], betas=(0.8, 0.8), **more),
    "NAdam": lambda w, **more: TORCH.NAdam([w], betas=(0.8, 0.8), **more),
    "Adamax": lambda w, **more: TORCH.Adamax([w], betas=(0.8, 0.8), **more),
    "RMSprop": lambda w, **more: TORCH.RMSprop([w], alpha=0.8, momentum=0.8, **more),
    "SGD": lambda w: TORCH.SGD([w], momentum=0.8),
}


def after_a_silence(make, start=1.0, size=1.0, **more):
    """The weights, and the slots before the gradients came back."""
    w = np.full(3, start, "float32")
    optimizer, g = make(w, **more), np.full(3, size, "float32")
    optimizer.step([g])
    for _ in range(500):
        optimizer.step([0 * g])
    slots = np.array([x for x in optimizer.state[w].values() if np.ndim(x)])
    for _ in range(3):
        optimizer.step([g])
    return w, slots


def has_subnormals(array):
    return ((array != 0) & (abs(array) < TINY)).any()


def unflushed(monkeypatch, *args, **more):
    with monkeypatch.context() as patch, impl.use_backend("numpy"):
        patch.setattr(subnormals, "flushed", lambda slot, limit: slot)
        return after_a_silence(*args, **more)


@pytest.mark.parametrize("make", OPTIMIZERS.values(), ids=OPTIMIZERS)
def test_no_moment_stays_subnormal_and_the_weights_keep_their_bits(make, backend, monkeypatch):
    (w, slots), (kept_w, kept_slots) = after_a_silence(make), unflushed(monkeypatch, make)
    assert has_subnormals(kept_slots)
    assert not has_subnormals(slots)
    assert_array_equal(w, kept_w)


@pytest.mark.parametrize("case", [dict(eps=0.0), dict(start=0.0, size=1e-37)])
def test_a_subnormal_that_matters_is_kept(case, backend, monkeypatch):
    make = OPTIMIZERS["Adam"]
    expected, _ = unflushed(monkeypatch, make, **case)
    assert np.isfinite(expected).all()
    assert_array_equal(after_a_silence(make, **case)[0], expected)


@pytest.mark.parametrize("op", OWNERS, ids=lambda op: op.id)
@pytest.mark.parametrize("centered", [False, True])
def test_small_gradients_and_then_none_give_the_weights_that_they_would(op, centered, monkeypatch):
    settings = {**op.bench.args, **op.record.spelled({Role.CENTERED: centered})}

    def weights():
        adapter = adapter_of(op.record, Setup([np.ones((1, 1), "float32")], settings))
        with impl.use_backend("numpy"):
            for g in (1e-19, 0, 0, 0, 1):
                adapter.step([Gradient(np.full((1, 1), g, "float32"))])
        return adapter.weights()

    flushed = weights()
    monkeypatch.setattr(subnormals, "flushed", lambda slot, limit: slot)
    assert_array_equal(flushed, weights())


def test_the_callers_arithmetic_still_has_subnormals():
    after_a_silence(OPTIMIZERS["Adam"])
    assert TINY / np.float32(2) > 0
