"""How each dtype's elements are read and written. Half precision is widened, and rounded once."""

from functools import cache
from typing import Any, NamedTuple

import numpy as np
from llvmlite import ir
from numba import types
from numba.core.registry import cpu_target
from numba.extending import intrinsic

from impl.operands import DType

_SHORT, _INT, _HALF, _FLOAT = ir.IntType(16), ir.IntType(32), ir.HalfType(), ir.FloatType()


@intrinsic
def _from_float16(typing: Any, bits: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return builder.fpext(builder.bitcast(args[0], _HALF), _FLOAT)

    return types.float32(types.uint16), emit


@intrinsic
def _to_float16(typing: Any, value: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return builder.bitcast(builder.fptrunc(args[0], _HALF), _SHORT)

    return types.uint16(types.float32), emit


@intrinsic
def _from_bfloat16(typing: Any, bits: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return builder.bitcast(builder.shl(builder.zext(args[0], _INT), _INT(16)), _FLOAT)

    return types.float32(types.uint16), emit


@intrinsic
def _to_bfloat16(typing: Any, value: Any) -> Any:
    """To the nearest, and to the even one at a tie."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        bits = builder.bitcast(args[0], _INT)
        odd = builder.and_(builder.lshr(bits, _INT(16)), _INT(1))
        upper = builder.lshr(builder.add(bits, builder.add(odd, _INT(0x7FFF))), _INT(16))
        is_nan = builder.fcmp_unordered("uno", args[0], args[0])
        return builder.trunc(builder.select(is_nan, _INT(0x7FC0), upper), _SHORT)

    return types.uint16(types.float32), emit


def _as_it_is(value: Any) -> Any:
    return value


class Format(NamedTuple):
    Stored: Any
    read: Any = _as_it_is
    written: Any = _as_it_is


FORMATS = {
    "float64": Format(np.float64),
    "float32": Format(np.float32),
    "float16": Format(np.uint16, _from_float16, _to_float16),
    "bfloat16": Format(np.uint16, _from_bfloat16, _to_bfloat16),
}


@cache
def compiles(dtype: DType) -> bool:
    """Whether the CPU that Numba targets can read and write this float.

    With no instruction to convert float16, LLVM calls a helper that Numba does not link.
    """
    if dtype != np.float16:
        return True
    triple, _, features = cpu_target.target_context.codegen().magic_tuple()
    return triple.startswith(("aarch64", "arm64")) or {"+f16c", "+avx"} <= {*features.split(",")}
