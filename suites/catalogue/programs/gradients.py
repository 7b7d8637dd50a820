"""Programs of ``compute_gradients`` and ``minimize``."""

from dataclasses import replace
from textwrap import dedent

from suites.catalogue.programs import derivatives
from suites.catalogue.programs.program import NO_GRAPH_PASSES, Program, in_graph
from suites.catalogue.record import Known

_WRONG_SIGN = Known(
    "value",
    "In a graph, Grappler's arithmetic optimizer gives the gradient of max(3 − (−w)) the wrong "
    "sign.",
    NO_GRAPH_PASSES,
)


_MINIMIZE = [
    in_graph(
        "hyperparameters that are fed",
        """
        w, beta = tf.Variable(1.0), tf.compat.v1.placeholder("float32", [])
        step = tf.compat.v1.train.MomentumOptimizer(beta / 4, beta).minimize(w * w * w)
        """,
        "result = [session.run(step, {beta: x}) for x in (0.5, 0.25)], session.run(w)",
    ),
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
    in_graph(
        "two variables of one array",
        """
        z = np.ones(1, "float32")
        a, b = tf.Variable(z), tf.Variable(z)
        step = tf.compat.v1.train.GradientDescentOptimizer(0.1).minimize(tf.reduce_sum(a + 2 * b))
        """,
        "step.run()\nresult = session.run([a, b])",
    ),
    in_graph(
        "the initializer again",
        "w = tf.Variable(1.0)\nstep = tf.compat.v1.train.AdamOptimizer(0.1).minimize(w * w * w)",
        "result = [session.run(x) for x in (step, step, w, initializer, w, step, w)]",
    ),
]

_GRADIENT_OF = "optimizer = tf.compat.v1.train.GradientDescentOptimizer(1.0)\n" + (
    "w, slope = tf.Variable(3.0), lambda f: optimizer.compute_gradients(f, [w])[0][0]\n"
)
_ROUNDS = "tf.while_loop(lambda i, a: i < 2, lambda i, a: (i + 1, 2 * slope({})), (0, 1.0))"
_DIVISION, _ASSIGNMENT = "tf.cast(tf.constant(1) // n, 'float32')", "c.assign_add(1.0) * 2"
_USES = {
    "a term": "w + {}",
    "a factor": "w * ({})",
    "a baseline": "(w - tf.stop_gradient({})) * 3",
    "a numerator": "(w + {}) / 2",
    "a denominator": "w / ({})",
    "a side of where": "tf.where(w > 0, w, {})",
    "the start of a loop": "tf.while_loop(lambda i, x: i < 2, lambda i, x: (i + 1, x * 3), "
    "(0, w + {}))[1]",
}


def _pruned(use: str, value: str, refused: str | None = None) -> Program:
    """A graph computes a value of the loss only if the gradient needs it."""
    build = f"""
        c, n = tf.Variable(0.0), tf.compat.v1.placeholder("int32", [])
        gradient = slope({_USES[use].format(value)})
    """
    name = f"{'a division by 0' if '//' in value else 'an assignment'} as {use} of the loss"
    run = "result = session.run(gradient, {n: 0}), session.run(c)"
    return replace(in_graph(name, _GRADIENT_OF + dedent(build), run), refused=refused)


_GRADIENTS = [
    *(_pruned(use, _ASSIGNMENT) for use in ("a factor", "a numerator", "a baseline")),
    *(
        _pruned(use, _DIVISION, "zero" if use in ("a factor", "a denominator") else None)
        for use in _USES
    ),
    in_graph(
        "zeros go back through a loop's unused result",
        _GRADIENT_OF + "body = lambda i, x, y: (i + 1, x * 2, tf.math.log(w - 3))\n"
        "gradient = slope(tf.while_loop(lambda i, x, y: i < 2, body, (0, w, w))[1])",
        "result = session.run(gradient)",
    ),
    Program(
        "a gradient in each round", _GRADIENT_OF + "result = " + _ROUNDS.format("lambda: w * a")
    ),
    in_graph(
        "a gradient in each round",
        _GRADIENT_OF + "loop = " + _ROUNDS.format("w * w * a"),
        "result = session.run(loop)",
    ),
    Program(
        "a gradient of a gradient",
        _GRADIENT_OF + "result = slope(lambda: slope(lambda: tf.tanh(w / 4) * w**3.0) * w)",
    ),
    in_graph(
        "a gradient of a gradient",
        _GRADIENT_OF + "a = 2 * slope(w * (2 * slope(w * 1.0))), slope(slope(tf.sqrt(w)) * w)",
        "result = session.run(a)",
    ),
    replace(
        in_graph(
            "two negations under a maximum",
            """
            w, optimizer = tf.Variable([3.0, 1.0]), tf.compat.v1.train.GradientDescentOptimizer(1.0)
            [(gradient, _)] = optimizer.compute_gradients(tf.reduce_sum(tf.reduce_max(3.0 - (-w))))
            """,
            "result = session.run(gradient)",
        ),
        known=_WRONG_SIGN,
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


PROGRAMS = {
    "tf.train.Optimizer.minimize": _MINIMIZE,
    "tf.train.Optimizer.compute_gradients": [*_GRADIENTS, *derivatives.PROGRAMS],
}
