"""What `impl.optax` promises beyond its values, which conformance holds to optax's."""

import inspect
from collections import OrderedDict
from copy import deepcopy

import numpy as np
import optree
import pytest
from hypothesis import given
from hypothesis import strategies as st

import impl
from impl import optax
from reference.drivers.optax import called
from reference.process import Worker
from suites import catalogue
from suites.coverage import coverage
from suites.references import References

OPTIMIZERS = [op for op in catalogue.select(["optax.*"]) if op.kind == "optimizer"]


def same_bits(a, b):
    assert optree.tree_structure(a) == optree.tree_structure(b)
    for x, y in zip(optree.tree_leaves(a), optree.tree_leaves(b), strict=True):
        np.testing.assert_array_equal(x, y, strict=True)


@pytest.mark.parametrize("op", OPTIMIZERS, ids=lambda op: op.id)
def test_an_update_writes_to_none_of_its_arguments(op, backend):
    _, case = next(op.cases(catalogue.SEED))
    tx = called(optax, op.id, **{k: x for k, x in case.args.items() if "$" not in k})
    params, feed = list(case.start.values()), case.feed(1)
    grads = [feed[f"grad/{i}"] for i in range(len(params))]
    state = tx.update(grads, tx.init(params), params, value=1.0)[1]
    arguments = grads, state, params
    before = deepcopy(arguments)
    for leaf in optree.tree_leaves(arguments):
        if isinstance(leaf, np.ndarray):
            leaf.flags.writeable = False
    first = tx.update(*arguments, value=1.0)
    optax.apply_updates(params, first[0])
    same_bits(arguments, before)
    same_bits(tx.update(*arguments, value=1.0), first)


LAYOUTS = [np.array, np.asfortranarray, lambda x: np.repeat(x, 2, 1)[:, ::2]]


@given(
    st.lists(st.tuples(st.sampled_from([0, 3, 200]), *[st.sampled_from(LAYOUTS)] * 2), max_size=3),
    st.sampled_from(["float32", "float64"]),
    st.integers(1, 3),
)
def test_one_pass_has_the_bits_of_numpy_on_any_threads(threads, leaves, dtype, count):
    random, tx = np.random.RandomState(0), optax.adamw(0.1)
    params = [layout(random.randn(n, 201).astype(dtype)) for n, layout, _ in leaves]
    grads = [layout(random.randn(n, 201).astype(dtype)) for n, _, layout in leaves]

    def run():
        weights, state = params, tx.init(params)
        for _ in range(2):
            updates, state = tx.update(grads, state, weights)
            weights = optax.apply_updates(weights, updates)
        return weights, state

    threads(count)
    with impl.use_backend("numpy"):
        expected = run()
    same_bits(run(), expected)


def test_one_transformation_serves_trees_of_any_structure():
    tx, w = optax.sgd(0.5), np.ones(2)
    pairs = [("b", w), ("a", 2 * w)]
    dicts = dict(pairs), OrderedDict(pairs[::-1]), OrderedDict(pairs), {"a": {"b": w}}
    for tree in ([w], [[w, w]], *dicts, w, [w], [2.0]):
        updates, _ = tx.update(tree, tx.init(tree))
        same_bits(
            optax.apply_updates(tree, updates), optree.tree_map(lambda x: np.asarray(x / 2), tree)
        )


@pytest.mark.parametrize(
    ("grads", "error", "message"),
    [
        ({"w": np.ones(1)}, ValueError, r"gradient at \('w',\) has shape \(1,\)"),
        ({"w": np.ones(2, int)}, TypeError, "has dtype int64"),
        ({"v": np.ones(2)}, ValueError, "key"),
    ],
)
def test_a_gradient_that_does_not_fit_is_refused(grads, error, message):
    tx, params = optax.adam(0.1), {"w": np.ones(2)}
    with pytest.raises(error, match=message):
        tx.update(grads, tx.init(params), params)


def test_a_parameter_that_is_none_stays_none():
    new = optax.apply_updates({"a": np.ones(1), "b": None}, {"a": np.ones(1), "b": np.ones(1)})
    same_bits(new, {"a": np.full(1, 2.0), "b": None})


def test_it_loads_no_framework(python):
    code = """
import sys, numpy as np, impl
tx, w = impl.optax.adam(0.5), np.ones(1)
updates, _ = tx.update(w, tx.init(w))
print(impl.optax.apply_updates(w, updates).round(6), impl.transformers.Adafactor.__name__)
print({"jax", "optax", "torch", "transformers"} & sys.modules.keys())
"""
    assert python("-c", code).stdout == "[0.5] Adafactor\nset()\n"


def public_functions():
    for path, module in (("optax", optax), ("optax.contrib", optax.contrib)):
        for name in module.__all__:
            if inspect.isfunction(getattr(module, name)):
                yield f"{path}.{name}"


def test_every_function_has_the_arguments_of_optaxs(needs):
    needs("optax")
    show = (
        "lambda f: [(p.name, p.kind.name, repr(getattr(p.default, '__name__', p.default)))"
        " for p in inspect.signature(f).parameters.values() if p.name != 'decay_rate_fn']"
    )
    listing = f"{{name: ({show})(eval(name)) for name in {list(public_functions())}}}"
    worker = Worker("optax", 1)
    try:
        (theirs,) = worker.ask("script", source=f"import inspect, optax\nprint({listing})")
    finally:
        worker.close()
    assert eval(listing, {"inspect": inspect, "optax": optax}) == theirs


@pytest.mark.parametrize("framework", ["optax", "transformers"])
def test_each_op_of_the_library_is_here_or_has_its_reason_in_the_docs(needs, root, framework):
    needs(framework)
    ops = [op for op in catalogue.select([f"{framework}.*"]) if op.frameworks == {framework}]
    with References(ops, "live") as references:
        rows = coverage(references, [f"{framework}.*"])
    assert len(rows) > 12
    docs = (root / "docs/optax.md").read_text()
    for row in rows:
        is_explained = row["status"] == "left out" and row["op"].partition(".")[2] in docs
        assert row["status"] == "implemented" or is_explained, row


@pytest.mark.parametrize("name", ["adam", "amsgrad", "adan", "optimistic_adam_v2"])
def test_up_to_four_slots_take_one_compiled_pass(monkeypatch, name):
    monkeypatch.delattr("impl.optax.fusing._plainly")
    transformation, params = getattr(impl.optax, name)(0.1), [np.ones(5, "float32")]
    with impl.use_backend("numba"):
        (update,), _ = transformation.update(params, transformation.init(params), params)
    assert (update < 0).all()
