"""The answer of ``samestep check``, as JUnit XML and as a page."""

import re
from collections.abc import Mapping, Sequence
from typing import Any
from xml.etree import ElementTree

from reports import plots
from reports.page import environment
from reports.paths import without_paths

#: Each probe's name, result and detail.
Probes = Sequence[tuple[str, str, str]]

_NOT_IN_XML = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\ud800-\udfff\ufffe\uffff]")


def _clean(lines: Sequence[str]) -> list[str]:
    return [_NOT_IN_XML.sub("\ufffd", without_paths(line)) for line in lines]


def junit(subject: str, conforms: bool | None, lines: Sequence[str], probes: Probes) -> bytes:
    """A test for each probe. ``conforms`` is None if there is no verdict, which is one error.

    ``subject`` is in each test's name, since CI servers show only one test of a name.
    """
    subject, *lines = _clean([subject, *lines])
    suite = ElementTree.Element("testsuite", name="samestep")
    if conforms is None:
        case = ElementTree.SubElement(suite, "testcase", classname="samestep.check", name=subject)
        ElementTree.SubElement(case, "error", message=lines[0]).text = "\n".join(lines)
    for name, result, detail in map(_clean, probes):
        case = ElementTree.SubElement(
            suite, "testcase", classname="samestep.check", name=f"{subject}: {name}"
        )
        if result == "differs":
            ElementTree.SubElement(case, "failure", message=detail).text = "\n".join(lines)
        elif result == "not tried":
            ElementTree.SubElement(case, "skipped", message=detail)
        else:
            ElementTree.SubElement(case, "system-out").text = detail
    suite.set("tests", str(len(suite)))
    for count, tag in (("failures", "failure"), ("errors", "error"), ("skipped", "skipped")):
        suite.set(count, str(len(suite.findall(f"testcase/{tag}"))))
    ElementTree.SubElement(suite, "system-out").text = "\n".join(lines)
    return bytes(ElementTree.tostring(suite, "utf-8", xml_declaration=True))


def page(
    conforms: bool | None, lines: Sequence[str], probes: Probes, curve: Mapping[str, Any]
) -> bytes:
    template = environment().get_template("check.html")
    return template.render(
        title=_clean(lines)[0],
        conforms=conforms,
        lines=_clean(lines),
        probes=[*map(_clean, probes)],
        plot=plots.divergence(**curve) if curve else None,
    ).encode()
