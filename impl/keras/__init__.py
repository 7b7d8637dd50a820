"""Keras 3, as it runs on TensorFlow."""

from impl.keras import callbacks, optimizers

__all__ = ["callbacks", "optimizers"]
