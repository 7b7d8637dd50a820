"""A slice of the random search, and the proof that it finds and shrinks a difference."""

import numpy as np
import pytest

from impl import use_backend
from impl.flow import arithmetic
from impl.schedules import plateau
from suites.references import named_python
from suites.search import steps
from suites.search.runner import search, steps_trial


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


@pytest.mark.parametrize("framework", ["torch", "paddle", "tensorflow"])
def test_no_run_of_an_optimizer_or_a_scheduler_differs(needs, framework):
    needs(framework)
    numbers = range(2 * len(steps.ops_of(framework)))
    with use_backend("numpy"):
        results = list(search(framework, 0, numbers, named_python(framework), steps_trial))
    assert [result for result in results if result.outcome in ("differs", "refused")] == []
    assert sum(result.outcome == "same" for result in results) >= 0.7 * len(numbers)


def test_a_wrong_plateau_is_found_and_shrunk(needs, monkeypatch):
    needs("paddle")
    monkeypatch.setattr(plateau, "cut", lambda rate, factor, floor, least: rate * factor)
    with use_backend("numpy"):
        results = search("paddle", 0, range(1000), named_python("paddle"), steps_trial)
        found = next(result for result in results if result.outcome == "differs")
    results.close()
    assert found.source.startswith("paddle.optimizer.lr.ReduceOnPlateau(")
    assert found.source.partition("\n")[0].count("=") <= 6
