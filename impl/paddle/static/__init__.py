"""``paddle.static``."""

from impl.paddle.static import nn

__all__ = ["nn"]
