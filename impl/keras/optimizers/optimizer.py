"""The options that all of Keras's optimizers share, in the order in which Keras applies them:
the loss scale, accumulation, clipping, weight decay, the update, and the moving average."""

import re
import warnings
from collections.abc import Callable, Mapping, Sequence
from functools import partial
from itertools import starmap
from operator import attrgetter
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from impl.arguments import Scalar, fraction, number, positive, whole
from impl.engine import Batch, Step, complete, plan
from impl.keras.optimizers.base import Base, Parts, assignment
from impl.keras.optimizers.gradients import Incoming, Preparation, prepared
from impl.keras.optimizers.schedules import LearningRateSchedule
from impl.keras.optimizers.tracked import Tracked
from impl.memory import ByMemory
from impl.operands import Gradient, Parameter, Variable
from impl.rules import modifiers
from impl.scalars import as_tensor, rounded

Rate: TypeAlias = Scalar | LearningRateSchedule | Callable[[], Scalar]
#: Slots and their starting values. In `Optimizer.variables` a group's slots alternate.
SlotGroups: TypeAlias = Sequence[Mapping[str, float]]

_CLIPS = ("clipnorm", "clipvalue", "global_clipnorm")
_ARRAYS = {np.ndarray}
_options = attrgetter(*_CLIPS, "use_ema", "gradient_accumulation_steps")


def _names(members: list[Tracked], position: int) -> list[str]:
    return members[position].operand_names(members[position].slots)


class Now(NamedTuple):
    """What a rule is chosen from."""

    lr: float
    #: The update's number, from 1.
    t: int
    dtype: np.dtype[Any]
    #: One of the variables that take this step.
    tracked: Tracked


class Optimizer(Base):
    """Its arguments are attributes, and may be set between steps unless they decide the slots.

    As in Keras, the rate and some hyper-parameters are float32, even for float64 variables.
    """

    use_ema: bool
    ema_overwrite_frequency: int | None
    gradient_accumulation_steps: int | None
    loss_scale_factor: float | None

    def __init_subclass__(cls) -> None:
        super().__init_subclass__()
        if "update_step" in vars(cls):
            raise TypeError(
                f"{cls.__name__}.update_step would never be called: updates are rules here"
            )

    def _start(self, arguments: dict[str, Any]) -> None:
        """Given the constructor's ``locals()``."""
        if arguments["kwargs"]:
            raise ValueError(f"{type(self).__name__} does not take {sorted(arguments['kwargs'])}")
        if sum(arguments[name] is not None for name in _CLIPS) > 1:
            raise ValueError(f"only one of {', '.join(_CLIPS)} can be set")
        if steps := arguments["gradient_accumulation_steps"]:
            whole(2, gradient_accumulation_steps=steps)
        if arguments["use_ema"]:
            fraction(ema_momentum=arguments["ema_momentum"])
            whole(0, ema_overwrite_frequency=arguments["ema_overwrite_frequency"] or 0)
        rate = arguments["learning_rate"]
        if not callable(rate) and not isinstance(rate, float | np.floating):
            raise ValueError(
                f"learning_rate must be a float, a schedule or a function, not {rate!r}"
            )
        self._keep({key: value for key, value in arguments.items() if key != "learning_rate"})
        self._begin(arguments["name"])
        self._rate: Any = None
        self.learning_rate = rate
        self.exclude_from_weight_decay()

    def _slots(self) -> SlotGroups:
        return []

    def _rule(self, now: Now) -> Step:
        raise NotImplementedError

    def _kind(self, tracked: Tracked) -> Any:
        """Equal for variables of one dtype that get the same `_rule`."""

    def _decay_setting(self, tracked: Tracked) -> str:
        return "weight_decay"

    def _advanced(self, t: int) -> list[tuple[Variable, Any]]:
        """The values that update ``t`` gives to state which all variables share."""
        return []

    def _number(self, name: str) -> float:
        return value if type(value := getattr(self, name)) is float else number(name, value)

    def _cast(self, name: str) -> float:
        """A setting as Keras's ``cast`` leaves it, by way of float32."""
        return as_tensor(name, getattr(self, name))

    def _setting(self, name: str) -> Any:
        if name == "learning_rate":
            return self._rate or float(self.learning_rate)
        return getattr(self, name)

    @property
    def iterations(self) -> int:
        """The updates so far. With accumulation that is fewer than the calls."""
        return int(self._iterations.array) // (self.gradient_accumulation_steps or 1)

    @property
    def learning_rate(self) -> Any:
        """The rate of the next step. As in Keras, a schedule counts the calls, not the updates."""
        if self._rate_variable:
            return self._rate_variable.array[()]
        scheduled = isinstance(self._rate, LearningRateSchedule)
        return self._rate(self._iterations.array[()]) if scheduled else self._rate()

    @learning_rate.setter
    def learning_rate(self, rate: Rate) -> None:
        if callable(rate):
            self._rate, self._rate_variable = rate, None
        elif self._rate_variable:
            value = as_tensor("learning_rate", number("learning_rate", rate))
            self._rate_variable.array[...] = value
        else:
            raise TypeError("learning_rate follows a schedule, and cannot be set to a number")

    def scale_loss(self, loss: Any) -> Any:
        return loss if self.loss_scale_factor is None else loss * self.loss_scale_factor

    def exclude_from_weight_decay(
        self, var_list: Sequence[Parameter] | None = None, var_names: Sequence[str] | None = None
    ) -> None:
        """Spare these variables, and those in whose names one of these patterns is found."""
        if self.built:
            raise ValueError("exclude_from_weight_decay must come before the optimizer is built")
        if isinstance(var_names, str):
            raise TypeError("var_names must be a list of patterns, not one string")
        self._spared = ByMemory((variable, True) for variable in var_list or ())
        self._spared_names = [re.compile(pattern) for pattern in var_names or ()]

    def finalize_variable_values(self, var_list: Sequence[Parameter]) -> None:
        """With ``use_ema``, set the variables to their moving averages."""
        if self.use_ema:
            complete(
                *(assignment(Variable(t.w, ""), t.shared["average"]) for t in self._find(var_list))
            )

    def _create(self, tracked: list[Tracked]) -> list[Variable]:
        for one in tracked:
            named = any(pattern.search(one.name) for pattern in self._spared_names)
            one.decays = one.w not in self._spared and not named
        wanted = {"average": self.use_ema, "gradient_accumulator": self.gradient_accumulation_steps}
        shared = [one.add(name, shared=True) for name in wanted if wanted[name] for one in tracked]
        return shared + self._build(tracked)

    def _build(self, tracked: list[Tracked]) -> list[Variable]:
        return [
            one.add(*slot) for group in self._slots() for one in tracked for slot in group.items()
        ]

    def _plan(self, grads: list[Gradient | None], tracked: list[Tracked]) -> Parts:
        usual = (
            {*map(type, grads)} == _ARRAYS
            and not any(_options(self))
            and self.loss_scale_factor is None
        )
        return (self._plan_usual if usual else self._plan_any)(grads, tracked)

    def _plan_usual(self, grads: list[Any], tracked: list[Tracked]) -> Parts:
        """For dense gradients, with none of the options that prepare or average them."""
        t, lr = self._iterations.array.item() + 1, as_tensor("learning_rate", self.learning_rate)
        sorts: dict[Any, tuple[list[Any], list[Tracked]]] = {}
        for grad, one in zip(grads, tracked):  # noqa: B905
            if (sort := sorts.get(key := (one.w.dtype, one.decays, self._kind(one)))) is None:
                sort = sorts[key] = [], []
            sort[0].append((one.w, grad, *one.slots.values()))
            sort[1].append(one)
        batches = [
            Batch(self._update(Now(lr, t, key[0], members[0])), tensors, partial(_names, members))
            for key, (tensors, members) in sorts.items()
        ]
        return [
            plan(batches),
            assignment(self._iterations, t),
            *starmap(assignment, self._advanced(t)),
        ]

    def _plan_any(self, grads: list[Gradient | None], tracked: list[Tracked]) -> Parts:
        given = [(grad, one) for grad, one in zip(grads, tracked, strict=True) if grad is not None]
        if not given:
            raise ValueError("no variable has a gradient")
        if skipped := [one.label for grad, one in zip(grads, tracked, strict=True) if grad is None]:
            warnings.warn(f"there is no gradient for {', '.join(skipped)}", stacklevel=3)
        calls, t = int(self._iterations.array) + 1, self.iterations + 1
        updates = calls % (self.gradient_accumulation_steps or 1) == 0
        lr = as_tensor("learning_rate", self.learning_rate)
        batches: dict[Any, tuple[Batch, list[Incoming]]] = {}
        for item in prepared(given, list(self._tracked.values()), self._preparation(updates)):
            one = item.tracked
            moves = updates and item.given
            key = (one.w.dtype, item.kind, moves, one.decays, self._kind(one))
            if key not in batches:
                step = self._update(Now(lr, t, one.w.dtype, one)) if moves else ()
                members: list[Incoming] = []
                whole_step = item.step + step + self._averaging(one.w.dtype)
                batches[key] = Batch(whole_step, [], Incoming.namer(members)), members
            if moves:
                item.slots |= one.slots
            if self.use_ema:
                item.slots["average"] = one.shared["average"]
            batches[key][0].tensors.append((one.w, item.gradient, *item.slots.values()))
            batches[key][1].append(item)
        counters = [(self._iterations, calls), *(self._advanced(t) if updates else ())]
        return [
            plan([batch for batch, _ in batches.values()]),
            *(assignment(*pair) for pair in counters),
        ]

    def _preparation(self, updates: bool) -> Preparation:
        if self.loss_scale_factor is not None:
            positive(loss_scale_factor=self.loss_scale_factor)
        clips = {name: self._number(name) for name in _CLIPS if getattr(self, name)}
        bounds = {name: bound for name, bound in clips.items() if bound > 0}
        return Preparation(
            self.loss_scale_factor,
            self.gradient_accumulation_steps,
            updates,
            self.use_ema,
            **bounds,
        )

    def _update(self, now: Now) -> Step:
        setting = self._decay_setting(now.tracked)
        if not now.tracked.decays or getattr(self, setting) is None:
            return self._rule(now)
        return modifiers.decoupled_decay(lr=now.lr, decay=self._cast(setting)) + self._rule(now)

    def _averaging(self, dtype: np.dtype[Any]) -> Step:
        if not self.use_ema:
            return ()
        every, done = self.ema_overwrite_frequency, self.iterations
        momentum = 0.0
        if done:
            (momentum,) = rounded(dtype, {"ema_momentum": self._number("ema_momentum")}).values()
        overwrite = bool(every and (done + 1) % every == 0)
        return modifiers.moving_average(momentum=momentum, overwrite=overwrite)
