"""Small programs that both sides run as they are written: see `reference.drivers.source`.

This is where a program goes that the random search has found to differ.
"""

from dataclasses import dataclass, replace
from textwrap import dedent

from reference.case import Case
from suites.catalogue.record import Change, Config, Known, Op, Random

_WRITES_IN_PLACE = Known(
    "value",
    "In a static graph, Paddle's in-place pass lets an op write over the result of a cond or a "
    "loop, though that result is a tensor which is read again. With "
    "FLAGS_pir_apply_inplace_pass=0, Paddle gives impl's value.",
)
_WRONG_SIGN = Known(
    "value",
    "In a graph, Grappler's arithmetic optimizer gives the gradient of max(3 − (−w)) the wrong "
    "sign. Without Grappler, TensorFlow gives impl's value.",
)
_DROPS_AN_EFFECT = Known(
    "value",
    "tf.cond's documentation says that ops made outside its branches run whichever is taken. If "
    "the predicate is a constant, Grappler drops an assignment that only the other branch uses. "
    "Without Grappler, TensorFlow gives impl's value.",
)
_BARE_RESULT = Change(
    "2.22",
    "accepts",
    "The body of an eager while_loop may return a lone value outside a list. That used to fail.",
)


@dataclass(frozen=True)
class Program:
    name: str
    source: str
    #: If it is an error: the text by which `impl`'s must name it.
    refused: str | None = None
    known: Known | None = None
    change: Change | None = None

    def config(self, op: str) -> Config:
        args = {"source": dedent(self.source).strip()}
        if "fast(" in self.source:
            args["$impl"] = "compiled"

        def build(dtype: str, random: Random) -> Case:
            return Case(op, "source", dtype, 1, args)

        return Config(self.name, build, self.refused, self.known, ["float32"], change=self.change)


def _in_graph(name: str, build: str, run: str) -> Program:
    """``run`` has a ``session``, whose variables are initialised."""
    lines = [
        "with tf.Graph().as_default():",
        *(f"    {line}" for line in dedent(build).strip().splitlines()),
        "    initializer = tf.compat.v1.global_variables_initializer()",
        "    with tf.compat.v1.Session() as session:",
        "        session.run(initializer)",
        *(f"        {line}" for line in dedent(run).strip().splitlines()),
    ]
    return Program(f"{name}, in a graph", "\n".join(lines))


def _rewritten(program: Program, known: Known) -> list[Program]:
    """One that a framework's graph passes change, and the evidence that they do."""
    plain = Program(f"{program.name}, with no graph passes", f"no_graph_passes()\n{program.source}")
    return [replace(program, known=known), plain]


def _sparse(optimizer: str) -> list[Program]:
    """The second step leaves out a row that has slots by then."""
    start = f"w, optimizer = tf.Variable([1.0, 1.0, 1.0]), tf.compat.v1.train.{optimizer}"
    name = optimizer.partition("(")[0]
    eager = f"""
        {start}
        for rows in (0, [1, 1]):
            optimizer.minimize(lambda: tf.gather(w, rows), var_list=[w])
        result = w
    """
    build = f"""
        {start}
        rows = tf.compat.v1.placeholder("int32", [None])
        step = optimizer.minimize(tf.gather(w, rows))
    """
    run = "result = [session.run(step, {rows: x}) for x in ([0], [1, 1])], session.run(w)"
    return [Program(name, eager), _in_graph(name, build, run)]


def _ftrl_step(loss: str) -> str:
    """FTRL sets each row that its gradient has, so it shows whether that gradient is sparse."""
    return f"""
        w, yes = tf.Variable([1.0, 2.0]), tf.identity(tf.constant(1)) > 0
        step = tf.compat.v1.train.FtrlOptimizer(0.1).minimize(lambda: {loss}, var_list=[w])
    """


_SPARSITY = {
    "beside a dense use": "tf.gather(w, 0) + w[0]",
    "of a negation": "tf.gather(-w, 0)",
    "of a sum": "tf.gather(w + w, 0)",
    "of a product": "tf.gather(w * 2.0, 0)",
    "in a loop": "tf.foldl(lambda a, i: a + tf.gather(w, i), tf.constant([0]), 0.0)",
    "beside a branch not taken": "tf.gather(w, 0) + tf.cond(yes, lambda: 1.0, lambda: w[0])",
}

_EDITS = {
    "clipped": "tf.clip_by_value(g, -0.75, 0.75)",
    "negated": "-g",
    "passed on": "tf.identity(tf.stop_gradient(tf.cast(tf.cast(g, 'float64'), 'float32')))",
    "multiplied by an op": "tf.multiply(g, 0.5)",
}


def _edited(name: str, edit: str, refused: str | None = None) -> list[Program]:
    """A sparse gradient that is changed before it is applied."""
    build = f"""
        w, optimizer = tf.Variable([1.0, 1.0]), tf.compat.v1.train.FtrlOptimizer(0.1)
        [(g, _)] = optimizer.compute_gradients(lambda: tf.gather(w, [0, 0]), [w])
        step = optimizer.apply_gradients([({edit}, w)])
    """
    graph = _in_graph(name, build, "session.run(step)\nresult = session.run(w)")
    return [Program(name, build + "    result = w", refused), replace(graph, refused=refused)]


_GATHER = [
    *(program for name, edit in _EDITS.items() for program in _edited(name, edit)),
    *_edited("multiplied by an operator", "g * 0.5", "IndexedSlices"),
    *(
        program
        for optimizer in (
            "FtrlOptimizer(0.1)",
            "MomentumOptimizer(0.1, 0.9)",
            "AdamOptimizer(0.1)",
            "AdagradOptimizer(0.1)",
            "AdadeltaOptimizer(1.0, 0.5, 0.1)",
            "RMSPropOptimizer(0.1, momentum=0.5)",
            "ProximalAdagradOptimizer(0.1, 0.1, 0.5)",
            "ProximalGradientDescentOptimizer(0.1, 0.5)",
        )
        for program in _sparse(optimizer)
    ),
    *(Program(name, _ftrl_step(loss) + "    result = w") for name, loss in _SPARSITY.items()),
    *(
        _in_graph(name, _ftrl_step(loss), "session.run(step)\nresult = session.run(w)")
        for name, loss in _SPARSITY.items()
    ),
    Program("a negative index", "result = tf.gather(tf.Variable([1.0, 2.0]), [-1])", "-1"),
    Program(
        "an IndexedSlices with a dense_shape",
        """
        w = tf.Variable([1.0, 1.0])
        rows = tf.IndexedSlices(tf.constant([1.0]), tf.constant([0]), tf.constant([2]))
        tf.compat.v1.train.FtrlOptimizer(0.1).apply_gradients([(rows, w)])
        result = w
        """,
    ),
]

_CONSTANT = [
    Program(
        "an integer past int32", "result = tf.constant(3_000_000_000), tf.constant([1, 2**40])"
    ),
    Program(
        "means of integers",
        """
        values = {"uint8": [200, 200], "int32": [2**31 - 1] * 2, "int8": [-7, 2], "int64": []}
        result = [tf.reduce_mean(tf.constant(x, dtype)) for dtype, x in values.items()]
        """,
    ),
    Program(
        "what is not a tensor takes the tensor's dtype",
        """
        x, n = tf.constant([0.1, 3.0]), tf.constant([100, -7], "int8")
        result = x + np.ones(2), np.float64(0.1) * x, n + 300, n * 2, n / n, n // 2, n % 3, x // 0.1
        """,
    ),
    Program(
        "extremes of nothing",
        "result = tf.reduce_max(tf.constant([])), tf.reduce_min(tf.constant([], 'int32'))",
    ),
    Program(
        "TensorFlow 1's where",
        """
        mask, x = tf.constant([True, False]), tf.constant([[1, 2], [3, 4]])
        result = tf.compat.v1.where(mask, x, x * 2), tf.where(mask, x, x * 2)
        """,
    ),
    _in_graph(
        "== compares by identity",
        "x = tf.compat.v1.placeholder('int32', [])\ny = tf.where(x == 0, 1, 2), tf.equal(x, 0)",
        "result = session.run(y, {x: 0}), x == x, x != x + 0",
    ),
    Program("an integer divided by 0", "result = tf.constant([1, 2]) // 0", "zero"),
    Program("a remainder by 0", "result = tf.Variable([1, 2]) % tf.constant([1, 0])", "zero"),
    Program("two dtypes meet", "result = tf.constant(1.0) + tf.constant(1)", "int32"),
    Program("a fraction as an integer", "result = tf.constant(1.5, 'int32')", "1.5"),
]

_ASSIGN = [
    Program(
        "at once",
        """
        w = tf.Variable([1.0])
        w.assign([5.0])
        before = w.numpy(), w * 1.0
        w.assign_add([1.0])
        result = before, w.numpy()
        """,
    ),
    Program(
        "in a branch and in a loop",
        """
        w, v = tf.Variable([1.0]), tf.Variable([1.0])
        tf.cond(np.True_, lambda: (w.assign([5.0]), w.assign_add([1.0])), lambda: w.assign([9.0]))
        tf.foldl(lambda a, x: (v.assign_add([x]), a)[1], np.array([2, 3], "float32"), 0.0)
        result = w, v
        """,
    ),
    Program(
        "it gives the variable",
        "v = tf.Variable(0.0)\nresult = v.assign_add(1.0)\nv.assign_add(1.0)",
    ),
    Program(
        "a variable's value is its own",
        """
        z = np.ones(1, "float32")
        a, b = tf.Variable(z), tf.Variable(z)
        best = a.numpy(), np.asarray(a), np.reshape(b, [1, 1])
        optimizer = tf.compat.v1.train.GradientDescentOptimizer(0.1)
        optimizer.minimize(lambda: tf.reduce_sum(a + 2 * b), var_list=[a, b])
        result = a, b, z, best
        """,
    ),
    _in_graph(
        "only when it is run",
        "v = tf.Variable(0.0)\nadd, unused = v.assign_add(1.0), v.assign(9.0)",
        "result = [session.run(x) for x in (v, add, add, v)]",
    ),
    _in_graph(
        "not where no result needs it",
        """
        v, u, n = tf.Variable(0.0), tf.Variable(0.0), tf.compat.v1.placeholder("int32", [])
        body = lambda i, x: (v.assign_add(1.0), (i + 1, x + u.assign_add(1.0)))[1]
        i, x = tf.while_loop(lambda i, x: i < n, body, (0, 0.0), parallel_iterations=1)
        """,
        "result = [session.run(y, {n: 2}) for y in (i, [v, u], x, [v, u])]",
    ),
]

_MINIMIZE = [
    Program(
        "a variable as the rate",
        """
        w, lr = tf.Variable(1.0), tf.Variable(0.1)
        optimizer = tf.compat.v1.train.GradientDescentOptimizer(lr)
        lr.assign(0.01)
        optimizer.minimize(lambda: w * 1.0, var_list=[w])
        result = w
        """,
    ),
    Program(
        "a tensor as the rate",
        """
        w, lr = tf.Variable(1.0), tf.Variable(0.1)
        optimizer = tf.compat.v1.train.GradientDescentOptimizer(lr * 2)
        lr.assign(0.5)
        optimizer.minimize(lambda: w * 1.0, var_list=[w])
        result = w
        """,
    ),
    _in_graph(
        "two variables of one array",
        """
        z = np.ones(1, "float32")
        a, b = tf.Variable(z), tf.Variable(z)
        step = tf.compat.v1.train.GradientDescentOptimizer(0.1).minimize(tf.reduce_sum(a + 2 * b))
        """,
        "step.run()\nresult = session.run([a, b])",
    ),
    _in_graph(
        "the initializer again",
        "w = tf.Variable(1.0)\nstep = tf.compat.v1.train.AdamOptimizer(0.1).minimize(w * w * w)",
        "result = [session.run(x) for x in (step, step, w, initializer, w, step, w)]",
    ),
]

_GRADIENT_OF = "optimizer = tf.compat.v1.train.GradientDescentOptimizer(1.0)\n" + (
    "w, slope = tf.Variable(3.0), lambda f: optimizer.compute_gradients(f, [w])[0][0]\n"
)
_ROUNDS = "tf.while_loop(lambda i, a: i < 2, lambda i, a: (i + 1, 2 * slope({})), (0, 1.0))"
_GRADIENTS = [
    Program(
        "a gradient in each round", _GRADIENT_OF + "result = " + _ROUNDS.format("lambda: w * a")
    ),
    _in_graph(
        "a gradient in each round",
        _GRADIENT_OF + "loop = " + _ROUNDS.format("w * w * a"),
        "result = session.run(loop)",
    ),
    Program(
        "a gradient of a gradient",
        _GRADIENT_OF + "result = slope(lambda: slope(lambda: tf.tanh(w / 4) * w**3.0) * w)",
    ),
    _in_graph(
        "a gradient of a gradient",
        _GRADIENT_OF + "a = 2 * slope(w * (2 * slope(w * 1.0))), slope(slope(tf.sqrt(w)) * w)",
        "result = session.run(a)",
    ),
    *_rewritten(
        _in_graph(
            "two negations under a maximum",
            """
            w, optimizer = tf.Variable([3.0, 1.0]), tf.compat.v1.train.GradientDescentOptimizer(1.0)
            [(gradient, _)] = optimizer.compute_gradients(tf.reduce_sum(tf.reduce_max(3.0 - (-w))))
            """,
            "result = session.run(gradient)",
        ),
        _WRONG_SIGN,
    ),
    Program(
        "a tensor from before is a constant",
        _GRADIENT_OF + "y = w * w\nresult = slope(lambda: y * w)",
    ),
    Program(
        "a constant of a tensor or a variable",
        _GRADIENT_OF
        + "result = [slope(lambda: tf.constant(x()) * w) for x in (lambda: w * 2, lambda: w)]",
    ),
    Program(
        "an assignment in the loss",
        _GRADIENT_OF + "result = slope(lambda: w * w + w.assign(w * 2) * w), w",
    ),
]

_KEYS = """
state = OrderedDict(w={0}, b={1})
result = {2}(lambda i, s: i < 1, lambda i, s: (i + 1, dict(b=s["b"], w=s["w"])), (0, state))
"""
_WHILE = [
    Program("a dict in another order", _KEYS.format("np.int32(1)", "np.int32(2)", "{loop}")),
    Program(
        "a counter beside int8",
        "start = 0, np.zeros(1, 'int8')\n"
        "result = {loop}(lambda i, x: i < 200, lambda i, x: (i + 1, x + 1), start)",
    ),
    Program(
        "a Python float beside float16",
        "start = 0, 0.0, np.zeros(1, 'float16')\n"
        "result = {loop}(lambda i, t, x: i < 3000, lambda i, t, x: (i + 1, t + 1, x), start)",
    ),
    Program(
        "a Python float meets float64",
        "step = tf.constant(0.1, 'float64')\n"
        "result = {loop}(lambda i, t: i < 3, lambda i, t: (i + 1, t + step), (0, 0.1))",
    ),
    *(
        Program(
            f"Python's numbers stay Python's, {name}",
            f"""
            factorial = {form}(lambda i, x: i < 14), {form}(lambda i, x: (i + 1, x * i)), (1, 1)
            tenths = {form}(lambda i, x: x < 1.0), {form}(lambda i, x: (i + 1, x + 0.1)), (0, 0.0)
            result = {{loop}}(*factorial), {{loop}}(*tenths)
            """,
        )
        for name, form in (("plain", ""), ("jitted", "fast"))
    ),
    Program(
        "a condition with an effect",
        "v = tf.Variable(0.0)\n"
        "result = {loop}(lambda i: v.assign_add(1.0) < 3, lambda i: (i + 1,), (0,)), v",
    ),
]


def _loops(loop: str) -> list[Program]:
    return [replace(x, source=x.source.replace("{loop}", loop)) for x in _WHILE]


def _jitted_scan(name: str, body: str, xs: str) -> Program:
    return Program(f"jitted, {name}", f"result = tf.scan(fast(lambda a, x: {body}), {xs})")


_FLUID_START = """
main, startup, layers = fluid.Program(), fluid.Program(), fluid.layers
executor = fluid.Executor(fluid.CPUPlace())
with fluid.program_guard(main, startup):
    ones = fluid.initializer.Constant(1.0)
    w = layers.create_parameter([1], "float32", default_initializer=ones)
    loss = layers.reduce_sum(w * w)
"""

_DEAD_BRANCH = _in_graph(
    "an assignment that only the other branch uses",
    """
    v, x = tf.Variable(0.0), tf.compat.v1.placeholder("float32", [])
    y = v.assign_add(1.0) * 2.0
    chosen = tf.cond(tf.constant(True), lambda: x, lambda: y)
    """,
    "result = session.run(chosen, {x: 1.0}), session.run(v)",
)
_LONE = """
v1, holds, start = tf.compat.v1, lambda i: i < 3, [tf.constant(0)]
lone = [
    v1.while_loop(holds, lambda i: i + 1, start),
    v1.while_loop(holds, lambda i: [i + 1], start),
    v1.while_loop(holds, lambda i: i + 1, start, maximum_iterations=2),
    v1.while_loop(holds, lambda i: [i + 1], start, return_same_structure=True),
    v1.cond(holds(*start), lambda: start, lambda: start),
    v1.cond(holds(*start), lambda: start, lambda: start, strict=True),
]
"""
_READ_AGAIN = """
x = tensor([1.0, 2.0], "float32")
result = paddle.static.nn.cond(tensor(True, "bool"), lambda: x, lambda: x) * -2.0 + x
"""

PROGRAMS = {
    "tf.train.Optimizer.minimize": _MINIMIZE,
    "tf.train.Optimizer.compute_gradients": _GRADIENTS,
    "tf.while_loop": [
        *_loops("tf.while_loop"),
        Program(
            "a lone value outside a list",
            "result = tf.while_loop(lambda i: i < 3, lambda i: i + 1, [tf.constant(0)])",
            change=_BARE_RESULT,
        ),
        Program("TensorFlow 1's lone value", _LONE + "result = lone"),
        _in_graph("TensorFlow 1's lone value", _LONE, "result = session.run(lone)"),
        _in_graph(
            "a counter beside int8",
            "x = tf.compat.v1.placeholder('int8', [1])\n"
            "loop = tf.while_loop(lambda i, x: i < 200, lambda i, x: (i + 1, x), (0, x))",
            "result = session.run(loop, {x: [1]})",
        ),
    ],
    "keras.ops.while_loop": _loops("keras.ops.while_loop"),
    "keras.ops.cond": [
        _in_graph(
            "a predicate that is made of constants",
            """
            w, known = tf.Variable(1.0), tf.reduce_sum(tf.constant([1, 2])) < 3
            loss = keras.ops.cond(known, lambda: w * 1.0, lambda: tf.constant(1.0))
            pairs = tf.compat.v1.train.GradientDescentOptimizer(1.0).compute_gradients(loss, [w])
            """,
            "result = pairs[0][0] is None",
        )
    ],
    "keras.ops.fori_loop": [
        Program(
            "Python's numbers stay Python's, plain and jitted",
            "body = lambda i, x: (x[0] * i, x[1] + 0.1)\n"
            "result = [keras.ops.fori_loop(1, 14, f, (1, 1e7)) for f in (body, fast(body))]",
        )
    ],
    "tf.map_fn": [
        Program(
            "a body that gives the variable",
            "v = tf.Variable(0.0)\n"
            "result = tf.map_fn(lambda x: v.assign_add(1.0), np.ones(3, 'float32')), v",
        ),
        Program(
            "no element, and a body that assigns or never ends",
            """
            v, nothing = tf.Variable(0.0), np.zeros((0, 2), "float32")
            def endless(x):
                while x[0] == 0:
                    pass
            result = tf.map_fn(lambda x: x + v.assign(1.0), nothing), tf.map_fn(endless, nothing), v
            """,
        ),
        _in_graph(
            "no element, and a body that assigns or never ends",
            """
            v, xs = tf.Variable(0.0), tf.compat.v1.placeholder("float32", [None, 2])
            endless = lambda x: tf.while_loop(lambda x: x[0] < 1, lambda x: (x * 2,), (x,))[0]
            ys = tf.map_fn(lambda x: endless(x) + v.assign(1.0), xs)
            """,
            "result = session.run(ys, {xs: np.zeros((0, 2))}), session.run(v)",
        ),
        Program(
            "jitted, a Python number for some elements",
            "result = tf.map_fn(fast(lambda x: max(0, x)), np.array([-1, 0.5, 1.5], 'float32'))",
        ),
        Program(
            "an element divided by 0",
            "result = tf.map_fn(lambda x: 1 // x, np.array([1, 0], 'int32'))",
            "zero",
        ),
    ],
    "keras.ops.map": [
        Program(
            "a body with an effect",
            "v = tf.Variable(0.0)\n"
            "result = keras.ops.map(lambda x: x + v.assign_add(1.0), np.ones(3, 'float32')), v",
        ),
        Program(
            "jitted, a Python number for some elements",
            "result = keras.ops.map(fast(lambda x: max(0, x)), np.float32([-1, 0.5, 1.5]))",
            "float32",
        ),
    ],
    "tf.scan": [
        _jitted_scan("on uint8", "a - x", "np.array([1, 200, 100], 'uint8')"),
        _jitted_scan("an overflow before a division", "a * x // 3", "np.full(3, 100, 'int8')"),
        _jitted_scan("a float divided by 0", "a / x", "np.array([1, 0, 2], 'float32')"),
        _jitted_scan("a comparison with 0.1", "a + x if x > 0.1 else a", "np.float32([1, 0.1])"),
        _jitted_scan("a floor of floats", "x // 0.1", "np.array([1, 0.3, 0.7, 1])"),
        _jitted_scan("on big-endian input", "a + x", "np.array([1.5, 2, 3], '>f4')"),
    ],
    "paddle.static.nn.while_loop": [
        Program(
            "a dict in another order",
            """
            state = dict(w=tensor([1], "int32"), b=tensor([2], "int32"))
            body = lambda i, s: [i + 1, dict(b=s["b"] + 10, w=s["w"] + 20)]
            start = [tensor(0, "int64"), state]
            last = paddle.static.nn.while_loop(lambda i, s: i < 1, body, start)
            result = last[1]["w"]
            """,
        )
    ],
    "paddle.static.nn.cond": _rewritten(
        Program("a result that is read again", _READ_AGAIN), _WRITES_IN_PLACE
    ),
    "tf.cond": _rewritten(_DEAD_BRANCH, _DROPS_AN_EFFECT),
    "torch.map": [
        Program(
            "torch's promotion",
            """
            x, half = tensor([[1, -7], [100, 3]], "int8"), tensor(0.5, "float64")
            wide, floats = tensor(2, "int64"), tensor([0.1, 3], "float32")
            body = lambda n: (n / 2, n * 0.1, n * wide, n + floats, floats * half, n * half, n // 2)
            result = torch.map(body, x)
            """,
        ),
        Program(
            "a number beside float16",
            """
            x, wide = tensor([[3, 7, 11]], "float16"), tensor([0, 0, 0], "float32")
            result = torch.map(lambda x: (100 / x + wide, x * 0.1 + wide, x / 0.3 + wide), x)
            """,
        ),
    ],
    "paddle.fluid.layers.Switch": [
        Program(
            "cond in a program",
            _FLUID_START
            + """\
    x, r = fluid.data("x", [1], "float32"), layers.create_global_var([1], 0.0, "float32", True)
    def five():
        layers.assign(layers.fill_constant([1], "float32", 5.0), r)
    static.nn.cond(x > 0, five)
executor.run(startup)
result = [executor.run(main, {"x": np.array([x], "float32")}, [r]) for x in (-1, 1)]
""",
        )
    ],
    "paddle.fluid.optimizer.Momentum": [
        Program(
            "the startup program again",
            _FLUID_START
            + """\
    fluid.optimizer.Momentum(0.1, 0.9).minimize(loss)
result = [executor.run(x, fetch_list=[w]) for x in (startup, main, main, startup, main)]
""".replace("[w]", "[w.name] * (x is main)"),
        ),
    ],
    "paddle.fluid.optimizer.SGD": [
        Program(
            "minimize outside the loss's guard",
            _FLUID_START
            + """\
with fluid.program_guard(fluid.Program(), fluid.Program()):
    fluid.optimizer.SGD(0.1).minimize(loss, startup)
executor.run(startup)
result = executor.run(main, fetch_list=[w])
""",
        ),
        Program(
            "a run in another thread under a guard",
            _FLUID_START
            + """\
    import threading
    fluid.optimizer.SGD(0.1).minimize(loss)
    executor.run(startup)
    thread = threading.Thread(target=executor.run)
    thread.start()
    thread.join()
result = executor.run(main, fetch_list=[w])
""",
        ),
    ],
}


def with_programs(op: Op) -> Op:
    return replace(op, configs=[*op.configs, *(x.config(op.id) for x in PROGRAMS.get(op.id, []))])


def _op(name: str, family: str, programs: list[Program]) -> Op:
    configs = [program.config(name) for program in programs]
    return Op(name, "graph", family, "tensorflow", configs, ["float32"])


OPS = [
    _op("tf.constant", "Tensors", _CONSTANT),
    _op("tf.gather", "Tensors", _GATHER),
    _op("tf.Variable.assign", "Variables", _ASSIGN),
]
