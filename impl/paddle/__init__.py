"""Paddle's schedulers."""

from impl.paddle import fluid

__all__ = ["fluid"]
