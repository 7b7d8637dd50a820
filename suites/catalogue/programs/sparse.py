"""Programs that show whether a gradient is sparse, and which rule it reaches."""

from dataclasses import replace

from suites.catalogue.programs.program import Program, in_graph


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
    return [Program(name, eager), in_graph(name, build, run)]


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
    "of a sum with a number": "tf.gather(w + 1.0, 0)",
    "of a number less it": "tf.gather(1.0 - w, 0)",
    "of a sum with a constant": "tf.gather(w + tf.constant([1.0, 2.0]), 0)",
    "of a product": "tf.gather(w * 2.0, 0)",
    "through a vectorized_map that negates": "tf.gather(tf.vectorized_map(lambda x: 1 - x, w), 0)",
    "through a vectorized_map that scales": "tf.gather(tf.vectorized_map(lambda x: 2 * x, w), 0)",
    "in a loop": "tf.foldl(lambda a, i: a + tf.gather(w, i), tf.constant([0]), 0.0)",
    "beside a branch not taken": "tf.gather(w, 0) + tf.cond(yes, lambda: 1.0, lambda: w[0])",
}

_EDITS = {
    "clipped": "tf.clip_by_value(g, -0.75, 0.75)",
    "negated": "-g",
    "passed on": "tf.identity(tf.stop_gradient(tf.cast(tf.cast(g, 'float64'), 'float32')))",
    "beside a tensor": "tf.constant([0.5, 2.0]) * g",
    "multiplied by an op": "tf.multiply(g, 0.5)",
}


def _edited(name: str, edit: str, refused: str | None = None) -> list[Program]:
    """A sparse gradient that is changed before it is applied."""
    build = f"""
        w, optimizer = tf.Variable([1.0, 1.0]), tf.compat.v1.train.FtrlOptimizer(0.1)
        [(g, _)] = optimizer.compute_gradients(lambda: tf.gather(w, [0, 0]), [w])
        step = optimizer.apply_gradients([({edit}, w)])
    """
    graph = in_graph(name, build, "session.run(step)\nresult = session.run(w)")
    return [Program(name, build + "    result = w", refused), replace(graph, refused=refused)]


GATHER = [
    in_graph(
        "through a vectorized_map that adds a scalar to each row",
        """
        w, u = tf.Variable([[1.0, 2.0, 3.0], [4.0, 5.0, 6.0]]), tf.Variable([1.0, 2.0])
        loss = tf.gather(tf.vectorized_map(lambda x: x[0] - x[1], (w, u)), 1) * [1.0, 2.0, 4.0]
        step = tf.compat.v1.train.FtrlOptimizer(0.1).minimize(loss)
        """,
        "session.run(step)\nresult = session.run([w, u])",
    ),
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
        in_graph(name, _ftrl_step(loss), "session.run(step)\nresult = session.run(w)")
        for name, loss in _SPARSITY.items()
    ),
    Program("a negative index", "result = tf.gather(tf.Variable([1.0, 2.0]), [-1])", "-1"),
    Program(
        "two IndexedSlices with the same rows",
        """
        a, b = (tf.IndexedSlices(tf.constant([1.0]), tf.constant([0])) for _ in range(2))
        result = a == a, a == b, len({a, b})
        """,
    ),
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
