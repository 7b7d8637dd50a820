"""βᵗ as Java keeps it: a float32 that is multiplied by β at each step, and so gathers rounding."""

from array import array

#: A schedule may give each step another β.
_MOST_BETAS = 1_000


class RunningPowers:
    """A power follows from β and t, so an optimizer's saved state does not need it."""

    def __init__(self) -> None:
        #: For each β of late, its last t and the power there.
        self._last: dict[float, tuple[int, float]] = {}

    def at(self, beta: float, t: int) -> float:
        last_t, last_power = self._last.get(beta, (0, 1.0))
        if t < last_t:
            last_t, last_power = 0, 1.0
        power = array("f", [last_power])
        for _ in range(t - last_t):
            before = power[0]
            power[0] *= beta
            # It has underflowed, so a long run resumes as quickly as a short one.
            if power[0] == before:
                break
        if len(self._last) >= _MOST_BETAS:
            self._last = {}
        self._last[beta] = t, power[0]
        return power[0]
