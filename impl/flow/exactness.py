"""Whether Numba's arithmetic gives what the plain body gives, judged by the body's operations."""

import dis
import inspect
import operator
from collections.abc import Mapping
from functools import cache
from itertools import pairwise
from types import CodeType, FunctionType
from typing import Any, Protocol

import numpy as np
from optree import tree_leaves

from impl.flow.structures import Nest

#: Numba computes narrow integers in 64 bits. Cutting the result down gives the same as wrapping at
#: each of these operators, unless one of the second kind has seen the wide value in between.
_WRAPS = {"+", "-", "*", "**", "<<", "UNARY_NEGATIVE", "UNARY_INVERT"}
_SEES_WIDTH = {"/", "//", "%", ">>", "COMPARE_OP", "CALL", "CALL_KW", "BINARY_SUBSCR"}
_CONSTANTS = "LOAD_CONST", "LOAD_SMALL_INT"
_ADDS = {operator.add, operator.iadd, operator.sub, operator.isub}
_GROWS = {
    operator.mul,
    operator.imul,
    operator.pow,
    operator.ipow,
    operator.lshift,
    operator.ilshift,
}


class Jitted(Protocol):
    """A function that Numba compiles."""

    py_func: FunctionType
    #: What has been compiled, by the types of the arguments.
    overloads: Mapping[object, Any]

    def __call__(self, *args: Nest) -> Nest: ...


@cache
def _operations(code: CodeType) -> frozenset[str]:
    found, before = set(), ""
    for step in dis.get_instructions(code):
        name = step.argrepr.removesuffix("=") if step.opname == "BINARY_OP" else step.opname
        # Taking an item of a tuple by a constant index is no arithmetic.
        if not (name in ("BINARY_SUBSCR", "[]") and before in _CONSTANTS):
            found.add("BINARY_SUBSCR" if name == "[]" else name)
        if name == "**" and before not in _CONSTANTS:
            found.add("** of a value")
        before = step.opname
    return frozenset(found)


def _has_wide_float(function: FunctionType) -> bool:
    """Whether it uses a Python float that float32 cannot hold, other than as a call's argument."""
    steps = dis.get_instructions(function)
    numbers = [x.argval for x, after in pairwise(steps) if "CALL" not in after.opname]
    outside = inspect.getclosurevars(function)
    numbers += [*outside.nonlocals.values(), *outside.globals.values()]
    with np.errstate(over="ignore"):
        return any(type(x) is float and float(np.float32(x)) != x for x in numbers)


def is_exact(function: Jitted, arguments: Nest) -> bool:
    operations = _operations(function.py_func.__code__)
    leaves = [np.asarray(x) for x in tree_leaves(arguments)]
    integers = [x for x in leaves if x.dtype.kind in "iu"]
    floats = {x.dtype.itemsize for x in leaves if x.dtype.kind == "f"}
    # Numba's // of floats is Python's, and it raises an integer to a negative power with no error.
    if (floats and "//" in operations) or (not floats and "** of a value" in operations):
        return False
    # Numba compares float32's 0.1 with float64's, and finds it greater.
    if 4 in floats and operations & {"COMPARE_OP", "%"} and _has_wide_float(function.py_func):
        return False
    # Numba divides an array of integers by zero with no error.
    if any(x.ndim for x in integers) and operations & {"//", "%"}:
        return False
    narrow = any(x.itemsize < 8 or x.dtype.kind == "u" for x in integers)
    return not (narrow and operations & _WRAPS and operations & _SEES_WIDTH)


def grows_integers(function: Jitted) -> bool:
    """Whether its int64 arithmetic could overflow, unlike Python's. It must be compiled already."""
    for compiled in function.overloads.values():
        typed = compiled.type_annotation
        # Code that came from Numba's cache no longer has its types.
        if not hasattr(typed, "calltypes"):
            return True
        for call, signature in typed.calltypes.items():
            if getattr(call, "op", "").endswith("binop") and str(signature.return_type) == "int64":
                # Adding a literal, as a counter does, would take centuries to overflow.
                sides = {str(typed.typemap[side.name]) for side in (call.lhs, call.rhs)}
                if call.fn in _GROWS or (call.fn in _ADDS and sides == {"int64"}):
                    return True
    return False
