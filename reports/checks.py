"""The answer of ``samestep check``, as JUnit XML and as a page."""

import re
from collections.abc import Mapping, Sequence
from typing import Any
from xml.etree import ElementTree

from reports import plots
from reports.page import environment

_NOT_IN_XML = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\ud800-\udfff\ufffe\uffff]")


def _clean(lines: Sequence[str]) -> list[str]:
    return [_NOT_IN_XML.sub("\ufffd", line) for line in lines]


def junit(op: str, conforms: bool, lines: Sequence[str]) -> bytes:
    lines = _clean(lines)
    suite = ElementTree.Element(
        "testsuite", name="samestep", tests="1", failures=str(int(not conforms))
    )
    case = ElementTree.SubElement(suite, "testcase", classname="samestep.check", name=op)
    body = (
        ElementTree.SubElement(case, "system-out")
        if conforms
        else ElementTree.SubElement(case, "failure", message=lines[0])
    )
    body.text = "\n".join(lines)
    return bytes(ElementTree.tostring(suite, "utf-8", xml_declaration=True))


def page(conforms: bool, lines: Sequence[str], curve: Mapping[str, Any]) -> bytes:
    template = environment().get_template("check.html")
    return template.render(
        title=_clean(lines)[0],
        conforms=conforms,
        lines=_clean(lines),
        plot=plots.divergence(**curve),
    ).encode()
