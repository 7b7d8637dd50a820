"""Gradients and optimizers' steps: at once for a function, and as nodes for an operand."""

from collections.abc import Callable, Iterable, Sequence
from typing import Any

import numpy as np

from impl.flow.rehearsal import rehearsing
from impl.flow.values import TensorFlowValue, dense
from impl.graph import backward, modes, tape
from impl.graph.eager import EagerTensor, NoRecipe, Tape, open_tape
from impl.graph.executor import Run, evaluate
from impl.graph.nodes import Node, gradient_path, only_nodes, with_effect
from impl.graph.operand import Operand, TensorLike, as_input, as_operand
from impl.graph.pruning import assignments_behind, needs_of_gradient
from impl.graph.slices import Gradient
from impl.graph.variables import VariableNode, require_effects_allowed
from impl.operands import Array, IndexedSlices, Variable

Pairs = list[tuple[Any, Any]]


def _upstream(loss: Node) -> list[Node]:
    """All that ``loss`` is made of."""
    return tape.reached([loss], lambda node: only_nodes((*node.inputs, *node.assigned)))


def _variables(nodes: Iterable[Node]) -> dict[int, VariableNode]:
    return {id(x.array): x.home for x in nodes if isinstance(x, VariableNode)}


def _checked_loss(loss: object) -> TensorLike:
    loss = as_operand(loss) if isinstance(loss, Variable) else loss
    if not isinstance(loss, Operand | TensorFlowValue):
        raise TypeError(
            f"loss must be a tensor that is computed from variables, not {type(loss).__name__}"
        )
    if loss.dtype is None or loss.dtype.kind != "f":
        raise ValueError(f"loss must be floating-point, but has dtype {loss.dtype}")
    return loss


def _listed(variables: Iterable[object] | None, found: dict[int, VariableNode]) -> list[Variable]:
    if variables is None:
        return [w for w in found.values() if w.trainable]
    listed = []
    for w in variables:
        if not isinstance(w, Variable):
            raise TypeError(f"expected a variable to differentiate by, got {type(w).__name__}")
        listed.append(w)
    return listed


class _Gradients:
    """Computes the gradients of one loss for some arrays, by the arrays' ids."""

    def __init__(self, arrays: list[Array], sparse: bool) -> None:
        self.arrays, self.sparse = arrays, sparse
        #: Whether another loss is made of them.
        self.recorded = False

    def __call__(self, _: Run, loss: object, seed: object) -> dict[int, backward.Gradient]:
        found = backward.gradients(loss, self.arrays, seed, recorded=self.recorded)
        by_id: dict[int, backward.Gradient] = {}
        for gradient, array in zip(found, self.arrays, strict=True):
            if gradient is None:
                by_id[id(array)] = np.zeros_like(array)
            else:
                by_id[id(array)] = gradient if self.sparse else dense(gradient)
        return by_id


def gradients(
    loss: object,
    variables: Iterable[object] | None = None,
    seed: object = 1,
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
            node.refuse()
        if node.holds_gradient:
            raise NotImplementedError(
                "impl cannot differentiate a branch or a loop whose body computes a gradient"
            )
        if isinstance(node.compute, _Gradients):
            node.compute.recorded = True
    linked = _variables(path)
    arrays = list({id(w.array): w.array for w in listed if id(w.array) in linked}.values())

    together = loss._node(_Gradients(arrays, sparse), [loss, seed])
    together.is_gradient = True
    wanted = {id(array) for array in arrays}
    sources = [x for x in path if isinstance(x, VariableNode) and id(x.array) in wanted]
    together.needs = (*needs_of_gradient(loss, sources, gated), as_input(seed))
    together.loss_assignments = assignments_behind([loss, *path])
    make_node = Gradient if sparse else loss._node

    def gradient_of(w: Variable) -> Node | None:
        if id(w.array) not in linked:
            return None
        return make_node(lambda _, found: found[id(w.array)], [together], w.dtype)

    return [(gradient_of(w), w) for w in listed]


def gradients_now(
    function: Callable[[], object], variables: Iterable[object] | None, seed: object
) -> Pairs:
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


def _as_tensor(gradient: backward.Gradient | None) -> TensorLike | IndexedSlices | None:
    if isinstance(gradient, IndexedSlices):
        values, indices = (TensorFlowValue.of(x) for x in (gradient.values, gradient.indices))
        return IndexedSlices(values, indices, gradient.dense_shape)
    return gradient if isinstance(gradient, EagerTensor | None) else TensorFlowValue.of(gradient)


def may_step() -> bool:
    """Call it before an eager step. It is False while code runs only to learn shapes."""
    require_effects_allowed()
    recording = open_tape.get()
    if recording is not None:
        recording.reads.before_a_step()
    return not rehearsing.get()


def is_deferred(value: object) -> bool:
    """Whether it has no value until it is run. A variable always has one."""
    return isinstance(value, Node) and not isinstance(value, VariableNode)


def update(
    step: Callable[..., object], pairs: Sequence[Any], *more: object, name: str | None
) -> Node:
    """An op that calls ``step(pairs, *more)`` with the values of the gradients and of ``more``."""

    def compute(run: Run, *values: object) -> None:
        # A gradient may be a variable's own array, which the step changes.
        plain = [np.array(x) if isinstance(x, np.ndarray | tape.Tensor) else x for x in values]
        run.reads.before_a_step()
        step([(g, w) for g, (_, w) in zip(plain, pairs, strict=False)], *plain[len(pairs) :])

    require_effects_allowed()
    inputs = [*(g for g, _ in pairs), *more]
    nodes = only_nodes(inputs)
    node_class = type(nodes[0]) if nodes else Node
    op = node_class._node(compute, inputs)
    op.name = name or op.name
    op.changes_state = True
    return with_effect(op)


def has_deferred_gradient(pairs: Sequence[object]) -> bool:
    for gradient in gradients_of(pairs):
        if type(gradient) is not np.ndarray and is_deferred(gradient):
            return True
    return False


def gradients_of(pairs: Sequence[object]) -> list[object]:
    """The first item of each pair. The step itself rejects whatever is not a pair."""
    return [pair[0] for pair in pairs if isinstance(pair, (tuple, list)) and pair]
