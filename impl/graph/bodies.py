"""The bodies of control flow that runs later. Each is called once, now, and the nodes that it makes
run each time that they are needed."""

from collections.abc import Callable, Iterable

from optree import tree_flatten, tree_leaves, tree_map

from impl.flow.arithmetic import DType
from impl.flow.structures import Nest
from impl.graph.executor import Run
from impl.graph.nodes import Block, Node, building, noting_effects, only_nodes, with_effect
from impl.graph.operand import as_input
from impl.graph.tape import array_of


def _node_class(values: Iterable[object]) -> type[Node]:
    """The class that makes the nodes: fluid's, if the values belong to a program."""
    nodes = only_nodes(values)
    return type(max(nodes, key=lambda node: node.RANK)) if nodes else Node


class Body:
    """A function, as the nodes that it makes of its arguments."""

    def __init__(self, function: Callable[..., Nest], *like: Nest) -> None:
        maker = _node_class(tree_leaves(like))
        self.parameters = tree_map(lambda x: maker._node(None, (), x.dtype), like)
        self.block: Block = []
        self.effects: list[Node] = []
        with building(self.block), noting_effects(self.effects):
            self.result = function(*self.parameters)
        own = {*self.block, *tree_leaves(self.parameters)}
        used = [*self.results(), *(x for node in self.block for x in node.inputs)]
        self.captured = [x for x in only_nodes(used) if x not in own]
        self.holds_gradient = any(node.is_gradient or node.holds_gradient for node in self.block)
        self.is_pure = all(node.is_pure for node in self.block)

    def results(self) -> list[object]:
        return [as_input(x) for x in tree_leaves(self.result)]

    def on(self, run: Run) -> Callable[..., Nest]:
        def call(*args: Nest) -> Nest:
            values = tree_leaves(args)
            if self.holds_gradient:
                # A gradient that is taken in one round does not reach into the rounds before.
                values = [array_of(x) for x in values]
            run.values.update(zip(tree_leaves(self.parameters), values, strict=True))
            run.execute(self.block)
            return tree_map(lambda x: run.value(as_input(x)), self.result)

        return call


def set_needs(nodes: Nest, needs: Iterable[Iterable[object]], for_gradients: bool = False) -> None:
    """Say what each of a body's parameters, or of an op's results, takes its value from.

    Unless ``for_gradients`` is set, a result's gradient still goes to all of the op's inputs.
    """
    for node, needed in zip(tree_leaves(nodes), needs, strict=True):
        node.needs = tuple(map(as_input, needed))
        if for_gradients:
            node.differentiable = node.needs


def later(
    compute: Callable[..., Nest], args: Nest, like: Nest, *bodies: Body, is_pure: bool = False
) -> Nest:
    """Nodes for the leaves of ``compute(run, *args)``, which will have the dtypes of ``like``."""
    leaves, structure = tree_flatten(args)
    models, result_structure = tree_flatten(like)

    def whole(run: Run, *values: object) -> object:
        # The other values are those that the bodies capture.
        arguments = structure.unflatten(values[: len(leaves)])
        return result_structure.flatten_up_to(compute(run, *arguments))

    def part(k: int, dtype: DType | None) -> Node:
        def take(run: Run, values: list[object]) -> object:
            return values[k] if run.recording else array_of(values[k])

        result = maker._node(take, [node], dtype)
        result.holds_gradient = node.holds_gradient
        result.is_pure = is_pure
        return result

    inputs = [*leaves, *(x for body in bodies for x in body.captured)]
    maker = _node_class([*inputs, *(x for body in bodies for x in body.block)])
    node = maker._node(whole, inputs)
    node.holds_gradient = any(body.holds_gradient for body in bodies)
    node.is_pure = is_pure
    if any(body.effects for body in bodies):
        with_effect(node)
    return result_structure.unflatten([part(k, model.dtype) for k, model in enumerate(models)])
