"""The states of the transformations, with optax's names and fields. A count is an int32."""

# A field named ``count`` hides the method of tuples.
# mypy: disable-error-code="assignment"

from collections.abc import Hashable, Mapping
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from impl.operands import Array
from impl.optax.base import State, Tree

Count: TypeAlias = np.int32


class TraceState(NamedTuple):
    trace: Tree


class EmaState(NamedTuple):
    count: Count
    ema: Tree


class ScaleByScheduleState(NamedTuple):
    count: Count


class WeightDecaySchedule(NamedTuple):
    count: Count


class ScaleByAdamState(NamedTuple):
    count: Count
    mu: Tree
    nu: Tree


class ScaleByAmsgradState(NamedTuple):
    count: Count
    mu: Tree
    nu: Tree
    nu_max: Tree


class ScaleByBeliefState(NamedTuple):
    count: Count
    mu: Tree
    nu: Tree


class ScaleByAdanState(NamedTuple):
    m: Tree
    v: Tree
    n: Tree
    g: Tree
    t: Count


class ScaleByLionState(NamedTuple):
    count: Count
    mu: Tree


class ScaleByRssState(NamedTuple):
    sum_of_squares: Tree


class ScaleByRmsState(NamedTuple):
    nu: Tree


class ScaleByRmsWithCountState(NamedTuple):
    count: Count
    nu: Tree


class ScaleByRStdDevState(NamedTuple):
    mu: Tree
    nu: Tree


class ScaleByRStdDevWithCountState(NamedTuple):
    count: Count
    mu: Tree
    nu: Tree


class ScaleByAdaDeltaState(NamedTuple):
    e_g: Tree
    e_x: Tree


class ScaleByRpropState(NamedTuple):
    step_sizes: Tree
    prev_updates: Tree


class ScaleByOptimisticGradientState(NamedTuple):
    is_initial_step: np.bool_
    previous_gradient: Tree


class ScaleBySM3State(NamedTuple):
    mu: Tree
    nu: Tree


class ScaleByNovogradState(NamedTuple):
    count: Count
    mu: Tree
    nu: Tree


class FactoredState(NamedTuple):
    count: Count
    v_row: Tree
    v_col: Tree
    v: Tree


class MaskedState(NamedTuple):
    inner_state: State


class PartitionState(NamedTuple):
    inner_states: Mapping[Hashable, State]


class MultiStepsState(NamedTuple):
    mini_step: Count
    gradient_step: Count
    inner_opt_state: State
    acc_grads: Tree
    skip_state: Tree = ()


class ApplyIfFiniteState(NamedTuple):
    notfinite_count: Count
    last_finite: np.bool_
    total_notfinite: Count
    inner_state: State


class WrappedScheduleState(NamedTuple):
    count: Count


class InjectStatefulHyperparamsState(NamedTuple):
    count: Count
    hyperparams: dict[str, Any]
    hyperparams_states: dict[str, WrappedScheduleState]
    inner_state: State


class MuonState(NamedTuple):
    count: Count
    mu: Tree
    ns_coeffs: Array


class ScaleByAdemamixState(NamedTuple):
    count: Count
    count_m2: Count
    m1: Tree
    m2: Tree
    nu: Tree


class ScheduleFreeState(NamedTuple):
    b1: Array
    weight_sum: Array
    step_count: Count
    max_lr: Array
    base_optimizer_state: State
    z: Tree


class ProdigyState(NamedTuple):
    exp_avg: Tree
    exp_avg_sq: Tree
    grad_sum: Tree
    params0: Tree
    estim_lr: Array
    numerator_weighted: Array
    count: Count


class MaskedNode(NamedTuple):
    """Stands for a branch that a mask leaves out. It has no leaves."""
