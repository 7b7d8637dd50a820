"""JUnit XML, which CI servers show as a list of tests."""

import re
from collections.abc import Sequence
from typing import Literal, NamedTuple
from xml.etree import ElementTree

from reports.paths import without_paths

_NOT_IN_XML = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\ud800-\udfff\ufffe\uffff]")
_COUNTS = {"failures": "failure", "errors": "error", "skipped": "skipped"}


class Test(NamedTuple):
    name: str
    #: None if it has passed.
    outcome: Literal["failure", "error", "skipped"] | None = None
    message: str = ""
    lines: Sequence[str] = ()


def publishable(text: str) -> str:
    return _NOT_IN_XML.sub("\ufffd", without_paths(text))


def document(classname: str, tests: Sequence[Test], lines: Sequence[str]) -> bytes:
    suite = ElementTree.Element("testsuite", name="samestep", tests=str(len(tests)))
    for count, outcome in _COUNTS.items():
        suite.set(count, str(sum(test.outcome == outcome for test in tests)))
    for test in tests:
        name = publishable(test.name)
        case = ElementTree.SubElement(suite, "testcase", classname=classname, name=name)
        if test.outcome:
            body = ElementTree.SubElement(case, test.outcome, message=publishable(test.message))
        else:
            body = ElementTree.SubElement(case, "system-out")
        body.text = publishable("\n".join(test.lines))
    ElementTree.SubElement(suite, "system-out").text = publishable("\n".join(lines))
    return bytes(ElementTree.tostring(suite, "utf-8", xml_declaration=True))


def is_ours(start: bytes) -> bool:
    return re.match(rb'(<\?xml[^>]*>\s*)?<testsuite name="samestep"', start) is not None
