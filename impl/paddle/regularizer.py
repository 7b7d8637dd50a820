"""``paddle.regularizer``: penalties that an optimizer adds to each gradient, after clipping."""

from impl.arguments import number
from impl.engine import Step
from impl.rules import modifiers

__all__ = ["L1Decay", "L2Decay"]


class WeightDecayRegularizer:
    _HOLDS_ONLY_SETTINGS = True

    def __init__(self, coeff: float = 0.0) -> None:
        self._coeff = number("coeff", coeff)

    def _step(self) -> Step:
        raise NotImplementedError

    def __repr__(self) -> str:
        return f"{type(self).__name__}({self._coeff})"


class L1Decay(WeightDecayRegularizer):
    """g ← g + coeff·sign(w)"""

    def _step(self) -> Step:
        return modifiers.l1_decay(decay=self._coeff)


class L2Decay(WeightDecayRegularizer):
    """g ← g + coeff·w. A number given as ``weight_decay`` means this, except in AdamW."""

    def _step(self) -> Step:
        return modifiers.coupled_decay(decay=self._coeff)
