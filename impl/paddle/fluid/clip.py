"""``fluid.clip``."""

from impl.paddle.clip import ClipGradByGlobalNorm as GradientClipByGlobalNorm
from impl.paddle.clip import ClipGradByNorm as GradientClipByNorm
from impl.paddle.clip import ClipGradByValue as GradientClipByValue

__all__ = ["GradientClipByGlobalNorm", "GradientClipByNorm", "GradientClipByValue"]
