"""Programs at the borders of what TensorFlow's optimizers and decay functions take."""

from suites.catalogue.programs.program import Program

PROGRAMS = {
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
}
