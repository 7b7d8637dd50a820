"""Checks that Paddle's schedulers share, old and new."""

import warnings
from collections.abc import Collection, Iterator, Mapping
from contextlib import contextmanager
from itertools import pairwise
from typing import Any

from impl.arguments import number, require
from impl.errors import REFUSALS, also


@contextmanager
def asserted() -> Iterator[None]:
    """For what Paddle checks with ``assert``: the error is an ``AssertionError`` too."""
    try:
        yield
    except REFUSALS as error:
        raise also(AssertionError, error) from None


def increasing(milestones: object) -> None:
    if not isinstance(milestones, list | tuple):
        raise TypeError(f"milestones must be a list or tuple, not {type(milestones).__name__}")
    epochs = [number("each of the milestones", epoch) for epoch in milestones]
    require(all(a < b for a, b in pairwise(epochs)), "milestones", milestones, "increasing")


def state_keys(state_dict: Mapping[str, Any], keys: Collection[str]) -> None:
    """A missing key is an error, and an extra one a warning."""
    if not isinstance(state_dict, Mapping):
        raise TypeError(f"a scheduler's state must be a dict, not {type(state_dict).__name__}")
    if missing := set(keys) - state_dict.keys():
        raise RuntimeError(f"state_dict lacks {sorted(missing)}")
    if unused := state_dict.keys() - set(keys):
        warnings.warn(f"state_dict has unused keys: {sorted(map(str, unused))}", stacklevel=3)
