"""onert's checkpoint, schema 1. All of it is little-endian.

A header; the weights, and for Adam m and v, each a table of offsets and then the data; and the
step. Every constant of the model has an entry, in `impl.onert.order`. In m and v, that of one that
is not trained is empty.
"""

import struct
from collections.abc import Sequence
from itertools import accumulate, pairwise
from typing import NamedTuple

_MAGIC, _SCHEMA = 429, 1
#: Magic, schema, a spare byte, the offsets of m, of v and of the footer, and the number of tensors.
_HEADER = struct.Struct("<HBBIIII")
#: The step, and an epoch that is always 0.
_FOOTER = struct.Struct("<II")


class Checkpoint(NamedTuple):
    #: Each tensor's bytes: of the weights, and for Adam then of m and of v.
    sections: Sequence[Sequence[bytes]]
    step: int

    def packed(self) -> bytes:
        parts, starts, at = [], [], _HEADER.size
        for section in self.sections:
            starts.append(at)
            *offsets, at = accumulate(map(len, section), initial=at + 4 * len(section))
            parts += [struct.pack(f"<{len(offsets)}I", *offsets), *section]
        # With no slots, onert points m at the footer and leaves v at 0.
        m, v = starts[1:] or (at, 0)
        header = _HEADER.pack(_MAGIC, _SCHEMA, 0, m, v, at, len(self.sections[0]))
        return b"".join([header, *parts, _FOOTER.pack(self.step, 0)])


def _is_onert_micros(content: bytes, count: int, footer: int) -> bool:
    """onert-micro's header is the same, but its table has a 0, for the model's input."""
    start = _HEADER.size + 4 * count
    if start > footer:
        return False
    offsets = struct.unpack_from(f"<{count}I", content, _HEADER.size)
    present = [offset for offset in offsets if offset]
    fits = min(present, default=footer) == start and max(present, default=footer) <= footer
    return 0 in offsets and fits


def unpacked(content: bytes) -> Checkpoint:
    """The message of a ValueError is worded to follow the file's name."""
    if len(content) < _HEADER.size or content[:2] != _MAGIC.to_bytes(2, "little"):
        raise ValueError("is not an onert checkpoint")
    _, schema, _, m, v, footer, count = _HEADER.unpack_from(content)
    if schema != _SCHEMA:
        raise ValueError(f"has schema {schema}, but impl reads only schema {_SCHEMA}")
    if footer + _FOOTER.size != len(content):
        raise ValueError(
            f"is truncated or corrupt: it has {len(content)} bytes, not {footer + _FOOTER.size}"
        )
    if _is_onert_micros(content, count, footer):
        raise ValueError(
            "is a checkpoint of onert-micro, which has an offset for each tensor of the model and "
            "0 for those that it leaves out. impl reads only onert's: export the trained model "
            "from onert-micro, and train that"
        )
    sections = []
    bounds = [_HEADER.size, m, v, footer] if v else [_HEADER.size, footer]
    for start, end in pairwise(bounds):
        if not start + 4 * count <= end <= footer or (not v and m != footer):
            raise ValueError("is corrupt: its header does not fit its length")
        offsets = [*struct.unpack_from(f"<{count}I", content, start), end]
        if offsets != sorted(offsets) or offsets[0] != start + 4 * count:
            raise ValueError("is corrupt: its offsets are out of order")
        sections.append([content[a:b] for a, b in pairwise(offsets)])
    return Checkpoint(sections, _FOOTER.unpack_from(content, footer)[0])
