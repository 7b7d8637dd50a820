"""Branches."""

from dataclasses import replace

from suites.catalogue.flow import Call, flow_op, on_arrays, refused
from suites.catalogue.record import Evidence, Known, with_args

_LAST_UNCHECKED = Known(
    "refuses",
    "Without a default, tf.case makes the last pair the default before it counts the true "
    "predicates, so exclusive=True misses a clash with the last one. Its documentation promises an "
    "error, and impl raises it.",
)
_NOT_UNPACKED = Known(
    "value",
    "Inside tf.function, tf.case ignores strict=False and leaves a list of one packed. Its "
    "documentation and its eager mode unpack it.",
    Evidence("its eager mode", lambda case: with_args(case, eager=True)),
)

_DEAD_IS_EMPTY = Known(
    "refuses",
    "A tf.function that returns the dead side of a Switch gives an empty tensor in its place, with "
    "no error. impl says that the value is dead.",
)

_STRUCTURE_UNCHECKED = Known(
    "refuses",
    "torch.cond documents that its branches must return the same structure, but compares only "
    "their arrays, and so takes a dict from one and a bare tensor from the other.",
)

_STRUCTURES = Call("structures disagree", "structure", ["graph"])
_DTYPES = Call("dtypes disagree", "dtype", ["graph"])
_COND: list[Call | str] = [
    "nested result",
    "list of one",
    "predicate of shape [1]",
    Call("true_fn not callable", "true_fn"),
    _DTYPES,
]
_CASE: list[Call | str] = [
    "no default",
    "a lone branch",
    _STRUCTURES,
    *refused(
        integer_predicate="predicate", not_pairs="pred_fn_pairs[0]", default_not_callable="default"
    ),
]
_SWITCH_CASE: list[Call | str] = [
    "default",
    "a dict",
    _STRUCTURES,
    *refused(a_key_twice="twice", float_index="branch_index"),
]

OPS = [
    flow_op(
        "tf.cond",
        "cond",
        [
            *_COND,
            _STRUCTURES,
            Call("no false_fn", "false_fn"),
            Call("several predicates", "pred"),
            *refused(integer_predicate="pred"),
        ],
    ),
    flow_op(
        "tf.case",
        "case",
        [
            *_CASE,
            "exclusive",
            "strict",
            Call("not strict", mode="eager"),
            Call("not strict", known=_NOT_UNPACKED),
            Call("no match", "no default"),
            Call("no pairs", "pred_fn_pairs"),
            Call("exclusive, two true", "exclusive"),
            Call("exclusive, two true, no default", "exclusive", known=_LAST_UNCHECKED),
        ],
    ),
    flow_op(
        "tf.switch_case",
        "switch_case",
        [
            *_SWITCH_CASE,
            *on_arrays("for each element"),
            *refused(keys_with_gaps="gap", no_branches="branch_fns"),
        ],
    ),
    flow_op(
        "tf.raw_ops.Switch",
        "dataflow",
        [Call("integer predicate", "pred"), Call("a dead result", "dead", known=_DEAD_IS_EMPTY)],
        depth=1,
    ),
    flow_op(
        "tf.raw_ops.Merge",
        "dataflow",
        ["the index", Call("dtypes disagree", "dtype"), Call("no inputs", "inputs")],
        depth=1,
    ),
    flow_op("keras.ops.cond", "cond", [*_COND, _STRUCTURES]),
    flow_op("keras.ops.switch", "switch", [_STRUCTURES, *refused(no_branches="branches")]),
    flow_op(
        "torch.cond",
        "cond",
        [
            *_COND,
            replace(_STRUCTURES, known=_STRUCTURE_UNCHECKED),
            Call("lengths disagree", "structure", ["graph"]),
            "operands",
            "integer predicate",
            *refused(several_predicates="pred"),
        ],
        depth=2,
    ),
    flow_op(
        "paddle.static.nn.cond", "cond", [*_COND, _STRUCTURES, *refused(integer_predicate="pred")]
    ),
    flow_op("paddle.static.nn.case", "case", [*_CASE, "no match", "not strict"]),
    flow_op("paddle.static.nn.switch_case", "switch_case", [*_SWITCH_CASE, "keys with gaps"]),
]
