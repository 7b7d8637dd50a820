"""A training run that keeps a folder up to date: the model, a checkpoint, and the loss."""

import json
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np

from impl.arguments import integer, require
from impl.onert import TrainInfo, TrainSession
from impl.onert.info import OWNERS, changed, flattened
from reports.files import write_atomically
from suites.errors import UsageError
from suites.settings import require_known

FORMAT = 1
_INDEX, _CHECKPOINT, _LOSSES = "train.json", "checkpoint.ckpt", "loss.csv"
_MODELS = ("model.circle", "model.tflite")

_COUNT = "num_of_trainable_ops"
#: Each spelling that ``--set`` takes, and the setting's own name.
_SPELLINGS = {
    **{name: name for name in OWNERS},
    **{f"{owner}.{name}": name for name, owner in OWNERS.items() if owner},
    "num_trainble_ops": _COUNT,
}


def _changes(settings: Mapping[str, Any]) -> dict[str, Any]:
    """Checked, and by their own names."""
    require_known(settings, _SPELLINGS, "train")
    changes: dict[str, Any] = {}
    first: dict[str, str] = {}
    for spelling, given in settings.items():
        name = _SPELLINGS[spelling]
        value = flattened(changed(TrainInfo(), {name: given}))[name]
        other = first.setdefault(name, spelling)
        if changes.setdefault(name, value) != value:
            raise UsageError(
                f"{other} is {changes[name]} and {spelling} is {value}, but they are one field"
            )
    return changes


def _index(folder: Path) -> dict[str, Any]:
    """Its ``train.json``, or nothing if it has none."""
    try:
        content = json.loads((file := folder / _INDEX).read_bytes())
        version, content["files"] = content["format"], list(content["files"])
    except (FileNotFoundError, NotADirectoryError):
        return {}
    except (ValueError, KeyError, TypeError):
        raise UsageError(f"{file} is corrupt, or is not samestep's") from None
    if version != FORMAT:
        raise UsageError(f"{file} has format {version!r}, and this samestep reads {FORMAT}")
    return dict(content)


class Run:
    """Its settings are those given, or else the resumed run's, the model's own, or the defaults."""

    def __init__(
        self, model: Path, settings: Mapping[str, Any], shuffle: int | None, resume: Path | None
    ) -> None:
        self.model, self.shuffle, self.resume = model, shuffle, resume
        #: What the user should be told before it starts.
        self.notes: list[str] = []
        #: The steps and losses of the run that it resumes.
        self.history: list[tuple[int, float]] = []
        changes, positions = _changes(settings), None
        index = _index(resume.parent) if resume else {}
        if resume and index:
            changes, positions = self._inherit(resume.parent / _INDEX, index, changes)
        self.session = TrainSession(model, trainable_ops=positions, changes=changes)
        if not resume:
            return
        self.session.load_checkpoint(resume)
        if not index:
            self.notes.append(
                f"{resume} has no {_INDEX} beside it, so the settings are those "
                "of --set, the model and the defaults"
            )
        elif index.get("step") == self.session.iterations:
            self.history = _history(resume.parent / _LOSSES, self.session.iterations)
        if not self.history:
            self.notes.append(
                f"no {_LOSSES} beside {resume} ends at its step, so the losses start at step "
                f"{self.session.iterations + 1}"
            )

    def _inherit(
        self, file: Path, index: Mapping[str, Any], changes: Mapping[str, Any]
    ) -> tuple[dict[str, Any], list[int] | None]:
        """The changes to make, and the operators to train if no count gives them."""
        kept = {name: index.get(name) for name in OWNERS if name not in changes}
        if kept.get(_COUNT, 0) is None:
            del kept[_COUNT]
        seed = index.get("shuffle")
        try:
            changed(TrainInfo(), kept)
            valid = seed is None or 0 <= integer("shuffle", seed) < 2**32
            require(valid, "shuffle", seed, "a seed")
        except (ValueError, TypeError) as error:
            raise UsageError(f"{file} was changed: {error}") from None
        self.shuffle = seed if self.shuffle is None else self.shuffle
        self.notes.append(f"the settings are those of {file}")
        for name, value in {**changes, "shuffle": self.shuffle}.items():
            if value != (old := index.get(name, value)):
                self.notes.append(f"{name} is {value} as given, and was {old} in that run")
        merged = {**kept, **changes}
        return merged, None if _COUNT in merged else index.get("trainable_ops")


def _history(file: Path, step: int) -> list[tuple[int, float]]:
    """Its rows, if they end at ``step``."""
    try:
        cells = (
            [line.split(",") for line in file.read_text("utf-8").split()[1:]]
            if file.exists()
            else []
        )
        rows = [(int(number), float(loss)) for number, loss in cells]
    except ValueError:
        raise UsageError(f"{file} was changed, so this run cannot add to it") from None
    return rows if rows and rows[-1][0] == step else []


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
    def __init__(self, path: Path, run: Run, overwrite: bool) -> None:
        """Before any training, this makes sure that the run can be saved and harms nothing."""
        self._run, self._first = run, run.session.iterations + 1
        #: The step that this run last wrote.
        self.saved: int | None = None
        names = (f"model{run.session.suffix}", _CHECKPOINT, _LOSSES, "loss.png", _INDEX)
        self.files = [path / name for name in names]
        ours = _index(path).get("files", [])
        self._stale = [path / name for name in _MODELS if name in ours and name not in names]
        if run.model.resolve() in [file.resolve() for file in (self.files[0], *self._stale)]:
            raise UsageError(f"{run.model} would be overwritten: give another --out")
        for file in self.files:
            if file.exists() and file.name not in ours:
                raise UsageError(f"{file} is not samestep's, and would be overwritten")
        checkpoint = path / _CHECKPOINT
        if checkpoint.exists() and not (
            overwrite or (run.resume and run.resume.samefile(checkpoint))
        ):
            raise UsageError(
                f"{path} has a trained model: go on from it with --resume {checkpoint}, "
                "replace it with --overwrite, or give another --out"
            )
        write_atomically({(probe := path / f".{_INDEX}.probe"): b""})
        probe.unlink()

    def save(self, losses: list[float]) -> None:
        """If the weights are not finite, it raises FloatingPointError and writes nothing."""
        # Imported late, as matplotlib is slow to load and every command imports this module.
        from reports import plots

        session, rows = self._run.session, [*self._run.history, *enumerate(losses, self._first)]
        table = "step,loss\n" + "".join(f"{step},{loss:.9g}\n" for step, loss in rows)
        index = {
            "format": FORMAT,
            "step": session.iterations,
            "files": [file.name for file in self.files],
            **flattened(session.info),
            "trainable_ops": sorted(session.trainable_ops),
            "shuffle": self._run.shuffle,
        }
        contents = (
            session.model_bytes(),
            session.checkpoint_bytes(),
            table.encode(),
            plots.loss_per_step(*zip(*rows, strict=True)),
            json.dumps(index, indent=2).encode() + b"\n",
        )
        write_atomically(dict(zip(self.files, contents, strict=True)))
        self.saved = session.iterations
        for file in self._stale:
            file.unlink(missing_ok=True)
