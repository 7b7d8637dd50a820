"""Programs at the borders of what TensorFlow's tensors and variables take."""

from dataclasses import replace

from suites.catalogue.programs.program import SLOPE, Program, in_graph
from suites.catalogue.record import departure

_CONSTANT = [
    Program(
        "logits far apart, and of three axes",
        """
        x = tf.constant([[[200.0, -200, 0], [-150, -140, -400]]])
        result = tf.nn.softmax(x), tf.nn.log_softmax(x)
        """,
    ),
    Program(
        "a mean of one integer, and products of stacks",
        """
        x = tf.reshape(tf.constant(np.arange(24.0)), [2, 3, 4])
        result = (
            tf.reduce_mean(tf.constant([[7], [-3]]), 1),
            tf.matmul(x, x, transpose_b=True),
            fails(tf.matmul, x[0], x[0, 0]),
        )
        """,
    ),
    Program(
        "which operand decides the dtype",
        """
        v, wide, n = tf.Variable(1.5), np.float64(0.1), tf.constant([1, 2], "int8")
        result = (
            (tf.add(tf.constant(1.0), wide), tf.add(v, 1), tf.maximum(v, wide)),
            (tf.identity([v, 2]), tf.identity([[1, 2], [3, v]]), tf.constant([np.float64(1), 2])),
            (n + np.int64([1, 2]), n / np.int8(2), n ** [0, 1], fails(lambda: n ** [1, -1])),
            [fails(lambda: tf.constant(x) + y) for x, y in ((1, 1.0), (True, 1))],
            [tf.cast(op(v, 1.5), "int32") for op in (tf.less_equal, tf.greater_equal)],
            [tf.cast(op(v, 1.5), "int32") for op in (tf.equal, tf.not_equal)],
            (v * 1 == None, v * 1 != None),
            (tf.constant(v * 1, "float32"), fails(tf.constant, v * 1, "int32")),
            (fails(lambda: -tf.constant(1, 'uint8')), fails(lambda: ~tf.constant(1.0))),
        )
        """,
    ),
    Program(
        "an integer to powers of which one is negative",
        "result = tf.constant([2, 2]) ** tf.constant([1, -1])",
        "negative",
    ),
    Program(
        "NumPy's functions and scalars on a tensor",
        """
        x = tf.constant([7, 2], "int8")
        result = np.add(x, 1.5), np.maximum(np.int8(3), x), np.add.reduce(x), np.int8(3) * x
        """,
    ),
    Program(
        "a tensor keeps its value",
        """
        v, array = tf.Variable([1.0, 2.0]), np.float32([1, 2])
        kept = v[:1], tf.identity(v), tf.reshape(v, [2, 1]), tf.add(v, v), tf.identity(array)
        v.assign([5.0, 6.0])
        result = kept, fails(lambda: tf.constant([1, 2]).__setitem__(0, 3))
        """,
    ),
    in_graph(
        "comparisons of feeds, and what an integer placeholder takes",
        """
        x, n = tf.compat.v1.placeholder("float32", [2], "x"), tf.compat.v1.placeholder("uint8", [2])
        ops = tf.less_equal, tf.greater_equal, tf.equal, tf.not_equal
        masks = [tf.where(op(x, 1.0), 1, 2) for op in ops]
        """,
        """
        result = (
            session.run([masks, x * 1], {x: [1.0, 0.1]}),
            session.run(n + 1, {n: [1, 2]}),
            fails(session.run, x * 1, {x: [1.0]}),
        )
        """,
    ),
    replace(
        in_graph(
            "a fed integer that is too large",
            "n = tf.compat.v1.placeholder('uint8', [2], 'n')",
            "result = session.run(n + 1, {n: [1, 300]})",
        ),
        refused="uint8",
        known=departure(
            "A session cuts a fed integer down to its placeholder's dtype in silence, so 300 "
            "becomes 44 in uint8. impl refuses it.",
        ),
    ),
]

_GATHER = [
    Program("an index one past the end", "result = tf.gather(tf.constant([1, 2]), 2)", "indices"),
    Program(
        "one index out of range",
        "result = [fails(tf.gather, tf.constant([1, 2]), rows) for rows in ([0, 2], [0, -1], [1])]",
    ),
    in_graph(
        "arithmetic on a sparse gradient",
        SLOPE
        + """
w = tf.Variable([[1.0, 2.0], [3.0, 4.0], [5.0, 6.0]])
sparse, two = slope(tf.reduce_sum(tf.gather(w, [2, 0]) * 3), w), tf.constant(2.0)
""",
        """
        result = session.run([two * sparse, sparse * two, slope(w * w, w) * 2.0])
        result += [fails(lambda: session.run(x * sparse)) for x in (2.0, sparse)]
        """,
    ),
]

_ASSIGN = [
    Program(
        "what an optimizer does not take",
        """
        v1 = tf.compat.v1
        w, steps = tf.Variable(1.0), tf.Variable(np.int64([0, 0]))
        optimizer = v1.train.GradientDescentOptimizer(0.5)
        result = (
            [optimizer.GATE_NONE, optimizer.GATE_OP, optimizer.GATE_GRAPH],
            fails(optimizer.apply_gradients, [(1.0, w, 2)]),
            fails(optimizer.apply_gradients, [()]),
            fails(optimizer.apply_gradients, [(tf.constant(1.0), w)], steps),
        )
        """,
    ),
    in_graph(
        "a missing feed, and a variable that is not trained",
        """
        v, count, x = tf.Variable(1.0), tf.Variable(0, False), tf.compat.v1.placeholder("float32")
        first = v.assign_add(1.0)
        optimizer = tf.compat.v1.train.GradientDescentOptimizer(0.5)
        pairs = optimizer.compute_gradients(v * tf.cast(count, "float32"))
        """,
        """
        result = len(pairs), fails(session.run, first * x)
        result += (fails(optimizer.compute_gradients, count * 2, [v]),)
        """,
    ),
]

PROGRAMS = {
    "tf.constant": _CONSTANT,
    "tf.gather": _GATHER,
    "tf.Variable.assign": _ASSIGN,
}
