"""Draws expressions of TensorFlow's ops and assignments."""

from random import Random

from suites.search.expressions import MATRIX, SCALAR, Expressions, Rule, Scope
from suites.search.terms import Term, Type

_SMOOTH = ["tf.tanh", "tf.sigmoid", "tf.exp", "tf.sqrt", "tf.math.log"]


class TensorFlowOps(Expressions):
    CONSTANT = "tf.constant({}, '{}')"
    INTEGERS = ("int32", "int32", "int64", "int8", "uint8")
    FLOATS = (["float32"], ["float64"], ["float32", "float64", "float16"])

    def __init__(self, random: Random) -> None:
        super().__init__(random)
        self.graph = self.chance(0.4)
        #: In a graph, ops with no order between them race, so only one op touches the variable.
        self._effects_left = 1 if self.graph else 100
        self._vectorized = self._in_loss = False

    def rules(self) -> list[Rule]:
        ops = [self.function, self.pairwise, self.reduction, self.cast, self.where, self.gather]
        return [*super().rules(), *ops, self.product, self.logic, self.quotient]

    def version(self) -> str:
        """The module of an op that TensorFlow 1 had in another form."""
        return "tf.compat.v1" if self.chance(0.25) else "tf"

    def other_side(self, type: Type, scope: Scope, depth: int) -> Term:
        if type.kind == "f" and self.chance(0.1):
            return self.array(Type("float64", type.shape))
        return super().other_side(type, scope, depth)

    def function(self, type: Type, scope: Scope, depth: int) -> Term | None:
        if type.kind == "b":
            return None
        names = ["tf.square", "tf.nn.relu", "tf.nn.relu6", "tf.stop_gradient", "tf.identity"]
        if type.kind != "u":
            names += ["tf.negative", "tf.abs", "-"]
        # float16 has too few digits to hide the last bit of a function that is not exactly rounded.
        if type.kind == "f" and "float16" not in self.floats:
            names += _SMOOTH
            if type.shape:
                names += ["tf.nn.softmax", "tf.nn.log_softmax"]
        return self.term(type, f"({self.random.choice(names)}(<0>))", self.draw(type, scope, depth))

    def pairwise(self, type: Type, scope: Scope, depth: int) -> Term | None:
        if type.kind == "b":
            return None
        names = ["add", "subtract", "multiply", "maximum", "minimum"]
        calls = [f"tf.{name}(<0>, <1>)" for name in names] + ["tf.clip_by_value(<0>, 0, 2)"]
        if type.kind == "f" and "float16" not in self.floats:
            calls += ["tf.divide(<0>, <1>)", "tf.pow(<0>, 2)", "tf.pow(tf.abs(<0>) + 1, <1>)"]
        parts = self.draw(type, scope, depth), self.other_side(type, scope, depth)
        return self.term(type, self.random.choice(calls), *parts)

    def quotient(self, type: Type, scope: Scope, depth: int) -> Term | None:
        dtype = {"float32": "int8", "float64": "int32"}.get(type.dtype)
        if dtype is None:
            return None
        return self.term(type, "(<0> / <1>)", *self._sides(Type(dtype, type.shape), scope, depth))

    def reduction(self, type: Type, scope: Scope, depth: int) -> Term | None:
        if type.kind == "b" or type.shape == MATRIX:
            return None
        exact = type.dtype == "float16"
        name = self.random.choice(["max", "min"] if exact else ["sum", "mean", "max", "min"])
        shape = (0, 3) if self.chance(0.1) else MATRIX
        whole = Type(type.dtype, shape)
        part = self.draw(whole, scope, depth if shape == MATRIX else 0)
        return self.term(type, f"tf.reduce_{name}(<0>{', 0' if type.shape else ''})", part)

    def cast(self, type: Type, scope: Scope, depth: int) -> Term | None:
        source = Type("bool" if self.chance(0.2) else self.dtype(), type.shape)
        inner = "<0>"
        if source.kind == "f" and type.kind in "iu":
            # The cast of NaN, or of a float that the integer cannot hold, is not defined.
            inner = "(lambda x: tf.where(tf.abs(x) < 99, tf.abs(x) + 0.3, 1))(<0>)"
        return self.term(type, f"tf.cast({inner}, '{type.dtype}')", self.draw(source, scope, depth))

    def where(self, type: Type, scope: Scope, depth: int) -> Term | None:
        mask = self.draw(Type("bool", type.shape), scope, depth)
        call = f"{self.version()}.where(<0>, <1>, <2>)"
        return self.term(type, call, mask, *self.branches(2, type, scope, depth))

    def gather(self, type: Type, scope: Scope, depth: int) -> Term | None:
        if type.shape == SCALAR:
            return None
        rows = [self.random.choice([0, 0, 0, 0, 0, 1, 1, 1, 1, -1]) for _ in range(2)]
        # A graph reports a bad index only if it does not optimize the op away.
        rows = [abs(row) for row in rows] if self.graph or self._vectorized else rows
        table = self.draw(Type(type.dtype, MATRIX), scope, self.random.choice([0, depth]))
        return self.term(
            type, f"tf.gather(<0>, {rows if type.shape == MATRIX else rows[0]})", table
        )

    def product(self, type: Type, scope: Scope, depth: int) -> Term | None:
        if type.shape != MATRIX or type.dtype not in ("float32", "float64", "int32"):
            return None
        call = self.random.choice(
            [
                "tf.matmul(tf.matmul(<0>, <1>, transpose_b=True), <2>)",
                "(<0> @ tf.reshape(<1>, [3, 2]) @ <2>)",
            ]
        )
        return self.term(type, call, *self.branches(3, type, scope, depth))

    def logic(self, type: Type, scope: Scope, depth: int) -> Term | None:
        if type.kind != "b":
            return None
        if self.chance(0.4):
            name = self.random.choice(
                ["equal", "not_equal", "less", "less_equal", "greater", "greater_equal"]
            )
            sides = self.branches(
                2, Type(self.random.choice(self.INTEGERS), type.shape), scope, depth
            )
            # A graph's == and != compare by identity, and give one of Python's booleans.
            symbol = {"equal": "==", "not_equal": "!="}.get(name)
            if symbol and not type.shape and self.chance(0.5):
                return self.term(type, f"tf.identity(tf.identity(<0>) {symbol} <1>)", *sides)
            return self.term(type, f"tf.{name}(<0>, <1>)", *sides)
        calls = ["tf.logical_and(<0>, <1>)", "tf.logical_or(<0>, <1>)", "tf.logical_not(<0> & <1>)"]
        return self.term(type, self.random.choice(calls), *self.branches(2, type, scope, depth))

    def effect(self, type: Type, scope: Scope, depth: int) -> Term | None:
        if not self._effects_left:
            return None
        self._effects_left -= 1
        calls = ["(c.assign_add(1.0), <0>)[1]"]
        if not self.graph:
            calls += ["(calls.append(1), <0>)[1]", "(u.assign(u * 0.5 + 1), <0>)[1]"]
        if type.dtype == self.floats[0]:
            calls += ["(c.assign_add(1.0) * 1 + <0>)", "(c.assign_sub(0.5) * 1 * <0>)"] * 2
        return self.term(type, self.random.choice(calls), self.draw(type, scope, depth))
