"""The ``samestep`` command's entry point, and what Python programs call."""

import gc
import io
import runpy
import signal
import sys
from collections.abc import Callable, Collection, Sequence
from pathlib import Path
from types import FrameType, ModuleType
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from reference.optimizers.protocol import Ability, Adapter, Gradient, Setup
    from reports.frames import Frames
    from suites.check.answer import Answer
    from suites.conformance.in_process import SubjectCase

__all__ = [
    "Ability",
    "Adapter",
    "Gradient",
    "Setup",
    "assert_conforms",
    "cases",
    "check",
    "load",
    "main",
]

# By its path, since the name ``reference`` may be the user's.
_IMPORTS = Path(__file__).resolve().with_name("reference") / "imports.py"
_own_packages = runpy.run_path(str(_IMPORTS))["own_packages"]


def __getattr__(name: str) -> object:
    """The optimizer protocol, which is loaded when it is first asked for."""
    if name not in ("Ability", "Adapter", "Gradient", "Setup"):
        raise AttributeError(f"module 'samestep' has no attribute {name!r}")
    with _own_packages():
        from reference.optimizers import protocol
    return getattr(protocol, name)


def check(
    factory: Callable[..., object],
    op: str,
    /,
    *,
    dtype: str = "float32",
    size: int | None = None,
    steps: int | None = None,
    device: str = "",
    accept: Collection[str] = (),
    strict: bool = False,
    **settings: object,
) -> "Answer":
    """As ``samestep check OP --python``, in this process. ``settings`` are its ``--set``.

    The result has ``conforms``, ``cause`` and ``probes``. It raises a ValueError if the
    check cannot reach a verdict.
    """
    with _own_packages():
        from suites.check.in_process import check_factory

        return check_factory(
            factory,
            op,
            settings,
            dtype=dtype,
            size=size,
            steps=steps,
            device=device,
            accept=accept,
            strict=strict,
        )


def assert_conforms(factory: Callable[..., object], op: str, /, **arguments: Any) -> "Answer":
    """For pytest: as `check`, but it raises an AssertionError if the optimizer differs."""
    __tracebackhide__ = True
    answer = check(factory, op, **arguments)
    if not answer.conforms:
        raise AssertionError(str(answer))
    return answer


def cases(subject: ModuleType | str | Path, only: Sequence[str] = ()) -> list["SubjectCase"]:
    """For ``pytest.mark.parametrize``: the cases of ``samestep conform --subject``, for the ops
    that it has. ``subject`` is a module that is laid out as `impl` is, or its name or its file."""
    with _own_packages():
        from suites.conformance.in_process import cases_of

        return cases_of(subject, only)


def load(folder: str | Path) -> "Frames":
    """A results folder's tables, as pandas DataFrames."""
    with _own_packages():
        from reports import frames, results

        return frames.frames(results.load(Path(folder)))


def _exit_on_signal(number: int, frame: FrameType | None) -> None:
    sys.exit(128 + number)


def main() -> None:
    # Numba's compiler makes many objects that live long, and the default would visit them often.
    gc.set_threshold(50_000)
    # So that a request to end also removes what is half written.
    for name in ("SIGTERM", "SIGHUP"):
        fatal = getattr(signal, name, None)
        if fatal and signal.getsignal(fatal) == signal.SIG_DFL:
            signal.signal(fatal, _exit_on_signal)
    # The answers hold formulas, which a locale's own encoding may have no letters for.
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            errors = "backslashreplace" if stream.errors == "strict" else stream.errors
            stream.reconfigure(encoding="utf-8", errors=errors)
    try:
        # ``python -m`` puts the working directory first.
        with _own_packages(leave_out=Path.cwd()):
            from suites.cli.app import main as command

            command()
    except KeyboardInterrupt:
        sys.exit(130)
    except Exception as error:
        # Python would exit with 1, which here means that something differs.
        print(f"samestep: cannot start: {type(error).__name__}: {error}", file=sys.stderr)
        sys.exit(2)


if __name__ == "__main__":
    main()
