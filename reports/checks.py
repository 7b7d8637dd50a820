"""The answer of ``samestep check``, as JUnit XML and as a page."""

import re
from collections.abc import Mapping, Sequence
from typing import Any
from xml.etree import ElementTree

from reports import plots
from reports.page import environment
from reports.paths import without_paths

_NOT_IN_XML = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\ud800-\udfff\ufffe\uffff]")


def _clean(lines: Sequence[str]) -> list[str]:
    return [_NOT_IN_XML.sub("\ufffd", without_paths(line)) for line in lines]


def junit(op: str, conforms: bool | None, lines: Sequence[str]) -> bytes:
    """``conforms`` is None if there is no verdict."""
    name, *lines = _clean([op, *lines])
    counts = dict(failures=str(int(conforms is False)), errors=str(int(conforms is None)))
    suite = ElementTree.Element("testsuite", dict(name="samestep", tests="1") | counts)
    case = ElementTree.SubElement(suite, "testcase", classname="samestep.check", name=name)
    if conforms:
        body = ElementTree.SubElement(case, "system-out")
    else:
        tag = "error" if conforms is None else "failure"
        body = ElementTree.SubElement(case, tag, message=lines[0])
    body.text = "\n".join(lines)
    return bytes(ElementTree.tostring(suite, "utf-8", xml_declaration=True))


def page(conforms: bool | None, lines: Sequence[str], curve: Mapping[str, Any]) -> bytes:
    template = environment().get_template("check.html")
    return template.render(
        title=_clean(lines)[0],
        conforms=conforms,
        lines=_clean(lines),
        plot=plots.divergence(**curve) if curve else None,
    ).encode()
