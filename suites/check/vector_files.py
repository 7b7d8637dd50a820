"""Test vectors as JSON Lines, as an ``.npz`` and as a C header."""

import io
import json
import math
import re
from dataclasses import replace
from typing import Any

import numpy as np

from impl.records import flattened
from suites.check.vectors import Vector, Vectors


def _head(vectors: Vectors) -> dict[str, Any]:
    return {"format": vectors.format, "op": vectors.op, "dtype": vectors.dtype}


def as_jsonl(vectors: Vectors) -> bytes:
    def line(vector: Vector) -> str:
        about = {"targets": vector.targets, "settings": vector.settings}
        arrays = {key: x.tolist() for key, x in vector.arrays.items()}
        return json.dumps(_head(vectors) | about | arrays) + "\n"

    return "".join(map(line, vectors.found)).encode()


def as_npz(vectors: Vectors) -> bytes:
    index = _head(vectors) | {
        "vectors": [dict(targets=v.targets, settings=v.settings) for v in vectors.found]
    }
    arrays: dict[str, Any] = {
        f"{i}/{key}": x for i, v in enumerate(vectors.found) for key, x in v.arrays.items()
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


def as_c(vectors: Vectors) -> bytes:
    found, dtype = vectors.found, vectors.dtype
    real, suffix = ("float", "f") if dtype == "float32" else ("double", "")
    types = {name: "int" if x.dtype.kind == "i" else real for name, x in found[0].arrays.items()}
    found = [replace(v, settings=flattened(v.settings)) for v in found]
    numeric = [
        k
        for k in found[0].settings
        if all(isinstance(v.settings.get(k, ""), int | float | None) for v in found)
    ]
    lines = [
        f"/* Test vectors of samestep for {vectors.op}. Arrays go by step, and then by element.",
        "   A kernel fails where !(fabs(its value - expected) <= tolerance). A setting of None "
        "is 0. */",
        "#ifndef SAMESTEP_VECTORS_H",
        "#define SAMESTEP_VECTORS_H",
        f"#define SAMESTEP_VECTORS_FORMAT {vectors.format}",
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
            if types[name] == "int":
                cells = [*map(str, array.flat)]
            else:
                cells = [_c_number(float(x), suffix) for x in array.astype(dtype).flat] or ["0"]
            body = ",\n    ".join(", ".join(cells[k : k + 5]) for k in range(0, len(cells), 5))
            lines.append(f"static const {types[name]} samestep_{name}_{i}[] = {{\n    {body}}};")
        fields = [
            _c_string(vector.targets),
            *map(str, vector.arrays["expected"].shape),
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
