"""``check`` on control flow and on the plateau schedulers."""

import json
from contextlib import contextmanager

import numpy as np
import pytest

import samestep
from suites import catalogue
from suites.catalogue.record import public


def cond(pred, true_fn, false_fn):
    return true_fn() if pred else false_fn()


def both_sides(pred, true_fn, false_fn):
    results = false_fn(), true_fn()
    return results[int(np.any(pred))]


def last_case(pred_fn_pairs, default):
    return [default, *(function for predicate, function in pred_fn_pairs if predicate)][-1]()


def switch(pick):
    return lambda index, branches, *operands: branches[pick(int(index), len(branches))](*operands)


def loop(first=0, last=0, dropped=0):
    def while_loop(cond_fn, body_fn, state):
        for _ in range(first):
            state = body_fn(*state)
        while cond_fn(*state):
            state = body_fn(*state)
        for _ in range(last):
            state = body_fn(*state)
        for _ in range(dropped):
            body_fn(*state)
        return state

    return while_loop


def fori_loop(lower, upper, body_fun, init_val):
    for i in range(lower, upper - 1):
        init_val = body_fun(np.int32(i), init_val)
    return init_val


def forwards_only(f, init, xs, reverse=False):
    return public("keras.ops.scan")(f, init, xs)


def fluid_switch(stops):
    class Switch:
        def __enter__(self):
            self.taken = False
            return self

        def __exit__(self, *error):
            pass

        @contextmanager
        def case(self, condition):
            yield bool(condition) and not (stops and self.taken)
            self.taken |= bool(condition)

        @contextmanager
        def default(self):
            yield not self.taken

    return Switch


def first_live(inputs):
    return next((x, np.int32(i)) for i, x in enumerate(inputs) if x is not None)


@pytest.mark.parametrize(
    ("function", "op"),
    [
        (cond, "torch.cond"),
        (loop(), "torch.while_loop"),
        (switch(lambda i, n: min(max(i, 0), n - 1)), "keras.ops.switch"),
        (lambda data, pred: (None, data) if pred else (data, None), "tf.raw_ops.Switch"),
        (first_live, "tf.raw_ops.Merge"),
        (fluid_switch(stops=True), "paddle.fluid.layers.Switch"),
    ],
)
def test_a_right_one_conforms(function, op):
    samestep.assert_conforms(function, op)


@pytest.mark.parametrize(
    ("function", "op", "cause"),
    [
        (both_sides, "torch.cond", "a branch that should not have run"),
        (lambda p, a, b: cond(p, b, a), "torch.cond", "the other branch"),
        (last_case, "tf.case", "the last true case"),
        (fluid_switch(stops=False), "paddle.fluid.layers.Switch", "the last true case"),
        (switch(lambda i, n: i % n), "keras.ops.switch", "out of range wraps around"),
        (
            switch(lambda i, n: i if i >= 0 else n),
            "keras.ops.switch",
            "out of range raises IndexError",
        ),
        (switch(lambda i, n: min(max(i, 0), n - 1)), "tf.switch_case", "out of range is clamped"),
        (loop(last=1), "torch.while_loop", "one iteration too many"),
        (loop(first=1), "torch.while_loop", "the body runs before the first test"),
        (loop(dropped=1), "torch.while_loop", "drops that iteration's result"),
        (lambda c, b, s: loop()(lambda *_: True, b, s), "torch.while_loop", "has not ended"),
        (fori_loop, "keras.ops.fori_loop", "one iteration too few"),
        (public("tf.foldr"), "tf.foldl", "the wrong direction"),
        (forwards_only, "keras.ops.scan", "reverse=True has no effect"),
        (lambda data, pred: (data, None) if pred else (None, data), "tf.raw_ops.Switch", "swapped"),
    ],
)
def test_a_mistake_is_named(function, op, cause):
    answer = samestep.check(function, op)
    assert not answer.conforms
    assert cause in answer.cause


def test_every_control_flow_op_is_taken_and_can_fail():
    for op in catalogue.OPS.values():
        if op.kind == "control flow":
            assert not samestep.check(lambda *args, **kwargs: np.zeros(2), op.id).conforms, op.id


def test_an_argument_that_the_function_lacks_is_not_tried():
    answer = samestep.check(cond, "torch.cond")
    assert [probe.name for probe in answer.probes if probe.result == "not tried"] == ["operands"]
    with pytest.raises(ValueError, match=r"must take the arguments of torch\.cond"):
        samestep.check(lambda: None, "torch.cond")
    with pytest.raises(ValueError, match="takes no setting"):
        samestep.check(cond, "torch.cond", lr=1)


def test_from_the_command_a_function_that_hangs_gets_no_verdict(asked, samestep, tmp_path):
    (file := tmp_path / "k.py").write_text(
        "def wrong(pred, true_fn, false_fn):\n    return false_fn() if pred else true_fn()\n"
        "def hangs(pred, true_fn, false_fn):\n    while True: pass\n"
    )
    data = asked("torch.cond", "--python", f"{file}:wrong", "--html", tmp_path / "page.html")
    assert data["cause"] == "it takes the other branch"
    code, said = samestep("check", "torch.cond", "--python", f"{file}:hangs", "--timeout", 2)
    assert code == 2
    assert "gave no answer in 2 s" in said


@pytest.mark.parametrize(
    ("op", "given", "choose"),
    [
        ("tf.raw_ops.Switch", "pred", lambda row: row[0]),
        ("tf.raw_ops.Merge", "live", lambda row: row.index(1)),
        ("paddle.fluid.layers.Switch", "conditions", lambda row: [*row, 1].index(1)),
    ],
)
def test_the_vectors_of_an_op_that_takes_no_function(samestep, compiled, op, given, choose):
    vector = json.loads(samestep("vectors", op)[1])
    assert vector["expected"] == [[choose(row)] for row in vector[given]]
    compiled(samestep("vectors", op, "--format=c")[1] + "int main(void) { return 0; }")


def test_an_op_that_takes_functions_has_no_vectors(samestep):
    code, said = samestep("vectors", "tf.cond")
    assert code == 2
    assert "takes functions" in said


def plateau(waits_for=lambda bad, patience: bad > patience):
    def make(lr, factor, patience, threshold):
        best, bad = np.inf, 0

        def step(metric):
            nonlocal lr, best, bad
            best, bad = (metric, 0) if metric < best * (1 - threshold) else (best, bad + 1)
            if waits_for(bad, patience):
                lr, bad = lr * factor if lr - lr * factor > 1e-8 else lr, 0
            return lr

        return step

    return make


PLATEAU = "torch.optim.lr_scheduler.ReduceLROnPlateau"


def test_a_plateau_scheduler_as_a_function_of_the_metric():
    samestep.assert_conforms(plateau(), PLATEAU)
    too_soon = plateau(lambda bad, patience: bad >= patience)
    assert samestep.check(too_soon, PLATEAU).cause == "this is Keras's ReduceLROnPlateau"
    too_late = plateau(lambda bad, patience: bad > patience + 1)
    assert "as if patience were 11" in samestep.check(too_late, PLATEAU).cause


def test_the_vectors_of_a_plateau_scheduler_have_its_metrics(samestep):
    settings = dict(lr=0.5, factor=0.5, patience=2, threshold=1e-4)
    said = samestep("vectors", PLATEAU, *(f"--set={k}={x}" for k, x in settings.items()))[1]
    vector, step = json.loads(said.splitlines()[0]), plateau()(**settings)
    rates = [[0.5], *([step(metric)] for metric in vector["metrics"])]
    assert len(np.unique(rates)) > 3
    np.testing.assert_allclose(vector["expected"], rates)


def test_the_vectors_of_an_op_that_looks_at_a_whole_tensor_have_its_shape(samestep):
    vector = json.loads(samestep("vectors", "keras.optimizers.Lamb")[1].splitlines()[0])
    assert np.prod(vector["shape"]) == len(vector["start"])


@pytest.mark.parametrize(
    ("framework", "op"),
    [
        ("torch", PLATEAU),
        ("keras", "keras.callbacks.ReduceLROnPlateau"),
        ("paddle", "paddle.optimizer.lr.ReduceOnPlateau"),
    ],
)
def test_the_frameworks_own_plateau_schedulers_conform(asked, needs, framework, op):
    needs(framework)
    assert asked(op, "--python", ":".join(op.rsplit(".", 1)))["verdict"] == "conforms"
