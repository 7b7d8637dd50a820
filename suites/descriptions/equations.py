"""An op's equation, as text in which each indented line is a formula."""

import inspect

from suites import catalogue
from suites.catalogue.record import Op
from suites.core.spec import has_settings
from suites.core.subjects import steps_of


def equation(op: Op) -> str:
    """Its algorithm's; or for an optimizer, that of the rule which its main case runs."""
    if not has_settings(op):
        return ""
    if op.kind == "scheduler" or op.record.algorithm.equation or op.record.takes.optimizer:
        return "\n".join(f"    {x}" for x in op.record.algorithm.equation.split(";  ") if x)
    steps = steps_of(next(op.cases(catalogue.SEED))[1])
    rule = next((rule for step in steps for rule, _ in step if not rule.modifies), None)
    if rule is None:
        return ""
    texts = inspect.getdoc(inspect.getmodule(rule.update)), inspect.getdoc(rule.update)
    return "\n\n".join(filter(None, texts)).replace("`", "")
