"""float16 and bfloat16: computed in float32, and rounded once."""

import ml_dtypes
import numpy as np
import pytest
from numpy.testing import assert_array_equal

import impl
from reference.trace import snapshot
from suites import catalogue
from suites.core.subjects import subject

HALVES = [np.float16, ml_dtypes.bfloat16]
NAMES = "tf.raw_ops.ResourceApplyFtrl tf.raw_ops.ResourceApplyAdam tf.train.RMSPropOptimizer "
NAMES += "tfjava.Adamax keras.optimizers.Adam keras.optimizers.Lamb torch.optim.NAdam "
NAMES += "torch.optim.SGD paddle.optimizer.RMSProp"


@pytest.mark.parametrize("dtype", HALVES)
@pytest.mark.parametrize("name", NAMES.split())
def test_a_step_is_float32s_rounded_once(backend, name, dtype):
    _, case = next(catalogue.OPS[name].cases(catalogue.SEED))

    def converted(arrays, to):
        return {
            k: x.astype(dtype).astype(to) if x.ndim or k[:5] in ("param", "grad/") else x
            for k, x in arrays.items()
        }

    half, full = (
        subject(type(case)(**vars(case) | {"start": converted(case.start, to)}))
        for to in (dtype, "f")
    )
    for step in (1, 2, 3):
        feed = case.feed(step)
        grads = {k: x for k, x in feed.items() if k.startswith("grad")}
        half.step(feed | converted(grads, dtype))
        full.step(feed | converted(grads, "f"))
        ours, wide = snapshot(half), snapshot(full)
        assert any(x.dtype == dtype for x in ours.values())
        for key, x in ours.items():
            with np.errstate(over="ignore"):
                assert_array_equal(x.astype(float), wide[key].astype(x.dtype).astype(float), key)
        full.load({key: x.astype(wide[key].dtype) for key, x in ours.items()}, step)


@pytest.mark.parametrize("dtype", HALVES)
def test_every_value_and_every_tie_rounds_as_numpy_does(dtype):
    w = np.arange(2**16, dtype=np.uint16).view(dtype)
    for lr in (2.0**-8, 2.0**-11, -1.0):
        with np.errstate(all="ignore"):
            expected = (w.astype("f") - np.float32(lr) * w.astype("f")).astype(dtype).astype("f")
        moved = w.copy()
        impl.tf.raw_ops.ResourceApplyGradientDescent(moved, lr, w)
        assert_array_equal(moved.astype("f"), expected)


def test_float16_needs_no_instruction_of_its_own(python, tmp_path):
    code = """
import numpy as np, impl
full, half, table = np.ones(2, "f"), np.ones(2, "e"), np.ones((2, 1), "e")
impl.torch.optim.SGD([full, half], lr=0.25).step([full + 1, half + 1])
impl.torch.optim.SGD([table], lr=0.25).step([impl.IndexedSlices([[1]], [1])])
print(full, half, table.ravel())
"""
    done = python("-c", code, NUMBA_CPU_NAME="generic", NUMBA_CACHE_DIR=tmp_path)
    assert done.stdout == "[0.5 0.5] [0.5 0.5] [1.   0.75]\n"


def test_sparse_rows(backend):
    w = np.zeros((3, 2), ml_dtypes.bfloat16)
    impl.keras.optimizers.SGD(0.5).apply(
        [impl.IndexedSlices(np.ones((2, 2), w.dtype), [1, 1])], [w]
    )
    impl.torch.optim.SGD([w], lr=1.0).step([impl.IndexedSlices([[1, 2]], [2])])
    assert w.tolist() == [[0, 0], [-1, -1], [-1, -2]]


def test_torchs_fused_adam_is_within_one_last_place(needs, python):
    needs("torch")
    code = """
import ml_dtypes, numpy as np, torch, impl
random = np.random.RandomState(0)
for dtype, kind in ((np.float16, torch.float16), (ml_dtypes.bfloat16, torch.bfloat16)):
    plain = lambda x: x.float().numpy().astype(dtype)
    w = torch.tensor(random.uniform(0.5, 1, 1037)).to(kind)
    theirs = torch.optim.Adam([w], 0.01, weight_decay=0.1, fused=True)
    worst = 0
    for step in range(50):
        w.grad = torch.tensor(random.uniform(0.1, 1, 1037)).to(kind)
        ours = impl.torch.optim.Adam([x := plain(w)], 0.01, weight_decay=0.1)
        state = theirs.state[w]
        ours.state[x].update({k: plain(v) if v.ndim else v.item() for k, v in state.items()})
        ours.step([plain(w.grad)]), theirs.step()
        for a, b in [(x, w), *((ours.state[x][k], state[k]) for k in ("exp_avg", "exp_avg_sq"))]:
            worst = max(worst, abs(a.view("i2") - plain(b).view("i2").astype(int)).max())
    print(worst)
"""
    gaps = [int(x) for x in python("-c", code).stdout.split()]
    assert len(gaps) == 2
    assert max(gaps) <= 1
