"""Primitives for compiled code that Python lacks: raw addresses, atomics and indirect calls."""

import os
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.core.errors import TypingError
from numba.extending import intrinsic

_WORD = ir.IntType(64)
_INT = ir.IntType(32)

yield_core = types.ExternalFunction(
    "SwitchToThread" if os.name == "nt" else "sched_yield", types.int32()
)


@intrinsic
def pointer(typing: Any, address: Any, kind: Any) -> Any:
    """An address as a pointer to values of the NumPy type ``kind``."""
    result = types.CPointer(kind.dtype)

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return builder.inttoptr(args[0], context.get_value_type(result))

    return result(types.int64, kind), emit


@intrinsic
def pointers(typing: Any, addresses_at: Any, kind: Any, offsets: Any) -> Any:
    """As `pointer`, for each of some addresses in a row, with its own offset in bytes added."""
    result = types.UniTuple(types.CPointer(kind.dtype), len(offsets))

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        addresses, found = builder.inttoptr(args[0], _WORD.as_pointer()), []
        for k, offset in enumerate(cgutils.unpack_tuple(builder, args[2])):
            address = builder.add(builder.load(builder.gep(addresses, [_WORD(k)])), offset)
            found.append(builder.inttoptr(address, context.get_value_type(result.dtype)))
        return context.make_tuple(builder, result, found)

    return result(types.int64, kind, types.UniTuple(types.int64, len(offsets))), emit


@intrinsic
def store(typing: Any, target: Any, index: Any, value: Any) -> Any:
    """``target[index] = value``, for a value that needs no conversion."""
    if value != target.dtype:
        raise TypingError(f"the rule turns {target.dtype} into {value}; see impl.engine.ops.like")

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> None:
        builder.store(args[2], builder.gep(args[0], [args[1]]))

    return types.void(target, types.int64, value), emit


@intrinsic(prefer_literal=True)
def on_the_stack(typing: Any, words: Any) -> Any:
    """The address of a constant number of words, which last until the function returns."""
    if not isinstance(words, types.IntegerLiteral):
        raise TypingError("the number of words must be a constant of the caller's module")

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return builder.ptrtoint(cgutils.alloca_once(builder, _WORD, words.literal_value), _WORD)

    return types.int64(words), emit


@intrinsic
def add_in_any_order(typing: Any, total: Any, value: Any) -> Any:
    """A sum that the compiler may spread over the lanes of a vector."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return builder.fadd(*args, flags=["reassoc"])

    return value(value, value), emit


@intrinsic
def fetch_add(typing: Any, words: Any, index: Any, amount: Any) -> Any:
    """``words[index] += amount``, atomically. It returns what the word held."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        words, index, amount = args
        return builder.atomic_rmw("add", builder.gep(words, [index]), amount, "seq_cst")

    return types.int64(words, types.int64, types.int64), emit


@intrinsic
def exchange(typing: Any, words: Any, index: Any, value: Any) -> Any:
    """``words[index] = value``, atomically. It returns what the word held."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        words, index, value = args
        return builder.atomic_rmw("xchg", builder.gep(words, [index]), value, "seq_cst")

    return types.int64(words, types.int64, types.int64), emit


@intrinsic
def load(typing: Any, words: Any, index: Any) -> Any:
    """``words[index]``, as the other threads have left it."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        words, index = args
        return builder.load_atomic(builder.gep(words, [index]), "seq_cst", 8)

    return types.int64(words, types.int64), emit


@intrinsic
def prefetch(typing: Any, address: Any) -> Any:
    """Start loading the cache line at an address. A bad address does no harm."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> None:
        kind = ir.FunctionType(ir.VoidType(), [cgutils.voidptr_t, _INT, _INT, _INT])
        hint = cgutils.get_or_insert_function(builder.module, kind, "llvm.prefetch.p0")
        line = builder.inttoptr(args[0], cgutils.voidptr_t)
        builder.call(hint, [line, _INT(0), _INT(3), _INT(1)])

    return types.void(types.int64), emit


@intrinsic
def call(typing: Any, address: Any, arguments: Any) -> Any:
    """Call the C function at an address with a tuple of int64s."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> None:
        values = cgutils.unpack_tuple(builder, args[1])
        kind = ir.FunctionType(ir.VoidType(), [_WORD] * len(values))
        builder.call(builder.inttoptr(args[0], kind.as_pointer()), values)

    return types.void(types.int64, types.UniTuple(types.int64, len(arguments))), emit
