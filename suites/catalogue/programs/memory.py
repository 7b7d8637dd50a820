"""Programs of weights and gradients in unusual dtypes, sizes and places in memory."""

from suites.catalogue.programs.program import Program
from suites.catalogue.record import Change

_ROUNDED_ONCE = Change(
    "2.16",
    "value",
    "SGD rounds a half-precision step once. In the elements that do not fill a SIMD vector, it "
    "used to round more often.",
)

PROGRAMS = {
    "torch.optim.SGD": [
        Program(
            "compiled, weights side by side that share a gradient",
            """
            def after(order, dtype):
                memory = np.arange(23 * 24, dtype=dtype).reshape(23, 24)
                rows = np.random.RandomState(0).permutation(23)
                weights = [shared(memory[k].reshape(2, 3, 4, order=order)) for k in rows]
                groups = [dict(params=weights[:9]), dict(params=weights[9:], lr=0.25)]
                gradient = np.arange(24, dtype=dtype).reshape(2, 3, 4, order=order)
                gradient.flags.writeable = False
                optimizer = torch.optim.SGD(groups, 0.5, momentum=0.5)
                for _ in range(2):
                    step(optimizer, *[gradient] * 23)
                return memory
            with only_compiled():
                result = after("C", "float32"), after("F", "float64")
            """,
        ),
        Program(
            "gradients of another shape that have as many elements",
            """
            def after(shape):
                step(torch.optim.SGD([parameter(np.zeros((2, 3, 4)))]), np.ones(shape, "float32"))
            result = [fails(after, x) for x in ((2, 4, 3), (2, 3, 4, 1), (2, 12), (2, 3, 4))]
            """,
        ),
        Program(
            "a gradient in the memory of a weight",
            """
            def after(reader, read, start):
                memory = np.arange(1, 81, dtype="float32").reshape(10, 8)
                order = [3, 7, 0, 8, 5, 1, 6, 2, 4]
                weights = [shared(memory[k]) for k in order]
                gradients = [np.ones(8, "float32") for _ in weights]
                gradients[reader] = memory.reshape(-1)[8 * order[read] + start :][:8]
                step(torch.optim.SGD(weights, 0.5), *gradients)
                return memory[order[reader]]
            places = [(i, k, start) for i in range(9) for k in range(9) for start in (0, 7)]
            result = np.array([after(*place) for place in places])
            """,
        ),
        Program(
            "a gradient that ends in the memory of a weight",
            """
            memory = np.arange(1, 13, dtype="float32")
            first, second = shared(memory[8:]), parameter([0.0] * 4)
            step(torch.optim.SGD([first, second], 0.5), np.ones(4, "float32"), memory[5:9])
            result = first, second
            """,
        ),
        Program(
            "weights that interleave, or repeat an element",
            """
            def after(*views):
                memory = np.arange(24, dtype="float32")
                weights = [shared(view(memory)) for view in views]
                optimizer = torch.optim.SGD(weights, 0.5, momentum=0.5)
                for k in (1, 2):
                    step(optimizer, *(np.array(w) + k for w in weights))
                return memory
            strided = lambda shape, strides: lambda x: np.ndarray(shape, x.dtype, x, 0, strides)
            result = (
                after(lambda x: x[::2], lambda x: x[1::2]),
                after(strided((3, 2), (8, 12))),
                after(strided((2, 3), (4, 16)), lambda x: x[2:4]),
                outcome(after, strided((3, 2), (4, 0))),
            )
            """,
        ),
        Program(
            "gradients among the columns of a matrix whose columns are weights",
            """
            def after(row, column, width):
                memory = np.arange(1, 64, dtype="float32")
                block = lambda at: memory[at : at + 36].reshape(3, 12)[:, :width]
                weights = [shared(block(at)) for at in (0, 3, 6)]
                gradients = [block(0) * 2, block(3) * 2, block(12 * row + column)]
                step(torch.optim.SGD(weights, 0.5), *gradients)
                return block(6).sum()
            places = [(row, k, width) for row in (0, 1) for k in range(12) for width in (1, 3)]
            result = np.array([after(*place) for place in places])
            """,
        ),
        Program(
            "subnormal momentum that still matters",
            """
            def after(weight, gradients):
                w = parameter([weight])
                optimizer = torch.optim.SGD([w], 1.0, momentum=0.5)
                for gradient in gradients:
                    step(optimizer, [gradient])
                return floats(optimizer.state[w]["momentum_buffer"]) * 2.0**130
            result = after(1.0, [2.0**-130] * 3), after(0.0, [2.0**-130, 0, 0])
            """,
        ),
        Program(
            "a deep copy of a weight",
            """
            import copy
            w = parameter([1.0, 2.0])
            twin = copy.deepcopy(w)
            step(torch.optim.SGD([twin], 0.5), [1.0, 2.0])
            result = w, twin
            """,
        ),
        Program(
            "a weight in a subclass of NumPy's array",
            """
            memory = np.ones(2, "float32")
            step(torch.optim.SGD([shared(memory.view(np.memmap))], 0.5), [1.0, 2.0])
            result = memory
            """,
        ),
        Program(
            "several dtypes in one group",
            """
            def after(*dtypes):
                weights = [parameter([1.0, 2.0], dtype=dtype) for dtype in dtypes]
                optimizer = torch.optim.SGD(weights, 0.5, momentum=0.5)
                for _ in range(3):
                    step(optimizer, *(np.array([1, -2], dtype) for dtype in dtypes))
                return weights
            result = after("float32", "float64"), after("float32", "float16", "float64", "float32")
            """,
        ),
        Program(
            "bfloat16 is rounded to the nearest, and at a tie to even",
            """
            # Its numbers near 1 are 2⁻⁷ apart.
            w = parameter([1, 1 + 2**-7, 1, 1 + 2**-7, 1, 1], dtype="bfloat16")
            halves = np.array([1, 1, 1 + 2**-7, 1 - 2**-8, 2**-15, np.nan])
            step(torch.optim.SGD([w], 1.0), list(map(float, -halves * 2**-8)))
            result = floats(w)
            """,
        ),
        Program(
            "half precision is rounded once",
            """
            result, random = [], np.random.RandomState(0)
            for dtype in ("bfloat16", "float16"):
                w = parameter(random.randint(128, 256, 8) / 128, dtype=dtype)
                step(torch.optim.SGD([w], 249 / 256), (random.randint(128, 256, 8) / 128).tolist())
                result.append(floats(w))
            """,
            change=_ROUNDED_ONCE,
        ),
    ],
    "tf.train.GradientDescentOptimizer": [
        Program(
            "two threads, each with a large variable",
            """
            import threading
            ones = tf.constant(np.ones(200_000, "float32"))
            def steps(w):
                optimizer = tf.compat.v1.train.GradientDescentOptimizer(1.0)
                for _ in range(100):
                    optimizer.apply_gradients([(ones, w)])
            weights = [tf.Variable(ones * k) for k in (1, 2)]
            threads = [threading.Thread(target=steps, args=[w]) for w in weights]
            [thread.start() for thread in threads]
            [thread.join() for thread in threads]
            result = [(int(np.min(w)), int(np.max(w))) for w in weights]
            """,
        )
    ],
    "keras.optimizers.SGD": [
        Program(
            "the norm of a large gradient",
            """
            w, gradient = parameter(np.zeros(200_003)), np.arange(200_003, dtype="float32") % 7
            keras.optimizers.SGD(1.0, clipnorm=2.0).apply([tf.constant(gradient)], [w])
            result = np.array(w)[:7]
            """,
        )
    ],
}
