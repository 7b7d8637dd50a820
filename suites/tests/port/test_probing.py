"""``diff`` says "the same" only of runs that would have shown a difference."""

import json

import pytest

KERAS, TORCH = "keras.optimizers.SGD", "torch.optim.SGD"
AVERAGING = ("lr=0.1", "use_ema=True", "ema_overwrite_frequency=500")


@pytest.fixture
def diffed(samestep):
    def diff(a, b, settings, *flags):
        code, said = samestep("diff", a, b, *(f"--set={x}" for x in settings), *flags, "--json")
        data = json.loads(said)
        assert code == (data["verdict"] != "same")
        return data

    return diff


@pytest.mark.parametrize(
    ("a", "b", "settings", "run"),
    [
        ("torch.optim.AdamW", "torch.optim.Adam", ["lr=1e-5"], "lr=0.25"),
        (KERAS, TORCH, AVERAGING, "your settings"),
        (TORCH, KERAS, ["lr=0.1", "clipvalue=1000"], "gradients 100000 times as large"),
        (KERAS, KERAS, ["a.clipnorm=1.0", "b.global_clipnorm=1.0"], "several tensors, two"),
        ("torch.optim.NAdam", "tfjava.Nadam", ["lr=0.1"], "a gradient at every other step"),
    ],
)
def test_a_difference_that_a_plain_run_hides(diffed, tmp_path, a, b, settings, run):
    data = diffed(a, b, settings, "--html", tmp_path / "page.html")
    assert run in (tmp_path / "page.html").read_text()
    assert data["verdict"] == "differs"
    assert data["runs"][-1]["name"].startswith(run)


def test_the_same_names_its_probes(diffed):
    data = diffed(KERAS, TORCH, ["lr=0.1"])
    assert data["verdict"] == "same"
    assert {"several tensors", "absent gradients", "a long run"} <= set(data["probes"])


def test_too_few_steps_for_a_setting_are_no_comparison(diffed):
    data = diffed(KERAS, TORCH, AVERAGING, "--steps", 100)
    assert data["verdict"] == "not compared"
    assert "Give --steps 1010" in data["unstepped"]


def test_two_schedules_may_be_compared_up_to_their_end_alone(diffed):
    pair = "torch.optim.lr_scheduler.CosineAnnealingLR", "keras.optimizers.schedules.CosineDecay"
    assert diffed(*pair, ["lr=0.1", "T_max=100"])["verdict"] == "differs"
    assert diffed(*pair, ["lr=0.1", "T_max=100"], "--steps", 100)["verdict"] == "same"
