"""The base of torch's and Paddle's optimizers, which are built with their parameters.

The parameters come in groups, and each parameter has counters of its own.
"""

from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from functools import partial
from typing import Any, ClassVar, NamedTuple, TypeAlias

import numpy as np

from impl.engine import Step, complete
from impl.engine.recording import Recording, stand_ins
from impl.errors import REFUSALS, also
from impl.memory import slot_for
from impl.operands import Array, DType, Gradient, IndexedSlices, Parameter, computed_in
from impl.optimizer import groups
from impl.optimizer.base import Members, Optimizer, Progress
from impl.optimizer.groups import Group
from impl.optimizer.plan import Bucket, Request, Update
from impl.optimizer.state import Entry, State
from impl.records import Record
from impl.symbols import typed

#: It returns the loss, and one gradient or None for each parameter.
Closure: TypeAlias = Callable[[], tuple[Any, Iterable[Gradient | None]]]

_ONLY_ARRAYS = {np.ndarray}


class Counts(NamedTuple):
    """A parameter's counters around one step."""

    before: Mapping[str, float]
    after: Mapping[str, float]
    #: Whether its state is new.
    is_first: bool


class GroupedOptimizer(Optimizer):
    """A subclass fills `param_groups`, and says which slots and which step their options need."""

    _COUNTERS: ClassVar[Mapping[str, float]] = {"step": 0.0}
    #: What the framework raises for a step that it refuses.
    _ERROR: ClassVar[type[Exception]] = RuntimeError
    _record: ClassVar[Record | None] = None
    _STRUCTURE = Optimizer._STRUCTURE | {"param_groups", "params", "param_names"}

    def __init__(self) -> None:
        super().__init__()
        self.param_groups: list[Group] = []

    @property
    def state(self) -> State:
        """Each parameter's counters and slots, by name."""
        return self._state

    @state.setter
    def state(self, entries: Mapping[Parameter, Entry]) -> None:
        self._state = State(entries.items())

    # What a subclass says.

    def _slots(self, group: Group) -> Mapping[str, float]:
        """The slots that these options need, in the rule's order, and where they start."""
        raise NotImplementedError

    def _rule(self, group: Group, counts: Counts) -> Step:
        """The update."""
        raise NotImplementedError

    def _step(self, group: Group, counts: Counts) -> Step:
        """The rule, after the options that all of a framework's optimizers share."""
        raise NotImplementedError

    def _rates(self) -> list[Any]:
        """Each group's learning rate. One that is not a float is left for `_take` to read."""
        raise NotImplementedError

    def _at_rate(self, group: Group, rate: float) -> Group:
        """A copy of a group, with ``rate`` in place of the learning rate that `_rates` gives."""
        raise NotImplementedError

    def _option_names(self) -> Collection[str]:
        """The keys of a group that a step may read."""
        raise NotImplementedError

    def _first_counters(self, group: Group) -> Mapping[str, float]:
        return self._COUNTERS

    def _advance(self, group: Group, counters: Mapping[str, float], dtype: DType) -> Entry:
        """The counters one step on."""
        return {"step": counters["step"] + 1} if counters else {}

    def _stored(self, counters: Mapping[str, float], dtype: DType) -> Entry:
        """The counters as the state keeps them."""
        kind = computed_in(dtype).type
        return {name: typed(kind, value) for name, value in counters.items()}

    def _sparse(
        self, group: Group, grad: IndexedSlices, name: str, w: Array, w_name: str
    ) -> Gradient:
        """What the rule gets for a sparse gradient."""
        raise TypeError(f"{name} is sparse, and {type(self).__name__} takes only dense gradients")

    def _new_state(self, group: Group, w: Array) -> Entry:
        counters = self._stored(self._first_counters(group), w.dtype)
        return counters | {name: slot_for(w, fill) for name, fill in self._slots(group).items()}

    def _options(
        self, groups: list[Group], params: list[Array], grads: list[Any]
    ) -> tuple[list[Group], list[Any]]:
        """The sets of options in this step, and for each parameter, the index of its own."""
        indices: list[int] = []
        for index, group in enumerate(groups):
            indices += [index] * len(group["params"])
        return groups, indices

    def _check(self, group: Group) -> None:
        """Raise if no step could be taken with these options."""
        start = self._first_counters(group)
        self._step(group, Counts(start, self._advance(group, start, np.dtype(float)), False))

    # The step.

    def zero_grad(self, set_to_none: bool = True) -> None:
        """Does nothing, as no gradient is kept. It lets a training loop run unchanged."""

    def step(
        self, grads: Iterable[Gradient | None] | None = None, *, closure: Closure | None = None
    ) -> Any:
        """Update all of the parameters, or none.

        ``grads`` has one gradient for each parameter, group after group; None skips one. Instead,
        ``closure`` may return the loss and those gradients, and then the loss is returned.
        """
        if (grads is None) == (closure is None):
            raise TypeError("step takes either grads or a closure that returns (loss, grads)")
        loss = None
        if closure is not None:
            loss, grads = self._evaluated(closure)
        if type(grads) is not list:
            grads = _listed(grads, len(self._parameters()))
        if not (self._replays.is_ready and self._replays.take(self, tuple(grads), self._rates())):
            self._take(grads)
        return loss

    def _take(self, grads: list[Any]) -> None:
        """Take a step without a recording, and record it if the time has come."""
        params = groups.parameters(self.param_groups)
        grads = _listed(grads, len(params))
        try:
            writes = self._planner.step(
                self._state, self._request(self.param_groups, params, grads)
            )
        except REFUSALS as error:
            raise also(self._ERROR, error) from None
        complete(*writes)
        if self._is_time_to_record(grads):
            self._record_step(self._rates(), partial(self._recorded, grads), [None] * len(grads))

    def _recorded(self, grads: list[Any], recording: Recording, rates: list[Any]) -> Request:
        recording.watch(self.param_groups)
        for group in self.param_groups:
            recording.watch_settings(group, self._option_names())
            recording.watch(group["params"])
        at_rates = [*map(self._at_rate, self.param_groups, rates)]
        return self._request(at_rates, self._parameters(), stand_ins(grads))

    def _evaluated(self, closure: Closure) -> tuple[Any, list[Gradient | None]]:
        result = closure()
        if not isinstance(result, tuple) or len(result) != 2:
            raise TypeError("closure must return a tuple of the loss and the gradients")
        return result[0], _listed(result[1], len(self._parameters()))

    def _request(self, groups: list[Group], params: list[Array], grads: list[Any]) -> Request:
        options, kinds = self._options(groups, params, grads)
        takes_dense = self._record is None or self._record.takes.dense
        if not takes_dense or {*map(type, grads)} != _ONLY_ARRAYS:
            grads = list(grads)
            for i, grad in enumerate(grads):
                if grad is None:
                    kinds[i] = None
                elif type(grad) is IndexedSlices:
                    name, weight = self._label(i), np.asarray(params[i])
                    gradient_name = f"the gradient of {name}"
                    grads[i] = self._sparse(options[kinds[i]], grad, gradient_name, weight, name)
                elif not takes_dense:
                    raise TypeError(
                        f"the gradient of {self._label(i)} is dense, and must be impl.IndexedSlices"
                    )
        return Request(
            params,
            grads,
            kinds,
            update=lambda bucket: self._update(options[bucket.kind], bucket),
            label=self._label,
            # A user may have put a `Variable` into a group.
            new_entry=lambda i: self._new_state(options[kinds[i]], np.asarray(params[i])),
        )

    def _update(self, group: Group, bucket: Bucket) -> Update:
        before, after, stored = bucket.counters(self._COUNTERS), {}, {}
        if before:
            advanced = self._advance(group, before, computed_in(bucket.dtype))
            stored = self._stored(advanced, bucket.dtype)
            after = {name: typed(float, value) for name, value in stored.items()}
        step = self._step(group, Counts(before, after, bucket.is_new))
        return Update(step, self._slots(group), stored)

    def _label(self, position: int) -> str:
        return groups.label(self.param_groups, position)

    def __repr__(self) -> str:
        options = [{k: v for k, v in g.items() if k != "params"} for g in self.param_groups]
        return f"{type(self).__name__}({options})"

    # By position.

    def _parameters(self) -> list[Array]:
        return groups.parameters(self.param_groups)

    def _group_at(self, position: int) -> int:
        return groups.locate(self.param_groups, position)[0]

    def _group_of(self, members: Members) -> Group:
        """One of `param_groups`, with these parameters and settings."""
        raise NotImplementedError

    def _regroup(self, groups: Sequence[Members]) -> None:
        param_groups = [self._group_of(members) for members in groups]
        for group in param_groups:
            self._check(group)
        self.param_groups = param_groups
        self._state.replace(
            (variable, entry)
            for members in groups
            for variable, entry in zip(members.variables, members.entries, strict=True)
        )

    def _step_all(self, gradients: list[Gradient | None]) -> None:
        self.step(gradients)

    def _new_entry(self, position: int) -> Entry:
        index, within = groups.locate(self.param_groups, position)
        group = self.param_groups[index]
        return self._new_state(group, group["params"][within])

    def _counters_at(self, group: Group, progress: Progress) -> Mapping[str, Any]:
        """The counters that correspond to ``progress``. This is the inverse of `_progress`."""
        return {}

    def _restart(self, position: int, progress: Progress) -> None:
        index, within = groups.locate(self.param_groups, position)
        group = self.param_groups[index]
        w, counters = group["params"][within], self._counters_at(group, progress)
        own = {name: counters[name] for name in self._COUNTERS}
        self._state[w] = self._new_state(group, w) | self._stored(own, w.dtype)


def _listed(grads: object, count: int) -> list[Any]:
    if type(grads) is not list:
        if isinstance(grads, np.ndarray | Mapping) or not isinstance(grads, Iterable):
            raise TypeError(
                f"grads must be a list, one for each parameter, not {type(grads).__name__}"
            )
        grads = list(grads)
    if len(grads) != count:
        raise ValueError(f"grads has {len(grads)} entries, but there are {count} parameters")
    return grads
