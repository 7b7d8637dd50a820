"""Programs at the borders of what TensorFlow's ops and control flow take."""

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

_STRUCTURES = """
from collections import namedtuple
Point, Other = namedtuple("Point", "x y"), namedtuple("Other", "a b")
start = tf.constant(0), Point(tf.constant(1), tf.constant(2))
loop = lambda kind: tf.while_loop(lambda i, p: i < 2, lambda i, p: (i + 1, kind(p[1], p[0])), start)
"""

PROGRAMS = {
    "tf.constant": _CONSTANT,
    "tf.gather": _GATHER,
    "tf.Variable.assign": _ASSIGN,
    "tf.train.Optimizer.compute_gradients": _GRADIENTS,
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
    "tf.train.MomentumOptimizer": [
        Program(
            "two threads, with use_locking",
            """
            import threading
            w, ones = tf.Variable(np.zeros(200_000, "float32")), tf.constant(np.ones(200_000, "f"))
            optimizer = tf.compat.v1.train.MomentumOptimizer(1.0, 1.0, use_locking=True)
            steps = lambda count: [optimizer.apply_gradients([(ones, w)]) for _ in range(count)]
            steps(1)
            threads = [threading.Thread(target=steps, args=[60]) for _ in "ab"]
            [thread.start() for thread in threads]
            [thread.join() for thread in threads]
            result = np.min(w), np.max(w)
            """,
        )
    ],
    "tf.train.noisy_linear_cosine_decay": [
        Program(
            "the spread of its noise",
            """
            rate = tf.compat.v1.train.noisy_linear_cosine_decay(1.0, 3, 9, 16.0, 2.0, 0.0, 0.0, 0.0)
            draws = np.array([rate() for _ in range(2000)])
            # Each bound is eight standard errors.
            result = abs(draws.std() - 1) < 0.13, abs(draws.mean() - 2 / 3) < 0.18
            """,
        )
    ],
    "tf.train.AdamOptimizer": [
        Program(
            "a learning rate that is a function, or no number",
            """
            new, w = tf.compat.v1.train.AdamOptimizer, tf.Variable(1.0)
            new(lambda: 0.25).apply_gradients([(tf.constant(2.0), w)])
            result = w, fails(lambda: new("a").apply_gradients([(tf.constant(2.0), w)]))
            """,
        )
    ],
    "tf.train.FtrlOptimizer": [
        Program(
            "an infinite weight, and a linear slot at l1",
            """
            w = tf.Variable([np.inf, 0.0], dtype="float32")
            optimizer = tf.compat.v1.train.FtrlOptimizer(0.5, l1_regularization_strength=1.0)
            optimizer.apply_gradients([(tf.constant([1.0, 1.0]), w)])
            result = w, optimizer.get_slot(w, "linear")
            """,
        )
    ],
    "tf.foldl": [
        Program(
            "a Python number that the body returns",
            "result = tf.foldl(lambda a, x: 2, np.float32([1, 2]), np.float32(0))",
        )
    ],
    "keras.ops.scan": [
        Program(
            "a body that gives no pair",
            "scan = lambda body: keras.ops.scan(body, np.float32(0), np.float32([1]))\n"
            "result = [fails(scan, body) for body in (lambda a, x: a, lambda a, x: (a, a, a))]",
        )
    ],
    "torch.map": [
        Program(
            "booleans, and NumPy's scalars",
            """
            yes, n = tensor([[True, False]], "bool"), tensor([[1, 2]], "int8")
            one = tensor(1, "int8")
            result = torch.map(lambda x: (x[0] + one, x[0] * True, x[1] * 2, x[0] * 2), (yes, n))
            """,
        )
    ],
    "torch.associative_scan": [
        Program(
            "a generic function is given one element at a time",
            """
            xs = tensor(np.arange(20).reshape(5, 2, 2) % 3, "float32")
            product = lambda a, b: (b.T @ a.T).T
            result = torch.associative_scan(product, xs, 0, combine_mode="generic")
            """,
        )
    ],
    "torch.scan": [
        Program(
            "a negative dim, and outputs of fewer axes",
            """
            xs, zero = tensor([[1, 2, 3], [4, 5, 6]], "float32"), tensor([0, 0, 0], "float32")
            body = lambda carry, x: (carry + x, carry * x)
            sums = lambda carry, x: (carry + x, carry[0] * x[0])
            result = torch.scan(body, zero, xs, dim=-2), torch.scan(sums, zero[:2], xs, dim=1)
            """,
        )
    ],
}
