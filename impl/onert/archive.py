"""The zip that TensorFlow Lite's tools append to a model, with files such as ``labels.txt``."""

import shutil
from copy import copy
from io import BytesIO
from zipfile import BadZipFile, ZipFile, is_zipfile

#: How an entry of a zip's directory begins. Weights alone can pass ``is_zipfile``, by chance.
_ENTRY = b"PK\1\2"


def appended(content: bytes) -> ZipFile | None:
    """The zip at the end of a model, if it has one. It is a ValueError if that is unreadable."""
    if not (is_zipfile(BytesIO(content)) and _ENTRY in content):
        return None
    try:
        archive = ZipFile(BytesIO(content))
        damaged = archive.testzip()
        if damaged:
            raise BadZipFile(f"{damaged} is damaged")
    except Exception as error:
        # Each kind of compression has errors of its own.
        raise ValueError(f"has files zipped to its end that cannot be read: {error}") from None
    return archive


def append(content: bytes, archive: ZipFile) -> bytes:
    """A zip counts its offsets from the start of the whole file, so it is written anew."""
    whole = BytesIO(content)
    whole.seek(len(content))
    with ZipFile(whole, "w") as target:
        target.comment = archive.comment
        for member in archive.infolist():
            with archive.open(member) as source, target.open(copy(member), "w") as copied:
                shutil.copyfileobj(source, copied)
    return whole.getvalue()
