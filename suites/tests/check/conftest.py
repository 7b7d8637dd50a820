import json
import subprocess

import pytest


@pytest.fixture
def compiled(program, tmp_path):
    cc = program("cc")

    def build(source, *edits, flags="-O2"):
        for old, new in edits:
            assert old in source
            source = source.replace(old, new)
        (tmp_path / "k.c").write_text(source)
        subprocess.run([cc, *flags.split(), "k.c", "-o", "k", "-lm"], cwd=tmp_path, check=True)
        return tmp_path / "k"

    return build


@pytest.fixture
def asked(samestep):
    def ask(*args):
        code, said = samestep("check", *args, "--json")
        assert code != 2, said
        data = json.loads(said)
        assert code == (data["verdict"] == "differs")
        return data

    return ask
