"""Samples the mutants, and tries each."""

from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from fnmatch import fnmatchcase
from random import Random

import impl
from reports.results import Rows
from suites.errors import UsageError
from suites.mutants.changes import ROOT, Mutant, mutants
from suites.mutants.reach import Reach
from suites.mutants.reasons import reason
from suites.mutants.trial import caught_by
from suites.progress import Track

#: A line that nearly every op runs gets no more checks than this, which can only lower the score.
MOST_CHECKS = 1000


def sample(seed: int, count: int, files: Sequence[str] = ()) -> list[Mutant]:
    """Every mutant that is not left out is as likely as any other."""
    found = [
        mutant
        for mutant in mutants()
        if any(fnmatchcase(mutant.file, pattern) for pattern in files or ["*"])
        and not reason("left_out", mutant)
    ]
    if not found:
        raise UsageError(f"no mutant is in {', '.join(files)}: name files as in 'impl/rules/*'")
    chosen = Random(seed).sample(range(len(found)), min(count, len(found)))
    return [found[k] for k in sorted(chosen)]


def _row(mutant: Mutant, reach: Reach) -> dict[str, object]:
    checks = reach.serving(mutant)[:MOST_CHECKS]
    fault = caught_by(str(ROOT / mutant.file), mutant.source(), checks)
    if fault:
        status, detail = "caught", fault.partition("\n")[0]
    elif equivalent := reason("equivalent", mutant):
        status, detail = "equivalent", equivalent
    else:
        status, detail = "survived", ""
    return dict(
        folder=mutant.folder,
        file=mutant.file,
        line=mutant.start[0],
        scope=mutant.scope,
        before=mutant.before,
        after=mutant.after,
        status=status,
        checks=len(checks),
        detail=detail,
    )


def tried(chosen: Sequence[Mutant], reach: Reach, track: Track) -> Rows:
    """The table ``mutants``."""
    pool = ThreadPoolExecutor(impl.get_num_threads())
    try:
        pending = [pool.submit(_row, mutant, reach) for mutant in chosen]
        return [future.result() for future in track(pending, "Trying the mutants")]
    finally:
        pool.shutdown(cancel_futures=True)
