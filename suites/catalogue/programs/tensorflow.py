"""Programs of TensorFlow's and Keras's control flow."""

from dataclasses import replace

from suites.catalogue.programs.program import NO_GRAPH_PASSES, Program, in_graph
from suites.catalogue.record import Change, Known

_DROPS_AN_EFFECT = Known(
    "value",
    "tf.cond's documentation says that ops made outside its branches run whichever is taken. If "
    "the predicate is a constant, Grappler drops an assignment that only the other branch uses.",
    NO_GRAPH_PASSES,
)
_BARE_RESULT = Change(
    "2.22",
    "accepts",
    "The body of an eager while_loop may return a lone value outside a list. That used to fail.",
)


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
        "a Python integer past 64 bits, jitted",
        "body = fast(lambda i, x: (i + 1, x * 3_000_000_019 * 3_000_000_037 % 1009))\n"
        "result = {loop}(fast(lambda i, x: i < 6), body, (0, 7))",
    ),
    Program(
        "Python integers that are added past 64 bits, jitted",
        "body = fast(lambda i, a, b: (i + 1, b, a + b) if i < 100 else (i + 1, a % 97, b % 97))\n"
        "result = {loop}(fast(lambda i, a, b: i < 101), body, (0, 0, 1))",
    ),
    Program(
        "a jitted body that calls a function",
        "body = fast(lambda i, x: (i + 1, np.sqrt(abs(x))))\n"
        "result = {loop}(fast(lambda i, x: i < 5), body, (0, np.float32(2)))",
    ),
    Program(
        "many rounds, jitted, with a limit",
        """
        holds, body = fast(lambda i, x: i < 500), fast(lambda i, x: (i + 1, x + i))
        start = np.int32(0), np.int32(0)
        result = [{loop}(holds, body, start, maximum_iterations=k) for k in (0, 70, 499, 900)]
        """,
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


_DEAD_BRANCH = in_graph(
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


PROGRAMS = {
    "tf.while_loop": [
        *_loops("tf.while_loop"),
        Program(
            "a lone value outside a list",
            "result = tf.while_loop(lambda i: i < 3, lambda i: i + 1, [tf.constant(0)])",
            change=_BARE_RESULT,
        ),
        Program("TensorFlow 1's lone value", _LONE + "result = lone"),
        in_graph("TensorFlow 1's lone value", _LONE, "result = session.run(lone)"),
        in_graph(
            "a counter beside int8",
            "x = tf.compat.v1.placeholder('int8', [1])\n"
            "loop = tf.while_loop(lambda i, x: i < 200, lambda i, x: (i + 1, x), (0, x))",
            "result = session.run(loop, {x: [1]})",
        ),
    ],
    "tf.vectorized_map": [
        in_graph(
            "a branch that some elements take",
            """
            w = tf.Variable([[1.0, 2.0], [-2.0, 0.5], [-3.0, 1.0]])
            bodies = (
                lambda e: tf.cond(e[0] > 0, lambda: e, lambda: -e),
                lambda e: tf.cond(e[0] > 0, lambda: e + 1.0, lambda: e * 3.0 + 1.0),
                lambda e: tf.cond(e[0] > 0, lambda: e + 1.0, lambda: 2.0 - e),
            )
            ys = [tf.vectorized_map(body, w) for body in bodies]
            optimizer = tf.compat.v1.train.GradientDescentOptimizer(0.1)
            gradients = [optimizer.compute_gradients(y * y)[0][0] for y in ys]
            """,
            "result = session.run([ys, gradients])",
        )
    ],
    "keras.ops.while_loop": _loops("keras.ops.while_loop"),
    "keras.ops.cond": [
        in_graph(
            "a predicate that is made of constants",
            """
            w, known = tf.Variable(1.0), tf.reduce_sum(tf.constant([1, 2])) < 3
            loss = keras.ops.cond(known, lambda: w * 1.0, lambda: tf.constant(1.0))
            pairs = tf.compat.v1.train.GradientDescentOptimizer(1.0).compute_gradients(loss, [w])
            """,
            "result = pairs[0][0] is None",
        ),
        in_graph(
            "a predicate that is made of a variable",
            "w = tf.Variable(1.0)\ny = keras.ops.cond(w * 2 < 3, lambda: w + 1, lambda: w - 1)",
            "result = [session.run(x) for x in (y, w.assign(2.0), y)]",
        ),
        in_graph(
            "a predicate that is a vectorized_map of constants",
            """
            w, known = tf.Variable(1.0), tf.vectorized_map(lambda x: x < 1, tf.constant([1, 2]))[0]
            loss = keras.ops.cond(known, lambda: w * 1.0, lambda: tf.constant(1.0))
            pairs = tf.compat.v1.train.GradientDescentOptimizer(1.0).compute_gradients(loss, [w])
            """,
            "result = pairs[0][0] is None",
        ),
    ],
    "keras.ops.fori_loop": [
        Program(
            "Python's numbers stay Python's, plain and jitted",
            "body = lambda i, x: (x[0] * i, x[1] + 0.1)\n"
            "result = [keras.ops.fori_loop(1, 14, f, (1, 1e7)) for f in (body, fast(body))]",
        ),
        Program(
            "a power of the counter past 64 bits, jitted",
            "result = keras.ops.fori_loop(0, 30, fast(lambda i, x: x + float(i**20)), 0.0)",
        ),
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
        in_graph(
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
    "keras.ops.scan": [
        Program(
            "a body that gives no pair",
            "scan = lambda body: keras.ops.scan(body, np.float32(0), np.float32([1]))\n"
            "result = [fails(scan, body) for body in (lambda a, x: a, lambda a, x: (a, a, a))]",
        )
    ],
    "tf.scan": [
        _jitted_scan("on uint8", "a - x", "np.array([1, 200, 100], 'uint8')"),
        _jitted_scan("an overflow before a division", "a * x // 3", "np.full(3, 100, 'int8')"),
        _jitted_scan("a float divided by 0", "a / x", "np.array([1, 0, 2], 'float32')"),
        _jitted_scan("a comparison with 0.1", "a + x if x > 0.1 else a", "np.float32([1, 0.1])"),
        _jitted_scan("a floor of floats", "x // 0.1", "np.array([1, 0.3, 0.7, 1])"),
        replace(
            _jitted_scan("an integer to a negative power", "a**x", "np.array([2, -1], 'int64')"),
            refused="negative",
        ),
        _jitted_scan("a row of integers", "a // x", "np.array([[9, 8], [2, 3]], 'int64')"),
        Program(
            "jitted, a nest of three",
            """
            body = fast(lambda a, x: (a[1] + x[0], a[2] * x[1], a[0] - x[2]))
            xs = np.float32([[1, 2, 3], [4, 5, 6], [7, 8, 9]])
            result = tf.scan(body, tuple(xs), tuple(np.float32([0.5, 2, 3])), reverse=True)
            """,
        ),
        _jitted_scan("on big-endian input", "a + x", "np.array([1.5, 2, 3], '>f4')"),
    ],
    "tf.cond": [
        replace(_DEAD_BRANCH, known=_DROPS_AN_EFFECT),
        in_graph(
            "a branch with an effect and a value",
            """
            v, p = tf.Variable(1.0), tf.compat.v1.placeholder("bool", [])
            y = tf.cond(p, lambda: v.assign_add(2.0) * 10, lambda: 5.0)
            """,
            "result = [(session.run(y, {p: x}), session.run(v)) for x in (True, False)]",
        ),
    ],
}
