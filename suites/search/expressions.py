"""Draws well-typed expressions of Python's operators, which every dialect has."""

from collections.abc import Callable, Sequence
from random import Random
from typing import ClassVar, TypeAlias

import numpy as np

from suites.search.terms import Shape, Term, Type

#: The names that an expression may use, with their types.
Scope: TypeAlias = Sequence[tuple[str, Type]]
#: Gives a term of a type, or None if it has none of that type.
Rule: TypeAlias = Callable[[Type, Scope, int], Term | None]

SCALAR, VECTOR, MATRIX = (), (3,), (2, 3)
SHAPES: tuple[Shape, ...] = (SCALAR, VECTOR, MATRIX)
PREDICATE = Type("bool", SCALAR)
#: How many rules are tried for a type, before a name or a constant is taken.
_ATTEMPTS = 8

_VALUES: dict[str, Sequence[float]] = {
    "f": [-2.0, -1.0, -0.5, 0.0, 0.1, 0.25, 1.0, 1.5, 3.0],
    "i": [-100, -7, -1, 0, 1, 2, 3, 100],
    "u": [0, 1, 2, 7, 100, 200],
    "b": [False, True],
}


class Expressions:
    """A subclass adds its framework's ops to `rules`."""

    #: The source of a constant tensor, given its value and its dtype.
    CONSTANT: ClassVar[str]
    INTEGERS: ClassVar[Sequence[str]]
    #: The sets of floats that one program may have.
    FLOATS: ClassVar[Sequence[Sequence[str]]]

    def __init__(self, random: Random) -> None:
        self.random = random
        self.floats = random.choice(self.FLOATS)
        self._names = 0

    def program(self) -> Term:
        raise NotImplementedError

    def name(self, stem: str) -> str:
        self._names += 1
        return f"{stem}{self._names}"

    def chance(self, probability: float) -> bool:
        return self.random.random() < probability

    def dtype(self) -> str:
        return self.random.choice(self.floats if self.chance(0.65) else self.INTEGERS)

    def type(self) -> Type:
        return Type(self.dtype(), self.random.choice(SHAPES))

    def number(self, type: Type) -> str:
        return f"({self.random.choice(_VALUES[type.kind])})"

    def values(self, type: Type) -> str:
        if 0 in type.shape:
            return f"np.zeros({type.shape})"
        drawn = self.random.choices(_VALUES[type.kind], k=int(np.prod(type.shape)))
        return str(np.reshape(drawn, type.shape).tolist())

    def constant(self, type: Type) -> str:
        return self.CONSTANT.format(self.values(type), type.dtype)

    def array(self, type: Type) -> Term:
        return Term(f"np.array({self.values(type)}, '{type.dtype}')")

    def term(self, type: Type, template: str, *parts: Term) -> Term:
        return Term(template, parts, type, self.constant(type))

    def leaf(self, type: Type, scope: Scope) -> Term:
        names = [name for name, its_type in scope if its_type == type]
        if names and self.chance(0.85):
            return Term(self.random.choice(names[-3:]), (), type)
        return Term(self.constant(type), (), type)

    def rules(self) -> list[Rule]:
        return [self.arithmetic, self.arithmetic, self.comparison, self.element]

    def draw(self, type: Type, scope: Scope, depth: int, rules: Sequence[Rule] = ()) -> Term:
        if depth <= 0:
            return self.leaf(type, scope)
        for _ in range(_ATTEMPTS):
            rule = self.random.choice(rules or self.rules())
            term = rule(type, scope, depth - 1)
            if term:
                return term
        return self.leaf(type, scope)

    def other_side(self, type: Type, scope: Scope, depth: int) -> Term:
        """What stands beside a tensor of that type: a Python number, or one that broadcasts."""
        if self.chance(0.3):
            return Term(self.number(Type("int32", ()) if self.chance(0.3) else type))
        shape = type.shape[self.random.randint(0, len(type.shape)) :]
        return self.draw(Type(type.dtype, shape), scope, depth)

    def _sides(self, type: Type, scope: Scope, depth: int) -> list[Term]:
        sides = [self.draw(type, scope, depth), self.other_side(type, scope, depth)]
        self.random.shuffle(sides)
        return sides

    def operators(self, type: Type) -> Sequence[str]:
        return (
            ["+", "+", "-", "-", "*", "*", "/"]
            if type.kind == "f"
            else ["+", "+", "-", "-", "*", "*", "//", "%"]
        )

    def arithmetic(self, type: Type, scope: Scope, depth: int) -> Term | None:
        if type.kind == "b":
            return None
        operator = self.random.choice(self.operators(type))
        return self.term(type, f"(<0> {operator} <1>)", *self._sides(type, scope, depth))

    def comparison(self, type: Type, scope: Scope, depth: int) -> Term | None:
        if type.kind != "b":
            return None
        sides = self._sides(Type(self.dtype(), type.shape), scope, depth)
        operator = self.random.choice(["<", "<=", ">", ">="])
        return self.term(type, f"(<0> {operator} <1>)", *sides)

    def element(self, type: Type, scope: Scope, depth: int) -> Term | None:
        if type.shape not in (SCALAR, VECTOR):
            return None
        whole = Type(type.dtype, VECTOR if type.shape == SCALAR else MATRIX)
        return self.term(type, f"<0>[{self.random.randint(-2, 1)}]", self.draw(whole, scope, depth))

    def branches(self, count: int, type: Type, scope: Scope, depth: int) -> list[Term]:
        return [self.draw(type, scope, depth) for _ in range(count)]

    def index(self) -> Term:
        return Term(self.CONSTANT.format(self.random.randint(-1, 3), "int32"))

    def jitted_body(self, type: Type, names: Sequence[str]) -> str:
        """Of operators and its own parameters only, as Numba needs."""
        text = names[0]
        for _ in range(self.random.randint(1, 3)):
            operator = self.random.choice(self.operators(type))
            other = self.random.choice([*names, self.number(type)])
            text = f"({text} {operator} {other})"
        return text
