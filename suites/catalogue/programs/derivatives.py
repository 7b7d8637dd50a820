"""For each op of the graph, a program in which that op alone decides the gradient."""

from suites.catalogue.programs.program import Program

#: Each is of ``w`` and ``v``. The kinks at 0, ±1 and 6 are among their values, and so are ties.
_OPS = {
    **{
        name: f"tf.{name}(w)"
        for name in (
            *("exp", "square", "negative", "abs", "identity"),
            *("nn.relu", "nn.relu6", "nn.softmax", "nn.log_softmax"),
        )
    },
    **{name: f"tf.{name}(w, v)" for name in ("add", "subtract", "multiply", "maximum", "minimum")},
    **{
        f"{name}{label}": f"tf.{name}(w{arguments})"
        for name in ("reduce_sum", "reduce_mean", "reduce_max", "reduce_min")
        for label, arguments in (("", ""), (", by rows", ", 1"), (", kept", ", [0], True"))
    },
    "softmax, by columns": "tf.nn.softmax(w, 0)",
    "log_softmax, by columns": "tf.nn.log_softmax(w, 0)",
    # Far from 0, their gradients are differences of nearly equal terms.
    "tanh": "tf.tanh(w / 4)",
    "sigmoid": "tf.sigmoid(w / 4)",
    "sqrt": "tf.sqrt(tf.abs(v))",
    "log": "tf.math.log(tf.abs(v))",
    "divide": "tf.divide(w, v)",
    "a remainder": "w % v",
    "a floor of a quotient": "w // v * w",
    "pow": "tf.pow(tf.abs(v), w / 4)",
    "pow, of a base that is not positive": "tf.pow(w, v * 0 + 3)",
    "clip_by_value": "tf.clip_by_value(w, -1.0, 1.0)",
    "where": "tf.where(w > v, w, v)",
    "matmul": "tf.matmul(w, tf.reshape(v, [4, 2]))",
    "matmul, the first transposed": "tf.matmul(w[:, :3], v, transpose_a=True)",
    "matmul, the second transposed": "tf.matmul(w[:1], v, transpose_b=True)",
    "@": "w[:, :2] @ v",
    "a sum that broadcasts": "w[:, :1] - v[0]",
    "a product that broadcasts": "w[:, :1] * v[0]",
    "reshape": "tf.reshape(w, [-1, 2])",
    "a slice": "w[::-1, 1:4:2]",
    "a list of tensors": "tf.identity([w[0], v[1], w[0]])",
    "gather": "tf.gather(w, [[1], [1], [0]])",
    "cast": "tf.cast(tf.cast(w, 'float64') / 3, 'float32')",
    "stop_gradient": "tf.stop_gradient(w) * w",
}

# Each element of the result has a weight of its own, so that no sum can cancel an error.
_SOURCE = """
w = tf.Variable([[0.0, 1.0, -1.0, 6.0], [6.0, 0.3, -1.0, 7.5]])
v = tf.Variable([[0.5, 1.0, -2.5, 1.5], [-0.75, 2.0, -1.0, 3.0]])
op, optimizer = lambda: {op}, tf.compat.v1.train.GradientDescentOptimizer(1.0)
weights = np.resize(np.float32([1, -2, 0.5, 3, -1.5]), op().shape)
slopes = lambda f: [g for g, _ in optimizer.compute_gradients(f, [w, v])]
result = op(), slopes(lambda: op() * weights)
"""

PROGRAMS = [Program(f"through {name} alone", _SOURCE.format(op=op)) for name, op in _OPS.items()]
