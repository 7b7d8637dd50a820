"""Branches. Each step takes the last one's result, under new predicates."""

from collections.abc import Callable
from typing import Any

import numpy as np

from reference.case import Case
from suites.catalogue import inputs
from suites.catalogue.record import Config, Known, Op, Random

_STEPS = 40

Predicates = Callable[[Random], Any]


def _any_of(count: int, *shape: int) -> Predicates:
    return lambda random: random.rand(_STEPS, count, *shape) < 0.4


def _one_of(count: int, among: int) -> Predicates:
    """At most one is true; none is where ``among`` is more than ``count``."""
    return lambda random: random.randint(0, among, (_STEPS, 1)) == np.arange(count)


def _always(*values: Any) -> Predicates:
    return lambda _: np.array([values])


def _config(
    op: str,
    name: str,
    predicates: Predicates,
    refused: str | None = None,
    known: Known | None = None,
    **args: Any,
) -> Config:
    def build(dtype: str, random: Random) -> Case:
        feeds = {"predicates": predicates(random)}
        start = {"x": inputs.weights(random, (3,), dtype), "runs": np.zeros(4, np.int32)}
        return Case(op, "tf.branch", dtype, len(feeds["predicates"]), args, start, feeds)

    return Config(name, build, refused, known)


_LAST_UNCHECKED = Known(
    "refuses",
    "Without a default, tf.case makes the last pair the default before it counts the true "
    "predicates, so exclusive=True misses a clash with the last one. Its documentation promises an "
    "error, and impl raises it.",
)
_NOT_UNPACKED = Known(
    "value",
    "Inside tf.function, tf.case ignores strict=False and leaves a list of one packed. Its "
    "documentation and its eager mode unpack it, and so does impl.",
)
_WITH_DEFAULT: dict[str, Any] = {"default": "function"}

OPS = [
    Op(
        "tf.cond",
        "control flow",
        "Two-way branch",
        "tensorflow",
        [
            _config("tf.cond", "main", _any_of(1)),
            _config("tf.cond", "nested result", _any_of(1), returns="nested"),
            _config("tf.cond", "list of one", _any_of(1), returns="list of one"),
            _config("tf.cond", "predicate of shape [1, 1]", _any_of(1, 1, 1)),
            _config("tf.cond", "integer predicate", _always(np.int32(1)), "pred"),
            _config("tf.cond", "two predicates", _always([True, False]), "pred"),
            _config("tf.cond", "no false_fn", _always(True), "false_fn", false_fn=None),
            _config("tf.cond", "true_fn not callable", _always(False), "true_fn", true_fn=1),
        ],
    ),
    Op(
        "tf.case",
        "control flow",
        "First true case",
        "tensorflow",
        [
            _config("tf.case", "main", _any_of(3), **_WITH_DEFAULT),
            _config("tf.case", "no default", _one_of(3, 3), returns="nested"),
            _config("tf.case", "exclusive", _one_of(3, 4), exclusive=True, **_WITH_DEFAULT),
            _config(
                "tf.case", "strict", _any_of(2), returns="list of one", strict=True, **_WITH_DEFAULT
            ),
            _config(
                "tf.case",
                "not strict, eager",
                _any_of(2),
                returns="list of one",
                eager=True,
                **_WITH_DEFAULT,
            ),
            _config(
                "tf.case",
                "not strict",
                _always(True),
                None,
                _NOT_UNPACKED,
                returns="list of one",
                **_WITH_DEFAULT,
            ),
            _config("tf.case", "a lone branch", _always(True), returns="list of one"),
            _config("tf.case", "no match", _always(False, False), "no default"),
            _config(
                "tf.case",
                "exclusive, two true",
                _always(True, True),
                "exclusive",
                exclusive=True,
                **_WITH_DEFAULT,
            ),
            _config(
                "tf.case",
                "exclusive, two true, no default",
                _always(True, True),
                "exclusive",
                _LAST_UNCHECKED,
                exclusive=True,
            ),
            _config("tf.case", "integer predicate", _always(np.int32(1)), "predicate"),
            _config("tf.case", "no pairs", _always(True), "pred_fn_pairs", pred_fn_pairs=[]),
            _config("tf.case", "not pairs", _always(True), "pred_fn_pairs[0]", pred_fn_pairs=[1]),
            _config("tf.case", "default not callable", _always(True), "default", default=3),
        ],
    ),
]
