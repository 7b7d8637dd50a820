"""The changes between two runs, as JUnit XML for CI and as Markdown for a pull request."""

import re

from reports import junit as xml
from reports.changes import KINDS, Changes

_MARK = "<!-- samestep report -->"
#: A comment on a pull request may have 65,536 characters, so a long list is cut short.
_MOST_LINES, _LONGEST_LINE = 25, 400


def junit(changes: Changes | str) -> bytes:
    """A test for each kind of change; or one error, given the reason why there is no answer."""
    if isinstance(changes, str):
        return xml.document("samestep.report", [xml.Test("report", "error", changes)], [changes])
    tests = []
    for kind, found in changes.kinds.items():
        failing = [change.text for change in found.changes if changes.fails(kind, change)]
        lines = [changes.scope_of(kind), *(change.text for change in found.changes)]
        if failing:
            tests.append(xml.Test(kind, "failure", failing[0], lines))
        elif kind in changes.uncompared:
            tests.append(xml.Test(kind, "error", changes.headline, lines))
        elif not found.compared:
            tests.append(xml.Test(kind, "skipped", f"The two runs share no {KINDS[kind]}"))
        elif kind not in changes.fail_on:
            tests.append(xml.Test(kind, "skipped", "--fail-on does not include it", lines))
        else:
            tests.append(xml.Test(kind, lines=lines))
    return xml.document("samestep.report", tests, [changes.headline, *changes.setting_lines])


def is_markdown(start: bytes) -> bool:
    return start.startswith(_MARK.encode())


def _as_code(text: str) -> str:
    """In a code span, no text becomes a link, a mention or HTML."""
    line = " ".join(text.split())[:_LONGEST_LINE]
    fence = "`" * (1 + max(map(len, re.findall("`+", line)), default=0))
    return f"{fence} {line} {fence}"


def _listed(lines: list[str]) -> list[str]:
    rest = len(lines) - _MOST_LINES
    return [
        *lines[:_MOST_LINES],
        *([f"- And {rest:,} more, in the report."] if rest > 0 else []),
        "",
    ]


def markdown(changes: Changes | str) -> bytes:
    if isinstance(changes, str):
        return f"{_MARK}\n## samestep: No answer\n\n{_as_code(xml.publishable(changes))}\n".encode()
    lines = [_MARK, f"## samestep: {changes.headline}", ""]
    if changes.setting:
        lines += [
            "### Environment",
            "",
            *_listed([f"- {_as_code(x)}" for x in changes.setting_lines]),
        ]
    for kind, found in changes.kinds.items():
        if found.compared or found.changes:
            lines += [f"### {kind.capitalize()}", "", changes.scope_of(kind), ""]
        items = []
        for change in sorted(found.changes, key=lambda change: not change.is_worse):
            fails = changes.fails(kind, change)
            items.append(f"- {'**Fails:** ' if fails else ''}{_as_code(change.text)}")
        lines += _listed(items) if items else []
    return "\n".join([*lines, *changes.warnings, ""]).encode()
