"""Keras 3, as it runs on TensorFlow."""

from impl.keras import callbacks, ops, optimizers

__all__ = ["callbacks", "ops", "optimizers"]
