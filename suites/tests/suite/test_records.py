"""What an op declares is what it does, and what the jobs derive from that."""

import re
from itertools import takewhile

import numpy as np
import pytest
from ml_dtypes import bfloat16

import samestep
from impl.engine import Batch, plan, rule
from impl.errors import REFUSALS
from impl.records import Decay, Epsilon, Role, declared
from impl.rules import modifiers
from reference.optimizers.protocol import Ability, CannotError, Gradient, Group, Setup
from suites import catalogue
from suites.core import wrong_rules
from suites.core.oracle import oracle
from suites.core.spec import Spec
from suites.core.subjects import batches_of
from suites.core.subjects.adapters import adapter_of

DECLARING = [op for op in catalogue.OPS.values() if op.kind not in ("graph", "training")]
OPTIMIZERS = [Spec(op, whole=True) for op in DECLARING if op.kind == "optimizer"]
STEPPED = [x for x in OPTIMIZERS if not x.record.takes.needs]
each_optimizer = pytest.mark.parametrize("spec", STEPPED, ids=lambda spec: spec.op.id)


def settings_of(spec, **by_role):
    given = {Role[role]: value for role, value in by_role.items()}
    return spec.defaults | spec.needed({}) | spec.record.spelled(given)


def test_every_op_has_a_record_of_its_own_and_every_record_an_op():
    assert {op.record for op in DECLARING} == set(declared())
    aliases = {op.id: op.record.op for op in DECLARING if op.id != op.record.op}
    assert aliases == {"tf.train.piecewise_constant_decay": "tf.train.piecewise_constant"}


def test_a_record_names_only_arguments_that_the_op_has():
    for record in declared():
        named = {name.partition("[")[0] for name in record.arguments}
        assert named <= record.signature.keys(), record.op


def takes(spec, weight, gradient):
    try:
        oracle(spec, settings_of(spec), weight).step([gradient])
    except (*REFUSALS, NotImplementedError):
        return False
    return True


@each_optimizer
def test_it_takes_what_it_declares(spec):
    declared, matrix = spec.record.takes, np.ones((2, 2))
    half = matrix.astype(bfloat16)
    assert takes(spec, matrix.copy(), Gradient(matrix)) == declared.dense
    assert takes(spec, matrix.copy(), Gradient(matrix, np.arange(2))) == declared.sparse
    assert takes(spec, half.copy(), spec.gradient(half)) == declared.half_precision
    assert takes(spec, np.ones(2), spec.gradient(np.ones(2))) != declared.only_matrices


def step_of(spec, settings):
    ours = oracle(spec, settings, np.ones((2, 2)))
    batch, *_ = batches_of(lambda: ours.step([spec.gradient(np.ones((2, 2)))]))
    return batch.step


#: Whether these optimizers are element-wise is seen in their steps, as they are not one rule.
PURE = [spec for spec in STEPPED if spec.record.dialect.is_pure]


@pytest.mark.parametrize("spec", PURE, ids=lambda spec: spec.op.id)
def test_a_pure_step_is_elementwise_if_it_says_so(spec):
    def first_element(other_gradient):
        weight = np.ones((2, 2))
        ours = oracle(spec, spec.defaults | spec.examples[0], weight)
        for _ in range(60):
            ours.step([Gradient(np.array([[1.0, other_gradient], [other_gradient, 3]]))])
        return weight[0, 0]

    assert (first_element(2.0) == first_element(-9.0)) == spec.record.algorithm.elementwise


@each_optimizer
def test_its_slots_and_traits_are_those_of_its_step(spec):
    settings = settings_of(spec, MOMENTUM=0.5, CENTERED=True, AMSGRAD=True, WEIGHT_DECAY=0.25)
    ours = oracle(spec, settings, np.ones((2, 2)))
    ours.step([spec.gradient(np.ones((2, 2)))])
    assert spec.record.slots.keys() <= ours.slots(0).keys()

    if spec.record.dialect.is_pure and not spec.record.algorithm.elementwise:
        # Parts of its update are NumPy's, and no rules of the engine.
        return
    step = step_of(spec, settings)
    rules = [rule for rule, _ in step]
    assert spec.record.algorithm.elementwise == all(rule.shapes is None for rule in rules)
    if Role.WEIGHT_DECAY in spec.spellings:
        is_coupled = spec.record.decay(settings) is Decay.COUPLED
        # After the update's own rule, that modifier decays the weights themselves.
        before = takewhile(lambda rule: rule.modifies, rules)
        assert (modifiers.coupled_decay in before) == is_coupled
    # An epsilon can be moved only to where it is not.
    place = spec.record.traits.epsilon
    if wrong_rules.epsilon_outside(step):
        assert place is Epsilon.INSIDE_THE_ROOT
    if spec.record.algorithm.elementwise:
        is_before = wrong_rules.epsilon_and_correction(before=False)(step) is not None
        assert is_before == (place is Epsilon.BEFORE_THE_CORRECTION)


@each_optimizer
def test_its_adapter_can_do_what_it_declares(spec):
    def new(weights, **setup):
        setup = Setup(weights, settings_of(spec), changing=[spec.rate], **setup)
        return adapter_of(spec.record, setup, spec.given_slots)

    gradient = spec.gradient(np.array([[1.0, -2], [3, 4]]))
    first = new([np.ones((2, 2))])
    first.step([gradient])
    second = new([first.weights()[0].copy()])
    second.load(first.save())
    for adapter in (first, second):
        adapter.set(spec.rate, 0.5)
        adapter.step([gradient])
    np.testing.assert_array_equal(first.weights(), second.weights())

    assert (Ability.GROUPS not in first.cannot) == spec.record.dialect.has_groups
    two, groups = [np.ones((2, 2)), np.ones((2, 2))], [Group([1], {}), Group([0], {})]
    if Ability.GROUPS in first.cannot:
        with pytest.raises(CannotError, match="cannot take groups"):
            new(two, groups=groups)
    if Ability.ABSENT_GRADIENTS not in first.cannot:
        new(two, groups=groups if spec.record.dialect.has_groups else ()).step([gradient, None])
        assert (two[0] != 1).any()
        assert (two[1] == 1).all()


@pytest.mark.parametrize(
    ("op", "setting", "message"),
    [
        ("torch.optim.RMSprop", "decay=0.01", "decay is ambiguous .* alpha or weight_decay"),
        ("keras.optimizers.schedules.CosineDecay", "rho=0.5", "has no setting 'rho'"),
        ("torch.optim.Adam", "alpha=0.5", "has no setting 'alpha'"),
        ("torch.optim.lr_scheduler.CosineAnnealingLR", "alpha=0.5", "has no setting 'alpha'"),
    ],
)
def test_a_name_that_is_ambiguous_or_meaningless_is_refused(samestep, op, setting, message):
    code, said = samestep("port", op, "--set", setting, "--to", "torch")
    assert code == 2
    assert re.search(message, said)


def test_a_name_means_what_the_twins_mean_by_it(samestep):
    assert (
        "alpha=0.5"
        in samestep("port", "torch.optim.RMSprop", "--set", "rho=0.5", "--to", "torch")[1]
    )
    code, said = samestep(
        "diff", "torch.optim.RMSprop", "tf.train.RMSPropOptimizer", "--set", "decay=0.5"
    )
    assert code == 1
    assert "alpha=0.5" in said


def test_an_epsilon_under_the_root_is_named_with_amsgrad():
    def make(lr, betas, eps):
        m = v = largest = t = 0

        def step(w, g):
            nonlocal m, v, largest, t
            t += 1
            m, v = betas[0] * m + (1 - betas[0]) * g, betas[1] * v + (1 - betas[1]) * g * g
            largest = np.maximum(largest, v)
            w -= lr * m / (1 - betas[0] ** t) / np.sqrt(largest / (1 - betas[1] ** t) + eps)

        return step

    with pytest.raises(AssertionError, match="Cause: epsilon is inside the square root"):
        samestep.assert_conforms(make, "torch.optim.Adam", amsgrad=True)


class Descent(samestep.Adapter):
    """Of a library whose calls are like no framework's."""

    cannot = samestep.Adapter.cannot - {samestep.Ability.CHANGES}

    def __init__(self, setup):
        super().__init__(setup)
        (self.w,), self.rate = setup.weights, setup.settings["learning_rate"]

    def step(self, gradients):
        self.w = self.w - self.rate * gradients[0].values

    def set(self, name, value, group=None):
        self.rate = value

    def weights(self):
        return [self.w]


def test_a_users_adapter_is_checked_for_what_it_declares():
    class Stubborn(Descent):
        def set(self, name, value, group=None):
            pass

    class Honest(Stubborn):
        cannot = samestep.Adapter.cannot

    op = "tfjava.GradientDescent"
    samestep.assert_conforms(Descent, op)
    samestep.assert_conforms(Honest, op)
    with pytest.raises(AssertionError, match="With a changing learning rate"):
        samestep.assert_conforms(Stubborn, op)


def test_a_preparation_that_branches_is_refused_by_name():
    @rule(lambda lr: dict(lr=lr if lr > 0 else 0.0))
    def clamped(w, g, /, lr):
        return (w - lr * g,)

    with pytest.raises(TypeError, match=r"use ops\.select"):
        plan([Batch(clamped(lr=1.0), [(np.ones(1), np.ones(1))], lambda _: "wg")])
