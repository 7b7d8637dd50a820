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
            info = None if "metadata" in case.args else train_info(self.info)
            self.session = onert.TrainSession(path, info)

    def batch(self, x: Any, y: Any, train: bool) -> float:
        with warnings.catch_warnings(action="ignore", category=UserWarning):
            return (self.session.train_step if train else self.session.evaluate)(x, y)

    def weights(self) -> dict[str, Any]:
        return self.session.weights()

    def load(self, state: Arrays, step: int) -> None:
        """Adam's slots are not in the trace. They stay as this side's own steps have left them."""
        model = self.session._model
        for use, array in model.constants.items():
            array[...] = state.get(model.label(use), array)
        self.steps = step
