"""Programs of optax and Hugging Face at the edges: zeros, ties, and phases of one step."""

from suites.catalogue.programs.program import Program

_ONCE = """
floats = lambda *values: array(np.float32(values))
def once(tx, g, w, **extra):
    return tx.update([g], tx.init([w]), [w], **extra)[0]
"""

_NORMS = """
zero, unit, other = floats(0, 0), floats(1, 0), floats(3, 4)
pairs = [(g, w) for g in (zero, unit, other) for w in (zero, unit, other)]
stack = array(np.arange(1, 25, dtype="float32").reshape(3, 2, 4).swapaxes(0, 1) ** 2)
# Its norm is 4, so no step of the clip rounds. optax rounds after each, and impl only once.
halves = array(np.float16([2, -2, 2, 2]))
row = array(np.float32([[1, 2, 3, 4]]))
result = [
    [once(optax.scale_by_trust_ratio(trust_coefficient=0.5), *pair) for pair in pairs],
    [once(optax.scale_by_polyak(), floats(g, 0), unit, value=0.5) for g in (1e-5, 2**-26)],
    once(optax.adaptive_grad_clip(0.1), row, row[:, ::-1]),
    once(optax.adaptive_grad_clip(1e-4), floats(3e-7, 4e-7), zero),
    once(optax.clip_by_global_norm(0.0), zero, zero),
    once(optax.scale_by_factored_rms(min_dim_size_to_factor=3), stack, stack)[0][:, 0],
    optax.sgd(lambda count: 0.5).update(unit, optax.sgd(lambda count: 0.5).init(unit))[0],
    once(optax.clip_by_global_norm(1.0), floats(1, 2, 3, 4)[::2], zero),
    once(optax.clip_by_global_norm(1.0), halves, halves),
    once(optax.scale_by_trust_ratio(), floats(1e-6, 0, 0, 0), halves),
    once(optax.scale_by_trust_ratio(eps=-1.0), unit, other),
    once(optax.scale_by_polyak(max_learning_rate=np.nan), unit, unit, value=0.5),
    optax.contrib.schedule_free_sgd().init([]).step_count,
]
"""

#: More slots than one pure pass takes, more than any kernel takes, and more coefficients.
_LONG_CHAINS = """
adan, adam = optax.scale_by_adan(eps=1.0), optax.scale_by_adam(eps=1.0)
chains = [adan, optax.trace(0.5)], [adan, adan, adam], [optax.scale(1.125)] * 25
result = [once(optax.chain(*links), floats(1, -2), floats(0, 0)) for links in chains]
"""

_SKIPPED = """
nan, three = [floats(np.nan, 1)], [floats(1, 1, 1)]
large = lambda most: optax.skip_large_updates(three, 0, three, most)
result = [optax.skip_not_finite(nan, 0, nan), large(3.0), large(3.5)]
tx = optax.MultiSteps(optax.sgd(0.5), 1)
zeros = [floats(0, 1)]
result.append(tx.update(zeros, tx.init(zeros), zeros)[1].acc_grads)
"""

_INJECTED = """
def rate(given, params, later=None):
    tx = optax.inject_hyperparams(optax.sgd)(learning_rate=given)
    state = tx.init([floats(1)])
    if later:
        state.hyperparams["learning_rate"] = later
    state = tx.update([floats(1)], state, params)[1]
    return state.hyperparams["learning_rate"]
half = [array(np.float16([1]))]
result = [rate(array(np.float32(0.1)), None), rate(0.1, half), rate(0.1, half, 0.3)]
"""

_MUON = """
square = array(np.float32([[1, 2], [-3, 5]]))
def orthogonal(way, g):
    numbers = [optax.contrib.MuonDimensionNumbers()]
    tx = optax.contrib.scale_by_muon(
        ns_steps=1, preconditioning=way, weight_dimension_numbers=numbers
    )
    return once(tx, g, square)
result = [orthogonal(way, square * size) for way in ("aol", "schatten") for size in (1, 1e-6)]
result.append(orthogonal("spectral", square * floats(np.nan, 1)))
"""

_COUNTS = """
cosine = dict(init_value=0.0, peak_value=0.5, warmup_steps=1, decay_steps=3)
schedules = [
    optax.linear_schedule(1.0, 0.5, 4, 2),
    optax.linear_schedule(1.0, 0.5, 1),
    optax.exponential_decay(1.0, 2, 1.0, end_value=0.5),
    optax.sgdr_schedule([cosine] * 3),
    optax.piecewise_interpolate_schedule("linear", 1.0, {2: 0.5, 3: 0.5}),
]
counts = [0.5, 2.5, 7, array(np.int32(0)), array(np.int32(3))]
result = [[np.float32(schedule(count)) for count in counts] for schedule in schedules]
"""

_SHORT_PHASES = """
def rates(name, *arguments, **options):
    optimizer = torch.optim.SGD([parameter([1.0])], 0.5)
    scheduler = getattr(transformers, name)(optimizer, *arguments, **options)
    found = []
    for _ in range(4):
        found.append(scheduler.get_last_lr()[0])
        scheduler.step()
    return np.array(found, float)
result = [
    rates("get_linear_schedule_with_warmup", 1, 2),
    rates("get_cosine_with_min_lr_schedule_with_warmup_lr_rate", 1, 3, min_lr_rate=0.1),
    outcome(rates, "get_polynomial_decay_schedule_with_warmup", 1, 3, 0.5),
    outcome(rates, "get_polynomial_decay_schedule_with_warmup", 2, 2),
]
"""

_LATE = """
w = parameter([1.0, 2.0])
optimizer = transformers.Adafactor([w])
step(optimizer, [0.5, -1.0])
optimizer.state[w]["step"] += 40_000
step(optimizer, [0.5, -1.0])
result = w
"""

_LEAST_RISE = """
def risen(eps):
    optimizer = torch.optim.SGD([parameter([1.0])], 0.25)
    scheduler = transformers.GreedyLR(optimizer, factor=0.5, patience=0, eps=eps)
    scheduler.step(1.0)
    return optimizer.param_groups[0]["lr"]
result = [risen(eps) for eps in (0.125, 0.25, 0.5)]
"""

PROGRAMS = {
    "optax.chain": [
        Program("norms of 0 and 1, and of strided and half-precision arrays", _ONCE + _NORMS),
        Program("long chains", _ONCE + _LONG_CHAINS),
        Program(
            "a weight of None",
            _ONCE + "new = optax.apply_updates([floats(1), None], [floats(2), floats(3)])\n"
            "result = [new[0], new[1] is None]",
        ),
    ],
    "optax.MultiSteps": [Program("one NaN, a norm on its limit, and a 0", _ONCE + _SKIPPED)],
    "optax.inject_hyperparams": [Program("an array, and other dtypes", _ONCE + _INJECTED)],
    "optax.contrib.muon": [Program("square, tiny and NaN gradients", _ONCE + _MUON)],
    "optax.join_schedules": [Program("counts that are fractions or arrays", _COUNTS)],
    "transformers.get_linear_schedule_with_warmup": [Program("phases of one step", _SHORT_PHASES)],
    "transformers.Adafactor": [Program("a step after the ten thousandth", _LATE)],
    "transformers.GreedyLR": [Program("a rise of just eps", _LEAST_RISE)],
}
