"""The ``samestep`` command's entry point, and `assert_conforms`."""

import signal
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any

__all__ = ["assert_conforms", "main"]


def assert_conforms(
    factory: Callable[..., Any], op: str, /, *, dtype: str = "float32", **settings: Any
) -> None:
    """For pytest: as ``samestep check OP --python``, in this process. ``settings`` are its
    ``--set``."""
    __tracebackhide__ = True
    from suites.check.answer import of_factory

    if not (answer := of_factory(factory, op, settings, dtype)).conforms:
        raise AssertionError("\n".join(answer.lines))


def main() -> None:
    # ``python -m`` puts the working directory first, where a ``reports`` may be the user's own.
    here = Path(__file__).resolve().parent
    if Path.cwd().resolve() != here:
        sys.path[:] = [entry for entry in sys.path if Path(entry).resolve() != Path.cwd().resolve()]

    # So that a request to end also ends the workers, and removes what is half written.
    signal.signal(signal.SIGTERM, lambda number, _: sys.exit(128 + number))
    try:
        from suites.cli.app import main as command

        command()
    except KeyboardInterrupt:
        sys.exit(130)


if __name__ == "__main__":
    main()
