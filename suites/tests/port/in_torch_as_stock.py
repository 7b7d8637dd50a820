"""The bridge is a drop-in: each scenario gives what it gives with torch's own optimizer.

`test_bridge` runs these in a process of their own.
"""

import copy
import io
import warnings
from functools import partial

import pytest
import torch
from torch.distributed.checkpoint.state_dict import (
    get_optimizer_state_dict,
    set_optimizer_state_dict,
)

import impl

SCENARIOS = []


def scenario(function):
    SCENARIOS.append(function)
    return function


def stock(name, params, **options):
    return getattr(torch.optim, name)(params, **options)


def bridged(name, params, **options):
    return impl.as_torch_optimizer(getattr(impl.torch.optim, name), params, **options)


def weight(*shape):
    values = torch.arange(1.0, 1 + torch.Size(shape).numel()).view(shape)
    return torch.nn.Parameter(values / 4)


def step(optimizer, times=1):
    for _ in range(times):
        for group in optimizer.param_groups:
            for param in filter(torch.is_floating_point, group["params"]):
                param.grad = torch.cos(3 * param.detach())
        optimizer.step()


@scenario
def a_slot_is_written_in_place(make):
    optimizer = make("SGD", [w := weight(2)], lr=1.0, momentum=0.9)
    step(optimizer, 3)
    optimizer.state[w]["momentum_buffer"].fill_(10)
    step(optimizer)
    return w


@scenario
def a_slot_is_replaced(make):
    optimizer = make("SGD", [w := weight(2)], lr=1.0, momentum=0.9)
    for value in (torch.full([2], 10.0), None, torch.ones(2)):
        optimizer.state[w]["momentum_buffer"] = value
        step(optimizer, 3)
    optimizer.state[w]["momentum_buffer"].data = torch.zeros(2)
    step(optimizer)
    return w, optimizer.state[w]


@scenario
def the_state_is_cleared(make):
    optimizer = make("Adam", [a := weight(2), b := weight(3)], lr=0.1)
    for forget in (optimizer.state.clear, lambda: optimizer.state.pop(a), lambda: None):
        step(optimizer, 3)
        forget()
    optimizer.state[b].clear()
    step(optimizer)
    return a, b, optimizer.state[a], optimizer.state[b]


@scenario
def the_count_of_steps_is_live(make):
    optimizer = make("Adam", [a := weight(2), b := weight(3)], lr=0.1)
    step(optimizer)
    held = optimizer.state[a]["step"]
    step(optimizer, 2)
    counted = held.clone()
    held.fill_(100)
    step(optimizer)
    return a, b, counted, optimizer.state[a]["step"], optimizer.state[b]["step"]


@scenario
def the_rate_is_a_tensor(make):
    rate = torch.tensor(0.1)
    optimizer = make("SGD", [w := weight(1)], lr=rate)
    step(optimizer, 2)
    rate.fill_(0.01)
    step(optimizer)
    return w


@scenario
def the_closure_sets_the_rate(make):
    optimizer = make("SGD", [w := weight(2)], lr=0.1)

    def closure():
        optimizer.param_groups[0]["lr"] = 0.5
        loss = w.square().sum()
        loss.backward()
        return loss

    return optimizer.step(closure), w


@scenario
def groups_are_added_removed_and_grown(make):
    a, b, c, d = weight(1), weight(2), weight(3), weight(4)
    optimizer = make("AdamW", [{"params": [a]}, {"params": []}, {"params": [b], "lr": 0.1}])
    step(optimizer, 3)
    optimizer.add_param_group({"params": [c], "weight_decay": 0.5})
    step(optimizer, 3)
    optimizer.param_groups.pop()
    optimizer.param_groups[1]["params"].append(d)
    step(optimizer, 3)
    del optimizer.param_groups[0]
    step(optimizer, 3)
    return a, b, c, d


@scenario
def a_frozen_integer_parameter(make):
    frozen = torch.nn.Parameter(torch.ones(2, dtype=torch.int64), requires_grad=False)
    optimizer = make("Adam", [frozen, w := weight(2)], lr=0.1)
    step(optimizer, 2)
    return w, optimizer.state_dict()["state"]


@scenario
def the_memory_moves(make):
    params = [weight(2, 2), weight(3)]
    optimizer = make("Adam", params, lr=0.1)
    step(optimizer, 3)
    torch.nn.utils.vector_to_parameters(torch.linspace(0, 1, 7), params)
    step(optimizer, 3)
    params[0].data = params[0].data.t()
    step(optimizer, 3)
    return params


@scenario
def hooks(make):
    optimizer, calls = make("SGD", [w := weight(2)], lr=0.1, momentum=0.5), []
    optimizer.register_step_pre_hook(lambda *_: calls.append(1))
    optimizer.register_step_post_hook(lambda *_: calls.append(2))
    optimizer.register_state_dict_pre_hook(lambda _: calls.append(3))

    def doubled(_, saved):
        buffer = saved["state"][0]["momentum_buffer"]
        return saved | {"state": {0: {"momentum_buffer": 2 * buffer}}}

    optimizer.register_state_dict_post_hook(doubled)
    optimizer.register_load_state_dict_pre_hook(doubled)
    optimizer.register_load_state_dict_post_hook(lambda _: calls.append(4))
    step(optimizer, 2)
    optimizer.load_state_dict(optimizer.state_dict())
    step(optimizer)
    return w, calls


@scenario
def lbfgs_and_the_version_counter(make):
    optimizer = make("LBFGS", [w := weight(3)], max_iter=3, line_search_fn="strong_wolfe")

    def closure():
        optimizer.zero_grad()
        loss = (w - 2).pow(4).sum()
        loss.backward()
        return loss

    stale = w.square().sum()
    losses = [optimizer.step(closure) for _ in range(2)]
    with pytest.raises(RuntimeError, match="modified by an inplace operation"):
        stale.backward()
    return w, losses, optimizer.state[w]["n_iter"]


@scenario
def a_grad_scaler_skips_an_overflow(make):
    optimizer, scaler = make("Adam", [w := weight(2)], lr=0.1), torch.amp.GradScaler("cpu")
    for factor in (1.0, torch.inf, 2.0):
        optimizer.zero_grad()
        scaler.scale(factor * w.square().sum()).backward()
        scaler.step(optimizer)
        scaler.update()
    return w, optimizer.state[w]["step"], scaler.get_scale()


@scenario
def a_key_of_the_users_own_in_the_state(make):
    optimizer = make("Adam", [w := weight(2)], lr=0.1)
    optimizer.state["calls"] = 3
    step(optimizer, 2)
    return w, optimizer.state["calls"]


@scenario
def an_old_checkpoint_in_another_dtype_with_a_scalar(make):
    step(old := stock("Adam", [weight(), weight(2)], lr=0.1), 2)
    saved = old.state_dict()
    del saved["param_groups"][0]["decoupled_weight_decay"]
    params = [torch.nn.Parameter(weight(*shape).double()) for shape in ((), (2,))]
    optimizer = make("Adam", params)
    with warnings.catch_warnings(action="ignore", category=FutureWarning):
        optimizer.load_state_dict(saved)
    step(optimizer, 2)
    return params


@scenario
def a_copy_goes_on(make):
    optimizer = make("Adagrad", [w := weight(2)], lr=0.1)
    started = copy.deepcopy(optimizer.state[w])
    step(optimizer, 2)
    torch.save((w, optimizer), file := io.BytesIO())
    loaded = torch.load(io.BytesIO(file.getvalue()), weights_only=False)
    copies = [loaded, copy.deepcopy((w, optimizer))]
    for _, other in copies:
        step(other, 2)
    return started, w, [param for param, _ in copies]


@pytest.mark.parametrize("run", SCENARIOS, ids=lambda run: run.__name__)
def test_as_with_the_stock_optimizer(run):
    torch.testing.assert_close(run(bridged), run(stock))


NAMES = [name for name in impl.torch.optim.__all__ if name[0].isupper()]
STEPPED = sorted(set(NAMES) - {"Optimizer", "SparseAdam"})


def descend(optimizer, times):
    def closure():
        optimizer.zero_grad()
        params = [w for group in optimizer.param_groups for w in group["params"]]
        loss = sum(torch.sin(3 * w).sum() + w.square().sum() for w in params)
        loss.backward()
        return loss

    for _ in range(times):
        optimizer.step(closure)


@pytest.mark.parametrize("name", STEPPED)
@pytest.mark.parametrize(("first", "second"), [(stock, bridged), (bridged, stock)])
def test_a_state_dict_passes_between_the_two(name, first, second):
    options = {"SGD": dict(momentum=0.9), "LBFGS": dict(max_iter=2)}.get(name, {}) | dict(lr=0.05)
    steady = stock(name, [expected := weight(2, 3)], **options)
    descend(steady, 6)
    old = first(name, [w := weight(2, 3)], **options)
    descend(old, 3)
    torch.save(old.state_dict(), file := io.BytesIO())
    new = second(name, [w], **options | dict(lr=9.0))
    new.load_state_dict(torch.load(io.BytesIO(file.getvalue())))
    descend(new, 3)
    # Muon's products are in bfloat16.
    torch.testing.assert_close(w, expected, rtol=0, atol=1e-2 if name == "Muon" else 1e-5)
    assert new.state_dict()["param_groups"] == steady.state_dict()["param_groups"]


@pytest.mark.parametrize(
    ("first", "second"),
    [
        (partial(bridged, "AdamW"), partial(stock, "AdamW")),
        (partial(stock, "AdamW"), partial(bridged, "AdamW")),
        [partial(impl.as_torch_optimizer, impl.keras.optimizers.Nadam)] * 2,
    ],
)
def test_distributed_checkpoints(first, second):
    torch.manual_seed(0)
    model = torch.nn.Linear(2, 2)
    old = first(model.parameters())
    step(old, 3)
    other = copy.deepcopy(model)
    new = second(other.parameters())
    set_optimizer_state_dict(other, new, copy.deepcopy(get_optimizer_state_dict(model, old)))
    step(old, 3)
    step(new, 3)
    torch.testing.assert_close(other.state_dict(), model.state_dict())


def test_torch_compile_does_not_trace_into_the_step():
    from torch._dynamo.utils import counters

    optimizer = bridged("Adam", [w := weight(2)], lr=0.1)
    steady = stock("Adam", [expected := weight(2)], lr=0.1)
    compiled = torch.compile(optimizer.step, backend="eager")
    frames = []
    for _ in range(5):
        w.grad = torch.cos(3 * w.detach())
        compiled()
        step(steady)
        frames.append(counters["frames"]["total"])
    assert frames[1:] == frames[:-1]
    torch.testing.assert_close(w, expected)
