"""Programs at the borders of what TensorFlow's gradients pass through."""

from suites.catalogue.programs.program import SLOPE, Program, in_graph

_GRADIENTS = [
    Program(
        "through a nested list, an identity, a negation and a cast",
        SLOPE
        + """
w = tf.Variable(1.5)
losses = (
    lambda: tf.square([[1.0, 2.0], [3.0, w]]),
    lambda: tf.square(tf.identity(-w)),
    lambda: tf.cast(w, "float64"),
)
result = [slope(loss, w) for loss in losses]
""",
    ),
    in_graph(
        "through a vectorized_map whose rows broadcast",
        SLOPE
        + """
w, grid = tf.Variable([[1.0, 2.0], [3.0, 4.0], [5.0, 6.0]]), tf.Variable(np.ones((3, 4, 2), "f"))
gradient = slope(tf.square(tf.vectorized_map(lambda x: x[0] + x[1], (w, grid))), w)
one = slope(tf.square(tf.vectorized_map(lambda x: -x, w[:1])), w)
""",
        "result = session.run([gradient, one])",
    ),
    in_graph(
        "a division by 0 on a side of TensorFlow 1's where",
        SLOPE
        + """
w, n = tf.Variable(3.0), tf.compat.v1.placeholder("int32", [])
gradient = slope(tf.compat.v1.where(w > 0, w + tf.cast(1 // n, "float32"), w), w)
""",
        "result = session.run(gradient, {n: 0})",
    ),
    Program(
        "a power of a base that is not positive",
        SLOPE
        + """
w = tf.Variable([2.0, 3.0, 2.0])
result = slope(lambda: tf.constant([0.0, -2.0, 0.5]) ** w, w)
""",
    ),
    Program(
        "no way to the variable",
        SLOPE
        + """
w = tf.Variable([2.5, 3.0])
losses = (lambda: tf.stop_gradient(w), lambda: w // 2.0, lambda: tf.cast(w > 0, "float32"))
result = [slope(loss, w) for loss in losses]
""",
    ),
    in_graph(
        "no way to the variable",
        SLOPE
        + """
w, v, p = tf.Variable([2.5, 3.0]), tf.Variable(1.0), tf.compat.v1.placeholder("bool", [])
losses = (
    tf.stop_gradient(w),
    w // 2.0,
    tf.cast(tf.cast(w, "int32"), "float32"),
    tf.cond(p, lambda: (w * 2, v * 2), lambda: (w * 3, v * 3))[1],
    tf.vectorized_map(lambda x: (x * 2, v * 2), w)[1],
)
""",
        "result = [slope(loss, w) is None for loss in losses]",
    ),
    in_graph(
        "a branch's other results",
        SLOPE
        + """
w, v, p = tf.Variable([2.5, 3.0]), tf.Variable(1.0), tf.compat.v1.placeholder("bool", [])
pairs = (
    (lambda: (w * 2, v * 2), lambda: (w * 3, v * 3)),
    (lambda: (w * 2, v * 2), lambda: (tf.constant([1.0, 2.0]), v * 3)),
    (lambda: (tf.math.log(w - 3), v * 2), lambda: (w * 3, v * 3)),
    (lambda: (w * 2, tf.gather(w, [0])), lambda: (w * 3, tf.gather(w, [1]))),
    (lambda: (v * 2, tf.gather(w, [0])), lambda: (v * 3, tf.gather(w, [1]))),
    (lambda: (tf.gather(w, [0]), v * 2), lambda: (tf.gather(w, [1]), v * 3)),
)
gradients = [slope(tf.cond(p, *pair)[1], w) for pair in pairs]
three = lambda: (tf.gather(w, [0]), w * 2, tf.gather(w, [1]))
gradients += [slope(tf.cond(p, three, three)[k], w) for k in (0, 2)]
between = lambda: (v * 2, tf.gather(w, [0]), v * 3)
gradients += [slope(tf.cond(p, between, between)[k], w) for k in (0, 1)]
""",
        """
        found = [g for x in (True, False) for g in session.run(gradients, {p: x})]
        result = found, [hasattr(g, "indices") for g in found]
        """,
    ),
    *(
        in_graph(
            f"a division by 0 in a term of the shape {shape}",
            SLOPE
            + f"""
w, n = tf.Variable([2.5, 3.0]), tf.compat.v1.placeholder("int32", {shape})
gradient = slope(w + tf.cast(1 // n, "float32"), w)
""",
            "result = outcome(session.run, gradient, {n: [0]})",
        )
        for shape in ([1], [None], None)
    ),
    in_graph(
        "a division by 0 in a product that is added",
        SLOPE
        + """
w, n = tf.Variable(3.0), tf.compat.v1.placeholder("int32", [])
bad = tf.cast(1 // n, "float32")
losses = (w + bad) * 2.0, 2.0 * (w + bad), 2.0 / (w + bad), tf.tanh(w + bad)
gradients = [slope(loss, w) for loss in losses]
""",
        "result = [outcome(session.run, gradient, {n: 0}) for gradient in gradients]",
    ),
]

PROGRAMS = {"tf.train.Optimizer.compute_gradients": _GRADIENTS}
