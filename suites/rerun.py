"""Repeats the runs that a results folder records."""

from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

import impl
from reports.results import Facts, Results
from suites.conformance.subjects import name_of
from suites.errors import UsageError
from suites.job import Job
from suites.references import Source

#: The mutants are drawn from the source tree, so only ``./run mutants`` can repeat them.
_NOT_REPEATED = "mutants"


def _named(run: Facts, job: Job) -> Job:
    """The job with the user's programs that this run had. A folder stores only their names."""
    subject, options = run.get("subject"), run.get("options", {})
    pythons, contenders = options.get("pythons", {}), options.get("contenders", [])
    lacking = [
        f"--python {name}=PATH"
        for name, count in pythons.items()
        if len(job.pythons.get(name, ())) < count
    ]
    lacking += [f"--contender {x}=FILE.py:FACTORY" for x in contenders if x not in job.contenders]
    if subject and not (job.subject and name_of(job.subject) == subject):
        lacking.append(f"--subject, with {subject}")
    if options.get("traces") and not job.traces:
        lacking.append("--traces DIR")
    if lacking:
        raise UsageError(
            "the run used your own code or traces, and rerun never loads those from a results "
            f"folder. Give these options again: {'; '.join(lacking)}"
        )
    return replace(
        job,
        subject=job.subject if subject else None,
        traces=job.traces if options.get("traces") else None,
        # Only the benchmarks take a second interpreter.
        pythons={name: paths[: pythons.get(name, 1)] for name, paths in job.pythons.items()},
        contenders={name: job.contenders[name] for name in contenders},
    )


def _jobs(old: Results, given: Job) -> Iterator[tuple[str, Job, int]]:
    for stage, runs in old.runs.items():
        if stage == _NOT_REPEATED:
            continue
        for run in runs:
            options = run.get("options", {})
            job = replace(
                _named(run, given),
                only=run["only"],
                quick=run["quick"],
                seed=run["seed"],
                full=options.get("full", False),
                source=options.get("source") or _source_of(run),
                timeout=options.get("timeout", given.timeout),
            )
            yield stage, job, run["threads"]


def _source_of(run: Facts) -> Source:
    """Format 1 does not store --source, but its reasons for not running live show it."""
    asked = any("recorded traces were asked for" in why for why in run["not_live"].values())
    return "recorded" if asked else "auto"


def repeat(old: Results, given: Job, out: Path) -> list[str]:
    """Repeat the runs with the options in ``given``, and return notes on what was not repeated."""
    jobs = list(_jobs(old, given))
    if not jobs:
        raise UsageError("the folder has only mutants. Repeat those with ./run mutants")
    if (out / "run.json").exists():
        raise UsageError(f"{out} has results already. Give a new folder to --out")
    for stage, job, threads in jobs:
        impl.set_num_threads(threads)
        job.run([stage], out)
    return (
        ["The mutants were not repeated: use ./run mutants."] if _NOT_REPEATED in old.runs else []
    )
