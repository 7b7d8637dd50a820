"""Runs nodes."""

from collections.abc import Iterable, Mapping
from contextlib import nullcontext
from typing import Any

import numpy as np
from optree import tree_leaves, tree_map

from impl.errors import REFUSALS
from impl.flow.rehearsal import rehearsal, rehearsing
from impl.graph.modes import open_block
from impl.graph.nodes import Feed, Node, as_input, building, only_nodes
from impl.graph.tape import Reads, array_of, is_tracked, reached
from impl.graph.variables import VariableNode, write
from impl.operands import IndexedSlices


class Run:
    """The values of one run. What a gradient will need is a `Tensor`, and the rest are arrays."""

    def __init__(self, feed: Mapping[Any, Any]) -> None:
        self.values: dict[Node, Any] = {}
        self.reads = Reads()
        #: Whether what runs now is on the way to a loss.
        self.recording = False
        #: The nodes that the fetched values come from; None in a program, which runs them all.
        self.needed: set[Node] | None = None
        for node, value in feed.items():
            if not isinstance(node, Feed):
                raise TypeError(f"only a placeholder can be fed, not {node!r}")
            self.values[node] = node.checked(value)

    def value(self, x: Any) -> Any:
        if isinstance(x, VariableNode):
            array = x.read()
            return self.reads.of(array) if self.recording and array.dtype.kind == "f" else array
        if not isinstance(x, Node):
            return x
        if x in self.values:
            return self.values[x] if self.recording else array_of(self.values[x])
        if isinstance(x, Feed):
            raise ValueError(f"{x.name!r} must be fed")
        raise ValueError(
            f"{x.name} has no value: it was made in a branch or a loop that did not run, "
            "or in another program"
        )

    def execute(self, nodes: Iterable[Node]) -> None:
        with building(None), np.errstate(all="ignore"):
            for node in nodes:
                pruned = node.prunable and self.needed is not None and node not in self.needed
                if node.changes_state and (pruned or rehearsing.get()):
                    self.values[node] = None
                elif node.compute:
                    # A loop still needs the shape of a value that is pruned.
                    with rehearsal() if pruned and node.function else nullcontext():
                        value = node.compute(self, *map(self.value, node.inputs))
                    self.values[node] = array_of(value) if node.stop_gradient else value

    def assign(self, target: Node, value: Any) -> Any:
        """fluid's assignment. Its target need not be a variable, and a gradient passes it."""
        if rehearsing.get():
            return value
        if not isinstance(target, VariableNode):
            self.values[target] = value
            return value
        self.reads.before_writing(target.array)
        write(target, lambda old, new: new, array_of(value))
        if is_tracked(value):
            self.reads.tensors[id(target.array)] = value
        return value

    def fetched(self, x: Any) -> Any:
        value = self.value(as_input(x))
        return value if isinstance(value, IndexedSlices | None) else np.array(value)[()]


def _outside_bodies(ends: Iterable[Any]) -> list[Node]:
    def free(items: Iterable[Any]) -> list[Node]:
        return [x for x in items if isinstance(x, Node) and not x.in_block]

    return reached(free(ends), lambda node: free(node.inputs))


def _refuse_uncertain_effects(needed: set[Node]) -> None:
    if any(op not in needed for node in needed for op in node.behind):
        raise NotImplementedError(
            "the loss has an assignment whose value no op's gradient reads, so TensorFlow "
            "may drop it: fetch the loss too, or run the assignment apart"
        )


def evaluate(fetches: Any, feed: Mapping[Any, Any]) -> Any:
    """The values of a nest of operands. Only what they need is run, in the order of its making.

    As in TensorFlow, an assignment that has run stays if a later op fails.
    """
    ends = only_nodes(map(as_input, tree_leaves(fetches)))
    run, nodes = Run(feed), _outside_bodies(ends)
    run.needed = set(reached(ends, lambda node: only_nodes(node.needs)))
    _refuse_uncertain_effects(run.needed)
    # A missing feed is found before anything else is touched.
    for node in sorted(nodes, key=lambda node: not isinstance(node, Feed)):
        node.prepare(run)
    recorded = set(
        _outside_bodies(node for node in nodes if node.is_gradient or node.holds_gradient)
    )
    for node in nodes:
        run.recording = node in recorded
        run.execute([node])
    run.recording = False
    return tree_map(run.fetched, fetches)


def constant_value(end: Node) -> Any:
    """Its value, if ops of the graph or body that is being built make it of constants; or None."""
    nodes, block = reached([end], lambda node: only_nodes(node.inputs)), open_block.get()
    if block is not None and not set(nodes) <= set(block):
        return None
    if not all(node.is_pure for node in nodes):
        return None
    run = Run({})
    try:
        run.execute(nodes)
    except REFUSALS:
        return None
    return run.value(end)
