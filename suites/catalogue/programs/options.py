"""Programs for the arguments of TensorFlow's ops that no other case varies."""

from suites.catalogue.programs.program import Program, in_graph

_SLOPE = """
w = tf.Variable([1.0, -2.0, 3.0])
slope = lambda f: tf.compat.v1.train.GradientDescentOptimizer(1.0).compute_gradients(f, [w])[0][0]
"""


def _no_gradient(call: str) -> list[Program]:
    """Only a graph heeds it."""
    build = f"{_SLOPE}gradient = slope(lambda: {call} * w)"
    eager = Program("back_prop=False", f"{build}\nresult = gradient")
    return [eager, in_graph("back_prop=False", build, "result = session.run(gradient)")]


PROGRAMS = {
    **{
        f"tf.{name}": _no_gradient(f"tf.{name}(lambda a, x: a * x, w * 1, back_prop=False)")
        for name in ("scan", "foldl", "foldr")
    },
    "tf.map_fn": [
        *_no_gradient("tf.map_fn(lambda x: x * x, w * 1, back_prop=False)"),
        Program("dtype", "result = tf.map_fn(lambda x: x > 1, tf.constant([1, 2]), dtype=tf.bool)"),
    ],
    "tf.while_loop": [
        *_no_gradient(
            "tf.while_loop(lambda i, x: i < 2, lambda i, x: (i + 1, x * w), (0, w * 1), "
            "back_prop=False)[1]"
        ),
        Program(
            "shape_invariants",
            """
            body = lambda i, x: (i + 1, tf.reshape(tf.identity([x, x * 2]), [-1]))
            result = tf.while_loop(lambda i, x: i < 2, body, (0, tf.constant([1.0])), ([], [None]))
            """,
        ),
    ],
    "tf.constant": [
        Program(
            "shape",
            "result = tf.constant(2.5, shape=[2, 3]), tf.constant([1, 2, 3, 4], 'int8', [1, 4])",
        ),
    ],
    "tf.Variable.assign": [
        Program(
            "read_value=False",
            """
            v = tf.Variable(1.0)
            result = v.assign(2.5, read_value=False), v.assign_add(1.0, read_value=False), v
            """,
        ),
        in_graph(
            "read_value=False",
            "v = tf.Variable(1.0)\nop = v.assign_sub(0.25, read_value=False)",
            "result = session.run(op), session.run(v)",
        ),
    ],
    "tf.train.Optimizer.compute_gradients": [
        Program(
            "grad_loss",
            """
            w, optimizer = tf.Variable([1.0, 2.0]), tf.compat.v1.train.GradientDescentOptimizer(1.0)
            weights = tf.constant([3.0, -0.5])
            result = optimizer.compute_gradients(lambda: w * w, [w], grad_loss=weights)[0][0]
            """,
        ),
    ],
    "tf.train.Optimizer.minimize": [
        Program(
            "var_list and grad_loss",
            """
            w, v = tf.Variable([1.0, 2.0]), tf.Variable(3.0)
            optimizer = tf.compat.v1.train.GradientDescentOptimizer(0.1)
            optimizer.minimize(lambda: w * v, var_list=[w], grad_loss=tf.constant([3.0, -0.5]))
            result = w, v
            """,
        ),
    ],
}
