"""Programs at the borders of what TensorFlow's control flow takes."""

from suites.catalogue.programs.program import Program, in_graph

_STRUCTURES = """
from collections import namedtuple
Point, Other = namedtuple("Point", "x y"), namedtuple("Other", "a b")
start = tf.constant(0), Point(tf.constant(1), tf.constant(2))
loop = lambda kind: tf.while_loop(lambda i, p: i < 2, lambda i, p: (i + 1, kind(p[1], p[0])), start)
"""

PROGRAMS = {
    "tf.cond": [
        in_graph(
            "Python's numbers in one branch, and shapes that differ",
            """
            p, wide = tf.compat.v1.placeholder("bool", []), tf.constant(2.0)
            ys = [
                tf.cond(p, lambda: (1.0, wide), lambda: (wide, wide)),
                tf.cond(p, lambda: tf.constant([1, 2]), lambda: tf.constant([3])),
                tf.compat.v1.cond(p, lambda: wide, lambda: wide),
            ]
            """,
            "result = [session.run(ys, {p: x}) for x in (True, False)]",
        ),
        Program(
            "TensorFlow 1's lone value, of several",
            "result = tf.compat.v1.cond(tf.constant(True), lambda: [1, 2], lambda: [3, 4])",
        ),
    ],
    "tf.case": [
        Program(
            "a lone value of two branches",
            "result = tf.case([(tf.constant(True), lambda: [1])], lambda: [2])",
        )
    ],
    "tf.switch_case": [
        Program(
            "what is no list of branches",
            """
            one = lambda: 1
            wrong = [one, (1, one)], [(0, one, one)], [[0, one]], [("a", one)]
            result = [fails(tf.switch_case, tf.constant(0), x) for x in wrong]
            """,
        )
    ],
    "tf.while_loop": [
        in_graph(
            "named tuples",
            _STRUCTURES,
            "result = session.run([loop(Point), loop(lambda *pair: pair)])",
        ),
        Program("named tuples of two kinds", _STRUCTURES + "result = fails(loop, Other)"),
        in_graph(
            "a shape that breaks its invariant",
            "body = lambda i, x: (i + 1, tf.reshape(x, [1, 2]))\n"
            "loop = lambda: tf.while_loop(lambda i, x: i < 1, body, (0, tf.constant([1, 2])), "
            "([], [None]))",
            "result = fails(lambda: session.run(loop()))",
        ),
    ],
    "tf.vectorized_map": [
        Program(
            "a length of 1 beside 2",
            "result = tf.vectorized_map(lambda x: x[0] + x[1], (np.int32([1, 2]), np.int32([5])))",
        )
    ],
    "tf.raw_ops.Switch": [
        in_graph(
            "a predicate that is dead",
            """
            p, switch = tf.compat.v1.placeholder("bool", []), tf.raw_ops.Switch
            other, inner = switch(data=p, pred=p)
            taken = switch(data=tf.constant(2.0), pred=inner)[1]
            y = tf.raw_ops.Merge(inputs=[taken, tf.cast(other, "float32")])
            """,
            "result = [session.run(y, {p: x}) for x in (True, False)]",
        ),
        Program(
            "a predicate that is a variable",
            """
            sides = tf.raw_ops.Switch(data=tf.constant(3, "int32"), pred=tf.Variable(True))
            result = int(sides[1])
            """,
        ),
        in_graph(
            "a predicate that is no boolean",
            "x = tf.compat.v1.placeholder('float32', [])",
            "result = fails(lambda: tf.raw_ops.Switch(data=x, pred=x))",
        ),
    ],
    "tf.raw_ops.Merge": [
        in_graph(
            "one input",
            "x = tf.compat.v1.placeholder('int8', [])\ny = tf.raw_ops.Merge(inputs=[x])",
            "result = session.run(y, {x: 3})",
        )
    ],
    "tf.foldl": [
        Program(
            "a Python number that the body returns",
            "result = tf.foldl(lambda a, x: 2, np.float32([1, 2]), np.float32(0))",
        )
    ],
}
