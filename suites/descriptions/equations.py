"""An op's equation, as text in which each indented line is a formula."""

import inspect
import re

from suites import catalogue
from suites.catalogue.record import Op
from suites.core.spec import has_settings
from suites.core.subjects import steps_of


def has_a_formula(text: str) -> bool:
    return bool(re.search(r"^ {4}\S.*[=←]", text, re.MULTILINE))


def equation(op: Op) -> str:
    """The form that it shares with other ops. It is empty if the op's own docstring says it better.

    That form is its algorithm's, or for an optimizer, that of the rule which its main case runs.
    """
    if not has_settings(op):
        return ""
    algorithm, has_its_own = op.record.algorithm, has_a_formula(op.record.about)
    if op.kind == "scheduler" or algorithm.equation or op.record.takes.optimizer:
        formulas = [] if has_its_own else algorithm.equation.split(";  ")
        return "\n".join(f"    {formula}" for formula in formulas if formula)
    # A pure optimizer is a chain of rules, and one link of it would mislead.
    if has_its_own and op.record.dialect.is_pure:
        return ""
    steps = steps_of(next(op.cases(catalogue.SEED))[1])
    rule = next((rule for step in steps for rule, _ in step if not rule.modifies), None)
    if rule is None:
        return ""
    texts = inspect.getdoc(inspect.getmodule(rule.update)), inspect.getdoc(rule.update)
    return "\n\n".join(filter(None, texts)).replace("`", "")
