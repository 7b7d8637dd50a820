"""`impl.flow`, for operands too. What has its values runs at once, and the rest becomes a node.

``kind`` is the class of the dialect's constant tensors.
"""

from collections.abc import Callable, Sequence
from functools import cache, partial
from typing import TypeAlias, TypeVar

import numpy as np
from optree import tree_leaves, tree_map, tree_structure

from impl.flow import forms, jitted, loops
from impl.flow.arithmetic import is_number
from impl.flow.branches import only_value, selector
from impl.flow.errors import DtypeError
from impl.flow.forms import Form, Function, carrying
from impl.flow.structures import Nest, alike, copies, is_plain, length_of
from impl.flow.values import TensorFlowValue, Value, bare
from impl.graph import eager, kernels, modes
from impl.graph.bodies import Body, later, set_needs
from impl.graph.eager import EagerTensor
from impl.graph.executor import Run
from impl.graph.nodes import Node, gradient_path, noting_effects, with_effect
from impl.graph.operand import Operand, apply, as_operand
from impl.graph.ties import as_whole_tensors, tied
from impl.graph.variables import VariableNode, forbids_effects
from impl.operands import Array, Variable

Kind: TypeAlias = type[Value]
T = TypeVar("T")


def deferred(nest: Nest) -> bool:
    """Whether any of it has no value yet."""
    return any(isinstance(x, Operand) and isinstance(x._used(), Node) for x in tree_leaves(nest))


def is_built(nest: Nest, kind: Kind) -> bool:
    """Whether an op on it becomes a node. In graph mode, all of TensorFlow's do."""
    return deferred(nest) or (issubclass(kind, TensorFlowValue) and modes.in_graph_mode())


def settled(nest: Nest, kind: Kind) -> Nest:
    """With a tensor for each number and array, and each variable read now."""

    def settle(leaf: object) -> object:
        if isinstance(leaf, Value):
            return leaf
        if isinstance(leaf, Variable):
            return apply(kernels.identity, as_operand(leaf))
        if is_plain(leaf):
            return kind.of(leaf)
        if not hasattr(leaf, "dtype"):
            raise DtypeError(f"control flow takes arrays and numbers, not {type(leaf).__name__}")
        return leaf

    return tree_map(settle, nest)


def as_state(nest: Nest, kind: Kind) -> Nest:
    """As `settled`, but a Python number is left for the first round to give it a dtype."""
    return tree_map(lambda leaf: leaf if is_number(leaf) else settled(leaf, kind), nest)


def as_scan_state(state: Nest, xs: Nest, kind: Kind) -> Nest:
    """TensorFlow's and Keras's scans make a Python number a tensor at once. Beside an input of
    another width, where they would fail, it is left for the first round."""

    def start(leaf: object) -> object:
        tensor = settled(leaf, kind)
        dtypes = {x.dtype for x in tree_leaves(xs) if x.dtype.kind == tensor.dtype.kind}
        return leaf if is_number(leaf) and dtypes - {tensor.dtype} else tensor

    return tree_map(start, state)


def _steered(selectors: Nest) -> bool:
    """Whether a predicate, an index or a count depends on a variable's value."""
    return any(isinstance(x, EagerTensor | VariableNode) for x in tree_leaves(selectors))


def _decided(result: Nest) -> Nest:
    """The result of control flow that a variable's value has steered. No session can repeat it."""

    def mark(leaf: object) -> object:
        if isinstance(leaf, VariableNode) and not deferred(leaf):
            return leaf.view(eager.no_recipe(None))
        if isinstance(leaf, Node):
            return later(lambda _, x, never: x, (leaf, eager.no_recipe(None)), leaf)
        return eager.decided(leaf) if isinstance(leaf, EagerTensor) or is_plain(leaf) else leaf

    return tree_map(mark, result)


def _at_once(call: Callable[[], Nest], kind: Kind) -> Nest:
    """Call it now. If it makes nodes with effects, running any of its result runs all of those."""
    made: list[Node] = []
    with noting_effects(made):
        result = call()
    # A program runs all of its own nodes anyway.
    made = [node for node in made if not node.in_block or modes.open_block.get() is not None]
    if not made:
        return result
    done = with_effect(Node(lambda *_: None, made))
    like = settled(result, kind)
    return later(lambda _, result, done: result, (like, done), like) if tree_leaves(like) else done


def choose(
    pick: Callable[..., int],
    selectors: Sequence[object],
    branches: Sequence[Callable[[], Nest]],
    kind: Kind,
) -> Nest:
    """The result of the branch at ``pick(*selectors)``. No other is run."""
    if not is_built(selectors, kind):
        result = _at_once(branches[pick(*selectors)], kind)
        return _decided(result) if _steered(selectors) else result
    bodies = [Body(partial(_branch, branch, kind)) for branch in branches]
    # Python's numbers take their dtypes from the other branches.
    first = next((k for k, body in enumerate(bodies) if _has_dtypes(body.result)), 0)
    like = settled(bodies[first].result, kind)
    for k, body in enumerate(bodies):
        names = f"branch {k}'s result", f"branch {first}'s"
        body.result = alike(body.result, like, *names, shapes=False)
    position = apply(lambda *xs: np.asarray(pick(*xs)), *map(as_operand, selectors), dtype=int)
    all_results = [y for body in bodies for y in body.results()]

    def compute(run: Run, k: object) -> Nest:
        taken = bodies[int(np.asarray(k))]
        structure = tree_structure(like)
        leaves = structure.flatten_up_to(taken.on(run)())
        if run.recording:
            # One result's gradient sends zeros through the other results and the other branches.
            unused = [run.value(x) for x in only_in_others(taken)]
            leaves = [
                tied(y, [*leaves[:i], *leaves[i + 1 :], *unused]) for i, y in enumerate(leaves)
            ]
        return structure.unflatten(leaves), 0

    @cache
    def only_in_others(taken: Body) -> list[Node]:
        """The inputs that only the other branches would give a gradient."""
        others = {x for body in bodies for x in body.captured} - {*gradient_path(taken.results())}
        return [x for x in gradient_path(all_results) if x in others]

    result, done = later(compute, [position], (like, np.int32(0)), *bodies)
    results = zip(*(body.results() for body in bodies), strict=True)
    set_needs(result, ([position, *each] for each in results))
    for node in tree_leaves(result):
        node.differentiable = (position, *all_results)
    set_needs(done, [[position, *(op for body in bodies for op in body.effects)]])
    # Branches that are there for their effects still need an op to run.
    return result if tree_leaves(like) or not any(body.effects for body in bodies) else done


def _branch(branch: Callable[[], Nest], kind: Kind) -> Nest:
    return as_state(branch(), kind)


def _has_dtypes(result: Nest) -> bool:
    return not any(map(is_number, tree_leaves(result)))


def _traced(trace: Callable[[Nest], T], state: Nest, beside: Nest, kind: Kind) -> tuple[Nest, T]:
    """The state with a dtype for each Python number, and ``trace`` of that state.

    The numbers take the framework's default. If the body refuses that, where the framework would
    too, they take the dtype of the first tensor of their kind.
    """
    start = settled(state, kind)
    try:
        return start, trace(start)
    except TypeError:
        if _has_dtypes(state) or modes.in_graph_mode():
            raise
    tensors = [x for x in tree_leaves((state, beside)) if not is_number(x)]
    dtypes = {x.dtype.kind: x.dtype for x in reversed(tensors)}

    def adopt(leaf: object, default: Operand | Array) -> object:
        dtype = dtypes.get(default.dtype.kind)
        return np.array(leaf, dtype).view(kind) if is_number(leaf) and dtype else default

    start = tree_map(adopt, state, start)
    return start, trace(start)


def _of_loop(run: Run, result: Nest, inputs: Nest, *bodies: Body) -> Nest:
    """A loop's result, tied so that all of its inputs get a dense gradient, as in a graph."""
    captured = [run.value(x) for body in bodies for x in body.captured]
    return tied(tree_map(bare, result), [*tree_leaves((inputs, result)), *captured])


def _as_it_is(nest: Nest) -> Nest:
    return nest


def scan(
    form: Form,
    body: Function,
    carry: Nest,
    xs: Nest,
    kind: Kind,
    length: object = None,
    reverse: bool = False,
    outputs: Callable[[Nest], Nest] = _as_it_is,
) -> Nest:
    """As `impl.flow.loops.scan`. ``carry`` is `as_state` and ``xs`` is `settled`.

    ``outputs`` checks each y, and may give its Python numbers their dtypes.
    """
    settle = partial(settled, kind=kind)

    def plain(body: Function, carry: Nest, x: Nest) -> tuple[Nest, Nest]:
        new, y = form(jitted.python_of(body), carry, x)
        return new, outputs(y)

    if not is_built((xs, length), kind):
        steps = _steps(xs, length)
        result = jitted.scan(form, body, carry, xs, steps, reverse, settle)
        if result is None:
            now = partial(_scan_now, form, plain, body, carry, xs, steps, reverse, kind)
            result = _at_once(now, kind)
        return _decided(result) if _steered(length) else result

    def step(carry: Nest, x: Nest) -> Nest:
        new, y = plain(body, carry, x)
        return settle((alike(new, carry, "the body's result", "the loop's state"), y))

    carry, traced = _traced(lambda start: Body(step, start, xs), carry, xs, kind)

    def compute(run: Run, carry: Nest, xs: Nest, length: object) -> Nest:
        steps = _steps(xs, length)
        result = loops.scan(carrying, traced.on(run), carry, xs, steps, reverse, _as_it_is)
        return _of_loop(run, result, (carry, xs), traced)

    result = later(compute, (carry, xs, length), traced.result, traced)
    (carried, elements), (new, y) = traced.parameters, traced.result
    set_needs(carried, zip(tree_leaves(carry), tree_leaves(new), strict=True))
    set_needs(elements, ([x] for x in tree_leaves(xs)))
    set_needs(result, ([x, length] for x in tree_leaves((carried, y))))
    return result


def _scan_now(
    form: Form,
    plain: Form,
    body: Function,
    carry: Nest,
    xs: Nest,
    steps: int,
    reverse: bool,
    kind: Kind,
) -> Nest:
    settle = partial(settled, kind=kind)
    if not steps and form in (forms.folding, forms.counting, forms.accumulating):
        return settle(carry), loops.empty_stack(carry if form is forms.accumulating else (), settle)
    between = partial(as_state, kind=kind) if form in forms.KEEP_NUMBERS else settle
    return settle(loops.scan(plain, body, copies(carry), copies(xs), steps, reverse, between))


def vectorized(body: Function, xs: Nest, kind: Kind) -> Nest:
    """A map. TensorFlow runs each op of the body once for all elements, so none may assign."""
    with modes.setting(forbids_effects, "vectorized_map"):
        if not is_built(xs, kind):
            return scan(forms.mapping, body, (), xs, kind)[1]
        traced = Body(lambda x: settled(jitted.python_of(body)(x), kind), xs)

    def compute(run: Run, xs: Nest) -> Nest:
        elements: list[Nest] = []
        call = traced.on(run)

        def noted(x: Nest) -> Nest:
            elements.append(x)
            return call(x)

        _, ys = loops.scan(forms.mapping, noted, (), xs, None, False, _as_it_is)
        return as_whole_tensors(ys, elements, xs)

    result = later(compute, [xs], traced.result, traced, is_pure=traced.is_pure)
    set_needs(traced.parameters, ([x] for x in tree_leaves(xs)), for_gradients=True)
    set_needs(result, ([y] for y in traced.results()), for_gradients=True)
    return result


def _count(name: str, value: object) -> int:
    return max(int(only_value(name, selector(name, value, "iu"))), 0)


def _steps(xs: Nest, length: object) -> int:
    return length_of(xs, "the input") if length is None else _count("length", length)


def _limit(most: object) -> int | None:
    return None if most is None else _count("maximum_iterations", most)


def _while_node(
    holds: Function,
    body: Function,
    state: Nest,
    most: object,
    shapes: bool,
    kind: Kind,
    first: object = None,
) -> Nest:
    """``first`` is the condition's first value, if it has been called for that already."""

    def condition(*state: Nest) -> object:
        return settled(selector("the loop's condition", holds(*state), "b"), kind)

    def step(*state: Nest) -> Nest:
        return settled(loops.advanced(body, state, shapes), kind)

    state, (test, advance) = _traced(
        lambda start: (Body(condition, *start), Body(step, *start)), state, (), kind
    )

    def compute(run: Run, state: Nest, most: object, first: object) -> Nest:
        known = [] if first is None else [first]

        def tested(*state: Nest) -> object:
            return known.pop() if known else test.on(run)(*state)

        def advanced(state: Nest) -> Nest:
            return loops.advanced(advance.on(run), state, shapes)

        limit = _limit(most)
        return _of_loop(run, loops.while_loop(tested, advanced, state, limit), state, test, advance)

    result = later(compute, (state, most, first), state, test, advance)
    carried = tree_leaves(advance.parameters)
    set_needs(carried, zip(tree_leaves(state), advance.results(), strict=True))
    set_needs(test.parameters, ([x] for x in carried))
    set_needs(result, ([x, test.result, most, first] for x in carried))
    # The gradient goes back through every float of the state, with zeros for those not used.
    for node in tree_leaves(result):
        node.differentiable = (*node.differentiable, *carried)
    return result


def while_loop(
    holds: Function,
    body: Function,
    state: loops.State,
    kind: Kind,
    most: object = None,
    shapes: bool = True,
) -> loops.State:
    """``state = body(*state)`` while ``holds(*state)``, at most ``most`` times.

    ``state`` is `as_state`, and ``shapes`` forbids a change of shape. The loop runs at once for as
    long as its condition has a value.
    """
    settle = partial(settled, kind=kind)
    # TensorFlow's eager loops leave Python's numbers to Python until the end.
    keeps_numbers = issubclass(kind, TensorFlowValue)
    between = partial(as_state if keeps_numbers else settled, kind=kind)
    if not is_built((state, most), kind) and shapes and not _steered(most):
        last = jitted.while_loop(holds, body, state, _limit(most), between)
        if last is not None:
            return tuple(settle(last))
    holds, body = jitted.python_of(holds), jitted.python_of(body)
    if is_built((state, most), kind):
        return tuple(_while_node(holds, body, state, most, shapes, kind))
    limit = _limit(most)
    rounds = 0
    steered = _steered(most)
    # The condition's result, once it has come to depend on something with no value yet.
    undecided: list[object] = []

    def decide(*state: Nest) -> object:
        nonlocal steered
        predicate = holds(*state)
        if deferred(predicate):
            undecided.append(predicate)
            return False
        steered = steered or _steered(predicate)
        return predicate

    def advance(state: loops.State) -> Nest:
        nonlocal rounds
        rounds += 1
        return between(loops.advanced(body, state, shapes, keeps_numbers))

    def run() -> Nest:
        last = loops.while_loop(decide, advance, copies(state), limit)
        if not undecided:
            return settle(last)
        left = None if limit is None else limit - rounds
        return _while_node(holds, body, last, left, shapes, kind, settle(undecided[0]))

    result = _at_once(run, kind)
    return tuple(_decided(result) if steered else result)


def require_arrays(nest: Nest, what: str) -> Nest:
    if any(isinstance(leaf, Operand) for leaf in tree_leaves(nest)):
        raise TypeError(
            f"{what} takes arrays, not tensors that depend on a variable or a placeholder"
        )
    return nest
