"""``python -m suites.search``, which the nox session ``search`` runs."""

import sys
from collections import Counter
from collections.abc import Iterable
from typing import Annotated

import typer

from reference.process import NotInstalledError, WorkerError
from suites.cli.progress import Progress
from suites.references import named_python
from suites.search import steps
from suites.search.runner import GENERATORS, Result, search, steps_trial

_PROGRAMS = {"tensorflow": 2000, "keras": 300, "torch": 300, "paddle": 300}
#: These have only optimizers and schedulers, and are searched where they have been built.
_OPTIONAL = ("fluid", "java")
_FRAMEWORKS = (*GENERATORS, *_OPTIONAL)


def _differs(title: str, results: Iterable[Result]) -> bool:
    """Print what differs, and then the counts."""
    outcomes: Counter[str] = Counter()
    reasons: Counter[str] = Counter()
    for result in results:
        outcomes[result.outcome] += 1
        if result.outcome == "differs":
            print(f"\n{title} differ: {result.detail}\n{result.source}\n", flush=True)
        elif result.outcome not in ("same", "both refuse"):
            reasons[f"{result.outcome}: {result.detail}"] += 1
    print(f"{title}: {', '.join(f'{count:,} {x}' for x, count in outcomes.most_common())}")
    for reason, count in reasons.most_common():
        print(f"  {count} {reason}")
    return "differs" in outcomes


def main(
    seed: Annotated[
        int, typer.Option(min=0, help="The random seed for the programs and runs.")
    ] = 0,
    framework: Annotated[
        list[str] | None,
        typer.Option(
            help=f"Search only this framework: {', '.join(_FRAMEWORKS)}. Can be repeated."
        ),
    ] = None,
    programs: Annotated[
        int | None,
        typer.Option(
            min=0,
            help="The number of programs. Default: 2,000 for TensorFlow, and 300 for the others.",
        ),
    ] = None,
    runs: Annotated[
        int, typer.Option(min=0, help="The number of runs of each optimizer and scheduler.")
    ] = 20,
) -> None:
    """Try random programs and runs on impl and the live frameworks. Exits with 1 if any differs."""
    unknown = set(framework or ()) - set(_FRAMEWORKS)
    if unknown:
        raise typer.BadParameter(f"unknown framework: {', '.join(sorted(unknown))}")
    differences = []
    with Progress() as progress:
        for name in framework or _FRAMEWORKS:
            python = named_python(name)
            if name in GENERATORS and programs != 0:
                title = f"{name}'s programs"
                numbers = progress.track(range(programs or _PROGRAMS[name]), f"Searching {title}")
                differences.append(_differs(title, search(name, seed, numbers, python)))
            if runs:
                title = f"{name}'s optimizers and schedulers"
                numbers = progress.track(
                    range(runs * len(steps.ops_of(name))), f"Searching {title}"
                )
                try:
                    results = search(name, seed, numbers, python, steps_trial)
                    differences.append(_differs(title, results))
                except NotInstalledError as error:
                    if framework or name not in _OPTIONAL:
                        raise
                    print(f"{title}: not searched, as {error}")
    if not differences:
        raise typer.BadParameter("these options leave nothing to search")
    raise typer.Exit(any(differences))


if __name__ == "__main__":
    try:
        typer.run(main)
    except WorkerError as error:
        print(f"samestep: the search needs the live framework, and {error}", file=sys.stderr)
        sys.exit(2)
