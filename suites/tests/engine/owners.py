"""The optimizers that keep their own state, and that a list of dense gradients can step."""

from reference.workload import OF_A_CASE
from suites.catalogue import OPS

OWNERS = [
    op
    for op in OPS.values()
    if op.kind == "optimizer"
    and op.bench.driver != OF_A_CASE
    and not op.record.dialect.caller_keeps_state
    and not op.record.dialect.is_pure
]
