"""Programs at the borders of what Keras's optimizers, schedules and callbacks take."""

from suites.catalogue.programs.program import Program

_STEPS = """
def after(optimizer, *names, values=((1.0, -2.0), (0.5, 3.0)), scale=1.0):
    weights = [parameter(values, name) for name in names]
    for k in (1, -2):
        optimizer.apply([tf.constant(np.float32(values) ** 2 * k * scale)] * len(names), weights)
    return weights
"""

_MODEL = """
from types import SimpleNamespace
model = SimpleNamespace(optimizer=keras.optimizers.SGD(0.5))
"""

_OPTIMIZERS = {
    "Adafactor": [
        Program(
            "a weight of three axes",
            _STEPS
            + """
values = np.arange(24.0).reshape(2, 3, 4) / 8 - 1.3
optimizer = keras.optimizers.Adafactor(0.1)
result = after(optimizer, "w", values=values), optimizer.variables
""",
        )
    ],
    "Muon": [
        Program(
            "several patterns, and a gradient near its epsilon",
            _STEPS
            + """
new = lambda **settings: keras.optimizers.Muon(0.5, **settings)
result = (
    after(new(exclude_layers=["^a", "^b"]), "a", "b", "c"),
    after(new(ns_steps=0, rms_rate=None), "w", scale=2e-8),
)
""",
        )
    ],
    "ScheduleFreeAdamW": [
        Program(
            "a warm-up of one step, or of less",
            """
            result = []
            for steps in (0, 0.5, 1, 1.5):
                w = parameter([1.0, -2.0])
                optimizer = keras.optimizers.ScheduleFreeAdamW(0.1, warmup_steps=steps)
                optimizer.apply([tf.constant([1.0, 3.0])], [w])
                result.append(w)
            """,
        )
    ],
    "Adam": [
        Program(
            "settings that are no floats",
            _STEPS
            + """
result = (
    after(keras.optimizers.Adam(0.1, np.float32(0.5), epsilon=1), "w"),
    fails(lambda: after(keras.optimizers.Adam(0.1, epsilon="a"), "w")),
)
""",
        )
    ],
    "MultiOptimizer": [
        Program(
            "what its map takes",
            """
            table = keras.optimizers.OptimizerMap(keras.optimizers.SGD())
            result = [fails(table.__setitem__, x, keras.optimizers.SGD()) for x in ("a", "a", 1)]
            """,
        )
    ],
}

PROGRAMS = {
    **{f"keras.optimizers.{name}": x for name, x in _OPTIMIZERS.items()},
    "keras.optimizers.schedules.PiecewiseConstantDecay": [
        Program(
            "one boundary, equal ones, and mixed dtypes",
            """
            new = keras.optimizers.schedules.PiecewiseConstantDecay
            result = (
                [new([2], [0.5, 0.1])(step) for step in (2, 3)],
                [new([2, 2, 3], [0.5, 0.3, 0.2, 0.1])(step) for step in (2, 3, 4)],
                fails(lambda: new([], [0.5])(0)),
            )
            """,
        )
    ],
    "keras.callbacks.ReduceLROnPlateau": [
        Program(
            "an epoch with no metric",
            _MODEL
            + """
import warnings
callback = keras.callbacks.ReduceLROnPlateau(patience=0, factor=0.5, mode="min")
callback.set_model(model)
result = []
with warnings.catch_warnings():
    warnings.simplefilter("ignore")
    for logs in (dict(val_loss=1.0), dict(loss=2.0), None, dict(val_loss=2.0)):
        callback.on_epoch_end(0, logs)
        result.append(float(model.optimizer.learning_rate))
""",
        )
    ],
    "keras.ops.scan": [
        Program(
            "the limits of unroll, a length beside xs, and no element",
            """
            xs, body = np.float32([1, 2]), lambda carry, x: (carry + x, carry)
            scan = lambda xs, **settings: keras.ops.scan(body, np.float32(1), xs, **settings)
            result = (
                [fails(lambda: scan(xs, unroll=x)) for x in (0, 1, 2, True, 1.5)],
                [outcome(lambda: scan(xs, length=count)) for count in (2, 3)],
                scan(xs[:0]),
                scan(xs[:1]),
            )
            """,
        )
    ],
    "keras.ops.map": [
        Program("one element", "result = keras.ops.map(lambda x: x * 2, np.float32([3]))")
    ],
}
