"""Choosing one of several branches."""

from collections.abc import Callable, Sequence
from typing import TypeVar

import numpy as np

T = TypeVar("T")


def truth(name: str, predicate: object) -> bool:
    """The value of a boolean, or of an array of exactly one."""
    if predicate is True or predicate is False:
        return predicate
    array = np.asarray(predicate)
    if array.dtype != np.bool_:
        raise TypeError(f"{name} must be boolean, but has dtype {array.dtype}")
    if array.size != 1:
        raise ValueError(f"{name} must hold one value, but has shape {array.shape}")
    return bool(array.item())


def callable_branch(name: str, branch: Callable[..., T] | None) -> Callable[..., T]:
    if not callable(branch):
        raise TypeError(f"{name} must be callable, not {type(branch).__name__}")
    return branch


def first_true(truths: Sequence[bool]) -> int:
    """The position of the first true value; one past the end, the default's, if there is none."""
    return next((i for i, true in enumerate(truths) if true), len(truths))
