"""βᵗ as Java keeps it: a float32 that is multiplied by β at each step, and so gathers rounding."""

from array import array


class RunningPower:
    """It follows from β and t, so an optimizer's saved state does not need it."""

    def __init__(self) -> None:
        self._last = (1.0, 0, 1.0)

    def at(self, beta: float, t: int) -> float:
        last_beta, last_t, last_power = self._last
        if beta != last_beta or t < last_t:
            last_t, last_power = 0, 1.0
        power = array("f", [last_power])
        for _ in range(t - last_t):
            before = power[0]
            power[0] *= beta
            # It has underflowed, so a long run resumes as quickly as a short one.
            if power[0] == before:
                break
        self._last = beta, t, power[0]
        return power[0]
