"""The real noxfile, on a project whose packages are a few bytes each and need no network."""

import os
import shutil
import sys
import zipfile

import pytest

PYPROJECT = """
[build-system]
requires = []
build-backend = "backend"
backend-path = ["."]
[project]
name = "samestep"
dependencies = []
optional-dependencies = {{ torch = ["torch=={}"] }}
[dependency-groups]
pinned = []
dev = []
fluid = []
"""
BACKEND = """
import os, shutil
def build_editable(folder, *args, **options):
    return os.path.basename(shutil.copy("wheels/samestep-1-py3-none-any.whl", folder))
"""
COMMAND = "import sys, torch; print('ran with torch', torch.version, 'in', sys.prefix)"


def write_wheel(folder, name, version, module):
    info = f"{name}-{version}.dist-info"
    with zipfile.ZipFile(folder / f"{name}-{version}-py3-none-any.whl", "w") as wheel:
        wheel.writestr(f"{name}.py", module)
        metadata = f"Metadata-Version: 2.1\nName: {name}\nVersion: {version}\n"
        wheel.writestr(f"{info}/METADATA", metadata)
        wheel.writestr(f"{info}/WHEEL", "Wheel-Version: 1.0\nRoot-Is-Purelib: true\n")
        wheel.writestr(f"{info}/RECORD", "")


@pytest.fixture
def nox(root, python, tmp_path):
    shutil.copy(root / "noxfile.py", tmp_path)
    shutil.copytree(root / "reference/frameworks/java", tmp_path / "reference/frameworks/java")
    (tmp_path / "backend.py").write_text(BACKEND)
    wheels = tmp_path / "wheels"
    wheels.mkdir()
    write_wheel(wheels, "samestep", 1, COMMAND)
    for version in (1, 2):
        write_wheel(wheels, "torch", version, f"version = {version}")

    def run(*args, torch=1):
        (tmp_path / "pyproject.toml").write_text(PYPROJECT.format(torch))
        # With no JDK there, the Java worker is not built.
        env = dict(PYTHONPATH="", PIP_NO_INDEX=1, PIP_FIND_LINKS=wheels, JAVA_HOME=tmp_path)
        return python("-m", "nox", "-s", "conform", *args, cwd=tmp_path, check=False, **env)

    return run


def test_installing_follows_the_pins_and_noxs_flags(nox, tmp_path):
    shared = tmp_path / ".nox/shared"
    first = nox("--install-only")
    assert first.returncode == 0, first.stderr
    assert first.stdout == "Installing samestep and the tools\nInstalling torch\n"
    assert nox().stdout == f"ran with torch 1 in {shared}\n"

    # Skipping the installation must not make a later run take the old environment for the new.
    assert nox("-R", torch=2).stdout.endswith(f"ran with torch 1 in {shared}\n")
    assert nox("--install-only", torch=2).stdout == "Installing torch\n"
    assert nox("-R", torch=2).stdout == f"ran with torch 2 in {shared}\n"

    (shared / "stray").touch()
    assert nox("--reuse-venv=no", torch=2).stdout.endswith(f"ran with torch 2 in {shared}\n")
    assert not (shared / "stray").exists()


def test_a_forced_python_has_an_environment_of_its_own(nox, tmp_path):
    version = "{}.{}".format(*sys.version_info)
    folder = tmp_path / "bin"
    folder.mkdir()
    (folder / f"python{version}").symlink_to(sys.executable)
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("PATH", str(folder), prepend=os.pathsep)
        forced = nox("--force-python", version, "--envdir", "elsewhere")
    assert forced.stdout.endswith(f"{tmp_path}/elsewhere/shared-{version.replace('.', '-')}\n")

    missing = nox("--force-python", "3.99", "--download-python=never")
    assert "ran with" not in missing.stdout
    assert "was successful" not in missing.stderr
