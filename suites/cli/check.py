"""``samestep check`` and ``samestep vectors``."""

import json
import shlex
import sys
from collections.abc import Mapping, Sequence
from contextlib import suppress
from enum import StrEnum
from pathlib import Path
from typing import Annotated, Any

import typer

from reports import files, results
from reports.junit import is_ours as is_junit
from suites.check import reader, serve, vector_files
from suites.check import vectors as test_vectors
from suites.check.flow.checking import flow_op, refuse_options
from suites.check.flow.hosting import check_target
from suites.check.kernels import KernelCheck
from suites.check.logs import check_log
from suites.check.program import Program
from suites.cli import crashes
from suites.cli.options import Json, Name, Set
from suites.core.inputs import Inputs
from suites.core.spec import Settings, Spec
from suites.errors import UsageError
from suites.settings import parsed, require_known
from suites.users import require_target

#: The extra seconds that a Python factory is allowed for importing its framework.
_IMPORT_SECONDS = 120


class Dtype(StrEnum):
    float32 = "float32"
    float64 = "float64"


class AnyDtype(StrEnum):
    float32 = "float32"
    float64 = "float64"
    float16 = "float16"
    bfloat16 = "bfloat16"


class Format(StrEnum):
    c = "c"
    jsonl = "jsonl"
    npz = "npz"


_SUFFIXES = {".h": Format.c, ".c": Format.c, ".npz": Format.npz}

Computes = Annotated[Dtype, typer.Option(help="The dtype that your code computes in.")]
File = Path | None


def _command(
    python: str | None, cmd: str | None, given: Settings, dtype: str, device: str
) -> list[str]:
    if python is not None:
        require_target("--python", python)
        return [sys.executable, serve.__file__, python, dtype, device, json.dumps(given)]
    try:
        words = shlex.split(cmd or "")
    except ValueError as error:
        raise UsageError(f"--cmd cannot be split into words: {error}") from None
    if not words:
        raise UsageError("--cmd is empty")
    return words


def check(
    op: Name,
    python: Annotated[
        str | None,
        typer.Option(
            metavar="MODULE:FACTORY",
            help="A Python function or class that returns your optimizer, scheduler or step "
            "function. FILE.py:FACTORY works too. For a control-flow op, name the op's function.",
        ),
    ] = None,
    cmd: Annotated[
        str | None,
        typer.Option(
            metavar="COMMAND",
            help="A program in any language that implements the line protocol. It is run "
            "without a shell.",
        ),
    ] = None,
    trace: Annotated[
        File, typer.Option(metavar="FILE", help="A training log to check: CSV, JSON Lines or .npz.")
    ] = None,
    settings: Set = None,
    dtype: Annotated[
        AnyDtype, typer.Option(help="The dtype of your weights and gradients.")
    ] = AnyDtype.float32,
    size: Annotated[
        int | None,
        typer.Option(min=1, metavar="N", help="The number of elements in the test tensor."),
    ] = None,
    steps: Annotated[
        int | None, typer.Option(min=1, metavar="N", help="The number of steps in the longest run.")
    ] = None,
    device: Annotated[
        str,
        typer.Option(
            metavar="NAME", help="With --python: the device for the tensors, such as cuda."
        ),
    ] = "",
    accept: Annotated[
        list[str] | None,
        typer.Option(metavar="NAME", help="Treat this named difference as intended. Repeatable."),
    ] = None,
    strict: Annotated[
        bool, typer.Option("--strict", help="Exit with code 2 if any probe was not tried.")
    ] = False,
    column: Annotated[
        list[str] | None,
        typer.Option(
            metavar="ROLE=NAME",
            help="With --trace: read ROLE from the column NAME, as in param=w. Repeatable.",
        ),
    ] = None,
    timeout: Annotated[
        float,
        typer.Option(
            min=0.01,
            max=86400,
            metavar="SECONDS",
            help="How long to wait for each reply from your code.",
        ),
    ] = 10,
    junit: Annotated[
        File, typer.Option(metavar="FILE", help="Also write the result as JUnit XML.")
    ] = None,
    html: Annotated[
        File,
        typer.Option(metavar="FILE", help="Also write an HTML page with the result and a plot."),
    ] = None,
    as_json: Json = False,
) -> None:
    """Check your own optimizer, scheduler or control-flow op against OP, and name its mistake."""
    named = [file.resolve() for file in (trace, junit, html) if file]
    if twice := [file for file in named if named.count(file) > 1]:
        raise UsageError(f"{twice[0]} is named twice, and would be overwritten")
    if junit:
        files.refuse_foreign(junit, is_junit)
    subject = f"{op} [{python or cmd or trace}, {dtype.value}]"
    try:
        if html:
            files.refuse_foreign(html, results.is_page)
        if sum(way is not None for way in (python, cmd, trace)) != 1:
            raise UsageError("give exactly one of --python, --cmd and --trace")
        for flag, value, fits in (
            ("--size", size, not trace),
            ("--steps", steps, not trace),
            ("--device", device, python),
            ("--column", column, trace),
        ):
            if value and not fits:
                way = "--trace" if trace else "--python" if python else "--cmd"
                raise UsageError(f"{flag} cannot be used with {way}")
        given = parsed(settings)
        if flow := flow_op(op):
            options: dict[str, object] = {
                "--cmd": cmd,
                "--trace": trace,
                "--set": given,
                "--size": size,
                "--steps": steps,
                "--device": device,
                "--accept": accept,
                "--dtype": dtype != "float32",
            }
            refuse_options(flow, **options)
            require_target("--python", python or "")
            result = check_target(python or "", flow, timeout, _IMPORT_SECONDS)
        elif trace:
            spec = Spec.named(op)
            require_known(given, spec.names, spec.op.id)
            columns = reader.parsed_columns(column)
            result = check_log(trace, spec, given, dtype.value, accept or (), columns)
        else:
            spec = Spec.of_kernel(op)
            require_known(given, spec.names, spec.op.id)
            maker = Inputs(spec, dtype.value, size, steps)
            command = _command(python, cmd, given, dtype.value, device)
            with Program(command, spec, timeout, _IMPORT_SECONDS if python else 0) as kernel:
                result = KernelCheck(kernel, maker, given, accept or ()).answer()
        if strict:
            result.require_all_tried()
        rows = [(probe.name, probe.result, probe.detail) for probe in result.probes]
        _write(junit, html, subject, result.conforms, result.summary, rows, result.curve)
    except BaseException as error:
        # An earlier run's pass must not be left to stand for this one.
        with suppress(OSError):
            lines = f"No verdict: {crashes.described(error)}".splitlines()
            _write(junit, html, subject, None, lines, [], {})
        raise
    print(json.dumps(result.to_data(), indent=2) if as_json else "\n".join(result.lines))
    raise typer.Exit(0 if result.conforms else 1)


def _write(
    junit: File,
    html: File,
    subject: str,
    conforms: bool | None,
    lines: Sequence[str],
    probes: Sequence[tuple[str, str, str]],
    curve: Mapping[str, Any],
) -> None:
    if not (junit or html):
        return
    # Imported late, as matplotlib is slow to load.
    from reports import checks

    # A file may have appeared while the kernel ran.
    if junit:
        files.refuse_foreign(junit, is_junit)
        files.write(junit, checks.junit(subject, conforms, lines, probes))
    if html:
        files.refuse_foreign(html, results.is_page)
        files.write(html, checks.page(conforms, lines, probes, curve))


def vectors(
    op: Name,
    kind: Annotated[
        Format | None,
        typer.Option(
            "--format", help="By default, the suffix of --out decides, or else it is jsonl."
        ),
    ] = None,
    settings: Set = None,
    dtype: Computes = Dtype.float32,
    out: Annotated[
        File, typer.Option(metavar="FILE", help="The file to write. By default, standard output.")
    ] = None,
) -> None:
    """Write test vectors for OP. Each vector catches one known mistake."""
    kind = kind or _SUFFIXES.get(out.suffix.lower() if out else "", Format.jsonl)
    if out:
        files.refuse_foreign(out, vector_files.is_ours)
    if kind == Format.npz and not out and sys.stdout.isatty():
        raise UsageError("npz is a binary format, so name a file for it with --out")
    content = vector_files.WRITERS[kind](test_vectors.of_op(op, parsed(settings), dtype.value))
    if out:
        files.write(out, content)
    else:
        sys.stdout.buffer.write(content)
