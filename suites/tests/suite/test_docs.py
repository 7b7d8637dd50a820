"""Each Python block in the docs runs, and prints what its comments say."""

import re
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[3]
BLOCKS = {
    f"{page.name}-{i}": block
    for page in [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
    for i, block in enumerate(re.findall(r"```python\n(.*?)```", page.read_text(), re.DOTALL))
}


@pytest.mark.parametrize("name", BLOCKS)
def test_block(name, capsys):
    exec(BLOCKS[name], {"__name__": __name__})
    expected = re.findall(r"print\(.*\)  # (.*)", BLOCKS[name])
    assert expected
    assert capsys.readouterr().out.splitlines() == expected
