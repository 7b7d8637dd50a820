"""What compiled code needs to know of a chain of rules in one dtype, as an array of words."""

from collections.abc import Sequence
from functools import cache

import numpy as np

from impl.engine.compiled.formats import compiles
from impl.engine.compiled.kernel import kernel, slots_of
from impl.engine.compiled.table import MOST_COEFFICIENTS, MOST_OPERANDS
from impl.engine.rule import Rule
from impl.engine.stages import Reduced, StagedRule
from impl.operands import Array, DType, is_float

OPERANDS, NDARRAY, DTYPE, ITEMSIZE, KERNEL = range(5)
#: The address of the outline of a rule's stages, or 0; and whether they take a tensor as matrices.
OUTLINE, IS_FACTORED = 5, 6
#: The operands before this position are written, but for the gradient.
WRITTEN = 7
#: From here on, for each operand: the parameter's axis that it lacks, as -1, -2 or `EVERY_AXIS`, or
#: else 0; and whether that axis is kept with a length of 1.
LACKS = 8
EVERY_AXIS = 1
KEEPS = LACKS + MOST_OPERANDS
#: The number of coefficients, and then the register of each in the program that prepares them.
COEFFICIENTS = KEEPS + MOST_OPERANDS


def fits_a_table(rules: Sequence[Rule], operands: int) -> bool:
    coefficients = sum(len(rule.coefficients) for rule in rules)
    return operands <= MOST_OPERANDS and coefficients <= MOST_COEFFICIENTS


def has_kernel(rules: Sequence[Rule], dtype: DType) -> bool:
    if not (is_float(dtype) and compiles(dtype) and fits_a_table(rules, 2 + len(slots_of(rules)))):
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


def of_operands(dtype: DType, kernel_at: int, count: int) -> Array:
    """All but the coefficients. Whoever keeps it must keep ``dtype`` alive."""
    words = np.zeros(COEFFICIENTS, np.int64)
    words[NDARRAY], words[DTYPE], words[ITEMSIZE] = id(np.ndarray), id(dtype), dtype.itemsize
    words[KERNEL], words[OPERANDS], words[WRITTEN] = kernel_at, count, count
    return words


@cache
def _of_the_kernel(rules: tuple[Rule, ...], dtype: DType) -> Array:
    reduced: list[Reduced | None] = [None, None]
    for rule in rules:
        reduced += rule.reduced if isinstance(rule, StagedRule) else [None] * len(rule.slots)
    if any(rule.shapes for rule in rules):
        # Imported late: it compiles a driver of its own.
        from impl.engine.compiled import staged

        words = of_operands(dtype, staged.DRIVER, len(reduced))
        words[OUTLINE] = staged.outline(rules, dtype).ctypes.data
    else:
        words = of_operands(dtype, kernel(rules, dtype).address, len(reduced))
    words[IS_FACTORED] = any(isinstance(rule, StagedRule) and rule.is_factored for rule in rules)
    for k, slot in enumerate(reduced):
        if slot:
            words[LACKS + k], words[KEEPS + k] = slot.axis or EVERY_AXIS, slot.keeps
    return words


def with_coefficients(words: Array, coefficients: Sequence[int]) -> Array:
    return np.array([*words, len(coefficients), *coefficients], np.int64)


def layout(rules: tuple[Rule, ...], dtype: DType, coefficients: Sequence[int]) -> Array:
    return with_coefficients(_of_the_kernel(rules, dtype), coefficients)
