"""``TrainSession``."""

import os
import warnings
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from copy import deepcopy
from functools import partial
from math import prod
from pathlib import Path

import numpy as np
from numpy.typing import ArrayLike

from impl.arguments import integer, non_negative, require
from impl.engine import Batch, Step, complete, plan
from impl.engine.heap import reuse_freed_memory
from impl.graph import layers
from impl.graph.autodiff import value_and_gradients
from impl.onert import checkpoint, data, gaps
from impl.onert.info import (
    NNFW_TRAIN_LOSS_MEAN_SQUARED_ERROR,
    NNFW_TRAIN_LOSS_REDUCTION_SUM,
    NNFW_TRAIN_OPTIMIZER_ADAM,
    TrainInfo,
    changed,
)
from impl.onert.order import Use
from impl.operands import FLOAT32, Array
from impl.rules import adam, descent
from impl.scalars import rounded

StrPath = str | os.PathLike[str]

#: The most samples that go through the model at once where no gradient is taken.
_CHUNK = 256


class TrainSession:
    """Trains a ``.circle`` or ``.tflite`` model in float32, taking onert's steps.

    With no ``info`` it uses the model's own training metadata, or else the defaults. Labels have
    the shape of the model's output, or are class numbers. ``trainable_ops`` names the operators to
    train by their positions, where a count from the end cannot. ``changes`` override single
    settings by name, such as ``loss`` or ``beta``, whether the rest come from ``info`` or from
    the model.
    """

    def __init__(
        self,
        model_path: StrPath,
        info: TrainInfo | None = None,
        *,
        trainable_ops: Iterable[int] | None = None,
        changes: Mapping[str, object] | None = None,
    ) -> None:
        # The schema's modules are slow to load, and only this needs them.
        from impl.onert.model import Model

        if not isinstance(info, TrainInfo | None):
            raise TypeError(f"info must be a TrainInfo, not {type(info).__name__}")
        changes = changes or {}
        self._info = changed(info or TrainInfo(), changes)
        model = self._model = Model(Path(model_path))
        total = len(model.operators)
        own = model.settings(changes) if info is None else None
        if own:
            self._info = own.info
        source, count = "trainable_ops", self._info.num_of_trainable_ops
        if trainable_ops is None and own and "num_of_trainable_ops" not in changes:
            source, trainable_ops = f"the trainable operators of {model_path}", own.trainable
        if trainable_ops is None:
            if count is None:
                raise ValueError("num_of_trainable_ops is None, so trainable_ops must be given")
            require(count <= total, "num_of_trainable_ops", count, f"at most the model's {total}")
            trainable_ops = range(0 if count < 0 else total - count, total)
        else:
            trainable_ops = sorted({integer(source, k) for k in trainable_ops})
            within = all(0 <= k < total for k in trainable_ops)
            require(within, source, trainable_ops, f"positions from 0 to {total - 1}")
            last = trainable_ops == list(range(total - len(trainable_ops), total))
            # Past the field's check, since a user may not set it to None.
            vars(self._info)["num_of_trainable_ops"] = len(trainable_ops) if last else None
        #: The positions of the operators that are trained.
        self.trainable_ops = frozenset(trainable_ops)
        self._gaps = list(gaps.found(model, self.trainable_ops, self._info))
        #: What `fit` takes by default: the model's own number, or 1.
        self.epochs = own.epochs if own else 1
        #: The steps taken so far.
        self.iterations = 0
        self._trained = [
            use for k in sorted(self.trainable_ops) for use in model.operators[k].trained
        ]
        #: Adam's m and v. Gradient descent has none.
        self._slots: list[dict[Use, Array]] = []
        if self._info.opt == NNFW_TRAIN_OPTIMIZER_ADAM:
            self._slots = [self._zeros(), self._zeros()]
        self._x_shape, self._y_shape = model.shape(model.input)[1:], model.shape(model.output)[1:]
        reuse_freed_memory()
        self._summed_loss: Callable[[Array, Array], Array] = layers.softmax_cross_entropy
        self._classifies = self._info.loss_info.loss != NNFW_TRAIN_LOSS_MEAN_SQUARED_ERROR
        #: How many terms each sample adds to the summed loss.
        self._terms = prod(self._y_shape[:-1]) if self._classifies else 1
        if not self._classifies:
            self._summed_loss = layers.squared_error
        elif model.ends_in_softmax:
            self._summed_loss = layers.cross_entropy

    def _zeros(self) -> dict[Use, Array]:
        return {use: np.zeros_like(self._model.constants[use]) for use in self._trained}

    @property
    def info(self) -> TrainInfo:
        """A copy of the settings. To change one, start another session from a checkpoint."""
        return deepcopy(self._info)

    @property
    def suffix(self) -> str:
        """``".circle"`` or ``".tflite"``: the model's format, which `export` keeps."""
        return self._model.suffix

    def weights(self) -> dict[str, Array]:
        """Copies of the kernels and biases, trained or not, by their tensors' names."""
        uses = [use for operator in self._model.operators for use in operator.trained]
        return {self._model.label(use): self._model.constants[use].copy() for use in uses}

    def _samples(self, x: ArrayLike) -> Array:
        return data.samples(x, self._x_shape, self._model.shape_advice)

    def _checked(self, x: ArrayLike, y: ArrayLike) -> tuple[Array, Array]:
        x = self._samples(x)
        y = data.labels(y, len(x), self._y_shape)
        data.require_finite(x, "x")
        data.require_finite(y, "y")
        if self._classifies:
            data.check_probabilities(y, self._y_shape)
        return x, y

    def _share(self, count: int) -> float:
        """The factor by which the reduction scales the summed loss of ``count`` samples."""
        summed = self._info.loss_info.reduction_type == NNFW_TRAIN_LOSS_REDUCTION_SUM
        return 1 if summed else 1 / (count * self._terms)

    def _rule(self) -> Step:
        info = self._info
        lr = rounded(FLOAT32, {"lr": info.learning_rate})
        if not self._slots:
            return descent.gradient_descent(**lr)
        options = info.adam_opt
        h = rounded(FLOAT32, dict(beta1=options.beta, beta2=options.beta2, epsilon=options.epsilon))
        powers = rounded(FLOAT32, adam.powers(h["beta1"], h["beta2"], self.iterations + 1))
        return adam.epsilon_hat_adam(**lr, **h, **powers)

    def train_step(self, x: ArrayLike, y: ArrayLike) -> float:
        """Take a step on one batch, which may be short, and give its loss from before the step."""
        x, y = self._checked(x, y)
        if len(x) > self._info.batch_size:
            raise ValueError(f"x has {len(x)} samples, but batch_size is {self._info.batch_size}")
        self._warn()
        return self._take_step(x, y)

    def _warn(self) -> None:
        if self._gaps:
            reasons, self._gaps = "; ".join(self._gaps), []
            message = f"onert cannot train {self._model.path} as impl does: {reasons}"
            warnings.warn(message, stacklevel=3)
        if not self._trained:
            warnings.warn(
                f"no weight is trained: num_of_trainable_ops is {self._info.num_of_trainable_ops}, "
                "but can be set to -1 to train all operators",
                stacklevel=3,
            )

    def _take_step(self, x: Array, y: Array) -> float:
        model = self._model
        x = x.astype(FLOAT32, copy=False)
        y = data.targets(y, self._y_shape)

        def loss(*weights: Array) -> Array:
            # Only what these reach is recorded, so frozen operators in front have no backward pass.
            traced = dict(zip(self._trained, weights, strict=True))
            return self._summed_loss(model.run(x, model.constants | traced), y)

        weights, share = [model.constants[use] for use in self._trained], self._share(len(x))
        total, gradients = value_and_gradients(loss, weights, share)
        tensors = [
            (w, np.zeros_like(w) if g is None else g, *(slots[use] for slots in self._slots))
            for use, w, g in zip(self._trained, weights, gradients, strict=True)
        ]
        run = plan([Batch(self._rule(), tensors, lambda _: ["a weight"] * (2 + len(self._slots)))])
        complete(run, partial(setattr, self, "iterations", self.iterations + 1))
        return float(np.float32(total * share))

    def _outputs(self, x: Array) -> Iterator[tuple[slice, Array]]:
        for start in range(0, len(x), _CHUNK):
            rows = slice(start, start + _CHUNK)
            with np.errstate(all="ignore"):
                output = self._model.run(x[rows].astype(FLOAT32), self._model.constants)
            yield rows, output

    def predict(self, x: ArrayLike) -> Array:
        """The model's output for any number of samples."""
        outputs = self._outputs(self._samples(x))
        return np.concatenate([output for _, output in outputs])

    def evaluate(self, x: ArrayLike, y: ArrayLike) -> float:
        """The loss of any number of samples, as if they were one batch. It changes nothing."""
        x, y = self._checked(x, y)
        with np.errstate(all="ignore"):
            parts = [
                self._summed_loss(p, data.targets(y[rows], self._y_shape))
                for rows, p in self._outputs(x)
            ]
            return float(np.float32(np.sum(parts, dtype=float) * self._share(len(x))))

    def fit(
        self,
        x: ArrayLike,
        y: ArrayLike,
        epochs: int | None = None,
        *,
        shuffle_seed: int | None = None,
        on_step: Callable[[float], object] | None = None,
    ) -> list[float]:
        """Train on batch after batch, and give each step's loss. All data is checked first.

        ``shuffle_seed`` gives a new order in each epoch; with none, the order is that of ``x``.
        ``on_step`` is called with each loss.
        """
        epochs = self.epochs if epochs is None else integer("epochs", epochs)
        non_negative(epochs=epochs)
        x, y = self._checked(x, y)
        size, losses = self._info.batch_size, []
        self._warn()
        for _ in range(epochs):
            order = np.arange(len(x))
            if shuffle_seed is not None:
                # By the step, so that a resumed run has the batches of an unbroken one.
                np.random.RandomState(
                    [integer("shuffle_seed", shuffle_seed), self.iterations]
                ).shuffle(order)
            for start in range(0, len(x), size):
                rows = order[start : start + size]
                losses.append(self._take_step(x[rows], y[rows]))
                if on_step:
                    on_step(losses[-1])
        return losses

    def _require_finite(self) -> None:
        """A step can overflow although its loss, which comes before it, is finite."""
        stores = (self._model.constants, *self._slots)
        for prefix, store in zip(("", "Adam's m of ", "Adam's v of "), stores, strict=False):
            for use in self._trained:
                if not np.isfinite(store[use]).all():
                    name = self._model.label(use)
                    raise FloatingPointError(
                        f"{prefix}{name!r} is not finite at step {self.iterations}"
                    )

    def model_bytes(self) -> bytes:
        """What `export` writes. A run that has diverged raises FloatingPointError."""
        # Imported late, as `Model` is.
        from impl.onert.export import exported

        self._require_finite()
        return exported(self._model)

    def export(self, path: StrPath) -> None:
        """Write the model with its weights as they are now, in its own format."""
        if Path(path).suffix in {".circle", ".tflite"} - {self.suffix}:
            raise ValueError(f"the model is {self.suffix}, so it cannot be exported as {path}")
        _write(Path(path), self.model_bytes())

    def _sections(self) -> list[list[Array]]:
        nothing = np.zeros(0, FLOAT32)
        stores = (self._model.constants, *self._slots)
        return [[store.get(use, nothing) for use in self._model.order] for store in stores]

    def checkpoint_bytes(self) -> bytes:
        """What `save_checkpoint` writes. A run that has diverged raises FloatingPointError."""
        self._require_finite()
        sections = [
            [x.astype(x.dtype.newbyteorder("<")).tobytes() for x in arrays]
            for arrays in self._sections()
        ]
        return checkpoint.Checkpoint(sections, self.iterations).packed()

    def save_checkpoint(self, path: StrPath) -> None:
        """Write the weights, Adam's slots and the step, as onert does."""
        _write(Path(path), self.checkpoint_bytes())

    def _trainable_in(self, slots: Sequence[bytes]) -> str | None:
        """The ``num_of_trainable_ops`` that gives these slots, as text. None if it is ours."""
        operators = self._model.operators
        uses = {use for use, slot in zip(self._model.order, slots, strict=False) if slot}
        if uses == set(self._trained):
            return None
        positions, total = {use.operator for use in uses}, len(operators)
        counts, reached = [], set()
        for count in range(total + 1):
            if count and operators[total - count].trained:
                reached.add(total - count)
            if reached == positions:
                counts.append(count)
        names = [str(count) for count in counts]
        if total in counts:
            names.append("-1")
        return " or ".join(names) or f"the operators {sorted(positions)}, which no count gives"

    def load_checkpoint(self, path: StrPath) -> None:
        """Resume from a checkpoint, onert's or ours. If it is refused, nothing changes."""
        ours = self._sections()
        try:
            saved = checkpoint.unpacked(Path(path).read_bytes())
        except ValueError as error:
            raise ValueError(f"{path} {error}") from None
        if len(saved.sections) != len(ours):
            raise ValueError(
                f"{path} was saved with {'SGD' if self._slots else 'Adam'}, "
                f"but opt is {self._info.opt.name}"
            )
        writes = []
        weights = {use for operator in self._model.operators for use in operator.trained}
        for k, (arrays, contents) in enumerate(zip(ours, saved.sections, strict=True)):
            if [x.nbytes for x in arrays] != [len(content) for content in contents]:
                needed = self._trainable_in(contents) if k else None
                if needed:
                    raise ValueError(
                        f"{path} was saved with another num_of_trainable_ops: it needs {needed}"
                    )
                raise ValueError(f"{path} is of another model: the sizes of its tensors differ")
            for use, array, content in zip(self._model.order, arrays, contents, strict=True):
                value = np.frombuffer(content, array.dtype.newbyteorder("<")).reshape(array.shape)
                if use not in weights and not np.array_equal(value, array, equal_nan=True):
                    raise ValueError(
                        f"{path} is of another model: it has other values in "
                        f"{self._model.label(use)!r}, which is never trained"
                    )
                writes.append(partial(np.copyto, array, value))
        complete(*writes, partial(setattr, self, "iterations", saved.step))


def _write(path: Path, content: bytes) -> None:
    """Atomically: whatever happens, the file is either the old one or the new one."""
    # Only saving needs it, and ``import impl`` is to stay light.
    from boltons.fileutils import atomic_save

    draft = path.with_name(f".{path.name}.{os.urandom(8).hex()}.tmp")
    try:
        with atomic_save(str(path), part_file=draft.name) as file:
            file.write(content)
    except OSError as error:
        raise type(error)(error.errno, error.strerror, str(path)) from None
    finally:
        # atomic_save leaves its draft if the disk fills while it flushes.
        draft.unlink(missing_ok=True)
