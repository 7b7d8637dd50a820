"""Each code block in the docs runs. A Python block prints what its comments say."""

import re
import shlex
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[3]
PAGES = {
    page.name: page.read_text() for page in [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
}
BLOCKS = {
    name: re.findall(r"```(python|sh)\n(.*?)```", text, re.DOTALL) for name, text in PAGES.items()
}


@pytest.mark.parametrize("page", [name for name in BLOCKS if BLOCKS[name]])
def test_a_page_followed_to_the_letter(
    page, needs, python, samestep, tmp_path, monkeypatch, capsys
):
    monkeypatch.chdir(tmp_path)
    for language, block in BLOCKS[page]:
        if language == "sh":
            # ``./run`` and ``pip`` are CI's to call, as is the README's quick run.
            for line in re.findall(
                r"^samestep (?!run)(.*)", block.replace("\\\n", ""), re.MULTILINE
            ):
                code, said = samestep(*shlex.split(line, comments=True))
                assert code == line.endswith("# differs"), said
            continue
        if frameworks := re.findall(
            r"^import (keras|tensorflow|torch|paddle)\b", block, re.MULTILINE
        ):
            for framework in frameworks:
                needs(framework)
            printed = python("-c", block, cwd=tmp_path).stdout
        else:
            exec(block, {"__name__": __name__})
            printed = capsys.readouterr().out
        assert printed.splitlines() == re.findall(r"print\(.*\)  # (.*)", block)
