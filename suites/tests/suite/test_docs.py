"""Each example in the docs runs, and prints what the page says."""

import doctest
import re
import shlex
from pathlib import Path

import pytest
import typer

from suites.cli.app import app

ROOT = Path(__file__).parents[3]
PAGES = {
    page.name: page.read_text() for page in [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
}
BLOCKS = {name: re.findall(r"```(\w+)\n(.*?)```", text, re.DOTALL) for name, text in PAGES.items()}


def run_commands(block, samestep):
    for example in re.split(r"^\$ ", block.replace("\\\n", ""), flags=re.MULTILINE)[1:]:
        command, _, expected = example.partition("\n")
        program, *arguments = shlex.split(command, comments=True)
        assert program == "samestep"
        code, said = samestep(*arguments)
        assert code == int(command.partition("# exits with ")[2] or 0), said
        said = re.sub(r"(?m)^\[\d+:\d\d\] .*\n", "", said)
        flags = doctest.ELLIPSIS | doctest.NORMALIZE_WHITESPACE
        assert doctest.OutputChecker().check_output(expected, said, flags), f"{command}\n{said}"


@pytest.mark.parametrize("page", PAGES)
def test_a_page_followed_to_the_letter(
    page, needs, python, samestep, tmp_path, monkeypatch, capsys
):
    monkeypatch.chdir(tmp_path)
    examples = [x for x in BLOCKS[page] if x[0] in ("python", "console")]
    assert examples
    for language, block in examples:
        if language == "console":
            run_commands(block, samestep)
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


def test_the_commands_that_are_too_long_to_run_have_real_options():
    commands = typer.main.get_command(app).commands
    blocks = [text for page in BLOCKS.values() for language, text in page if language == "sh"]
    found = re.findall(r"^samestep (\w+)(.*)", "".join(blocks).replace("\\\n", ""), re.MULTILINE)
    assert found
    for name, rest in found:
        options = {option for parameter in commands[name].params for option in parameter.opts}
        assert {word for word in shlex.split(rest) if word.startswith("--")} <= options, rest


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
