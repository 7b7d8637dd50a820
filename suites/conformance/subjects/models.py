"""``impl.onert``."""

import tempfile
import warnings
from pathlib import Path
from typing import Any

from impl import onert
from reference.case import Case
from reference.drivers import models
from suites.catalogue.record import Arrays


def train_info(fields: dict[str, Any]) -> onert.TrainInfo:
    return onert.TrainInfo(
        fields["learning_rate"],
        fields["batch_size"],
        onert.LossInfo(fields["loss"], fields["reduction_type"]),
        fields["opt"],
        onert.AdamOption(*fields.get("adam_opt", ())),
        fields["num_of_trainable_ops"],
    )


class Training(models.Training):
    def __init__(self, case: Case) -> None:
        super().__init__(case)
        with tempfile.TemporaryDirectory() as folder:
            (path := Path(folder) / "model.circle").write_bytes(models.model_file(case))
            if case.args.get("$impl") == "by changes and trainable_ops":
                changes, total = dict(self.info), len(case.args["model"])
                last = range(total - changes.pop("num_of_trainable_ops"), total)
                self.session = onert.TrainSession(path, trainable_ops=last, changes=changes)
            else:
                self.session = onert.TrainSession(path, self.info_given())

    def batch(self, x: Any, y: Any, train: bool) -> float:
        with warnings.catch_warnings(action="ignore", category=UserWarning):
            if not train:
                return self.session.evaluate(x, y)
            if self.case.args.get("$impl") == "fit on class numbers":
                (loss,) = self.session.fit(x, y.argmax(-1))
                return loss
            return self.session.train_step(x, y)

    def checkpoint(self) -> bytes:
        return self.session.checkpoint_bytes()

    def restore(self) -> None:
        """From the exported model, and the checkpoint."""
        with tempfile.TemporaryDirectory() as folder:
            model, checkpoint = Path(folder, "model.circle"), Path(folder, "checkpoint.ckpt")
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
