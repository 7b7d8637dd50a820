"""``tf.nn``'s activations."""

from impl.tf.ops import log_softmax, relu, relu6, sigmoid, softmax, tanh

__all__ = ["log_softmax", "relu", "relu6", "sigmoid", "softmax", "tanh"]
