"""The ``fluid`` API of Paddle 1.8."""

from impl.paddle.fluid import dygraph

__all__ = ["dygraph"]
