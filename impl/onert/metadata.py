"""A model's own training settings: the FlatBuffer ``CTR0`` in its metadata ``CIRCLE_TRAINING``.

No package has its schema. Its enums are numbered differently from the C API's.
"""

from collections.abc import Mapping
from typing import Any, NamedTuple

from flatbuffers import number_types as types
from flatbuffers.table import Table

from impl.onert.info import TrainInfo, changed

# The fields' positions in the table.
_OPTIMIZER = 1
_OPTIMIZER_OPTIONS = 3
_LOSS = 4
_EPOCHS = 7
_BATCH = 8
_REDUCTION = 9
_TRAINABLE = 10

#: Each enum's field, and what onert supports of it.
_CHOICES = {
    "opt": (_OPTIMIZER, {0: "sgd", 1: "adam"}),
    "loss": (_LOSS, {1: "categorical_crossentropy", 2: "mean_squared_error"}),
    "reduction_type": (_REDUCTION, {0: "sum_over_batch_size", 1: "sum"}),
}
#: With all of these given, a model needs no settings of its own.
ESSENTIAL = frozenset({"learning_rate", "batch_size", "num_of_trainable_ops", *_CHOICES})


class Settings(NamedTuple):
    info: TrainInfo
    epochs: int
    #: The positions of the operators that it trains, which need not be the last.
    trainable: frozenset[int]


def _offset(table: Table, field: int) -> int:
    return int(table.Offset(4 + 2 * field))


def _scalar(table: Table, field: int, kind: type) -> Any:
    return table.GetSlot(4 + 2 * field, 0, kind)


def _choice(table: Table, name: str) -> str:
    field, choices = _CHOICES[name]
    code = _scalar(table, field, types.Int8Flags)
    if code not in choices:
        what = "sparse cross-entropy" if (name, code) == ("loss", 0) else f"number {code}"
        raise ValueError(
            f"its {name} is {what}, which onert does not support; "
            f"set {name} to {' or '.join(choices.values())}"
        )
    return choices[code]


def read(content: bytes, changes: Mapping[str, object]) -> Settings:
    """``changes`` take the place of its settings, which then need not be usable."""
    if content[4:8] != b"CTR0":
        raise ValueError("it does not start with the identifier CTR0")
    root = Table(content, int.from_bytes(content[:4], "little"))
    own: dict[str, object] = {name: _choice(root, name) for name in _CHOICES if name not in changes}
    at = _offset(root, _OPTIMIZER_OPTIONS)
    if at:
        options = Table(content, root.Indirect(root.Pos + at))
        for field, name in enumerate(("learning_rate", "beta", "beta2", "epsilon")):
            value = _scalar(options, field, types.Float32Flags)
            # A field that was left out reads as 0.
            if value:
                own[name] = value
    at = _offset(root, _TRAINABLE)
    trainable = frozenset(root.GetVectorAsNumpy(types.Int32Flags, at).tolist() if at else ())
    own["batch_size"] = _scalar(root, _BATCH, types.Int32Flags)
    own.update(changes)
    if "learning_rate" not in own:
        raise ValueError("it has no learning rate; set learning_rate")
    epochs = max(_scalar(root, _EPOCHS, types.Int32Flags), 1)
    return Settings(changed(TrainInfo(), own), epochs, trainable)
