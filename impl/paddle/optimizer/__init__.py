"""``paddle.optimizer``."""

from impl.paddle.optimizer import lr

__all__ = ["lr"]
