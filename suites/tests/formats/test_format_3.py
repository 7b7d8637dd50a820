"""Version 3 of a results folder. Once released, the samples in ``3/`` never change."""

import shutil
from pathlib import Path

SAMPLES = Path(__file__).with_name("3")


def test_a_results_folder_has_its_frameworks_bits(samestep, tmp_path):
    folder = shutil.copytree(SAMPLES / "run", tmp_path / "run")
    code, said = samestep("report", folder, "--against", SAMPLES / "run", "--fail-on=bits,timings")
    assert code == 0, said
    assert "no change for the worse in the bits or the timings" in said
