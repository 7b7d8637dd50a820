"""Some of ``optax.contrib``."""

from impl.optax.contrib.averaging import (
    schedule_free,
    schedule_free_adamw,
    schedule_free_eval_params,
    schedule_free_sgd,
)
from impl.optax.contrib.distance import prodigy
from impl.optax.contrib.mixing import ademamix, scale_by_ademamix
from impl.optax.contrib.orthogonal import MuonDimensionNumbers, muon, scale_by_muon
from impl.optax.states import MuonState, ProdigyState, ScaleByAdemamixState, ScheduleFreeState

__all__ = [
    "MuonDimensionNumbers",
    "MuonState",
    "ProdigyState",
    "ScaleByAdemamixState",
    "ScheduleFreeState",
    "ademamix",
    "muon",
    "prodigy",
    "scale_by_ademamix",
    "scale_by_muon",
    "schedule_free",
    "schedule_free_adamw",
    "schedule_free_eval_params",
    "schedule_free_sgd",
]
