"""The rows that a run will write, as far as they are known before it starts."""

from collections.abc import Sequence
from contextlib import suppress

import pandas as pd

from reports import tables
from suites.benchmarks import plan
from suites.catalogue.record import Op
from suites.conformance.subjects import Subject
from suites.references import NoTraceError, References


def checks(
    ops: Sequence[Op], references: References, seed: int, quick: bool, subject: Subject
) -> pd.DataFrame:
    """Each check, with the version of its reference."""
    rows, versions = [], references.versions
    for op in ops:
        for config, case in subject.cases(op, seed, quick):
            name = op.framework_of(config)
            if name not in versions and subject.has(op):
                with suppress(NoTraceError):
                    versions[name] = references[name].request(op, case).result().version
            check = dict(op=op.id, case=config.name, dtype=case.dtype, reference=name)
            rows += [
                check | dict(backend=x, version=versions.get(name, ""))
                for x in subject.backends(op)
            ]
    return tables.table("conformance", rows)


def timings(ops: Sequence[Op], scope: plan.Scope) -> pd.DataFrame:
    rows = [
        dict(op=op, contender=contender, mode=mode)
        | dict(algorithm=race.algorithm, workload=race.work, elements=race.elements)
        for race in plan.races(ops, scope)
        for op, contender, mode, _ in race.entries
    ]
    return tables.table("benchmarks", rows)
