"""What the report, the docs and ``help()`` say of each op, read from `impl` and the catalogue."""

import inspect
from collections.abc import Sequence

from reports.results import Rows
from suites.catalogue.record import Op, public
from suites.core.spec import has_settings
from suites.descriptions.equations import equation
from suites.descriptions.glossary import arguments


def _row(op: Op) -> dict[str, str]:
    about = op.record.about if has_settings(op) else inspect.getdoc(public(op.id)) or ""
    lines = (f"{name}  # {x}" if x else name for name, x in arguments(op).items())
    return dict(
        op=op.id, about=about.replace("`", ""), equation=equation(op), arguments="\n".join(lines)
    )


def descriptions(ops: Sequence[Op]) -> Rows:
    """The table ``ops``."""
    return [*map(_row, ops)]


def as_markdown(ops: Sequence[Op]) -> str:
    """docs/ops.md: a table for each kind of op, with a row for each family."""
    lines = [
        "# The ops",
        "",
        "Import an op with `impl.` in front of its module. `help()` then gives an optimizer's or a",
        "scheduler's equation, its arguments, and how it differs from its namesakes.",
        "",
        "```python",
        "import impl",
        "",
        'print("Namesakes:" in impl.torch.optim.Adam.__doc__)  # True',
        "```",
        "",
        "`samestep list --markdown` writes this page.",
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
