"""onert."""

from __future__ import annotations

from reference.adapters.onert import Onert
from reference.case import Case
from reference.drivers.models import contender

CONTENDERS = {
    "onert.session": lambda workload, mode: contender(workload, Onert(Case(**workload.args)))
}
