"""``tf.compat``."""

from impl.tf.compat import v1

__all__ = ["v1"]
