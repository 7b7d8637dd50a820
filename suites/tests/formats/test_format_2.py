"""Version 2 of the formats that have one. Once released, the samples in ``2/`` never change."""

import shutil
from pathlib import Path

from reports import results

SAMPLES = Path(__file__).with_name("2")


def test_a_results_folder(samestep, tmp_path):
    folder = shutil.copytree(SAMPLES / "run", tmp_path / "run")
    code, said = samestep("report", folder)
    assert code == 0, said
    assert "framework-change" in said
    changed = results.load(folder)["conformance"].query("verdict == 'framework-change'")
    assert set(changed["changed_in"]) == {"2.16"}
