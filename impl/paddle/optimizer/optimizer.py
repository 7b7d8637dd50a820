"""The base of Paddle's optimizers."""

import warnings
from collections.abc import Collection, Iterable, Mapping, Sequence
from typing import Any, ClassVar

from impl.arguments import function, number
from impl.engine import Step, checks, sparse
from impl.errors import also
from impl.operands import FLOAT32, Array, Gradient, IndexedSlices, Variable
from impl.optimizer.base import Members
from impl.optimizer.grouped import Counts, GroupedOptimizer
from impl.optimizer.groups import Group, named
from impl.optimizer.state import State
from impl.paddle.clip import ClipGradBase, ClipGradByValue
from impl.paddle.optimizer import groups, saved
from impl.paddle.optimizer.lr import LRScheduler
from impl.paddle.regularizer import WeightDecayRegularizer
from impl.records import record_of
from impl.scalars import rounded


def narrowed(group: Group, *names: str) -> dict[str, float]:
    """Options as most of Paddle's kernels take them: through float32, even for float64 weights."""
    return rounded(FLOAT32, {name: group[name] for name in names})


class Optimizer(GroupedOptimizer):
    """``parameters`` lists arrays, or dicts with ``params`` and options of their own. A group's
    ``learning_rate`` multiplies the optimizer's. A step clips, adds the decay, and then updates.

    A plain array is named ``param_<position>``, and an `impl.Variable` has its own name.
    """

    _ERROR = ValueError
    _COUNTERS: ClassVar[Mapping[str, float]] = {}
    #: The options that a group may have of its own.
    _OWN: ClassVar[tuple[str, ...]] = ("weight_decay", "grad_clip")
    #: Whether Paddle saves each counter once for every element.
    _FULL_SIZE: ClassVar[bool] = False
    #: The option, if any, whose function picks the parameters that do not decay.
    _EXEMPTS: ClassVar[str] = ""
    #: Whether Paddle keeps the slots of a half-precision parameter in float32.
    _WIDE_SLOTS: ClassVar[bool] = False
    _FREE = GroupedOptimizer._FREE | {"learning_rate", "_learning_rate"}

    def __init__(self, parameters: groups.Parameters, defaults: Group) -> None:
        super().__init__()
        self._defaults = defaults
        self._learning_rate: float | LRScheduler = defaults["learning_rate"]
        if not isinstance(self._learning_rate, float | LRScheduler):
            raise TypeError(
                f"learning_rate must be a float or an LRScheduler, not {self._learning_rate!r}"
            )
        self.regularization = groups.regularizer(defaults.get("weight_decay"))
        self.param_groups = groups.as_groups(parameters, defaults, self._OWN)
        for group in self.param_groups:
            if not isinstance(clip := group["grad_clip"], ClipGradBase | None):
                raise TypeError(f"grad_clip must be a clipper from impl.paddle.nn, not {clip!r}")
            if group.get(self._EXEMPTS) is not None:
                function(self._EXEMPTS, group[self._EXEMPTS])
            if any(w.itemsize == 2 for w in group["params"]):
                self._check_half_precision(group)
            self._slots(group)
            self._check(group)

    def _check_half_precision(self, group: Group) -> None:
        """Slots here have the parameter's dtype, so what Paddle keeps in float32 is refused."""
        if group.get("multi_precision"):
            raise NotImplementedError("multi_precision is not supported: no master copy is kept")
        if self._WIDE_SLOTS and not group.get("use_lowprecision_moment"):
            raise NotImplementedError(
                f"{type(self).__name__} takes no half-precision parameter: Paddle keeps its "
                "moments in float32, and has no such kernel on a CPU. Use float32 parameters, or "
                "AdamW with use_lowprecision_moment=True"
            )

    def get_lr(self) -> float:
        rate = self._learning_rate
        return rate if isinstance(rate, float) else rate()

    def set_lr(self, value: float) -> None:
        rate = number("value", value)
        if isinstance(self._learning_rate, LRScheduler):
            raise RuntimeError("a scheduler sets the learning rate, so set_lr cannot change it")
        self._learning_rate = rate

    def set_lr_scheduler(self, scheduler: LRScheduler) -> None:
        if not isinstance(scheduler, LRScheduler):
            raise TypeError(f"scheduler must be an LRScheduler, not {type(scheduler).__name__}")
        self._learning_rate = scheduler

    def clear_grad(self, set_to_zero: bool = True) -> None:
        """Does nothing, as no gradient is kept. It lets a training loop run unchanged."""

    def _lr(self, group: Group) -> float:
        if "whole_rate" in group:
            return number("learning_rate", group["whole_rate"])
        return self.get_lr() * number("learning_rate", group["learning_rate"])

    def _rates(self) -> list[Any]:
        rate, rates = self.get_lr(), []
        for group in self.param_groups:
            factor = group.get("learning_rate")
            rates.append(rate * factor if isinstance(factor, (float, int)) else None)
        return rates

    def _at_rate(self, group: Group, rate: float) -> Group:
        return group | {"whole_rate": rate}

    def _option_names(self) -> Collection[str]:
        return self._defaults

    def _slots(self, group: Group) -> Mapping[str, float]:
        return {}

    def _decay(self, group: Group) -> Step:
        penalty = self._penalty(group)
        return penalty._step() if penalty else ()

    def _penalty(self, group: Group) -> WeightDecayRegularizer | None:
        """A group whose decay is None uses the optimizer's. Only 0.0 turns the decay off."""
        return groups.regularizer(group.get("weight_decay")) or self.regularization

    def _step(self, group: Group, counts: Counts) -> Step:
        clip: Step = group.get("clip", ())
        return clip + self._decay(group) + self._rule(group, counts)

    def _exempt(self, group: Group, parameter: Variable) -> bool:
        """Whether the function under `_EXEMPTS` spares a parameter the decay."""
        raise NotImplementedError

    def _options(
        self, groups: list[Group], params: list[Array], grads: list[Any]
    ) -> tuple[list[Group], list[Any]]:
        """A group is split into several where its parameters are clipped or decayed differently."""
        options: list[Group] = []
        indices: list[int] = []
        for group in groups:
            first = len(indices)
            indices += [len(options)] * len(group["params"])
            options.append(group)
            picks = group.get(self._EXEMPTS) is not None
            if group["grad_clip"] is None and not picks:
                continue
            given = [i for i in range(first, len(indices)) if grads[i] is not None]
            for clip, positions in self._clips(group, given, params, grads):
                for i in positions:
                    name = group["param_names"][i - first]
                    is_exempt = picks and self._exempt(group, Variable(params[i], name))
                    indices[i] = len(options) + int(is_exempt)
                options += [group | {"clip": clip, "exempt": flag} for flag in (False, True)]
        return options, indices

    def _clips(
        self, group: Group, positions: list[int], params: list[Array], grads: list[Any]
    ) -> Iterable[tuple[Step, Sequence[int]]]:
        """Each step that clips, with the positions that take it."""

        def values(i: int) -> Array:
            grad, name = grads[i], self._label(i)
            names = (f"the gradient of {name}", params[i], name)
            if isinstance(grad, IndexedSlices):
                grad = sparse.summed(grad, *names)
            return checks.gradient(grad, *names)[0]

        clip: ClipGradBase | None = group["grad_clip"]
        return clip._steps(positions, values) if clip else [((), positions)]

    def _lazy(self, group: Group) -> bool:
        """Whether a sparse gradient touches only its own rows."""
        return False

    def _sparse(
        self, group: Group, grad: IndexedSlices, name: str, w: Array, w_name: str
    ) -> Gradient:
        if isinstance(group["grad_clip"], ClipGradByValue):
            raise TypeError(f"{name} is sparse, and ClipGradByValue takes only dense gradients")
        penalised = self._penalty(group) is not None
        # Where Paddle has no kernel for a sparse gradient, a decay makes it dense.
        if not (record_of(self).takes.sparse or penalised):
            return super()._sparse(group, grad, name, w, w_name)
        reading = sparse.summed if self._lazy(group) and not penalised else sparse.densified
        return reading(grad, name, w, w_name)

    def state_dict(self) -> dict[str, Any]:
        """The slots, and the scheduler's state, under Paddle's keys. It holds copies."""
        state = saved.pack(self.param_groups, self.state, self._FULL_SIZE)
        if isinstance(self._learning_rate, LRScheduler):
            state["LR_Scheduler"] = self._learning_rate.state_dict()
        return state

    def set_state_dict(self, state_dict: Mapping[str, Any]) -> None:
        """Resume from a `state_dict`, this class's or Paddle's. A rejected one changes nothing."""
        if not isinstance(state_dict, Mapping):
            raise TypeError(f"state_dict must be a dict, not {type(state_dict).__name__}")
        slots = {key: x for key, x in state_dict.items() if key != "LR_Scheduler"}
        state = self._unpacked(slots)
        if isinstance(self._learning_rate, LRScheduler):
            if "LR_Scheduler" not in state_dict:
                raise also(AssertionError, ValueError("state_dict lacks 'LR_Scheduler'"))
            self._learning_rate.set_state_dict(state_dict["LR_Scheduler"])
        elif "LR_Scheduler" in state_dict:
            warnings.warn(
                "state_dict has 'LR_Scheduler', but this optimizer has a fixed learning rate",
                stacklevel=2,
            )
        self._state = state

    def _unpacked(self, slots: Mapping[str, Any]) -> State:
        return saved.unpack(slots, self.param_groups, self.state, self._new_state, self._FULL_SIZE)

    def load_state_dict(self, state_dict: Mapping[str, Any]) -> None:
        self.set_state_dict(state_dict)

    def _schedule(self) -> LRScheduler | None:
        return self._learning_rate if isinstance(self._learning_rate, LRScheduler) else None

    def _settings(self, group: int = 0) -> dict[str, object]:
        options = self.param_groups[group]
        settings = {name: options[name] for name in self._defaults}
        if "weight_decay" in settings and settings["weight_decay"] is None:
            settings["weight_decay"] = self.regularization
        return settings | {"learning_rate": self._lr(options)}

    def _assign(self, group: int, name: str, value: object) -> None:
        """For groups that `_regroup` has made."""
        if name == "learning_rate":
            self.set_lr(1.0)
        elif name not in self._OWN:
            raise ValueError(f"{name} cannot be changed once {record_of(self).op} is built")
        self.param_groups[group][name] = value

    def _regroup(self, groups: Sequence[Members]) -> None:
        """After this, only the groups' own ``learning_rate`` and ``weight_decay`` apply."""
        if self._schedule() is None:
            self._learning_rate = 1.0
        self.regularization = None
        super()._regroup(groups)

    def _group_of(self, members: Members) -> Group:
        own = {"grouped": True, "learning_rate": 1.0}
        return self._defaults | own | dict(members.settings) | named(members.variables, 0)
