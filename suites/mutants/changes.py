"""The one-line changes that can be made to `impl`."""

import ast
from collections.abc import Iterator
from copy import copy
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import NamedTuple

import impl

ROOT = Path(impl.__file__).parents[1]

_OPERATORS: dict[type, type] = {
    ast.Add: ast.Sub,
    ast.Sub: ast.Add,
    ast.Mult: ast.Div,
    ast.Div: ast.Mult,
    ast.FloorDiv: ast.Mult,
    ast.Mod: ast.FloorDiv,
    ast.Pow: ast.Mult,
    ast.BitAnd: ast.BitOr,
    ast.And: ast.Or,
    ast.Or: ast.And,
    ast.Lt: ast.LtE,
    ast.LtE: ast.Lt,
    ast.Gt: ast.GtE,
    ast.GtE: ast.Gt,
    ast.Eq: ast.NotEq,
    ast.NotEq: ast.Eq,
    ast.Is: ast.IsNot,
    ast.IsNot: ast.Is,
    ast.In: ast.NotIn,
    ast.NotIn: ast.In,
}
_PAIRS = [("min", "max"), ("minimum", "maximum"), ("floor", "ceil"), ("any", "all")]
_OPPOSITES = dict(_PAIRS) | {second: first for first, second in _PAIRS}

#: Fields that hold types or a class's options, and keywords that only check the code itself.
_NO_BEHAVIOUR = ("annotation", "returns", "bases")
_SELF_CHECKS = ("strict", "stacklevel", "frozen", "slots")


@dataclass(frozen=True)
class Mutant:
    #: From the project's root.
    file: str
    #: The function or class that it is in, such as ``Adam.__init__``; empty at the top level.
    #: An op's record has a scope of its own, such as ``Adam.Record``.
    scope: str
    #: Where the expression starts and ends: a line from 1, and a byte of that line from 0.
    start: tuple[int, int]
    end: tuple[int, int]
    #: The lines of its statement, and those of its scope.
    statement: range
    around: range
    #: Whether it runs on import or is cached, and so counts for checks that do not run it.
    runs_once: bool
    before: str
    after: str

    @property
    def folder(self) -> str:
        return "/".join(Path(self.file).parts[:-1][:2])

    @property
    def changed_line(self) -> str:
        """For a reader, without the brackets that `after` may have."""
        head, tail = self._split()
        bare = self.after[1:-1] if self.after.startswith("(") else self.after
        line_start = head.splitlines()[-1] if self.start[1] else ""
        return f"{line_start}{bare}{tail.splitlines()[0]}".strip()

    def _split(self) -> tuple[str, str]:
        """Its file, before and after the expression."""
        lines = _lines_of(self.file)
        (first, start), (last, end) = self.start, self.end
        head = b"".join([*lines[: first - 1], lines[first - 1][:start]])
        return head.decode(), b"".join([lines[last - 1][end:], *lines[last:]]).decode()

    def source(self) -> bytes:
        """Its file, changed."""
        return self.after.join(self._split()).encode()


@cache
def _lines_of(file: str) -> list[bytes]:
    return (ROOT / file).read_bytes().splitlines(keepends=True)


def _with(node: ast.AST, **fields: object) -> ast.AST:
    changed = copy(node)
    vars(changed).update(fields)
    return changed


def _variants(node: ast.AST) -> Iterator[ast.AST]:
    match node:
        case ast.BinOp(op=op) | ast.BoolOp(op=op) | ast.AugAssign(op=op) if type(op) in _OPERATORS:
            yield _with(node, op=_OPERATORS[type(op)]())
        case ast.Compare(ops=ops):
            for k, comparison in enumerate(ops):
                yield _with(node, ops=[*ops[:k], _OPERATORS[type(comparison)](), *ops[k + 1 :]])
        case ast.UnaryOp(op=ast.Not() | ast.USub() | ast.Invert(), operand=operand):
            yield operand
        case ast.Constant(value=bool(value)):
            yield ast.Constant(not value)
        case ast.Constant(value=int(value)):
            yield ast.Constant(value + 1)
        case ast.Constant(value=float(value)):
            yield ast.Constant(value * 1.25 if value else 0.25)
        case ast.Call(func=ast.Name(id=name)) if name in _OPPOSITES:
            yield _with(node, func=ast.Name(_OPPOSITES[name]))
        case ast.Call(func=ast.Attribute(attr=name)) if name in _OPPOSITES:
            yield _with(node, func=_with(node.func, attr=_OPPOSITES[name]))


def _only_wording(node: ast.AST) -> bool:
    """Whether it only builds a message, or checks the code itself."""
    match node:
        case ast.Raise() | ast.JoinedStr() | ast.Assert():
            return True
        case ast.FunctionDef(name="__repr__") | ast.If(test=ast.Name(id="TYPE_CHECKING")):
            return True
        case ast.Call(func=ast.Name(id="print") | ast.Attribute(attr="warn")):
            return True
        case ast.If(body=[ast.Expr(value=call)], orelse=[]) if _only_wording(call):
            return True
        case ast.keyword(arg=name, value=ast.Constant()):
            return name in _SELF_CHECKS
    return False


def _only_raises(block: list[ast.stmt]) -> bool:
    """Whether it is a ``raise``, after assignments that gather its message."""
    *before, last = block
    return isinstance(last, ast.Raise) and all(isinstance(x, ast.Assign) for x in before)


def _end(node: ast.expr | ast.stmt) -> tuple[int, int]:
    """A node that was parsed has one."""
    assert node.end_lineno is not None
    assert node.end_col_offset is not None
    return node.end_lineno, node.end_col_offset


def _lines(node: ast.stmt) -> range:
    """Of a statement; of one that has a body, only those before it."""
    body = getattr(node, "body", None)
    last = max(body[0].lineno - 1, node.lineno) if body else _end(node)[0]
    return range(node.lineno, last + 1)


class _Place(NamedTuple):
    file: str
    scope: str
    statement: range
    around: range
    runs_once: bool


def _walk(node: ast.AST, place: _Place) -> Iterator[Mutant]:
    if _only_wording(node):
        return
    if isinstance(node, ast.stmt):
        place = place._replace(statement=_lines(node))
    if isinstance(node, ast.FunctionDef | ast.ClassDef):
        scope = f"{place.scope}.{node.name}".lstrip(".")
        place = place._replace(scope=scope, around=range(node.lineno, _end(node)[0] + 1))
    if isinstance(node, ast.Call) and ast.unparse(node.func) == "Record":
        place = place._replace(scope=f"{place.scope}.Record")
    for variant in _variants(node):
        assert isinstance(node, ast.expr | ast.stmt)
        after = ast.unparse(variant)
        yield Mutant(
            start=(node.lineno, node.col_offset),
            end=_end(node),
            before=ast.unparse(node),
            after=after if isinstance(node, ast.stmt) else f"({after})",
            **place._asdict(),
        )
    for name, value in ast.iter_fields(node):
        inner = place
        if isinstance(node, ast.FunctionDef) and name == "body":
            inner = place._replace(runs_once="cache" in map(ast.unparse, node.decorator_list))
        if isinstance(node, ast.If) and name == "body" and _only_raises(value):
            continue
        children = value if isinstance(value, list) else [value]
        for child in children:
            if isinstance(child, ast.AST) and name not in _NO_BEHAVIOUR:
                yield from _walk(child, inner)


def mutants() -> list[Mutant]:
    found: list[Mutant] = []
    for path in sorted((ROOT / "impl").rglob("*.py")):
        source, file = path.read_bytes(), path.relative_to(ROOT).as_posix()
        whole = range(1, source.count(b"\n") + 1)
        found += _walk(ast.parse(source), _Place(file, "", whole, whole, runs_once=True))
    return found
