"""A step is all or nothing, and its error names what is wrong."""

import inspect
import pickle
from copy import deepcopy

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_equal

import impl
from suites import catalogue
from suites.catalogue.record import public

RAW = catalogue.select(["tf.raw_ops.Resource*"])
TORCH = [
    public(op.id)
    for op in catalogue.select(["torch.optim.[A-Z]*"])
    if not op.id.endswith(("LBFGS", "SparseAdam"))
]
JAVA = [public(op.id) for op in catalogue.select(["tfjava.*"]) if op.kind == "optimizer"]


def read_only(array):
    array = array.copy()
    array.flags.writeable = False
    return array


#: How to spoil an array, the error that it brings and a word of its message.
GRADIENT_FAULTS = [
    (lambda a: a[..., :-1], ValueError, "shape"),
    (lambda a: a[..., None], ValueError, "shape"),
    (lambda a: a.astype("float64" if a.dtype == "float32" else "float32"), TypeError, "dtype"),
    (lambda a: a.astype(int), TypeError, "dtype"),
    (lambda a: a.astype(a.dtype.newbyteorder()), TypeError, "dtype"),
    (lambda a: "text", TypeError, "str"),
    (np.ma.array, TypeError, "(?i)masked"),
]
STATE_FAULTS = [
    *GRADIENT_FAULTS,
    (read_only, ValueError, "read-only"),
    (np.ndarray.tolist, TypeError, "in place"),
    (lambda a: np.lib.stride_tricks.as_strided(a, strides=(0,) * a.ndim), ValueError, "itself"),
]
NOT_NUMBERS = [None, "0.1", 1j, [0.1, 0.2], np.ones(2), object()]


def raw_arguments(op, dtype):
    case = op.configs[0].build(dtype, np.random.RandomState(0))
    return case, {**case.start, **case.feed(1), **case.args}


def refused(call, error, words, state):
    before = deepcopy(state())
    with pytest.raises(error) as caught:
        call()
    for word in words:
        caught.match(word)
    assert_equal(state(), before)


@pytest.mark.parametrize("op", RAW, ids=lambda op: op.id)
def test_each_argument_of_a_raw_op_is_checked(backend, op):
    case, args = raw_arguments(op, "float32")

    def check(name, value, error, *words):
        spoiled = args | {name: value}
        arrays = [spoiled[key] for key in case.start if isinstance(spoiled[key], np.ndarray)]
        refused(lambda: public(op.id)(**spoiled), error, [op.id[11:], *words], lambda: arrays)

    for name in inspect.signature(public(op.id)).parameters:
        if name in case.start or name in ("grad", "delta"):
            for spoil, error, word in STATE_FAULTS if name in case.start else GRADIENT_FAULTS:
                check(name, spoil(args[name]), error, name, word)
        elif name == "indices":
            for value, error in ((None, ValueError), (args[name] * 1.0, TypeError)):
                check(name, value, error, name)
        elif name != "name":
            for value in NOT_NUMBERS:
                check(name, value, impl.tf.errors.InvalidArgumentError, name)
    for slot in list(case.start)[1:]:
        check(slot, args["var"][::-1], ValueError, f"var and {slot} overlap")


@given(
    st.sampled_from([op for op in RAW if "Sparse" in op.id]),
    st.integers(0, 3),
    st.integers(-(2**63), -1) | st.integers(5, 2**63 - 1),
)
def test_a_bad_index_anywhere_stops_all_rows(backend, op, position, index):
    case, args = raw_arguments(op, "float64")
    args["indices"][position] = index
    words = [f"index {index} at position {position}", "5 rows"]
    refused(lambda: public(op.id)(**args), IndexError, words, lambda: case.start)


def model(dtype):
    params = [np.linspace(1, 2, 12, dtype=dtype).reshape(3, 4) * k for k in (1, 2, 3)]
    return params, [np.cos(param) for param in params]


dtypes = st.sampled_from(["float32", "float64"])
positions = st.integers(0, 2)


@given(st.sampled_from(TORCH), dtypes, positions, st.sampled_from(GRADIENT_FAULTS), st.booleans())
def test_one_bad_gradient_stops_a_torch_step(backend, kind, dtype, at, fault, warm):
    params, grads = model(dtype)
    optimizer = kind([{"params": params[:1]}, {"params": params[1:]}])
    if warm:
        optimizer.step(grads)
    spoil, error, word = fault
    grads[at] = spoil(grads[at])
    words = [f"gradient of parameter {at}", word]
    refused(lambda: optimizer.step(grads), error, words, lambda: (params, optimizer.state_dict()))


@given(st.sampled_from(TORCH), dtypes, positions)
def test_one_read_only_parameter_stops_a_torch_step(backend, kind, dtype, at):
    params, grads = model(dtype)
    optimizer = kind(zip("abc", params, strict=True))
    params[at].flags.writeable = False
    words = [f"parameter '{'abc'[at]}' is read-only"]
    refused(
        lambda: optimizer.step(grads), ValueError, words, lambda: (params, optimizer.state_dict())
    )


@given(st.sampled_from(TORCH), st.data(), st.sampled_from(NOT_NUMBERS))
def test_a_bad_option_in_the_last_group_stops_a_torch_step(backend, kind, data, value):
    params, grads = model("float32")
    optimizer = kind([{"params": params[:2]}, {"params": params[2:]}])
    numeric = [key for key, x in optimizer.defaults.items() if type(x) in (int, float)]
    name = data.draw(st.sampled_from([key for key in numeric if "initial" not in key]))
    optimizer.param_groups[1][name] = value
    state = lambda: (params, optimizer.state_dict()["state"])  # noqa: E731
    refused(lambda: optimizer.step(grads), (TypeError, ValueError), [name], state)


@given(st.sampled_from(JAVA), dtypes, positions, st.sampled_from(STATE_FAULTS), st.booleans())
def test_one_bad_pair_stops_a_java_step(backend, kind, dtype, at, fault, warm):
    params, grads = model(dtype)
    optimizer = kind()
    if warm:
        optimizer.apply_gradients(zip(grads, params, strict=True))
    spoil, error, word = fault
    pairs = [[grad, param] for grad, param in zip(grads, params, strict=True)]
    pairs[at][1] = spoil(params[at].copy())

    def state():
        return params, optimizer.iterations, [optimizer.get_slot(param, "m") for param in params]

    refused(lambda: optimizer.apply_gradients(pairs), error, [f"variable {at}", word], state)


@pytest.mark.parametrize("kind", JAVA)
def test_a_java_rate_that_is_no_number_is_named(kind):
    with pytest.raises(TypeError, match="learning_rate"):
        kind(learning_rate="fast")
    optimizer, w = kind(), np.ones(2)
    optimizer.learning_rate = None
    step = lambda: optimizer.apply_gradients([(w + 1, w)])  # noqa: E731
    refused(step, TypeError, ["learning_rate"], lambda: (w, optimizer.iterations))


def test_an_error_of_two_kinds_crosses_a_process_boundary():
    with pytest.raises(TypeError) as caught:
        impl.tf.raw_ops.ResourceApplyGradientDescent(np.ones(2), 0.1, np.ones(2, "float32"))
    copy = pickle.loads(pickle.dumps(caught.value))
    assert isinstance(copy, impl.tf.errors.InvalidArgumentError)
    assert type(copy) is type(caught.value)
    assert copy.args == caught.value.args
