"""Programs of what a TensorFlow graph runs, what it folds, and where its gradients go."""

from suites.catalogue.programs.program import SLOPE, Program, in_graph

_GRADIENTS = [
    in_graph(
        "a scan's other state",
        SLOPE
        + """
w, v = tf.Variable(2.0), tf.Variable(3.0)
first, _ = tf.scan(lambda a, x: (a[0] * v, a[1] * w), tf.constant([1.0, 2.0]), (1.0, 1.0))
gradient = slope(first, w)
""",
        "result = gradient is None or session.run(gradient)",
    ),
    in_graph(
        "a loop whose condition assigns",
        SLOPE
        + """
w, count = tf.Variable(2.0), tf.Variable(0)
(y,) = tf.while_loop(lambda x: count.assign_add(1) < 3, lambda x: [x + w], [tf.constant(1.0)])
gradient = slope(y, w)
""",
        "result = session.run(gradient), session.run(count)",
    ),
    in_graph(
        "rows of a branch's result",
        SLOPE
        + """
w, v, p = tf.Variable([2.5, 3.0]), tf.Variable(1.0), tf.compat.v1.placeholder("bool", [])
branches = (lambda: (-w, v * 2), lambda: (tf.identity(w), v * 2))
gradients = [slope(tf.gather(tf.cond(p, f, f)[0], [1]), w) for f in branches]
""",
        """
        found = session.run(gradients, {p: True})
        result = found, [hasattr(g, "indices") for g in found]
        """,
    ),
    Program(
        "a tensor from before an inner loss",
        SLOPE
        + """
w = tf.Variable(3.0)
def outer():
    square = w * w
    return slope(lambda: square * w, w) * w
result = slope(outer, w)
""",
    ),
    in_graph(
        "a float that is not trained",
        SLOPE + "pairs = optimizer.compute_gradients(tf.Variable(1.0) * tf.Variable(2.0, False))",
        "result = session.run(pairs)",
    ),
]

_COND = [
    in_graph(
        "a step that the branch does not return",
        SLOPE
        + """
w, p = tf.Variable(3.0), tf.compat.v1.placeholder("bool", [])
y = tf.cond(p, lambda: (optimizer.minimize(w * w), 1.0)[1], lambda: 2.0)
""",
        "result = session.run(y, {p: True}), session.run(w)",
    ),
    in_graph(
        "branches that give nothing",
        "y = tf.cond(tf.compat.v1.placeholder('bool', []), lambda: [], lambda: [])",
        "result = isinstance(y, list)",
    ),
    Program(
        "a variable that chooses a variable",
        """
        v, u = tf.Variable(1.0), tf.Variable(2.0)
        result = tf.cond(v > 0, lambda: u, lambda: v) * 2
        """,
    ),
]

PROGRAMS = {
    "tf.train.Optimizer.compute_gradients": _GRADIENTS,
    "tf.cond": _COND,
    "tf.train.AdamOptimizer": [
        in_graph(
            f"the initializer again, with beta1={beta}",
            f"""
            w, optimizer = tf.Variable([1.0, 2.0]), tf.compat.v1.train.AdamOptimizer(0.1, {beta})
            step = optimizer.minimize(w * w)
            """,
            """
            for op in (step, step, initializer, step):
                session.run(op)
            result = session.run(w)
            """,
        )
        for beta in ("0.5", "tf.constant(0.25) * 2")
    ],
    "tf.train.MomentumOptimizer": [
        in_graph(
            "initializers that know only some of the state",
            """
            a, b = tf.Variable(1.0), tf.Variable(2.0)
            optimizer = tf.compat.v1.train.MomentumOptimizer(0.1, 0.5)
            first = optimizer.minimize(a * a, var_list=[a])
            early = tf.compat.v1.global_variables_initializer()
            second = optimizer.minimize(b * b, var_list=[b])
            """,
            """
            for op in (first, second, early, first, second, a.initializer, first):
                session.run(op)
            result = session.run([a, b])
            """,
        )
    ],
    "tf.train.FtrlOptimizer": [
        Program(
            "nothing but zeros",
            """
            w, optimizer = tf.Variable([1.0]), tf.compat.v1.train.FtrlOptimizer(0.5, -0.5, 0.0)
            optimizer.apply_gradients([(tf.constant([0.0]), w)])
            result = w
            """,
        )
    ],
    "tf.Variable.assign": [
        Program(
            "without eager execution, and with it again",
            """
            with eager_disabled():
                v, session = tf.Variable(1.0), tf.compat.v1.Session()
                session.run(tf.compat.v1.global_variables_initializer())
                v.assign_add(1.0)
                result = [session.run(v), tf.compat.v1.placeholder("bool", name="p").name[0]]
            result.append(tf.Variable(1.0).assign_add(1.0) * 2)
            """,
        ),
        Program(
            "a pair of nothing",
            "result = tf.compat.v1.train.GradientDescentOptimizer(0.5).apply_gradients([()])",
            "pair",
        ),
    ],
    "keras.ops.cond": [
        in_graph(
            "which predicates are folded",
            SLOPE
            + """
v, u, p = tf.Variable(1.0), tf.Variable(2.0), tf.compat.v1.placeholder("bool", [])
yes, ones = tf.constant(True), tf.constant([1.0])
choose = lambda predicate: keras.ops.cond(predicate, lambda: v * 2, lambda: u * 2)
either = lambda x: tf.cond(x > 0, lambda: x, lambda: -x)
losses = (
    choose(tf.cond(yes, lambda: True, lambda: False)),
    choose(tf.vectorized_map(lambda x: x * 2, ones)[0] > 0),
    choose(tf.vectorized_map(either, ones)[0] > 0),
    tf.cond(p, lambda: choose(ones[0] > 0), lambda: v * 2),
    tf.cond(p, lambda: choose(tf.constant(1.0) > 0), lambda: v * 2),
)
""",
            "result = [slope(loss, u) is None for loss in losses]",
        )
    ],
}
