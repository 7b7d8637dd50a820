"""A slice of the random search, and the proof that it finds and shrinks a difference."""

import numpy as np
import pytest

from impl.flow import arithmetic
from suites.references import named_python
from suites.search.runner import search


@pytest.mark.parametrize(
    ("framework", "count"), [("tensorflow", 60), ("keras", 20), ("torch", 10), ("paddle", 20)]
)
def test_no_program_differs(needs, framework, count):
    needs(framework)
    results = list(search(framework, 0, range(count), named_python(framework)))
    assert [result for result in results if result.outcome == "differs"] == []
    assert sum(result.outcome == "same" for result in results) >= 0.7 * count


def test_numpys_division_is_found_and_shrunk(needs, monkeypatch):
    needs("tensorflow")
    monkeypatch.setattr(arithmetic, "quotient_dtype", lambda dtype: np.dtype("float64"))
    results = search("tensorflow", 0, range(200), named_python("tensorflow"))
    found = next(result for result in results if result.outcome == "differs")
    results.close()
    assert " / " in found.source or "divide" in found.source
    assert "tf.cond" not in found.source
    assert "tf.while_loop" not in found.source
