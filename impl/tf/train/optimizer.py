"""The base of ``tf.compat.v1.train``'s optimizers."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Mapping
from functools import partial
from typing import Any, TypeAlias

import numpy as np

from impl.arguments import Scalar, flag, number
from impl.engine import Step, complete, sparse
from impl.engine.locks import exclusive
from impl.errors import REFUSALS, also
from impl.graph import modes, training
from impl.graph.eager import EagerTensor
from impl.operands import Array, Gradient, IndexedSlices, Parameter, in_place_array
from impl.saving import Saveable
from impl.scalars import as_tensor, rounded
from impl.slots import Pair, Slots, as_pairs
from impl.tf.errors import InvalidArgumentError

#: A number, an array that you change in place, a variable, a tensor, or a function such as a
#: decay's result.
Value: TypeAlias = Scalar | Callable[[], Scalar]
Hyper: TypeAlias = dict[str, float]


def called(value: Value) -> Scalar:
    return value() if callable(value) else value


class Optimizer(Saveable, ABC):
    """Applies gradients to variables, and keeps their slots.

    As in TensorFlow, a hyper-parameter that is a Python float is rounded to float32, even for a
    float64 variable. A NumPy float64 is not.
    """

    GATE_NONE, GATE_OP, GATE_GRAPH = 0, 1, 2

    def __init__(
        self, use_locking: bool, name: str, slots: Mapping[str, float] = {}, **hyper: Value
    ) -> None:
        if not name:
            raise ValueError("name must not be empty")
        self._use_locking, self._name, self._hyper = flag("use_locking", use_locking), name, hyper
        self._slots = Slots({key: number(key, fill) for key, fill in slots.items()})
        self._deferred = {key: x for key, x in hyper.items() if training.is_deferred(x)}
        for key, value in hyper.items():
            if not callable(value) and key not in self._deferred:
                number(key, value)

    @abstractmethod
    def _step(self, h: Hyper, sparse: bool) -> Step:
        """The update, with the hyper-parameters ``h`` in the variable's dtype."""

    def _values(self, given: Mapping[str, Value]) -> Hyper:
        """The hyper-parameters of this step."""
        return {key: as_tensor(key, x() if callable(x) else x) for key, x in given.items()}

    def _advanced(self, values: Hyper) -> dict[str, Any]:
        """The attributes that all variables share, as this step will leave them."""
        return {}

    def _sparse(self, slices: IndexedSlices, name: str, w: Array, w_name: str) -> Gradient:
        return sparse.summed(slices, name, w, w_name)

    def get_name(self) -> str:
        return self._name

    def get_slot_names(self) -> list[str]:
        return sorted(self._slots.fills) if self._slots else []

    def get_slot(self, var: Parameter, name: str) -> Array | None:
        """The slot itself, not a copy. None if there is none, as before the first step."""
        return self._slots.get(var, name)

    def compute_gradients(
        self,
        loss: Any,
        var_list: Iterable[Parameter] | None = None,
        gate_gradients: int = GATE_OP,
        aggregation_method: Any = None,
        colocate_gradients_with_ops: bool = False,
        grad_loss: Any = None,
    ) -> list[tuple[Any, Any]]:
        """A gradient, or None, for each of ``var_list`` or of the trainable variables in ``loss``.

        They have their values if ``loss`` is a function and execution is eager, and else are
        computed when they are run. That of ``gather`` is an `IndexedSlices`.
        ``grad_loss`` weights its elements. The other arguments are hints.
        """
        seed = 1 if grad_loss is None else grad_loss
        if callable(loss) and not modes.deferring():
            return training.gradients_now(loss, var_list, seed)
        gated = gate_gradients == self.GATE_OP and not callable(loss)
        return training.gradients(called(loss), var_list, seed, gated=gated)

    def minimize(
        self,
        loss: Any,
        global_step: Parameter | None = None,
        var_list: Iterable[Parameter] | None = None,
        gate_gradients: int = GATE_OP,
        aggregation_method: Any = None,
        colocate_gradients_with_ops: bool = False,
        name: str | None = None,
        grad_loss: Any = None,
    ) -> Any:
        """`compute_gradients` and `apply_gradients`: an op, or for a function, a step at once."""
        pairs = self.compute_gradients(loss, var_list, gate_gradients, grad_loss=grad_loss)
        if all(gradient is None for gradient, _ in pairs):
            hint = ". A tensor that was computed outside its function is a constant"
            raise ValueError(f"loss has a gradient for no variable{hint if callable(loss) else ''}")
        return self.apply_gradients(pairs, global_step, name)

    def apply_gradients(
        self,
        grads_and_vars: Iterable[tuple[Gradient | None, Parameter]],
        global_step: Parameter | None = None,
        name: str | None = None,
        skip_gradients_aggregation: bool = False,
    ) -> Any:
        """Take one step on all of the variables, or on none, and add 1 to ``global_step``.

        A gradient of None skips its variable. The rows of a sparse one are summed first. In graph
        mode, or if a gradient or a hyper-parameter has no value yet, this returns an op that takes
        the step.
        """
        given = list(grads_and_vars)
        waiting = self._deferred or any(map(training.is_deferred, training.gradients_of(given)))
        if not waiting and not modes.deferring():
            return self._apply(given, global_step, self._hyper) if training.may_step() else None
        later = self._deferred | {
            k: x for k, x in self._hyper.items() if isinstance(x, EagerTensor)
        }
        self._slots.add_to_graph(given)
        modes.default_graph()._add(self)

        def step(pairs: list[Any], *values: Any) -> None:
            self._apply(pairs, global_step, self._hyper | dict(zip(later, values, strict=True)))

        return training.update(step, given, *later.values(), name=name or self._name)

    def _apply(
        self, grads_and_vars: list[Any], global_step: Parameter | None, hyper: Mapping[str, Value]
    ) -> None:
        pairs = as_pairs(grads_and_vars)
        if not pairs:
            raise ValueError("grads_and_vars has no variable with a gradient")
        counts = []
        if global_step is not None:
            counter = in_place_array(global_step, "global_step")
            if counter.size != 1 or not counter.flags.writeable:
                raise ValueError("global_step must be a writable array of one element")
            counts.append(counter)
        if not self._use_locking:
            return self._take(pairs, counts, hyper)
        with exclusive([*counts, *(pair.array for pair in pairs)]):
            return self._take(pairs, counts, hyper)

    def _take(self, pairs: list[Pair], counts: list[Array], hyper: Mapping[str, Value]) -> None:
        try:
            values = self._values(hyper)
            run = self._slots.plan(
                [self._read(p) if isinstance(p.gradient, IndexedSlices) else p for p in pairs],
                lambda dtype, is_sparse: self._step(rounded(dtype, values), bool(is_sparse)),
            )
        except REFUSALS as error:
            raise also(InvalidArgumentError, error) from None
        counted = [partial(np.copyto, counter, counter + 1) for counter in counts]
        complete(partial(vars(self).update, self._advanced(values)), *counted, run)

    def _read(self, pair: Pair) -> Pair:
        assert isinstance(pair.gradient, IndexedSlices)
        gradient = self._sparse(
            pair.gradient, f"the gradient of {pair.label}", pair.array, pair.label
        )
        return pair._replace(gradient=gradient, kind=True)
