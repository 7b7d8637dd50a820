"""What an op declares about itself. The suites, the ports and the bridge are derived from it."""

from impl.records import algorithms
from impl.records.algorithms import Algorithm
from impl.records.record import Dialect, Record, declared, flattened, record_of
from impl.records.roles import Role, Slot
from impl.records.traits import Decay, Epsilon, Takes, Traits

__all__ = [
    "Algorithm",
    "Decay",
    "Dialect",
    "Epsilon",
    "Record",
    "Role",
    "Slot",
    "Takes",
    "Traits",
    "algorithms",
    "declared",
    "flattened",
    "record_of",
]
