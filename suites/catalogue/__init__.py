"""One record for each op: its reference, its configurations and its known differences.

Conformance, benchmarks and ``samestep list`` all work from these records.
"""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from difflib import get_close_matches
from fnmatch import fnmatchcase
from importlib import import_module
from pkgutil import iter_modules

from suites.catalogue import programs
from suites.catalogue.benches import LONG_RUNS, bench_of
from suites.catalogue.extremes import with_extremes
from suites.catalogue.forms import with_forms
from suites.catalogue.halves import with_halves
from suites.catalogue.record import SEED, Op
from suites.errors import UsageError

__all__ = ["OPS", "SEED", "select"]

#: These modules' ops come first, in this order. Any other module that has ``OPS`` follows.
_ORDER = [
    "tf_raw_ops",
    "tf_train",
    "tfjava",
    "keras_optimizers",
    "torch_optim",
    "paddle_optimizers",
    "lbfgs",
    "optax_optimizers",
    "optax_wrappers",
    "tf_schedules",
    "torch_schedulers",
    "paddle_schedulers",
    "optax_schedules",
    "transformers",
    "branches",
    "loops",
    "programs",
    "gradients",
    "fluid",
    "onert",
]


def _declared() -> Iterator[Op]:
    for name in dict.fromkeys([*_ORDER, *(module.name for module in iter_modules(__path__))]):
        yield from getattr(import_module(f"{__name__}.{name}"), "OPS", [])


OPS: dict[str, Op] = {
    op.id: replace(
        programs.with_programs(with_forms(with_halves(with_extremes(op)))),
        bench=bench_of(op),
        long_run=LONG_RUNS.get(op.id),
    )
    for op in _declared()
}


def select(patterns: Sequence[str] = ()) -> list[Op]:
    """The ops whose ids match any of the globs; all of them if none is given."""
    for pattern in patterns:
        if not any(fnmatchcase(name, pattern) for name in OPS):
            near = [name for name in OPS if name.lower().endswith("." + pattern.lower())]
            near = near or get_close_matches(pattern, OPS, 1)
            hint = f"did you mean {' or '.join(near)}?" if near else "'samestep list' shows them"
            raise UsageError(f"no op matches {pattern!r}; {hint}")
    return [op for op in OPS.values() if any(fnmatchcase(op.id, p) for p in patterns or ["*"])]
