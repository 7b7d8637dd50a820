"""The base of TensorFlow Java's optimizers."""

from abc import ABC, abstractmethod
from collections.abc import Collection, Iterable, Mapping, Sequence
from itertools import repeat
from typing import Any, NamedTuple, Self, TypeAlias

import numpy as np
from numpy.typing import ArrayLike

from impl.arguments import number
from impl.engine import Step
from impl.errors import REFUSALS, also
from impl.graph import modes, training
from impl.graph.operand import Operand
from impl.operands import FLOAT32, Array, IndexedSlices, Parameter, Variable
from impl.optimizer.base import Progress
from impl.optimizer.paired import Pair, PairedOptimizer, Varying, as_pairs
from impl.optimizer.plan import Bucket, Request, Update, Writes
from impl.optimizer.state import Counters
from impl.optimizer.ungrouped import Counts, SharedCounter
from impl.scalars import as_tensor, rounded
from impl.tf.errors import InvalidArgumentError
from impl.tfjava.ops import Ops

#: The type of the graph nodes that Java treats as trainable.
VARIABLE_V2 = "VariableV2"

Hyper: TypeAlias = dict[str, float]


def step_number(counts: Counts) -> int:
    """The number of the next step, counted from 1."""
    number: int = counts["iterations"] + 1
    return number


class GradAndVar(NamedTuple):
    """A gradient and its variable. A plain pair does as well."""

    gradient: ArrayLike | None
    variable: Parameter

    def get_gradient(self) -> ArrayLike | None:
        return self.gradient

    def get_variable(self) -> Parameter:
        return self.variable


class Options:
    """Optional attributes. As in Java, no optimizer reads them."""

    def __init__(self, shared_name: str | None = None) -> None:
        self._shared_name = shared_name

    def shared_name(self, shared_name: str) -> Self:
        self._shared_name = shared_name
        return self

    def get_shared_name(self) -> str | None:
        return self._shared_name


class Optimizer(PairedOptimizer, ABC):
    """Applies gradients to variables, and keeps their slots.

    Hyperparameters are attributes, and may be changed between steps. The slots' initial values can
    only be given to the constructor. All are Java ``float`` values, so they are rounded to float32
    even for a float64 variable.
    """

    VARIABLE_V2 = VARIABLE_V2
    GradAndVar = GradAndVar
    Options = Options

    #: The steps taken so far.
    iterations = SharedCounter()
    learning_rate: float

    def __init__(
        self, name: str | None = None, fixed: Mapping[str, object] = {}, **hyper: float
    ) -> None:
        self.name = self.get_optimizer_name() if name is None else name
        super().__init__(fixed)
        self._hyper_names = tuple(hyper)
        for key, value in hyper.items():
            setattr(self, key, number(key, value))

    @abstractmethod
    def get_optimizer_name(self) -> str:
        """The algorithm's name in Java, whatever this object's ``name``."""

    @abstractmethod
    def _step(self, h: Hyper, counts: Counts) -> Step:
        """The step from these counters, with the hyperparameters ``h`` rounded to float32."""

    def _hyper(self) -> Hyper:
        return {name: number(name, getattr(self, name)) for name in self._hyper_names}

    def _varying(self) -> Varying:
        return {"learning_rate": number("learning_rate", self.learning_rate)}

    def _rounded(self, varying: Varying) -> Hyper:
        return rounded(FLOAT32, self._hyper() | varying)

    def _used_slots(self) -> Collection[str]:
        return self._slots()

    def _first_accumulator(self) -> float:
        return as_tensor(
            "initial_accumulator_value", float(self._fixed["initial_accumulator_value"])
        )

    def _advanced(self, h: Hyper, counts: Counts) -> Counts:
        """The counters, as this step will leave them."""
        return {"iterations": step_number(counts)}

    def _first_counters(self) -> Counters:
        return {"iterations": np.array(0, np.int64)}

    def _own_settings(self) -> dict[str, object]:
        return self._hyper() | self._fixed

    def _set(self, name: str, value: object) -> None:
        if name in self._fixed:
            self._fixed[name] = value
        else:
            setattr(self, name, value)

    def _own_progress(self) -> Progress:
        return Progress(self.iterations)

    @staticmethod
    def create_name(variable: Variable, slot_name: str) -> str:
        """The name of a variable's slot: ``<variable name>-<slot name>``."""
        if not isinstance(variable, Variable):
            raise TypeError("variable has no name: wrap it in impl.Variable(array, name)")
        return f"{variable.name}-{slot_name}"

    def get_slot(self, var: Parameter, slot_name: str) -> Array | None:
        """The slot itself, not a copy. None if there is none, as before ``apply_gradients``."""
        return self._slot(var, slot_name)

    def get_tf(self) -> Ops:
        """The op builder."""
        return Ops()

    def compute_gradients(self, loss: Any) -> list[Any]:
        """A `GradAndVar` for each variable that ``loss`` is made of. A gradient is an operand, or
        None."""
        return [GradAndVar(*pair) for pair in training.gradients(loss, sparse=False)]

    def minimize(self, loss: Any, name: str | None = None) -> Any:
        """An op that takes one step down ``loss`` each time that it is run."""
        pairs = self.compute_gradients(loss)
        if all(gradient is None for gradient, _ in pairs):
            raise ValueError("loss has no gradient for any variable")
        return self.apply_gradients(pairs, name or f"{self.get_optimizer_name()}-minimize")

    def apply_gradients(
        self, grads_and_vars: Iterable[tuple[ArrayLike | None, Parameter]], name: str | None = None
    ) -> Any:
        """Update all of the variables, or none on an error. A None gradient skips its variable.

        If a gradient is an operand, this returns an op that takes the step when it is run.
        """
        given = list(grads_and_vars)
        if any(map(isinstance, training.gradients_of(given), repeat(Operand))):
            self._add_to_graph(as_pairs(given))
            modes.default_graph()._add(self)
            # As in Java, a variable with no gradient has slots too.
            self._create_slots(as_pairs(given, with_none=True))
            return training.update(self._take, given, name=name)
        return self._take(given)

    def _take(self, items: Sequence[Any], groups: Sequence[int] = ()) -> None:
        self._take_at([group._varying() for group in self._groups], items, groups)

    def _plan(self, pairs: list[Pair], varying: list[Varying]) -> Writes:
        for pair in pairs:
            if type(pair.gradient) is IndexedSlices:
                raise TypeError(
                    f"the gradient of {pair.label} is sparse; Java takes only dense ones"
                )
        try:
            return super()._plan(pairs, varying)
        except REFUSALS as error:
            raise also(InvalidArgumentError, error) from None

    def _request(self, pairs: list[Pair], varying: list[Varying], counts: list[Counts]) -> Request:
        groups = self._groups
        hypers = [group._rounded(own) for group, own in zip(groups, varying)]  # noqa: B905

        def update(bucket: Bucket) -> Update:
            index = bucket.kind.group
            group = groups[index]
            return Update(group._step(hypers[index], counts[index]), group._used_slots())

        counted = [group._advanced(hypers[i], counts[i]) for i, group in enumerate(groups)]
        return self._request_for(pairs, update, counted)
