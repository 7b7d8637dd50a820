"""Runs ops in order. It knows no particular op: those are in `impl.graph.nodes` and above."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import nullcontext
from typing import Any, TypeAlias

import numpy as np
from optree import tree_leaves, tree_map

from impl.flow.rehearsal import rehearsal, rehearsing
from impl.flow.structures import Nest
from impl.graph.autodiff import Function
from impl.graph.modes import in_graph_mode, open_block, setting
from impl.graph.operand import as_input
from impl.graph.tape import Reads, array_of, reached, serials
from impl.operands import Array, IndexedSlices

#: ``compute(run, *values of the inputs)`` gives an op's value.
Compute: TypeAlias = Callable[..., object]


class Op:
    """One unit of a run. An op with no ``compute`` is given its value from outside."""

    name = "an operand"
    #: Whether each run is fed its value.
    is_feed = False
    #: Whether it is an assignment or an optimizer's step, which has no value.
    changes_state = False
    #: Whether no gradient passes it.
    stop_gradient = False
    #: Whether it takes a gradient.
    is_gradient = False
    #: Whether it is a branch or a loop whose body takes a gradient.
    holds_gradient = False
    #: Whether a body or a program runs it, so that a fetch does not.
    in_block: bool
    #: For a gradient: the assignments that its loss comes from.
    loss_assignments: Sequence["Op"] = ()
    #: What it applies to its inputs' values, if it does no more than that.
    function: Function | None = None

    def __init__(self, compute: Compute | None, inputs: Sequence[object]) -> None:
        self.compute = compute
        self.serial = next(serials)
        #: Other ops, and constants.
        self.inputs: tuple[Any, ...] = tuple(map(as_input, inputs))
        #: What its value comes from. A result of control flow need not come from all of the inputs.
        self.needs = self.inputs
        #: TensorFlow 1 drops an op that no fetched value needs, even inside a body that runs.
        self.prunable = in_graph_mode()

    def prepare(self, run: "Run") -> None:
        """Called before anything in a run that needs it. It raises if it cannot run."""

    def checked(self, value: object) -> Array:
        """For a feed: what it is fed, as an array of its dtype."""
        raise NotImplementedError

    def value_in(self, run: "Run") -> object:
        if self not in run.values:
            raise ValueError(self._why_no_value())
        return run.values[self] if run.recording else array_of(run.values[self])

    def assign_in(self, run: "Run", value: object) -> None:
        run.values[self] = value

    def _why_no_value(self) -> str:
        return (
            f"{self.name} has no value: it was made in a branch or a loop that did not run, "
            "or in another program"
        )


#: The value of each placeholder.
FeedDict: TypeAlias = Mapping[Any, object]


class Run:
    """The values of one run. What a gradient will need is a `Tensor`, and the rest are arrays."""

    def __init__(self, feed: FeedDict) -> None:
        self.values: dict[Op, object] = {}
        self.reads = Reads()
        #: Whether what runs now is on the way to a loss.
        self.recording = False
        #: The ops that the fetched values come from; None in a program, which runs them all.
        self.needed: set[Op] | None = None
        for op, value in feed.items():
            if not (isinstance(op, Op) and op.is_feed):
                raise TypeError(f"only a placeholder can be fed, not {op!r}")
            self.values[op] = op.checked(value)

    def value(self, x: object) -> object:
        return x.value_in(self) if isinstance(x, Op) else x

    def execute(self, ops: Iterable[Op]) -> None:
        with setting(open_block, None), np.errstate(all="ignore"):
            for op in ops:
                pruned = op.prunable and self.needed is not None and op not in self.needed
                if op.changes_state and (pruned or rehearsing.get()):
                    self.values[op] = None
                elif op.compute:
                    # A loop still needs the shape of a value that is pruned.
                    with rehearsal() if pruned and op.function else nullcontext():
                        value = op.compute(self, *map(self.value, op.inputs))
                    self.values[op] = array_of(value) if op.stop_gradient else value

    def assign(self, target: Op, value: object) -> object:
        """fluid's assignment. Its target need not be a variable, and a gradient passes it."""
        if not rehearsing.get():
            target.assign_in(self, value)
        return value

    def fetched(self, x: object) -> object:
        value = self.value(as_input(x))
        return value if isinstance(value, IndexedSlices | None) else np.array(value)[()]


def _only_ops(values: Iterable[object]) -> list[Op]:
    return [x for x in values if isinstance(x, Op)]


def _outside_bodies(ends: Iterable[Op]) -> list[Op]:
    def free(values: Iterable[object]) -> list[Op]:
        return [x for x in values if isinstance(x, Op) and not x.in_block]

    return reached(free(ends), lambda op: free(op.inputs))


def _refuse_uncertain_effects(needed: set[Op]) -> None:
    if any(assignment not in needed for op in needed for assignment in op.loss_assignments):
        raise NotImplementedError(
            "the loss contains an assignment that the gradient does not need, so TensorFlow "
            "may drop it: fetch the loss too, or run the assignment separately"
        )


def evaluate(fetches: Nest, feed: FeedDict) -> Nest:
    """The values of a nest of operands. Only what they need is run, in the order of creation.

    As in TensorFlow, an assignment that has run stays if a later op fails.
    """
    ends = _only_ops(map(as_input, tree_leaves(fetches)))
    run = Run(feed)
    ops = _outside_bodies(ends)
    run.needed = set(reached(ends, lambda op: _only_ops(op.needs)))
    _refuse_uncertain_effects(run.needed)
    # A missing feed is found before anything else is touched.
    for op in sorted(ops, key=lambda op: not op.is_feed):
        op.prepare(run)
    recorded = set(_outside_bodies(op for op in ops if op.is_gradient or op.holds_gradient))
    for op in ops:
        run.recording = op in recorded
        run.execute([op])
    run.recording = False
    return tree_map(run.fetched, fetches)
