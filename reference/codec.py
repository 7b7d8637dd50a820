"""Bytes for JSON data that may hold arrays. Equal data gives equal bytes, and none is pickled.

A message is one line of JSON, then the arrays' elements, little-endian and in C order. In the JSON
an array is ``{"$array": [dtype, shape, offset]}`` and a tuple is ``{"$tuple": [...]}``. The dtype
is NumPy's code, or ``"bfloat16"``, which NumPy lacks: the reader says what to make of that.
"""

from __future__ import annotations

import json
import struct
from typing import TYPE_CHECKING, Any, Callable

import numpy as np

if TYPE_CHECKING:
    from numpy.typing import DTypeLike

_LENGTH = struct.Struct("<Q")
#: Starts each message on a stream, so that a program's own output is not taken for one.
_MARK = b"\0step"
#: bfloat16 for a process that has only NumPy: its bits, under its name.
TAGGED_BFLOAT16 = np.dtype([("bfloat16", "<u2")])


def is_bfloat16(dtype: np.dtype[Any]) -> bool:
    return dtype.name == "bfloat16" or dtype == TAGGED_BFLOAT16


def encode(data: object) -> bytes:
    elements = bytearray()

    def plain(value: object) -> object:
        if isinstance(value, (np.ndarray, np.generic)):
            array = np.asarray(value, value.dtype.newbyteorder("<"))
            code = "bfloat16" if is_bfloat16(value.dtype) else array.dtype.str
            entry = {"$array": [code, array.shape, len(elements)]}
            elements.extend(array.tobytes())
            return entry
        if isinstance(value, dict):
            return {key: plain(item) for key, item in value.items()}
        if isinstance(value, (list, tuple)):
            items = [plain(item) for item in value]
            return {"$tuple": items} if isinstance(value, tuple) else items
        return value

    return json.dumps(plain(data), separators=(",", ":")).encode() + b"\n" + elements


def decode(message: bytes, bfloat16: DTypeLike = TAGGED_BFLOAT16) -> Any:
    header, _, elements = message.partition(b"\n")

    def rich(entry: dict[str, Any]) -> object:
        if "$tuple" in entry:
            return tuple(entry["$tuple"])
        if "$array" not in entry:
            return entry
        code, shape, offset = entry["$array"]
        dtype = np.dtype(bfloat16 if code == "bfloat16" else code)
        data = elements[offset : offset + dtype.itemsize * int(np.prod(shape))]
        return np.frombuffer(data, dtype).reshape(shape).astype(dtype.newbyteorder("="))

    return json.loads(header, object_hook=rich)


def framed(data: object) -> bytes:
    """A message as it goes on a stream."""
    message = encode(data)
    return _MARK + _LENGTH.pack(len(message)) + message


def receive(read: Callable[[int], bytes], bfloat16: DTypeLike = TAGGED_BFLOAT16) -> Any:
    """The next message of the stream that ``read`` reads; EOFError if the other side has gone."""
    if _exactly(read, len(_MARK)) != _MARK:
        raise ValueError("the stream holds something that is not a message")
    (size,) = _LENGTH.unpack(_exactly(read, _LENGTH.size))
    return decode(_exactly(read, size), bfloat16)


def _exactly(read: Callable[[int], bytes], size: int) -> bytes:
    data = read(size)
    if len(data) < size:
        raise EOFError
    return data
