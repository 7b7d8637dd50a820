"""How each dtype's elements are read and written. Half precision is widened, and rounded once."""

from functools import cache
from typing import Any, NamedTuple

import numpy as np
from llvmlite import ir
from numba import types
from numba.core.registry import cpu_target
from numba.extending import intrinsic

from impl.operands import DType

_SHORT, _INT = ir.IntType(16), ir.IntType(32)
_HALF, _FLOAT, _DOUBLE = ir.HalfType(), ir.FloatType(), ir.DoubleType()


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


_UPPER = _INT(-0x10000)


def _rounded(builder: Any, value: Any) -> Any:
    """Bits whose upper half is the nearest bfloat16, and the even one at a tie.

    A NaN stays one, since the lower half of its payload is 0: see `coefficients`.
    """
    bits = builder.bitcast(value, _INT)
    odd = builder.and_(builder.lshr(bits, _INT(16)), _INT(1))
    return builder.add(bits, builder.add(odd, _INT(0x7FFF)))


@intrinsic(prefer_literal=True)
def coefficients(typing: Any, address: Any, kind: Any, count: Any) -> Any:
    """A constant number of float64s at an address, as a tuple of the NumPy type ``kind``.

    Any NaN is replaced with the canonical one, which stays a NaN when it is rounded to bfloat16.
    """
    result = types.UniTuple(kind.dtype, count.literal_value)

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        stored, found = builder.inttoptr(args[0], _DOUBLE.as_pointer()), []
        for k in range(result.count):
            value = builder.load(builder.gep(stored, [_INT(k)]))
            value = builder.select(builder.fcmp_ordered("==", value, value), value, _DOUBLE(np.nan))
            found.append(context.cast(builder, value, types.float64, kind.dtype))
        return context.make_tuple(builder, result, found)

    return result(types.int64, kind, count), emit


@intrinsic
def _from_bfloat16(typing: Any, bits: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return builder.bitcast(builder.shl(builder.zext(args[0], _INT), _INT(16)), _FLOAT)

    return types.float32(types.uint16), emit


@intrinsic
def _to_bfloat16(typing: Any, value: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return builder.trunc(builder.lshr(_rounded(builder, args[0]), _INT(16)), _SHORT)

    return types.uint16(types.float32), emit


@intrinsic
def _from_two_bfloat16(typing: Any, bits: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        halves = builder.shl(args[0], _INT(16)), builder.and_(args[0], _UPPER)
        values = [builder.bitcast(half, _FLOAT) for half in halves]
        return context.make_tuple(builder, signature.return_type, values)

    return types.UniTuple(types.float32, 2)(types.uint32), emit


@intrinsic
def _to_two_bfloat16(typing: Any, lower: Any, upper: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        lower, upper = (_rounded(builder, value) for value in args)
        return builder.or_(builder.lshr(lower, _INT(16)), builder.and_(upper, _UPPER))

    return types.uint32(types.float32, types.float32), emit


class Format(NamedTuple):
    Stored: Any
    #: The conversions from and to it, if a rule computes in another type.
    read: Any = None
    written: Any = None
    #: The same for two elements in one uint32, if that is faster: no lanes need to be packed.
    read_two: Any = None
    two_written: Any = None


FORMATS = {
    "float64": Format(np.float64),
    "float32": Format(np.float32),
    "float16": Format(np.uint16, _from_float16, _to_float16),
    "bfloat16": Format(
        np.uint16, _from_bfloat16, _to_bfloat16, _from_two_bfloat16, _to_two_bfloat16
    ),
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
