"""Which values a gradient needs. A TensorFlow graph runs no other op of the loss for it."""

from collections import defaultdict
from collections.abc import Iterable, Sequence

from impl.graph.kernels import Kernel
from impl.graph.nodes import Feed, Node, only_nodes
from impl.graph.tape import reached


def needs_of_gradient(loss: Node, variables: Sequence[Node], gated: bool) -> list[Node]:
    """If ``gated``, an op's gradients for all of its inputs wait for each other. Grappler drops the
    pure ops that this brings in, and keeps the assignments."""
    waited_for = _read(loss, variables, for_all_inputs=True) if gated else []
    return [*_read(loss, variables, for_all_inputs=False), *assignments_behind(waited_for)]


def _read(loss: Node, variables: Sequence[Node], for_all_inputs: bool) -> list[Node]:
    """A shape that only a run can show counts as a value, since it takes the op to learn it."""
    upstream = reached([loss], _sources)
    path = [node for node in reached([loss], _differentiated) if node.passes_gradient]
    on_the_way = _made_of(variables, path).intersection(path)
    unshaped = _made_of(filter(_has_open_shape, upstream), upstream)
    read: list[object] = []
    for node in on_the_way:
        if node in unshaped or node.is_gradient:
            if node.dtype is not None or node.is_gradient:
                read.append(node)
        elif node.function:
            for position, x in enumerate(node.inputs):
                if for_all_inputs or (isinstance(x, Node) and x in on_the_way):
                    read += _read_by_gradient(node, position)
        elif node.dtype is not None:
            # Control flow passes values on, and its gradient needs only what steers it.
            read += [
                x for x in only_nodes(node.needs) if x.dtype is not None and x.dtype.kind != "f"
            ]
    return only_nodes(read)


def _read_by_gradient(node: Node, position: int) -> Sequence[object]:
    """The node's inputs whose values it takes to compute the gradient of one of them."""
    kernel, inputs = node.function, node.inputs
    if not isinstance(kernel, Kernel):
        return inputs
    if kernel.signs or kernel.linear == "together":
        return [x for x in inputs if x.dtype.kind != "f"]
    if kernel.linear == "in each" or (kernel.linear == "in the first" and position == 0):
        return [*inputs[:position], *inputs[position + 1 :]]
    return inputs


def assignments_behind(ends: Sequence[Node]) -> list[Node]:
    nodes = reached(ends, lambda node: only_nodes(node.needs))
    return [node for node in nodes if node.changes_state and node.prunable]


def _sources(node: Node) -> list[Node]:
    return only_nodes((*node.inputs, *node.needs, *node.differentiable))


def _differentiated(node: Node) -> list[Node]:
    return only_nodes((*node.needs, *node.differentiable)) if node.passes_gradient else []


def _made_of(starts: Iterable[Node], nodes: Iterable[Node]) -> set[Node]:
    """The starts, and those of the nodes that come from one."""
    users = defaultdict(list)
    for node in nodes:
        for source in _sources(node):
            users[source].append(node)
    return set(reached(starts, users.__getitem__))


def _has_open_shape(node: Node) -> bool:
    if not isinstance(node, Feed):
        return False
    return node.shape is None or None in node.shape or -1 in node.shape
