"""When an op runs: at once, as in TensorFlow 2, or when a session asks for it, as in a graph."""

from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager
from contextvars import ContextVar
from typing import Any, Protocol, TypeVar
from weakref import WeakValueDictionary

T = TypeVar("T")


@contextmanager
def setting(variable: ContextVar[T], value: T) -> Iterator[T]:
    token = variable.set(value)
    try:
        yield value
    finally:
        variable.reset(token)


class Stateful(Protocol):
    def _restarter(self) -> Callable[[], None]:
        """A call that takes all of the state that it has now back to its start."""


class Graph:
    """It knows its variables and optimizers, for the initializer. An op needs no graph to run."""

    def __init__(self) -> None:
        self._members: WeakValueDictionary[int, Stateful] = WeakValueDictionary()
        #: The session that last ran the initializer.
        self._owner: object = None

    def as_default(self) -> AbstractContextManager["Graph | None"]:
        """Inside a ``with``, ops are built and do not run, and new variables belong here."""
        return setting(entered_graph, self)

    def _add(self, member: Stateful) -> None:
        self._members[id(member)] = member

    def _stateful(self) -> list[Stateful]:
        return list(self._members.values())


class _Process:
    def __init__(self) -> None:
        self.graph = Graph()
        self.eager = True


process = _Process()
entered_graph: ContextVar[Graph | None] = ContextVar("entered_graph", default=None)
#: The nodes of the body or program that is being built.
open_block: ContextVar[list[Any] | None] = ContextVar("open_block", default=None)


def default_graph() -> Graph:
    return entered_graph.get() or process.graph


def in_graph_mode() -> bool:
    """Whether the program has asked for TensorFlow 1's graphs."""
    return not process.eager or entered_graph.get() is not None


def deferring() -> bool:
    """Whether an op on a variable is built to run later."""
    return in_graph_mode() or open_block.get() is not None
