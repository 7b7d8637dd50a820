"""The answer of ``samestep check``, as JUnit XML and as a page."""

from collections.abc import Mapping, Sequence
from typing import Any

from reports import junit as xml
from reports import plots
from reports.page import environment

#: Each probe's name, result and detail.
Probes = Sequence[tuple[str, str, str]]


def _clean(lines: Sequence[str]) -> list[str]:
    return [*map(xml.publishable, lines)]


def junit(subject: str, conforms: bool | None, lines: Sequence[str], probes: Probes) -> bytes:
    """A test for each probe. ``conforms`` is None if there is no verdict, which is one error.

    ``subject`` is in each test's name, since CI servers show only one test of a name.
    """
    tests = [xml.Test(subject, "error", lines[0], lines)] if conforms is None else []
    for probe, result, detail in probes:
        name = f"{subject}: {probe}"
        if result == "differs":
            tests.append(xml.Test(name, "failure", detail, lines))
        elif result == "not tried":
            tests.append(xml.Test(name, "skipped", detail))
        else:
            tests.append(xml.Test(name, lines=[detail]))
    return xml.document("samestep.check", tests, lines)


def page(
    conforms: bool | None, lines: Sequence[str], probes: Probes, curve: Mapping[str, Any]
) -> bytes:
    template = environment().get_template("check.html")
    return template.render(
        title=_clean(lines)[0],
        conforms=conforms,
        lines=_clean(lines),
        probes=[*map(_clean, probes)],
        plot=plots.embedded(plots.divergence(**curve)) if curve else None,
    ).encode()
