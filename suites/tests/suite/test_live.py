"""Against the real frameworks."""

from dataclasses import replace

import numpy as np
import pytest

from reference import recorded
from reference.process import FRAMEWORKS
from suites import catalogue
from suites.catalogue.record import Op
from suites.conformance import runner
from suites.conformance.runner import conform
from suites.coverage import coverage
from suites.recording import record
from suites.references import References


@pytest.fixture(scope="module", params=FRAMEWORKS)
def live(request, needs):
    needs(request.param)
    ops = [op for op in catalogue.OPS.values() if op.framework == request.param]
    for other in {name for op in ops for name in op.frameworks}:
        needs(other)
    with References(ops, "live") as references:
        yield ops, references


@pytest.mark.parametrize("cases", ["some", pytest.param("all", marks=pytest.mark.long)])
def test_every_op_conforms_on_a_seed_that_was_never_recorded(live, monkeypatch, cases):
    """On the default backend. The recorded traces serve for the other, and for the mistakes."""
    ops, references = live
    if cases == "some":
        # Each op's main case, and every sixth of the others. JAX takes minutes to compile those.
        some = slice(1) if ops[0].framework == "optax" else slice(None, None, 6)
        # The ops take turns with the dtypes.
        ops = [
            replace(op, configs=op.configs[some], dtypes=[op.dtypes[k % len(op.dtypes)]])
            for k, op in enumerate(ops)
        ]
    backends = Op.backends.fget
    monkeypatch.setattr(Op, "backends", property(lambda op: backends(op)[:1]))
    monkeypatch.setattr(runner, "planted", lambda *_: [])
    tables = conform(ops, references, seed=catalogue.SEED + 1)
    rows = tables["conformance"]
    assert [row for row in rows if row["verdict"] in ("mismatch", "not-run")] == []
    assert {(row["op"], row["source"]) for row in rows} == {(op.id, "live") for op in ops}
    valid = [row for row in rows if row["input"] == "valid"]
    assert all(row["steps_compared"] == row["steps"] for row in valid if row["verdict"] == "match")


def test_recording_again_gives_the_same_bytes(live, tmp_path):
    ops, references = live
    ops = [replace(op, configs=op.configs[:2]) for op in (ops[0], ops[-1])[: len(ops)]]
    first, second = (record(ops, references, tmp_path / name) for name in "ab")
    assert [file.read_bytes() for file in first] == [file.read_bytes() for file in second]
    assert record(ops, references, tmp_path / "a") == []
    # The shipped ones may differ in the last bit, if another CPU recorded them.
    for op, file in zip(ops, first, strict=True):
        assert recorded.load(file).keys() <= recorded.load(recorded.path(op.id)).keys()


def test_known_differences_give_the_same_rows_again(live):
    """Where a framework is at fault, it may be reading memory that was never set."""
    ops, references = live
    ops = [replace(op, configs=[config for config in op.configs if config.known]) for op in ops]
    ops = [op for op in ops if op.configs]
    first, second = (conform(ops, references, catalogue.SEED)["conformance"] for _ in "ab")
    assert {row["verdict"] for row in first} <= {"known-difference", "departure"}
    for row, again in zip(first, second, strict=True):
        assert row == again


def test_coverage_finds_every_op_and_one_that_is_taken_away(live, monkeypatch):
    ops, references = live
    own = {op.id for op in ops if op.kind in ("optimizer", "scheduler")}
    # Of optax, coverage asks for the schedules and the whole optimizers at its top level.
    own -= {op.id for op in ops if op.framework == "optax" and op.family == "Composition"}
    own -= {op.id for op in ops if op.id.startswith("optax.contrib.")}
    gone = set(sorted(own)[:1])
    for name in gone:
        monkeypatch.delitem(catalogue.OPS, name)
    framework = ops[0].framework
    found = {row["op"]: row["status"] for row in coverage({framework: references[framework]})}
    assert {name for name in found if found[name] == "implemented"} == own - gone
    assert {name for name in found if found[name] == "missing"} == gone


def test_the_noise_of_a_noisy_decay_has_tensorflows_spread(needs, python):
    needs("tensorflow")
    code = """
import numpy as np, tensorflow as tf, impl
np.random.seed(0), tf.random.set_seed(0)
for train in (tf.compat.v1.train, impl.tf.train):
    rates = train.noisy_linear_cosine_decay(0.5, np.full(100_000, 7), 20, 2.0, 0.4)()
    print(np.mean(rates), np.std(rates))
"""
    theirs, ours = np.loadtxt(python("-c", code).stdout.splitlines())
    np.testing.assert_allclose(ours, theirs, rtol=0.02)


def test_configs_pass_to_and_from_real_keras(needs, python):
    needs("keras")
    code = """
import keras, impl
for name in impl.keras.optimizers.__all__:
    ours, theirs = getattr(impl.keras.optimizers, name), getattr(keras.optimizers, name)
    if isinstance(ours, type) and impl.keras.optimizers.Optimizer in ours.__mro__[1:]:
        schedule = keras.optimizers.schedules.CosineDecay(0.1, 9, alpha=0.2)
        config = theirs(schedule, clipnorm=2.0, name="mine").get_config()
        print(theirs.from_config(ours.from_config(config).get_config()).get_config() == config)
"""
    assert python("-c", code).stdout.split() == ["True"] * 14


def test_state_dicts_pass_to_and_from_real_torch(needs, python):
    needs("torch")
    code = """
import numpy as np, torch, impl
torch.set_default_dtype(torch.float64)
def step(optimizer, w):
    if isinstance(w, np.ndarray):
        return optimizer.step([np.sin(3 * w)])
    w.grad = torch.sin(3 * w)
    optimizer.step()
for name in "SGD Adam AdamW Adagrad RMSprop NAdam".split():
    options = {"momentum": 0.9} if name in ("SGD", "RMSprop") else {}
    steady, moved = (torch.linspace(-1, 2, 7) for _ in range(2))
    whole, first = (getattr(torch.optim, name)([w], lr=0.1, **options) for w in (steady, moved))
    for _ in range(3):
        step(whole, steady)
    step(first, moved)
    ours = getattr(impl.torch.optim, name)([moved.numpy()])
    ours.load_state_dict(first.state_dict())
    step(ours, moved.numpy())
    saved, last = ours.state_dict(), getattr(torch.optim, name)([moved])
    assert saved["param_groups"] == first.state_dict()["param_groups"]
    saved["state"][0] = {key: torch.tensor(x) for key, x in saved["state"][0].items()}
    last.load_state_dict(saved)
    step(last, moved)
    print((moved - steady).abs().max().item())
"""
    errors = [float(error) for error in python("-c", code).stdout.split()]
    assert len(errors) == 6
    assert max(errors) < 1e-14


def test_state_dicts_pass_to_and_from_real_paddle(needs, python):
    needs("paddle")
    code = """
import numpy as np, paddle, impl
from reference.optimizers.paddle import as_parameter as parameter
def real(name, w):
    return getattr(paddle.optimizer, name)(0.1, parameters=[w])
def step(optimizer, w):
    w.grad = paddle.sin(3 * w).detach()
    optimizer.step()
for name in "Momentum ASGD Rprop RMSProp Adam Adamax NAdam RAdam Lamb".split():
    steady = parameter(np.linspace(-1, 2, 19), "steady")
    whole = real(name, steady)
    for _ in range(3):
        step(whole, steady)
    with paddle.utils.unique_name.guard():
        moved = parameter(np.linspace(-1, 2, 19), "moved")
        first = real(name, moved)
        step(first, moved)
    w = impl.Variable(moved.numpy(), "moved")
    ours = getattr(impl.paddle.optimizer, name)(0.1, parameters=[w])
    ours.set_state_dict(first.state_dict())
    ours.step([np.sin(3 * w.array)])
    with paddle.utils.unique_name.guard():
        moved = parameter(w.array, "moved")
        last = real(name, moved)
        last.set_state_dict({key: paddle.to_tensor(x) for key, x in ours.state_dict().items()})
        step(last, moved)
    print((moved - steady).abs().max().item())
"""
    errors = [float(error) for error in python("-c", code).stdout.split()]
    assert len(errors) == 9
    assert max(errors) < 1e-14


@pytest.mark.parametrize("imports", ["keras, torch", "torch, keras"])
def test_torch_steps_beside_keras_in_one_process(needs, python, imports):
    needs("keras")
    needs("torch")
    code = f"""
import {imports}, impl
w, v = torch.ones(1), keras.Variable([1.0])
w.grad = torch.ones(1)
torch.optim.SGD([w], lr=0.25).step()
impl.as_torch_optimizer(impl.keras.optimizers.SGD(0.25), [w]).step()
keras.optimizers.SGD(0.5).apply([keras.ops.ones(1)], [v])
print(w.item(), v.numpy().item())
"""
    assert python("-c", code).stdout == "0.5 0.5\n"
