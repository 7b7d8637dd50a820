"""Draws TensorFlow's branches and loops, around its ops."""

from suites.search.expressions import MATRIX, PREDICATE, SCALAR, VECTOR, Rule, Scope
from suites.search.tensorflow_ops import TensorFlowOps
from suites.search.terms import Term, Type

_CONTAINERS = {
    "({}, {})": ("[0]", "[1]"),
    "[{}, {}]": ("[0]", "[1]"),
    "dict(p={}, a={})": ("['p']", "['a']"),
    "OrderedDict(p={}, a={})": ("['p']", "['a']"),
}


class TensorFlowFlow(TensorFlowOps):
    VECTORIZED = "tf.vectorized_map"

    def rules(self) -> list[Rule]:
        if self._vectorized:
            return super().rules()
        return [*super().rules(), self.effect, *self.random.sample(self.flow(), 3)]

    def flow(self) -> list[Rule]:
        loops = [self.while_loop, self.while_loop, self.fold, self.scan, self.map, self.jitted]
        loops += [self.python_loop, self.vectorized_map]
        return [self.cond, self.case, self.switch, self.dataflow, *loops]

    def cond(self, type: Type, scope: Scope, depth: int) -> Term | None:
        parts = self.draw(PREDICATE, scope, depth), *self.branches(2, type, scope, depth)
        call = f"{self.cond_module()}.cond(<0>, lambda: dict(y=<1>), lambda: dict(y=<2>))['y']"
        return self.term(type, call, *parts)

    def cond_module(self) -> str:
        return self.version()

    def case(self, type: Type, scope: Scope, depth: int) -> Term | None:
        parts = *self.branches(2, PREDICATE, scope, depth), *self.branches(3, type, scope, depth)
        call = "tf.case([(<0>, lambda: <2>), (<1>, lambda: <3>)], lambda: <4>)"
        return self.term(type, call, *parts)

    def switch(self, type: Type, scope: Scope, depth: int) -> Term | None:
        call = "tf.switch_case(<0>, [lambda: <1>, lambda: <2>, lambda: <3>])"
        return self.term(type, call, self.index(), *self.branches(3, type, scope, depth))

    def dataflow(self, type: Type, scope: Scope, depth: int) -> Term | None:
        # Eagerly, TensorFlow's own pair is wrong, and it has no gradient beside other control flow.
        if not self.graph or self._in_loss or type.kind == "b" or len(scope) > 3:
            return None
        call = (
            "(lambda s: tf.raw_ops.Merge(inputs=[s[0] + 1, s[1] * 2])[0])"
            "(tf.raw_ops.Switch(data=tf.identity(<0>), pred=<1>))"
        )
        return self.term(type, call, self.draw(type, scope, 0), self.draw(PREDICATE, scope, depth))

    def start(self, type: Type, scope: Scope, depth: int) -> Term:
        """A loop's first value: a tensor, an array, or a Python number if that gets this type."""
        if type in (Type("float32", SCALAR), Type("int32", SCALAR)) and self.chance(0.5):
            return Term(self.number(type))
        return self.array(type) if self.chance(0.15) else self.draw(type, scope, depth)

    def parameter(self, start: Term, name: str, type: Type) -> tuple[str, Type]:
        """TensorFlow hands a number or an array to the first round as it is, not as a tensor."""
        return (name if start.type else f"tf.identity({name})"), type

    def state(self, type: Type, scope: Scope, depth: int) -> tuple[list[str], list[Term]]:
        """A container of two values: its name, first form, next form and result, and its terms."""
        name, types = self.name("s"), (type, self.type())
        form, keys = self.random.choice(list(_CONTAINERS.items()))
        starts = [self.start(each, scope, depth) for each in types]
        inner = [*scope, *map(self.parameter, starts, (name + key for key in keys), types)]
        following = form.format("<2>", "<3>")
        if "Ordered" in form and self.chance(0.7):
            following = "dict(a=<3>, p=<2>)"
        updates = [self.draw(each, inner, depth) for each in types]
        return [name, form.format("<0>", "<1>"), following, keys[0]], starts + updates

    def while_loop(self, type: Type, scope: Scope, depth: int) -> Term | None:
        i, rounds = self.name("i"), self.random.randint(0, 3)
        inner = [*scope, (f"tf.identity({i})", Type("int32", SCALAR))]
        (s, first, following, key), terms = self.state(type, scope, depth)
        terms[2] = self.draw(type, [*inner, self.parameter(terms[0], s + key, type)], depth)
        condition = f"{i} < {rounds}"
        if not self.graph and self.chance(0.2):
            condition = f"(c.assign_add(1.0), {condition})[1]"
        limit = ", maximum_iterations=2" if self.chance(0.2) else ""
        holds, body = f"lambda {i}, {s}: {condition}", f"lambda {i}, {s}: ({i} + 1, {following})"
        call = self.while_call(f"{holds}, {body}, (0, {first}){limit}")
        return self.term(type, f"tf.identity({call}[1]{key})", *terms)

    def while_call(self, arguments: str) -> str:
        return f"{self.version()}.while_loop({arguments}, parallel_iterations=1)"

    def python_loop(self, type: Type, scope: Scope, depth: int) -> Term | None:
        """An eager loop whose state is Python's numbers from start to end."""
        if self.graph or type not in (Type("float32", SCALAR), Type("int32", SCALAR)):
            return None
        operator, form = self.random.choice("+-*"), self.random.choice(["", "", "", "fast"])
        body = f"{form}(lambda i, x: (i + 1, x {operator} {self.number(type)}))"
        call = self.while_call(f"{form}(lambda i, x: i < 4), {body}, (0, {self.number(type)})")
        return self.term(type, f"tf.identity({call}[1])")

    def elements(self, scope: Scope, depth: int) -> tuple[Term, tuple[str, Type]]:
        """A loop's input, and the name and type of one element."""
        dtype, shape = self.dtype(), self.random.choice([VECTOR, MATRIX, MATRIX, (0, 3)])
        whole = Type(dtype, shape)
        term = self.draw(whole, scope, depth if shape[0] else 0)
        if self.chance(0.2):
            term = self.array(whole)
        return term, (self.name("x"), Type(dtype, shape[1:]))

    def fold(self, type: Type, scope: Scope, depth: int) -> Term | None:
        xs, element = self.elements(scope, depth)
        a, start = self.name("a"), self.start(type, scope, depth)
        body = self.draw(type, [*scope, element, self.parameter(start, a, type)], depth)
        name = self.random.choice(["foldl", "foldr"])
        call = f"tf.{name}(lambda {a}, {element[0]}: <0>, <1>, <2>, parallel_iterations=1)"
        return self.term(type, f"tf.identity({call})", body, xs, start)

    def _rows(self, type: Type, scope: Scope, depth: int) -> tuple[Type, Term, tuple[str, Type]]:
        """For a loop whose outputs stack to this type: one output's, its input and an element."""
        dtype = self.dtype()
        whole = Type(dtype, MATRIX if type.shape == MATRIX else VECTOR)
        xs = self.array(whole) if self.chance(0.2) else self.draw(whole, scope, depth)
        return Type(type.dtype, type.shape[1:]), xs, (self.name("x"), Type(dtype, whole.shape[1:]))

    def scan(self, type: Type, scope: Scope, depth: int) -> Term | None:
        if type.shape == SCALAR:
            return self._over_nothing(type, "tf.scan(lambda a, x: a + x, <0>, <1>)")
        row, xs, element = self._rows(type, scope, depth)
        a, start = self.name("a"), self.start(row, scope, depth)
        body = self.draw(row, [*scope, element, (a, row)], depth)
        options = f"parallel_iterations=1, reverse={self.chance(0.5)}"
        call = f"tf.scan(lambda {a}, {element[0]}: <0>, <1>, <2>, {options})"
        return self.term(type, call, body, xs, start)

    def _over_nothing(self, type: Type, call: str) -> Term | None:
        if type.kind == "b":
            return None
        parts = (Term(self.constant(Type(type.dtype, shape))) for shape in ((0, 3), VECTOR))
        return self.term(type, f"tf.reduce_sum({call})", *parts)

    def map(self, type: Type, scope: Scope, depth: int) -> Term | None:
        if type.shape == SCALAR:
            body = "x" if self.graph else "(c.assign_add(1.0), x)[1]"
            return self._over_nothing(type, f"tf.map_fn(lambda x: {body} + <1>, <0>)")
        row, xs, element = self._rows(type, scope, depth)
        options = f"fn_output_signature=tf.{type.dtype}, parallel_iterations=1"
        call = f"tf.map_fn(lambda {element[0]}: <0>, <1>, {options})"
        return self.term(type, call, self.draw(row, [*scope, element], depth), xs)

    def vectorized_map(self, type: Type, scope: Scope, depth: int) -> Term | None:
        if type.shape == SCALAR:
            return None
        row, xs, element = self._rows(type, scope, depth)
        self._vectorized = True
        body = self.draw(row, [*scope, element], depth)
        self._vectorized = False
        return self.term(
            type, f"{self.VECTORIZED}(lambda {element[0]}: tf.identity(<0>), <1>)", body, xs
        )

    def jitted(self, type: Type, scope: Scope, depth: int) -> Term | None:
        # Each costs a second of compiling.
        if type.kind == "b" or type.shape != VECTOR or not self.chance(0.25):
            return None
        body = f"fast(lambda a, x: {self.jitted_body(type, ['a', 'x'])})"
        if self.chance(0.5):
            return self.term(type, f"tf.scan({body}, <0>)", self.array(type))
        return self.term(type, f"tf.foldl({body}, <0>)", self.array(Type(type.dtype, MATRIX)))
