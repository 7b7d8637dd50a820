"""Takes the paths of the user's machine out of text that may be published."""

import os
import re
import sys
import tempfile
from functools import lru_cache
from pathlib import PurePosixPath

_START = r"(?:file://|~[\w.-]*|(?:\.\.?/)*\.\.?)?/"
#: A path follows no word, but it may follow a compiler's flag, as in -I/usr/include.
_BEFORE = r"(?:(?<![\w./)\]<])|(?<=\s-[A-Za-z]))"
_NAME = r"""[^\s/:;,'"()\[\]<>]+"""
#: In quotes, a path may hold anything.
_QUOTED = re.compile(rf"""(?<=(['"])){_START}[^/:'"\n]+/[^'"\n]+(?=\1)""")
#: Elsewhere, a folder's name may have up to three words. One name after a slash is no path.
_BARE = re.compile(rf"{_BEFORE}{_START}(?:{_NAME}(?: {_NAME}){{0,2}}/+)+{_NAME}")
_WINDOWS = re.compile(r"""\b[A-Za-z]:\\+(?:[^\\:'"\n]+\\+)+""")
_ELIDED = ".../"


@lru_cache
def _any_of(folders: tuple[str, ...]) -> re.Pattern[str]:
    """These folders, whatever their names hold, at the start of a path."""
    names = {folder.rstrip("/") for folder in folders if folder.startswith("/")} - {""}
    either = "|".join(map(re.escape, sorted(names, key=len, reverse=True))) or "(?!)"
    return re.compile(rf"{_BEFORE}(?:{either})(?![\w-])")


def _last_name(found: re.Match[str]) -> str:
    return _ELIDED + PurePosixPath(found[0]).name


def without_paths(text: str) -> str:
    """Of each path, only the last name stays: ``.../libtorch.so``."""
    if "/" not in text and "\\" not in text:
        return text
    home = os.path.expanduser("~")  # noqa: PTH111
    known = (home, os.environ.get("PWD", ""), sys.prefix, tempfile.gettempdir())
    # As a plain path whose last name says nothing, so that the rules for any path can take over.
    text = _any_of(known).sub("/folder/...", text)
    text = _BARE.sub(_last_name, _QUOTED.sub(_last_name, text))
    return _WINDOWS.sub(_ELIDED, text)
