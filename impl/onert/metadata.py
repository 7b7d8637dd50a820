"""A model's own training settings: the FlatBuffer ``CTR0`` in its metadata ``CIRCLE_TRAINING``.

No package has its schema. Its enums are numbered otherwise than the C API's.
"""

from typing import Any, NamedTuple

from flatbuffers import number_types as types
from flatbuffers.table import Table

from impl.onert.info import AdamOption, LossInfo, TrainInfo

_OPTIMIZER, _OPTIMIZER_OPTIONS, _LOSS, _EPOCHS, _BATCH, _REDUCTION, _TRAINABLE = (
    1,
    3,
    4,
    7,
    8,
    9,
    10,
)


class Settings(NamedTuple):
    info: TrainInfo
    epochs: int
    #: The positions of the operators that are trained, which need not be the last.
    trainable: frozenset[int]


def _offset(table: Any, field: int) -> int:
    return int(table.Offset(4 + 2 * field))


def _scalar(table: Any, field: int, kind: Any) -> Any:
    return table.GetSlot(4 + 2 * field, 0, kind)


def _choice(table: Any, field: int, name: str, choices: dict[int, str]) -> str:
    if (code := _scalar(table, field, types.Int8Flags)) not in choices:
        raise ValueError(f"its {name} is number {code}, which onert does not support")
    return choices[code]


def read(content: bytes) -> Settings:
    if content[4:8] != b"CTR0":
        raise ValueError("it does not begin as one")
    root = Table(content, int.from_bytes(content[:4], "little"))
    if not (at := _offset(root, _OPTIMIZER_OPTIONS)):
        raise ValueError("it has no learning rate")
    options = Table(content, root.Indirect(root.Pos + at))
    rate, *adam = (_scalar(options, field, types.Float32Flags) for field in range(4))
    at = _offset(root, _TRAINABLE)
    trainable = frozenset(root.GetVectorAsNumpy(types.Int32Flags, at).tolist() if at else ())
    losses = {1: "categorical_crossentropy", 2: "mean_squared_error"}
    info = TrainInfo(
        rate,
        _scalar(root, _BATCH, types.Int32Flags),
        LossInfo(
            _choice(root, _LOSS, "loss", losses),
            _choice(root, _REDUCTION, "reduction", {0: "sum_over_batch_size", 1: "sum"}),
        ),
        _choice(root, _OPTIMIZER, "optimizer", {0: "sgd", 1: "adam"}),
        # A field that was left out reads as 0.
        AdamOption(**{k: x for k, x in zip(("beta", "beta2", "epsilon"), adam, strict=True) if x}),
        len(trainable),
    )
    return Settings(info, max(_scalar(root, _EPOCHS, types.Int32Flags), 1), trainable)
