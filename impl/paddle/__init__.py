"""Paddle 3, and the fluid API of Paddle 1.8."""

from impl.paddle import fluid, optimizer

__all__ = ["fluid", "optimizer"]
