"""The stepper for training a model with ``impl.onert``."""

import tempfile
import warnings
from collections.abc import Callable
from pathlib import Path
from typing import Any

from impl import onert
from reference.case import Case
from reference.drivers import models
from suites.catalogue.record import Arrays


def train_info(fields: dict[str, Any]) -> onert.TrainInfo:
    given = dict(fields)
    given["loss_info"] = onert.LossInfo(given.pop("loss"), given.pop("reduction_type"))
    given["adam_opt"] = onert.AdamOption(*given.get("adam_opt", ()))
    return onert.TrainInfo(**given)


#: By form, the labels that ``fit`` is given for the one-hot ones.
_LABELS: dict[str, Callable[[Any], Any]] = {
    "fit on class numbers": lambda y: y.argmax(-1),
    "fit on class numbers with an axis": lambda y: y.argmax(-1, keepdims=True),
    "fit on a class number for each sample": lambda y: y.argmax(-1).reshape(-1),
    "fit on one value for each sample": lambda y: y.reshape(-1),
}


class Training(models.Training):
    def __init__(self, case: Case) -> None:
        super().__init__(case)
        with tempfile.TemporaryDirectory() as folder:
            path = Path(folder, models.model_name(case))
            path.write_bytes(models.model_file(case))
            if case.args.get("$impl") == "by changes and trainable_ops":
                changes, total = dict(self.info), len(case.args["model"])
                last = range(total - changes.pop("num_of_trainable_ops"), total)
                self.session = onert.TrainSession(path, trainable_ops=last, changes=changes)
                # Its info must start the same session.
                self.session = onert.TrainSession(path, self.session.info)
            elif case.args.get("$impl") == "by changes":
                changes = {name: x for name, x in self.info.items() if name != "adam_opt"}
                self.session = onert.TrainSession(path, changes=changes)
            elif case.args.get("$impl") == "in onert-micro's spelling":
                info = train_info(self.info)
                trains_all = info.num_trainble_ops
                none, every = onert.NNFW_TRAIN_TRAINABLE_NONE, onert.NNFW_TRAIN_TRAINABLE_ALL
                info.num_trainble_ops = every if trains_all else none
                self.session = onert.TrainSession(path, info)
            else:
                self.session = onert.TrainSession(path, self.info_given())

    def batch(self, x: Any, y: Any, train: bool) -> float:
        with warnings.catch_warnings(action="ignore", category=UserWarning):
            if not train:
                return self.session.evaluate(x, y)
            if labels := _LABELS.get(self.case.args.get("$impl", "")):
                losses: list[float] = []
                self.session.fit(x, labels(y), on_step=losses.append)
                (loss,) = losses
                return loss
            return self.session.train_step(x, y)

    def checkpoint(self) -> bytes:
        return self.session.checkpoint_bytes()

    def load_checkpoint(self, content: bytes) -> None:
        with tempfile.TemporaryDirectory() as folder:
            (path := Path(folder, "checkpoint.ckpt")).write_bytes(content)
            self.session.load_checkpoint(path)

    def exported(self) -> bytes:
        return self.session.model_bytes()

    def restore(self) -> None:
        """From the exported model, and the checkpoint."""
        with tempfile.TemporaryDirectory() as folder:
            model = Path(folder, models.model_name(self.case))
            checkpoint = Path(folder, "checkpoint.ckpt")
            self.session.export(model)
            self.session.save_checkpoint(checkpoint)
            self.session = onert.TrainSession(model, self.info_given())
            exported = self.session.weights()
            self.session.load_checkpoint(checkpoint)
        # The weights are to come from the export, and only the rest from the checkpoint.
        self.load(exported, self.steps)

    def info_given(self) -> onert.TrainInfo | None:
        return None if "metadata" in self.case.args else train_info(self.info)

    def weights(self) -> dict[str, Any]:
        return self.session.weights()

    def load(self, state: Arrays, step: int) -> None:
        """Adam's slots are not in the trace. They stay as this side's own steps have left them."""
        model = self.session._model
        for use, array in model.constants.items():
            array[...] = state.get(model.label(use), array)
        self.steps = step
