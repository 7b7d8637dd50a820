"""Gradients and optimizers' steps as nodes."""

from collections.abc import Callable, Iterable, Sequence
from typing import Any

import numpy as np

from impl.graph import tape
from impl.graph.executor import Run
from impl.graph.nodes import Node, VariableNode, with_effect
from impl.graph.operand import as_operand
from impl.operands import Variable


def _variables_of(
    loss: Node, through: Callable[[Node], bool] = lambda _: True
) -> list[VariableNode]:
    """The variables that ``loss`` is made of, by way of the nodes that ``through`` accepts."""

    def inputs(node: Node) -> list[Node]:
        given = (*node.inputs, *node.assigned) if through(node) else ()
        return [x for x in given if isinstance(x, Node)]

    found = {id(x.array): x for x in tape.reached([loss], inputs) if isinstance(x, VariableNode)}
    return list(found.values())


def _passes_gradient(node: Node) -> bool:
    if node.is_gradient:
        raise NotImplementedError("loss is made of a gradient, and those have no gradients here")
    return not node.stop_gradient and (node.dtype is None or node.dtype.kind == "f")


def gradients(
    loss: Any, variables: Iterable[Any] | None = None, seed: Any = 1
) -> list[tuple[Any, Any]]:
    """A gradient and its variable, for those given or for all trainable ones that ``loss`` has.

    It is None if no run could give one. In a run that takes no branch to the variable it is zeros,
    as in the frameworks' graphs.
    """
    loss = as_operand(loss) if isinstance(loss, Variable) else loss
    if not isinstance(loss, Node):
        raise TypeError(
            f"loss must be an operand that is made of variables, not {type(loss).__name__}"
        )
    if loss.dtype is None or loss.dtype.kind != "f":
        raise ValueError(f"loss must be floating-point, but has dtype {loss.dtype}")
    if variables is None:
        variables = [w for w in _variables_of(loss) if w.trainable]
    listed = list(variables)
    for w in listed:
        if not isinstance(w, Variable):
            raise TypeError(f"a gradient is taken for a variable, not for {type(w).__name__}")
    linked = {id(w.array) for w in _variables_of(loss, _passes_gradient)}
    arrays = list({id(w.array): w.array for w in listed if id(w.array) in linked}.values())

    def compute(_: Run, value: Any, seed: Any) -> dict[int, Any]:
        found = tape.gradients(value, arrays, np.asarray(seed))
        return {
            id(w): np.zeros_like(w) if g is None else g for g, w in zip(found, arrays, strict=True)
        }

    def one(w: Variable) -> Any:
        return loss._node(lambda _, found: found[id(w.array)], [together], w.dtype)

    together = loss._node(compute, [loss, seed])
    together.is_gradient = True
    return [(one(w) if id(w.array) in linked else None, w) for w in listed]


def is_deferred(value: Any) -> bool:
    """Whether it has no value yet. A variable has."""
    return isinstance(value, Node) and not isinstance(value, VariableNode)


def update(step: Callable[..., object], pairs: Sequence[Any], *more: Any, name: str | None) -> Any:
    """An op that calls ``step(pairs, *more)`` with the values of the gradients and of ``more``."""

    def compute(run: Run, *values: Any) -> None:
        if run.rehearsing:
            return
        plain = [x.array if isinstance(x, tape.Tensor) else x for x in values]
        step([(g, w) for g, (_, w) in zip(plain, pairs, strict=False)], *plain[len(pairs) :])
        run.updated()

    inputs = [*(g for g, _ in pairs), *more]
    op = next(x for x in inputs if isinstance(x, Node))._node(compute, inputs)
    op.name = name or op.name
    return with_effect(op)


def has_operands(pairs: Sequence[Any]) -> bool:
    return any(isinstance(pair, tuple | list) and pair and is_deferred(pair[0]) for pair in pairs)
