"""Draws programs of torch's and of Paddle's control flow, around Python's operators."""

from collections.abc import Sequence

from suites.search.expressions import MATRIX, PREDICATE, SCALAR, VECTOR, Expressions, Rule, Scope
from suites.search.terms import Term, Type

_WIDTHS = ["bool", "uint8", "int8", "int32", "int64", "float16", "float32", "float64"]


class _Promoting(Expressions):
    CONSTANT = "tensor({}, '{}')"

    def flow(self) -> list[Rule]:
        raise NotImplementedError

    def rules(self) -> list[Rule]:
        return [*super().rules(), self.promotion, self.random.choice(self.flow())]

    def promotion(self, type: Type, scope: Scope, depth: int) -> Term | None:
        """Of operands whose dtypes are not the result's."""
        integer = self.draw(Type(self.random.choice(self.INTEGERS), type.shape), scope, depth)
        if type.dtype == "float32" and self.chance(0.5):
            return self.term(type, self.random.choice(["(<0> * 0.1)", "(<0> / 3)"]), integer)
        narrower = [x for x in self.mixes(type) if _WIDTHS.index(x) < _WIDTHS.index(type.dtype)]
        if not narrower:
            return None
        other = self.draw(Type(self.random.choice(narrower), type.shape), scope, depth)
        return self.term(type, "(<0> + <1>)", other, self.draw(type, scope, depth))

    def mixes(self, type: Type) -> Sequence[str]:
        """The dtypes that the framework lets stand beside this one."""
        raise NotImplementedError

    def program(self) -> Term:
        scope = [(self.name("v"), self.type()) for _ in range(4)]
        lines = [f"{name} = {self.constant(type)}" for name, type in scope]
        output = self.draw(self.type(), scope, 3, self.flow())
        return Term("\n".join([*lines, "result = <0>"]), (output,))


class Torch(_Promoting):
    """A body's result is a product with 1, as torch takes no array twice. A constant inside a body
    would stop its compiler, so each has a name."""

    INTEGERS = ("int32", "int64", "int8")
    FLOATS = (["float32"], ["float32", "float64"], ["float32", "float16"])

    def program(self) -> Term:
        self._constants: dict[str, str] = {}
        term = super().program()
        lines = [f"{name} = {source}" for source, name in self._constants.items()]
        return Term("\n".join([*lines, term.template]), term.parts)

    def constant(self, type: Type) -> str:
        return self._constants.setdefault(super().constant(type), self.name("k"))

    def mixes(self, type: Type) -> Sequence[str]:
        return [*self.INTEGERS, *self.floats]

    def flow(self) -> list[Rule]:
        return [self.cond, self.while_loop, self.scan, self.map, self.associative_scan]

    def _fresh(self, type: Type) -> str:
        return "| False" if type.kind == "b" else "* 1"

    def cond(self, type: Type, scope: Scope, depth: int) -> Term | None:
        operand, fresh = (self.name("x"), self.type()), self._fresh(type)
        x, branches = operand[0], self.branches(2, type, [*scope, operand], depth)
        call = f"torch.cond(<0>, lambda {x}: <1> {fresh}, lambda {x}: <2> {fresh}, (<3> * 1,))"
        given = self.draw(operand[1], scope, 0)
        return self.term(type, call, self.draw(PREDICATE, scope, depth), *branches, given)

    def while_loop(self, type: Type, scope: Scope, depth: int) -> Term | None:
        i, s, fresh = self.name("i"), self.name("s"), self._fresh(type)
        inner = [*scope, (i, Type("int64", SCALAR)), (f"{s}['p']", type)]
        zero = self.constant(Type("int64", SCALAR))
        call = (
            f"torch.while_loop(lambda {i}, {s}: {i} < {self.random.randint(0, 3)}, "
            f"lambda {i}, {s}: ({i} + 1, dict(p=<0> {fresh})), ({zero} * 0, dict(p=<1> {fresh})))"
        )
        parts = self.draw(type, inner, depth), self.draw(type, scope, depth)
        return self.term(type, f"{call}[1]['p']", *parts)

    def _input(self, type: Type, scope: Scope, depth: int) -> tuple[Term, tuple[str, Type]]:
        whole = Type(self.dtype(), MATRIX if type.shape == MATRIX else VECTOR)
        return self.draw(whole, scope, depth), (self.name("x"), Type(whole.dtype, whole.shape[1:]))

    def scan(self, type: Type, scope: Scope, depth: int) -> Term | None:
        xs, element = self._input(type, scope, depth)
        row, a, fresh = Type(type.dtype, type.shape[1:]), self.name("a"), self._fresh(type)
        cut = "[:0]" if type.shape == SCALAR and self.chance(0.3) else ""
        bodies = self.branches(2, row, [*scope, element, (a, row)], depth)
        body = f"lambda {a}, {element[0]}: (<0> {fresh}, <1> {fresh})"
        call = f"torch.scan({body}, <2> {fresh}, <3>{cut} * 1, reverse={self.chance(0.5)})"
        part = 1 if type.shape else 0
        return self.term(type, f"{call}[{part}]", *bodies, self.draw(row, scope, depth), xs)

    def map(self, type: Type, scope: Scope, depth: int) -> Term | None:
        if type.shape == SCALAR:
            return None
        xs, element = self._input(type, scope, depth)
        row = Type(type.dtype, type.shape[1:])
        if type.kind != "b" and element[1] == row and self.chance(0.5):
            return self.term(
                type, f"torch.map(fast(lambda x: {self.jitted_body(row, 'x')}), <0> * 1)", xs
            )
        body = self.draw(row, [*scope, element], depth)
        call = f"torch.map(lambda {element[0]}: <0> {self._fresh(type)}, <1> * 1)"
        return self.term(type, call, body, xs)

    def associative_scan(self, type: Type, scope: Scope, depth: int) -> Term | None:
        if type.shape == SCALAR or type.kind == "b":
            return None
        mode = self.random.choice(["generic", "pointwise"])
        options = f"{self.random.randrange(len(type.shape))}, {self.chance(0.5)}, '{mode}'"
        call = f"torch.associative_scan(lambda a, b: a + b, <0> * 1, {options})"
        return self.term(type, call, self.draw(type, scope, depth))


class Paddle(_Promoting):
    """Paddle runs them in a static graph."""

    INTEGERS = ("int32", "int64")
    FLOATS = (["float32"], ["float32", "float64"])

    def mixes(self, type: Type) -> Sequence[str]:
        return self.floats if type.kind == "f" else []

    def flow(self) -> list[Rule]:
        return [self.cond, self.case, self.switch, self.while_loop]

    def cond(self, type: Type, scope: Scope, depth: int) -> Term | None:
        parts = self.draw(PREDICATE, scope, depth), *self.branches(2, type, scope, depth)
        call = "paddle.static.nn.cond(<0>, lambda: dict(y=<1>), lambda: dict(y=<2>))['y']"
        return self.term(type, call, *parts)

    def case(self, type: Type, scope: Scope, depth: int) -> Term | None:
        parts = *self.branches(2, PREDICATE, scope, depth), *self.branches(3, type, scope, depth)
        default = self.random.choice(["", ", lambda: <4>"])
        call = f"paddle.static.nn.case([(<0>, lambda: <2>), (<1>, lambda: <3>)]{default})"
        return self.term(type, call, *parts)

    def switch(self, type: Type, scope: Scope, depth: int) -> Term | None:
        default = self.random.choice(["", ", lambda: <3>"])
        call = f"paddle.static.nn.switch_case(<0>, {{2: lambda: <1>, 0: lambda: <2>}}{default})"
        return self.term(type, call, self.index(), *self.branches(3, type, scope, depth))

    def while_loop(self, type: Type, scope: Scope, depth: int) -> Term | None:
        i, s, other = self.name("i"), self.name("s"), self.type()
        inner = [*scope, (i, Type("int64", SCALAR)), (f"{s}['p']", type), (f"{s}['a']", other)]
        call = (
            f"paddle.static.nn.while_loop(lambda {i}, {s}: {i} < {self.random.randint(0, 3)}, "
            f"lambda {i}, {s}: [{i} + 1, dict(a=<1>, p=<0>)], "
            "[tensor(0, 'int64'), dict(p=<2>, a=<3>)])[1]['p']"
        )
        parts = [
            self.draw(each, names, depth) for names in (inner, scope) for each in (type, other)
        ]
        return self.term(type, call, *parts)
