"""The loop around one stage of a rule, with the rules that go before and after that rule."""

from functools import reduce
from operator import or_
from typing import Any

from impl.engine.compiled import outline as ol
from impl.engine.compiled.kernel import call_of, compiled, loop, slots_of, source
from impl.engine.compiled.table import MOST_OPERANDS
from impl.engine.rule import Rule
from impl.engine.stages import Stage, StagedRule, Total
from impl.operands import DType

_BY_AXIS = {-1: ol.BY_COLUMN, -2: ol.BY_ROW, None: ol.BY_ELEMENT}


class Sources:
    """The arrays that the stages in a chain of rules have, under their names in a kernel."""

    def __init__(self, rules: tuple[Rule, ...]) -> None:
        self.rules = rules
        self.rule = next(rule for rule in rules if isinstance(rule, StagedRule))
        self.number = rules.index(self.rule)
        #: Where each one's address is, and its extent.
        self.positions = {name: k for k, name in enumerate(["w", "g", *slots_of(rules)])}
        self.extents = dict.fromkeys(self.positions, ol.BY_ELEMENT)
        for name, slot in zip(self.rule.slots, self.rule.reduced, strict=True):
            if slot:
                self.extents[self.named(name)] &= ~_BY_AXIS[slot.axis]
        #: With the number of the stage that gives each.
        self.totals: dict[Total, int] = {}
        for number, stage in enumerate(self.rule.stages):
            for total in (result for result in stage.results if isinstance(result, Total)):
                self.positions[self.named(total)] = MOST_OPERANDS + len(self.totals)
                self.extents[self.named(total)] = self.extent_of(stage) & ~_BY_AXIS[total.axis]
                self.totals[total] = number
        if len(self.totals) > ol.MOST_TOTALS or len(self.rule.stages) > ol.MOST_STAGES:
            raise ValueError(f"{self.rule} has more stages or totals than an outline holds")

    def named(self, value: str | Total) -> str:
        name = value.name if isinstance(value, Total) else value
        return name if name in ("w", "g") else f"{name}_{self.number}"

    def extent_of(self, stage: Stage) -> int:
        return reduce(or_, (self.extents[self.named(name)] for name in stage.arrays))


def stage_kernel(sources: Sources, stage: Stage, dtype: DType) -> Any:
    """It does ``count`` elements of one row, and is given the address of the first in each array.
    For a total that the stage gives, that is the address of the float64 partial sums to add to.

    The rules before the staged one are repeated in each stage, so ``w`` is written only once.
    """
    rules, number = sources.rules, sources.number
    arrays = [sources.named(name) for name in stage.arrays]
    results = [sources.named(result) for result in stage.results]
    totals = [sources.named(result) for result in stage.results if isinstance(result, Total)]
    written = [name for name in results if name not in totals]
    arguments = arrays + [sources.named(name) for name in stage.coefficients]
    calls = [f"({', '.join(results)},) = rule{number}({', '.join(arguments)})"]
    if sources.extent_of(stage) == ol.BY_ELEMENT:
        arrays += ["w", "g"]
        calls[:0] = [call_of(rule, k, dtype) for k, rule in enumerate(rules[:number])]
    if stage is sources.rule.stages[-1]:
        later = slots_of(rules)[len(sources.rule.slots) :]
        arrays, written = arrays + later, written + later
        calls += [call_of(rules[k], k, dtype) for k in range(number + 1, len(rules))]
    before, reads, after = ["addresses = pointer(addresses_at, np.int64)"], [], []
    for name in dict.fromkeys([*arrays, *written, *totals]):
        kind = "np.float64" if name in totals else "Float"
        before.append(f"{name}_at = pointer(addresses[{sources.positions[name]}], {kind})")
    for name in dict.fromkeys(arrays):
        if sources.extents[name] & ol.BY_COLUMN:
            reads.append(f"{name} = {name}_at[i]")
        else:
            before.append(f"{name} = {name}_at[0]")
    writes = [f"store({name}_at, i, {name})" for name in written]
    for name in totals:
        if sources.extents[name] & ol.BY_COLUMN:
            writes.append(f"{name}_at[i] += {name}")
        else:
            before.append(f"{name}_sum = Float(0)")
            writes.append(f"{name}_sum = add_in_any_order({name}_sum, {name})")
            after.append(f"{name}_at[0] += {name}_sum")
    lines = [*before, *loop("count", [*reads, *calls, *writes]), *after]
    updates = [stage.function if rule is sources.rule else rule.update for rule in rules]
    return compiled(source(rules, "count", lines), updates, dtype)
