"""For each op, a program that lists its arguments and their defaults."""

from suites.catalogue.programs.program import Program
from suites.catalogue.record import Change, Op

SIGNATURE = "its signature"

_CHANGES = {
    "torch.optim.LBFGS": Change("2.14", "layout", "LBFGS has maximize."),
    "torch.scan": Change("2.14", "layout", "scan takes a length, and then needs no xs."),
}

_SOURCE = """
import inspect
parameters = inspect.signature({op}).parameters.values()
result = [f"{{p.name}}={{p.default!r}}, {{p.kind.name}}" for p in parameters]
"""


def signature_of(op: Op) -> list[Program]:
    """None for the ops that Python does not call by name: Java's, and onert's."""
    if op.framework in ("java", "onert"):
        return []
    path = op.id.replace("tf.train.", "tf.compat.v1.train.").replace("paddle.fluid.", "fluid.")
    return [Program(SIGNATURE, _SOURCE.format(op=path), change=_CHANGES.get(op.id))]
