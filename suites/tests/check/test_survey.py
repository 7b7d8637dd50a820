"""``samestep survey``: on libraries that are written here, and on the real ones' known defects."""

import json
import os
import sys
import textwrap
from pathlib import Path

import pytest

from reports import results
from suites.check.survey import runner
from suites.check.survey.libraries import LIBRARIES

#: It has MLX's names, so the survey takes its one schedule for MLX's.
SCHEDULE = """
import math

def cosine_decay(init, decay_steps, end):
    {before}
    return lambda t: end + (init - end) * (1 + math.cos(math.pi * min({step} / decay_steps, 1))) / 2
"""
COSINE = "mlx.optimizers.cosine_decay"


@pytest.fixture
def surveyed(python, tmp_path):
    def survey(libraries, *only):
        paths = {
            "PYTHONPATH": os.pathsep.join([str(Path(runner.__file__).parents[3]), str(libraries)])
        }
        flags = [f"--only={name}" for name in only]
        command = "-m", "samestep", "survey", "--out", tmp_path / "out", "--json", *flags
        done = python(*command, check=False, NODE_PATH=Path(libraries, "node_modules"), **paths)
        assert done.returncode in (0, 1), done.stderr
        data = json.loads(done.stdout)
        assert done.returncode == bool(data["problems"])
        return data, results.load(tmp_path / "out")

    return survey


@pytest.fixture
def mock(tmp_path):
    def install(before="", step="t", version="1.0"):
        folder = tmp_path / f"site-{version}"
        (folder / "mlx").mkdir(parents=True)
        (folder / "mlx/__init__.py").write_text("")
        source = SCHEDULE.format(before=before, step=step)
        (folder / "mlx/optimizers.py").write_text(textwrap.dedent(source))
        (folder / f"mlx-{version}.dist-info").mkdir()
        (folder / f"mlx-{version}.dist-info/METADATA").write_text(
            f"Name: mlx\nVersion: {version}\n"
        )
        return folder

    return install


def test_a_difference_has_its_cause_its_version_and_a_script_that_stands_alone(
    surveyed, mock, python
):
    folder = mock(step="(t + 1)")
    data, stored = surveyed(folder, COSINE)
    assert data["problems"] == []
    (row,) = stored["survey_findings"].itertuples()
    assert (row.version, row.status) == ("1.0", "defect")
    assert (row.cause, row.evidence) == ("the schedule is one step ahead", "replayed")
    assert "samestep" not in row.script
    printed = float(python("-c", row.script, PYTHONPATH=folder).stdout)
    assert f"printed {printed:.7g}." in row.detail


def test_a_new_version_replaces_the_old_ones_differences(surveyed, mock):
    surveyed(mock(step="(t + 1)"), COSINE)
    _, stored = surveyed(mock(version="2.0"), COSINE)
    assert stored["survey_findings"].empty
    assert set(stored["survey"]["version"]) == {"2.0"}
    assert "conforms" in set(stored["survey"]["status"])


def test_a_difference_that_no_script_shows_is_unconfirmed_and_fails_the_run(
    surveyed, mock, tmp_path
):
    only_in_the_check = "(t + ('suites' in __import__('sys').modules))"
    data, _ = surveyed(mock(step=only_in_the_check), COSINE)
    assert "no script reproduces" in data["problems"][0]
    assert "treat it as unconfirmed" in (tmp_path / "out/index.html").read_text()


def test_a_crash_costs_one_subject_and_fails_the_run(surveyed, mock):
    data, stored = surveyed(mock(before="__import__('os').abort()"), COSINE)
    assert data["problems"] == [f"survey of {COSINE}: its check was killed by SIGABRT"]
    assert list(stored["survey"]["status"]) == ["failed"]


def test_nothing_installed_is_no_pass(surveyed, tmp_path):
    data, _ = surveyed(tmp_path, "schedulefree")
    assert data["problems"] == ["not-run: none of the survey's libraries is installed"]
    assert data["survey"]["not_installed"] == ["schedulefree"]


def test_a_pattern_that_matches_nothing_names_the_libraries(samestep, tmp_path):
    code, said = samestep("survey", "--only", "tim", "--out", tmp_path / "out")
    assert code == 2
    assert "timm" in said
    assert not (tmp_path / "out").exists()


def test_no_two_subjects_have_one_name():
    names = [subject.name for library in LIBRARIES for subject in library.subjects]
    assert len(set(names)) == len(names)


@pytest.fixture
def pinned():
    folder = os.environ.get("SAMESTEP_SURVEYED")
    if not folder:
        strict = os.environ.get("SAMESTEP_REQUIRE_LIVE")
        (pytest.fail if strict else pytest.skip)("the survey's libraries are not installed")
    return folder


STRIDES = ("defect", "strides are ignored")
REAL = {
    "tfjs.train.rmsprop": [("defect", "a gradient of 0 gives NaN")],
    "optax.rprop": [("defect", "applies the previous step's update")],
    "optax.nadam": [("design choice", "its momentum is beta1 at every step")],
    "bitsandbytes.optim.AdamW": [("defect", "amsgrad=True has no effect")],
    "bitsandbytes.optim.SGD": [
        ("defect", "nesterov=True has no"),
        ("defect", "dampening=0.3 has no"),
    ],
    "bitsandbytes.optim.RMSprop": [("defect", "momentum=0.5 has no effect")],
    "bitsandbytes.optim.AdamW8bit": [("design choice", "size 4,096, its state is quantised")],
    "lion_pytorch.triton.update_fn_kernel": [STRIDES],
    "lion_pytorch.Lion": [("design choice", "learning_rate=0.0001")],
    "optimi.AdamW(triton=True)": [STRIDES],
    "optimi.AdamW(foreach=True)": [
        ("side effect", "it overwrites the gradient"),
        ("convention", "one step count for all tensors"),
        ("design choice", "eps=1e-06"),
    ],
    "torch_optimizer.RAdam": [("defect", "the first group's lr for all groups")],
    "timm.scheduler.CosineLRScheduler": [("defect", "counts its restarts with a logarithm")],
    "mlx.optimizers.AdamW": [("design choice", "bias correction is missing")],
    "tf_keras.optimizers.legacy.Adam": [("convention", "rows of a sparse gradient are summed")],
    "transformers.get_polynomial_decay_schedule_with_warmup": [],
}
#: The rest take several minutes together.
ALWAYS = ("tfjs.train.rmsprop",)


@pytest.mark.skipif(sys.platform != "linux", reason="Triton and MLX's CPU build are for Linux")
@pytest.mark.parametrize(
    "subject", [x if x in ALWAYS else pytest.param(x, marks=pytest.mark.long) for x in REAL]
)
def test_a_real_librarys_differences_are_found_and_reproduced(
    surveyed, pinned, needs, program, subject
):
    needs("torch")
    if subject.startswith("tfjs"):
        program("npm")
    data, _ = surveyed(pinned, subject)
    assert data["problems"] == []
    found = [(row["status"], row["cause"]) for row in data["survey"]["differences"]]
    assert bool(found) == bool(REAL[subject])
    assert all(cause for _, cause in found)
    for status, words in REAL[subject]:
        assert [kind for kind, cause in found if words in cause][:1] == [status], found
