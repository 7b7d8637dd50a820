"""Programs for TensorFlow 1 that ask for no graph. `impl` runs them in its default, eager mode."""

from suites.catalogue.programs.program import in_old_style

PROGRAMS = {
    "tf.Variable.assign": [
        in_old_style(
            "made before the initializer runs, and after",
            """
            v, u = tf.Variable(1.0), tf.Variable(1.0)
            early, again = v.assign_add(2.0), v1.assign(v, v * 3)
            run([v1.global_variables_initializer(), tf.constant(0)])
            late = u.assign_sub(0.25)
            result = [run(x) for x in (early, again, late, late, v, u)]
            """,
        )
    ],
    "tf.cond": [
        in_old_style(
            "an effect in one branch of a branch",
            """
            v, x = tf.Variable(1.0), v1.placeholder("float32", [])
            inner = lambda: tf.cond(x > 0, lambda: v.assign_add(x) * 0 + 1, lambda: x * 0 + 2)
            y = tf.cond(tf.constant(True), inner, lambda: x)
            run(v1.global_variables_initializer())
            result = [(run(y, {x: k}), run(v)) for k in (2.0, -2.0)]
            """,
        ),
        in_old_style(
            "effects that wait for a feed",
            """
            v, x, p = tf.Variable(1.0), v1.placeholder("float32", []), v1.placeholder("bool", [])
            def effect():
                return v.assign_add(x) * 0 + 5.0
            known = tf.cond(tf.constant(True), effect, lambda: 0.0)
            fed = tf.cond(p, lambda: (1, x), lambda: (tf.constant(2), effect()))
            run(v1.global_variables_initializer())
            feeds = {x: 2.0, p: True}, {x: 2.0, p: False}
            result = [(run(y, feed), run(v)) for y in (known, fed) for feed in feeds]
            """,
        ),
    ],
    "tf.while_loop": [
        in_old_style(
            "a condition that comes to depend on a feed",
            """
            x = v1.placeholder("float32", [])
            holds, body = lambda i, a: a < 10, lambda i, a: (i + 1, a + x)
            loops = [
                tf.while_loop(holds, body, (0, tf.constant(0.0)), maximum_iterations=limit)
                for limit in (None, 3)
            ]
            result = [run(loops, {x: step}) for step in (1.5, 20.0)]
            """,
        )
    ],
    "tf.scan": [
        in_old_style(
            "back_prop=False",
            """
            w = tf.Variable([1.0, -2.0, 3.0])
            loss = tf.scan(lambda a, x: a * x, w * 1, back_prop=False) * w
            [(gradient, _)] = v1.train.GradientDescentOptimizer(1.0).compute_gradients(loss, [w])
            run(v1.global_variables_initializer())
            result = run(gradient)
            """,
        ),
        in_old_style(
            "inputs of which one is fed",
            """
            x, known = v1.placeholder("float32", [None]), np.float32([1, 2, 3])
            sums = tf.scan(lambda a, pair: a + pair[0] * pair[1], (x, known), 0.0)
            result = run(sums, {x: [0.5, -1, 2]})
            """,
        ),
    ],
    "tf.train.Optimizer.minimize": [
        in_old_style(
            "a long loss, and a wide one",
            """
            w, unused = tf.Variable(1.0), tf.Variable(2.0)
            long = w
            for _ in range(100):
                long = long * 1.001
            wide = tf.reduce_max(w * np.ones(4_500_000, "float32")) * w
            optimizer = v1.train.GradientDescentOptimizer(0.125)
            steps = [optimizer.minimize(loss, var_list=[w, unused]) for loss in (long, wide)]
            run(v1.global_variables_initializer())
            result = [(run(step), run(w)) for step in steps]
            """,
        ),
        in_old_style(
            "a fed learning rate, and a fed loss",
            """
            w, x, rate = tf.Variable(1.0), v1.placeholder("float32"), v1.placeholder("float32", [])
            steps = (
                v1.train.GradientDescentOptimizer(rate).apply_gradients([(tf.constant(2.0), w)]),
                v1.train.AdamOptimizer(0.1).minimize(w * w * x, name="mine"),
            )
            run(v1.global_variables_initializer())
            result = [(run(step, {x: 3.0, rate: 0.25}), run(w)) for step in steps], steps[1].name
            """,
        ),
    ],
}
