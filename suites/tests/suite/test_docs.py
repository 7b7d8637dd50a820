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
        if block.startswith("# In "):
            continue  # A change to the source, which test_new_optimizer.py makes.
        if named := re.match(r"# (\w+\.py)\n", block):
            # A file of the reader's, which a later block or test_subject.py runs.
            Path(named[1]).write_text(block)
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


def test_the_table_of_ops_is_the_catalogues(samestep):
    assert samestep("list", "--markdown") == (0, PAGES["ops.md"])


def test_every_link_leads_somewhere():
    for name, text in PAGES.items():
        for target, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", text):
            file = ROOT / ("" if name == "README.md" else "docs") / (target or name)
            assert file.exists(), (name, target)
            if anchor:
                headings = re.findall(r"^#+ (.*)", file.read_text(), re.MULTILINE)
                assert anchor in [
                    heading.lower().replace(":", "").replace(" ", "-") for heading in headings
                ]
