"""`impl.flow`, for operands too. What depends on one that has no value yet becomes a node.

Its bodies are then called once, now, and the nodes that they make run each time that it needs them.
"""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from optree import tree_flatten, tree_leaves, tree_map

from impl.flow import loops
from impl.flow.branches import only_value, selector
from impl.flow.forms import Form, carrying
from impl.flow.structures import Nest, alike, typed
from impl.graph.executor import Run
from impl.graph.nodes import Block, Node, building
from impl.graph.operand import apply, as_operand
from impl.operands import Variable


def deferred(nest: Nest) -> bool:
    return any(isinstance(leaf, Node) for leaf in tree_leaves(nest))


class _Body:
    """A function, as the nodes that it makes of its arguments."""

    def __init__(self, function: Callable[..., Any], *like: Nest) -> None:
        self.parameters = tree_map(lambda x: Node(None, (), x.dtype), like)
        self.block: Block = []
        with building(self.block):
            result = function(*self.parameters)
            self.result = typed(
                tree_map(lambda x: as_operand(x) if isinstance(x, Variable) else x, result)
            )
        own = {*self.block, *tree_leaves(self.parameters)}
        used = [*tree_leaves(self.result), *(x for node in self.block for x in node.inputs)]
        self.captured = [x for x in used if isinstance(x, Node) and x not in own]

    def on(self, run: Run) -> Callable[..., Any]:
        def call(*args: Nest) -> Nest:
            run.values.update(zip(tree_leaves(self.parameters), tree_leaves(args), strict=True))
            run.execute(self.block)
            return tree_map(run.value, self.result)

        return call


def later(compute: Callable[..., Nest], args: Nest, like: Nest, *bodies: _Body) -> Nest:
    """Nodes for the leaves of ``compute(run, *args)``, which will have the dtypes of ``like``."""
    leaves, structure = tree_flatten(args)

    def whole(run: Run, *values: Any) -> Any:
        return tree_leaves(compute(run, *structure.unflatten(values[: len(leaves)])))

    def part(k: int, dtype: Any) -> Node:
        return Node(lambda _, values: values[k], [node], dtype)

    node = Node(whole, [*leaves, *(x for body in bodies for x in body.captured)])
    models, outline = tree_flatten(like)
    return outline.unflatten([part(k, model.dtype) for k, model in enumerate(models)])


def choose(
    pick: Callable[..., int], selectors: Sequence[Any], branches: Sequence[Callable[[], Any]]
) -> Any:
    """The result of the branch at ``pick(*selectors)``. No other is run."""
    if not any(isinstance(x, Node) for x in selectors):
        return branches[pick(*selectors)]()
    bodies = [_Body(branch) for branch in branches]
    for k, body in enumerate(bodies):
        alike(body.result, bodies[0].result, f"branch {k}'s result", "branch 0's", shapes=False)
    position = apply(pick, *map(as_operand, selectors), dtype=int)
    like = bodies[0].result
    if tree_leaves(like):
        return later(lambda run, k: bodies[int(np.asarray(k))].on(run)(), [position], like, *bodies)
    # Branches that are there for their effects still need an op to run.
    return later(
        lambda run, k: (bodies[int(np.asarray(k))].on(run)(), 0), [position], np.int32(0), *bodies
    )


def scan(
    form: Form, body: Any, carry: Nest, xs: Nest, length: Any = None, reverse: bool = False
) -> tuple[Nest, Nest]:
    """As `impl.flow.loops.scan`."""
    if not deferred((xs, length)):
        return loops.scan(form, body, carry, xs, count("length", length), reverse)
    step = _Body(lambda carry, x: form(body, carry, x), carry, xs)

    def compute(run: Run, carry: Nest, xs: Nest, length: Any) -> Any:
        return loops.scan(carrying, step.on(run), carry, xs, count("length", length), reverse)

    return later(compute, (carry, xs, length), step.result, step)  # type: ignore[no-any-return]


def count(name: str, value: Any) -> int | None:
    return None if value is None else max(only_value(name, selector(name, value, "iu")), 0)


def while_loop(
    holds: Any, body: Any, state: tuple[Any, ...], most: Any = None, shapes: bool = True
) -> tuple[Any, ...]:
    """As `impl.flow.loops.while_loop`. It runs at once for as long as its condition has a value."""

    def node(state: tuple[Any, ...], most: Any) -> Any:
        test = _Body(lambda *state: selector("the loop's condition", holds(*state), "b"), *state)
        step = _Body(lambda *state: loops.advanced(body, state, shapes), *state)

        def compute(run: Run, state: Nest, most: Any) -> Nest:
            limit = count("maximum_iterations", most)
            return loops.while_loop(test.on(run), step.on(run), state, limit, shapes)

        return later(compute, (state, most), state, test, step)

    if deferred((state, most)):
        return tuple(node(state, most))
    limit = count("maximum_iterations", most)

    def hand_over(predicate: Any, state: tuple[Any, ...], done: int) -> Any:
        return isinstance(predicate, Node) and node(state, limit and limit - done)

    return loops.while_loop(holds, body, state, limit, shapes, hand_over)
