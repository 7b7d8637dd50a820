"""Options that go before any update, in the same pass over memory."""

from impl.engine import modifier
from impl.engine.ops import X


@modifier()
def ascent(w: X, g: X, /) -> tuple[X, X]:
    """g ← −g: maximise."""
    return w, -g


@modifier()
def coupled_decay(w: X, g: X, /, decay: X) -> tuple[X, X]:
    """g ← g + λ·w: an L2 penalty, which an adaptive rule then rescales with the gradient."""
    return w, g + decay * w


@modifier(lambda lr, decay: dict(shrink=1 - lr * decay))
def decoupled_decay(w: X, g: X, /, shrink: X) -> tuple[X, X]:
    """w ← (1 − lr·λ)·w. Loshchilov and Hutter, "Decoupled Weight Decay Regularization", 2019."""
    return shrink * w, g
