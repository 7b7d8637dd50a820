"""Shows how far a long command has got: a bar on a terminal, and lines in a file or a CI log."""

import sys
import threading
import time
from collections.abc import Iterator, Sequence
from typing import Self, TypeVar

import rich.progress
from rich.console import Console

T = TypeVar("T")

#: The longest silence in a log, in seconds.
HEARTBEAT = 30.0
_STARTING = "Starting"


class Progress:
    """Its `track` is a `suites.progress.Track`, for the length of a ``with``."""

    def __init__(self, as_json: bool = False) -> None:
        # The standard output is what people redirect, but JSON must have it to itself.
        self._log = sys.stderr if as_json else sys.stdout
        self._logs = not self._log.isatty()
        self._status = _STARTING
        self._start = time.monotonic()
        self._ended = threading.Event()
        self._heartbeat = threading.Thread(target=self._beat, daemon=True)

    def __enter__(self) -> Self:
        self._heartbeat.start()
        return self

    def __exit__(self, *error: object) -> None:
        self._ended.set()
        self._heartbeat.join()

    def _say(self) -> None:
        if self._logs:
            minutes, seconds = divmod(int(time.monotonic() - self._start), 60)
            self._log.write(f"[{minutes}:{seconds:02}] {self._status}\n")
            self._log.flush()

    def _beat(self) -> None:
        while not self._ended.wait(HEARTBEAT):
            self._say()

    def update(self, status: str) -> None:
        """For work that is no loop over items. The first status is printed, and then the latest."""
        is_first = self._status == _STARTING
        self._status = status
        if is_first:
            self._say()

    def track(self, items: Sequence[T], description: str, /) -> Iterator[T]:
        console = Console(stderr=True)
        # Redrawn only between items: a refreshing thread would disturb the benchmarks.
        bar = rich.progress.track(
            items,
            description,
            console=console,
            transient=True,
            auto_refresh=False,
            disable=self._logs or not console.is_terminal,
        )
        for done, item in enumerate(bar):
            self._status = description
            if len(items) > 1:
                self._status += f": {done} of {len(items)} done"
            if done == 0:
                self._say()
            yield item
