"""Single calls that show a control-flow op's conventions and its edges.

Each takes the op and its `Inputs`.
"""

from __future__ import annotations

from typing import TYPE_CHECKING, Any, Callable

if TYPE_CHECKING:
    from reference.drivers.protocols import Inputs, Tensor

    Calls = dict[str, Callable[[Callable[..., Any], Inputs], object]]
    Pair = tuple[Tensor, Tensor]
    Branch = Callable[[], object]


def _nested(x: Tensor) -> dict[str, object]:
    return {"a": x + 1.0, "b": [x * 2.0, (x - 3.0,)]}


def _three(v: Inputs) -> list[Branch]:
    return [lambda: v.x + 1.0, lambda: v.x * 2.0, lambda: v.x - 3.0]


def _blend(a: Tensor, x: Tensor) -> Tensor:
    return a * 0.5 + x


def _affine(first: Pair, second: Pair) -> Pair:
    """Composes two maps x → a·x + b. It is associative, and not commutative."""
    return first[0] * second[0], first[1] * second[0] + second[1]


def _over_pairs(a: Pair, x: Pair) -> Pair:
    return a[0] * 0.5 + x[0], a[1] - x[1] * a[0]


def _carry(a: Tensor, x: Tensor | float) -> Pair:
    return a * 0.5 + x, a - x


def _halve(i: Tensor, x: Tensor) -> Pair:
    return i - 1, x * 0.5 + 1.0


def _positive(i: Tensor, *_: object) -> Tensor:
    return i > 0


COND: Calls = {
    "nested result": lambda op, v: op(v.p, lambda: _nested(v.x), lambda: _nested(v.x * 4.0)),
    "list of one": lambda op, v: op(v.p, lambda: [v.x + 1.0], lambda: [v.x - 1.0]),
    "predicate of shape [1]": lambda op, v: op(v.n[:1] > 1, *_three(v)[:2]),
    "integer predicate": lambda op, v: op(v.n[0], *_three(v)[:2]),
    "several predicates": lambda op, v: op(v.n > 1, *_three(v)[:2]),
    "true_fn not callable": lambda op, v: op(v.p, 1, _three(v)[0]),
    "no false_fn": lambda op, v: op(v.p, _three(v)[0]),
    "structures disagree": lambda op, v: op(v.p, lambda: {"a": v.x - 1.0}, _three(v)[0]),
    "lengths disagree": lambda op, v: op(v.p, lambda: (v.x + 1.0, v.x - 1.0), lambda: (v.x * 2.0,)),
    "dtypes disagree": lambda op, v: op(v.p, lambda: v.n + 1, _three(v)[0]),
    "operands": lambda op, v: op(v.p, _blend, lambda a, x: a - x, (v.x, v.xs)),
}


def _pairs(v: Inputs, *predicates: Tensor) -> list[tuple[Tensor, Branch]]:
    return list(zip(predicates, _three(v)))


def _lists(v: Inputs) -> list[tuple[Tensor, Branch]]:
    return [(v.p, lambda: [v.x + 1.0]), (v.q, lambda: [v.x - 1.0])]


CASE: Calls = {
    "no default": lambda op, v: op(_pairs(v, v.p, v.q, v.n[0] < 9)),
    "no match": lambda op, v: op(_pairs(v, v.n[0] > 9, v.n[1] > 9)),
    "exclusive": lambda op, v: op(_pairs(v, v.n[0] > 2, v.n[0] < 1), _three(v)[2], exclusive=True),
    "exclusive, two true": lambda op, v: op(
        _pairs(v, v.n[0] < 9, v.n[1] < 9), _three(v)[2], exclusive=True
    ),
    "exclusive, two true, no default": lambda op, v: op(
        _pairs(v, v.n[0] < 9, v.n[1] < 9), exclusive=True
    ),
    "strict": lambda op, v: op(_lists(v), lambda: [v.x * 2.0], strict=True),
    "not strict": lambda op, v: op(_lists(v), lambda: [v.x * 2.0]),
    "a lone branch": lambda op, v: op([(v.n[0] < 9, lambda: [v.x + 1.0])]),
    "integer predicate": lambda op, v: op(_pairs(v, v.n[0], v.p), _three(v)[2]),
    "no pairs": lambda op, v: op([]),
    "not pairs": lambda op, v: op([1]),
    "default not callable": lambda op, v: op(_pairs(v, v.p), 3),
    "structures disagree": lambda op, v: op(_pairs(v, v.p), lambda: {"a": v.x - 1.0}),
}

SWITCH: Calls = {
    "default": lambda op, v: op(v.n[0], _three(v)[:2], _three(v)[2]),
    "a dict": lambda op, v: op(v.n[0], dict(zip([2, 0, 1], _three(v)))),
    "keys with gaps": lambda op, v: op(v.n[0], list(zip([3, -1, 1], _three(v)))),
    "a key twice": lambda op, v: op(v.n[0], list(zip([0, 1, 0], _three(v)))),
    "float index": lambda op, v: op(v.x[0][0], _three(v)),
    "no branches": lambda op, v: op(v.n[0], []),
    "structures disagree": lambda op, v: op(v.n[0], [lambda: {"a": v.x - 1.0}, _three(v)[0]]),
    "for each element": lambda op, v: v.each(
        op, v.n[:4], [lambda x: x + 1.0, lambda x: x * x, lambda x: -x], v.xs
    ),
}

WHILE: Calls = {
    "two values": lambda op, v: op(v.fast(_positive), v.fast(_halve), (v.n[0], v.x)),
    "a list": lambda op, v: op(_positive, lambda i, x: [i - 1, x * 0.5], [v.n[0], v.x]),
    "nested state": lambda op, v: op(
        _positive, lambda i, s: (i - 1, _nested(s["b"][0] + s["a"])), (v.n[0], _nested(v.x))
    ),
    "one value": lambda op, v: op(v.fast(_positive), v.fast(lambda i: (i - 2,)), (v.n[0],)),
    "one value, bare": lambda op, v: op(v.fast(_positive), v.fast(lambda i: i - 2), [v.n[0]]),
    "a lone value": lambda op, v: op(_positive, lambda i: i - 2, v.n[0]),
    "a swap": lambda op, v: op(_positive, lambda i, a, b: (i - 1, b, a), (v.n[0], v.x, v.x * 2.0)),
    "maximum_iterations": lambda op, v: op(
        v.fast(_positive), v.fast(_halve), (v.n[0], v.x), maximum_iterations=v.n[1] + 1
    ),
    "a value dropped": lambda op, v: op(_positive, lambda i, x: (i - 1,), (v.n[0] + 2, v.x)),
    "dtype changes": lambda op, v: op(
        _positive, lambda i, x: (i - 1, i + 1), (v.n[0] + 2, v.x[0][0])
    ),
    "shape changes": lambda op, v: op(_positive, lambda i, x: (i - 1, x + v.xs), (v.n[0] + 2, v.x)),
    "body not callable": lambda op, v: op(_positive, 1, (v.n[0], v.x)),
    "no values": lambda op, v: op(lambda: v.p, lambda: (), ()),
}

FORI: Calls = {
    "bounds": lambda op, v: op(
        v.n[0], v.n[1], v.fast(lambda i, s: (s[0] * 3 + i, s[1] * 0.5)), (v.n[2], v.x)
    ),
    "shape changes": lambda op, v: op(0, v.n[0] + 2, lambda i, x: x + v.xs, v.x),
}

ACCUMULATE: Calls = {
    "no initializer": lambda op, v: op(v.fast(_blend), v.xs),
    "one element": lambda op, v: op(_blend, v.x),
    "scalars": lambda op, v: op(v.fast(_blend), v.xs[0], 1.0),
    "nested": lambda op, v: op(v.fast(_over_pairs), (v.xs, v.xs * 2.0), (v.x[0], v.x[0] + 1.0)),
    "a dict": lambda op, v: op(lambda a, x: _nested(a["a"] * x["u"]), {"u": v.xs}, _nested(v.x[0])),
    "reverse": lambda op, v: op(v.fast(_blend), v.xs, v.x[0], reverse=True),
    "reverse, no initializer": lambda op, v: op(_blend, v.xs, reverse=True),
    "empty": lambda op, v: op(_blend, v.none, v.x[0]),
    "empty, no initializer": lambda op, v: op(_blend, v.none),
    "lengths differ": lambda op, v: op(_over_pairs, (v.xs, v.x), (v.x[0], v.x[0])),
    "structure changes": lambda op, v: op(lambda a, x: (a, x), v.xs, v.x[0]),
    "not callable": lambda op, v: op(1, v.xs),
}

SCAN: Calls = {
    "forward": lambda op, v: op(v.fast(_carry), v.x[0], v.xs),
    "reverse": lambda op, v: op(v.fast(_carry), v.x[0], v.xs, reverse=True),
    "nested": lambda op, v: op(
        lambda a, x: (_nested(a["a"] * x[0]), _nested(x[1])), _nested(v.x[0]), (v.xs, v.xs * 2.0)
    ),
    "along dim 1": lambda op, v: op(_carry, v.xs[:, 0] * 1.0, v.xs, dim=-1),
    "a length": lambda op, v: op(lambda a, _: _carry(a, 1.0), v.x, length=3, unroll=2),
    "a length and None": lambda op, v: op(lambda a, _: _carry(a, 1.0), v.x, None, length=3),
    "a length of 0": lambda op, v: op(lambda a, _: _carry(a, 1.0), v.x, None, length=0),
    "the input's length": lambda op, v: op(_carry, v.x[0], v.xs, length=4),
    "another length": lambda op, v: op(_carry, v.x[0], v.xs, length=3),
    "negative length": lambda op, v: op(_carry, v.x[0], None, length=-1),
    "no output": lambda op, v: op(lambda a, x: (_blend(a, x), None), v.x[0], v.xs),
    "empty": lambda op, v: op(_carry, v.x[0], v.none),
    "no input": lambda op, v: op(_carry, v.x[0]),
    "shape changes": lambda op, v: op(lambda a, x: (a + v.xs, x * 2.0), v.x[0], v.xs),
    "not callable": lambda op, v: op(1, v.x[0], v.xs),
}

MAP: Calls = {
    "plain": lambda op, v: op(v.fast(lambda x: x * x - 1.0), v.xs),
    "nested": lambda op, v: op(v.fast(lambda x: (x[0] * x[1], x[0] - x[1])), (v.xs, v.xs + 2.0)),
    "another structure": lambda op, v: op(_nested, v.xs),
    "a signature": lambda op, v: op(lambda x: x[0] > 0.0, v.xs, fn_output_signature=v.p.dtype),
    "another dtype": lambda op, v: op(lambda x: x[0] > 0.0, v.xs),
    "further arguments": lambda op, v: op(v.fast(_blend), v.xs, v.x),
    "a length of 1": lambda op, v: op(lambda x: x[0] * x[1], (v.xs, v.x)),
    "empty": lambda op, v: op(lambda x: x * 2.0, v.none),
    "lengths differ": lambda op, v: op(lambda x: (x[0] * 2.0, x[1] * 2.0), (v.xs, v.xs[:2])),
    "a scalar": lambda op, v: op(lambda x: x * 2.0, v.x[0][0]),
}


def _prefixes(
    op: Callable[..., object], v: Inputs, xs: Pair, axis: int, reverse: bool = False
) -> object:
    if v.dialect == "torch":
        return op(_affine, xs, axis, reverse, v.combine_mode)
    return op(_affine, xs, reverse, axis)


ASSOCIATIVE: Calls = {
    "main": lambda op, v: _prefixes(op, v, (v.long, v.long * 2.0), 0),
    "reverse": lambda op, v: _prefixes(op, v, (v.long, v.long * 2.0), 0, reverse=True),
    "along the last axis": lambda op, v: _prefixes(op, v, (v.xs, v.xs * 2.0), -1),
    "one element": lambda op, v: _prefixes(op, v, (v.x, v.x * 2.0), 0),
    "empty": lambda op, v: _prefixes(op, v, (v.none, v.none * 2.0), 0),
    "lengths differ": lambda op, v: _prefixes(op, v, (v.xs, v.long), 0),
}

SWITCH_AND_MERGE: Calls = {
    "the index": lambda _, v: tuple(v.raw.Merge(inputs=list(v.raw.Switch(data=v.x, pred=v.p)))),
    "integer predicate": lambda op, v: op(data=v.x, pred=v.n[0]),
    "a dead result": lambda op, v: op(data=v.x, pred=v.n[0] > 9)[1] * 2.0,
    "dtypes disagree": lambda op, v: op(inputs=[v.x, v.n]),
    "no inputs": lambda op, v: op(inputs=[]),
}

#: By an op's whole id, or else by its last part.
TABLES = {
    "cond": COND,
    "case": CASE,
    "switch_case": SWITCH,
    "switch": SWITCH,
    "while_loop": WHILE,
    "fori_loop": FORI,
    "scan": SCAN,
    "associative_scan": ASSOCIATIVE,
    **dict.fromkeys(("tf.scan", "foldl", "foldr"), ACCUMULATE),
    **dict.fromkeys(("map", "map_fn", "vectorized_map"), MAP),
    **dict.fromkeys(("Switch", "Merge"), SWITCH_AND_MERGE),
}
