"""Every argument of every op matters: some case fails if it is ignored, and if it is 1% off.

The arguments come from the ops' signatures, so a new op or a new argument cannot be left out.
"""

import inspect
import warnings
from collections import defaultdict
from contextlib import contextmanager
from dataclasses import replace
from fnmatch import fnmatchcase
from functools import wraps

import numpy as np
import pytest

from impl.onert.info import changed, flattened
from reference.trace import run
from suites import catalogue
from suites.catalogue.record import HALVES, public
from suites.conformance.verdict import judge
from suites.core.subjects import subject
from suites.references import recorded_trace

#: By reason, the arguments that no value can show: as `op:argument`, with globs.
WITHOUT_EFFECT = {
    "It names something, or prints.": [
        *("*:name", "*:verbose", "*:accum_name", "*:linear_name", "*:return_names", "*:warn"),
        "*:use_own_namescope_for_non_slot_vars",
    ],
    "It only chooses how the framework schedules or stores the same computation.": [
        *("*:use_locking", "*:foreach", "*:fused", "*:capturable", "*:use_multi_tensor"),
        *("*:parallel_iterations", "*:swap_memory", "*:unroll", "*:fallback_to_while_loop"),
        *("*:gate_gradients", "*:aggregation_method", "*:colocate_gradients_with_ops"),
        *("*:infer_shape", "*:is_test", "*:combine_mode", "*:validate_indices"),
    ],
    "It matters only in half precision, in which Paddle cannot run it on a CPU.": [
        *("paddle.*:multi_precision", "paddle.*:use_lowprecision_moment"),
    ],
    "Keras holds the rate below 1 / √t whatever it says.": ["keras.*:relative_step"],
    "It concerns sparse gradients, which the op does not take.": [
        *("paddle.optimizer.AdamW:lazy_mode", "paddle.fluid.optimizer.Adam:lazy_mode"),
    ],
    "Noise cannot be compared step by step. A test in test_live.py compares its spread.": [
        *("*:initial_variance", "*:variance_decay"),
    ],
    "impl refuses any value but the default, and the framework does not.": [
        *("torch.*:differentiable", "tf.gather:axis", "tf.gather:batch_dims"),
    ],
}


def has_no_effect(op, name):
    patterns = [pattern for listed in WITHOUT_EFFECT.values() for pattern in listed]
    return any(fnmatchcase(f"{op.id}:{name}", pattern) for pattern in patterns)


def entry_point(op):
    """The object and the attribute through which every call of the op goes."""
    thing = public(op.id)
    if inspect.isclass(thing):
        return thing, "__init__"
    path, _, name = op.id.rpartition(".")
    return public(path), name


@contextmanager
def intercepted(op, edit):
    """``edit`` may change the arguments of each call, which it is given by name."""
    owner, name = entry_point(op)
    original = getattr(owner, name)
    signature = inspect.signature(original)

    @wraps(original)
    def changed(*args, **kwargs):
        bound = signature.bind(*args, **kwargs)
        bound.apply_defaults()
        edit(bound.arguments)
        return original(*bound.args, **bound.kwargs)

    with pytest.MonkeyPatch.context() as patch, warnings.catch_warnings(action="ignore"):
        patch.setattr(owner, name, changed)
        yield


def is_real(value):
    is_array = type(value) is np.ndarray and value.dtype.kind == "f"
    return is_array or isinstance(value, float | np.floating)


def is_count(value):
    return type(value) is int or (type(value) is np.ndarray and value.dtype.kind == "i")


def numbers_in(value):
    """The position of each number in an argument: None for itself, or an index into it."""
    if isinstance(value, tuple | list):
        return [k for k, item in enumerate(value) if type(item) in (int, float)][:4]
    return [None] if is_real(value) or is_count(value) else []


def off(value, position):
    """A count is off by one."""
    if position is None:
        return value + 1 if is_count(value) else value * 1.01
    items = list(value)
    items[position] = off(items[position], None)
    return type(value)(items)


def calls_by_case(op):
    """Each case, with the arguments of its first call of the op."""
    for config, case in op.cases(catalogue.SEED):
        if case.dtype in HALVES or case.args.get("$impl") in ("compiled", "tiled", "curve"):
            continue
        calls = []
        with intercepted(op, lambda arguments, calls=calls: calls.append(dict(arguments))):
            run(subject, replace(case, steps=1))
        if calls:
            yield config, case, calls


def some_case_fails(op, jobs, edit):
    for config, case in jobs:
        with intercepted(op, edit):
            found = judge(op, config, case, recorded_trace(op, case), "numpy", stop_early=True)
        if found.verdict == "mismatch":
            return True
    return False


def unnoticed(op):
    """Each way to get an argument wrong that no case notices."""
    parameters = inspect.signature(getattr(*entry_point(op))).parameters
    departures, numbers = defaultdict(list), defaultdict(list)
    for config, case, calls in calls_by_case(op):
        for name, parameter in parameters.items():
            values = [call[name] for call in calls]
            if any(value is not parameter.default for value in values):
                departures[name].append((config, case))
            if config.refused or case.dtype not in op.dtypes:
                continue
            for position in numbers_in(values[0]):
                numbers[name, position, case.dtype].append((config, case))
    for name, parameter in parameters.items():
        if parameter.default is not parameter.empty and not has_no_effect(op, name):

            def ignore(arguments, name=name, default=parameter.default):
                arguments[name] = default

            if not some_case_fails(op, departures[name], ignore):
                yield f"{name} is ignored"
    for (name, position, dtype), jobs in numbers.items():

        def shift(arguments, name=name, position=position):
            if position in numbers_in(arguments[name]):
                arguments[name] = off(arguments[name], position)

        if not has_no_effect(op, name) and not some_case_fails(op, jobs, shift):
            yield f"{name}{'' if position is None else [position]} is 1% off in {dtype}"


@pytest.mark.parametrize("op", catalogue.OPS.values(), ids=lambda op: op.id)
def test_no_argument_can_be_wrong_unnoticed(op):
    assert list(unnoticed(op)) == []


@pytest.mark.parametrize("name", ["learning_rate", "beta", "beta2", "epsilon"])
def test_no_number_in_onerts_settings_can_be_wrong_unnoticed(name):
    def shift(arguments):
        if info := arguments["info"]:
            arguments["info"] = changed(info, {name: flattened(info)[name] * 0.99})

    op = catalogue.OPS["onert.TrainSession"]
    jobs = [job for job in op.cases(catalogue.SEED) if job[0].name in ("main", "Adam's options")]
    assert some_case_fails(op, jobs, shift)


def test_an_argument_that_no_case_varies_is_found():
    op = catalogue.OPS["torch.optim.SGD"]
    only_main = replace(op, configs=op.configs[:1])
    assert {"nesterov is ignored", "maximize is ignored"} <= set(unnoticed(only_main))
