"""What ``help()`` shows after the docstring of an optimizer or a scheduler."""

import textwrap
from collections.abc import Iterator, Sequence

from suites.catalogue.record import Op
from suites.core.conventions import Conventions, conventions, of_the_warmup_in_general
from suites.core.spec import Spec, has_settings
from suites.descriptions.equations import equation, has_a_formula
from suites.descriptions.glossary import arguments

_HEADER = "Written by `samestep list --docstrings`, from the ops' records. Do not edit it."
_SYMBOLS = {
    "optimizer": "Here w is a weight, g its gradient, and t the step, counted from 1.",
    "scheduler": "This is the general form of its family, at step t.",
}


def _item(text: str) -> str:
    return textwrap.fill(text, 92, initial_indent=" " * 4, subsequent_indent=" " * 8)


def _at_its_defaults(spec: Spec) -> Conventions:
    settings = spec.defaults | spec.needed({})
    return conventions(spec, settings) | of_the_warmup_in_general(spec)


def _other_defaults(spec: Spec, twin: Spec) -> list[str]:
    ours, theirs = spec.by_meaning(spec.defaults), twin.by_meaning(twin.defaults)
    return [
        f"{twin.spellings[meaning]}={value!r}"
        for meaning, value in theirs.items()
        if meaning in ours and (value or 0) != (ours[meaning] or 0)
    ]


def _namesakes(spec: Spec) -> Iterator[str]:
    """Each twin in another dialect, but for the raw ops, with what it does otherwise."""
    ours, items = _at_its_defaults(spec), []
    topics: set[str] = set()
    for twin in spec.twins():
        dialect = twin.record.dialect
        is_alias = twin.op.id != twin.record.op
        if dialect is spec.record.dialect or dialect.caller_keeps_state or is_alias:
            continue
        unlike = {k: x for k, x in _at_its_defaults(twin).items() if ours.get(k, x) != x}
        topics |= unlike.keys()
        sentences = [f"It {text}." for text in unlike.values()]
        if defaults := _other_defaults(spec, twin):
            sentences.append(f"It defaults to {', '.join(defaults)}.")
        items.append(f"{twin.op.id}: {' '.join(sentences) or 'No difference is on record.'}")
    if not items:
        yield "No other framework has an op of this algorithm."
        return
    yield from (f"This op {text}." for topic, text in ours.items() if topic in topics)
    yield from items
    yield "`samestep diff` compares any two step by step, under your settings."


def _text(op: Op) -> str:
    sections = {
        "Args": [_item(f"{name}: {meaning}") for name, meaning in arguments(op).items()],
        "Namesakes": [*map(_item, _namesakes(Spec(op, whole=True)))],
    }
    if text := equation(op):
        heading = "General form" if has_a_formula(op.record.about) else "Equation"
        sections = {
            heading: [textwrap.indent(text, " " * 4), "", _item(_SYMBOLS[op.kind])],
            **sections,
        }
    return "\n\n".join("\n".join([f"{title}:", *lines]) for title, lines in sections.items())


def reference_texts(ops: Sequence[Op]) -> str:
    """The file impl/records/reference.txt."""
    chosen = (op for op in ops if has_settings(op) and op.id == op.record.op)
    return "\n\n".join([_HEADER, *(f"## {op.id}\n\n{_text(op)}" for op in chosen)]) + "\n"
