"""What the report and the docs say of each op, read from `impl` and the catalogue."""

import inspect
import re
from collections.abc import Sequence

from reports.results import Rows
from suites import catalogue
from suites.catalogue.record import Op, public
from suites.core.spec import has_settings
from suites.core.subjects import steps_of


def _plain(thing: object) -> str:
    return (inspect.getdoc(thing) or "").replace("`", "")


def equation(op: Op) -> str:
    """Its algorithm's; or for an optimizer, that of the rule which its main case runs."""
    if not has_settings(op) or op.record.takes.optimizer:
        return ""
    if op.kind == "scheduler" or op.record.algorithm.equation:
        return op.record.algorithm.equation
    steps = steps_of(next(op.cases(catalogue.SEED))[1])
    rule = next((rule for step in steps for rule, _ in step if not rule.modifies), None)
    if rule is None:
        return ""
    texts = _plain(inspect.getmodule(rule.update)), _plain(rule.update)
    return "\n\n".join(filter(None, texts))


def _arguments(op: Op) -> str:
    found = inspect.signature(public(op.id)).parameters.values()
    bare = (p.replace(annotation=p.empty) for p in found if p.name != "self")
    return re.sub(r"<[^>]*>", "...", "\n".join(map(str, bare)))


def descriptions(ops: Sequence[Op]) -> Rows:
    """The table ``ops``."""
    return [
        dict(op=op.id, about=_plain(public(op.id)), equation=equation(op), arguments=_arguments(op))
        for op in ops
    ]


def as_markdown(ops: Sequence[Op]) -> str:
    """docs/ops.md: a table for each kind of op, with a row for each family."""
    lines = [
        "# The ops",
        "",
        "Written by `samestep list --markdown`. Each is imported with `impl.` in front.",
    ]
    for kind in dict.fromkeys(op.kind for op in ops):
        lines += ["", f"## {kind.capitalize()}", "", "| Family | Module | Ops |", "|---|---|---|"]
        families: dict[str, dict[str, list[str]]] = {}
        for op in (op for op in ops if op.kind == kind):
            module, _, name = op.id.rpartition(".")
            families.setdefault(op.family, {}).setdefault(module, []).append(f"`{name}`")
        for family, modules in families.items():
            for row, (module, names) in enumerate(modules.items()):
                lines.append(f"| {'' if row else family} | `{module}` | {', '.join(names)} |")
    return "\n".join(lines) + "\n"
