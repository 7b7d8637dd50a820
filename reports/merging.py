"""How a run's rows join a folder's: which rows it replaces, and which it conflicts with."""

from collections.abc import Mapping

import pandas as pd

from reports.results import STAGES, Facts, Results
from reports.speed import NAMES
from reports.tables import CHECK, TIMING

#: A new row replaces the earlier ones that have its values in these columns.
_KEYS = {
    "conformance": CHECK,
    "mistakes": ["op"],
    "coverage": ["op", "reference"],
    "ops": ["op"],
    "schedules": ["op"],
    "differences": ["op", "other"],
    "findings": ["op"],
    "survey": ["subject"],
    "survey_findings": ["subject"],
    "benchmarks": TIMING,
    # One sample of mutants replaces another whole.
    "mutants": [],
}


def is_whole(facts: Facts) -> bool:
    """Whether a run was neither quick nor for only some ops."""
    return not (facts["quick"] or facts["only"])


def _among(rows: pd.DataFrame, others: pd.DataFrame, keys: list[str]) -> pd.Series:
    if not keys:
        return pd.Series(True, rows.index, dtype=bool)
    known = set(others[keys].itertuples(index=False))
    found = [key in known for key in rows[keys].itertuples(index=False)]
    return pd.Series(found, rows.index, dtype=bool)


def _has_result(stage: str, rows: pd.DataFrame) -> pd.Series:
    if stage == "conformance":
        return rows["verdict"] != "not-run"
    return ~rows["status"].str.startswith(("not run", "failed"))


def _replaced(earlier: Results, stage: str, facts: Facts, rows: pd.DataFrame) -> pd.Series:
    """Which rows of the stage's main table give way to a run with these facts and rows."""
    name = STAGES[stage][0]
    old = earlier[name]
    replaced = _among(old, rows, _KEYS[name])
    if stage == "conformance" and facts.get("jit", True):
        # A case that the catalogue no longer has goes once a run would have repeated it.
        quick_runs = [run["run"] for run in earlier.runs.get(stage, []) if run["quick"]]
        as_deep = old["run"].isin(quick_runs) | (not facts["quick"])
        asked_for = old["op"].isin(rows["op"]) | (not facts["only"])
        replaced |= as_deep & asked_for
    return replaced


def _setting(stage: str, facts: Facts, versions: Mapping[str, str]) -> dict[str, object]:
    """What runs must have in common for their checks, or their timings, to share a report."""
    setting: dict[str, object] = {}
    # A clone that was never installed has no version.
    ours = facts["packages"].get("samestep", "")
    if ours[:1].isdigit():
        setting["samestep"] = ours
    if stage == "conformance":
        setting["seed"] = facts["seed"]
    else:
        setting |= {"CPU": facts["cpu"], "system": facts["system"], "threads": facts["threads"]}
    for framework, version in versions.items():
        # Builds of one release, such as 2.16.0+cpu, count as one.
        setting[NAMES.get(framework, framework)] = version.partition("+")[0]
    return setting


def _versions(checks: pd.DataFrame) -> dict[str, str]:
    known = checks[checks["version"] != ""]
    return dict(zip(known["reference"], known["version"], strict=True))


def _frameworks(facts: Facts) -> dict[str, str]:
    return {name: version for name, version in facts["packages"].items() if name in NAMES}


def conflict(earlier: Results, stage: str, facts: Facts, rows: pd.DataFrame) -> str | None:
    """Why a run with these facts, and these rows in its main table, cannot join the folder.

    Each finding of the audit and the survey names its own version. A timing can conflict only
    with timings of the same algorithm, and not with those from before the latest whole run, such as
    an earlier ``bench --full``.
    """
    subject = facts.get("subject") or "impl"
    if stage == "conformance" and stage in earlier.runs and subject != earlier.subject:
        return f"its checks are of {earlier.subject}, and this run's are of {subject}"
    if stage in ("audit", "survey", "mutants") or (stage == "benchmarks" and is_whole(facts)):
        return None
    staying = earlier[STAGES[stage][0]][~_replaced(earlier, stage, facts, rows)]
    if stage == "conformance":
        now = _setting(stage, facts, _versions(rows))
    else:
        now = _setting(stage, facts, _frameworks(facts))
        whole_runs = [run["run"] for run in earlier.runs.get(stage, []) if is_whole(run)]
        meet = (staying["contender"] == "impl") & staying["algorithm"].isin(rows["algorithm"])
        staying = staying[meet & (staying["run"] >= max(whole_runs, default=1))]
    for run in earlier.runs.get(stage, []):
        its_rows = staying[staying["run"] == run["run"]]
        if its_rows.empty:
            continue
        versions = _versions(its_rows) if stage == "conformance" else _frameworks(run)
        for name, value in _setting(stage, run, versions).items():
            if now.get(name, value) != value:
                return (
                    f"its {stage} rows have {name} {value}, but this run has {name} {now[name]} "
                    f"and would leave {len(its_rows):,} of those rows in place"
                )
    return None


def has_results_of(earlier: Results, stage: str, framework: str, ops: list[str]) -> bool:
    """Whether the folder has rows of these ops in which that framework ran."""
    rows = earlier[STAGES[stage][0]]
    theirs = rows["contender" if stage == "benchmarks" else "reference"] == framework
    return bool((theirs & rows["op"].isin(ops) & _has_result(stage, rows)).any())


def _informative(stage: str, earlier: Results, new: Results) -> dict[str, pd.DataFrame]:
    """The new tables, less the rows that say only that a framework is absent where it once ran."""
    frames = {name: new[name] for name in STAGES[stage]}
    if stage != "conformance":
        name = STAGES[stage][0]
        old, rows = earlier[name], frames[name]
        known = _among(rows, old[_has_result(stage, old)], _KEYS[name])
        frames[name] = rows[~(known & rows["status"].str.startswith("not run"))]
    return frames


def _staying(
    stage: str, earlier: Results, facts: Facts, frames: Mapping[str, pd.DataFrame]
) -> dict[str, pd.DataFrame]:
    main, *others = STAGES[stage]
    rows = earlier[main][~_replaced(earlier, stage, facts, frames[main])]
    staying = {main: rows}
    for name in others:
        old = earlier[name]
        if name == "samples":
            stays = _among(old, rows, [*TIMING, "run"])
        elif name == "survey_findings":
            stays = _among(old, rows, ["subject", "run"])
        elif name == "errors":
            # A curve is the worst of its run's cases, so it stays while any of those does.
            stays = _among(old, rows, ["op", "run"])
        else:
            stays = old["run"].isin(rows["run"]) & ~_among(old, frames[name], _KEYS[name])
        staying[name] = old[stays]
    return staying


def _without_needless_unknowns(coverage: pd.DataFrame) -> pd.DataFrame:
    """A framework's coverage is not unknown if any run looked into that framework."""
    unknown = coverage["status"] == "unknown"
    return coverage[~(unknown & coverage["reference"].isin(coverage[~unknown]["reference"]))]


def _in_earlier_order(rows: pd.DataFrame, old: pd.DataFrame, keys: list[str]) -> pd.DataFrame:
    """Each op's rows stay together, and a new row takes the place of the one that it replaces."""
    both = pd.concat([old, rows], ignore_index=True)
    places = pd.DataFrame(
        dict(
            op=both.groupby("op", sort=False).ngroup(), row=both.groupby(keys, sort=False).ngroup()
        )
    )
    return both.loc[places[len(old) :].sort_values(["op", "row"], kind="stable").index]


def merged(earlier: Results, new: Results) -> tuple[Results, Results]:
    """The folder's results after a run, and the part of them that is from earlier runs."""
    whole, kept = Results(), Results()
    for stage, names in STAGES.items():
        runs = earlier.runs.get(stage, [])
        staying = {name: earlier[name] for name in names}
        if stage in new.runs:
            facts, frames = new.stages[stage], _informative(stage, earlier, new)
            staying = _staying(stage, earlier, facts, frames)
            runs = [run for run in runs if (staying[names[0]]["run"] == run["run"]).any()]
        if runs:
            for results in (whole, kept):
                results.runs[stage] = runs
                results.frames |= staying
        if stage not in new.runs or (runs and frames[names[0]].empty):
            continue
        number = runs[-1]["run"] + 1 if runs else 1
        whole.runs[stage] = [*runs, facts | {"run": number}]
        for name in names:
            rows = frames[name].assign(run=number).astype({"run": "Int64"})
            if runs:
                rows = pd.concat([staying[name], rows])
                rows = _in_earlier_order(rows, earlier[name], _KEYS.get(name, ["op"]))
            if name == "coverage":
                rows = _without_needless_unknowns(rows)
            whole.frames[name] = rows.reset_index(drop=True)
    return whole, kept
