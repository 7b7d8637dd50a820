"""A port's last line, which tells one that may be replaced from one that the user has edited."""

import hashlib

_START = b"# samestep port --out replaces this file only while it is unedited: "


def _line(code: bytes) -> bytes:
    return _START + hashlib.sha256(code).hexdigest()[:16].encode() + b"\n"


def sealed(code: str) -> str:
    text = code + "\n\n"
    return text + _line(text.encode()).decode()


def is_intact(content: bytes) -> bool:
    """Whatever a checkout has made of the line ends."""
    content = content.replace(b"\r\n", b"\n")
    code = content.rpartition(_START)[0]
    return content == code + _line(code)
