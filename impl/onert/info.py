"""``nnfw_train_info``. Each field is checked whenever it is set. Enums have the C API's numbers."""

from array import array
from collections.abc import Callable, Mapping
from copy import deepcopy
from dataclasses import dataclass
from enum import IntEnum
from math import isfinite
from typing import Any, ClassVar

from impl.arguments import integer, number, require


class NNFW_TRAIN_OPTIMIZER(IntEnum):
    SGD = 1
    ADAM = 2


class NNFW_TRAIN_LOSS(IntEnum):
    MEAN_SQUARED_ERROR = 1
    CATEGORICAL_CROSSENTROPY = 2


class NNFW_TRAIN_LOSS_REDUCTION(IntEnum):
    SUM_OVER_BATCH_SIZE = 1
    SUM = 2


class NNFW_TRAIN_NUM_OF_TRAINABLE_OPS_SPECIAL_VALUES(IntEnum):
    ALL = -1
    NONE = 0


NNFW_TRAIN_OPTIMIZER_SGD, NNFW_TRAIN_OPTIMIZER_ADAM = NNFW_TRAIN_OPTIMIZER
NNFW_TRAIN_LOSS_MEAN_SQUARED_ERROR, NNFW_TRAIN_LOSS_CATEGORICAL_CROSSENTROPY = NNFW_TRAIN_LOSS
NNFW_TRAIN_LOSS_REDUCTION_SUM_OVER_BATCH_SIZE, NNFW_TRAIN_LOSS_REDUCTION_SUM = (
    NNFW_TRAIN_LOSS_REDUCTION
)
NNFW_TRAIN_TRAINABLE_ALL, NNFW_TRAIN_TRAINABLE_NONE = NNFW_TRAIN_NUM_OF_TRAINABLE_OPS_SPECIAL_VALUES

_Check = Callable[[str, object], object]


def _member(kind: type[IntEnum]) -> _Check:
    def check(name: str, value: Any) -> IntEnum:
        names = {member.name.lower(): member for member in kind}
        if isinstance(value, str) and value.lower() in names:
            return names[value.lower()]
        known = type(value) in (int, kind) and value in names.values()
        require(known, name, value, " or ".join(map(repr, names)))
        return kind(value)

    return check


def _real(holds: Callable[[float], bool], expected: str) -> _Check:
    def check(name: str, value: object) -> float:
        x = number(name, value)
        require(isfinite(x) and holds(x), name, value, expected)
        (single,) = array("f", [x])
        require(isfinite(single) and holds(single), name, value, f"{expected} in float32")
        return x

    return check


def _whole(least: int) -> _Check:
    def check(name: str, value: object) -> int:
        count = integer(name, value)
        require(count >= least, name, value, f"at least {least}")
        return int(count)

    return check


def _instance(kind: type) -> _Check:
    def check(name: str, value: object) -> object:
        if not isinstance(value, kind):
            raise TypeError(f"{name} must be a {kind.__name__}, not {type(value).__name__}")
        return value

    return check


class _Checked:
    _CHECKS: ClassVar[dict[str, _Check]]

    def __setattr__(self, name: str, value: object) -> None:
        if name not in self._CHECKS:
            raise AttributeError(f"{type(self).__name__} has no field {name!r}")
        super().__setattr__(name, self._CHECKS[name](name, value))


_BETA = _real(lambda x: 0 <= x < 1, "at least 0 and less than 1")
_POSITIVE = _real(lambda x: x > 0, "finite and greater than 0")


@dataclass
class LossInfo(_Checked):
    loss: Any = NNFW_TRAIN_LOSS_CATEGORICAL_CROSSENTROPY
    reduction_type: Any = NNFW_TRAIN_LOSS_REDUCTION_SUM_OVER_BATCH_SIZE

    _CHECKS: ClassVar = {
        "loss": _member(NNFW_TRAIN_LOSS),
        "reduction_type": _member(NNFW_TRAIN_LOSS_REDUCTION),
    }


@dataclass
class AdamOption(_Checked):
    beta: float = 0.9
    beta2: float = 0.999
    epsilon: float = 1e-7

    _CHECKS: ClassVar = {"beta": _BETA, "beta2": _BETA, "epsilon": _POSITIVE}


@dataclass(init=False)
class TrainInfo(_Checked):
    """``num_of_trainable_ops`` counts operators from the model's end: −1 is all, and 0 is none.

    ``num_trainble_ops`` is onert-micro's spelling of the same field. That runtime takes its 0 to
    mean all, and here it means none, as in onert. In a session's ``info`` it is None if the
    trained operators are not the last ones, so that no count gives them.
    """

    learning_rate: float
    batch_size: int
    loss_info: LossInfo
    opt: Any
    adam_opt: AdamOption
    num_of_trainable_ops: int | None

    _CHECKS: ClassVar = {
        "learning_rate": _POSITIVE,
        "batch_size": _whole(1),
        "loss_info": _instance(LossInfo),
        "opt": _member(NNFW_TRAIN_OPTIMIZER),
        "adam_opt": _instance(AdamOption),
        "num_of_trainable_ops": _whole(-1),
        "num_trainble_ops": _whole(-1),
    }

    def __init__(
        self,
        learning_rate: float = 0.001,
        batch_size: int = 1,
        loss_info: LossInfo | None = None,
        opt: NNFW_TRAIN_OPTIMIZER | str = NNFW_TRAIN_OPTIMIZER_ADAM,
        adam_opt: AdamOption | None = None,
        num_of_trainable_ops: int | None = None,
        num_trainble_ops: int | None = None,
    ) -> None:
        counts = [x for x in (num_of_trainable_ops, num_trainble_ops) if x is not None] or [0]
        if counts[0] != counts[-1]:
            raise ValueError(
                f"num_of_trainable_ops is {counts[0]} and num_trainble_ops is {counts[1]}, "
                "but they are two names for the same setting"
            )
        self.learning_rate, self.batch_size, self.opt = learning_rate, batch_size, opt
        self.loss_info = LossInfo() if loss_info is None else loss_info
        self.adam_opt = AdamOption() if adam_opt is None else adam_opt
        self.num_of_trainable_ops = counts[0]

    @property
    def num_trainble_ops(self) -> int | None:
        return self.num_of_trainable_ops

    @num_trainble_ops.setter
    def num_trainble_ops(self, count: int) -> None:
        self.num_of_trainable_ops = count


#: Each setting by its own name, and the part of a `TrainInfo` that has it, if any.
OWNERS = {
    **dict.fromkeys(("learning_rate", "batch_size", "opt", "num_of_trainable_ops"), ""),
    **dict.fromkeys(("loss", "reduction_type"), "loss_info"),
    **dict.fromkeys(("beta", "beta2", "epsilon"), "adam_opt"),
}


def flattened(info: TrainInfo) -> dict[str, Any]:
    """The settings by the names of `OWNERS`, with each enum as its name."""
    values = {name: getattr(getattr(info, owner, info), name) for name, owner in OWNERS.items()}
    return {k: x.name.lower() if isinstance(x, IntEnum) else x for k, x in values.items()}


def changed(info: TrainInfo, changes: Mapping[str, object]) -> TrainInfo:
    """A copy, with new values for some names of `OWNERS`."""
    info = deepcopy(info)
    for name, value in changes.items():
        require(name in OWNERS, "a setting", name, f"one of {', '.join(OWNERS)}")
        setattr(getattr(info, OWNERS[name], info), name, value)
    return info
