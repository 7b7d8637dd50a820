"""Programs that call the methods of an optimizer or a scheduler, beside its step."""

from suites.catalogue.programs.program import Program

_TORCH = {
    "torch.optim.Adam": [
        Program(
            "its state_dict, and what it refuses to load",
            """
            w, b = parameter([1.0, 2.0]), parameter([3.0])
            new = lambda *groups: torch.optim.Adam([dict(params=x) for x in groups], 0.1)
            optimizer = new([w], [b])
            step(optimizer, [1.0, -1.0], None)
            saved = optimizer.state_dict()
            others = new([w, b]), new([w, b], []), new([b], [w, parameter([0.0])])
            result = saved, [fails(x.load_state_dict, saved) for x in others]
            result += tuple(fails(optimizer.load_state_dict, x) for x in ({}, saved))
            """,
        ),
        Program(
            "a group that joins, and state that is dropped",
            """
            w, b = parameter([1.0, 2.0]), parameter([3.0])
            optimizer = torch.optim.Adam([("w", w)], 0.1)
            step(optimizer, [1.0, -1.0])
            add = optimizer.add_param_group
            wrong = [b], dict(params={b}), dict(params=[b]), dict(params=[("again", w)]), {}
            refused = [fails(add, group) for group in wrong]
            add(dict(params=[("b", b)], lr=0.5))
            step(optimizer, [2.0, 1.0], [1.0])
            dropped = optimizer.state.pop(w), optimizer.state.pop(w, "absent")
            refused.append(fails(optimizer.state.pop, w))
            step(optimizer, [-3.0, 1.0], [0.5])
            result = w, b, refused, dropped, [g["param_names"] for g in optimizer.param_groups]
            """,
        ),
        Program(
            "what is no list of parameters",
            """
            w = parameter([1.0])
            wrong = w, "w", 1, [1.0], [w, ("b", parameter([1.0]))], [dict(lr=0.1)]
            result = [fails(torch.optim.Adam, params) for params in (*wrong, iter([w]))]
            """,
        ),
    ],
    "torch.optim.lr_scheduler.StepLR": [
        Program(
            "a subclass with state of its own",
            """
            class Halving(torch.optim.lr_scheduler.StepLR):
                def get_lr(self):
                    self.calls = getattr(self, "calls", 0) + 1
                    return [rate / 2**self.calls for rate in self.base_lrs]
            new = lambda: Halving(torch.optim.SGD([parameter([1.0])], 0.5), 2)
            first, second = new(), new()
            first.step()
            first.note = 7
            second.load_state_dict(first.state_dict())
            second.step()
            count = second.state_dict()["_step_count"]
            result = second.get_last_lr(), second.calls, second.note, count
            """,
        )
    ],
    "torch.optim.lr_scheduler.ReduceLROnPlateau": [
        Program(
            "a group that joins",
            """
            result, plateau = [], torch.optim.lr_scheduler.ReduceLROnPlateau
            for floor in (0.02, [0.02]):
                optimizer = torch.optim.SGD([parameter([1.0])], 0.5)
                scheduler = plateau(optimizer, patience=0, min_lr=floor)
                scheduler.step(1.0)
                optimizer.add_param_group(dict(params=[parameter([1.0])], lr=0.1))
                result.append(fails(scheduler.step, 2.0) or scheduler.get_last_lr())
            """,
        )
    ],
    "torch.optim.lr_scheduler.CyclicLR": [
        Program(
            "a scale that needs a whole number",
            """
            optimizer, scale = torch.optim.SGD([parameter([1.0])], 0.5), lambda k: [1, 0.5, 0.2][k]
            scheduler = torch.optim.lr_scheduler.CyclicLR(
                optimizer, 0.1, 0.9, 2, scale_fn=scale, scale_mode="iterations"
            )
            result = [(scheduler.step(), scheduler.get_last_lr()) for _ in range(2)]
            """,
        )
    ],
}

_KERAS = {
    "keras.optimizers.Adam": [
        Program(
            "its methods",
            """
            w, other, g = parameter([1.0, 2.0]), parameter([1.0], "other"), np.float32([3, -1])
            options = dict(use_ema=True, ema_momentum=0.5, loss_scale_factor=4.0)
            optimizer = keras.optimizers.Adam(0.1, **options)
            refused = [fails(optimizer.apply, [g]), fails(optimizer.set_weights, [])]
            counts = [np.int64(optimizer.apply_gradients([(g * k, w)])) for k in (1, -2)]
            optimizer.apply([g])
            optimizer.apply([])
            refused += [
                fails(optimizer.apply, [g[:1]], [other]),
                fails(optimizer.apply, [None], [w]),
                fails(optimizer.exclude_from_weight_decay, [w]),
                fails(optimizer.set_weights, [np.zeros(3)] * len(optimizer.variables)),
            ]
            last = np.array(w)
            optimizer.finalize_variable_values([w])
            scaled = optimizer.scale_loss(3.0), keras.optimizers.Adam().scale_loss(3.0)
            result = refused, counts, last, w, scaled, np.int64(optimizer.iterations)
            """,
        ),
        Program(
            "its config, and a rate that is a function",
            """
            schedule = keras.optimizers.schedules.CosineDecay(0.5, 9, alpha=0.25)
            scheduled = keras.optimizers.Adam(schedule, clipnorm=2.0, name="mine")
            w, optimizer = parameter([1.0]), keras.optimizers.Adam(lambda: 0.25, clipvalue=0.0)
            optimizer.apply([np.float32([3])], [w])
            result = scheduled.get_config(), fails(setattr, scheduled, "learning_rate", 0.1), w
            """,
        ),
        Program(
            "the limits of the options that all share",
            """
            takes = lambda **options: not fails(lambda: keras.optimizers.Adam(**options))
            result = (
                [takes(gradient_accumulation_steps=k) for k in (0, 1, 2)],
                [takes(use_ema=True, ema_momentum=x) for x in (-0.1, 0.0, 1.0, 1.1)],
                [takes(use_ema=True, ema_overwrite_frequency=k) for k in (-1, 0, 1, 1.5)],
                takes(ema_momentum=2.0),
            )
            """,
        ),
    ],
    "keras.optimizers.LossScaleOptimizer": [
        Program(
            "its methods",
            """
            w, inner = parameter([1.0, 2.0]), keras.optimizers.SGD(0.5, use_ema=True)
            optimizer = keras.optimizers.LossScaleOptimizer(inner, 4.0, dynamic_growth_steps=1)
            optimizer.learning_rate = 0.25
            for _ in range(2):
                optimizer.apply([tf.constant([4.0, -8.0])], [w])
            optimizer.finalize_variable_values([w])
            result = w, np.float32(optimizer.scale_loss(3.0)), optimizer.learning_rate
            """,
        )
    ],
}

_PADDLE = {
    "paddle.optimizer.Momentum": [
        Program(
            "its methods",
            """
            w = parameter([1.0, 2.0])
            optimizer = paddle.optimizer.Momentum(0.5, 0.9, [w])
            step(optimizer, [1.0, -1.0])
            rates = [optimizer.get_lr()]
            scheduler = paddle.optimizer.lr.ExponentialDecay(0.25, 0.5)
            refused = [fails(optimizer.set_lr, "fast"), fails(optimizer.set_lr_scheduler, 0.1)]
            optimizer.set_lr_scheduler(scheduler)
            scheduler.step()
            step(optimizer, [1.0, -1.0])
            refused += [fails(optimizer.set_lr, 0.1), fails(optimizer.set_state_dict, {})]
            result = w, refused, [*rates, optimizer.get_lr()], optimizer.state_dict()
            """,
        ),
        Program(
            "what is no list of parameters, and no clipping",
            """
            w, nn, new = parameter([1.0]), paddle.nn, paddle.optimizer.Momentum
            result = (
                [fails(new, 0.1, 0.9, x) for x in (None, w, dict(params=[w]))],
                [fails(nn.ClipGradByValue, *x) for x in ([0.0], [0.1], [-1.0, -2.0])],
                fails(nn.ClipGradByGlobalNorm, 1.0, "default_group", 1),
            )
            """,
        ),
    ],
}

_FLUID_LAYERS = """
layers, dygraph = fluid.layers, fluid.dygraph
with dygraph.guard():
    start = fluid.initializer.NumpyArrayInitializer(np.float32([[0.5, -1, 2], [0, 1.5, -0.25]]))
    w = layers.create_parameter([2, 3], "float32", default_initializer=start)
    x = dygraph.to_variable(np.float32([[1, -2, 0.5], [3, 1.5, -1]]))
"""

_FLUID = {
    "paddle.fluid.optimizer.SGD": [
        Program(
            "the gradient of each layer",
            _FLUID_LAYERS
            + """\
    ops = {
        "square": layers.square, "exp": layers.exp, "relu": layers.relu, "tanh": layers.tanh,
        "sigmoid": layers.sigmoid, "softmax": layers.softmax,
        "softmax by columns": lambda w: layers.softmax(w, axis=0),
        "sqrt": lambda w: layers.sqrt(w + 2), "log": lambda w: layers.log(w + 2),
        "sum": lambda w: layers.reduce_sum(w, 0),
        "mean": lambda w: layers.reduce_mean(w, [1], True),
        "all": lambda w: layers.reduce_sum(w, []), "operators": lambda w: (1 - w) / x * -w,
    }
    result = {}
    for name, op in ops.items():
        y = op(w)
        layers.reduce_sum(y * y * y + y).backward()
        result[name] = y.numpy(), w.gradient()
        w.clear_gradient()
""",
        ),
        Program(
            "a frozen parameter, and the last rate",
            _FLUID_LAYERS
            + """\
    b = layers.create_parameter([3], "float32", is_bias=True)
    rate = dygraph.ExponentialDecay(0.5, 1, 0.5, begin=1)
    optimizer = fluid.optimizer.SGD(rate, parameter_list=[w, b])
    rates = [np.float32(fluid.optimizer.SGD(0.25, parameter_list=[w]).current_step_lr())]
    states = [w.stop_gradient, x.stop_gradient, w.trainable, w.gradient()]
    for frozen in (False, True, False):
        w.stop_gradient = frozen
        w.trainable = not frozen
        loss = layers.reduce_sum(w * x + b)
        loss.backward()
        optimizer.minimize(loss)
        optimizer.clear_gradients()
        rates.append(np.float32(optimizer.current_step_lr()))
    result = w.numpy(), b.numpy(), rates, states, fails(w.set_value, np.zeros(3, "float32"))
""",
        ),
    ],
}

PROGRAMS = _TORCH | _KERAS | _PADDLE | _FLUID
