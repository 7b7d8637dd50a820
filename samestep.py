"""The ``samestep`` command's entry point."""

import sys
from pathlib import Path


def main() -> None:
    # ``python -m`` puts the working directory first, where a ``reports`` may be the user's own.
    here = Path(__file__).resolve().parent
    if Path.cwd().resolve() != here:
        sys.path[:] = [entry for entry in sys.path if Path(entry).resolve() != Path.cwd().resolve()]

    try:
        from suites.cli.app import main as command

        command()
    except KeyboardInterrupt:
        sys.exit(130)


if __name__ == "__main__":
    main()
