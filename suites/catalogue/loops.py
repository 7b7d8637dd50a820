"""Loops."""

from dataclasses import replace

from suites.catalogue.flow import Call, compiled, flow_op, on_arrays, refused
from suites.catalogue.record import Change, Evidence, Known, with_args

_SWAP_LOST = Known(
    "value",
    "Eagerly, Paddle's while_loop writes each result into the loop's own variable in turn, so a "
    "body that swaps (1, 2) gives (2, 2).",
    Evidence("its static graph", lambda case: with_args(case, ["eager"])),
)

_NAME_FIRST = Known(
    "error",
    "TensorFlow documents a TypeError for an fn that is not callable, but first fails with an "
    "AttributeError on its __name__.",
)

_EMPTY_INPUT = Change(
    "2.14", "accepts", "scan and associative_scan accept an empty input. They used to refuse it."
)
_LENGTH = Change("2.14", "accepts", "scan takes a length, and then needs no xs.")
_POINTWISE = Change(
    "2.14", "accepts", "associative_scan's pointwise mode runs on a CPU. It used to need a GPU."
)

_WHILE: list[Call | str] = [
    *compiled("two values", "one value"),
    "a list",
    "nested state",
    Call("a value dropped", "structure"),
    Call("body not callable", "callable"),
]
_CHANGES = [Call("dtype changes", "dtype"), *refused(shape_changes="shape")]
_FOLD: list[Call | str] = [
    *compiled("no initializer", "scalars", "nested"),
    "one element",
    "a dict",
    "empty",
    Call("structure changes", "structure"),
    Call("not callable", "fn", ["arrays"], _NAME_FIRST),
    Call("empty, no initializer", "empty", ["arrays"]),
]
_SCAN: list[Call | str] = [
    *compiled("forward", "reverse"),
    "nested",
    *refused(shape_changes="shape", not_callable="callable"),
]
_MAP: list[Call | str] = [*compiled("plain", "nested"), *refused(lengths_differ="length")]
_PREFIXES = ("main", "reverse", "along the last axis", "one element")

OPS = [
    flow_op(
        "tf.while_loop",
        "while_loop",
        [*_WHILE, *_CHANGES, *compiled("maximum_iterations"), "one value, bare", "a swap"],
    ),
    flow_op(
        "tf.scan",
        "scan",
        [
            *_FOLD,
            *compiled("reverse"),
            "reverse, no initializer",
            *refused(lengths_differ="length"),
        ],
    ),
    flow_op("tf.foldl", "foldl", _FOLD),
    flow_op("tf.foldr", "foldr", _FOLD),
    flow_op(
        "tf.map_fn",
        "map_fn",
        [
            *_MAP,
            "a signature",
            Call("empty", forms=["graph"]),
            Call("empty", forms=["arrays"], mode="eager"),
            Call("another structure", "fn_output_signature"),
            Call("another dtype", "fn_output_signature"),
            *refused(a_scalar="axis"),
        ],
    ),
    flow_op(
        "tf.vectorized_map",
        "vectorized_map",
        [*_MAP, "another structure", "empty", *on_arrays("a length of 1")],
        depth=1,
    ),
    flow_op(
        "keras.ops.while_loop",
        "while_loop",
        [*_WHILE, *_CHANGES, *compiled("maximum_iterations"), "a lone value", "a swap"],
    ),
    flow_op(
        "keras.ops.fori_loop", "fori_loop", [*compiled("bounds"), *refused(shape_changes="shape")]
    ),
    flow_op(
        "keras.ops.scan",
        "carrying_scan",
        [*_SCAN, "a length", "empty", *on_arrays("no output"), *refused(no_input="xs")],
    ),
    flow_op(
        "keras.ops.associative_scan",
        None,
        [*on_arrays(*_PREFIXES, "empty"), *refused(lengths_differ="length")],
    ),
    flow_op("keras.ops.map", "map", [*_MAP, "another structure", "another dtype"]),
    flow_op(
        "keras.ops.vectorized_map", "vectorized_map", [*_MAP, "another structure", "empty"], depth=1
    ),
    flow_op("torch.while_loop", "while_loop", [*_WHILE, *_CHANGES], depth=2),
    flow_op(
        "torch.scan",
        "carrying_scan",
        [
            *_SCAN,
            *on_arrays("along dim 1"),
            Call("empty", change=_EMPTY_INPUT),
            Call("a length and None", change=_LENGTH),
            *(
                Call(name, forms=["arrays"], change=_LENGTH)
                for name in ("a length of 0", "the input's length")
            ),
            *(
                Call(name, "length", ["arrays"], change=replace(_LENGTH, way="error"))
                for name in ("another length", "negative length")
            ),
        ],
        depth=2,
    ),
    flow_op(
        "torch.map",
        "map",
        [*_MAP, *compiled("further arguments"), "another structure", *refused(empty="empty")],
        depth=2,
    ),
    flow_op(
        "torch.associative_scan",
        None,
        [
            *on_arrays(*_PREFIXES),
            *(Call(x, forms=["arrays"], mode="pointwise", change=_POINTWISE) for x in _PREFIXES),
            Call("empty", forms=["arrays"], change=_EMPTY_INPUT),
        ],
    ),
    flow_op(
        "paddle.static.nn.while_loop",
        "while_loop",
        [
            *_WHILE,
            "one value, bare",
            "a swap",
            Call("a swap", forms=["arrays"], known=_SWAP_LOST, mode="eager"),
            *refused(no_values="loop_vars"),
        ],
    ),
]
