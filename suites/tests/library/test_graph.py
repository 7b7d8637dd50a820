"""What the live cases cannot show of the graph and of ``minimize``."""

import gc
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import scipy.sparse
from numpy.testing import assert_array_equal

import impl
from impl import tf
from impl.graph import modes


def test_a_graph_ten_thousand_ops_deep_runs_and_differentiates():
    w = tf.Variable(np.ones(2))
    loss = w
    for _ in range(5_000):
        loss = (loss + w) * 1.0
    ((gradient, _),) = impl.tfjava.GradientDescent().compute_gradients(loss)
    assert_array_equal(tf.Session().run([loss, gradient]), np.full((2, 2), 5_001))


def test_an_eager_loop_does_not_grow():
    w, optimizer = tf.Variable(np.ones(3)), tf.train.AdamOptimizer(0.1)

    def live_objects(steps):
        for _ in range(steps):
            optimizer.minimize(lambda: tf.reduce_sum(tf.square(w - 3.0)), var_list=[w])
        gc.collect()
        return len(gc.get_objects())

    before = live_objects(20)
    assert live_objects(300) - before < 30
    np.testing.assert_allclose(w.numpy(), 3, atol=1e-3)


def test_operands_give_an_op_that_steps_only_when_it_is_run():
    optimizer = impl.tfjava.Momentum(0.5, 0.5)
    w = optimizer.get_tf().variable(np.ones(2, np.float32), "w")
    op = optimizer.apply_gradients(optimizer.compute_gradients(w * w), "train")
    assert op.name == "train"
    assert_array_equal(optimizer.get_slot(w, "momentum"), [0, 0])
    op.run()
    assert_array_equal(w.numpy(), [0, 0])
    assert_array_equal(optimizer.get_slot(w, "momentum"), [2, 2])


def test_an_untaken_branch_has_no_effect_and_no_gradient():
    a, b, count = tf.Variable(2.0), tf.Variable(-1.0), tf.Variable(0.0)
    first = tf.placeholder(bool, [])
    loss = tf.cond(first, lambda: a * a, lambda: tf.sqrt(b) + count.assign_add(1.0))
    pairs = tf.train.GradientDescentOptimizer(1.0).compute_gradients(loss, [a, b])
    assert tf.Session().run([g for g, _ in pairs], {first: True}) == [4, 0]
    assert count.numpy() == 0
    loss.eval({first: False})
    assert count.numpy() == 1


def test_a_bad_feed_stops_a_run_before_any_op():
    with tf.Graph().as_default():
        count, x = tf.Variable(0), tf.placeholder("float32", [None], "x")
        ops = [count.assign_add(1), x + np.ones(2)]
    for feed, message in (({}, "'x' must be fed"), ({x: 1}, "shape")):
        with pytest.raises(tf.errors.InvalidArgumentError, match=message):
            tf.Session().run(ops, feed)
    assert count.numpy() == 0


@pytest.mark.parametrize(
    ("misuse", "error", "message"),
    [
        (lambda w: bool(w > tf.placeholder("float32")), TypeError, "no value until it is run"),
        (lambda w: w + tf.Variable(np.ones(1)), TypeError, "float32 and float64"),
        (lambda w: impl.tfjava.Adam().minimize(np.ones(1)), TypeError, "loss must be a tensor"),
        (lambda w: impl.tfjava.Adam().minimize(w > 0), ValueError, "floating-point"),
        (lambda w: impl.tfjava.Adam().minimize(tf.stop_gradient(w)), ValueError, "no gradient"),
        (lambda w: w.assign([1, 2]).run(), ValueError, "cannot take"),
    ],
)
def test_misuse(misuse, error, message):
    with pytest.raises(error, match=message):
        misuse(tf.Variable([1.0]))


def test_variables_made_of_one_constant_are_their_own():
    zeros = tf.constant([0.0])
    a, b = tf.Variable(zeros), tf.Variable(zeros)
    tf.train.GradientDescentOptimizer(1.0).minimize(a + 2.0 * b).run()
    assert a.numpy() == -1
    assert b.numpy() == -2
    assert zeros == 0


@pytest.mark.parametrize("fed", [False, True])
@pytest.mark.parametrize("times", [0, 3])
@pytest.mark.parametrize("loop", ["while_loop", "foldl", "cond"])
def test_an_effect_happens_once_for_each_time_that_its_body_runs(loop, times, fed):
    count, n = tf.Variable(0.0), tf.placeholder(tf.int32, [])
    bound = n if fed else np.int32(times)

    def bump(result):
        count.assign_add(1.0)
        return result

    if loop == "while_loop":
        result = tf.while_loop(lambda i: i < bound, lambda i: bump(i + 1), [0])
    elif loop == "foldl":
        rows = tf.Variable(np.ones(3))[:bound] if fed else np.ones(times)
        result = tf.foldl(lambda a, x: bump(a + x), rows, 0.0)
    else:
        result = tf.cond(bound > 0, lambda: bump(bump(bump(1.0))), lambda: 0.0)
    tf.Session().run(result, {n: times})
    assert count.numpy() == times


def test_a_branch_may_choose_between_steps():
    w, up, optimizer = tf.Variable(0.0), tf.placeholder(bool), impl.tfjava.GradientDescent(1.0)
    step = tf.cond(up, lambda: optimizer.minimize(-w), lambda: optimizer.minimize(w * 3.0))
    step.run({up: True})
    assert w.numpy() == 1


def test_what_would_be_silently_wrong_is_refused():
    w, p = tf.Variable(np.array(3.0)), tf.placeholder(bool)
    assert tf.cond(p, lambda: 0.0, lambda: w * w).dtype == np.float64
    with pytest.raises(TypeError, match="has int32"):
        tf.cond(p, lambda: tf.constant(1), lambda: w * w)
    optimizer = tf.train.GradientDescentOptimizer(1.0)
    inside = tf.cond(p, lambda: optimizer.compute_gradients(w * w)[0][0], lambda: w)
    with pytest.raises(NotImplementedError, match="whose body computes a gradient"):
        optimizer.minimize(inside)


@pytest.mark.parametrize(
    "steered",
    [
        lambda v: tf.cond(v < 1, lambda: 0.5, lambda: 0.25),
        lambda v: tf.cond(v < 1, lambda: v, lambda: -v),
        lambda v: tf.while_loop(lambda x: x < v, lambda x: x + 1, [0.0])[0],
        lambda v: impl.keras.ops.fori_loop(0, tf.cast(v, "int32"), lambda i, x: x + 1, 0.0),
    ],
)
def test_control_flow_that_ran_on_a_variables_value_is_not_run_again_as_a_constant(steered):
    v, w = tf.Variable(0.0), tf.Variable(1.0)
    rate = steered(v) * 1.0
    with pytest.raises(ValueError, match="disable_eager_execution"):
        tf.train.GradientDescentOptimizer(rate).minimize(w * w).run()
    assert w.numpy() == 1


def test_a_tensor_has_its_value_and_a_session_computes_it_again():
    w = tf.Variable([1.0, 2.0])
    total = tf.reduce_sum(w * w)
    w.assign([3.0, 4.0])
    assert total.numpy() == 5
    assert float(total) == 5
    assert f"{total:.1f}" == "5.0"
    assert tf.Session().run(total) == 25


def test_an_assignment_that_is_made_and_then_run_counts_once_for_each_run():
    v = tf.Variable(0)
    add = v.assign_add(1)
    assert [tf.Session().run(add) for _ in range(3)] == [1, 2, 3]

    first, second = v.assign(7), v.assign_add(1)
    with pytest.raises(ValueError, match="has already run eagerly"):
        first.run()
    assert v.numpy() == 8
    tf.global_variables_initializer().run()
    assert [tf.Session().run(x) for x in (v, second, first)] == [0, 1, 7]


def test_the_initializer_starts_a_java_optimizer_again():
    optimizer = impl.tfjava.Nadam(0.1)
    w = optimizer.get_tf().variable(np.ones(1))
    step, runs = optimizer.minimize(w * w), []
    for _ in range(2):
        tf.global_variables_initializer().run()
        runs.append([(step.run(), w.numpy().item()) for _ in range(3)])
    assert runs[0] == runs[1]


def test_disabling_eager_execution_holds_in_every_thread(monkeypatch):
    monkeypatch.setattr(modes.process, "eager", True)
    tf.disable_eager_execution()
    v = tf.Variable(tf.constant(1.0) * 2)
    with ThreadPoolExecutor(1) as pool:
        add = pool.submit(v.assign_add, 1.0).result()
    assert v.numpy() == 2
    assert add.eval() == 3


def test_a_named_array_gives_copies_and_refuses_what_no_optimizer_reads():
    w = impl.Variable(np.ones(1), "w")
    best = w.numpy()
    impl.keras.optimizers.SGD(0.5).apply_gradients([(np.ones(1), w)])
    assert best == 1
    assert w.numpy() == 0.5
    with pytest.raises(AttributeError, match="trainable"):
        w.trainable = False


def test_other_forms_of_a_sparse_gradient():
    w, optimizer = np.ones((2, 2)), tf.train.GradientDescentOptimizer(1.0)
    with pytest.raises(ValueError, match="dense_shape"):
        optimizer.apply_gradients([(impl.IndexedSlices([[1, 1]], [0], [3, 2]), w)])
    with pytest.raises(TypeError, match="IndexedSlices"):
        optimizer.apply_gradients([(scipy.sparse.csr_array(w), w)])


def test_a_session_whose_values_another_has_reset_is_refused():
    with tf.Graph().as_default():
        w = tf.Variable(1.0)
        add, start = w.assign_add(1.0), tf.global_variables_initializer()
        first, second = tf.Session(), tf.Session()
        for session in (first, second):
            session.run(start)
            assert session.run(add) == 2
        with pytest.raises(NotImplementedError, match="Graph of its own"):
            first.run(w)
        first.run(start)
        assert first.run(w) == 1


@pytest.mark.parametrize("make", [tf.constant, tf.Variable])
def test_a_list_as_an_index_is_refused(make):
    """TensorFlow gives 2.0, and NumPy both rows."""
    with pytest.raises(TypeError, match="use a tuple"):
        make([[1.0, 2.0], [3.0, 4.0]])[[0, 1]]


def test_tensorflow_1s_import_works():
    import impl.tf.compat.v1 as v1

    assert v1.Session is tf.Session
    assert v1.where is not tf.where


def test_an_assignment_that_a_gradient_may_not_need_is_refused():
    with tf.Graph().as_default(), tf.Session() as session:
        w, count = tf.Variable(1.0), tf.Variable(0.0)
        loss = w * w + count.assign_add(1.0)
        step = tf.train.GradientDescentOptimizer(0.25).minimize(loss, var_list=[w])
        with pytest.raises(NotImplementedError, match="fetch the loss too"):
            session.run(step)
        assert session.run([w, count]) == [1, 0]
        session.run([step, loss])
        assert session.run([w, count]) == [0.5, 1]
