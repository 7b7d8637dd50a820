"""Draws programs of TensorFlow's ops, and of Keras's control flow around them."""

from random import Random

from suites.search.expressions import (
    MATRIX,
    PREDICATE,
    SCALAR,
    VECTOR,
    Expressions,
    Rule,
    Scope,
)
from suites.search.terms import Term, Type

_EAGER = """\
calls = []
{variables}
outputs = [<0>, <1>]
outputs = [tf.identity(x) for x in outputs]
optimizer = tf.compat.v1.train.FtrlOptimizer(0.5)
pairs = optimizer.compute_gradients(lambda: tf.reduce_sum(<2>) + u, [w, u])
optimizer.apply_gradients({edited})
result = outputs, [g for g, _ in pairs], w, u, c, len(calls)"""

_GRAPH = """\
with tf.Graph().as_default():
    {variables}
    fed = tf.compat.v1.placeholder('{dtype}', [3])
    outputs = [<0>, <1>]
    optimizer = tf.compat.v1.train.FtrlOptimizer(0.5)
    pairs = optimizer.compute_gradients(tf.reduce_sum(<2>) + u, [w, u])
    step = optimizer.apply_gradients({edited})
    gradients = [0 * w if g is None else g for g, _ in pairs]
    with tf.compat.v1.Session() as session:
        session.run(tf.compat.v1.global_variables_initializer())
        feed = {{fed: {fed}}}
        result = [session.run(x, feed) for x in (outputs, gradients, step, outputs, [w, u, c])]"""

#: What may be done to a gradient before it is applied. Some of these leave a sparse one sparse.
_EDITS = [
    "-g",
    "tf.clip_by_value(g, -0.75, 0.75)",
    "tf.multiply(g, 0.5)",
    "tf.identity(g)",
    "tf.cast(tf.cast(g, 'float64'), v.dtype)",
]
_SMOOTH = ["tf.tanh", "tf.sigmoid", "tf.exp", "tf.sqrt", "tf.math.log"]
_CONTAINERS = {
    "({}, {})": ("[0]", "[1]"),
    "[{}, {}]": ("[0]", "[1]"),
    "dict(p={}, a={})": ("['p']", "['a']"),
    "OrderedDict(p={}, a={})": ("['p']", "['a']"),
}


class TensorFlow(Expressions):
    CONSTANT = "tf.constant({}, '{}')"
    INTEGERS = ("int32", "int32", "int64", "int8", "uint8")
    FLOATS = (["float32"], ["float64"], ["float32", "float64", "float16"])

    def __init__(self, random: Random) -> None:
        super().__init__(random)
        self.graph = self.chance(0.4)
        #: In a graph, ops with no order between them race, so only one op touches the variable.
        self._effects_left = 1 if self.graph else 100
        self._vectorized = self._in_loss = False

    def program(self) -> Term:
        dtype = self.floats[0]
        scope = [("w", Type(dtype, MATRIX)), ("u", Type(dtype, SCALAR))]
        starts = [f"{name} = tf.Variable({self.array(type).template})" for name, type in scope]
        variables = "; ".join([*starts, f"c = tf.Variable(np.array(0, '{dtype}'))"])
        scope += [("fed", Type(dtype, VECTOR))] if self.graph else []
        outputs = [self.draw(self.type(), scope, 3), self.draw(self.type(), scope, 3, self.flow())]
        self._in_loss = True
        loss = self.draw(Type(dtype, self.random.choice([SCALAR, VECTOR])), scope, 3)
        if self.chance(0.4):
            rows = self.draw(Type(dtype, MATRIX), scope, 1)
            loss = Term("(tf.gather(<0>, 1) * 2 + <1>)", (rows, loss))
        edited = "pairs"
        if self.chance(0.3):
            edited = f"[({self.random.choice(_EDITS)}, v) for g, v in pairs if g is not None]"
        template = (_GRAPH if self.graph else _EAGER).format(
            variables=variables, dtype=dtype, fed=self.values(Type(dtype, VECTOR)), edited=edited
        )
        return Term(template, (*outputs, loss))

    def rules(self) -> list[Rule]:
        ops = [self.function, self.pairwise, self.reduction, self.cast, self.where, self.gather]
        rules = [*super().rules(), *ops, self.product, self.logic, self.quotient]
        if self._vectorized:
            return rules
        return [*rules, self.effect, *self.random.sample(self.flow(), 3)]

    def flow(self) -> list[Rule]:
        loops = [self.while_loop, self.while_loop, self.fold, self.scan, self.map, self.jitted]
        loops += [self.python_loop, self.vectorized_map]
        return [self.cond, self.case, self.switch, self.dataflow, *loops]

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
            names += _SMOOTH + (["tf.nn.softmax", "tf.nn.log_softmax"] if type.shape else [])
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
        rows = [self.random.choice([0, 0, 0, 0, 0, 1, 1, 1, 1, -1]) for _ in "ab"]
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
        return self.array(whole) if self.chance(0.2) else term, (
            self.name("x"),
            Type(dtype, shape[1:]),
        )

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

    VECTORIZED = "tf.vectorized_map"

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
