import json
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal

import impl
from impl import tfjava
from impl.records import declared
from impl.tfjava.dialect import OPTIMIZERS

PUBLISHED = json.loads(Path(__file__).with_name("tfjava_expected.json").read_text())


@pytest.mark.parametrize("case", PUBLISHED["cases"], ids=lambda case: case["optimizer"])
def test_the_values_that_javas_own_tests_expect(backend, case):
    variables, grads = (np.array(case[key], PUBLISHED["dtype"]) for key in ("vars", "grads"))
    optimizer = getattr(tfjava, case["optimizer"])(**case["hyper"])
    for _ in range(case["steps"]):
        optimizer.apply_gradients(map(tfjava.GradAndVar, grads, variables), "update")
    assert_allclose(variables, case["expected"], rtol=0, atol=PUBLISHED["abs_tolerance"])


def test_names():
    names = {
        kind.__name__: kind(name="mine").get_optimizer_name()
        for kind in (record.target for record in declared() if record.dialect is OPTIMIZERS)
    }
    other = {"AdaDelta": "Adadelta", "AdaGrad": "Adagrad", "AdaGradDA": "adagrad-da"}
    assert len(names) == 10
    assert names == {name: other.get(name, name) for name in names}
    assert tfjava.Optimizer.VARIABLE_V2 == "VariableV2"
    assert tfjava.Optimizer.create_name(impl.Variable(np.ones(1), "dense/w"), "m") == "dense/w-m"
    assert tfjava.Optimizer.Options().shared_name("s").get_shared_name() == "s"
    with pytest.raises(TypeError, match="no name"):
        tfjava.Optimizer.create_name(np.ones(1), "m")
    with pytest.raises(TypeError, match="abstract"):
        tfjava.Optimizer()


def test_get_slot_is_none_when_absent():
    w, skipped = impl.Variable(np.ones(3, "float32"), "w"), np.ones(3)
    optimizer = tfjava.Nadam()
    assert optimizer.get_slot(w, "m") is None
    pair = tfjava.Optimizer.GradAndVar([1, 2, 3], w)
    optimizer.apply_gradients([(pair.get_gradient(), pair.get_variable()), (None, skipped)])
    assert_array_equal(optimizer.get_slot(w.array, "momentum"), np.ones(3, "float32"), strict=True)
    assert optimizer.get_slot(w, "other") is None
    assert optimizer.get_slot(skipped, "m") is None


def test_variables_of_two_dtypes_step_as_they_would_alone(backend):
    together, alone = ([np.ones(3, dtype) for dtype in ("float32", "float64")] for _ in range(2))
    tfjava.Adam().apply_gradients([(w / 7, w) for w in together])
    for w, expected in zip(alone, together, strict=True):
        tfjava.Adam().apply_gradients([(w / 7, w)])
        assert_array_equal(w, expected)


VIEWS = st.sampled_from(
    [
        lambda a: a[...],
        lambda a: a.T,
        lambda a: a.reshape(-1),
        lambda a: a[::-1],
        lambda a: a.reshape(6, 4)[:, ::-1].T,
        lambda a: a.transpose(1, 2, 0)[None],
    ]
)


@given(VIEWS, VIEWS, st.sampled_from([1, 2]))
def test_any_view_of_the_same_elements_finds_the_same_slots(backend, first, second, spacing):
    w, expected = np.zeros(24 * spacing)[::spacing].reshape(2, 3, 4), np.zeros((2, 3, 4))
    grad = np.arange(24.0).reshape(2, 3, 4)
    viewing, plain = tfjava.Momentum(momentum=0.5), tfjava.Momentum(momentum=0.5)
    for view in (first, second, first):
        viewing.apply_gradients([(view(grad), view(w))])
        plain.apply_gradients([(grad, expected)])
    assert_array_equal(w, expected)
    assert_array_equal(viewing.get_slot(w, "momentum"), plain.get_slot(expected, "momentum"))


def test_part_of_an_earlier_variable_is_refused():
    w, optimizer = np.zeros((4, 2)), tfjava.Adam()
    optimizer.apply_gradients([(np.ones(4), w[:, 0]), (np.ones(4), w[:, 1])])
    before = w.copy()
    with pytest.raises(ValueError, match="overlaps in memory"):
        optimizer.apply_gradients([(np.ones(2), w[0])])
    assert_array_equal(w, before)


def test_a_new_array_never_inherits_a_dead_ones_slots():
    optimizer = tfjava.Momentum(1.0, momentum=1.0)
    for _ in range(20):
        w = np.zeros(3)
        optimizer.apply_gradients([(np.ones(3), w)])
        assert w[0] == -1
        del w


def test_a_variable_that_is_given_twice_is_refused_as_the_op_is_built():
    w = impl.tf.Variable(np.ones(2))
    with pytest.raises(ValueError, match=r"same|overlap"):
        tfjava.Adam().apply_gradients([(w * 1.0, w), (w * 2.0, w)])


def test_a_run_resumes_at_any_step_count():
    """By then both powers of β have underflowed, so no bias is corrected."""
    w, optimizer = np.zeros(1), tfjava.Adam(1.0, beta_one=0.5, beta_two=0.75, epsilon=0.0)
    optimizer.iterations = 10**15
    optimizer.apply_gradients([(np.ones(1), w)])
    assert w[0] == -1


def test_nadam_counts_its_steps_as_torchs_does(needs, python):
    """Java's own count stands still, so its cases cannot show this."""
    needs("torch")
    code = """
import numpy as np, torch, impl
ours, theirs = np.zeros(5, "float32"), torch.zeros(5)
java, nadam = impl.tfjava.Nadam(0.01), torch.optim.NAdam([theirs], 0.01)
for grad in np.random.RandomState(0).randn(300, 5).astype("float32"):
    java.apply_gradients([(grad, ours)])
    theirs.grad = torch.tensor(grad)
    nadam.step()
print(*ours, *theirs.numpy())
"""
    ours, theirs = np.array(python("-c", code).stdout.split(), float).reshape(2, 5)
    assert_allclose(ours, theirs, rtol=0, atol=1e-5)
