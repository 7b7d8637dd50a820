"""Programs of torch's and Paddle's control flow, and of fluid."""

from suites.catalogue.programs.program import NO_GRAPH_PASSES, Program
from suites.catalogue.record import Known

_WRITES_IN_PLACE = Known(
    "value",
    "In a static graph, Paddle's in-place pass lets an op write over the result of a cond or a "
    "loop, though that result is a tensor which is read again. Setting "
    "FLAGS_pir_apply_inplace_pass=0 turns it off.",
    NO_GRAPH_PASSES,
)


_FLUID_START = """
main, startup, layers = fluid.Program(), fluid.Program(), fluid.layers
executor = fluid.Executor(fluid.CPUPlace())
with fluid.program_guard(main, startup):
    ones = fluid.initializer.Constant(1.0)
    w = layers.create_parameter([1], "float32", default_initializer=ones)
    loss = layers.reduce_sum(w * w)
"""


_READ_AGAIN = """
x = tensor([1.0, 2.0], "float32")
result = paddle.static.nn.cond(tensor(True, "bool"), lambda: x, lambda: x) * -2.0 + x
"""


PROGRAMS = {
    "paddle.static.nn.while_loop": [
        Program(
            "a dict in another order",
            """
            state = dict(w=tensor([1], "int32"), b=tensor([2], "int32"))
            body = lambda i, s: [i + 1, dict(b=s["b"] + 10, w=s["w"] + 20)]
            start = [tensor(0, "int64"), state]
            last = paddle.static.nn.while_loop(lambda i, s: i < 1, body, start)
            result = last[1]["w"]
            """,
        )
    ],
    "paddle.static.nn.cond": [
        Program("a result that is read again", _READ_AGAIN, known=_WRITES_IN_PLACE)
    ],
    "torch.map": [
        Program(
            "booleans, and NumPy's scalars",
            """
            yes, n = tensor([[True, False]], "bool"), tensor([[1, 2]], "int8")
            one = tensor(1, "int8")
            result = torch.map(lambda x: (x[0] + one, x[0] * True, x[1] * 2, x[0] * 2), (yes, n))
            """,
        ),
        Program(
            "torch's promotion",
            """
            x, half = tensor([[1, -7], [100, 3]], "int8"), tensor(0.5, "float64")
            wide, floats = tensor(2, "int64"), tensor([0.1, 3], "float32")
            body = lambda n: (n / 2, n * 0.1, n * wide, n + floats, floats * half, n * half, n // 2)
            result = torch.map(body, x)
            """,
        ),
        Program(
            "a number beside float16",
            """
            x, wide = tensor([[3, 7, 11]], "float16"), tensor([0, 0, 0], "float32")
            result = torch.map(lambda x: (100 / x + wide, x * 0.1 + wide, x / 0.3 + wide), x)
            """,
        ),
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
    "paddle.fluid.layers.Switch": [
        Program(
            "cond in a program",
            _FLUID_START
            + """\
    x, r = fluid.data("x", [1], "float32"), layers.create_global_var([1], 0.0, "float32", True)
    def five():
        layers.assign(layers.fill_constant([1], "float32", 5.0), r)
    static.nn.cond(x > 0, five)
executor.run(startup)
result = [executor.run(main, {"x": np.array([x], "float32")}, [r]) for x in (-1, 1)]
""",
        )
    ],
    "paddle.fluid.optimizer.Momentum": [
        Program(
            "the startup program again",
            _FLUID_START
            + """\
    fluid.optimizer.Momentum(0.1, 0.9).minimize(loss)
result = [executor.run(x, fetch_list=[w]) for x in (startup, main, main, startup, main)]
""".replace("[w]", "[w.name] * (x is main)"),
        ),
    ],
    "paddle.fluid.optimizer.SGD": [
        Program(
            "minimize outside the loss's guard",
            _FLUID_START
            + """\
with fluid.program_guard(fluid.Program(), fluid.Program()):
    fluid.optimizer.SGD(0.1).minimize(loss, startup)
executor.run(startup)
result = executor.run(main, fetch_list=[w])
""",
        ),
        Program(
            "a run in another thread under a guard",
            _FLUID_START
            + """\
    import threading
    fluid.optimizer.SGD(0.1).minimize(loss)
    executor.run(startup)
    thread = threading.Thread(target=executor.run)
    thread.start()
    thread.join()
result = executor.run(main, fetch_list=[w])
""",
        ),
    ],
}
