"""``samestep diff`` and ``samestep port``, with no framework."""

import ast
import itertools
import json

import pytest

from reports.differences import Difference
from suites.core.spec import Spec
from suites.port import horizon
from suites.port.difference import between

K, T, P = "keras.optimizers.", "torch.optim.", "paddle.optimizer."
KS, TS, PS = K + "schedules.", T + "lr_scheduler.", P + "lr."
ADAM, RMSPROP = "lr=0.1 epsilon=1e-7", "lr=0.1 rho=0.9 epsilon=0.01"
CUT, LAZY = (
    "two gradients of 1, the second at a tenth of the learning rate",
    "sparse: a gradient of 1 on its row, and then on another row",
)
MILESTONES = "lr=0.5 milestones=[3,5] values=[0.5,0.05,0.005]"


@pytest.fixture
def diff(samestep):
    def run(a, b, settings, *more):
        code, said = samestep(
            "diff", a, b, *(f"--set={x}" for x in settings.split()), "--json", *more
        )
        if code == 2:
            return said
        data = json.loads(said)
        assert code == (data["verdict"] != "same")
        return data | {"values": {name: values for name, *values in data["values"]}}

    return run


# The values that the real frameworks give.
@pytest.mark.parametrize(
    ("a", "b", "settings", "row", "values"),
    [
        (K + "Adam", T + "Adam", ADAM, "a gradient of 1e-06", "0.975975 0.909091"),
        (T + "SparseAdam", P + "Adam", ADAM, "a gradient of 1e-06", "0.975975 0.909091"),
        (K + "RMSprop", T + "RMSprop", RMSPROP, "a gradient of 0.1", "0.904654 0.759747"),
        (
            "tf.train.RMSPropOptimizer",
            T + "RMSprop",
            RMSPROP,
            "a gradient of 0.1",
            "0.989523 0.759747",
        ),
        (K + "SGD", P + "Momentum", "lr=0.1 momentum=0.9", CUT, "0.800000 0.881000"),
        (K + "Adam", T + "Adam", "lr=0.1 weight_decay=0.1", "a gradient of 0", "0.990000 0.900000"),
        (K + "Adagrad", P + "Adagrad", "lr=0.1", "a gradient of 0.1", "0.969849 0.900001"),
        (T + "SparseAdam", K + "Adam", "lr=0.1", LAZY, "0.900000 0.832996"),
        (
            K + "Adam",
            T + "SparseAdam",
            "lr=0.1",
            "sparse: one gradient that has its row twice, each time with 1",
            "0.858580 0.900000",
        ),
        (
            "tf.raw_ops.ResourceApplyFtrl",
            K + "Ftrl",
            "lr=0.1 accum=0.1 l1=0 l2=0 lr_power=-0.5",
            "a gradient of 1",
            "0.603142 0.603142",
        ),
        (TS + "MultiStepLR", KS + "PiecewiseConstantDecay", MILESTONES, "step 3", "0.05 0.5"),
        (PS + "CosineAnnealingDecay", KS + "CosineDecay", "lr=1.0 T_max=4", "step 8", "1 0"),
        (
            TS + "OneCycleLR",
            PS + "OneCycleLR",
            "max_lr=1.0 total_steps=10",
            "step 9",
            "4e-06 0.0001",
        ),
    ],
)
def test_the_reported_cases_can_be_read_from_diff(diff, a, b, settings, row, values):
    assert diff(a, b, settings)["values"][row] == values.split()


def test_patience_and_a_repeated_milestone(diff):
    rates = diff(
        TS + "ReduceLROnPlateau", "keras.callbacks.ReduceLROnPlateau", "lr=1.0 patience=2"
    )["values"]
    cuts = [
        [t for t in range(1, 9) if rates[f"step {t}"][i] != rates[f"step {t - 1}"][i]]
        for i in (0, 1)
    ]
    assert cuts == [[4, 7], [3, 5, 7]]
    data = diff(TS + "MultiStepLR", PS + "MultiStepDecay", "lr=1.0 milestones=[2,2]")
    assert data["verdict"] == "differs"
    assert data["values"]["step 2"] == ["0.01", "refused"]


def test_the_verdict_the_first_step_and_the_words(diff, tmp_path):
    assert diff(T + "Adam", P + "Adam", "")["verdict"] == "same"
    assert diff(T + "Adam", P + "Adam", "b.beta2=0.99")["runs"][0]["first_step"] == 2
    data = diff(K + "SGD", T + "SGD", "lr=0.1 momentum=0.9", "--html", tmp_path / "page.html")
    assert [run["first_step"] for run in data["runs"]] == [None, 2]
    assert "Keras's SGD keeps the learning rate inside its momentum" in data["words"][0]
    assert ["learning_rate=0.1", "lr=0.1", "defaults differ: 0.01 and 0.001"] in data["arguments"]
    assert "<img" in (tmp_path / "page.html").read_text()


@pytest.mark.parametrize(
    ("command", "message"),
    [
        (f"diff {K}Adan {T}Adam", "did you mean keras.optimizers.Adam?"),
        (f"diff {K}Adam {T}Adam --set epsilom=1", "did you mean epsilon?"),
        (f"diff {K}Adam {T}Adam --set a.maximize=true", "Adam has no setting 'maximize'"),
        (f"diff {K}Adam {TS}StepLR", "must both be optimizers"),
        (f"diff {K}Adam tf.cond", "neither an optimizer"),
        (f"diff {T}SGD {T}Adam --set lr=-1", "lr must"),
        (f"port {K}Adam --to torch --set beta_=0.5", "did you mean beta_"),
        (f"port {K}Adam --to torch --set amsgrad=no", "must be true or false"),
        (f"port {K}Adam --to torch --set lr=1 --set learning_rate=2", "are one setting"),
        (f"diff {K}Adam {T}Adam --set eps=1 --set epsilon=2", "are one setting"),
        (f"diff {K}Adam {T}Adam --set betas=(0.5,0.6) --set beta_1=0.7", "are one setting"),
        (f"diff {K}Adam {T}Adam --set betas=0.9", "betas must be two numbers"),
        (f"diff {P}Adam {T}Adam --set a.weight_decay=nan", "must be a finite number"),
        (f"diff {K}Adam {T}Adam --set a.lr=nan", "must be a finite number"),
        (f"diff {KS}ExponentialDecay {TS}ExponentialLR", "needs decay_steps"),
        (f"diff {KS}PiecewiseConstantDecay {TS}MultiStepLR --set values=[1,2]", "needs boundaries"),
        (f"port {TS}PolynomialLR --to keras --set lr=1 --set total_iters=0", "above 0"),
        (f"port {TS}PolynomialLR --to keras --set lr=1 --set total_iters=2.5", "whole number"),
        (
            f"port {KS}ExponentialDecay --to torch --set lr=1 --set decay_steps=2 --set gamma=-0.5",
            "must not be negative",
        ),
        (f"port {K}Lion --to torch", "no port to torch: keras.optimizers.Lion is not one"),
        (f"port {K}Adam --to torch --set use_ema=true", "use_ema averages the weights"),
        (f"port {T}Adagrad --to paddle --set lr_decay=0.1", "does not keep"),
        (f"port {TS}StepLR --to keras", "no default for step_size, lr"),
        (f"port {K}Adam --to torch --set epsilon=exit(1)", "is not a number"),
        (f"port {K}Adam --to torch --set epsilon='exit(1)'", "epsilon"),
        (f"port {K}Adam --to torch --set epsilon=1e999", "finite"),
        (
            f"port {TS}MultiStepLR --to keras --set lr=1 --set milestones=['exit()']",
            "finite numbers",
        ),
    ],
)
def test_bad_input(samestep, command, message):
    code, said = samestep(*command.split())
    assert code == 2, said
    assert message in said, said


def test_text_never_reaches_the_code(samestep):
    text = """ema_overwrite_frequency='\"\"\"; boom() #'"""
    code, said = samestep("port", K + "Adam", "--to", "torch", "--set", text)
    assert code == 2
    assert "def make_optimizer" not in said


def test_port_takes_any_spelling(samestep):
    def ported(op, *settings):
        code, said = samestep("port", op, "--to", "paddle", *(f"--set={x}" for x in settings))
        assert code == 0, said
        return said

    own = ported(K + "Adam", "learning_rate=0.5", "beta_1=0.5")
    assert "exact with a hook" in ast.get_docstring(ast.parse(own))
    assert ported(K + "Adam", "lr=0.5", "beta1=0.5") == own
    assert ported(T + "Adam", "beta_1=0.5") == ported(T + "Adam", "betas=(0.5,0.999)")


def test_what_is_not_set_is_one_value_for_both(diff):
    assert diff(TS + "StepLR", PS + "StepDecay", "step_size=3")["verdict"] == "same"
    assert diff(TS + "StepLR", PS + "StepDecay", "b.learning_rate=2")["verdict"] == "same"
    for pair in itertools.permutations([TS + "MultiStepLR", PS + "PiecewiseDecay"]):
        for settings in ("", "milestones=[3,5] gamma=0.5", "milestones=[3] values=[2,0.2]"):
            assert diff(*pair, settings)["verdict"] == "same"


@pytest.mark.parametrize(
    ("a", "b", "settings", "step"),
    [
        (TS + "MultiStepLR", KS + "PiecewiseConstantDecay", "milestones=[30000]", 30000),
        (PS + "MultiStepDecay", "tf.train.piecewise_constant", "milestones=[30000]", 30000),
        (
            TS + "StepLR",
            KS + "ExponentialDecay",
            "a.step_size=60 b.decay_steps=5e1 staircase=1",
            50,
        ),
        (TS + "CosineAnnealingLR", PS + "CosineAnnealingDecay", "T_max=30000", None),
    ],
)
def test_schedules_are_compared_past_their_lengths(diff, a, b, settings, step):
    data = diff(a, b, settings)
    assert data["runs"][0]["first_step"] == step
    assert data["verdict"] == ("differs" if step else "same")


def test_a_long_run_is_thinned_and_keeps_its_steps():
    specs = map(Spec.of_any, (TS + "MultiStepLR", KS + "PiecewiseConstantDecay"))
    found = Difference.from_json(between(*specs, dict(lr=1.0, milestones=[30001])).to_json())
    assert (
        "30001: the learning rate is 0.1 in the first, and 1 in the second. Over 60,004"
        in found.outcome[0]
    )
    assert len(found.runs[0].a) < 2010
    assert found.runs[0].last == 60004


def test_schedules_too_long_to_compare_are_not_called_the_same(diff, monkeypatch):
    monkeypatch.setattr(horizon, "AT_ONCE", 1000)
    data = diff(TS + "MultiStepLR", KS + "PiecewiseConstantDecay", "milestones=[30000]")
    assert data["verdict"] == "not compared"


def test_sparse_gradients_count_and_idle_options_are_marked(diff):
    data = diff(K + "Adam", T + "SparseAdam", "epsilon=1e-7")
    assert [run["first_step"] for run in data["runs"]] == [None] * 2
    assert data["verdict"] == "differs"
    assert data["sparse"].startswith("They diverge on sparse gradients")
    leads = [line.partition(",")[0] for line in diff(K + "SGD", T + "SGD", "")["latent"]]
    assert leads == ["With momentum", "With weight decay"]
