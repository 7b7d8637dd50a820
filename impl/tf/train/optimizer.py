"""The base of ``tf.compat.v1.train``'s optimizers."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import replace
from numbers import Real
from typing import Any, Self, TypeAlias

from impl.arguments import Scalar, flag, number
from impl.engine import Step, sparse
from impl.engine.locks import exclusive
from impl.errors import REFUSALS, also
from impl.graph import modes, training
from impl.graph.eager import EagerTensor
from impl.operands import Array, Gradient, IndexedSlices, Parameter, in_place_array
from impl.optimizer.paired import Kind, Pair, PairedOptimizer, Varying, as_pairs
from impl.optimizer.plan import Bucket, Request, Update, Writes
from impl.optimizer.ungrouped import Counts
from impl.scalars import as_tensor, float_type, rounded
from impl.tf.errors import InvalidArgumentError

#: A number, an array that you change in place, a variable, a tensor, or a function such as a
#: decay's result.
Value: TypeAlias = Scalar | Callable[[], Scalar]
Hyper: TypeAlias = dict[str, float]


def called(value: Value) -> Scalar:
    return value() if callable(value) else value


class Optimizer(PairedOptimizer, ABC):
    """Applies gradients to variables, and keeps their slots.

    As in TensorFlow, a hyperparameter that is a Python float is rounded to float32, even for a
    float64 variable. A NumPy float64 is not.
    """

    GATE_NONE, GATE_OP, GATE_GRAPH = 0, 1, 2

    def __init__(
        self, use_locking: bool, name: str, fixed: Mapping[str, object] = {}, **hyper: Value
    ) -> None:
        """``fixed`` are the settings that are not inputs of the op, such as a slot's start."""
        if not name:
            raise ValueError("name must not be empty")
        self._use_locking, self._name, self._hyper = flag("use_locking", use_locking), name, hyper
        self._deferred = {key: x for key, x in hyper.items() if training.is_deferred(x)}
        for key, value in hyper.items():
            if not callable(value) and key not in self._deferred:
                number(key, value)
        self._has_only_floats = all(type(value) is float for value in hyper.values())
        super().__init__(fixed)

    @abstractmethod
    def _step(self, h: Hyper, sparse: bool) -> Step:
        """The update, with the hyperparameters ``h`` in the variable's dtype."""

    def _varying(self, hyper: Mapping[str, Value]) -> Varying:
        rate = called(hyper["learning_rate"])
        if type(rate) is not float:
            rate = float_type(rate)(number("learning_rate", rate))
        return {"learning_rate": rate}

    def _values(self, given: Mapping[str, Value], counts: Counts) -> Hyper:
        """The hyperparameters of this step."""
        return {key: as_tensor(key, x() if callable(x) else x) for key, x in given.items()}

    def _advanced(self, values: Hyper, counts: Counts) -> Counts:
        """The counters after this step."""
        return {}

    def _sparse(self, slices: IndexedSlices, name: str, w: Array, w_name: str) -> Gradient:
        return sparse.summed(slices, name, w, w_name)

    def get_name(self) -> str:
        return self._name

    def get_slot_names(self) -> list[str]:
        return sorted(self._slots()) if self._state.has_slots() else []

    def get_slot(self, var: Parameter, name: str) -> Array | None:
        """The slot itself, not a copy. None if there is none, as before the first step."""
        return self._slot(var, name)

    def compute_gradients(
        self,
        loss: Any,
        var_list: Iterable[Parameter] | None = None,
        gate_gradients: int = GATE_OP,
        aggregation_method: Any = None,
        colocate_gradients_with_ops: bool = False,
        grad_loss: Any = None,
    ) -> list[tuple[Any, Any]]:
        """Returns a gradient, or None, for each variable of ``var_list``, or by default for each
        trainable variable that ``loss`` depends on.

        The gradients are computed at once if ``loss`` is a function and execution is eager.
        Otherwise they are computed when they are run. The gradient of ``gather`` is an
        `IndexedSlices`. ``grad_loss`` weights the elements of the loss. The other arguments are
        hints.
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
        """Calls `compute_gradients` and `apply_gradients`. It returns an op that takes the step, or
        takes the step at once if ``loss`` is a function and execution is eager."""
        pairs = self.compute_gradients(loss, var_list, gate_gradients, grad_loss=grad_loss)
        if all(gradient is None for gradient, _ in pairs):
            message = "loss has no gradient for any variable"
            if callable(loss):
                message += ". A tensor that is computed outside the loss function is a constant"
            raise ValueError(message)
        return self.apply_gradients(pairs, global_step, name)

    def apply_gradients(
        self,
        grads_and_vars: Iterable[tuple[Gradient | None, Parameter]],
        global_step: Parameter | None = None,
        name: str | None = None,
        skip_gradients_aggregation: bool = False,
    ) -> Any:
        """Update all of the variables, or none on an error, and add 1 to ``global_step``.

        A gradient of None skips its variable. The rows of a sparse one are summed first. In graph
        mode, or if a gradient or a hyperparameter has no value yet, this returns an op that takes
        the step.
        """
        given = list(grads_and_vars)
        if not (self._deferred or modes.deferring() or training.has_deferred_gradient(given)):
            return self._apply(given, global_step) if training.may_step() else None
        later = self._deferred | {
            k: x for k, x in self._hyper.items() if isinstance(x, EagerTensor)
        }
        self._add_to_graph(as_pairs(given))
        modes.default_graph()._add(self)

        def step(pairs: list[Any], *values: Any) -> None:
            self._apply(pairs, global_step, self._hyper | dict(zip(later, values, strict=True)))

        return training.update(step, given, *later.values(), name=name or self._name)

    def _apply(
        self,
        grads_and_vars: list[Any],
        global_step: Parameter | None,
        hyper: Mapping[str, Value] = {},
    ) -> None:
        """``hyper`` is for a step whose hyperparameters were deferred."""
        counter = None
        if global_step is not None:
            counter = in_place_array(global_step, "global_step")
            if counter.size != 1 or not counter.flags.writeable:
                raise ValueError("global_step must be a writable array of one element")
        if not self._use_locking:
            return self._take(grads_and_vars, (), counter, hyper)
        arrays = [pair.array for pair in self._pairs(grads_and_vars)]
        with exclusive(arrays if counter is None else [counter, *arrays]):
            return self._take(grads_and_vars, (), counter, hyper)

    def _take(
        self,
        items: Sequence[Any],
        groups: Sequence[int] = (),
        global_step: Array | None = None,
        hyper: Mapping[str, Value] = {},
    ) -> None:
        try:
            varying = [{**hyper, **group._varying(hyper or group._hyper)} for group in self._groups]
        except REFUSALS as error:
            raise also(InvalidArgumentError, error) from None
        self._take_at(varying, items, groups, global_step)

    def _pairs(self, items: Sequence[Any]) -> list[Pair]:
        if pairs := as_pairs(items):
            return pairs
        raise ValueError("grads_and_vars has no variable with a gradient")

    def _plan(self, pairs: list[Pair], varying: list[Varying]) -> Writes:
        try:
            return super()._plan(pairs, varying)
        except REFUSALS as error:
            raise also(InvalidArgumentError, error) from None

    def _request(self, pairs: list[Pair], varying: list[Varying], counts: list[Counts]) -> Request:
        groups = self._groups
        values: list[Hyper] = []
        counted: list[Counts] = []
        for index, group in enumerate(groups):
            values.append(group._values(group._hyper | varying[index], counts[index]))
            counted.append(group._advanced(values[index], counts[index]))
        for i, pair in enumerate(pairs):
            if isinstance(pair.gradient, IndexedSlices):
                pairs[i] = self._with_rows_read(pair, pair.gradient)

        def update(bucket: Bucket) -> Update:
            index, was_sparse = bucket.kind
            group, own = groups[index], values[index]
            # Python's floats have been rounded to float32 already.
            if not group._has_only_floats:
                own = rounded(bucket.dtype, own)
            return Update(group._step(own, was_sparse), group._slots())

        return self._request_for(pairs, update, counted)

    def _with_rows_read(self, pair: Pair, slices: IndexedSlices) -> Pair:
        gradient = self._sparse(slices, f"the gradient of {pair.label}", pair.array, pair.label)
        return replace(pair, gradient=gradient, kind=Kind(pair.kind.group, was_sparse=True))

    def _schedule(self) -> object:
        rate = self._hyper["learning_rate"]
        return None if isinstance(rate, Real) else rate

    def _own_settings(self) -> dict[str, object]:
        return {name: number(name, called(x)) for name, x in self._hyper.items()} | self._fixed

    def _set(self, name: str, value: Any) -> None:
        (self._hyper if name in self._hyper else self._fixed)[name] = value
        self._has_only_floats &= type(value) is float

    def _as_group(self, index: int) -> Self:
        group = super()._as_group(index)
        group._hyper = dict(self._hyper)
        return group
