"""Runs a tape of scalar arithmetic in compiled code.

One interpreter serves every tape, so a new rule or a new setting compiles nothing here.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np

from impl.engine.compiled.machine import pointer
from impl.engine.rule import Rule, Step
from impl.operands import Array
from impl.symbols import OPERATIONS, Instruction, Symbol, Tape

#: Each rule of a chain, with the names of its hyperparameters in the order in which they come.
Chain = tuple[tuple[Rule, tuple[str, ...]], ...]

#: A program's words: the number of its instructions, which come next, and then its registers.
_FIRST, _WIDTH = 1, len(Instruction._fields)


def _interpreter() -> Any:
    lines = ["def result_of(operation, a, b, c):"]
    for code, source in enumerate(OPERATIONS.values()):
        lines.append(f"if operation == {code}: return np.float64({source})")
    scope = dict(__name__=__name__, np=np)
    exec(compile("\n    ".join([*lines, "return np.nan"]), __file__, "exec"), scope)
    return scope["result_of"]


_result_of = _interpreter()


def assembled(tape: Tape) -> Array:
    instructions = np.array(tape.instructions, np.int64).ravel()
    registers = np.array(tape.registers, np.float64).view(np.int64)
    return np.concatenate([[len(tape.instructions)], instructions, registers])


def registers_of(program: int) -> Any:
    return pointer(program + 8 * (_FIRST + _WIDTH * pointer(program, np.int64)[0]), np.float64)


def execute(program: int) -> bool:
    """Whether all of its results are finite. The caller holds the GIL, for the registers."""
    words, registers = pointer(program, np.int64), registers_of(program)
    is_finite = True
    for at in range(_FIRST, _FIRST + _WIDTH * words[0], _WIDTH):
        a, b, c = registers[words[at + 2]], registers[words[at + 3]], registers[words[at + 4]]
        result = _result_of(words[at], a, b, c)
        registers[words[at + 1]] = result
        is_finite &= np.isfinite(result)
    return is_finite


def chain_of(step: Step) -> tuple[Chain, tuple[float, ...]]:
    """What decides a step's machine code, and the scalars that this code is called with."""
    chain: Chain = ()
    scalars: tuple[float, ...] = ()
    for rule, hyper in step:
        chain += ((rule, tuple(hyper)),)
        scalars += tuple(hyper.values())
    return chain, scalars


def coefficients(tape: Tape, step: Step) -> list[int]:
    """Write the preparations of a step's rules on a tape, and give the coefficients' registers."""
    found: list[Symbol] = []
    for rule, hyper in step:
        symbols = {name: tape.symbol(value).astype(float) for name, value in hyper.items()}
        prepared = rule.prepare(**symbols)
        found += [tape.symbol(prepared[name]) for name in rule.coefficients]
    return [symbol.register for symbol in found]


def preparation(chain: Chain) -> tuple[Array, Sequence[int]]:
    """A program whose first registers take the hyperparameters, and those of its coefficients."""
    tape = Tape(has_values=False)
    step: Any = tuple((rule, {name: tape.symbol() for name in names}) for rule, names in chain)
    registers = coefficients(tape, step)
    return assembled(tape), registers
