"""Child processes that cannot outlive this one."""

import os
import signal
import subprocess
from contextlib import suppress

#: Its input closes when this process ends, however that ends.
_GUARD = 'read _; kill -s KILL -- "-$0"'


class Family:
    """A child that leads a process group, with all that it starts.

    A thread in the child could not end it, since native code may hang with the GIL held, and a
    wrapper script leaves the real process a grandchild.
    """

    def __init__(self, leader: "subprocess.Popen[bytes]") -> None:
        self._leader, self._guard = leader, None
        if os.name == "posix":
            self._guard = subprocess.Popen(
                ["/bin/sh", "-c", _GUARD, str(leader.pid)],
                stdin=subprocess.PIPE,
                stdout=subprocess.DEVNULL,
                stderr=subprocess.DEVNULL,
                start_new_session=True,
            )

    def kill(self) -> None:
        """From any thread."""
        if self._guard:
            with suppress(ProcessLookupError, PermissionError):
                os.killpg(self._leader.pid, signal.SIGKILL)
        self._leader.kill()

    def close(self) -> None:
        self.kill()
        if guard := self._guard:
            self._guard = None
            with guard:
                guard.kill()
        self._leader.wait()


def ending(code: int) -> str:
    """A process's return code, in words."""
    if code >= 0:
        return f"ended with status {code}"
    try:
        return f"was killed by {signal.Signals(-code).name}"
    except ValueError:
        return f"was killed by signal {-code}"
