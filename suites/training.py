"""A training run that keeps a folder up to date: the model, a checkpoint, and the loss."""

import hashlib
import json
import shutil
import tempfile
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from impl.arguments import integer, require
from impl.onert import TrainInfo, TrainSession
from impl.onert.info import OWNERS, changed, flattened
from impl.operands import Array
from reports import files
from suites.errors import UsageError
from suites.settings import require_known

FORMAT = 2
_INDEX, _CHECKPOINT, _LOSSES = "train.json", "checkpoint.ckpt", "loss.csv"
_MODELS = ("model.circle", "model.tflite")
#: Held for as long as a run trains into the folder.
_TRAINING = ".samestep-train.lock"

_COUNT = "num_of_trainable_ops"
#: Each spelling that ``--set`` takes, and the setting's own name.
_SPELLINGS = {
    **{name: name for name in OWNERS},
    **{f"{owner}.{name}": name for name, owner in OWNERS.items() if owner},
    "num_trainble_ops": _COUNT,
}


def _changes(settings: Mapping[str, object]) -> dict[str, object]:
    """The settings, checked, and under their canonical names."""
    require_known(settings, _SPELLINGS, "train")
    changes: dict[str, object] = {}
    first: dict[str, str] = {}
    for spelling, given in settings.items():
        name = _SPELLINGS[spelling]
        value = flattened(changed(TrainInfo(), {name: given}))[name]
        other = first.setdefault(name, spelling)
        if changes.setdefault(name, value) != value:
            raise UsageError(
                f"{other} is {changes[name]} and {spelling} is {value}, "
                "but they are two names for the same setting"
            )
    return changes


@dataclass(frozen=True)
class _Index:
    """A folder's ``train.json``."""

    step: int | None
    files: list[str]
    #: As `Training.models`.
    models: list[str]
    shuffle: int | None
    trainable_ops: list[int] | None
    #: What ``--set`` and ``--shuffle`` can change. They are checked only if a run takes them over.
    settings: dict[str, object]


def _read_index(folder: Path) -> _Index | None:
    file = folder / _INDEX
    try:
        content = json.loads(file.read_bytes())
        version, names = content["format"], list(content["files"])
        if version in range(1, FORMAT + 1):
            return _Index(
                step=content.get("step"),
                files=names,
                # Format 1 did not say which model it was of.
                models=[] if version == 1 else list(content["models"]),
                shuffle=content.get("shuffle"),
                trainable_ops=content.get("trainable_ops"),
                settings={name: content[name] for name in (*OWNERS, "shuffle") if name in content},
            )
    except (FileNotFoundError, NotADirectoryError):
        return None
    except (ValueError, KeyError, TypeError):
        raise UsageError(f"{file} is corrupt, or is not samestep's") from None
    raise UsageError(f"{file} has format {version!r}, but this samestep reads only 1 to {FORMAT}")


def _digest(file: Path) -> str:
    with file.open("rb") as stream:
        return hashlib.file_digest(stream, "sha256").hexdigest()


def _weights_by_operator(model: Path) -> list[list[str]]:
    """The names of each operator's trainable weights."""
    # The schema's modules are slow to load, and every command imports this module.
    from impl.onert.model import Model

    loaded = Model(model)
    return [[loaded.label(use) for use in operator.trained] for operator in loaded.operators]


class Training:
    """Its settings are those given, or else the resumed run's, the model's own, or the defaults."""

    def __init__(
        self, model: Path, settings: Mapping[str, object], shuffle: int | None, resume: Path | None
    ) -> None:
        self.model, self.shuffle, self.resume = model, shuffle, resume
        #: What the user should be told before it starts.
        self.notes: list[str] = []
        #: The steps and losses of the run that it resumes.
        self.history: list[tuple[int, float]] = []
        #: The digests of the model files from which this run, and those that it resumes, began.
        self.models = [_digest(model)]
        self.resumed_digest: str | None = None
        if resume:
            with files.held(resume.parent):
                self._resume(resume, _changes(settings))
        else:
            self._start(_changes(settings), None)

    def _start(self, changes: Mapping[str, object], positions: list[int] | None) -> None:
        self.session = TrainSession(self.model, trainable_ops=positions, changes=changes)
        self._initial = self.session.weights()
        weights = _weights_by_operator(self.model)
        self._trained = {name for k in self.session.trainable_ops for name in weights[k]}
        if self._trained:
            return
        if not any(weights):
            raise UsageError(f"{self.model} has no operator with weights that train")
        count = self.session.info.num_of_trainable_ops
        now = f"{_COUNT} is {count}"
        if count is None:
            now = f"the trainable operators are {sorted(self.session.trainable_ops)}"
        least = len(weights) - max(k for k, names in enumerate(weights) if names)
        raise UsageError(
            f"no weight would be trained, as {now}. Give --set {_COUNT}=-1 to train all, "
            f"or {least} for the last operator that has weights"
        )

    def _resume(self, checkpoint: Path, changes: dict[str, object]) -> None:
        folder, positions = checkpoint.parent, None
        index = _read_index(folder)
        if index:
            changes, positions = self._inherit(folder / _INDEX, index, changes)
        self._start(changes, positions)
        self.session.load_checkpoint(checkpoint)
        self.resumed_digest = _digest(checkpoint)
        if not index:
            self.notes.append(
                f"{checkpoint} has no {_INDEX} beside it, so the settings are those of --set, the "
                "model and the defaults, and samestep cannot check which model it belongs to"
            )
            if replaced := self._frozen_but_replaced():
                self.notes.append(f"{checkpoint} also replaces {replaced[0]!r}, which is frozen")
        elif not self._is_model_of(checkpoint, index):
            raise UsageError(
                f"{checkpoint} is of another model than {self.model}: give the model file that "
                "its run started from"
            )
        else:
            self.models = list(dict.fromkeys([*index.models, *self.models]))
            if index.step == self.session.iterations:
                self.history = _history(folder / _LOSSES, self.session.iterations)
        if not self.history:
            self.notes.append(
                f"no {_LOSSES} beside {checkpoint} ends at its step, so the losses start at step "
                f"{self.session.iterations + 1}"
            )

    def _changed(self) -> list[str]:
        """The weights that are not those of the model's file."""
        now = self.session.weights()
        return [name for name, x in self._initial.items() if x.tobytes() != now[name].tobytes()]

    def _frozen_but_replaced(self) -> list[str]:
        return [name for name in self._changed() if name not in self._trained]

    @property
    def has_trained(self) -> bool:
        return bool(self.resume or self._changed())

    def _is_model_of(self, checkpoint: Path, index: _Index) -> bool:
        """Whether the model is one that the folder's run began from, or the one that it wrote."""
        written = [checkpoint.with_name(name) for name in _MODELS if name in index.files]
        written = [file for file in written if file.is_file()]
        if self.models[0] in [*index.models, *map(_digest, written)]:
            return True
        if index.models or self._frozen_but_replaced():
            return False
        # With no digest on record, the checkpoint must turn this model into the one beside it.
        if not written or index.step != self.session.iterations:
            return True
        return _compute_alike(self.session, written[0])

    def _inherit(
        self, file: Path, index: _Index, changes: Mapping[str, object]
    ) -> tuple[dict[str, object], list[int] | None]:
        """The changes to make, and the operators to train if no count gives them."""
        kept = {name: index.settings.get(name) for name in OWNERS if name not in changes}
        if kept.get(_COUNT, 0) is None:
            del kept[_COUNT]
        seed = index.shuffle
        try:
            changed(TrainInfo(), kept)
            valid = seed is None or 0 <= integer("shuffle", seed) < 2**32
            require(valid, "shuffle", seed, "a seed")
        except (ValueError, TypeError) as error:
            raise UsageError(f"{file} was changed: {error}") from None
        self.shuffle = seed if self.shuffle is None else self.shuffle
        self.notes.append(f"the settings are those of {file}")
        for name, value in {**changes, "shuffle": self.shuffle}.items():
            old = index.settings.get(name, value)
            if value != old:
                self.notes.append(f"{name} is {value} as given, and was {old} in that run")
        merged = {**kept, **changes}
        return merged, None if _COUNT in merged else index.trainable_ops


def _compute_alike(session: TrainSession, model: Path) -> bool:
    from impl.onert.model import Model

    loaded = Model(model)
    x = np.random.RandomState(0).randn(8, *loaded.shape(loaded.input)[1:])
    try:
        ours = session.predict(x)
    except ValueError:
        return False
    return np.array_equal(ours, TrainSession(model, TrainInfo()).predict(x), equal_nan=True)


def _history(file: Path, step: int) -> list[tuple[int, float]]:
    """The rows of a ``loss.csv``, if they end at ``step``."""
    if not file.exists():
        return []
    try:
        cells = [line.split(",") for line in file.read_text("utf-8").split()[1:]]
        rows = [(int(number), float(loss)) for number, loss in cells]
    except ValueError:
        raise UsageError(
            f"{file} is not a table of steps and losses, so this run cannot append to it"
        ) from None
    return rows if rows and rows[-1][0] == step else []


def load_array(path: Path) -> Array:
    """A private copy, mapped: the array need not fit in memory, and its file may change."""
    with path.open("rb") as file:
        if file.read(6) != b"\x93NUMPY":
            raise UsageError(f"{path} is not a .npy file")
    with tempfile.NamedTemporaryFile(suffix=".npy") as copy:
        before = path.stat()
        try:
            shutil.copyfile(path, copy.name)
        except OSError as error:
            raise UsageError(
                f"cannot copy {path} to {tempfile.gettempdir()}: {error.strerror or error}. "
                "Set TMPDIR to use another temporary folder"
            ) from None
        after = path.stat()
        if (before.st_size, before.st_mtime_ns) != (after.st_size, after.st_mtime_ns):
            raise UsageError(f"{path} changed while it was being read")
        try:
            array: Array = np.load(copy.name, mmap_mode="r", allow_pickle=False)
        except Exception as error:
            raise UsageError(
                f"{path} is truncated, or is not an array of numbers: {error}"
            ) from None
    return array


class Folder:
    def __init__(self, path: Path, run: Training, overwrite: bool) -> None:
        self._path, self._run, self._overwrite = path, run, overwrite
        self._first = run.session.iterations + 1
        #: The step that this run last wrote.
        self.saved: int | None = None
        self.names = (f"model{run.session.suffix}", _CHECKPOINT, _LOSSES, "loss.png", _INDEX)
        self._stale: list[str] = []

    @contextmanager
    def claimed(self) -> Iterator[None]:
        """Keeps other runs out, and makes sure that this one can be saved and harms nothing."""
        is_new = not self._path.exists()
        self._path.mkdir(parents=True, exist_ok=True)
        try:
            with ExitStack() as stack:
                try:
                    stack.enter_context(files.lock(self._path / _TRAINING, wait=False))
                except TimeoutError:
                    raise UsageError(
                        f"another run is training into {self._path}: give another --out"
                    ) from None
                with files.held(self._path):
                    self._require_harmless()
                yield
        except UsageError:
            if is_new:
                with suppress(OSError):
                    self._path.rmdir()
            raise

    def _require_harmless(self) -> None:
        path, run = self._path, self._run
        index = _read_index(path)
        ours = index.files if index else []
        self._stale = [name for name in _MODELS if name in ours and name not in self.names]
        models = [path / name for name in (self.names[0], *self._stale)]
        if run.model.resolve() in [file.resolve() for file in models]:
            raise UsageError(f"{run.model} would be overwritten: give another --out")
        for name in self.names:
            if (path / name).exists() and name not in ours:
                raise UsageError(f"{path / name} is not samestep's, and would be overwritten")
        checkpoint = path / _CHECKPOINT
        if self._overwrite or not any(file.exists() for file in (checkpoint, *models)):
            return
        if not (run.resume and checkpoint.exists() and run.resume.samefile(checkpoint)):
            raise UsageError(
                f"{path} has a trained model: continue from it with --resume {checkpoint}, "
                "replace it with --overwrite, or give another --out"
            )
        if _digest(checkpoint) != run.resumed_digest:
            raise UsageError(f"another run has just replaced {checkpoint}: start this run again")

    def save(self, losses: list[float]) -> None:
        """If the weights are not finite, it raises FloatingPointError and writes nothing."""
        # Imported late, as matplotlib is slow to load and every command imports this module.
        from reports import plots

        session, rows = self._run.session, [*self._run.history, *enumerate(losses, self._first)]
        table = "step,loss\n" + "".join(f"{step},{loss:.9g}\n" for step, loss in rows)
        index = {
            "format": FORMAT,
            "step": session.iterations,
            "files": self.names,
            "models": self._run.models,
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
        with files.held(self._path):
            new = dict(zip(self.names, contents, strict=True))
            files.replace_together(self._path, new | dict.fromkeys(self._stale))
            self.saved, self._stale = session.iterations, []
