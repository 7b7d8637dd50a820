"""Loops with jitted bodies: some that must run as machine code, and some that must not.

The frameworks run the same bodies plain. Each jitted body takes a second or two to compile.
"""

from suites.catalogue.programs.program import Program

PROGRAMS = {
    "tf.scan": [
        Program(
            "compiled, a nest of an array and a number",
            """
            body = fast(lambda a, x: (a[0] * 0.9 + x[0] ** 2, a[1] + x[1]))
            xs = np.float32([[1, 2], [3, 4], [5, 6]]), np.uint8([200, 100, 7])
            with only_compiled():
                result = tf.scan(body, xs, (np.float32([1, -1]), np.uint8(1)), reverse=True)
            """,
        ),
        Program(
            "compiled, one element in reverse",
            """
            body = fast(lambda a, x: a * x)
            with only_compiled():
                result = tf.scan(body, np.float32([3]), np.float32(2), reverse=True)
            """,
        ),
        Program(
            "compiled, quotients of wide integers",
            """
            body = fast(lambda a, x: (a * 3 + x) // 2 if x > 0 else a ** 2)
            with only_compiled():
                result = tf.scan(body, np.int64([5, -1, 7, 2]), np.int64(1))
            """,
        ),
        Program(
            "jitted, arithmetic that Numba does otherwise",
            """
            narrow, wide = np.int8([100, 100]), np.int64([1, 1])
            index = fast(lambda a, x: x[1][x[0] * 65536] + a)
            mixed = fast(lambda a, x: x[0] * x[0] // 3)
            halves = fast(lambda a, x: (a[0] + x[0] * 1000 / 1000, a[1] + x[1]))
            result = (
                tf.scan(index, (np.int32([65536]), np.int64([[5, 6]])), wide[0]),
                tf.scan(mixed, (narrow, wide), narrow[0]),
                tf.scan(halves, (np.float16([1, 100]), wide)),
            )
            """,
        ),
        Program(
            "jitted, a float for a state of integers",
            "result = fails(tf.scan, fast(lambda a, x: a + x / 2), np.int64([1, 2]), np.int64(0))",
        ),
        Program(
            "jitted, a row of integers divided by 0",
            "body = fast(lambda a, x: a // x[0] + x[1])\n"
            "result = tf.scan(body, (np.int64([[1, 0]]), np.int64([1])), np.int64([4, 4]))",
            "zero",
        ),
    ],
    "tf.foldl": [
        Program(
            "compiled, from Python's numbers",
            """
            body = fast(lambda a, x: (a[0] + 1, a[1] + x))
            with only_compiled():
                result = tf.foldl(body, np.float32([1, 2, 3.5]), (0, 0.5))
            """,
        ),
        Program(
            "jitted, a Python integer that grows beside a tensor",
            "body = fast(lambda a, x: (a[0] * 3_000_000_019 * 3_000_000_037 % 1009, a[1] + x))\n"
            "result = tf.foldl(body, np.float64([1, 2, 3]), (7, np.float64(0)))",
        ),
    ],
    "tf.while_loop": [
        Program(
            "compiled, a lone array and a limit",
            """
            holds, body = fast(lambda x: x[0] < 500.5), fast(lambda x: (x + 1,))
            loop = lambda limit: tf.while_loop(
                holds, body, (np.float32([0, 1]),), maximum_iterations=limit
            )
            with only_compiled():
                result = [loop(limit) for limit in (None, 1, 70, 400)]
            """,
        ),
        Program(
            "compiled, from Python's numbers",
            """
            holds = fast(lambda i, t, x: i < 90)
            body = fast(lambda i, t, x: (i + 1, t + 0.1, x + 2))
            loop = lambda start, limit: tf.while_loop(
                holds, body, (start, 0.0, np.int32(0)), maximum_iterations=limit
            )
            with only_compiled():
                result = [loop(0, limit) for limit in (None, 2, 70)]
            result += [loop(0, 0), loop(0, 1), loop(90, None)]
            """,
        ),
        Program(
            "compiled, a pair with an unsigned integer",
            """
            both, step = fast(lambda i, x: i < 3), fast(lambda i, x: (i + 1, x + 200))
            with only_compiled():
                result = tf.while_loop(both, step, (np.int32(0), np.uint8(1)))
            """,
        ),
        Program(
            "jitted, an overflow before a comparison",
            "holds = fast(lambda i, x: x * x > 0 and i < 9)\n"
            "body = fast(lambda i, x: (i + 1, x + 1))\n"
            "result = tf.while_loop(holds, body, (0, np.int8(9)))",
        ),
    ],
    "keras.ops.while_loop": [
        Program(
            "compiled, a lone value",
            """
            holds, body = fast(lambda x: x < 9), fast(lambda x: x + 2)
            with only_compiled():
                result = keras.ops.while_loop(holds, body, np.float32(0))
            """,
        )
    ],
    "keras.ops.fori_loop": [
        Program(
            "compiled, past the first burst of rounds",
            """
            with only_compiled():
                result = keras.ops.fori_loop(3, 200, fast(lambda i, x: x * 0.5 + i), 1.0)
            """,
        )
    ],
    "tf.map_fn": [
        Program(
            "compiled, rows and flags",
            """
            body, xs = fast(lambda x: (x * 2, x[0] > 2)), np.float32([[1, 2], [3, 4], [5, 6]])
            with only_compiled():
                result = tf.map_fn(body, xs, fn_output_signature=(tf.float32, tf.bool))
            """,
        )
    ],
}
