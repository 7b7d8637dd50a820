"""Gradients and optimizers' steps: at once for a function, and as nodes for an operand."""

from collections.abc import Callable, Iterable, Sequence
from typing import Any

import numpy as np

from impl.flow.rehearsal import rehearsing
from impl.flow.values import TensorFlowValue, dense
from impl.graph import backward, modes, tape
from impl.graph.eager import EagerTensor, NoRecipe, Tape, open_tape
from impl.graph.executor import Run, evaluate
from impl.graph.nodes import (
    Node,
    as_input,
    gradient_path,
    only_nodes,
    with_effect,
)
from impl.graph.operand import Operand, as_operand
from impl.graph.pruning import assignments_behind, needs_of_gradient
from impl.graph.slices import Gradient
from impl.graph.variables import VariableNode, require_effects_allowed
from impl.operands import IndexedSlices, Variable

Pairs = list[tuple[Any, Any]]


def _upstream(loss: Node) -> list[Node]:
    """All that ``loss`` is made of."""
    return tape.reached([loss], lambda node: only_nodes((*node.inputs, *node.assigned)))


def _variables(nodes: Iterable[Node]) -> dict[int, VariableNode]:
    return {id(x.array): x.home for x in nodes if isinstance(x, VariableNode)}


def _checked_loss(loss: Any) -> Any:
    loss = as_operand(loss) if isinstance(loss, Variable) else loss
    if not isinstance(loss, Operand | TensorFlowValue):
        raise TypeError(
            f"loss must be an operand that is made of variables, not {type(loss).__name__}"
        )
    if loss.dtype is None or loss.dtype.kind != "f":
        raise ValueError(f"loss must be floating-point, but has dtype {loss.dtype}")
    return loss


def _listed(variables: Iterable[Any] | None, found: dict[int, VariableNode]) -> list[Variable]:
    if variables is None:
        return [w for w in found.values() if w.trainable]
    listed = list(variables)
    for w in listed:
        if not isinstance(w, Variable):
            raise TypeError(f"a gradient is taken for a variable, not for {type(w).__name__}")
    return listed


class _Gradients:
    """Computes the gradients of one loss for some arrays, by the arrays' ids."""

    def __init__(self, arrays: list[Any], sparse: bool) -> None:
        self.arrays, self.sparse = arrays, sparse
        #: Whether another loss is made of them.
        self.recorded = False

    def __call__(self, _: Run, loss: Any, seed: Any) -> dict[int, Any]:
        found = backward.gradients(loss, self.arrays, seed, recorded=self.recorded)
        return {
            id(w): np.zeros_like(w) if g is None else g if self.sparse else dense(g)
            for g, w in zip(found, self.arrays, strict=True)
        }


def gradients(
    loss: Any,
    variables: Iterable[Any] | None = None,
    seed: Any = 1,
    sparse: bool = True,
    gated: bool = False,
) -> Pairs:
    """A gradient and its variable, for those given or for all trainable ones that ``loss`` has.

    It is a node, or None if no run could give one. In a run that takes no branch to the variable it
    is zeros, as in the frameworks' graphs.
    """
    loss = as_input(_checked_loss(loss))
    if not isinstance(loss, Node):
        return [(None, w) for w in _listed(variables, {})]
    listed = _listed(variables, _variables(_upstream(loss)))
    path = gradient_path([loss])
    for node in path:
        if isinstance(node, NoRecipe):
            node.prepare(None)
        if node.holds_gradient:
            raise NotImplementedError(
                "a branch or a loop that takes a gradient has no gradient here"
            )
        if isinstance(node.compute, _Gradients):
            node.compute.recorded = True
    linked = _variables(path)
    arrays = list({id(w.array): w.array for w in listed if id(w.array) in linked}.values())

    def one(w: Variable) -> Any:
        node = Gradient if sparse else loss._node
        return node(lambda _, found: found[id(w.array)], [together], w.dtype)

    together = loss._node(_Gradients(arrays, sparse), [loss, seed])
    together.is_gradient = True
    wanted = {id(array) for array in arrays}
    sources = [x for x in path if isinstance(x, VariableNode) and id(x.array) in wanted]
    together.needs = (*needs_of_gradient(loss, sources, gated), as_input(seed))
    together.behind = assignments_behind([loss, *path])
    return [(one(w) if id(w.array) in linked else None, w) for w in listed]


def gradients_now(function: Callable[[], Any], variables: Iterable[Any] | None, seed: Any) -> Pairs:
    """As `gradients`, with their values. As under TensorFlow's ``GradientTape``, a tensor that was
    computed before the function is called is a constant."""
    outer = open_tape.get()
    recording = Tape(outer.reads) if outer else Tape()
    with modes.setting(open_tape, recording):
        loss = _checked_loss(function())
        if isinstance(loss, VariableNode):
            loss = loss.read_value()
    if isinstance(loss, Node):
        pairs = gradients(loss, variables, seed)
        return list(zip(evaluate([g for g, _ in pairs], {}), [w for _, w in pairs], strict=True))
    if outer:
        outer.variables |= recording.variables
    listed = _listed(variables, recording.variables)
    arrays = [w.array for w in listed]
    found = backward.gradients(loss, arrays, seed, recording.since, recorded=outer is not None)
    return [(_as_tensor(g), w) for g, w in zip(found, listed, strict=True)]


def _as_tensor(gradient: Any) -> Any:
    if isinstance(gradient, IndexedSlices):
        values, indices = (TensorFlowValue.of(x) for x in (gradient.values, gradient.indices))
        return IndexedSlices(values, indices, gradient.dense_shape)
    return gradient if isinstance(gradient, EagerTensor | None) else TensorFlowValue.of(gradient)


def may_step() -> bool:
    """Call it before a step that is taken at once."""
    require_effects_allowed()
    if (recording := open_tape.get()) is not None:
        recording.reads.before_a_step()
    return not rehearsing.get()


def is_deferred(value: Any) -> bool:
    """Whether it has no value yet. A variable has."""
    return isinstance(value, Node) and not isinstance(value, VariableNode)


def update(step: Callable[..., object], pairs: Sequence[Any], *more: Any, name: str | None) -> Any:
    """An op that calls ``step(pairs, *more)`` with the values of the gradients and of ``more``."""

    def compute(run: Run, *values: Any) -> None:
        # A gradient may be a variable's own array, which the step changes.
        plain = [np.array(x) if isinstance(x, np.ndarray | tape.Tensor) else x for x in values]
        run.reads.before_a_step()
        step([(g, w) for g, (_, w) in zip(plain, pairs, strict=False)], *plain[len(pairs) :])

    require_effects_allowed()
    inputs = [*(g for g, _ in pairs), *more]
    op = next((x for x in inputs if isinstance(x, Node)), Node)._node(compute, inputs)
    op.name, op.changes_state = name or op.name, True
    return with_effect(op)


def gradients_of(pairs: Sequence[Any]) -> list[Any]:
    """Those of the items that are pairs. The step itself refuses the others."""
    return [pair[0] for pair in pairs if isinstance(pair, tuple | list) and pair]
