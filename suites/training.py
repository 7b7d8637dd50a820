"""A training run that keeps a folder up to date: the model, a checkpoint, and the loss."""

import json
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

import numpy as np

from impl.onert import TrainInfo, TrainSession
from reports import plots
from reports.files import write_atomically
from suites.errors import UsageError
from suites.settings import require_known

FORMAT = 1
_INDEX = "train.json"

_COUNTS = ("num_of_trainable_ops", "num_trainble_ops")
_PARTS = {"loss_info": ("loss", "reduction_type"), "adam_opt": ("beta", "beta2", "epsilon")}
#: For each setting, the part of a `TrainInfo` that has it, if it is not a field of the whole.
_OWNERS = {
    **dict.fromkeys(("learning_rate", "batch_size", "opt", *_COUNTS), ""),
    **{
        prefix + name: part
        for part, names in _PARTS.items()
        for name in names
        for prefix in ("", f"{part}.")
    },
}


def session_for(model: Path, settings: Mapping[str, Any]) -> TrainSession:
    """The settings change the model's own, or else the defaults."""
    require_known(settings, _OWNERS, "train")
    counts = {name: settings[name] for name in _COUNTS if name in settings}
    TrainInfo(**counts)
    own = TrainSession(model)
    info = own.info
    for name, value in settings.items():
        setattr(getattr(info, _OWNERS[name], info), name.rpartition(".")[2], value)
    session = TrainSession(model, info, trainable_ops=None if counts else own.trainable_ops)
    session.epochs = own.epochs
    return session


def load_array(path: Path) -> Any:
    """Mapped, so that a size in its header is never allocated."""
    with path.open("rb") as file:
        if file.read(6) != b"\x93NUMPY":
            raise UsageError(f"{path} is not a .npy file")
    try:
        return np.load(path, mmap_mode="r", allow_pickle=False)
    except Exception as error:
        raise UsageError(f"{path} is truncated, or is not an array of numbers: {error}") from None


class Folder:
    def __init__(self, path: Path, session: TrainSession, source: Path) -> None:
        """Before any training, this makes sure that the run can be saved and harms nothing."""
        self.session, self._first = session, session.step + 1
        names = (f"model{session.suffix}", "checkpoint.ckpt", "loss.csv", "loss.png", _INDEX)
        self.files = [path / name for name in names]
        if self.files[0].resolve() == source.resolve():
            raise UsageError(f"{source} would be overwritten: give another --out")
        ours = self._listed(path / _INDEX)
        for file in self.files:
            if file.exists() and file.name not in ours:
                raise UsageError(f"{file} is not samestep's, and would be overwritten")
        write_atomically({(probe := path / f".{_INDEX}.probe"): b""})
        probe.unlink()
        self._earlier = self._rows_before(self.files[2]) if session.step else []

    @staticmethod
    def _listed(index: Path) -> list[str]:
        try:
            content = json.loads(index.read_bytes())
            version, names = content["format"], list(content["files"])
        except (OSError, ValueError, KeyError, TypeError):
            return []
        if version != FORMAT:
            raise UsageError(f"{index} has format {version!r}, and this samestep reads {FORMAT}")
        return names

    def _rows_before(self, file: Path) -> list[tuple[int, float]]:
        """The losses of the run that this one resumes."""
        try:
            rows = (
                [line.split(",") for line in file.read_text().split()[1:]] if file.exists() else []
            )
            return [(int(step), float(loss)) for step, loss in rows if int(step) < self._first]
        except ValueError:
            raise UsageError(f"{file} was changed, so this run cannot add to it") from None

    def save(self, losses: list[float]) -> None:
        rows = [*self._earlier, *enumerate(losses, self._first)]
        table = "step,loss\n" + "".join(f"{step},{loss:.9g}\n" for step, loss in rows)
        index = {"format": FORMAT, "step": self.session.step, "files": [f.name for f in self.files]}
        contents = (
            self.session.model_bytes(),
            self.session.checkpoint_bytes(),
            table.encode(),
            plots.loss_per_step(*zip(*rows, strict=True)),
            json.dumps(index | dict(_fields(self.session.info)), indent=2).encode() + b"\n",
        )
        write_atomically(dict(zip(self.files, contents, strict=True)))


def _fields(info: TrainInfo) -> Iterator[tuple[str, Any]]:
    for name, owner in _OWNERS.items():
        if "." not in name and name != _COUNTS[1]:
            value = getattr(getattr(info, owner, info), name)
            yield name, value.name.lower() if hasattr(value, "name") else value
