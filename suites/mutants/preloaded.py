"""Loads everything but `impl` into the process from which each trial is forked."""

import sys
from importlib import import_module

from suites import catalogue
from suites.mutants.trial import cases_of
from suites.references import recorded_trace

for library in ("numba", "autograd.numpy", "optree", "circle_schema.v0_10.circle.Model"):
    import_module(library)

for op in catalogue.OPS.values():
    for _, case in cases_of(op.id).values():
        recorded_trace(op, case)

# The catalogue has read the ops' records. Each trial imports it anew, changed.
for name in [name for name in sys.modules if name.partition(".")[0] == "impl"]:
    del sys.modules[name]
