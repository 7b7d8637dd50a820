"""Programs at the borders of what Paddle's optimizers and schedulers take."""

from suites.catalogue.programs.program import Program

_OPS = {
    "SGD": [
        Program(
            "clipping at its limits",
            """
            def after(clip, *gradient):
                w = parameter([1.0, 2.0])
                step(paddle.optimizer.SGD(0.5, [w], grad_clip=clip), gradient)
                return w
            skipping = paddle.nn.ClipGradByGlobalNorm(5.0, auto_skip_clip=True)
            result = (
                after(paddle.nn.ClipGradByValue(0.5, 0.5), 1.0, -1.0),
                [after(skipping, 3.0 * k, 4.0 * k) for k in (0.75, 1, 1.5)],
            )
            """,
        ),
        Program(
            "what is no list of parameters or of groups",
            """
            w, b = parameter([1.0]), parameter([1.0], "b")
            wrong = w, 1, [dict(learning_rate=0.5)], [dict(params=[w]), b]
            result = [fails(paddle.optimizer.SGD, 0.1, x) for x in wrong]
            """,
        ),
    ],
    "Adam": [
        Program(
            "a state that lacks a slot, and one whose powers have underflowed",
            """
            w = parameter([1.0, 2.0])
            optimizer = paddle.optimizer.Adam(0.1, 0.0, parameters=[w])
            step(optimizer, [1.0, -1.0])
            saved = optimizer.state_dict()
            lacking = {key: x for key, x in saved.items() if "moment1" not in key}
            result = [fails(optimizer.set_state_dict, x) for x in (lacking, saved)]
            """,
        )
    ],
    "Lamb": [
        Program(
            "a weight of 0, and a gradient of 0",
            """
            w, b = parameter([0.0, 0.0]), parameter([1.0, 2.0], "b")
            optimizer = paddle.optimizer.Lamb(0.1, 0.0, parameters=[w, b], always_adapt=True)
            step(optimizer, [1.0, -1.0], [0.0, 0.0])
            result = w, b
            """,
        )
    ],
    "Rprop": [
        Program(
            "a learning rate at an end of its range",
            """
            new = lambda rate: paddle.optimizer.Rprop(rate, (0.25, 0.5), [parameter([1.0])])
            result = [fails(new, rate) for rate in (0.125, 0.25, 0.5, 0.75)]
            """,
        )
    ],
    "lr.MultiStepDecay": [
        Program(
            "milestones that are partly in order",
            "result = fails(paddle.optimizer.lr.MultiStepDecay, 0.5, [1, 3, 2])",
        )
    ],
    "lr.PiecewiseDecay": [
        Program(
            "the counts of boundaries and values",
            """
            new = lambda a, b: paddle.optimizer.lr.PiecewiseDecay([2, 4][:a], [0.5, 0.2, 0.1][:b])()
            result = [outcome(new, a, b) for a in range(3) for b in range(1, 4)]
            """,
        )
    ],
    "lr.LinearWarmup": [
        Program("a level warm-up", "result = fails(paddle.optimizer.lr.LinearWarmup, 1.0, 3, 1, 1)")
    ],
    "lr.OneCycleLR": [
        Program(
            "three phases, of which the last is empty",
            """
            new = lambda x: paddle.optimizer.lr.OneCycleLR(0.5, 20, phase_pct=x, three_phase=True)
            result = [fails(new, share) for share in (0.49, 0.5)]
            """,
        )
    ],
    "lr.ReduceOnPlateau": [
        Program(
            "a state from before the first step",
            """
            first, second = (paddle.optimizer.lr.ReduceOnPlateau(0.5, patience=0) for _ in "ab")
            second.step(1.0)
            second.set_state_dict(first.state_dict())
            second.step(2.0)
            result = second()
            """,
        )
    ],
}

PROGRAMS = {f"paddle.optimizer.{name}": programs for name, programs in _OPS.items()}
