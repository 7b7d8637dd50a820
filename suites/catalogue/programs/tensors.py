"""Programs of TensorFlow's tensors and variables."""

from suites.catalogue.programs.program import Program, in_graph

CONSTANT = [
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
    in_graph(
        "== compares by identity",
        "x = tf.compat.v1.placeholder('int32', [])\ny = tf.where(x == 0, 1, 2), tf.equal(x, 0)",
        "result = session.run(y, {x: 0}), x == x, x != x + 0",
    ),
    Program(
        "quotients of integers",
        """
        kinds = "int8", "int16", "int32", "int64", "uint8"
        constants = [tf.constant([7, 2], kind) for kind in kinds]
        result = [(x / x[1], tf.Variable(x) / 3, tf.divide(x, 4)) for x in constants]
        """,
    ),
    Program(
        "what Python can do with a tensor",
        """
        v, k = tf.Variable([[1.5, -2.0], [0.0, 4.0], [5.0, 6.0]]), tf.Variable(2)
        x = v * 1
        result = (
            (len(x), fails(len, x[0, 0]), x.ndim, list(x), bool(x[1, 0]), float(x[0, 0])),
            (int(k + 1), [10, 20, 30][k * 1], f"{x[0, 1]:.2f}", x[k], x[: k - 1], x[..., None]),
            (~(x > 0), (x > 0) ^ (x < 5), abs(x), 2**x, 7 % x[2], 7 // x[2], 1 - x, x == 4, x != 4),
            (np.sum(x), np.stack([x, x], 1), np.concatenate([x, x]), tf.executing_eagerly()),
        )
        """,
    ),
    Program(
        "what an op does not take",
        """
        n, x, yes = tf.Variable([1, 2]), tf.Variable([1.0, 2.0]), tf.constant([True, False])
        byte = tf.constant([1], "uint8")
        calls = [
            *((op, n) for op in (tf.tanh, tf.sqrt, tf.nn.softmax, tf.logical_not, tf.square)),
            *((op, byte) for op in (tf.negative, tf.nn.relu)),
            *((tf.add, a, b) for a, b in ((yes, yes), (n, 0.5), (x, n), (x, 2), (yes, 1))),
            *((tf.gather, x, i) for i in (2, 1, 0.0, [])),
            (tf.gather, x[0], 0), (tf.matmul, x, x), (tf.nn.softmax, x[0]), (tf.where, x, x, x),
            (x.assign, [1.0]), (x.assign, n), (tf.reshape, x, [3]), (tf.constant, "1", "int32"),
            (lambda: x[2],), (lambda: x[-2],), (lambda: ~x,), (lambda: n ** -1,),
            (tf.compat.v1.where, yes, x, x[0]), (tf.compat.v1.where, yes[:1], x, x),
        ]
        result = [fails(*call) for call in calls]
        """,
    ),
    in_graph(
        "what a placeholder takes",
        """
        x, n = tf.compat.v1.placeholder("float32", [None, 2]), tf.compat.v1.placeholder("int8")
        y = x + tf.cast(tf.reduce_sum(n), "float32")
        """,
        """
        run = lambda a, b: session.run(y, {x: a, n: b})
        rows = [[1, 2]], [1, 2], [[1, 2, 3]], np.zeros((0, 2))
        result = [fails(run, a, 1) for a in rows], run([[1, 2]], [3, 4]), fails(session.run, y)
        result += (fails(bool, y), fails(np.asarray, y), tf.executing_eagerly())
        """,
    ),
    Program("an integer divided by 0", "result = tf.constant([1, 2]) // 0", "zero"),
    Program("a remainder by 0", "result = tf.Variable([1, 2]) % tf.constant([1, 0])", "zero"),
    Program("two dtypes meet", "result = tf.constant(1.0) + tf.constant(1)", "int32"),
    Program("a fraction as an integer", "result = tf.constant(1.5, 'int32')", "1.5"),
]

ASSIGN = [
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
    in_graph(
        "only when it is run",
        "v = tf.Variable(0.0)\nadd, unused = v.assign_add(1.0), v.assign(9.0)",
        "result = [session.run(x) for x in (v, add, add, v)]",
    ),
    in_graph(
        "not where no result needs it",
        """
        v, u, n = tf.Variable(0.0), tf.Variable(0.0), tf.compat.v1.placeholder("int32", [])
        body = lambda i, x: (v.assign_add(1.0), (i + 1, x + u.assign_add(1.0)))[1]
        i, x = tf.while_loop(lambda i, x: i < n, body, (0, 0.0), parallel_iterations=1)
        """,
        "result = [session.run(y, {n: 2}) for y in (i, [v, u], x, [v, u])]",
    ),
]
