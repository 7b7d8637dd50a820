"""What compiled code needs to know of a chain of rules in one dtype, as an array of words."""

from collections.abc import Sequence
from functools import cache

import numpy as np

from impl.engine.compiled.formats import compiles
from impl.engine.compiled.kernel import kernel
from impl.engine.compiled.table import MOST_OPERANDS
from impl.engine.rule import Rule
from impl.engine.stages import Reduced, StagedRule
from impl.operands import Array, DType, is_float

OPERANDS, NDARRAY, DTYPE, ITEMSIZE, KERNEL = range(5)
#: The address of the outline of a rule's stages, or 0; and whether they take a tensor as matrices.
OUTLINE, IS_FACTORED = 5, 6
#: From here on, for each operand: the parameter's axis that it lacks, as -1 or -2, or else 0; and
#: whether that axis is kept with a length of 1.
LACKS = 7
KEEPS = LACKS + MOST_OPERANDS
#: The number of coefficients, and then the register of each in the program that prepares them.
COEFFICIENTS = KEEPS + MOST_OPERANDS


def has_kernel(rules: Sequence[Rule], dtype: DType) -> bool:
    if not (is_float(dtype) and compiles(dtype)):
        return False
    whole = [rule for rule in rules if rule.shapes]
    if not whole:
        return True
    # Between stages the slots would be rounded to half precision. Each stage repeats the rules
    # that go before it, so those may change no slot.
    before = rules[: rules.index(whole[0])]
    return (
        len(whole) == 1
        and isinstance(whole[0], StagedRule)
        and dtype.itemsize > 2
        and not any(rule.slots for rule in before)
    )


@cache
def _of_the_kernel(rules: tuple[Rule, ...], dtype: DType) -> Array:
    """The cache keeps ``dtype`` alive, and so its address valid."""
    words = np.zeros(COEFFICIENTS, np.int64)
    words[NDARRAY], words[DTYPE], words[ITEMSIZE] = id(np.ndarray), id(dtype), dtype.itemsize
    reduced: list[Reduced | None] = [None, None]
    for rule in rules:
        reduced += rule.reduced if isinstance(rule, StagedRule) else [None] * len(rule.slots)
    if any(rule.shapes for rule in rules):
        # Imported late: it compiles a driver of its own.
        from impl.engine.compiled import staged

        words[KERNEL], words[OUTLINE] = staged.DRIVER, staged.outline(rules, dtype).ctypes.data
    else:
        words[KERNEL] = kernel(rules, dtype).address
    words[OPERANDS], words[IS_FACTORED] = len(reduced), any(reduced)
    for k, slot in enumerate(reduced):
        words[LACKS + k], words[KEEPS + k] = slot or (0, False)
    return words


def layout(rules: tuple[Rule, ...], dtype: DType, coefficients: Sequence[int]) -> Array:
    return np.array([*_of_the_kernel(rules, dtype), len(coefficients), *coefficients], np.int64)
