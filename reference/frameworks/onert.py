"""onert, through its C API's binding."""

from __future__ import annotations

import os
import tempfile
from contextlib import contextmanager
from importlib.metadata import version
from pathlib import Path
from typing import Any, Iterator

import numpy as np
from circle_schema.v0_10.circle.Model import ModelT
from onert.native import libnnfw_api_pybind as nnfw

from reference.case import Case
from reference.drivers.models import Training, contender, model_file, model_name, weight_names

VERSION = version("onert")


def configure(threads: int) -> None:
    os.environ["NUM_THREADS"] = str(threads)


def inventory() -> list[str]:
    return []


def _member(enum: Any, value: str | int) -> Any:
    return getattr(enum, value.upper()) if isinstance(value, str) else enum(value)


@contextmanager
def _in_a_new_folder() -> Iterator[None]:
    """The binding garbles a path of more than 15 bytes."""
    home = Path.cwd()
    with tempfile.TemporaryDirectory() as folder:
        os.chdir(folder)
        try:
            yield
        finally:
            os.chdir(home)


@contextmanager
def _refusing() -> Iterator[None]:
    """The binding has one class for every error, with no message."""
    try:
        yield
    except nnfw.exception.OnertError as error:
        raise ValueError(str(error)) from None


class Session:
    """It keeps the buffers, to which onert holds only pointers."""

    def __init__(self, path: str, info: dict[str, Any] | None) -> None:
        self.session = nnfw.experimental.nnfw_session(path, "train")
        if info:
            settings = nnfw.traininfo()
            for name in info.keys() & {"learning_rate", "batch_size", "num_of_trainable_ops"}:
                setattr(settings, name, info[name])
            settings.opt = _member(nnfw.optimizer, info["opt"])
            settings.loss_info.loss = _member(nnfw.loss, info["loss"])
            settings.loss_info.reduction_type = _member(nnfw.loss_reduction, info["reduction_type"])
            self.session.train_set_traininfo(settings)
        self.session.train_prepare()

    def batch(self, x: Any, y: Any, train: bool = True) -> float:
        self.buffers = [np.ascontiguousarray(array, np.float32) for array in (x, y, y * 0)]
        self.session.train_set_input(0, self.buffers[0])
        self.session.train_set_expected(0, self.buffers[1])
        self.session.train_set_output(0, self.buffers[2])
        self.session.train(train)
        return float(self.session.train_get_loss(0))

    def written(self, what: str) -> bytes:
        """A ``circle`` or a ``checkpoint``."""
        with _in_a_new_folder():
            getattr(self.session, f"train_export_{what}")("out")
            return Path("out").read_bytes()

    def weights(self) -> dict[str, Any]:
        model = ModelT.InitFromPackedBuf(self.written("circle"))
        stored = ((x, model.buffers[x.buffer].data) for x in model.subgraphs[0].tensors)
        return {
            tensor.name.decode(): data.view(np.float32).reshape(tensor.shape)
            for tensor, data in stored
            if data is not None
        }


class Onert(Training):
    mode = "train backend"

    def __init__(self, case: Case) -> None:
        super().__init__(case)
        # onert reads the file again when it exports.
        self.folder = tempfile.TemporaryDirectory()
        path = Path(self.folder.name) / model_name(case)
        path.write_bytes(model_file(case))
        with _refusing():
            self.session = Session(str(path), None if "metadata" in case.args else self.info)

    def batch(self, x: Any, y: Any, train: bool) -> float:
        with _refusing():
            return self.session.batch(x, y, train)

    def checkpoint(self) -> bytes:
        return self.session.written("checkpoint")

    def load_checkpoint(self, content: bytes) -> None:
        with _in_a_new_folder(), _refusing():
            Path("in").write_bytes(content)
            self.session.session.train_import_checkpoint("in")

    def exported(self) -> bytes:
        return self.session.written("circle")

    def weights(self) -> dict[str, Any]:
        exported = self.session.weights()
        return {name: exported[name] for name in weight_names(self.case)}


STEPPERS: dict[str, Any] = {"onert.session": Onert}

CONTENDERS = {
    "onert.session": lambda workload, mode: contender(workload, Onert(Case(**workload.args)))
}
