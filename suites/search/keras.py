"""Draws TensorFlow's programs, with Keras's control flow in the place of its own."""

from random import Random

from suites.search.expressions import SCALAR, VECTOR, Rule, Scope
from suites.search.tensorflow import TensorFlow
from suites.search.terms import Term, Type


class Keras(TensorFlow):
    VECTORIZED = "keras.ops.vectorized_map"

    def __init__(self, random: Random) -> None:
        super().__init__(random)
        # Keras has no parallel_iterations, so in a graph the rounds' effects would race.
        self._effects_left = 0 if self.graph else 100

    def flow(self) -> list[Rule]:
        loops = [self.while_loop, self.fori_loop, self.scan, self.map, self.vectorized_map]
        return [
            self.cond,
            self.switch,
            self.associative_scan,
            self.jitted,
            self.python_loop,
            *loops,
        ]

    def cond_module(self) -> str:
        return "keras.ops"

    def while_call(self, arguments: str) -> str:
        return f"keras.ops.while_loop({arguments})"

    def switch(self, type: Type, scope: Scope, depth: int) -> Term | None:
        operand = self.name("x"), self.type()
        branches = self.branches(2, type, [*scope, operand], depth)
        call = "keras.ops.switch(<0>, [lambda {0}: <1>, lambda {0}: <2>], <3>)".format(operand[0])
        return self.term(type, call, self.index(), *branches, self.draw(operand[1], scope, depth))

    def fori_loop(self, type: Type, scope: Scope, depth: int) -> Term | None:
        i, a, start = self.name("i"), self.name("a"), self.start(type, scope, depth)
        counter = f"tf.identity({i})", Type("int32", SCALAR)
        body = self.draw(type, [*scope, counter, self.parameter(start, a, type)], depth)
        call = f"keras.ops.fori_loop(1, {self.random.randint(0, 4)}, lambda {i}, {a}: <0>, <1>)"
        return self.term(type, f"tf.identity({call})", body, start)

    def scan(self, type: Type, scope: Scope, depth: int) -> Term | None:
        if type.shape == SCALAR:
            return self._over_nothing(type, "keras.ops.scan(lambda a, x: (a + x, a), <1>, <0>)[1]")
        row, xs, element = self._rows(type, scope, depth)
        a = self.name("a")
        bodies = self.branches(2, row, [*scope, element, (a, row)], depth)
        body = f"lambda {a}, {element[0]}: (<0>, <1>)"
        call = f"keras.ops.scan({body}, <2>, <3>, reverse={self.chance(0.5)})[1]"
        return self.term(type, call, *bodies, self.draw(row, scope, depth), xs)

    def map(self, type: Type, scope: Scope, depth: int) -> Term | None:
        if type.shape == SCALAR:
            return None
        row, xs, element = self._rows(type, scope, depth)
        body = self.draw(row, [*scope, element], depth)
        return self.term(
            type, f"keras.ops.map(lambda {element[0]}: tf.identity(<0>), <1>)", body, xs
        )

    def associative_scan(self, type: Type, scope: Scope, depth: int) -> Term | None:
        if self.graph or type.shape == SCALAR or type.kind == "b":
            return None
        options = f"{self.chance(0.5)}, {self.random.randrange(len(type.shape))}"
        call = f"keras.ops.associative_scan(lambda a, b: a + b, <0>, {options})"
        return self.term(type, call, self.draw(type, [], 0))

    def jitted(self, type: Type, scope: Scope, depth: int) -> Term | None:
        if type.kind == "b" or type.shape != VECTOR or not self.chance(0.25):
            return None
        body = f"fast(lambda x: {self.jitted_body(type, ['x'])})"
        return self.term(type, f"keras.ops.map({body}, <0>)", self.array(type))
