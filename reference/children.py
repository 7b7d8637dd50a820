"""A child process that answers requests by a deadline, and cannot outlive this process."""

import os
import re
import select
import signal
import subprocess
import tempfile
import time
from collections.abc import Mapping, Sequence
from contextlib import ExitStack, suppress

#: Its input closes when this process ends, however that ends.
_GUARD = 'read _; kill -s KILL -- "-$0"'
_CHUNK = 1 << 16
#: With this, ten children together weigh less with Linux's scheduler than this process does.
_NICER = 11
#: A child's last line of standard error is cut to this many characters.
_LAST_WORDS = 2000
_TERMINAL_ESCAPE = re.compile(r"\x1b\[[0-9;?]*[A-Za-z]")


class LongLineError(Exception):
    """The child printed more on one line than the reader allows."""


class Child:
    """A child that leads a process group, with all that it starts.

    `send` never blocks: what it is given is written while `read` or `read_line` waits, so a child
    that does not read cannot hold up its parent. Those two raise TimeoutError once the deadline has
    passed, and EOFError if the child closes its output.

    If this process is killed, a shell kills the group. A thread in the child could not do that,
    since native code may hang with the GIL held, and a wrapper script leaves the real process a
    grandchild.
    """

    def __init__(
        self,
        command: Sequence[str],
        environment: Mapping[str, str] = {},
        *,
        own_session: bool = False,
    ) -> None:
        """Raises OSError if the command cannot be started.

        ``environment`` adds to ours. A child in its ``own_session`` has no terminal, and Linux
        gives it a share of the CPU of its own.
        """
        self._unsent, self._received = bytearray(), bytearray()
        self._deadline = 0.0
        self._closed = False
        with ExitStack() as stack:
            self._stderr = stack.enter_context(tempfile.TemporaryFile())
            self._process = subprocess.Popen(
                command,
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=self._stderr,
                bufsize=0,
                env={**os.environ, **environment},
                start_new_session=own_session,
                process_group=None if own_session else 0,
            )
            stack.enter_context(self._process)
            stack.callback(self.kill)
            guard = subprocess.Popen(
                ["/bin/sh", "-c", _GUARD, str(self._process.pid)],
                stdin=subprocess.PIPE,
                stdout=subprocess.DEVNULL,
                stderr=subprocess.DEVNULL,
                start_new_session=True,
            )
            stack.enter_context(guard)
            stack.callback(guard.kill)
            assert self._process.stdin
            assert self._process.stdout
            self._stdin, self._stdout = self._process.stdin.fileno(), self._process.stdout.fileno()
            os.set_blocking(self._stdin, False)
            self._cleanup = stack.pop_all()

    def give_way(self) -> None:
        """Let this process have a core before the child does, where there are too few."""
        niceness = os.getpriority(os.PRIO_PROCESS, 0) + _NICER
        with suppress(OSError):
            os.setpriority(os.PRIO_PGRP, self._process.pid, niceness)

    def send(self, data: bytes) -> None:
        self._unsent += data

    def set_deadline(self, seconds: float) -> None:
        """Set the deadline for all the reads that follow."""
        self._deadline = time.monotonic() + seconds

    def read(self, size: int) -> bytes:
        while len(self._received) < size:
            self._exchange()
        data = bytes(self._received[:size])
        del self._received[:size]
        return data

    def read_line(self, longest: int) -> bytes:
        """The next line, without its end."""
        while b"\n" not in self._received:
            self._exchange()
            if len(self._received) > longest:
                raise LongLineError
        line, _, self._received = self._received.partition(b"\n")
        return bytes(line)

    @property
    def unread(self) -> bytes:
        """What has come from the child, and no read has taken yet."""
        return bytes(self._received)

    def _exchange(self) -> None:
        """Wait until a pipe is ready, then write and read what can be."""
        seconds_left = self._deadline - time.monotonic()
        if seconds_left <= 0:
            raise TimeoutError
        pipes = select.poll()
        pipes.register(self._stdout, select.POLLIN)
        if self._unsent:
            pipes.register(self._stdin, select.POLLOUT)
        ready = dict(pipes.poll(1000 * seconds_left))
        if self._stdin in ready:
            try:
                del self._unsent[: os.write(self._stdin, self._unsent[:_CHUNK])]
            except BlockingIOError:
                pass
            except BrokenPipeError:
                # Its output says whether it has ended, and may still hold an answer.
                self._unsent.clear()
        if self._stdout in ready:
            data = os.read(self._stdout, _CHUNK)
            if not data:
                raise EOFError
            self._received += data

    def wait(self, seconds: float) -> int | None:
        """Its return code, or None if it is still running after ``seconds``."""
        with suppress(subprocess.TimeoutExpired):
            self._process.wait(seconds)
        return self._process.returncode

    def with_last_words(self, message: str) -> str:
        """``message``, and the last line of the child's standard error if it has one."""
        size = self._stderr.seek(0, os.SEEK_END)
        self._stderr.seek(max(size - _CHUNK, 0))
        # A progress bar redraws its line after a carriage return, often in colour.
        text = _TERMINAL_ESCAPE.sub("", self._stderr.read().decode(errors="replace"))
        lines = text.strip().splitlines()
        return f"{message}: {lines[-1].strip()[:_LAST_WORDS]}" if lines else message

    def kill(self) -> None:
        """Kill the process group, from any thread. A read that is waiting then raises EOFError."""
        # Once the child is closed, its group's id may have been reused.
        if not self._closed:
            with suppress(ProcessLookupError, PermissionError):
                os.killpg(self._process.pid, signal.SIGKILL)
            self._process.kill()

    def close(self) -> None:
        # The group goes before its guard does.
        self.kill()
        self._closed = True
        self._cleanup.close()


def ending(code: int | None) -> str:
    """In words, the return code of a child whose output has closed."""
    if code is None:
        return "closed its output"
    if code >= 0:
        return f"ended with status {code}"
    try:
        return f"was killed by {signal.Signals(-code).name}"
    except ValueError:
        return f"was killed by signal {-code}"
