"""Programs of the layers and variables that fluid's optimizers work on."""

from textwrap import dedent, indent

from suites.catalogue.programs.program import Program

_NAMES = "layers, dygraph, ones = fluid.layers, fluid.dygraph, fluid.initializer.Constant(1.0)\n"


def _imperative(name: str, source: str) -> Program:
    return Program(name, f"{_NAMES}with dygraph.guard():{indent(dedent(source), '    ')}")


def _in_program(name: str, build: str, run: str) -> Program:
    """``run`` has ``fetch(variables, **feed)``, which runs the main program."""
    lines = [
        "main, startup = fluid.Program(), fluid.Program()",
        "executor = fluid.Executor(fluid.CPUPlace())",
        "fetch = lambda variables, **feed: executor.run(main, feed, variables)",
        f"with fluid.program_guard(main, startup):{indent(dedent(build), '    ')}",
        dedent(run),
    ]
    return Program(name, _NAMES + "\n".join(lines))


_SGD = [
    _imperative(
        "the range of Xavier's initializer",
        """
        def extremes(shape, count):
            draws = [layers.create_parameter(shape, "float32").numpy() for _ in range(count)]
            return np.min(draws), np.max(draws)
        # By the rule, each shape's bound is a whole number of 32nds, and 2,000 draws come near it.
        shapes = {(48,): 50, (24, 72): 2, (8, 16, 2, 2): 5, (3, 3): 250}
        result = [np.round(np.array(extremes(list(x), n)) * 32) for x, n in shapes.items()]
        """,
    ),
    _imperative(
        "a layer, and what it counts as its parameters",
        """
        class Scaled(dygraph.Layer):
            def __init__(self):
                super().__init__()
                self.linear = dygraph.Linear(2, 3, bias_attr=False, act="softmax")
                self.scale = dygraph.to_variable(np.float32([2]))
        model = Scaled()
        model.linear.weight.set_value(np.float32([[1, 2, 3], [-1, 0.5, 4]]))
        x = dygraph.to_variable(np.float32([[[1, 2], [0, -1]]]))
        result = len(model.parameters()), model.linear(x).numpy(), layers.softmax(x).numpy()
        """,
    ),
    _imperative(
        "gradients that are cleared, and what minimize gives",
        """
        w, b = (layers.create_parameter([2], "float32", default_initializer=ones) for _ in "ab")
        rate = dygraph.ExponentialDecay(0.5, 1, 0.5, begin=1)
        optimizer = fluid.optimizer.Momentum(rate, 0.5, [w, b])
        first = np.float32(optimizer.current_step_lr())
        loss = layers.reduce_sum(w * w)
        loss.backward()
        _, pairs = optimizer.minimize(loss)
        given = [(x.numpy(), gradient.numpy()) for x, gradient in pairs]
        optimizer.clear_gradients()
        optimizer.minimize(loss)
        result = first, given, w.gradient(), w.numpy(), b.numpy()
        """,
    ),
    _imperative(
        "assignments, and integers beside numbers",
        """
        x, n = (dygraph.to_variable(np.array([7, -7], dtype)) for dtype in ("float32", "int32"))
        counter = layers.create_global_var([2], 1.0, "float32")
        layers.assign(x, counter)
        result = (
            counter.numpy(),
            counter.stop_gradient,
            (x + 0.1).numpy(),
            (n * 2.0).numpy(),
            fails(lambda: n * 0.5),
            layers.assign(x).numpy(),
        )
        """,
    ),
    _in_program(
        "the parameters that minimize leaves alone",
        """
        weights = [
            layers.create_parameter([1], "float32", name, default_initializer=ones)
            for name in "abcd"
        ]
        a, b, c, d = weights
        c.trainable = False
        other = layers.create_global_var([1], 3.0, "float32", True)
        loss = layers.reduce_sum(a * b * c * other)
        fluid.optimizer.SGD(0.25).minimize(loss, no_grad_set={"b"})
        """,
        """
        too_soon = fails(fetch, weights)
        executor.run(startup)
        result = too_soon, fetch([*weights, other]), len(main.all_parameters())
        """,
    ),
    _in_program(
        "a parameter that the loss does not use",
        """
        a, b = (layers.create_parameter([1], "float32", default_initializer=ones) for _ in "ab")
        _, pairs = fluid.optimizer.SGD(0.25).minimize(layers.reduce_sum(a), parameter_list=[a, b])
        """,
        "result = len(pairs)",
    ),
    _in_program(
        "counters and comparisons",
        """
        x = fluid.data("x", [1], "float32")
        total = layers.create_global_var([1], 1.0, "float32", True)
        apart = layers.increment(total, 4.0, in_place=False)
        layers.increment(total)
        flag = layers.fill_constant([1], "bool", False)
        layers.less_than(x, total, cond=flag)
        counter = layers.autoincreased_step_counter()
        """,
        """
        executor.run(startup)
        wanted = [total, apart.name, flag, counter]
        result = [fetch(wanted, x=np.float32([2.5])) for _ in "ab"], len(main.all_parameters())
        result += (fails(fluid.program_guard(main, 1).__enter__),)
        """,
    ),
]

_SWITCH = [
    _in_program(
        "a feed of any length",
        """
        y = fluid.data("x", [-1, 2], "float32") * 2
        """,
        "result = fetch([y], x=np.ones((3, 2), 'float32'))",
    ),
    _in_program(
        "a case after the end",
        """
        w = layers.create_parameter([1], "float32", default_initializer=ones)
        x = fluid.data("x", [1], "float32")
        with layers.Switch() as switch:
            with switch.case(x > 0):
                layers.assign(w * 3, w)
        result = fails(switch.case, x > 1)
        """,
        "",
    ),
]

PROGRAMS = {
    "paddle.fluid.optimizer.SGD": _SGD,
    "paddle.fluid.layers.Switch": _SWITCH,
    "paddle.fluid.dygraph.PiecewiseDecay": [
        _imperative(
            "the counts of boundaries and values",
            """
            def rates(a, b):
                return stepped(dygraph.PiecewiseDecay([1, 2][:a], [0.5, 0.2, 0.1][:b], 0), range(2))
            result = [outcome(rates, a, b) for a in range(3) for b in range(1, 4)]
            """,
        )
    ],
}
