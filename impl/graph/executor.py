"""Runs nodes."""

from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from typing import Any

import numpy as np
from optree import tree_leaves, tree_map

from impl.graph.nodes import Feed, Node, VariableNode, building
from impl.graph.operand import DEAD
from impl.graph.tape import Tensor, reached
from impl.operands import Array


class Run:
    """The values of one run. What depends on a variable is a `Tensor`, and the rest are arrays."""

    def __init__(self, feed: Mapping[Any, Any]) -> None:
        self.values: dict[Node, Any] = {}
        self._reads: dict[int, Any] = {}
        self._undo: list[tuple[Array, Array]] = []
        #: Whether nodes are run only to learn their shapes, and so must change nothing.
        self.rehearsing = False
        for node, value in feed.items():
            if not isinstance(node, Feed):
                raise TypeError(f"only a placeholder can be fed, not {node!r}")
            self.values[node] = node.checked(value)

    def value(self, x: Any) -> Any:
        if isinstance(x, VariableNode):
            if id(x.array) not in self._reads:
                # A copy, which stays what the gradient needs after the variable is updated.
                self._reads[id(x.array)] = Tensor(x.read().copy(), x.array)
            return self._reads[id(x.array)]
        if not isinstance(x, Node):
            return x
        if x in self.values:
            return self.values[x]
        if isinstance(x, Feed):
            raise ValueError(f"{x.name!r} must be fed")
        raise ValueError(
            f"{x.name} has no value: it was made in a branch or a loop that did not run, "
            "or in another program"
        )

    def execute(self, nodes: Iterable[Node]) -> None:
        for node in nodes:
            if node.compute:
                value = node.compute(self, *map(self.value, node.inputs))
                stopped = node.stop_gradient and isinstance(value, Tensor)
                self.values[node] = value.array if stopped else value

    def assign(self, target: Node, value: Any) -> Any:
        if value is DEAD or self.rehearsing:
            return value
        if not isinstance(target, VariableNode):
            self.values[target] = value
            return value
        if value.shape != target.shape:
            raise ValueError(
                f"{target.name!r} has shape {target.shape}, and cannot take {value.shape}"
            )
        self._undo.append((target.array, target.array.copy()))
        target.array[...] = value
        self._reads.pop(id(target.array), None)
        if isinstance(value, Tensor) and value.tracked:
            self._reads[id(target.array)] = value
        return value

    def updated(self) -> None:
        """An optimizer has taken a step. That cannot be undone, and so neither is what led to
        it."""
        self._reads.clear()
        self._undo.clear()

    def fetched(self, x: Any) -> Any:
        value = self.value(x)
        return None if value is None else np.array(value)[()]


@contextmanager
def running(feed: Mapping[Any, Any]) -> Iterator[Run]:
    """If anything fails inside, the variables that were assigned go back to where they were."""
    run = Run(feed)
    try:
        with building(None), np.errstate(all="ignore"):
            yield run
    except BaseException:
        for array, old in reversed(run._undo):
            array[...] = old
        raise


def evaluate(fetches: Any, feed: Mapping[Any, Any]) -> Any:
    """The values of a nest of operands. Only what they need is run, in the order of its making."""

    def free(items: Iterable[Any]) -> list[Node]:
        return [x for x in items if isinstance(x, Node) and not x.in_block]

    with running(feed) as run:
        run.execute(reached(free(tree_leaves(fetches)), lambda node: free(node.inputs)))
        return tree_map(run.fetched, fetches)
