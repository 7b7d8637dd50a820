"""L-BFGS on scripted losses and gradients, which need be those of no function.

They come from a few exact values, so each comparison of the search meets its tie. The result is
every point that the optimizer asked about.
"""

from suites.catalogue.programs.program import Program

_NEW = {
    "torch.optim.LBFGS": "torch.optim.LBFGS([w], rate, **settings)",
    "paddle.optimizer.LBFGS": "paddle.optimizer.LBFGS(rate, parameters=[w], **settings)",
}

_VISITS = """
def visits(answers, rate, **settings):
    w, points, answers = parameter([0.0, 0.0], dtype="float64"), [], iter(answers)
    def function(x):
        points.append(x)
        loss, *gradient = next(answers)
        return float(loss), np.array(gradient, float)
    descend({new}, function)
    return np.array([*points, np.array(w)])
random = np.random.RandomState(0)
"""

# The search asks for a decrease of 1e-4, and for 0.9 of the first slope.
_SEARCHES = """
def answers(first):
    yield 0, first, 0
    floor = 0
    while True:
        floor -= random.choice([0, 0, 1])
        loss = floor + random.choice([0, 0, 0, -1e-4, -1.1e-4, 5e-5, 1])
        yield loss, -first * random.choice([-3, -2, -1, -1, -1, -0.95, -0.9, 0.9, 0.95, 1, 3]), 0
wolfe = dict(max_iter=1, line_search_fn="strong_wolfe")
result = [visits(answers(-1), 1, max_eval=1 + k % 9, **wolfe) for k in range({count})]
# A point near 0 is a difference of two steps, so it is held to the size of a step.
rates = (1e-9, 1.1e-9, 3e-10) * {few}
result += [visits(answers(-2), rate, max_eval=6, **wolfe) + rate for rate in rates]
"""

_STOPS = """
settings = dict(max_iter=3, max_eval=9, tolerance_grad=0.5, tolerance_change=0.25)
result = [
    visits(random.choice([-1, -0.5, 0, 0.25, 0.5, 1], (4, 3)), random.choice([0.25, 1]), **settings)
    for _ in range({count})
]
"""

# A pair counts if its curvature is over 1e-10.
_CURVATURES = """
settings = dict(max_iter=2, max_eval=9, tolerance_grad=0, tolerance_change=0)
result = [visits([(0, -x, 0), (-1, 1 - x, 0.5)], 1, **settings) for x in (0.9e-10, 1e-10, 1.1e-10)]
"""

_ENDLESS = """
falling = ((-k, -1, 0) for k in range(99))
result = len(visits(falling, 1, max_iter=1, max_eval=40, line_search_fn="strong_wolfe"))
"""


def _programs(op: str, count: int) -> list[Program]:
    sources = {
        "scripted line searches": _SEARCHES.format(count=count, few=count // 20),
        "scripted stops": _STOPS.format(count=count // 3),
        "curvatures around the least": _CURVATURES,
        "a search that never ends": _ENDLESS,
    }
    return [Program(name, _VISITS.format(new=_NEW[op]) + x) for name, x in sources.items()]


# The two share their code in `impl`, and Paddle is the slower.
PROGRAMS = {
    "torch.optim.LBFGS": _programs("torch.optim.LBFGS", 300),
    "paddle.optimizer.LBFGS": _programs("paddle.optimizer.LBFGS", 40),
}
