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
from impl.flow.structures import Nest, alike, length_of, typed
from impl.graph.executor import Run
from impl.graph.nodes import Block, Node, building, effects, with_effect
from impl.graph.operand import apply, as_operand
from impl.operands import Variable


def deferred(nest: Nest) -> bool:
    return any(isinstance(leaf, Node) for leaf in tree_leaves(nest))


def _operands(result: Nest) -> Nest:
    return tree_map(lambda x: as_operand(x) if isinstance(x, Variable) else x, result)


class _Body:
    """A function, as the nodes that it makes of its arguments."""

    def __init__(self, function: Callable[..., Any], *like: Nest) -> None:
        self.parameters = tree_map(lambda x: Node(None, (), x.dtype), like)
        self.block: Block = []
        with building(self.block), effects() as self.effects:
            self.result = _operands(function(*self.parameters))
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
    (leaves, structure), (models, outline) = tree_flatten(args), tree_flatten(like)

    def whole(run: Run, *values: Any) -> Any:
        return outline.flatten_up_to(compute(run, *structure.unflatten(values[: len(leaves)])))

    def part(k: int, dtype: Any) -> Node:
        return Node(lambda _, values: values[k], [node], dtype)

    node = Node(whole, [*leaves, *(x for body in bodies for x in body.captured)])
    if any(body.effects for body in bodies):
        with_effect(node)
    return outline.unflatten([part(k, model.dtype) for k, model in enumerate(models)])


def _at_once(function: Callable[..., Nest], *args: Any) -> Nest:
    """Call it now. If it makes nodes with effects, running any of its result runs all of those."""
    with effects() as made:
        result = function(*args)
    if not made:
        return result
    done = with_effect(Node(lambda *_: None, made))
    like = typed(_operands(result))
    return later(lambda _, result, done: result, (like, done), like) if tree_leaves(like) else done


def choose(
    pick: Callable[..., int], selectors: Sequence[Any], branches: Sequence[Callable[[], Any]]
) -> Any:
    """The result of the branch at ``pick(*selectors)``. No other is run."""
    if not any(isinstance(x, Node) for x in selectors):
        return _at_once(branches[pick(*selectors)])
    bodies = [_Body(branch) for branch in branches]
    # Python's numbers take their dtypes from the other branches.
    first = next((k for k, body in enumerate(bodies) if deferred(body.result)), 0)
    like = typed(bodies[first].result)
    for k, body in enumerate(bodies):
        body.result = alike(body.result, like, f"branch {k}'s result", f"branch {first}'s", False)
    position = apply(pick, *map(as_operand, selectors), dtype=int)

    def compute(run: Run, k: Any) -> Nest:
        return bodies[int(np.asarray(k))].on(run)(), 0

    result, done = later(compute, [position], (like, np.int32(0)), *bodies)
    # Branches that are there for their effects still need an op to run.
    return result if tree_leaves(like) or not any(body.effects for body in bodies) else done


def scan(
    form: Form, body: Any, carry: Nest, xs: Nest, length: Any = None, reverse: bool = False
) -> Any:
    """As `impl.flow.loops.scan`."""
    if not deferred((xs, length)):
        return _at_once(loops.scan, form, body, carry, xs, count("length", length), reverse)
    step = _Body(lambda carry, x: typed((form(body, carry, x), x))[0], carry, xs)

    def compute(run: Run, carry: Nest, xs: Nest, length: Any) -> Any:
        steps = length_of(xs, "the input") if length is None else count("length", length)
        outer, run.rehearsing = run.rehearsing, run.rehearsing or not steps
        result = loops.scan(carrying, step.on(run), carry, xs, steps, reverse)
        run.rehearsing = outer
        return result

    return later(compute, (carry, xs, length), step.result, step)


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

    return tuple(_at_once(loops.while_loop, holds, body, state, limit, shapes, hand_over))


def require_arrays(nest: Nest, what: str) -> Nest:
    if deferred(nest):
        raise TypeError(f"{what} takes arrays, and not a graph's operands")
    return nest
