"""Test vectors: for each known mistake, a short run that a kernel with that mistake fails."""

import io
import json
import math
import re
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from impl.operands import Array
from impl.records import flattened
from suites.core import variants
from suites.core.inputs import telling
from suites.core.log import Course, Log
from suites.core.replay import Variant, blocks, free_run
from suites.core.spec import Settings, Spec
from suites.errors import UsageError

#: Version 2 has ``indices``. Only the ops that need them get it, so older readers take the others.
_DENSE_FORMAT, _SPARSE_FORMAT = 1, 2
#: A mistake must miss by this many times the tolerance, in this many elements if it can.
_MARGIN, _ELEMENTS = 20, 3


@dataclass(frozen=True)
class Vector:
    targets: str
    settings: Settings
    start: Array
    #: By step, and but for the rates, by element. A scheduler has only the last two, from step 0.
    rates: Array
    grads: Array
    expected: Array
    tolerance: Array
    #: For an op that takes only sparse gradients: the weight that each value of ``grads`` is for.
    indices: Array | None = None

    @property
    def arrays(self) -> dict[str, Array]:
        return {key: x for key, x in vars(self).items() if isinstance(x, np.ndarray)}


def _vector(spec: Spec, targets: str, log: Log, dtype: str) -> Vector:
    tolerance = np.concatenate(
        [block[0].allowed_in_all for block in blocks(Variant(spec), log, dtype)]
    )
    for name, values in (("expected value", log.params), ("tolerance", tolerance)):
        if not (np.abs(values) <= np.finfo(dtype).max).all():
            raise UsageError(
                f"with these settings, a vector's {name} is not finite in {dtype}, "
                "so no kernel could be checked against it"
            )
    if spec.schedules:
        none = np.zeros(0)
        return Vector(targets, log.settings, none, none, none, log.params, tolerance)
    rates = (
        np.full(len(log.grads), float(log.settings[str(spec.rate)]))
        if log.rates is None
        else log.rates
    )
    indices = None
    if not spec.record.takes.dense:
        indices = np.array(log.course.rows or [range(log.width)] * len(log.grads))
    start, expected = log.params[0], log.params[1:]
    return Vector(targets, log.settings, start, rates, log.grads, expected, tolerance, indices)


def _with_repeats(spec: Spec, log: Log) -> Log:
    rows = [[2, 0, 2, 2], [1, 1, 0, 1], [0, 2, 1, 0]]
    part = log.part(len(rows), slice(1, 5))
    return free_run(Variant(spec), replace(part, course=Course([(4,)], rows=rows)))


def _telling(variant: Variant, log: Log, dtype: str) -> Log | None:
    for block, *_ in blocks(variant, log, dtype):
        if (missed := block.excess > _MARGIN).any():
            step = int(missed.any(axis=1).argmax())
            return log.part(block.first + step + 1, np.flatnonzero(missed[step])[:_ELEMENTS])
    return None


def vectors(spec: Spec, given: Settings, dtype: str) -> Iterator[Vector]:
    """``given`` fixes some settings. The others take whatever values show a mistake."""
    logs = telling(spec, given, dtype, takes_examples=True)
    if spec.schedules:
        yield _vector(spec, "any other curve", logs[0], dtype)
    else:
        yield _vector(spec, "elements never updated", logs[0].part(2), dtype)
    if not spec.schedules and not spec.record.takes.dense:
        yield _vector(
            spec, "indices that repeat or are missing", _with_repeats(spec, logs[0]), dtype
        )
    for variant in (*variants.mistakes(spec, logs), *variants.twins(spec)):
        try:
            log = next(filter(None, (_telling(variant, log, dtype) for log in logs)), None)
        except (ValueError, TypeError, AssertionError):
            # The twin refuses these settings.
            continue
        if log:
            yield _vector(spec, variant.name, log, dtype)


def _format(spec: Spec) -> int:
    return _DENSE_FORMAT if spec.schedules or spec.record.takes.dense else _SPARSE_FORMAT


def _head(spec: Spec, dtype: str) -> dict[str, Any]:
    return {"format": _format(spec), "op": spec.op.id, "dtype": dtype}


def as_jsonl(spec: Spec, found: list[Vector], dtype: str) -> bytes:
    def line(vector: Vector) -> str:
        about = {"targets": vector.targets, "settings": vector.settings}
        arrays = {key: x.tolist() for key, x in vector.arrays.items()}
        return json.dumps(_head(spec, dtype) | about | arrays) + "\n"

    return "".join(map(line, found)).encode()


def as_npz(spec: Spec, found: list[Vector], dtype: str) -> bytes:
    index = _head(spec, dtype) | {
        "vectors": [dict(targets=v.targets, settings=v.settings) for v in found]
    }
    arrays: dict[str, Any] = {
        f"{i}/{key}": x for i, v in enumerate(found) for key, x in v.arrays.items()
    }
    np.savez_compressed(file := io.BytesIO(), index=json.dumps(index), **arrays)
    return file.getvalue()


def _c_string(text: str) -> str:
    """Of ASCII text. Two question marks would start a trigraph."""
    return json.dumps(text).replace("?", r"\?")


def _c_number(value: float, suffix: str = "") -> str:
    """Exactly. C has no literal for a number that is not finite, such as a limit that is off."""
    if math.isnan(value):
        return "NAN"
    if math.isinf(value):
        return "INFINITY" if value > 0 else "-INFINITY"
    return re.sub("0+p", "p", value.hex()) + suffix


def as_c(spec: Spec, found: list[Vector], dtype: str) -> bytes:
    real, suffix = ("float", "f") if dtype == "float32" else ("double", "")
    types = dict.fromkeys(found[0].arrays, real) | {"indices": "int"}
    found = [replace(v, settings=flattened(v.settings)) for v in found]
    numeric = [
        k
        for k in found[0].settings
        if all(isinstance(v.settings.get(k, ""), int | float | None) for v in found)
    ]
    lines = [
        f"/* Test vectors of samestep for {spec.op.id}. Arrays go by step, and then by element.",
        "   A kernel fails where !(fabs(its value - expected) <= tolerance). A setting of None "
        "is 0. */",
        "#ifndef SAMESTEP_VECTORS_H",
        "#define SAMESTEP_VECTORS_H",
        f"#define SAMESTEP_VECTORS_FORMAT {_format(spec)}",
        f"#define SAMESTEP_VECTOR_COUNT {len(found)}",
        "typedef struct {",
        "    const char *targets;",
        "    int steps, size;",
        *(f"    const {types[name]} *{name};" for name in found[0].arrays),
        *(
            f"    double {re.sub(r'[^a-z0-9_]+', '_', name.lower()).strip('_')};"
            for name in numeric
        ),
        "    const char *other_settings; /* Those that are not numbers, as a JSON object. */",
        "} samestep_vector;",
    ]
    rows = []
    for i, vector in enumerate(found):
        for name, array in vector.arrays.items():
            if name == "indices":
                cells = [*map(str, array.flat)]
            else:
                cells = [_c_number(float(x), suffix) for x in array.astype(dtype).flat] or ["0"]
            body = ",\n    ".join(", ".join(cells[k : k + 5]) for k in range(0, len(cells), 5))
            lines.append(f"static const {types[name]} samestep_{name}_{i}[] = {{\n    {body}}};")
        fields = [
            _c_string(vector.targets),
            *map(str, vector.expected.shape),
            *(f"samestep_{name}_{i}" for name in vector.arrays),
        ]
        fields += [_c_number(float(vector.settings[k] or 0)) for k in numeric]
        others = {k: x for k, x in vector.settings.items() if k not in numeric}
        fields.append(_c_string(json.dumps(others)))
        rows.append("    {" + ", ".join(fields) + "},")
    # A kernel for a microcontroller may have no math.h, so only a header that needs it has it.
    if re.search(r"\b(INFINITY|NAN)\b", "\n".join([*lines, *rows])):
        lines.insert(lines.index("typedef struct {"), "#include <math.h>")
    return "\n".join(
        [*lines, "static const samestep_vector samestep_vectors[] = {", *rows, "};", "#endif", ""]
    ).encode()


def is_ours(start: bytes) -> bool:
    """Whether a file that starts so was written by one of these."""
    starts = rb'/\* Test vectors of samestep |\{"format": \d+, "op": |PK.{28}index\.npy'
    return re.match(starts, start, re.DOTALL) is not None


WRITERS = {"c": as_c, "jsonl": as_jsonl, "npz": as_npz}
