"""The project's jobs. ``./run SESSION`` runs one, and passes further arguments on to it.

The frameworks take several GB, so the sessions share one environment instead of having one each.
"""

import hashlib
import logging
import os
import shutil
import sys
from pathlib import Path

import nox
from nox.command import CommandFailed

nox.options.sessions = ["main"]
nox.options.default_venv_backend = "none"

PROJECT = nox.project.load_toml("pyproject.toml")
SHARED = Path(".nox/shared").resolve()
FLUID = Path(".nox/fluid").resolve()


def _program(environment: Path, name: str) -> str:
    return str(environment / ("Scripts" if os.name == "nt" else "bin") / name)


def _install(session: nox.Session, environment: Path, *what: str) -> None:
    # pip, not uv: it honours a local CPU build of torch, and the CUDA one is several GB more.
    session.run(_program(environment, "python"), "-m", "pip", "install", *what, silent=True)


def _shared(session: nox.Session, *, frameworks: bool = True) -> None:
    """Make the shared environment, or bring it up to date with pyproject.toml."""
    pins = nox.project.dependency_groups(PROJECT, "pinned", "dev")
    wanted = repr((pins, PROJECT["project"]["dependencies"], sys.version, SHARED))
    ready = SHARED / f"ready-{hashlib.sha256(wanted.encode()).hexdigest()[:16]}"
    if not ready.exists():
        session.run(sys.executable, "-m", "venv", "--clear", str(SHARED))
        _install(session, SHARED, "--editable", ".", *pins)
        ready.touch()
    for extra, requirements in PROJECT["project"]["optional-dependencies"].items():
        marker = SHARED / f"has-{extra}"
        if not frameworks or (marker.exists() and marker.read_text() == repr(requirements)):
            continue
        try:
            _install(session, SHARED, *requirements, *pins)
            marker.write_text(repr(requirements))
        except CommandFailed:
            if os.environ.get("SAMESTEP_REQUIRE_LIVE"):
                raise
            session.warn(
                f"{requirements[0]} cannot be installed here. Its recorded traces will serve."
            )


def _with_fluid(session: nox.Session) -> None:
    """Once the session ``fluid`` has built its environment, the others use it too."""
    ready = FLUID / "ready"
    if ready.exists() and ready.read_text() == repr((PROJECT["dependency-groups"]["fluid"], FLUID)):
        session.env.setdefault("SAMESTEP_PYTHON_FLUID", _program(FLUID, "python"))


def _samestep(session: nox.Session, command: str, *, frameworks: bool = True) -> None:
    _shared(session, frameworks=frameworks)
    _with_fluid(session)
    # The command's last line, the report's path, is to be the last on the screen.
    logging.disable(logging.WARNING - 1)
    session.run(_program(SHARED, "samestep"), command, *session.posargs)


@nox.session
def main(session: nox.Session) -> None:
    """Check against the live frameworks, run the benchmarks and write the report."""
    _samestep(session, "run")


@nox.session
def conform(session: nox.Session) -> None:
    """Check against the live frameworks."""
    _samestep(session, "conform")


@nox.session
def bench(session: nox.Session) -> None:
    """Run the benchmarks."""
    _samestep(session, "bench")


@nox.session
def report(session: nox.Session) -> None:
    """Write the report anew from a results folder."""
    _samestep(session, "report", frameworks=False)


@nox.session
def record(session: nox.Session) -> None:
    """Record the live frameworks' traces."""
    _samestep(session, "record")


@nox.session
def fluid(session: nox.Session) -> None:
    """Build a Python 3.7 environment with Paddle 1.8.5, so that the fluid API is checked live."""
    pins = PROJECT["dependency-groups"]["fluid"]
    _with_fluid(session)
    if "SAMESTEP_PYTHON_FLUID" not in session.env:
        shutil.rmtree(FLUID, ignore_errors=True)
        if conda := shutil.which("micromamba") or shutil.which("mamba") or shutil.which("conda"):
            create = ("create", "--yes", "--prefix", str(FLUID), "--override-channels")
            session.run(conda, *create, "--channel=conda-forge", "python=3.7", "pip", silent=True)
        elif python := shutil.which("python3.7"):
            session.run(python, "-m", "venv", str(FLUID))
        else:
            session.error("Paddle 1.8.5 needs micromamba, mamba, conda or python3.7 on the PATH")
        _install(session, FLUID, *pins)
        (FLUID / "ready").write_text(repr((pins, FLUID)))
    session.log("Paddle 1.8.5 is ready: the other sessions now check the fluid API against it.")


@nox.session
def tests(session: nox.Session) -> None:
    """Run the tests, live conformance among them."""
    _shared(session)
    _with_fluid(session)
    session.run(
        _program(SHARED, "pytest"),
        "--numprocesses=auto",
        "--maxprocesses=4",
        "--dist=worksteal",
        *session.posargs,
    )


@nox.session
def lint(session: nox.Session) -> None:
    """Run ruff on all code, mypy on the source, and the import rules."""
    _shared(session, frameworks=False)
    for program, *args in (
        ["ruff", "check"],
        ["ruff", "format", "--check"],
        ["mypy"],
        ["lint-imports"],
    ):
        session.run(_program(SHARED, program), *args)


@nox.session
def package(session: nox.Session) -> None:
    """Install a wheel with no extras, or what the argument names, and run it somewhere else."""
    folder = Path(".nox/package").resolve()
    session.run(sys.executable, "-m", "venv", "--clear", str(folder))
    source = session.posargs
    if not source:
        build = ("-m", "pip", "wheel", "--no-deps", "--wheel-dir", str(folder), ".")
        session.run(_program(folder, "python"), *build, silent=True)
        source = [str(wheel) for wheel in folder.glob("*.whl")]
    _install(session, folder, *source, *nox.project.dependency_groups(PROJECT, "pinned"))
    (folder / "elsewhere").mkdir()
    session.chdir(folder / "elsewhere")
    command = (_program(folder, "samestep"), "run", "--quick", "--out", "out")
    said = str(session.run(*command, env={"PYTHONPATH": None}, silent=True))
    print(said)
    if "recorded traces" not in said or not Path("out/index.html").is_file():
        session.error("it did not say that it used the recorded traces, or wrote no report")
