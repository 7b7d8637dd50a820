"""Keras's optimizers that drive others."""

import re
from collections.abc import Callable, Iterator, MutableMapping, Sequence
from typing import Any

import numpy as np

from impl.arguments import positive, whole
from impl.engine import checks
from impl.keras.configs import Configurable
from impl.keras.dialect import OPTIMIZERS
from impl.keras.optimizers.base import Base, Parts, assignment
from impl.keras.optimizers.optimizer import Optimizer, Rate
from impl.keras.optimizers.tracked import Tracked
from impl.operands import Gradient, IndexedSlices, Parameter, Variable
from impl.records import Algorithm, Record, Takes


@Record(
    OPTIMIZERS,
    Algorithm("LossScaleOptimizer", family="Wrappers", elementwise=False),
    takes=Takes(optimizer=True, sparse=True),
)
class LossScaleOptimizer(Base):
    """Unscales gradients for another optimizer. One that is not finite skips the step and halves
    the scale; ``dynamic_growth_steps`` finite steps in a row double it."""

    def __init__(
        self,
        inner_optimizer: "Optimizer | MultiOptimizer",
        initial_scale: float = 2.0**15,
        dynamic_growth_steps: int = 2000,
        name: str | None = None,
        **kwargs: Any,
    ) -> None:
        if kwargs:
            raise ValueError(
                f"LossScaleOptimizer does not take {sorted(kwargs)}; its inner one may"
            )
        if not isinstance(inner_optimizer, Optimizer | MultiOptimizer):
            raise TypeError(f"inner_optimizer must be an optimizer, not {type(inner_optimizer)}")
        positive(initial_scale=initial_scale)
        whole(1, dynamic_growth_steps=dynamic_growth_steps)
        self.inner_optimizer, self.initial_scale = inner_optimizer, initial_scale
        self.dynamic_growth_steps = dynamic_growth_steps
        self.step_counter = Variable(np.zeros((), np.int64), "step_counter")
        self.dynamic_scale = Variable(np.array(initial_scale, np.float32), "dynamic_scale")
        self._begin(name)
        inner_optimizer.loss_scale_factor = None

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

    def _create(self, tracked: list[Tracked]) -> list[Variable]:
        self.inner_optimizer.build([one.variable for one in tracked])
        return [self.step_counter, self.dynamic_scale]

    def _plan(self, grads: list[Gradient | None], tracked: list[Tracked]) -> Parts:
        scale, finite = float(self.dynamic_scale.array), True
        for i, (grad, one) in enumerate(zip(grads, tracked, strict=True)):
            if grad is not None:
                values, rows = checks.gradient(
                    grad, f"the gradient of {one.label}", one.w, one.label
                )
                finite &= bool(np.isfinite(values).all())
                with np.errstate(all="ignore"):
                    values = values / scale
                grads[i] = values if rows is None else IndexedSlices(values, rows)
        if not finite:
            return [assignment(self.step_counter, 0), assignment(self.dynamic_scale, scale / 2)]
        inner = self.inner_optimizer
        count = (int(self.step_counter.array) + 1) % self.dynamic_growth_steps
        return [
            *inner._plan(grads, inner._find(one.w for one in tracked)),
            assignment(self.step_counter, count),
            assignment(self.dynamic_scale, scale if count else scale * 2),
        ]


def _plain(name: str, optimizer: object) -> Optimizer:
    if not isinstance(optimizer, Optimizer):
        raise ValueError(f"{name} must be an optimizer that wraps no other, not {type(optimizer)}")
    return optimizer


class OptimizerMap(Configurable, MutableMapping[str, Optimizer]):
    """Optimizers by a variable's name, or by a pattern that matches the whole of it."""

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
class MultiOptimizer(Base):
    """Gives each variable to the optimizer that ``optimizer_map`` returns for it."""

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
        self._begin(name)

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
        return int(self._iterations.array)

    scale_loss = Optimizer.scale_loss

    def finalize_variable_values(self, var_list: Sequence[Parameter]) -> None:
        for one in self._find(var_list):
            self._owners[one.position].finalize_variable_values([one.w])

    def _parts(self) -> list[Base]:
        return [self, *self.optimizers]

    def _create(self, tracked: list[Tracked]) -> list[Variable]:
        self._owners = [
            _plain(f"the optimizer of {one.label}", self.optimizer_map(Variable(one.w, one.name)))
            for one in tracked
        ]
        self.optimizers = list(dict.fromkeys([*self.optimizers, *self._owners]))
        self.loss_scale_factor = self.loss_scale_factor
        for optimizer in dict.fromkeys(self._owners):
            optimizer.build(
                [one.variable for one in tracked if self._owners[one.position] is optimizer]
            )
        for one, owner in zip(tracked, self._owners, strict=True):
            owner._tracked[one.w].outer_position = one.position
        return []

    def _plan(self, grads: list[Gradient | None], tracked: list[Tracked]) -> Parts:
        parts: Parts = [assignment(self._iterations, self.iterations + 1)]
        for optimizer in self.optimizers:
            own = [i for i, one in enumerate(tracked) if self._owners[one.position] is optimizer]
            if own:
                parts += optimizer._plan(
                    [grads[i] for i in own], optimizer._find(tracked[i].w for i in own)
                )
        return parts
