"""The bridge in real torch. `test_bridge` runs these in a process of their own."""

import copy
import io

import numpy as np
import pytest
import torch

import impl
from suites import catalogue
from suites.conformance.subjects import public

KERAS = impl.keras.optimizers


def model(dtype=torch.float64):
    torch.manual_seed(0)
    layers = torch.nn.Linear(3, 4, bias=False), torch.nn.Tanh(), torch.nn.Linear(4, 2, bias=False)
    return torch.nn.Sequential(*layers).to(dtype)


def train(net, optimizer, steps, scheduler=None):
    x = torch.linspace(-1, 1, 24, dtype=net[0].weight.dtype).view(8, 3)

    def closure():
        optimizer.zero_grad()
        (loss := (net(x) - x[:, :2] ** 2).square().mean()).backward()
        return loss

    for _ in range(steps):
        optimizer.step(closure)
        if scheduler:
            scheduler.step()
    return torch.cat([w.detach().flatten() for w in net.parameters()])


def groups(net):
    return [{"params": net[0].parameters(), "weight_decay": 0.1}, {"params": net[2].parameters()}]


@pytest.mark.parametrize("name", ["SGD", "RMSprop", "Adam"])
def test_groups_and_a_cycled_momentum_as_in_torch(name):
    results = []
    for bridged in (False, True):
        params = groups(net := model())
        kind = getattr(impl.torch.optim if bridged else torch.optim, name)
        optimizer = impl.as_torch_optimizer(kind, params) if bridged else kind(params)
        results.append(
            train(
                net, optimizer, 30, torch.optim.lr_scheduler.OneCycleLR(optimizer, [0.1, 0.01], 40)
            )
        )
    torch.testing.assert_close(*results, rtol=0, atol=1e-10)


def test_keras_steps_in_place_under_a_scheduler():
    net, own = model(), KERAS.Adam(0.5, weight_decay=0.1)
    optimizer = impl.as_torch_optimizer(given := copy.deepcopy(own), net.named_parameters())
    assert isinstance(optimizer, torch.optim.Optimizer)
    scheduler = torch.optim.lr_scheduler.CyclicLR(optimizer, 0.01, 0.1, 3)
    arrays, address = (
        [w.detach().numpy().copy() for w in net.parameters()],
        net[0].weight.data_ptr(),
    )
    for _ in range(8):
        own.learning_rate, own.beta_1 = (
            scheduler.get_last_lr()[0],
            optimizer.param_groups[0]["betas"][0],
        )
        train(net, optimizer, 1, scheduler)
        own.apply([w.grad.numpy() for w in net.parameters()], arrays)
    np.testing.assert_array_equal(net[0].weight.detach(), arrays[0])
    np.testing.assert_array_equal(optimizer.state[net[0].weight]["momentum"], own.variables[2])
    assert (net[0].weight.data_ptr(), given.iterations) == (address, 8)


NEEDS = {
    "LossScale": dict(inner_optimizer=KERAS.SGD(0.1), initial_scale=1.0),
    "Multi": dict(optimizer_map=KERAS.OptimizerMap(KERAS.SGD(0.1))),
}
OPS = [
    op
    for op in catalogue.OPS.values()
    if op.kind == "optimizer" and isinstance(public(op.id), type)
]


@pytest.mark.parametrize(
    "op", [op.id for op in OPS if not any(x in op.id for x in ("fluid", "Sparse", "AdagradDAO"))]
)
def test_any_optimizer_trains_and_resumes_bit_for_bit(op):
    options = {"lr" if op.startswith("torch") else "learning_rate": 0.02}
    options |= {"momentum": 0.9} if op.endswith("MomentumOptimizer") else {}
    options = NEEDS.get(op.rpartition(".")[2].removesuffix("Optimizer"), options)
    net, start = model(), train(model(), None, 0)
    train(net, optimizer := impl.as_torch_optimizer(public(op), net.parameters(), **options), 3)
    torch.save(optimizer.state_dict(), file := io.BytesIO())
    (other := model()).load_state_dict(net.state_dict())
    resumed = impl.as_torch_optimizer(public(op), other.parameters(), **options)
    resumed.load_state_dict(torch.load(io.BytesIO(file.getvalue())))
    copies = copy.deepcopy((net, optimizer))
    end = train(net, optimizer, 3)
    assert [torch.equal(end, x) for x in (train(other, resumed, 3), train(*copies, 3), start)] == [
        True,
        True,
        False,
    ]


def test_a_sparse_gradient_touches_only_its_rows():
    tables = [
        torch.nn.Embedding.from_pretrained(torch.ones(5, 2), freeze=False, sparse=True)
        for _ in "ab"
    ]
    optimizers = (
        torch.optim.SparseAdam(tables[0].parameters(), 0.1),
        impl.as_torch_optimizer(impl.torch.optim.SparseAdam, tables[1].parameters(), lr=0.1),
    )
    for table, optimizer in zip(tables, optimizers, strict=True):
        for rows in ([1, 3, 1], [0, 1]):
            optimizer.zero_grad()
            table(torch.tensor(rows)).square().sum().backward()
            optimizer.step()
    torch.testing.assert_close(tables[0].weight, tables[1].weight)
    assert (tables[1].weight[:, 0] == 1).tolist() == [False, False, True, False, True]


def test_bfloat16_and_a_schedule_of_its_own():
    net, schedule = model(torch.bfloat16), KERAS.schedules.ExponentialDecay(0.5, 1, 0.5)
    optimizer = impl.as_torch_optimizer(KERAS.SGD(schedule, momentum=0.5), net.parameters())
    assert not torch.equal(train(net, optimizer, 0), train(net, optimizer, 2))
    optimizer.load_state_dict(optimizer.state_dict())
    train(net, optimizer, 1)
    assert optimizer.param_groups[0]["lr"] == 0.0625


def test_refusals():
    net = model()
    with pytest.raises(ValueError, match="'param_0' is on meta"):
        impl.as_torch_optimizer(KERAS.SGD(), [torch.ones(2, device="meta")])
    with pytest.raises(TypeError, match="one of impl's optimizers"):
        impl.as_torch_optimizer(torch.optim.SGD, net.parameters())
    with pytest.raises(ValueError, match="has other parameters"):
        impl.as_torch_optimizer(impl.torch.optim.SGD([np.ones(2)]), net.parameters())
    bound = impl.torch.optim.AdamW([w.detach().numpy() for w in net.parameters()])
    train(net, impl.as_torch_optimizer(bound, net.parameters()), 2)
    assert bound.state_dict()["state"][0]["step"] == 2
    optimizer = impl.as_torch_optimizer(KERAS.Adam(), net.parameters())
    with pytest.raises(
        ValueError, match=r"is of another optimizer, not of keras\.optimizers\.Adam"
    ):
        optimizer.load_state_dict(torch.optim.Adam(net.parameters()).state_dict())
    stale = net(torch.ones(3, dtype=torch.float64)).sum()
    train(net, optimizer, 1)
    with pytest.raises(RuntimeError, match="modified by an inplace operation"):
        stale.backward()
    with pytest.raises(RuntimeError, match="memory has moved"):
        train(net.float(), optimizer, 1)


@pytest.mark.parametrize(
    ("kind", "own"),
    [
        (KERAS.SGD, dict(momentum=0.9)),
        (KERAS.RMSprop, dict(momentum=0.9, centered=True)),
        (KERAS.Adam, dict(amsgrad=True)),
    ],
)
def test_a_group_decides_its_slots_when_it_is_made(kind, own):
    net = model()
    expected = train(net, impl.as_torch_optimizer(kind(**own), net.parameters()), 6)
    for given in (kind, kind()):
        net = model()
        optimizer = impl.as_torch_optimizer(
            given, [{"params": [w], **own} for w in net.parameters()]
        )
        train(net, optimizer, 3)
        assert torch.equal(train(*copy.deepcopy((net, optimizer)), 3), expected)
        assert len(optimizer.state[net[2].weight]) == len(own) + ["SGD", "RMSprop", "Adam"].index(
            kind.__name__
        )
    optimizer = impl.as_torch_optimizer(kind(), net.parameters())
    optimizer.param_groups[0].update(own)
    with pytest.raises(ValueError, match="needs other slots"):
        train(net, optimizer, 1)


@pytest.mark.parametrize(
    ("key", "hint"),
    [
        ("learning_rate", "'lr'"),
        ("beta_1", "'betas'"),
        ("eps", "'epsilon'"),
        ("weight_decay", "has"),
    ],
)
def test_a_key_that_would_be_ignored_is_refused(key, hint):
    kind, net = impl.tf.train.AdamOptimizer, model()
    with pytest.raises(ValueError, match=f"would ignore a group's '{key}'.*{hint}"):
        impl.as_torch_optimizer(kind(), [{"params": net.parameters(), key: 0.5}])
    optimizer = impl.as_torch_optimizer(kind(), [{"params": net.parameters(), "name": "mine"}])
    optimizer.param_groups[0][key] = 0.5
    with pytest.raises(ValueError, match="would ignore"):
        train(net, optimizer, 1)


def test_a_paddle_scheduler_drives_every_group():
    ours, theirs = model(), model()
    rate = impl.paddle.optimizer.lr.ExponentialDecay(0.5, 0.5)
    params = [{"params": [w]} for w in ours.parameters()]
    bridged = impl.as_torch_optimizer(impl.paddle.optimizer.SGD, params, learning_rate=rate)
    stock = torch.optim.SGD(theirs.parameters(), 0.5)
    expected = train(theirs, stock, 4, torch.optim.lr_scheduler.ExponentialLR(stock, 0.5))
    torch.testing.assert_close(train(ours, bridged, 4, rate), expected, rtol=0, atol=1e-10)
