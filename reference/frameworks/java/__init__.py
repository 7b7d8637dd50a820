"""TensorFlow Java's worker is the Maven project in this folder. This module finds and starts it."""

import os
from pathlib import Path


def worker_jar() -> Path | None:
    """The built worker, if the environment names one. nox's sessions do, once it is built."""
    named = os.environ.get("SAMESTEP_JAVA_WORKER")
    return Path(named).resolve() if named else None


def command(jar: Path, threads: int) -> list[str]:
    home = os.environ.get("JAVA_HOME")
    return [
        str(Path(home, "bin", "java")) if home else "java",
        # The JVM's own messages would go to the standard output, which carries the answers.
        "-XX:+DisplayVMOutputToStderr",
        "-Xlog:disable",
        "-XX:+SuppressFatalErrorMessage",
        # The native library is unpacked here, and not in the user's home folder.
        f"-Dorg.bytedeco.javacpp.cachedir={jar.with_name('native')}",
        "-jar",
        str(jar),
        str(threads),
    ]
