"""The bridge in real torch. `test_bridge` runs these in a process of their own."""

import copy
import io

import numpy as np
import pytest
import torch

import impl
from impl.porting.forms import is_optimizer
from impl.records import Role, declared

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
    assert net[0].weight.data_ptr() == address
    assert given.iterations == 8


WRAPPED = {
    KERAS.LossScaleOptimizer: dict(inner_optimizer=KERAS.SGD(0.1), initial_scale=1.0),
    KERAS.MultiOptimizer: dict(optimizer_map=KERAS.OptimizerMap(KERAS.SGD(0.1))),
}
# One takes only sparse gradients, and one needs a count of steps that its caller keeps.
RECORDS = [
    record
    for record in declared()
    if is_optimizer(record.target) and record.takes.dense and not record.argument(Role.STEP)
]


@pytest.mark.parametrize("record", RECORDS, ids=lambda record: record.op)
def test_any_optimizer_trains_and_resumes_bit_for_bit(record):
    usual = {Role.RATE: 0.02, Role.OWN_RATE: False, Role.MOMENTUM: 0.5}
    options = WRAPPED.get(record.target) or record.spelled(usual)
    net, start = model(), train(model(), None, 0)
    train(net, optimizer := impl.as_torch_optimizer(record.target, net.parameters(), **options), 3)
    torch.save(optimizer.state_dict(), file := io.BytesIO())
    (other := model()).load_state_dict(net.state_dict())
    resumed = impl.as_torch_optimizer(record.target, other.parameters(), **options)
    resumed.load_state_dict(torch.load(io.BytesIO(file.getvalue())))
    copies = copy.deepcopy((net, optimizer))
    end = train(net, optimizer, 3)
    assert torch.equal(train(other, resumed, 3), end)
    assert torch.equal(train(*copies, 3), end)
    assert not torch.equal(start, end)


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
    with pytest.raises(ValueError, match="has different parameters"):
        impl.as_torch_optimizer(impl.torch.optim.SGD([np.ones(2)]), net.parameters())
    bound = impl.torch.optim.AdamW([w.detach().numpy() for w in net.parameters()])
    train(net, impl.as_torch_optimizer(bound, net.parameters()), 2)
    assert bound.state_dict()["state"][0]["step"] == 2
    optimizer = impl.as_torch_optimizer(KERAS.Adam(), net.parameters())
    with pytest.raises(ValueError, match="is it another optimizer's"):
        optimizer.load_state_dict(torch.optim.Adam(net.parameters()).state_dict())
    lamb = impl.as_torch_optimizer(KERAS.Lamb(), net.parameters())
    with pytest.raises(ValueError, match=r"saved by keras\.optimizers\.Lamb, not by keras"):
        optimizer.load_state_dict(lamb.state_dict())
    stale = net(torch.ones(3, dtype=torch.float64)).sum()
    train(net, optimizer, 1)
    with pytest.raises(RuntimeError, match="modified by an inplace operation"):
        stale.backward()
    with pytest.raises(TypeError, match="'param_0' has dtype float32"):
        train(net.float(), optimizer, 1)


@pytest.mark.parametrize(
    ("kind", "own", "slot"),
    [
        (KERAS.SGD, dict(momentum=0.9), "momentum"),
        (KERAS.RMSprop, dict(momentum=0.9, centered=True), "average_gradient"),
        (KERAS.Adam, dict(amsgrad=True), "velocity_hat"),
    ],
)
def test_a_group_decides_its_slots_when_it_is_made(kind, own, slot):
    net = model()
    expected = train(net, impl.as_torch_optimizer(kind(**own), net.parameters()), 6)
    for given in (kind, kind()):
        net = model()
        optimizer = impl.as_torch_optimizer(
            given, [{"params": [w], **own} for w in net.parameters()]
        )
        train(net, optimizer, 3)
        assert torch.equal(train(*copy.deepcopy((net, optimizer)), 3), expected)
        assert slot in optimizer.state[net[2].weight]
    optimizer = impl.as_torch_optimizer(kind(), net.parameters())
    optimizer.param_groups[0].update(own)
    with pytest.raises(ValueError, match="needs different optimizer state"):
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


def in_two_groups(optimizer, *gradients, **second):
    params = [torch.zeros(1) for _ in gradients]
    for param, gradient in zip(params, gradients, strict=True):
        param.grad = torch.tensor([gradient])
    groups = [{"params": params[:1]}, {"params": params[1:], **second}]
    return params, impl.as_torch_optimizer(optimizer, groups)


def test_a_global_norm_is_that_of_all_groups():
    scaled = KERAS.LossScaleOptimizer(KERAS.SGD(1.0, global_clipnorm=1.0), initial_scale=1.0)
    params, optimizer = in_two_groups(scaled, 3.0, 4.0)
    optimizer.step()
    assert torch.cat(params).tolist() == pytest.approx([-0.6, -0.8])


def test_an_overflow_in_one_group_skips_the_step_of_all():
    scaled = KERAS.LossScaleOptimizer(KERAS.SGD(1.0), initial_scale=1.0)
    params, optimizer = in_two_groups(scaled, float("inf"), 4.0)
    optimizer.step()
    assert torch.cat(params).tolist() == [0, 0]
    assert scaled.scale_loss(1.0) == 0.5


def test_a_refused_gradient_in_one_group_leaves_all_as_they_were():
    params, optimizer = in_two_groups(impl.tfjava.Adam(), 1.0, 1.0)
    params[1].grad = params[1].grad.to_sparse()
    with pytest.raises(TypeError, match="is sparse"):
        optimizer.step()
    assert torch.cat(params).tolist() == [0, 0]
    assert optimizer.state[params[0]]["iterations"] == 0


def test_a_group_that_joins_late_has_the_optimizers_count():
    first, late = torch.zeros(1), torch.zeros(1)
    first.grad, late.grad = torch.ones(1), torch.ones(1)
    schedule = KERAS.schedules.ExponentialDecay(1.0, 1, 0.5)
    optimizer = impl.as_torch_optimizer(KERAS.SGD(schedule), [first])
    for _ in range(3):
        optimizer.step()
    optimizer.add_param_group({"params": [late]})
    optimizer.step()
    assert late.item() == -0.125


@pytest.mark.parametrize(
    ("kind", "names"),
    [
        (KERAS.Nadam, ("beta_1", "beta_2")),
        (impl.tf.train.AdamOptimizer, ("beta1", "beta2")),
        (impl.tfjava.Nadam, ("beta_one", "beta_two")),
    ],
)
@pytest.mark.parametrize("joins_at", [0, 3])
def test_a_group_with_betas_of_its_own_steps_as_an_optimizer_with_those(kind, names, joins_at):
    first, late, other, expected = (
        torch.zeros(1),
        torch.zeros(1),
        np.zeros(1, "f"),
        np.zeros(1, "f"),
    )
    first.grad, late.grad = torch.ones(1), torch.ones(1)
    optimizer = impl.as_torch_optimizer(kind(0.5), [first])
    alone = kind(0.5, **dict(zip(names, (0.5, 0.75), strict=True)))
    if kind is KERAS.Nadam:
        alone.build([other, expected])
    for step in range(6):
        if step == joins_at:
            optimizer.add_param_group({"params": [late], "betas": (0.5, 0.75)})
        optimizer.step()
        stepped = [other, expected] if step >= joins_at else [other]
        alone.apply_gradients([(np.ones(1, "f"), w) for w in stepped])
    assert late.item() == pytest.approx(expected.item(), 1e-6)


def test_a_parameter_stays_excluded_from_decay():
    def spared():
        w, b = torch.ones(1), torch.ones(1)
        given = KERAS.AdamW(0.1, weight_decay=0.5)
        given.exclude_from_weight_decay(var_list=[b.numpy()])
        return [w, b], impl.as_torch_optimizer(given, [{"params": [w]}, {"params": [b]}])

    moved = spared()
    torch.nn.utils.vector_to_parameters(torch.ones(2), moved[0])
    for params, optimizer in (spared(), copy.deepcopy(spared()), moved):
        for param in params:
            param.grad = torch.zeros(1)
        optimizer.step()
        assert torch.cat(params).tolist() == pytest.approx([0.95, 1.0])


def excluding_biases():
    optimizer = KERAS.AdamW(0.1, weight_decay=0.5)
    optimizer.exclude_from_weight_decay(var_names=["bias"])
    return optimizer, {}


@pytest.mark.parametrize(
    "picking",
    [
        excluding_biases,
        lambda: (KERAS.Muon(exclude_layers=["bias"]), {}),
        lambda: (KERAS.MultiOptimizer(KERAS.OptimizerMap(KERAS.SGD(), {"bias": KERAS.Adam()})), {}),
        lambda: (impl.paddle.optimizer.AdamW, dict(apply_decay_param_fun=lambda x: x != "bias")),
    ],
)
def test_picking_by_name_needs_names(picking):
    layer = torch.nn.Linear(2, 2)
    optimizer, options = picking()
    with pytest.raises(ValueError, match=r"pass model\.named_parameters"):
        impl.as_torch_optimizer(optimizer, layer.parameters(), **options)
    optimizer, options = picking()
    impl.as_torch_optimizer(optimizer, layer.named_parameters(), **options)


def test_the_state_of_any_dialect_is_live():
    w = torch.zeros(1)
    w.grad = torch.ones(1)
    optimizer = impl.as_torch_optimizer(given := KERAS.SGD(1.0, momentum=0.5), [w])
    optimizer.step()
    optimizer.state[w]["momentum"] = torch.tensor([8.0])
    optimizer.step()
    assert w.item() == -1 + (4 - 1)
    optimizer.state.clear()
    optimizer.step()
    assert w.item() == 2 - 1
    assert given.iterations == 1


@pytest.mark.parametrize("kind", [impl.torch.optim.Adam, KERAS.Adam, impl.tf.train.AdamOptimizer])
@pytest.mark.parametrize("spoil", ["a part is missing", "a slot has another shape"])
def test_refused_state_changes_nothing(kind, spoil):
    nets = model(), model()
    optimizers = [impl.as_torch_optimizer(kind, net.parameters()) for net in nets]
    for net, optimizer in zip(nets, optimizers, strict=True):
        train(net, optimizer, 2)
    for name in list(optimizers[0].state_dict()["state"][1]):
        saved = copy.deepcopy(optimizers[0].state_dict())
        saved["param_groups"][0]["lr"] = 9.0
        if spoil == "a part is missing":
            del saved["state"][1][name]
        else:
            saved["state"][1][name] = torch.ones(7, dtype=torch.float64)
        with pytest.raises(ValueError, match=name):
            optimizers[0].load_state_dict(saved)
    assert torch.equal(*(train(*pair, 2) for pair in zip(nets, optimizers, strict=True)))


def test_an_optimizer_that_is_under_way_keeps_its_state_and_its_groups():
    ours, theirs = model(), model()
    stock = torch.optim.Adam(
        [{"params": [w], "lr": 0.1**i} for i, w in enumerate(theirs.parameters(), 1)]
    )
    train(theirs, stock, 2)
    ours.load_state_dict(theirs.state_dict())
    given = impl.torch.optim.Adam([{"params": [w.detach().numpy()]} for w in ours.parameters()])
    given.load_state_dict(stock.state_dict())
    bridged = impl.as_torch_optimizer(given, ours.parameters())
    torch.testing.assert_close(train(ours, bridged, 2), train(theirs, stock, 2))


def ones_stepped(optimizer):
    params = [w for group in optimizer.param_groups for w in group["params"]]
    for w in params:
        w.grad = torch.ones_like(w)
    optimizer.step()
    return [w.item() for w in params]


def zero():
    return torch.zeros(1, requires_grad=True)


def test_under_a_schedule_a_group_cannot_have_its_own_rate():
    sgd = KERAS.SGD(KERAS.schedules.ExponentialDecay(1.0, 1, 0.5))
    with pytest.raises(TypeError, match="follows a schedule"):
        impl.as_torch_optimizer(sgd, [{"params": [zero()]}, {"params": [zero()], "lr": 0.0}])


@pytest.mark.parametrize(
    "base", [KERAS.SGD, impl.tf.train.GradientDescentOptimizer, impl.tfjava.GradientDescent]
)
def test_a_subclass_takes_the_step_through_its_own_call(base):
    class Doubling(base):
        def apply_gradients(self, pairs):
            return super().apply_gradients([(2 * g, w) for g, w in pairs])

    params = [{"params": [zero()]}, {"params": [zero()], "lr": 0.25}]
    assert ones_stepped(impl.as_torch_optimizer(Doubling(learning_rate=1.0), params)) == [-2, -0.5]


def test_a_setting_that_is_set_on_the_optimizer_itself_is_kept():
    optimizer = impl.as_torch_optimizer(sgd := KERAS.SGD(1.0), [zero()])
    ones_stepped(optimizer)
    sgd.learning_rate = 0.5
    assert optimizer.state_dict()["param_groups"][0]["lr"] == 0.5
    sgd.learning_rate = 0.25
    optimizer.add_param_group({"params": [zero()]})
    assert ones_stepped(optimizer) == [-1.25, -1]
