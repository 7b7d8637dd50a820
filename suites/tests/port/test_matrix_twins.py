"""``samestep diff`` of the two Adafactors, and of the two Muons."""

import numpy as np
import pytest

from reference.optimizers.protocol import Gradient
from suites.core.oracle import oracle
from suites.core.spec import Spec
from suites.errors import UsageError
from suites.port.assignment import assigned
from suites.port.difference import between

ADAFACTORS = [Spec.of_any("keras.optimizers.Adafactor"), Spec.of_any("torch.optim.Adafactor")]
MUONS = [Spec.of_any("keras.optimizers.Muon"), Spec.of_any("torch.optim.Muon")]


def paired(found):
    return {(a.partition("=")[0], b.partition("=")[0]) for a, b, _ in found.arguments if a and b}


def first_steps(specs, given):
    """What each adds to a tall matrix of ones."""
    gradient = Gradient(np.random.RandomState(0).randn(12, 3))
    for spec, settings in zip(specs, assigned(specs, given), strict=True):
        oracle(spec, settings, weight := np.ones((12, 3))).step([gradient])
        yield weight - 1


def test_the_adafactors_settings_are_paired_and_their_difference_is_explained():
    found = between(*ADAFACTORS, {})
    assert paired(found) == {
        ("learning_rate", "lr"),
        ("beta_2_decay", "beta2_decay"),
        ("epsilon_1", "eps[0]"),
        ("epsilon_2", "eps[1]"),
        ("clip_threshold", "d"),
        ("weight_decay", "weight_decay"),
    }
    epsilon, decay = (x for x in found.words if "defaults" not in x and "missed" not in x)
    assert "Keras's Adafactor adds its first epsilon to each squared gradient" in epsilon
    assert "at or above its first epsilon, where None stands for" in epsilon
    assert decay.endswith("the RMS of the weights before any weight decay.")


@pytest.mark.parametrize(
    "given",
    [dict(eps=(1e-30, 2.0), d=2.0), dict(epsilon_1=1e-30, epsilon_2=2.0, clip_threshold=2.0)],
)
def test_either_adafactors_names_set_both(given):
    keras, torch = assigned(ADAFACTORS, given)
    assert (keras["epsilon_1"], keras["epsilon_2"]) == torch["eps"] == (1e-30, 2.0)
    assert keras["clip_threshold"] == torch["d"] == 2.0
    np.testing.assert_allclose(*first_steps(ADAFACTORS, given | {"lr": 0.125}), rtol=1e-6)


def test_the_muons_settings_are_paired_and_their_scaling_is_explained():
    found = between(*MUONS, {"ns_coefficients": (3.0, -4.0, 2.0)})
    assert ["muon_b=-4.0", "ns_coefficients[1]=-4.0", ""] in found.arguments
    assert ("epsilon", "eps") not in paired(found)
    scaling, dtype, matrices, *_ = found.words
    assert "Keras's Muon scales a matrix's update by 0.2·√max(rows, columns)." in scaling
    assert "Torch's Muon scales a matrix's update by √max(1, rows / columns)." in scaling
    assert "orthogonalises in bfloat16" in dtype
    assert "uses AdamW" in matrices


@pytest.mark.parametrize(
    ("given", "factors"),
    [
        ({}, {"0.2·√max(rows, columns)": 0.2 * 12**0.5, "√max(1, rows / columns)": 2}),
        (
            {"rms_rate": None, "adjust_lr_fn": "match_rms_adamw"},
            {"does not scale": 1, "0.2·√max(rows, columns)": 0.2 * 12**0.5},
        ),
    ],
)
def test_the_muons_steps_differ_by_the_factors_that_diff_names(given, factors):
    scaling = between(*MUONS, given).words[0]
    assert all(formula in scaling for formula in factors)
    sizes = [np.linalg.norm(x) for x in first_steps(MUONS, given | {"weight_decay": 0.0})]
    keras, torch = factors.values()
    assert sizes[0] / sizes[1] == pytest.approx(keras / torch, rel=0.05)


def test_muons_that_scale_alike_are_not_said_to_differ_in_that():
    words = between(*MUONS, {"adjust_lr_fn": "match_rms_adamw"}).words
    assert not [sentence for sentence in words if "scale" in sentence]


def test_a_tuple_must_have_all_of_its_members():
    with pytest.raises(UsageError, match="eps must be two numbers"):
        assigned(ADAFACTORS, {"eps": 0.1})
    with pytest.raises(UsageError, match="ns_coefficients must be three numbers"):
        assigned(MUONS, {"ns_coefficients": (1.0, 2.0)})
    adams = [Spec.of_any("keras.optimizers.Adam"), Spec.of_any("paddle.optimizer.Adam")]
    _, paddle = assigned(adams, {"eps": 0.1, "betas": (0.5, 0.75)})
    assert (paddle["epsilon"], paddle["beta2"]) == (0.1, 0.75)
