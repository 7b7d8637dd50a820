"""``fluid.regularizer``."""

from impl.paddle import regularizer

__all__ = ["L1Decay", "L2Decay"]


class L1Decay(regularizer.L1Decay):
    def __init__(self, regularization_coeff: float = 0.0) -> None:
        super().__init__(regularization_coeff)


class L2Decay(regularizer.L2Decay):
    def __init__(self, regularization_coeff: float = 0.0) -> None:
        super().__init__(regularization_coeff)
