"""Programs in which Python's numbers and NumPy's arrays meet control flow and tensors."""

from suites.catalogue.programs.program import Program, in_graph

PROGRAMS = {
    "tf.cond": [
        Program(
            "a number that a variable has chosen",
            """
            v = tf.Variable(1.5)
            k = tf.cond(v > 0, lambda: 2, lambda: 3)
            result = k * v, k * tf.constant(1.5), tf.map_fn(lambda x: k * x, np.float64([0.1]))
            result += (k / tf.constant(3), k * tf.constant(1, 'int8'))
            """,
        ),
        Program(
            "Python's arithmetic on a number that a variable has chosen",
            """
            v = tf.Variable(1.5)
            k = tf.cond(v > 0, lambda: 2, lambda: 3)
            numbers = k * 1.5, 1 / k, k * 2**30 / 2**31, -k, abs(k), k**-1, k * k
            result = [x * v for x in numbers], np.float64([0.1]) * k, bool(k > 2.5), float(k * 0.1)
            """,
        ),
    ],
    "keras.ops.associative_scan": [
        Program(
            "each length up to 9",
            """
            xs = np.arange(1, 10, dtype="int32")
            result = [keras.ops.associative_scan(lambda a, b: a + b, xs[:n]) for n in range(1, 10)]
            """,
        )
    ],
    "tf.train.GradientDescentOptimizer": [
        Program(
            "learning rates of each type, for float64",
            """
            def after(rate):
                w, one = tf.Variable(np.float64(1)), tf.constant(np.float64(1))
                tf.compat.v1.train.GradientDescentOptimizer(rate).apply_gradients([(one, w)])
                return w
            rates = 0.1, np.float32(0.1), np.float64(0.1), np.array(0.1), tf.constant(0.1)
            result = [after(rate) for rate in rates]
            """,
        )
    ],
    "tf.gather": [
        Program(
            "sparse gradients are compared by identity",
            """
            values, rows = tf.constant([1.0]), tf.constant([0])
            result = tf.IndexedSlices(values, rows) == tf.IndexedSlices(values, rows)
            """,
        )
    ],
    "keras.optimizers.schedules.PiecewiseConstantDecay": [
        Program(
            "values in float64",
            """
            new = keras.optimizers.schedules.PiecewiseConstantDecay
            result = new([1], [np.float64(0.1), np.float64(0.5)])(0)
            """,
        )
    ],
    "keras.ops.scan": [
        Program(
            "what unroll may be",
            """
            body, zero, xs = lambda a, x: (a + x, a), np.float32(0), np.float32([1, 2])
            scan = lambda unroll: keras.ops.scan(body, zero, xs, unroll=unroll)
            result = [fails(scan, unroll) for unroll in (False, True, 0, 1, 1.5)]
            """,
        )
    ],
    "tf.switch_case": [
        in_graph(
            "a lone branch that gives a number",
            "k = tf.compat.v1.placeholder('int32', [])\ny = tf.switch_case(k, [lambda: 2])",
            "result = session.run(y, {k: 0})",
        )
    ],
    "tf.map_fn": [
        Program(
            "a number beside the rows",
            "result = tf.map_fn(lambda x: x, (np.float32([1, 2]), np.float32(3)))",
            "axis",
        )
    ],
    "torch.map": [
        Program(
            "a Python number beside an element with no axes",
            """
            xs = tensor([1, 2], "int8"), tensor([1, 2], "float16")
            result = torch.map(lambda x: (x[0] * 2, x[1] + 0.5), xs)
            """,
        )
    ],
    "tf.scan": [
        Program(
            "rows of float64 for a state of float32",
            "result = fails(tf.scan, lambda a, x: a + x, np.float64([1, 2]), np.float32(0))",
        ),
        Program(
            "a Python integer wraps from the first round",
            "result = tf.scan(lambda a, x: a * 65536 // 65536 + x, np.int32([1, 2]), 65536)",
        ),
    ],
    "tf.while_loop": [
        Program(
            "an array of its state beside a tensor",
            """
            one, seen = tf.constant(1.0), []
            body = lambda i, x: (seen.append((tf.maximum(one, x), tf.maximum(x, one))), (1, x))[1]
            tf.while_loop(lambda i, x: i < 1, body, (0, np.float64([1.1])))
            result = seen
            """,
        ),
        in_graph(
            "a Python number beside float64",
            "x, holds = tf.constant(0.1, 'float64'), lambda a, x: a < 1",
            "result = fails(tf.while_loop, holds, lambda a, x: (a + x, x), (0.5, x))",
        ),
    ],
}
