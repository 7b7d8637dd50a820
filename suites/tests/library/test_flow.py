"""What the live cases cannot show of control flow on arrays."""

import numba
import numpy as np
import pytest
from numpy.testing import assert_array_equal

import impl
from impl import tf


def test_a_batched_branch_sees_only_its_own_elements():
    x, seen = np.array([[-4.0, 9.0], [0.0, 16.0]]), []

    def root(x):
        seen.append(x.tolist())
        return {"y": np.sqrt(x)}

    result = impl.batched_cond(x > 0, root, lambda x: {"y": x}, x)
    assert_array_equal(result["y"], [[-4, 3], [0, 4]])
    impl.batched_switch([1, 1], [root, lambda x: x], x)
    assert seen == [[9, 16]]
    assert impl.batched_switch(np.zeros(0, int), [np.sin, np.cos], np.zeros((0, 3))).shape == (0, 3)


@pytest.mark.parametrize(
    ("index", "second", "error", "message"),
    [
        ([0, 1], lambda x: (x, x), ValueError, "structure"),
        ([0, 1], lambda x: x > 0, TypeError, "dtype"),
        ([0, 1], lambda x: 1.0, ValueError, "1 rows"),
        ([0, 1, 1], abs, ValueError, "does not begin with"),
        ([0.0, 1.0], abs, TypeError, "integer"),
    ],
)
def test_batched_misuse(index, second, error, message):
    with pytest.raises(error, match=message):
        impl.batched_switch(index, [abs, second], np.ones(2))


def test_a_body_that_writes_in_place_spoils_neither_the_inputs_nor_earlier_outputs():
    def add(total, x):
        total += x
        x *= 0
        return total

    xs, start = np.ones((3, 1)), np.zeros(1)
    assert_array_equal(tf.scan(add, xs, start), [[1], [2], [3]])
    assert xs.sum() == 3
    assert start.sum() == 0


def test_a_jitted_loop_does_not_run_in_python(monkeypatch):
    body, holds = numba.njit(lambda a, x: a + x), numba.njit(lambda a, x: a < 10)
    step = numba.njit(lambda a, x: (a + x, x))
    monkeypatch.setattr(impl.flow.loops, "scan", None)
    monkeypatch.setattr(impl.flow.loops, "while_loop", None)
    assert_array_equal(tf.scan(body, np.arange(4)), [0, 1, 3, 6])
    assert_array_equal(tf.scan(body, np.array([200, 100], "uint8")), [200, 44])
    assert_array_equal(tf.scan(body, np.array([1.5, 2], ">f4")), [1.5, 3.5])
    assert tf.foldl(body, np.ones(3), 0.1) == 0.1 + 1 + 1 + 1
    # A sum of Python's integers might pass 64 bits, so only one of NumPy's stays compiled.
    assert tf.while_loop(holds, step, (np.int64(0), np.int64(4))) == (12, 4)


def test_a_jitted_body_that_changes_the_state_is_refused():
    with pytest.raises(TypeError, match="has dtype float64, but the loop's state has int64"):
        tf.scan(numba.njit(lambda a, x: a / 2), np.arange(3))
    with pytest.raises(ValueError, match="shape"):
        tf.foldl(numba.njit(lambda a, x: a[1:]), np.ones((2, 3)))


def test_shape_invariants():
    def grow(x):
        return (np.concatenate([x, x]),)

    loop = (lambda x: len(x) < 5, grow, (np.ones((1, 2)),))
    assert tf.while_loop(*loop, shape_invariants=([None, 2],))[0].shape == (8, 2)
    with pytest.raises(ValueError, match="shape_invariants"):
        tf.while_loop(*loop, shape_invariants=([1, None],))


def test_a_bodys_own_error_passes_as_it_is():
    with pytest.raises(ValueError, match="invalid literal") as caught:
        impl.torch.map(lambda x: int("x"), np.ones(1))
    assert type(caught.value) is ValueError


def test_a_jitted_body_has_the_dtypes_that_it_has_under_numpy():
    wide = impl.keras.ops.map(numba.njit(lambda x: np.int64(x) * 2**33), np.array([1], "int32"))
    assert_array_equal(wide, np.array([2**33]), strict=True)


def test_a_counter_does_not_widen_the_state():
    total = impl.keras.ops.fori_loop(0, 3, lambda i, x: x + i, 0.0)
    assert_array_equal(total, np.float32(3), strict=True)


def test_a_result_is_an_array_to_numpy_and_a_tensor_to_operators():
    result = tf.scan(lambda total, x: total + x, np.array([1, 2], "int8"))
    assert isinstance(result, np.ndarray)
    assert type(np.sqrt(result)) is type(result.numpy()) is np.ndarray
    assert (result / 2).dtype == np.float32
    assert (result.numpy() / 2).dtype == np.float64
    assert f"{result} {result[1]:.1f} {round(result[1])} { {3: 'x'}[result[1]] }" == "[1 3] 3.0 3 x"
    with pytest.raises(TypeError, match="cannot hold its values"):
        result * np.array([0.5, 0.5])


def test_vectorized_map_refuses_a_body_that_assigns():
    v = tf.Variable([1.0, 2.0])
    with pytest.raises(ValueError, match="must not change a variable"):
        tf.vectorized_map(lambda x: v.assign_add([1.0, 1.0]) * x, np.ones(3, "float32"))


def test_learning_the_shape_of_no_outputs_has_no_effect():
    v = tf.Variable(0)
    _, ys = impl.torch.scan(
        lambda a, x: (a, (v.assign_add(1), 1 // x)[1]), np.ones(1), np.zeros((0, 2), int)
    )
    assert ys.shape == (0, 2)
    assert v.numpy() == 0
