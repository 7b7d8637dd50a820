"""Seeded properties of the engine, over every optimizer in the catalogue."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_array_equal

import impl
from impl.engine import Batch, plan, use_backend
from impl.engine.compiled.driver import _STREAMING_BYTES, CHUNK, WORK_PER_THREAD
from impl.engine.compiled.table import STREAMING
from impl.rules import adam
from suites import catalogue
from suites.core.subjects import steps_of


def catalogue_steps():
    steps = {}
    for op in catalogue.OPS.values():
        for config, case in op.cases(catalogue.SEED):
            if op.kind == "optimizer" and not config.refused and case.dtype == "float64":
                # A tensor-level rule is the same code under both backends.
                for step in (s for s in steps_of(case) if not any(rule.shapes for rule, _ in s)):
                    steps.setdefault(
                        tuple(rule for rule, _ in step), (f"{op.id}:{config.name}", step)
                    )
    return dict(steps.values())


STEPS = catalogue_steps()
ADAM = adam.adam(lr=0.1, beta1=0.8, beta2=0.9, epsilon=1e-3, t=3)

seeds = st.integers(0, 2**32 - 1)
dtypes = st.sampled_from(["float32", "float64"])
shapes = st.lists(st.integers(0, 6), max_size=3).map(tuple)


def operands(step, shape, dtype, random):
    """Slots fall from first to last, which keeps a centered variance positive."""
    count = sum(len(rule.slots) for rule, _ in step)
    slots = [random.uniform(1, 2, shape) / 4**k for k in range(count)]
    return [
        np.array(x, dtype) for x in (random.normal(size=shape), random.normal(size=shape), *slots)
    ]


def plan_of(step, *tensors):
    return plan([Batch(step, [tuple(t) for t in tensors], lambda i: "abcdefgh"[: len(tensors[i])])])


def take(step, *tensors):
    plan_of(step, *tensors)()


def copies(arrays):
    return [array.copy() for array in arrays]


def assert_all_equal(ours, theirs):
    for a, b in zip(ours, theirs, strict=True):
        assert_array_equal(a, b, strict=True)


@pytest.mark.parametrize("name", STEPS)
@pytest.mark.parametrize("dtype", ["float32", "float64"])
def test_the_backends_agree_in_every_lane(name, dtype):
    step, random = STEPS[name], np.random.default_rng(0)
    for size in (1, 7, 8, 31, 33, 64, 203):
        compiled = operands(step, size, dtype, random)
        compiled[1][4::9] = random.choice([0, np.nan, np.inf, -np.inf], len(compiled[1][4::9]))
        vectorised = copies(compiled)
        take(step, compiled)
        with use_backend("numpy"):
            take(step, vectorised)
        if all(hyper.get("lr_power", -0.5) == -0.5 for _, hyper in step):
            assert_all_equal(compiled, vectorised)
        else:
            # NumPy's pow and the C library's differ in the last place.
            eps = np.finfo(dtype).eps
            for a, b in zip(compiled, vectorised, strict=True):
                np.testing.assert_allclose(a, b, rtol=512 * eps, atol=512 * eps)


@given(seeds, dtypes, st.lists(shapes, min_size=1, max_size=5))
def test_the_backends_agree_on_many_tensors(seed, dtype, shapes):
    random = np.random.default_rng(seed)
    compiled = [operands(ADAM, shape, dtype, random) for shape in shapes]
    vectorised = [copies(tensor) for tensor in compiled]
    take(ADAM, *compiled)
    with use_backend("numpy"):
        for tensor in vectorised:
            take(ADAM, tensor)
    for ours, theirs in zip(compiled, vectorised, strict=True):
        assert_all_equal(ours, theirs)


def relaid(array, random):
    """The same values in a buffer of NaNs, permuted, reversed, spaced or unaligned."""
    order = random.permutation(array.ndim)
    strides = random.choice([1, 1, -1, 2, -3], array.ndim)
    shape = [array.shape[axis] * abs(stride) for axis, stride in zip(order, strides, strict=True)]
    raw = np.empty(int(np.prod(shape)) * array.itemsize + 1, np.uint8)
    buffer = (raw[1:] if random.random() < 0.2 else raw[:-1]).view(array.dtype).reshape(shape)
    buffer[...] = np.nan
    view = buffer[(*(slice(None, None, s) for s in strides), ...)].transpose(np.argsort(order))
    view[...] = array
    return view, buffer


@given(seeds, dtypes, shapes, st.booleans())
def test_any_layout_gives_the_contiguous_result(backend, seed, dtype, shape, sparse):
    random = np.random.default_rng(seed)
    plain = operands(ADAM, shape, dtype, random)
    views, buffers = map(list, zip(*(relaid(array, random) for array in plain), strict=True))
    gaps = [np.isnan(buffer).sum() for buffer in buffers]
    for tensor in (plain.copy(), views.copy()):
        if sparse and shape:
            rows = np.random.default_rng(seed).integers(0, max(shape[0], 1), shape[0])
            tensor[1] = impl.IndexedSlices(tensor[1], rows)
        take(ADAM, tensor)
    assert_all_equal(views, plain)
    assert [np.isnan(buffer).sum() for buffer in buffers] == gaps


def test_fortran_order_throughout(backend):
    plain = operands(ADAM, (5, 7), "float32", np.random.default_rng(0))
    fortran = [np.asfortranarray(array) for array in plain]
    take(ADAM, plain)
    take(ADAM, fortran)
    assert_all_equal(fortran, plain)


@given(
    seeds,
    dtypes,
    st.lists(st.integers(0, 4), max_size=12),
    st.sampled_from([(), (1,), (35,), (2, 3)]),
)
def test_sparse_rows_are_dense_steps_in_turn(backend, seed, dtype, rows, row_shape):
    random = np.random.default_rng(seed)
    w, _, m, v = operands(ADAM, (6, *row_shape), dtype, random)
    values = random.normal(size=(len(rows), *row_shape)).astype(dtype)
    expected = copies((w, m, v))
    for row, value in zip(rows, values, strict=True):
        a, b, c = (array[row, ...] for array in expected)
        take(ADAM, (a, value, b, c))
    take(ADAM, (w, impl.IndexedSlices(values, rows), m, v))
    assert_all_equal((w, m, v), expected)


@pytest.mark.parametrize("count", [2, 3, 8])
def test_results_do_not_depend_on_the_threads(threads, count):
    random = np.random.default_rng(count)
    sizes = [8 * WORK_PER_THREAD + 5, 0, CHUNK, 3, CHUNK + 1, (50, 40)]
    threaded = [operands(ADAM, size, "float32", random) for size in sizes]
    serial = [copies(tensor) for tensor in threaded]
    slices = impl.IndexedSlices(
        random.normal(size=(9000, 40)).astype("f"), random.integers(0, 50, 9000)
    )
    threads(count)
    for backend, tensors in (("numba", threaded), ("numpy", serial)):
        w, _, m, v = tensors[-1]
        with use_backend(backend):
            take(ADAM, *tensors[:-1], (w, slices, m, v))
    for ours, theirs in zip(threaded, serial, strict=True):
        assert_all_equal(ours, theirs)


def test_a_step_that_prefetches_is_the_same_step():
    streamed = operands(ADAM, _STREAMING_BYTES // 32 + 77, "float64", np.random.default_rng(0))
    vectorised = copies(streamed)
    with use_backend("numba"):
        planned = plan_of(ADAM, streamed)
    # The driver chooses it only on some CPUs.
    planned.args[0][0, STREAMING] = 1
    planned()
    with use_backend("numpy"):
        take(ADAM, vectorised)
    assert_all_equal(streamed, vectorised)


@given(st.integers(0, 40), st.integers(0, 40), st.booleans())
def test_a_gradient_may_be_a_view_of_what_the_step_writes(backend, start, grad_start, reverse):
    memory = np.linspace(1, 2, 80)
    w, g = memory[start:][:40], memory[grad_start:][:40][:: -1 if reverse else 1]
    expected = [w.copy(), g.copy(), np.zeros(40), np.zeros(40)]
    take(ADAM, expected)
    take(ADAM, (w, g, np.zeros(40), np.zeros(40)))
    assert_array_equal(w, expected[0])


@given(st.lists(st.tuples(st.integers(0, 200), st.integers(0, 12)), min_size=1, max_size=12))
def test_overlap_is_refused_exactly_when_there_is_any(backend, spans):
    memory, uses = np.zeros(212), np.zeros(212, int)
    tensors = []
    for start, size in spans:
        uses[start : start + size] += 1
        tensors.append(
            (memory[start : start + size], np.ones(size), np.zeros(size), np.zeros(size))
        )
    if uses.max() > 1:
        with pytest.raises(ValueError, match="overlap"):
            take(ADAM, *tensors)
        assert not memory.any()
    else:
        take(ADAM, *tensors)
        assert_array_equal(memory != 0, uses == 1)
