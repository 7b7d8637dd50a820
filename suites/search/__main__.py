"""``python -m suites.search``, which the nox session ``search`` runs."""

import sys
from collections import Counter
from typing import Annotated

import typer

from reference.process import WorkerError
from suites.cli.progress import Progress
from suites.references import named_python
from suites.search.runner import GENERATORS, search

_PROGRAMS = {"tensorflow": 2000, "keras": 300, "torch": 300, "paddle": 300}


def main(
    seed: Annotated[int, typer.Option(min=0, help="Other programs.")] = 0,
    framework: Annotated[
        list[str] | None, typer.Option(help=f"One of {', '.join(GENERATORS)}. Repeatable.")
    ] = None,
    programs: Annotated[
        int | None, typer.Option(min=1, help="Default: 2,000 for TensorFlow, and 300 for others.")
    ] = None,
) -> None:
    """Run random programs on impl and on the live frameworks. Exits with 1 if any differs."""
    if unknown := set(framework or ()) - GENERATORS.keys():
        raise typer.BadParameter(f"no programs are drawn for {', '.join(sorted(unknown))}")
    differs = False
    with Progress() as progress:
        for name in framework or GENERATORS:
            numbers = progress.track(range(programs or _PROGRAMS[name]), f"Searching {name}")
            outcomes: Counter[str] = Counter()
            reasons: Counter[str] = Counter()
            for result in search(name, seed, numbers, named_python(name)):
                outcomes[result.outcome] += 1
                if result.outcome not in ("same", "both refuse", "differs"):
                    reasons[f"{result.outcome}: {result.detail}"] += 1
                elif result.outcome == "differs":
                    differs = True
                    print(f"\n{name} differs: {result.detail}\n{result.source}\n", flush=True)
            print(f"{name}: {', '.join(f'{count:,} {x}' for x, count in outcomes.most_common())}")
            for reason, count in reasons.most_common():
                print(f"  {count} {reason}")
    raise typer.Exit(differs)


if __name__ == "__main__":
    try:
        typer.run(main)
    except WorkerError as error:
        print(f"samestep: the search needs the live framework, and {error}", file=sys.stderr)
        sys.exit(2)
