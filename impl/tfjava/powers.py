"""βᵗ as Java keeps it: a float32 that is multiplied by β at each step, and so gathers rounding."""

from impl.engine.ops import single

#: A schedule may give each step another β.
_MOST_BETAS = 1_000


class RunningPowers:
    """A power follows from β and t, so an optimizer's saved state does not need it."""

    def __init__(self) -> None:
        #: For each recent β, its last t and the power there.
        self._last: dict[float, tuple[int, float]] = {}

    def at(self, beta: float, t: int) -> float:
        reached, power = self._last.get(beta, (0, 1.0))
        if t < reached:
            reached, power = 0, 1.0
        while reached < t:
            before, power = power, single(power * single(beta))
            # Once it has underflowed it stays, so a long run resumes as quickly as a short one.
            reached = t if power == before else reached + 1
        if len(self._last) >= _MOST_BETAS:
            self._last = {}
        self._last[beta] = t, power
        return power
