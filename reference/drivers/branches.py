"""Branches."""

from __future__ import annotations

import zlib
from typing import TYPE_CHECKING, Any, Callable

import numpy as np

from reference.case import Case

if TYPE_CHECKING:
    pass


_RESULTS: dict[str, Callable[[Any], Any]] = {
    "array": lambda x: x,
    "list of one": lambda x: [x],
    "nested": lambda x: ({"x": x, "y": [-x]}, 2 * x),
}


def tf_branch(tf: Any, case: Case, x: Any, predicates: Any, ran: Callable[[int], Any]) -> Any:
    """Call ``tf.cond`` or ``tf.case``. Branch k calls ``ran(k)`` and maps x in its own way."""
    args = dict(case.args)
    pack = _RESULTS[args.pop("returns", "array")]

    def branch(k: int) -> Callable[[], Any]:
        def function() -> Any:
            ran(k)
            return pack(x * (0.5 - 0.25 * k) + (k + 1.0))

        return function

    if case.op == "tf.cond":
        return tf.cond(predicates[0], **{"true_fn": branch(0), "false_fn": branch(1), **args})
    if args.get("default") == "function":
        args["default"] = branch(len(predicates))
    args.pop("eager", None)
    return tf.case(**{"pred_fn_pairs": [(p, branch(k)) for k, p in enumerate(predicates)], **args})


def branch_state(result: Any) -> dict[str, Any]:
    """A result's arrays, and a number that stands for its structure."""
    leaves: list[Any] = []

    def outline(value: Any) -> Any:
        if isinstance(value, dict):
            return {key: outline(value[key]) for key in sorted(value)}
        if isinstance(value, (list, tuple)):
            return type(value)(outline(item) for item in value)
        leaves.append(np.asarray(value))
        return 0

    structure = np.int64(zlib.crc32(repr(outline(result)).encode()))
    return {"x": leaves[0], "leaves": np.stack(leaves), "structure": structure}
