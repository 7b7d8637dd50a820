"""Keras's backends. The recorded traces are from TensorFlow's."""

from __future__ import annotations

import os

from reference.case import Case

USUAL = "tensorflow"
OTHERS = ("jax", "torch")
VARIABLE = "KERAS_BACKEND"


def asked() -> str:
    return os.environ.get(VARIABLE) or USUAL


def needs_tensorflow(case: Case) -> bool:
    """Whether a case of Keras's has TensorFlow's sparse gradients, or calls TensorFlow itself."""
    if case.driver == "flow":
        return "program" not in case.args
    is_sparse = any(name.startswith("indices") for name in case.feeds)
    return is_sparse or not case.driver.startswith("keras.")
