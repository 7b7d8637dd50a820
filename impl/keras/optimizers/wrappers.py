"""Keras's optimizers that wrap other optimizers."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterator, MutableMapping, Sequence
from typing import Any

import numpy as np

from impl.arguments import positive, whole
from impl.engine import checks
from impl.keras.configs import Configurable
from impl.keras.dialect import OPTIMIZERS
from impl.keras.optimizers.base import Base
from impl.keras.optimizers.members import Member
from impl.keras.optimizers.optimizer import Optimizer, Rate
from impl.memory import ByMemory
from impl.operands import Array, Gradient, IndexedSlices, Parameter, Variable
from impl.optimizer.base import Members
from impl.optimizer.plan import Writes
from impl.optimizer.state import Counters, Entry
from impl.optimizer.ungrouped import assignment, take_counters, without
from impl.records import Algorithm, Record, Takes, record_of


class _Wrapper(Base):
    """A wrapper has its own counters, and leaves the slots to the optimizers that it wraps."""

    def _driven(self, groups: Sequence[Members]) -> list[tuple[Base, Sequence[Members]]]:
        """Each optimizer that it drives, with its share of these groups."""
        raise NotImplementedError

    def _make_state(self) -> None:
        variables = [member.variable for member in self._all_members()]
        for optimizer, (share,) in self._driven([Members(variables, {}, [{}] * len(variables))]):
            optimizer.build(share.variables)

    def _named_counters(self) -> Counters:
        """Its counters, under names that no driven optimizer has."""
        return {f"{record_of(self).name}_{name}": x for name, x in self._counters.items()}

    def _regroup(self, groups: Sequence[Members]) -> None:
        self._hold(groups)
        self._state.shared = [self._first_counters()]
        own = self._named_counters()
        take_counters(own, [entry for group in groups for entry in group.entries])
        rest = [g._replace(entries=[without(entry, own) for entry in g.entries]) for g in groups]
        for optimizer, share in self._driven(rest):
            optimizer._regroup(share)

    def _check_state(self, where: Callable[[Array], str]) -> None:
        for optimizer in self._parts()[1:]:
            optimizer._check_state(where)


@Record(
    OPTIMIZERS,
    Algorithm("LossScaleOptimizer", family="Wrappers", elementwise=False),
    takes=Takes(optimizer=True, sparse=True),
)
class LossScaleOptimizer(_Wrapper):
    """Dynamic loss scaling for mixed-precision training. It divides the gradients by the current
    scale, and passes them to another optimizer.

    A gradient with NaN or Inf skips the step and halves the scale. After ``dynamic_growth_steps``
    finite steps in a row, the scale doubles.
    """

    def __init__(
        self,
        inner_optimizer: Optimizer | MultiOptimizer,
        initial_scale: float = 2.0**15,
        dynamic_growth_steps: int = 2000,
        name: str | None = None,
        **kwargs: Any,
    ) -> None:
        if kwargs:
            raise ValueError(
                f"LossScaleOptimizer does not take {sorted(kwargs)}. "
                "Pass optimizer options to inner_optimizer instead."
            )
        if not isinstance(inner_optimizer, Optimizer | MultiOptimizer):
            raise TypeError(f"inner_optimizer must be an optimizer, not {type(inner_optimizer)}")
        positive(initial_scale=initial_scale)
        whole(1, dynamic_growth_steps=dynamic_growth_steps)
        self.inner_optimizer, self.initial_scale = inner_optimizer, initial_scale
        self.dynamic_growth_steps = dynamic_growth_steps
        super().__init__(name)
        inner_optimizer.loss_scale_factor = None

    def _first_counters(self) -> Counters:
        return super()._first_counters() | {
            "step_counter": np.zeros((), np.int64),
            "dynamic_scale": np.array(self.initial_scale, np.float32),
        }

    @property
    def step_counter(self) -> Variable:
        """The finite steps since the scale last changed."""
        return Variable(self._counters["step_counter"], "step_counter")

    @property
    def dynamic_scale(self) -> Variable:
        return Variable(self._counters["dynamic_scale"], "dynamic_scale")

    @property
    def variables(self) -> list[Variable]:
        return super().variables + self.inner_optimizer.variables

    @property
    def iterations(self) -> int:
        return self.inner_optimizer.iterations

    @property
    def learning_rate(self) -> Any:
        return self.inner_optimizer.learning_rate  # type: ignore[union-attr]

    @learning_rate.setter
    def learning_rate(self, rate: Rate) -> None:
        self.inner_optimizer.learning_rate = rate  # type: ignore[union-attr]

    def scale_loss(self, loss: Any) -> Any:
        return loss * self.dynamic_scale.array[()]

    def finalize_variable_values(self, var_list: Sequence[Parameter]) -> None:
        self.inner_optimizer.finalize_variable_values(var_list)

    def _parts(self) -> list[Base]:
        return [self, *self.inner_optimizer._parts()]

    def _driven(self, groups: Sequence[Members]) -> list[tuple[Base, Sequence[Members]]]:
        return [(self.inner_optimizer, groups)]

    def _listed_state(self) -> list[Variable]:
        return [self.step_counter, self.dynamic_scale]

    def _entries(self) -> list[Entry]:
        own = self._named_counters()
        return [entry | own for entry in self.inner_optimizer._entries()]

    def _innermost(self) -> Base:
        return self.inner_optimizer

    def _name_filter(self) -> Callable[[str], bool] | None:
        return self.inner_optimizer._name_filter()

    def _plan(self, grads: list[Gradient | None], members: list[Member]) -> Writes:
        step_counter, dynamic_scale = self.step_counter.array, self.dynamic_scale.array
        scale, finite = float(dynamic_scale), True
        for i, (grad, member) in enumerate(zip(grads, members, strict=True)):
            if grad is not None:
                name = f"the gradient of {member.label}"
                values, rows = checks.gradient(grad, name, member.w, member.label)
                finite &= bool(np.isfinite(values).all())
                with np.errstate(all="ignore"):
                    values = values / scale
                grads[i] = values if rows is None else IndexedSlices(values, rows)
        if not finite:
            return [assignment(step_counter, 0), assignment(dynamic_scale, scale / 2)]
        inner = self.inner_optimizer
        count = (int(step_counter) + 1) % self.dynamic_growth_steps
        return [
            *inner._plan(grads, inner._find([member.w for member in members])),
            assignment(step_counter, count),
            assignment(dynamic_scale, scale if count else scale * 2),
        ]


def _plain(name: str, optimizer: object) -> Optimizer:
    if not isinstance(optimizer, Optimizer):
        raise ValueError(
            f"{name} must be an optimizer that is not a wrapper, got {type(optimizer)}"
        )
    return optimizer


class OptimizerMap(Configurable, MutableMapping[str, Optimizer]):
    """Selects a variable's optimizer by its name, or by a pattern that matches the whole name."""

    def __init__(
        self, default_optimizer: Optimizer, optimizer_map: dict[str, Optimizer] | None = None
    ) -> None:
        self.default_optimizer = _plain("default_optimizer", default_optimizer)
        self.optimizer_map: dict[str, Optimizer] = {}
        self.update(optimizer_map or {})

    def __getitem__(self, name: str) -> Optimizer:
        if name in self.optimizer_map:
            return self.optimizer_map[name]
        patterns = [pattern for pattern in self if re.fullmatch(pattern, name)]
        if len(patterns) > 1:
            raise ValueError(f"{name!r} matches several patterns of optimizer_map: {patterns}")
        return self.optimizer_map[patterns[0]] if patterns else self.default_optimizer

    def __setitem__(self, pattern: str, optimizer: Optimizer) -> None:
        if not isinstance(pattern, str) or pattern in self.optimizer_map:
            raise ValueError(f"{pattern!r} must be a string that optimizer_map does not have yet")
        self.optimizer_map[pattern] = _plain(f"the optimizer for {pattern!r}", optimizer)

    def __delitem__(self, pattern: str) -> None:
        del self.optimizer_map[pattern]

    def __iter__(self) -> Iterator[str]:
        return iter(self.optimizer_map)

    def __len__(self) -> int:
        return len(self.optimizer_map)

    def __call__(self, variable: Variable) -> Optimizer:
        return self[variable.name]


@Record(
    OPTIMIZERS,
    Algorithm("MultiOptimizer", family="Wrappers", elementwise=False),
    takes=Takes(optimizer=True, sparse=True),
)
class MultiOptimizer(_Wrapper):
    """Trains different variables with different optimizers. Each variable is updated by the
    optimizer that ``optimizer_map`` returns for it."""

    def __init__(
        self,
        optimizer_map: Callable[[Variable], Optimizer],
        loss_scale_factor: float | None = None,
        name: str | None = None,
    ) -> None:
        if not callable(optimizer_map):
            raise TypeError(
                f"optimizer_map must be an OptimizerMap or a function, not {type(optimizer_map)}"
            )
        self.optimizer_map = optimizer_map
        self.optimizers: list[Optimizer] = []
        if isinstance(optimizer_map, OptimizerMap):
            self.optimizers = list(
                dict.fromkeys([*optimizer_map.values(), optimizer_map.default_optimizer])
            )
        self.loss_scale_factor = loss_scale_factor
        super().__init__(name)

    @property
    def loss_scale_factor(self) -> float | None:
        return self._loss_scale_factor

    @loss_scale_factor.setter
    def loss_scale_factor(self, factor: float | None) -> None:
        self._loss_scale_factor = factor
        for optimizer in self.optimizers:
            optimizer.loss_scale_factor = factor

    @property
    def variables(self) -> list[Variable]:
        return super().variables + [v for optimizer in self.optimizers for v in optimizer.variables]

    @property
    def iterations(self) -> int:
        return int(self._counters["iteration"])

    scale_loss = Optimizer.scale_loss

    def finalize_variable_values(self, var_list: Sequence[Parameter]) -> None:
        for member in self._find(var_list):
            self._owners[member.position].finalize_variable_values([member.w])

    def _parts(self) -> list[Base]:
        return [self, *self.optimizers]

    def _hold(self, groups: Sequence[Members]) -> None:
        super()._hold(groups)
        self._owners = [
            _plain(f"the optimizer of {m.label}", self.optimizer_map(Variable(m.w, m.name)))
            for m in self._all_members()
        ]
        self.optimizers = list(dict.fromkeys([*self.optimizers, *self._owners]))
        # Setting it again passes it on to the optimizers that optimizer_map has just returned.
        self.loss_scale_factor = self.loss_scale_factor

    def _driven(self, groups: Sequence[Members]) -> list[tuple[Base, Sequence[Members]]]:
        """The groups have no settings here, so each optimizer gets its variables as one."""
        variables = [variable for group in groups for variable in group.variables]
        entries = [entry for group in groups for entry in group.entries]
        driven: list[tuple[Base, Sequence[Members]]] = []
        for optimizer in dict.fromkeys(self._owners):
            own = [i for i, owner in enumerate(self._owners) if owner is optimizer]
            share = Members([variables[i] for i in own], {}, [entries[i] for i in own])
            driven.append((optimizer, [share]))
        return driven

    def _make_state(self) -> None:
        super()._make_state()
        for member, owner in zip(self._all_members(), self._owners, strict=True):
            owner._members[member.w].outer_position = member.position

    def _listed_state(self) -> list[Variable]:
        return []

    def _settings(self, group: int = 0) -> dict[str, object]:
        return {}

    def _entries(self) -> list[Entry]:
        entries: ByMemory[Entry] = ByMemory()
        for optimizer in dict.fromkeys(self._owners):
            entries.update(zip(optimizer._parameters(), optimizer._entries(), strict=True))
        own = self._named_counters()
        return [entries[w] | own for w in self._parameters()]

    def _name_filter(self) -> Callable[[str], bool] | None:
        chooser = self.optimizer_map
        if not isinstance(chooser, OptimizerMap) or not chooser:
            return None
        return lambda name: chooser[name] is not chooser.default_optimizer

    def _plan(self, grads: list[Gradient | None], members: list[Member]) -> Writes:
        writes: Writes = [assignment(self._counters["iteration"], self.iterations + 1)]
        for optimizer in self.optimizers:
            own = [i for i, m in enumerate(members) if self._owners[m.position] is optimizer]
            if own:
                theirs = optimizer._find([members[i].w for i in own])
                writes += optimizer._plan([grads[i] for i in own], theirs)
        return writes
