"""Programs that only one side accepts, by design. The docs describe each."""

from dataclasses import replace

from suites.catalogue.programs.program import Program, in_graph, in_old_style, rewritten
from suites.catalogue.record import Known, departure


def _refused(program: Program, text: str, why: Known) -> Program:
    return replace(program, refused=text, known=why)


_STEERED = departure(
    "Outside a graph, control flow on a variable's value runs at once, and so a session cannot run "
    "it again. impl says so, where TensorFlow 1 has built a graph."
)


def _steered(name: str, flow: str) -> Program:
    source = f"""
        v, u, n = tf.Variable(1.0), tf.Variable(2.0), tf.Variable(2)
        y = {flow}
        run(v1.global_variables_initializer())
        result = run(y)
    """
    return _refused(in_old_style(name, source), "again", _STEERED)


_TOO_LONG = departure(
    "Outside a graph, impl keeps the ops that a tensor came from only up to a depth of 64, or for "
    "16 MB of constants. It refuses to run a tensor again that is past both."
)


def _chain(depth: int, megabytes: float) -> Program:
    """Its last op has two inputs, of which one is new."""
    source = f"""
        w = tf.Variable(1.0)
        y = tf.reduce_max(w * 1.0 * np.ones(int({megabytes} * 2**18), "float32"))
        for _ in range({depth} - 4):
            y = y * 1.0
        y = y + w * 1.0
        run(v1.global_variables_initializer())
        result = run(y)
    """
    return in_old_style(f"a tensor of {depth} ops and {megabytes} MB", source)


_NUMBER_FOLLOWS = (
    "TensorFlow makes a Python number float32, and fails when it meets float64. In impl, a "
    "branch's or a loop's number takes the dtype of what it meets."
)


def _number_follows(program: Program) -> Program:
    """The program has a ``0.5``."""
    typed = rewritten("TensorFlow with that number in float64", "0.5", "np.float64(0.5)")
    return replace(program, known=departure(_NUMBER_FOLLOWS, typed))


_TENSORFLOW = {
    "tf.gather": [
        Program(
            "another axis",
            "result = tf.gather(tf.constant([[1, 2]]), [1], axis=1)",
            "axis",
            departure("impl's gather takes only the axis 0."),
        )
    ],
    "tf.constant": [
        _refused(
            in_graph(
                "a fraction fed to an unsigned placeholder",
                "x = tf.compat.v1.placeholder('uint8', [])",
                "result = session.run(x + tf.constant(1, 'uint8'), {x: np.float32(2.5)})",
            ),
            "float32",
            departure(
                "TensorFlow cuts off a fraction that is fed for an integer. impl refuses it."
            ),
        ),
        Program(
            "an integer that is too large for its tensor",
            "result = tf.constant(1) + 2**40",
            "large",
            departure(
                "Beside an int32 tensor, TensorFlow cuts an integer of 64 bits down in silence. "
                "impl refuses it."
            ),
        ),
        _chain(64, 16.5),
        _chain(99, 15.5),
        _refused(_chain(65, 16.5), "again", _TOO_LONG),
    ],
    "tf.cond": [
        _steered("a variable that chooses a variable", "tf.cond(v > 0, lambda: u, lambda: v)"),
        _steered(
            "a variable that chooses a tensor", "tf.cond(v > 0, lambda: u * 2, lambda: v * 2)"
        ),
        _number_follows(
            in_graph(
                "a Python number beside float64",
                """
                p, x = tf.compat.v1.placeholder("bool", []), tf.constant(2.0, "float64")
                y = tf.cond(p, lambda: (0.5, x), lambda: (x, x))
                """,
                "result = session.run(y, {p: True})",
            )
        ),
    ],
    "tf.while_loop": [
        _steered(
            "a variable in its condition", "tf.while_loop(lambda i: i < n, lambda i: [i + 1], [0])"
        ),
        _number_follows(
            in_old_style(
                "a Python number beside fed float64",
                """
                x, holds = v1.placeholder("float64", []), lambda i, a, x: i < 2
                y = tf.while_loop(holds, lambda i, a, x: (i + 1, a + x, x), (0, 0.5, x))
                result = run(y, {x: 0.1})
                """,
            )
        ),
    ],
    "tf.scan": [
        Program(
            "a counter that is added to a float",
            """
            body = lambda a, x: (a[0] + 1, a[1] * x + (a[0]))
            result = tf.scan(body, np.float32([0.5, 0.3]), (np.int32(1), np.float32(2)))
            """,
            known=departure(
                "TensorFlow refuses to add an integer tensor to a float. For the NumPy arrays that "
                "a loop is given, impl adds them, and keeps the float's dtype.",
                rewritten("TensorFlow with a cast", "(a[0]))", "tf.cast(a[0], 'float32'))"),
            ),
        ),
        _number_follows(
            Program(
                "a Python number beside float64",
                "result = tf.scan(lambda a, x: a + x, tf.constant([0.1, 3], 'float64'), 0.5)",
            )
        ),
    ],
    "tf.Variable.assign": [
        _refused(
            in_graph(
                "an assignment in a loss, which no gradient reads",
                """
                w, count = tf.Variable(3.0), tf.Variable(0.0, False)
                optimizer = tf.compat.v1.train.GradientDescentOptimizer(0.5)
                step = optimizer.minimize(w * w + count.assign_add(1.0))
                """,
                "result = session.run(step), session.run(w)",
            ),
            "assignment",
            departure(
                "TensorFlow drops most assignments in a loss that no gradient reads, and runs some "
                "that are in a branch. impl refuses them, unless the loss is fetched too."
            ),
        ),
        _refused(
            in_old_style(
                "an assignment that is no longer the last",
                """
                v = tf.Variable(1.0)
                run(v1.global_variables_initializer())
                first, second = v.assign_add(1.0), v.assign_add(2.0)
                result = run(first)
                """,
            ),
            "assignment",
            departure(
                "Outside a graph, an assignment takes effect as it is made. Once the variable has "
                "changed again, impl refuses to run that assignment in a session."
            ),
        ),
        _refused(
            in_graph(
                "a session after another has initialized",
                "v = tf.Variable(1.0)",
                "tf.compat.v1.Session().run([initializer, tf.constant(0)])\n"
                "result = session.run(v)",
            ),
            "session",
            departure(
                "A graph's sessions share its variables in impl, so a session is refused once "
                "another has run the initializer."
            ),
        ),
    ],
}

_OVERLAP = departure(
    "torch steps an element twice if it is in two places among the parameters. impl refuses them."
)
_VIEWS = """
memory = np.arange(24, dtype="float32")
weights = [shared(view) for view in {views}]
step(torch.optim.SGD(weights, 0.5), *(np.ones(tuple(w.shape), "float32") for w in weights))
result = len(weights)
"""
_OVERLAPS = {
    "weights that overlap": ("(memory[:9], memory[8:])", "overlap"),
    "rows that overlap": ("[np.ndarray((2, 3), 'float32', memory, 0, (16, 8))]", "itself"),
    "matrices that overlap": (
        "[np.ndarray((2, 2, 3), 'float32', memory, 0, (24, 16, 4))]",
        "itself",
    ),
}

_OTHERS = {
    "torch.optim.SGD": [
        *(
            Program(name, _VIEWS.format(views=views), text, _OVERLAP)
            for name, (views, text) in _OVERLAPS.items()
        ),
        Program(
            "a weight that is read-only",
            """
            memory = np.ones(2, "float32")
            memory.flags.writeable = False
            step(torch.optim.SGD([shared(memory)], 0.5), np.ones(2, "float32"))
            result = memory
            """,
            "read-only",
            departure("torch writes to the memory of a read-only array. impl refuses it."),
        ),
        Program(
            "a parameter of integers",
            "result = len(torch.optim.SGD([parameter([1], dtype='int32')]).param_groups)",
            "int32",
            departure(
                "torch takes a parameter of integers, such as a frozen one. impl refuses it."
            ),
        ),
    ],
    "torch.optim.LBFGS": [
        Program(
            "half precision",
            """
            w = parameter([1.0], dtype="float16")
            descend(torch.optim.LBFGS([w], 0.25, max_iter=1), lambda x: (1.0, 2 * x))
            result = w
            """,
            "float16",
            departure(
                "impl's L-BFGS refuses half precision, which is too narrow for its curvature."
            ),
        )
    ],
    "torch.optim.Muon": [
        Program(
            "an empty matrix",
            "result = len(torch.optim.Muon([parameter(np.zeros((0, 2)))]).param_groups)",
            "shape",
            departure("torch's Muon takes a matrix with no rows. impl refuses any empty matrix."),
        )
    ],
    "keras.ops.associative_scan": [
        Program(
            "a variable beside an array",
            """
            add = lambda a, b: (a[0] + b[0], a[1] + b[1])
            result = keras.ops.associative_scan(add, (tf.Variable([1, 2]) * 1, np.int32([3, 4])))
            """,
            "arrays",
            departure("impl's associative scans take nothing that depends on a variable."),
        )
    ],
    "keras.optimizers.SGD": [
        Program(
            "a gradient too many",
            """
            w, optimizer = parameter([1.0]), keras.optimizers.SGD(0.5)
            optimizer.apply([tf.constant([1.0])] * 2, [w])
            result = w
            """,
            "grads",
            departure("Keras drops gradients that have no variable. impl refuses them."),
        )
    ],
    "paddle.optimizer.Adam": [
        Program(
            "a half-precision parameter",
            """
            weights = [parameter([1.0]), parameter([1.0], "b", "float16")]
            result = paddle.optimizer.Adam(parameters=weights).get_lr()
            """,
            "half-precision",
            departure(
                "Paddle's Adam keeps the moments of a half-precision parameter in float32, and has "
                "no such kernel on a CPU. impl refuses the parameter at once."
            ),
        )
    ],
    "paddle.fluid.optimizer.SGD": [
        Program(
            "a name for a layer's weight",
            """
            with fluid.dygraph.guard():
                result = len(fluid.dygraph.Linear(1, 1, param_attr="kernel").parameters())
            """,
            "param_attr",
            departure("impl's Linear has no param_attr. Its weights are set with set_value."),
        ),
        Program(
            "no_grad_set, in the imperative mode",
            """
            with fluid.dygraph.guard():
                layer = fluid.dygraph.Linear(1, 1)
                loss = fluid.layers.reduce_sum(layer.weight)
                loss.backward()
                optimizer = fluid.optimizer.SGD(0.5, layer.parameters())
                optimizer.minimize(loss, no_grad_set={layer.bias})
                result = True
            """,
            "parameter_list",
            departure(
                "In the imperative mode, impl trains the constructor's parameter_list, and refuses "
                "another choice in minimize."
            ),
        ),
    ],
}

PROGRAMS = _TENSORFLOW | _OTHERS
