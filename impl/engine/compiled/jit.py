"""Compiles functions with Numba, and caches them on disk under a name that cannot go stale.

Numba notices an edit only to the file of the function that it caches, not to those of the
functions that it calls. So the name under which a function is cached carries a digest of all the
code that it reaches: the code as loaded, which a later edit of the files cannot falsify.

The digest also covers the CPU and the compiler. Numba would keep their entries in one index, which
it writes with no lock, so machines that share a cache could be handed each other's code.
"""

import dis
import functools
import hashlib
import inspect
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from types import CodeType, FunctionType, ModuleType
from typing import Any

import llvmlite
import numba
import numpy as np
from numba.core.compiler_lock import global_compiler_lock
from numba.core.errors import NumbaError
from numba.core.registry import cpu_target
from numba.core.runtime import rtsys
from numba.extending import overload

from impl.engine.compiled import cache
from impl.engine.ops import ELEMENT_FORMS

# Python's error model would test every divisor, which rules out SIMD. No fast-math: results,
# NaN and Inf are IEEE's, the same in a vector lane, in the tail and under NumPy.
_OPTIONS: dict[str, object] = {"error_model": "numpy"}

_registered: set[Callable[..., Any]] = set()
_kept: list[object] = []


def compile_function(function: Any, signature: Any, **options: object) -> Any:
    """``function`` compiled for calls from Python. Its arguments' types are not checked."""
    (compiled,) = _compile(numba.njit, function, signature, options).overloads.values()
    _kept.append(compiled)
    return compiled.entry_point


def compile_callback(function: Any, signature: Any) -> Any:
    """``function`` compiled for calls through its ``address``."""
    compiled = _compile(numba.cfunc, function, signature, {})
    _kept.append(compiled)
    return compiled


def _compile(compiler: Any, function: Any, signature: Any, options: dict[str, object]) -> Any:
    callees: list[FunctionType] = []
    settings = signature, options, _OPTIONS, _target()
    description = "\n".join([*_describe(function, callees), repr(settings)])
    digest = hashlib.sha256(description.encode()).hexdigest()[:20]
    function.__qualname__ = function.__name__.strip("<>") + "_" + digest
    # A fork waits for this lock: see `impl.engine.forks`.
    with global_compiler_lock:
        for callee in callees[1:]:
            if callee not in _registered:
                _inline(callee)
                _registered.add(callee)
        try:
            with cache.verified(function), _loading_lightly():
                return compiler(signature, cache=True, **_OPTIONS, **options)(function)
        except NumbaError:
            raise
        except Exception:
            # There is no folder to write to, or the disk is full.
            return compiler(signature, **_OPTIONS, **options)(function)


@contextmanager
def _loading_lightly() -> Iterator[None]:
    """Before Numba looks in its cache, it imports all that it could compile, and SciPy too. That
    is a third of the wait for a first step, and cached code needs only Numba's runtime.

    Only that first refresh is left out. If the cache misses, the compiler makes its own.
    """
    context = cpu_target.target_context

    def refresh() -> None:
        del context.refresh
        rtsys.initialize(context)

    context.refresh = refresh
    try:
        yield
    finally:
        vars(context).pop("refresh", None)


def _target() -> tuple[object, ...]:
    versions = sys.version_info[:2], numba.__version__, llvmlite.__version__, np.__version__
    return *cpu_target.target_context.codegen().magic_tuple(), *versions


def _inline(function: FunctionType) -> None:
    """Let compiled code call a plain Python function."""
    form = ELEMENT_FORMS.get(function, function)
    options = dict(_OPTIONS, forceinline=True, no_cpython_wrapper=True, no_cfunc_wrapper=True)
    overload(function, jit_options=options, strict=False)(lambda *args: form)


def _describe(value: object, callees: list[FunctionType]) -> Iterator[str]:
    """Text that changes when ``value`` would compile to other code; fills ``callees``."""
    if isinstance(value, FunctionType):
        if value in callees:
            yield f"function {callees.index(value)}"
            return
        callees.append(value)
        form: Any = ELEMENT_FORMS.get(value, value)
        yield from _describe((form.__code__, form.__defaults__), callees)
        for reached in _reached(form):
            yield from _describe(reached, callees)
    elif isinstance(value, CodeType):
        yield f"{value.co_code.hex()} {value.co_argcount} {value.co_names}"
        yield from _describe(value.co_consts, callees)
    elif isinstance(value, tuple):
        yield f"tuple {len(value)}"
        for item in value:
            yield from _describe(item, callees)
    elif isinstance(value, ModuleType):
        yield value.__name__
    elif hasattr(value, "_defn"):
        # An intrinsic. It writes machine code, so what it calls is not compiled itself.
        yield from _describe(inspect.unwrap(value._defn), [])
    elif isinstance(value, numba.types.ExternalFunction):
        yield f"{value.symbol} {value.sig}"
    elif isinstance(value, np.ndarray):
        yield f"{value!r} {value.tobytes().hex()}"
    else:
        yield repr(value)


def _reached(function: FunctionType) -> Iterator[object]:
    """The values that a function's code reads from outside itself."""
    cells = (cell.cell_contents for cell in function.__closure__ or ())
    closure = dict(zip(function.__code__.co_freevars, cells, strict=True))
    value = None
    for instruction in _instructions(function.__code__):
        if instruction.opname == "LOAD_GLOBAL":
            value = function.__globals__.get(instruction.argval)
        elif instruction.opname == "LOAD_DEREF":
            value = closure.get(instruction.argval)
        elif instruction.opname in ("LOAD_ATTR", "LOAD_METHOD") and _is_ours(value):
            value = getattr(value, instruction.argval, None)
        else:
            value = None
        if value is not None:
            yield value


def _is_ours(value: object) -> bool:
    """Whether to look into ``module.name``. What libraries hold is Numba's to track."""
    libraries = ("math", "numpy", "numba", "llvmlite")
    return isinstance(value, ModuleType) and value.__name__.partition(".")[0] not in libraries


@functools.lru_cache(256)
def _instructions(code: CodeType) -> list[dis.Instruction]:
    found = list(dis.get_instructions(code))
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            found += _instructions(constant)
    return found
