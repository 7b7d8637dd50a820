"""The project's jobs. ``./run SESSION`` runs one, and passes further arguments on to it.

The frameworks take several GB, so the jobs that need them have no environment of their own. They
require the session ``shared``, whose environment nox manages like any other.
"""

import hashlib
import logging
import os
import shutil
import sys
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import nox
from nox.command import CommandFailed

nox.options.sessions = ["main"]
nox.options.default_venv_backend = "venv"
nox.options.reuse_venv = "yes"
# So that an environment is made anew when ``PYTHON`` names another interpreter.
os.environ.setdefault("NOX_ENABLE_STALENESS_CHECK", "1")

PROJECT = nox.project.load_toml("pyproject.toml")
JAVA = Path("reference/frameworks/java")
TFJS = Path("suites/check/survey/package.json")
#: The longest silence, in seconds.
HEARTBEAT = 30


def _group(*names: str) -> list[str]:
    return list(nox.project.dependency_groups(PROJECT, *names))


@contextmanager
def _stage(session: nox.Session, name: str) -> Iterator[None]:
    """Print a line now, and more while the stage lasts."""
    log = sys.stderr if "--json" in session.posargs else sys.stdout
    start, ended = time.monotonic(), threading.Event()

    def beat() -> None:
        while not ended.wait(HEARTBEAT):
            print(f"{name}: {time.monotonic() - start:.0f} s so far", file=log, flush=True)

    print(name, file=log, flush=True)
    threading.Thread(target=beat, daemon=True).start()
    try:
        yield
    finally:
        ended.set()


def _digest(*facts: object) -> str:
    return hashlib.sha256(repr((facts, Path.cwd())).encode()).hexdigest()[:16]


def _is_done(marker: Path, digest: str) -> bool:
    return marker.exists() and marker.read_text("utf-8") == digest


def _mark_done(session: nox.Session, marker: Path, digest: str) -> None:
    """As a step of the installation, so that whatever makes nox skip that skips this too."""
    write = "import pathlib, sys; pathlib.Path(sys.argv[1]).write_text(sys.argv[2], 'utf-8')"
    session.run_install(sys.executable, "-c", write, marker, digest, external=True, log=False)


def _install(session: nox.Session, name: str, *requirements: str) -> None:
    """Unless the environment already has these very requirements, or there is none."""
    if session.venv_backend == "none":
        return
    marker = Path(session.virtualenv.location) / f"installed {name}"
    digest = _digest(requirements, PROJECT["project"]["dependencies"])
    if not _is_done(marker, digest):
        marker.unlink(missing_ok=True)
        with _stage(session, f"Installing {name}"):
            session.install(*requirements, log=False)
        _mark_done(session, marker, digest)


def _home(session: nox.Session, name: str) -> Path:
    """A folder beside nox's environments."""
    return session.cache_dir.parent.resolve() / name


def _python_of(session: nox.Session) -> str:
    if session.venv_backend == "none":
        return sys.executable
    return str(Path(session.bin, "python").absolute())


def _shared_note(session: nox.Session) -> Path:
    """Where ``shared`` leaves the path of its interpreter. Each ``--force-python`` has its own."""
    return session.cache_dir / f"shared-{_digest(session.python)}"


def _shared_python(session: nox.Session) -> str:
    """The shared environment's interpreter. The references that are built join the session."""
    fluid, java = _home(session, "fluid"), _home(session, "java")
    if _is_done(fluid / "ready", _digest(_group("fluid"))):
        _set_default(session, "SAMESTEP_PYTHON_FLUID", fluid / "bin/python")
    if _is_done(java / "ready", _java_digest()) and _has_jdk():
        _set_default(session, "SAMESTEP_JAVA_WORKER", java / "worker.jar")
    return _shared_note(session).read_text("utf-8")


def _set_default(session: nox.Session, name: str, path: Path) -> None:
    session.env[name] = os.environ.get(name, str(path))


def _samestep(session: nox.Session, python: str, *arguments: str) -> None:
    # The command's last line, the report's path, is to be the last on the screen.
    logging.disable(logging.WARNING - 1)
    session.run(python, "-m", "samestep", *arguments, *session.posargs, external=True)


def _has_jdk() -> bool:
    home = os.environ.get("JAVA_HOME")
    return bool(shutil.which("javac", path=str(Path(home, "bin")) if home else None))


def _java_digest() -> str:
    sources = [JAVA / "pom.xml", *sorted(JAVA.glob("src/**/*.java"))]
    return _digest([source.read_bytes() for source in sources])


def _build_java(session: nox.Session) -> None:
    folder = _home(session, "java")
    if not _is_done(folder / "ready", _java_digest()):
        folder.mkdir(exist_ok=True)
        (folder / "ready").unlink(missing_ok=True)
        maven = "mvn", "--batch-mode", "--quiet", "--file", JAVA, f"-Doutput={folder}", "package"
        with _stage(session, "Building the worker for TensorFlow Java"):
            session.run_install(*maven, external=True, silent=True, log=False)
        _mark_done(session, folder / "ready", _java_digest())


@contextmanager
def _optional(session: nox.Session, name: str) -> Iterator[None]:
    try:
        yield
    except CommandFailed:
        if os.environ.get("SAMESTEP_REQUIRE_LIVE"):
            raise
        session.warn(f"{name} cannot be installed here, so the run goes on without it.")


@nox.session
def shared(session: nox.Session) -> None:
    """Install the frameworks, in the environment that the jobs share."""
    pins = _group("pinned", "dev")
    _install(session, "samestep and the tools", "--editable", ".", *pins)
    for requirements in PROJECT["project"]["optional-dependencies"].values():
        name = " and ".join(requirement.partition("==")[0] for requirement in requirements)
        with _optional(session, name):
            _install(session, name, *requirements, *pins)
    if _has_jdk() and shutil.which("mvn"):
        with _optional(session, "TensorFlow Java"):
            _build_java(session)
    _shared_note(session).write_text(_python_of(session), "utf-8")


job = nox.session(venv_backend="none", requires=["shared"])


@job
def main(session: nox.Session) -> None:
    """Check against the live frameworks, run the benchmarks and write the report."""
    _samestep(session, _shared_python(session), "run")


@job
def conform(session: nox.Session) -> None:
    """Check against the live frameworks."""
    _samestep(session, _shared_python(session), "conform")


@job
def bench(session: nox.Session) -> None:
    """Run the benchmarks."""
    _samestep(session, _shared_python(session), "bench")


def _surveyed_libraries(session: nox.Session, python: str) -> Path:
    """They get a folder of their own, so that they change nothing in the shared environment."""
    folder, pins = _home(session, "survey"), _group("survey")
    digest = _digest(pins, TFJS.read_bytes(), python, shutil.which("npm"))
    if not _is_done(folder / "ready", digest):
        shutil.rmtree(folder, ignore_errors=True)
        folder.mkdir()
        commands = [[python, "-m", "pip", "install", "--no-deps", f"--target={folder}", *pins]]
        if shutil.which("npm"):
            shutil.copy(TFJS, folder)
            commands.append(["npm", "install", "--ignore-scripts", f"--prefix={folder}"])
        with _stage(session, "Installing the libraries of the survey"):
            for command in commands:
                session.run_install(*command, external=True, silent=True, log=False)
        _mark_done(session, folder / "ready", digest)
    return folder


@job
def survey(session: nox.Session) -> None:
    """Check the optimizers and schedulers of other libraries, at their pinned versions."""
    python = _shared_python(session)
    folder = _surveyed_libraries(session, python)
    session.env.update(PYTHONPATH=str(folder), NODE_PATH=str(folder / "node_modules"))
    _samestep(session, python, "survey")


@job
def record(session: nox.Session) -> None:
    """Record the live frameworks' traces."""
    _samestep(session, _shared_python(session), "record")


@job
def search(session: nox.Session) -> None:
    """Try random programs and runs, on impl and on the live frameworks."""
    session.run(_shared_python(session), "-m", "suites.search", *session.posargs, external=True)


@nox.session
def mutants(session: nox.Session) -> None:
    """Make one-line changes to impl, and count those that conformance catches."""
    _install(session, "samestep and the tools", "--editable", ".", *_group("pinned", "dev"))
    # The mutants' compiled code stays out of the cache that the other sessions use.
    cache = {"NUMBA_CACHE_DIR": str(Path(session.create_tmp()).absolute())}
    session.run("python", "-m", "suites.mutants", *session.posargs, env=cache)


@job
def tests(session: nox.Session) -> None:
    """Run the tests, live conformance among them."""
    parallel = "--numprocesses=auto", "--maxprocesses=4", "--dist=worksteal"
    python = _shared_python(session)
    pytest = python, "-m", "pytest", *parallel, *session.posargs
    with _optional(session, "The survey's libraries"):
        _set_default(session, "SAMESTEP_SURVEYED", _surveyed_libraries(session, python))
    if sys.stdout.isatty():
        session.run(*pytest, external=True)
    else:
        with _stage(session, "Testing"):
            session.run(*pytest, external=True)


@nox.session
def quick(session: nox.Session) -> None:
    """Write a first report from the recorded traces, with no framework."""
    _install(session, "samestep", "--editable", ".", *_group("pinned"))
    _samestep(session, _python_of(session), "conform", "--quick")


@nox.session
def report(session: nox.Session) -> None:
    """Rebuild the report from a results folder."""
    _install(session, "samestep", "--editable", ".", *_group("pinned"))
    _samestep(session, _python_of(session), "report")


@nox.session(venv_backend="none")
def java(session: nox.Session) -> None:
    """Build the worker for TensorFlow Java, so that it is checked live."""
    if not (_has_jdk() and shutil.which("mvn")):
        session.error("TensorFlow Java needs a JDK, 11 or later, and Maven on the PATH")
    _build_java(session)
    session.log(f"The other sessions now use {_home(session, 'java') / 'worker.jar'}.")


@nox.session(python=False)
def fluid(session: nox.Session) -> None:
    """Build a Python 3.7 environment with Paddle 1.8.5, so that the fluid API is checked live."""
    folder, pins = _home(session, "fluid"), _group("fluid")
    if not _is_done(folder / "ready", _digest(pins)):
        if conda := shutil.which("micromamba") or shutil.which("mamba") or shutil.which("conda"):
            create = [conda, "create", "--yes", f"--prefix={folder}", "--override-channels"]
            create += ["--channel=conda-forge", "python=3.7", "pip"]
        elif python := shutil.which("python3.7"):
            create = [python, "-m", "venv", str(folder)]
        else:
            session.error("Paddle 1.8.5 needs micromamba, mamba, conda or python3.7 on the PATH")
        shutil.rmtree(folder, ignore_errors=True)
        with _stage(session, "Installing Paddle 1.8.5"):
            for command in (create, [str(folder / "bin/python"), "-m", "pip", "install", *pins]):
                session.run_install(*command, external=True, silent=True, log=False)
        _mark_done(session, folder / "ready", _digest(pins))
    session.log("Paddle 1.8.5 is ready: the other sessions now check the fluid API against it.")


@nox.session
def lint(session: nox.Session) -> None:
    """Run ruff on all code, mypy on the source, and the import rules."""
    _install(session, "samestep and the tools", "--editable", ".", *_group("pinned", "dev"))
    session.run("ruff", "check")
    session.run("ruff", "format", "--check")
    with _stage(session, "Checking the types"):
        session.run("mypy")
    session.run("lint-imports")


@nox.session
def lowest(session: nox.Session) -> None:
    """Run the main job on the lowest version of each dependency, against the recorded traces."""
    bounds = [line.partition(",")[0] for line in PROJECT["project"]["dependencies"]]
    versions = [bound.replace(">=", "==") for bound in bounds]
    _install(session, "the lowest versions", "--editable", ".", *versions)
    session.run("samestep", "--help", silent=True)
    _samestep(session, _python_of(session), "run", "--out", session.create_tmp())


@nox.session(requires=["shared"])
def previous(session: nox.Session) -> None:
    """Check against the earlier torch and TensorFlow, and test the docs' workaround for a crash."""
    _install(session, "the earlier torch and TensorFlow", *_group("previous"))
    with _stage(session, "Stepping torch beside Keras"):
        step = "import torch._dynamo, keras, torch; torch.optim.Adam([torch.ones(1)]).step()"
        session.run("python", "-c", step, silent=True)
    out = Path(session.create_tmp(), "results")
    shutil.rmtree(out, ignore_errors=True)
    options = ["--out", str(out)]
    for framework, prefix in (("torch", "torch"), ("tensorflow", "tf"), ("keras", "keras")):
        options += ["--only", f"{prefix}.*", "--python", f"{framework}={_python_of(session)}"]
    _samestep(session, _shared_python(session), "conform", *options)
    # torch 2.14 fixed its fused SGD in half precision, and TensorFlow 2.22 its map_fn under XLA,
    # so only here can the audit find those.
    fixed = ["--out", str(out), "--only", "torch.optim.SGD", "--only", "tf.map_fn"]
    for framework in ("torch", "tensorflow"):
        fixed += ["--python", f"{framework}={_python_of(session)}"]
    _samestep(session, _shared_python(session), "audit", *fixed)
    findings = out / "findings.csv"
    for symptom in ("weights do not move", "an error is lost", "where the plain way runs"):
        if findings.exists() and symptom not in findings.read_text("utf-8"):
            session.error(f"the audit missed a fault of the earlier releases: {symptom}")


@nox.session(reuse_venv=False)
def package(session: nox.Session) -> None:
    """Install a wheel with no extras, or what the argument names, and run it somewhere else."""
    with _stage(session, "Installing the package"):
        session.install(*session.posargs or ["."], *_group("pinned"), log=False)
    session.chdir(session.create_tmp())
    with _stage(session, "Running the package"):
        # One op of each kind shows that the wheel is whole. The tests check all of them.
        ops = "torch.optim.Adam", "torch.optim.lr_scheduler.StepLR", "tf.cond", "onert.TrainSession"
        command = "samestep", "run", "--quick", "--out", "out", *(f"--only={op}" for op in ops)
        said = session.run(*command, env={"PYTHONPATH": None}, silent=True)
    if said is not None:
        print(said)
        if "recorded traces" not in str(said) or not Path("out/index.html").is_file():
            session.error("it did not say that it used the recorded traces, or wrote no report")
