"""For each optimizer and scheduler, a program that finds which values of its settings it takes."""

from dataclasses import replace
from typing import Any

from suites.catalogue.programs.program import Program
from suites.catalogue.record import SEED, Op
from suites.catalogue.torch_schedulers import MUST_BE_POSITIVE

_A_TORCH_OPTIMIZER = "torch.optim.SGD([parameter([1.0])], 0.5, momentum=0.9)"

#: By driver, how the op is built of ``settings``.
_USES = {
    "torch.optimizer": "{op}([parameter([[1.0, 2.0]])], **settings)",
    "paddle.optimizer": "{op}(parameters=[parameter([1.0, 2.0])], **settings)",
    "keras.optimizer": "{op}(**settings)",
    "tf.optimizer": "{op}(**settings)",
    "torch.scheduler": f"{{op}}({_A_TORCH_OPTIMIZER}, **settings)",
    "paddle.scheduler": "{op}(**settings)",
    "keras.schedule": "{op}(**settings)",
    "optax.schedule": "{op}(**settings)",
}

_SOURCE = """
takes = lambda settings: not fails(lambda: {use})
usual = {settings}
result = {{name: [takes({{**usual, name: x}}) for x in values] for name, values in {tried}.items()}}
"""


def _edges(value: object) -> list[Any]:
    """Values of its type on and beside the usual limits, 0 and 1."""
    if isinstance(value, tuple):
        return [(*value[:k], x, *value[k + 1 :]) for k in range(2) for x in _edges(value[k])]
    if type(value) is float:
        return [-0.01, 0.0, 0.99, 1.0, 1.01]
    return [-1, 0, 1, 2] if type(value) is int else []


def for_one_group(name: str, value: Any) -> Any:
    if isinstance(value, list) and name.endswith(("_lr", "_momentum")):
        return value[0]
    return value.item() if hasattr(value, "item") else value


def edges_of(op: Op) -> list[Program]:
    _, case = next(op.cases(SEED))
    if case.driver not in _USES or "$" in repr(case.args):
        return []
    settings = {name: for_one_group(name, x) for name, x in case.args.items()}
    tried = {name: _edges(x) for name, x in settings.items() if _edges(x)}
    if op.framework == "torch":
        for name in tried.keys() & MUST_BE_POSITIVE:
            tried[name] = [x for x in tried[name] if x > 0]
    use = _USES[case.driver].format(op=op.record.in_framework)
    source = _SOURCE.format(settings=settings, use=use, tried=tried)
    # Here, a limit that a release has added shows as another value.
    added = [x.change for x in op.configs if x.change and x.change.way == "refuses"]
    change = replace(added[0], way="value") if added else None
    return [Program("the limits of its settings", source, change=change)]
