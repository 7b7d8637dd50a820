"""Gradient clipping. It covers one group of parameters, and comes before weight decay."""

from collections.abc import Callable, Iterator, Sequence
from typing import TypeAlias

from impl.arguments import flag, number, positive, require
from impl.engine import Step
from impl.operands import Array
from impl.paddle.checks import asserted
from impl.rules import modifiers

#: A modifier, and the positions of the gradients that it is for.
Clipped: TypeAlias = Iterator[tuple[Step, Sequence[int]]]


class ClipGradBase:
    def _steps(self, positions: Sequence[int], values: Callable[[int], Array]) -> Clipped:
        """``values`` gives the gradient at a position; a sparse one with each row once."""
        raise NotImplementedError

    def __repr__(self) -> str:
        return f"{type(self).__name__}({', '.join(f'{k}={x!r}' for k, x in vars(self).items())})"


class ClipGradByValue(ClipGradBase):
    """Clips each element to the range from ``min`` to ``max``. By default ``min`` is −``max``."""

    _HOLDS_ONLY_SETTINGS = True

    def __init__(self, max: float, min: float | None = None) -> None:
        if min is None:
            with asserted():
                positive(max=max)
        self.max = number("max", max)
        self.min = -self.max if min is None else number("min", min)

    def _steps(self, positions: Sequence[int], values: Callable[[int], Array]) -> Clipped:
        require(self.min <= self.max, "min", self.min, f"at most max, {self.max}")
        yield modifiers.clipped(low=self.min, high=self.max), positions


class ClipGradByNorm(ClipGradBase):
    """Scales down each gradient whose own L2 norm exceeds ``clip_norm``."""

    def __init__(self, clip_norm: float) -> None:
        self.clip_norm = number("clip_norm", clip_norm)

    def _steps(self, positions: Sequence[int], values: Callable[[int], Array]) -> Clipped:
        positive(clip_norm=self.clip_norm)
        for i in positions:
            yield modifiers.scaled(factor=modifiers.norm_limit([values(i)], self.clip_norm)), [i]


class ClipGradByGlobalNorm(ClipGradBase):
    """Scales down a group's gradients together if their joint L2 norm exceeds ``clip_norm``.

    With ``auto_skip_clip``, a norm of NaN leaves the gradients unchanged.
    """

    def __init__(
        self, clip_norm: float, group_name: str = "default_group", auto_skip_clip: bool = False
    ) -> None:
        self.clip_norm, self.group_name = number("clip_norm", clip_norm), group_name
        with asserted():
            self.auto_skip_clip = flag("auto_skip_clip", auto_skip_clip)

    def _steps(self, positions: Sequence[int], values: Callable[[int], Array]) -> Clipped:
        factor = modifiers.norm_limit([values(i) for i in positions], self.clip_norm)
        skipped = self.auto_skip_clip and not factor < 1
        yield modifiers.scaled(factor=1.0 if skipped else factor), positions
