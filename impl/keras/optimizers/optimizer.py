"""The options that all of Keras's optimizers share, in the order in which Keras applies them:
the loss scale, accumulation, clipping, weight decay, the update, and the moving average."""

import re
import warnings
from collections.abc import Callable, Hashable, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from operator import attrgetter
from typing import Any, Self, TypeAlias

import numpy as np

from impl.arguments import Scalar, fraction, number, positive, whole
from impl.engine import Step, complete
from impl.engine.recording import stand_ins
from impl.keras.optimizers.base import Base
from impl.keras.optimizers.gradients import AVERAGE, TOTAL, Incoming, Preparation, prepared
from impl.keras.optimizers.members import Member, SlotLists
from impl.keras.optimizers.schedules import LearningRateSchedule
from impl.memory import ByMemory, slot_for
from impl.operands import Array, Gradient, Parameter, Variable
from impl.optimizer.base import Members, Progress
from impl.optimizer.plan import Bucket, Request, Update, Writes
from impl.optimizer.state import Entry
from impl.optimizer.ungrouped import Counts, assignment
from impl.records import record_of
from impl.rules import modifiers
from impl.scalars import as_tensor, rounded

Rate: TypeAlias = Scalar | LearningRateSchedule | Callable[[], Scalar]

_CLIPS = ("clipnorm", "clipvalue", "global_clipnorm")
_ONLY_ARRAYS = {np.ndarray}
_preparing_options = attrgetter(*_CLIPS, "use_ema", "gradient_accumulation_steps")
_array, _group, _member, _gradient = map(attrgetter, ("w", "group", "member", "gradient"))


@dataclass(slots=True)
class StepContext:
    """What an optimizer needs to know to choose the rule for one step."""

    lr: float
    #: The update's number, from 1.
    t: int
    #: The counters before the step.
    counts: Counts
    dtype: np.dtype[Any]
    #: One of the variables that take this step.
    member: Member


class Optimizer(Base):
    """The base of Keras's optimizers. The constructor's arguments are attributes, and may be
    changed between steps unless they decide which slots exist.

    As in Keras, the learning rate and some hyperparameters are float32, even for float64 variables.
    """

    use_ema: bool
    ema_overwrite_frequency: int | None
    gradient_accumulation_steps: int | None
    loss_scale_factor: float | None

    _STRUCTURE = Base._STRUCTURE | {"_members", "_as_given", "_spared", "_spared_names"}
    _FREE = Base._FREE | {"_rate", "_rate_array"}

    def __init_subclass__(cls) -> None:
        super().__init_subclass__()
        if "update_step" in vars(cls):
            raise TypeError(
                f"{cls.__name__}.update_step would never be called: "
                "impl's optimizers do not support overriding it"
            )

    def __init__(self, learning_rate: Rate, unknown: Mapping[str, object]) -> None:
        """The other arguments are attributes already: see `keeps_arguments`."""
        if unknown:
            raise ValueError(f"{type(self).__name__} does not take {sorted(unknown)}")
        if sum(getattr(self, name) is not None for name in _CLIPS) > 1:
            raise ValueError(f"only one of {', '.join(_CLIPS)} can be set")
        if self.gradient_accumulation_steps:
            whole(2, gradient_accumulation_steps=self.gradient_accumulation_steps)
        if self.use_ema:
            fraction(ema_momentum=self._setting("ema_momentum"))
            whole(0, ema_overwrite_frequency=self.ema_overwrite_frequency or 0)
        if not callable(learning_rate) and not isinstance(learning_rate, float | np.floating):
            raise ValueError(
                f"learning_rate must be a float, a schedule or a function, not {learning_rate!r}"
            )
        super().__init__(self.name)
        self._rate: Any = None
        # As in Keras, a subclass may replace the property with one that cannot be set.
        self._set_rate(learning_rate)
        self.exclude_from_weight_decay()

    def _slots(self, member: Member) -> SlotLists:
        return []

    def _rule(self, now: StepContext) -> Step:
        raise NotImplementedError

    def _variant(self, member: Member) -> Hashable:
        """Equal for variables of one dtype and with the same slots that get the same `_rule`."""
        return None

    def _decay_setting(self, member: Member) -> str:
        return "weight_decay"

    def _advanced(self, t: int, counts: Counts) -> Counts:
        """The counters after update ``t``, beside the count of calls."""
        return {}

    def _number(self, name: str) -> float:
        return value if type(value := getattr(self, name)) is float else number(name, value)

    def _cast(self, name: str) -> float:
        """A hyperparameter rounded to float32, as Keras's ``cast`` rounds it."""
        return as_tensor(name, getattr(self, name))

    def _setting(self, name: str) -> Any:
        if name == "learning_rate":
            return self._rate or float(self.learning_rate)
        return getattr(self, name)

    @property
    def _calls(self) -> int:
        calls: int = self._counters["iteration"].item()
        return calls

    @property
    def iterations(self) -> int:
        """The updates so far. With accumulation that is fewer than the calls."""
        return self._calls // (self.gradient_accumulation_steps or 1)

    @property
    def learning_rate(self) -> Any:
        """The next step's learning rate. As in Keras, a schedule counts calls, not updates."""
        if self._rate_array is not None:
            return self._rate_array[()]
        if isinstance(self._rate, LearningRateSchedule):
            return self._rate(self._counters["iteration"][()])
        return self._rate()

    @learning_rate.setter
    def learning_rate(self, rate: Rate) -> None:
        self._set_rate(rate)

    def _set_rate(self, rate: Rate) -> None:
        if callable(rate):
            self._rate, self._rate_array = rate, None
        elif self._rate_array is not None:
            value = as_tensor("learning_rate", number("learning_rate", rate))
            self._rate_array[...] = value
        else:
            raise TypeError("learning_rate follows a schedule, and cannot be set to a number")

    def scale_loss(self, loss: Any) -> Any:
        return loss if self.loss_scale_factor is None else loss * self.loss_scale_factor

    def exclude_from_weight_decay(
        self, var_list: Sequence[Parameter] | None = None, var_names: Sequence[str] | None = None
    ) -> None:
        """Turn weight decay off for these variables, and for names that match these patterns."""
        if self.built:
            raise ValueError("exclude_from_weight_decay must come before the optimizer is built")
        if isinstance(var_names, str):
            raise TypeError("var_names must be a list of patterns, not one string")
        self._spared = ByMemory((variable, True) for variable in var_list or ())
        self._spared_names = [re.compile(pattern) for pattern in var_names or ()]

    def finalize_variable_values(self, var_list: Sequence[Parameter]) -> None:
        """With ``use_ema``, set the variables to their moving averages."""
        if self.use_ema:
            arrays = [member.w for member in self._find(var_list)]
            complete(*(assignment(w, self._state.lined_up(w)[AVERAGE]) for w in arrays))

    # The state.

    def _decays(self, w: Array, name: str) -> bool:
        return w not in self._spared and not any(p.search(name) for p in self._spared_names)

    def _name_filter(self) -> Callable[[str], bool] | None:
        return found_by(self._spared_names)

    def _option_slots(self) -> list[str]:
        """The slots of the options that all optimizers share."""
        wanted = {AVERAGE: self.use_ema, TOTAL: self.gradient_accumulation_steps}
        return [name for name in wanted if wanted[name]]

    def _slot_layout(self) -> object:
        return self._option_slots(), [self._slots(member) for member in self._all_members()[:1]]

    def _hold(self, groups: Sequence[Members]) -> None:
        super()._hold(groups)
        for holder in self._other_groups:
            holder.built, holder._members, holder._as_given = True, self._members, self._as_given
        for member in self._all_members():
            member.slot_lists = self._holder(member.group)._slots(member)
            member.slots = tuple(name for slots in member.slot_lists for name in slots)

    def _regroup(self, groups: Sequence[Members]) -> None:
        super()._regroup(groups)
        self._make_state()

    def _make_state(self) -> None:
        for name, counter in self._first_counters().items():
            self._counters.setdefault(name, counter)
        for member in self._all_members():
            if not self._state.get(member.w):
                self._state.add(member.w, self._entry_for(member))

    def _entry_for(self, member: Member) -> Entry:
        fills: dict[str, float] = dict.fromkeys(self._holder(member.group)._option_slots(), 0)
        for slots in member.slot_lists:
            fills.update(slots)
        return {name: slot_for(np.asarray(member.w), fill) for name, fill in fills.items()}

    def _new_entry(self, position: int) -> Entry:
        return self._entry_for(self._all_members()[position])

    def _listed_state(self) -> list[Variable]:
        members = self._all_members()
        variables = []
        for name in (AVERAGE, TOTAL):
            for member in members:
                if name in self._state[member.w]:
                    variables.append(member.shown(name, self._state[member.w][name]))
        for index in range(max((len(member.slot_lists) for member in members), default=0)):
            for member in members:
                variables += self._listed_slots(member, index)
        return variables

    def _listed_slots(self, member: Member, index: int) -> list[Variable]:
        names = member.slot_lists[index] if index < len(member.slot_lists) else {}
        return [member.shown(name, self._state[member.w][name]) for name in names]

    def _own_progress(self) -> Progress:
        return Progress(self.iterations)

    def _set_progress(self, progress: Progress) -> None:
        if progress.steps is not None and progress.steps != self.iterations:
            self._counters["iteration"][...] = progress.steps

    # The settings.

    def _schedule(self) -> object:
        return self._rate

    def _own_settings(self) -> dict[str, object]:
        names = [name for name in record_of(self).signature if name not in ("name", "kwargs")]
        settings = {name: getattr(self, name) for name in names}
        return settings | {"learning_rate": float(settings["learning_rate"])}

    def _as_group(self, index: int) -> Self:
        group = super()._as_group(index)
        if self._rate_array is not None:
            group._rate_array = self._rate_array.copy()
        return group

    # The step.

    def _take(self, grads: Sequence[Gradient | None], variables: Sequence[Parameter]) -> None:
        rates, replays = self._next_rates(), self._replays
        if replays.is_ready and replays.take(self, tuple(zip(grads, variables)), rates):  # noqa: B905
            return
        grads, members = list(grads), self._find(variables)
        request = self._request(grads, members, rates, self._counts())
        complete(*self._planner.step(self._state, request))
        if self._is_time_to_record(grads) and self._is_plain(grads):
            symbolic = partial(self._request, stand_ins(grads), members)
            self._record_step(rates, partial(self._recorded, symbolic), variables)

    def _plan(self, grads: list[Gradient | None], members: list[Member]) -> Writes:
        request = self._request(grads, members, self._next_rates(), self._counts())
        return self._planner.step(self._state, request)

    def _is_plain(self, grads: list[Gradient | None]) -> bool:
        """Whether each gradient is an array, and goes to the update as it is."""
        for group in self._groups:
            if any(_preparing_options(group)) or group.loss_scale_factor is not None:
                return False
        return {*map(type, grads)} == _ONLY_ARRAYS

    def _request(
        self,
        grads: list[Gradient | None],
        members: list[Member],
        rates: list[float],
        counts: list[Counts],
    ) -> Request:
        groups, is_plain = self._groups, self._is_plain(grads)
        #: For each group, the number of its update, and its counters after the step.
        numbers: list[int] = []
        counted: list[Counts] = []
        for group, own in zip(groups, counts):  # noqa: B905
            calls, period = own["iteration"], group.gradient_accumulation_steps or 1
            numbers.append(calls // period + 1)
            counted.append({"iteration": calls + 1})
            if (calls + 1) % period == 0:
                counted[-1].update(group._advanced(numbers[-1], own))
        incoming: list[Incoming] = []
        if is_plain:
            kinds: list[Hashable] = [*map(_group, members)]
        else:
            incoming = self._prepared(grads, members)
            members, grads = [*map(_member, incoming)], [*map(_gradient, incoming)]
            kinds = _kinds(incoming)

        def update(bucket: Bucket) -> Update:
            member = members[bucket.positions[0]]
            index = member.group
            now = StepContext(rates[index], numbers[index], counts[index], bucket.dtype, member)
            if is_plain:
                return Update(groups[member.group]._update(now), member.slots)
            return groups[member.group]._prepared_update(now, incoming, bucket)

        return Request(
            [*map(_array, members)],
            grads,
            kinds,
            update,
            label=lambda i: members[i].label,
            new_entry=lambda i: self._entry_for(members[i]),
            variant=lambda i: (members[i].decays, members[i].slots, self._variant(members[i])),
            counted=counted,
        )

    def _next_rates(self) -> list[float]:
        return [group._next_rate() for group in self._groups]

    def _next_rate(self) -> float:
        if self._rate_array is None or type(self).learning_rate is not Optimizer.learning_rate:
            return as_tensor("learning_rate", self.learning_rate)
        rate: float = self._rate_array.item()
        return rate

    def _updates_now(self) -> bool:
        """False if this call only accumulates its gradients."""
        steps = self.gradient_accumulation_steps
        return not steps or (self._calls + 1) % steps == 0

    def _prepared(self, grads: list[Gradient | None], members: list[Member]) -> list[Incoming]:
        pairs = list(zip(grads, members, strict=True))
        given = [(grad, member) for grad, member in pairs if grad is not None]
        if not given:
            raise ValueError("no variable has a gradient")
        if skipped := [member.label for grad, member in pairs if grad is None]:
            warnings.warn(f"there is no gradient for {', '.join(skipped)}", stacklevel=4)
        preparations = [group._preparation() for group in self._groups]
        return prepared(given, self._all_members(), preparations, self._state)

    def _preparation(self) -> Preparation:
        if self.loss_scale_factor is not None:
            positive(loss_scale_factor=self.loss_scale_factor)
        clips = {name: self._number(name) for name in _CLIPS if getattr(self, name)}
        return Preparation(
            loss_scale=self.loss_scale_factor,
            accumulation=self.gradient_accumulation_steps,
            updates=self._updates_now(),
            averages=self.use_ema,
            **{name: bound for name, bound in clips.items() if bound > 0},
        )

    def _prepared_update(
        self, now: StepContext, incoming: list[Incoming], bucket: Bucket
    ) -> Update:
        """The modifiers of the gradient, the update if there is one, and the moving average."""
        first = incoming[bucket.positions[0]]
        step, slots = first.step, list(first.slots)
        if first.given and first.how.updates:
            step += self._update(now)
            slots += now.member.slots
        if self.use_ema:
            step += self._averaging(now.dtype)
            slots.append(AVERAGE)
        if not first.slots:
            return Update(step, slots)
        pairs = zip(bucket.slots, bucket.positions, strict=True)
        sources = [entry | incoming[position].slots for entry, position in pairs]
        return Update(step, slots, sources=sources)

    def _update(self, now: StepContext) -> Step:
        setting = self._decay_setting(now.member)
        if not now.member.decays or getattr(self, setting) is None:
            return self._rule(now)
        return modifiers.decoupled_decay(lr=now.lr, decay=self._cast(setting)) + self._rule(now)

    def _averaging(self, dtype: np.dtype[Any]) -> Step:
        every, done = self.ema_overwrite_frequency, self.iterations
        momentum = 0.0
        if done:
            (momentum,) = rounded(dtype, {"ema_momentum": self._number("ema_momentum")}).values()
        overwrite = bool(every and (done + 1) % every == 0)
        return modifiers.moving_average(momentum=momentum, overwrite=overwrite)


def _kinds(incoming: list[Incoming]) -> list[Hashable]:
    """Equal for gradients with the same modifiers. The values in those change from step to step,
    so a number stands for them, and the plan can be kept."""
    numbers: dict[Hashable, int] = {}
    kinds: list[Hashable] = []
    for item in incoming:
        modified = tuple([(rule, *hyper.values()) for rule, hyper in item.step])
        kinds.append((item.member.group, item.given, numbers.setdefault(modified, len(numbers))))
    return kinds


def found_by(patterns: Sequence[str | re.Pattern[str]]) -> Callable[[str], bool] | None:
    """A test of whether one of the patterns is found in a name, if there are any."""
    if not patterns:
        return None
    return lambda name: any(re.search(pattern, name) for pattern in patterns)
