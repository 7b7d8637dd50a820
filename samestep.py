"""The ``samestep`` command's entry point, and `assert_conforms`."""

import io
import signal
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from importlib.util import find_spec
from pathlib import Path
from types import ModuleType
from typing import Any

__all__ = ["assert_conforms", "main"]

_HERE = Path(__file__).resolve().parent
_PACKAGES = ("impl", "reference", "reports", "suites")
#: Our modules whose names are the user's between calls.
_set_aside: dict[str, ModuleType] = {}


def _is_ours(package: str) -> bool:
    loaded = sys.modules.get(package)
    origin = getattr(loaded or find_spec(package), "__file__" if loaded else "origin", None)
    return origin is not None and Path(origin).resolve().parent == _HERE / package


@contextmanager
def _own_packages() -> Iterator[None]:
    """A kernel's author may well have a ``reference.py``. Meanwhile, such names mean ours."""
    taken = [package for package in _PACKAGES if not _is_ours(package)]

    def exchange(others: dict[str, ModuleType]) -> dict[str, ModuleType]:
        names = [name for name in list(sys.modules) if name.partition(".")[0] in taken]
        removed = {name: sys.modules.pop(name) for name in names}
        sys.modules.update(others)
        return removed

    if not taken:
        yield
        return
    theirs = exchange(_set_aside)
    sys.path.insert(0, str(_HERE))
    try:
        yield
    finally:
        sys.path.remove(str(_HERE))
        _set_aside.update(exchange(theirs))


def assert_conforms(
    factory: Callable[..., Any], op: str, /, *, dtype: str = "float32", **settings: Any
) -> None:
    """For pytest: as ``samestep check OP --python``, in this process. ``settings`` are its
    ``--set``."""
    __tracebackhide__ = True
    with _own_packages():
        from suites.check.answer import of_factory

        answer = of_factory(factory, op, settings, dtype)
        lines = answer.lines
    if not answer.conforms:
        raise AssertionError("\n".join(lines))


def main() -> None:
    # ``python -m`` puts the working directory first, where a ``reports`` may be the user's own.
    if (folder := Path.cwd().resolve()) != _HERE:
        sys.path[:] = [entry for entry in sys.path if Path(entry).resolve() != folder]

    # So that a request to end also removes what is half written.
    for name in ("SIGTERM", "SIGHUP"):
        if (fatal := getattr(signal, name, None)) and signal.getsignal(fatal) == signal.SIG_DFL:
            signal.signal(fatal, lambda number, _: sys.exit(128 + number))
    # The answers hold formulas, which a locale's own encoding may have no letters for.
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            errors = "backslashreplace" if stream.errors == "strict" else stream.errors
            stream.reconfigure(encoding="utf-8", errors=errors)
    try:
        from suites.cli.app import main as command

        command()
    except KeyboardInterrupt:
        sys.exit(130)
    except Exception as error:
        # Python would exit with 1, which here means that something differs.
        print(f"samestep: cannot start: {type(error).__name__}: {error}", file=sys.stderr)
        sys.exit(2)


if __name__ == "__main__":
    main()
