"""Compiling: SIMD, the cache on disk, and what a rule may not do."""

import re
import shutil
import tracemalloc
from functools import partial

import numpy as np
import pytest
from numba.core.errors import TypingError

import impl
from impl.engine import Batch, plan, rule
from impl.rules.modifiers import norm_limit

STEP = """
import numpy as np, impl
from impl.engine.compiled.kernel import kernel
from impl.rules.adam import adam
results = []
for backend in ("numba", "numpy"):
    w = np.ones(50)
    optimizer = impl.torch.optim.Adam([w], lr=0.5)
    with impl.use_backend(backend):
        optimizer.step([w * 3])
        optimizer.step([w - 2])
    results.append(w[0])
print(*results, kernel((adam,), w.dtype).cache_hits)
"""


def test_the_cache_serves_a_rule_until_any_code_in_it_is_edited(tmp_path, root, python):
    shutil.copytree(root / "impl", tmp_path / "impl", ignore=shutil.ignore_patterns("__pycache__"))

    def step(first=""):
        env = dict(NUMBA_CACHE_DIR=tmp_path / "cache", PYTHONDONTWRITEBYTECODE=1)
        compiled, vectorised, hits = python("-c", first + STEP, cwd=tmp_path, **env).stdout.split()
        assert compiled == vectorised
        return compiled, int(hits)

    def edit(file, old, new):
        path = tmp_path / "impl" / file
        assert old in path.read_text()
        path.write_text(path.read_text().replace(old, new))

    result, hits = step()
    assert hits == 0
    assert step() == (result, 1)
    seen = {result}
    for change in (
        ("rules/adam.py", "second(v, square(g), keep2, mix2)", "second(v, abs(g), keep2, mix2)"),
        ("rules/averages.py", "average + mix * (x - average)", "average + mix * (x + average)"),
        ("engine/ops.py", "sqrt(x)", "sqrt(x + 1)"),
    ):
        edit(*change)
        result, hits = step()
        assert hits == 0
        assert result not in seen
        seen.add(result)

    # A process that loaded the old rule must not cache it under the new one's name.
    late_edit = (
        "import impl.torch, pathlib; p = pathlib.Path('impl/rules/adam.py');"
        "p.write_text(p.read_text().replace('w - rate * m', 'w + rate * m'))\n"
    )
    shutil.rmtree(tmp_path / "cache")
    assert step(late_edit)[0] == result
    assert step()[0] not in seen


def test_kernels_are_vectorised(tmp_path, python):
    code = """
import numpy as np
from impl.engine.compiled.kernel import kernel
from impl.rules import adam, ftrl, modifiers, proximal, sign
for rules in [(modifiers.coupled_decay, adam.amsgrad), (ftrl.ftrl(-0.5, shrinkage=True),),
              (proximal.proximal_adagrad,), (sign.power_sign,)]:
    print(kernel(rules, np.dtype("float32")).inspect_llvm(), "@@@")
"""
    listings = python("-c", code, NUMBA_CACHE_DIR=tmp_path).stdout.split("@@@")[:-1]
    assert len(listings) == 4
    for listing in listings:
        assert re.search(r"store <(vscale x )?\d+ x float>", listing)


def test_a_rule_that_widens_float32_does_not_compile():
    @rule()
    def careless(w, g, /, beta):
        return (w - (1 - beta) * g,)

    w = np.ones(3, "float32")
    with pytest.raises(TypingError, match="turns float32 into float64"):
        plan([Batch(careless(beta=0.5), [(w, w.copy())], lambda _: "wg")])


def test_a_rule_may_return_its_inputs_in_other_places(backend):
    @rule()
    def rotate(w, g, a, b, /):
        return g, w, a

    w, g, a, b = (np.full(3, x) for x in (1.0, 2.0, 3.0, 4.0))
    plan([Batch(rotate(), [(w, g, a, b)], lambda _: "wgab")])()
    assert w[0] == 2
    assert a[0] == 1
    assert b[0] == 3


def test_importing_impl_is_light(python):
    code = "import sys, impl; print(*sys.modules)"
    loaded = {name.partition(".")[0] for name in python("-c", code).stdout.split()}
    assert not loaded & {
        "numba",
        "ml_dtypes",
        "pandas",
        "matplotlib",
        "typer",
        "rich",
        "torch",
        "tensorflow",
    }


@pytest.mark.parametrize("dtype", ["float32", "float16"])
def test_decay_clipping_and_averaging_make_no_temporary(dtype):
    w, g = np.ones(10**6, dtype), np.ones(10**6, dtype)
    clip = impl.paddle.nn.ClipGradByValue(0.5)
    keras = impl.keras.optimizers.Adam(amsgrad=True, weight_decay=0.1, clipvalue=0.5, use_ema=True)
    paddle = impl.paddle.optimizer.AdamW(
        parameters=[w], grad_clip=clip, use_lowprecision_moment=True
    )
    steps = [
        partial(keras.apply, [g], [w]),
        partial(impl.torch.optim.NAdam([w], weight_decay=0.1, maximize=True).step, [g]),
        partial(paddle.step, [g]),
        partial(impl.tf.train.FtrlOptimizer(0.1).apply_gradients, [(g, w)]),
    ]
    for step in steps:
        step()
        tracemalloc.start()
        step()
        peak = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        assert peak < w.nbytes / 50


@pytest.mark.parametrize("dtype", ["float32", "float16"])
def test_clipping_by_norm_makes_no_temporary(dtype):
    w, g = (np.ones((2000, 2000), dtype, order="F") for _ in range(2))
    keras, paddle = impl.keras.optimizers, impl.paddle
    steps = [
        partial(keras.SGD(clipnorm=0.5).apply, [g], [w]),
        partial(keras.SGD(global_clipnorm=0.5).apply, [g], [w]),
        *(
            partial(paddle.optimizer.SGD(parameters=[w], grad_clip=clip(0.5)).step, [g])
            for clip in (paddle.nn.ClipGradByNorm, paddle.nn.ClipGradByGlobalNorm)
        ),
    ]
    for step in steps:
        step()
        tracemalloc.start()
        step()
        peak = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        assert peak < w.nbytes / 10


@pytest.mark.parametrize("size", [0, 5, 65_537, 1_000_003])
def test_a_norm_taken_in_blocks_is_that_of_the_whole(size):
    g = np.random.RandomState(0).randn(size).astype("float32")
    assert norm_limit([g], 0.5) == 0.5 / np.maximum(np.sqrt(np.sum(g * g)), 0.5)


def test_a_warm_cache_leaves_nothing_to_compile(python):
    code = """
import numpy as np, impl
from numba.core.event import install_recorder
impl.set_num_threads(2)
with install_recorder("numba:run_pass") as compiled:
    for kind in (impl.torch.optim.Adam, impl.torch.optim.Adafactor):
        optimizer = kind([w := np.ones((500, 500))])
        for _ in range(4):
            optimizer.step([w + 1])
print(len(compiled.buffer))
"""
    python("-c", code)
    assert python("-c", code).stdout.strip() == "0"
