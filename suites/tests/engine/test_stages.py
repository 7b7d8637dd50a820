"""Rules with sums over their tensor, in compiled stages."""

import tracemalloc
from contextlib import nullcontext

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_equal

import impl
from suites.core.subjects.forms import forbidding

TORCH, KERAS, PADDLE = impl.torch.optim, impl.keras.optimizers, impl.paddle.optimizer


def in_keras(optimizer, w):
    return lambda g: optimizer.apply([g], [w])


def in_a_list(optimizer):
    return lambda g: optimizer.step([g])


STEPS = {
    "torch's Adafactor": lambda w: in_a_list(TORCH.Adafactor([w], weight_decay=0.1, maximize=True)),
    "Paddle's Lamb": lambda w: in_a_list(PADDLE.Lamb(0.01, parameters=[w])),
    "Keras's Adafactor": lambda w: in_keras(KERAS.Adafactor(0.01, weight_decay=0.1), w),
    "Hugging Face's Adafactor": lambda w: in_a_list(impl.transformers.Adafactor([w])),
    "Hugging Face's Adafactor with momentum": lambda w: in_a_list(
        impl.transformers.Adafactor([w], beta1=0.9, weight_decay=0.1)
    ),
    "Keras's Lamb": lambda w: in_keras(KERAS.Lamb(0.01, clipvalue=1.0, use_ema=True), w),
}


def stepped(name, shape, dtype="float64", layout=np.array):
    random = np.random.default_rng(0)
    w = layout(random.normal(size=shape).astype(dtype))
    step = STEPS[name](w)
    for _ in range(4):
        step(layout(random.normal(size=shape).astype(dtype)))
    return w


def with_gaps(array):
    return np.stack([array, array], axis=-1)[..., 0]


lengths = st.sampled_from([1, 2, 3, 17, 65, 1025])
shapes = st.lists(lengths, max_size=4).filter(lambda shape: np.prod(shape) < 300_000)


@given(st.sampled_from(list(STEPS)), shapes, st.sampled_from([np.array, np.transpose, with_gaps]))
def test_the_stages_are_compiled_and_agree_with_numpy(name, shape, layout):
    if not shape:
        layout = np.array
    seen = layout(np.empty(shape)).shape
    is_narrow = "Adafactor" in name and len(seen) > 1 and seen[-1] < 16 and np.prod(seen) > 4096
    with nullcontext() if is_narrow else forbidding("engine.vectorised._Piece"):
        compiled = stepped(name, shape, layout=layout)
    with impl.use_backend("numpy"):
        assert_allclose(compiled, stepped(name, shape, layout=layout), rtol=0, atol=1e-14)


@pytest.mark.parametrize("shape", [(200_001,), (1100, 130), (3, 40, 1500), (2000, 3, 16)])
@pytest.mark.parametrize("name", STEPS)
def test_no_sum_depends_on_the_number_of_threads(name, shape, threads):
    results = []
    for count in (1, 2, 7):
        threads(count)
        results.append(stepped(name, shape))
    assert_equal(results[1:], [results[0]] * 2)


@pytest.mark.parametrize("name", STEPS)
def test_a_step_makes_no_temporary_of_the_tensors_size(name):
    w, g = np.ones((2000, 1000), "float32"), np.ones((2000, 1000), "float32")
    step = STEPS[name](w)
    for _ in range(3):
        step(g)
    tracemalloc.start()
    step(g)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < w.nbytes / 5


@pytest.mark.parametrize("shape", [(3,), (4, 3), (1, 4), (4, 1), (2, 3, 1)])
def test_a_factor_of_the_wrong_shape_is_refused(shape):
    optimizer = TORCH.Adafactor([w := np.ones((3, 4))])
    for _ in range(4):
        optimizer.step([w + 1])
    optimizer.state[w]["row_var"], before = np.ones(shape), w.copy()
    with pytest.raises(ValueError, match=r"'row_var' .* needs \(3, 1\)"):
        optimizer.step([w + 1])
    assert_equal(w, before)


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("backend", ["numba", "numpy"])
@pytest.mark.parametrize("shape", [(0,), (0, 3), (3, 0)])
@pytest.mark.parametrize("name", STEPS)
def test_an_empty_tensor_gives_no_warning(name, shape, backend):
    with impl.use_backend(backend):
        assert stepped(name, shape).shape == shape
