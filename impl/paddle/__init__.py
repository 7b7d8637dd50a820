"""Paddle 3, and the fluid API of Paddle 1.8."""

from impl.paddle import fluid, nn, optimizer, regularizer, static

__all__ = ["fluid", "nn", "optimizer", "regularizer", "static"]
