"""Cutting the rate when a metric has stopped improving."""


def improves(value: float, best: float, *, rising: bool, threshold: float, relative: bool) -> bool:
    """Whether ``value`` beats ``best`` by more than the threshold. NaN never does."""
    margin = threshold if rising else -threshold
    bar = best * (1 + margin) if relative else best + margin
    return value > bar if rising else value < bar


def cut(rate: float, factor: float, floor: float, least_change: float) -> float:
    lower = max(rate * factor, floor)
    return lower if rate - lower > least_change else rate
