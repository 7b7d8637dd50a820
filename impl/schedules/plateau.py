"""Reducing the learning rate when a metric has stopped improving."""


def improves(
    value: float, best: float, *, rising: bool, threshold: float, relative: bool, adds: bool = False
) -> bool:
    """Whether ``value`` beats ``best`` by more than the threshold. NaN never does.

    Paddle ``adds`` a relative margin, where torch multiplies. So in Paddle no loss beats an
    infinite best value, because the bar is ∞ − ∞, which is NaN.
    """
    margin = threshold if rising else -threshold
    if relative and adds:
        bar = best + best * margin
    elif relative:
        bar = best * (1 + margin)
    else:
        bar = best + margin
    return value > bar if rising else value < bar


def cut(rate: float, factor: float, floor: float, least_change: float) -> float:
    lower = max(rate * factor, floor)
    return lower if rate - lower > least_change else rate
