"""Each port runs in the real target framework, beside its source in the real source framework."""

import ast
import pickle
import re
from functools import cache
from pathlib import Path

import numpy as np
import pytest

import impl
from impl.porting.forms import Portable, portable_optimizers
from reference.optimizers.protocol import Setup
from reference.process import Worker
from suites.core.spec import Spec
from suites.core.subjects.adapters import adapter_of
from suites.port import module
from suites.port.recipe import recipe_for

TARGETS = ("torch", "keras", "paddle")
# float32 holds all of these exactly.
RATE, B1, B2, EPS, DECAY = 2.0**-6, 0.875, 1 - 2.0**-7, 2.0**-10, 0.125
TORCH, KERAS = dict(betas=(B1, B2), eps=EPS), dict(beta_1=B1, beta_2=B2, epsilon=EPS)
PADDLE, SQUARES = dict(beta1=B1, beta2=B2, epsilon=EPS), dict(rho=B1, epsilon=EPS)
DECAYS = dict(weight_decay=DECAY)
SOURCES = [
    ("keras.optimizers.SGD", dict(momentum=B1, global_clipnorm=0.25)),
    ("keras.optimizers.SGD", dict(momentum=B1, nesterov=True, **DECAYS)),
    ("keras.optimizers.Adam", KERAS | dict(amsgrad=True, clipvalue=0.0625)),
    ("keras.optimizers.AdamW", KERAS | DECAYS),
    ("keras.optimizers.Adagrad", dict(epsilon=EPS, initial_accumulator_value=0.125)),
    ("keras.optimizers.RMSprop", SQUARES),
    ("keras.optimizers.RMSprop", SQUARES | DECAYS | dict(momentum=0.5, centered=True)),
    ("keras.optimizers.Adadelta", SQUARES | DECAYS),
    ("keras.optimizers.Adamax", KERAS),
    ("keras.optimizers.Nadam", KERAS | DECAYS),
    ("torch.optim.SGD", dict(momentum=B1, dampening=0.25, **DECAYS)),
    ("torch.optim.SGD", dict(momentum=B1, nesterov=True)),
    ("torch.optim.Adam", TORCH | DECAYS),
    ("torch.optim.AdamW", TORCH | DECAYS | dict(amsgrad=True)),
    ("torch.optim.Adagrad", dict(eps=EPS, maximize=True, initial_accumulator_value=0.125)),
    ("torch.optim.RMSprop", dict(alpha=B1, eps=EPS, momentum=0.5, centered=True)),
    ("torch.optim.Adadelta", dict(rho=B1, eps=EPS)),
    ("torch.optim.Adamax", TORCH),
    ("torch.optim.NAdam", TORCH | DECAYS | dict(momentum_decay=2.0**-8)),
    ("paddle.optimizer.SGD", DECAYS),
    ("paddle.optimizer.Momentum", dict(momentum=B1, use_nesterov=True)),
    ("paddle.optimizer.Adam", PADDLE),
    ("paddle.optimizer.AdamW", PADDLE | DECAYS),
    ("paddle.optimizer.Adagrad", dict(epsilon=EPS)),
    ("paddle.optimizer.RMSProp", SQUARES | dict(momentum=0.5)),
    ("paddle.optimizer.Adadelta", SQUARES),
    ("paddle.optimizer.Adamax", PADDLE),
    ("paddle.optimizer.NAdam", PADDLE | dict(momentum_decay=2.0**-8)),
    ("tf.train.GradientDescentOptimizer", {}),
    ("tf.train.MomentumOptimizer", dict(momentum=B1)),
    ("tf.train.AdamOptimizer", dict(beta1=np.float64(B1), beta2=np.float64(B2), epsilon=EPS)),
    ("tf.train.AdagradOptimizer", dict(initial_accumulator_value=0.125)),
    ("tf.train.RMSPropOptimizer", dict(decay=B1, epsilon=EPS, momentum=0.5)),
    ("tf.train.AdadeltaOptimizer", SQUARES),
]
MORE = [
    ("torch.optim.Adagrad", dict(eps=EPS, lr_decay=0.125), "keras"),
    ("keras.optimizers.Adam", KERAS | dict(clipnorm=0.125), "torch"),
]
PORTS = [
    (*source, to) for source in SOURCES for to in TARGETS if not source[0].startswith(to)
] + MORE
START, BATCHES = module.small_network()
CHANGING = (RATE * np.random.RandomState(0).randint(2, 9, module.STEPS) / 8).tolist()
TRAINING = Path(__file__).with_name("training.py").read_text()


@pytest.fixture(scope="module")
def real(needs, tmp_path_factory):
    """Runs a script in a real framework, with ``given`` as its input."""
    workers, file = {}, tmp_path_factory.mktemp("port") / "given"

    def run(dialect, code, *given):
        needs(framework := dialect.replace("tf", "keras"))
        worker = workers.setdefault(framework, Worker(framework, 1))
        file.write_bytes(pickle.dumps(given))
        reading = f"import pickle\ngiven = pickle.load(open({str(file)!r}, 'rb'))"
        printed = worker.ask("script", source=f"{reading}\n{code}")
        assert not isinstance(printed, str), printed
        return printed[0]

    yield run
    for worker in workers.values():
        worker.close()


def trained(real, dialect, code, start, *given):
    call = f"print(train(in_{dialect}(make_optimizer, given[0]), *given[1:]))"
    return real(dialect, f"{TRAINING}\n{code}\n{call}", start, *given)


def stock(op, settings):
    """The source, as code with a port's ``make_optimizer``."""
    dialect = op.partition(".")[0]
    arguments = {"torch": f"w, {RATE}", "keras": RATE, "paddle": f"{RATE}, parameters=w", "tf": "w"}
    imported = dialect.replace("tf", "tensorflow.compat.v1 as tf")
    made = f"{op}({arguments[dialect]}, **{settings})"
    return f"import {imported}\nmake_optimizer = lambda w=None: {made}"


def port_of(op, settings, to):
    spec = Spec.of_any(op)
    plain = {name: float(x) if type(x) is np.float64 else x for name, x in settings.items()}
    return module.ported(spec, plain | {spec.rate: RATE}, to)


def header(code):
    """Without its title, and on one line."""
    return " ".join(ast.get_docstring(ast.parse(code)).partition("\n\n")[2].split())


@pytest.fixture(scope="module")
def source(real):
    @cache
    def run(op, settings, rates):
        return trained(real, op.partition(".")[0], stock(op, settings), START, BATCHES, rates)

    return lambda op, settings, rates: run(op, repr(settings), tuple(rates))


def restored(op, params, settings, saved):
    """`impl`'s optimizer, with the state that the adapter of the real one has shown."""
    record = Spec.of_any(op).record
    slots = [
        {key.partition("/")[0]: x for key, x in saved.items() if key.endswith(f"/{i}")}
        for i in range(len(params))
    ]
    optimizer = new(op, params, settings)
    if record.dialect.name == "keras":
        iterations, _rate, *rest = saved.values()
        optimizer.set_weights([iterations, settings["learning_rate"], *rest])
    elif record.dialect.name == "torch":
        optimizer.load_state_dict(optimizer.state_dict() | {"state": dict(enumerate(slots))})
    elif record.dialect.name == "paddle":
        named = {f"param_{i}_{k}_0": x for i, entry in enumerate(slots) for k, x in entry.items()}
        optimizer.set_state_dict(named)
    else:
        counters = {name: x for name, x in saved.items() if "/" not in name}
        state = optimizer.state_dict(params) | {"slots": slots, "counters": counters}
        optimizer.load_state_dict(state, params)
    return optimizer


def new(op, params, settings):
    names = [f"param_{i}" for i in range(len(params))]
    return adapter_of(Spec.of_any(op).record, Setup(params, settings, names=names)).optimizer


def handed_over(op, settings, to, weights, saved):
    params = [w.reshape(like.shape) for w, like in zip(np.split(weights, [12]), START, strict=True)]
    spec = Spec.of_any(op)
    kind, settings = Portable(spec.record), settings | {spec.rate: CHANGING[100]}
    recipe = recipe_for(kind.read(spec.defaults | settings), spec.record.dialect, to)
    its_names = Spec.of_any(recipe.kind.op).names
    its_settings = {name: x for name, x in recipe.arguments.items() if name in its_names}
    target = new(recipe.kind.op, [w.copy() for w in params], its_settings)
    # Where the stock optimizer can take the next step, that is checked too.
    adjusted = {adjustment.name for adjustment in recipe.before}
    is_clipped = to == "paddle" and any("clip" in name for name in settings)
    is_plain = adjusted <= {"momentum", "velocity"} and not (recipe.own_update or is_clipped)
    impl.convert_state(restored(op, params, settings, saved), target, check=is_plain)
    if to == "keras":
        return params, [variable.numpy() for variable in target.variables]
    state = target.state_dict()
    return params, [*state["state"].values()] if to == "torch" else state


@pytest.mark.parametrize(("op", "settings", "to"), PORTS, ids=[f"{op}-{to}" for op, _, to in PORTS])
def test_an_optimizer(real, source, op, settings, to):
    code = port_of(op, settings, to)
    assert set(re.findall(r"^(?:import|from) (\w+)", code, re.MULTILINE)) == {to}
    if stated := re.search(r"This port is approximate.*within (\S+)", header(code)):
        constant = [RATE] * module.STEPS
        gap = np.abs(
            trained(real, to, code, START, BATCHES, constant)[0] - source(op, settings, constant)[0]
        )
        assert float(stated[1]) / 20 < gap.max() <= float(stated[1])
        return
    expected, saved = source(op, settings, CHANGING)
    assert np.abs(expected[-1] - expected[100]).max() > 1e-3
    np.testing.assert_allclose(
        trained(real, to, code, START, BATCHES, CHANGING)[0], expected, 0, 1e-10
    )
    params, state = handed_over(op, settings, to, expected[99], saved)
    later = trained(real, to, code, params, BATCHES[100:], CHANGING[100:], state)[0]
    np.testing.assert_allclose(later, expected[100:], 0, 1e-10)


def in_optax(real, code, rates):
    call = "print(trained_in_optax(make_optimizer, *given))"
    return real("optax", f"{TRAINING}\n{code}\n{call}", START, BATCHES, rates)


@pytest.mark.parametrize(("op", "settings"), SOURCES + [port[:2] for port in MORE])
def test_a_port_to_optax(real, source, op, settings):
    code = port_of(op, settings, "optax")
    assert set(re.findall(r"^(?:import|from) (\w+)", code, re.MULTILINE)) <= {"optax", "jax"}
    assert header(code).startswith("This port is exact")
    expected = source(op, settings, CHANGING)[0]
    np.testing.assert_allclose(in_optax(real, code, CHANGING), expected, 0, 1e-10)


OPTAX = dict(b1=B1, b2=B2, eps=EPS)
FROM_OPTAX = [
    ("optax.sgd", dict(momentum=B1, nesterov=True)),
    ("optax.sgd", dict(nesterov=True)),
    ("optax.adam", OPTAX),
    ("optax.adamw", OPTAX | DECAYS),
    ("optax.adamax", OPTAX),
    ("optax.adamaxw", OPTAX | DECAYS),
    ("optax.adagrad", dict(eps=EPS, initial_accumulator_value=0.125)),
    ("optax.adadelta", dict(rho=B1, eps=EPS) | DECAYS),
    ("optax.rmsprop", dict(decay=B1, eps=EPS, initial_scale=0.5, momentum=0.5)),
    ("optax.rmsprop", dict(decay=B1, eps=EPS, centered=True, eps_in_sqrt=False)),
]


@pytest.mark.parametrize(("op", "settings"), FROM_OPTAX)
def test_a_port_from_optax(real, op, settings):
    made = f"import optax\nmake_optimizer = lambda rate: {op}(rate, **{settings})"
    for to in TARGETS:
        code = port_of(op, settings, to)
        stated = re.search(r"This port is approximate.*within (\S+)", header(code))
        rates, bound = ([RATE] * module.STEPS, float(stated[1])) if stated else (CHANGING, 1e-10)
        got = trained(real, to, code, START, BATCHES, rates)[0]
        np.testing.assert_allclose(got, in_optax(real, made, rates), 0, bound, err_msg=to)


@pytest.mark.parametrize(
    ("op", "setting", "cause"),
    [
        ("optax.adam", "eps_root=0.1", "eps_root adds a second epsilon"),
        ("optax.adam", "nesterov=true", "no such Nesterov momentum"),
        ("optax.rmsprop", "bias_correction=true", "bias_correction applies"),
    ],
)
def test_what_only_optax_has_is_not_ported(samestep, op, setting, cause):
    code, said = samestep("port", op, "--set", "lr=0.1", "--set", setting, "--to", "torch")
    assert code == 2
    assert cause in said


TRANSFORMER = Path(__file__).with_name("small_transformer.py").read_text()
CLIP = 0.5


def test_a_language_models_recipe_goes_from_torch_to_optax(real):
    adamw = dict(lr=0.01, betas=(0.9, 0.95), weight_decay=0.1)
    lengths = dict(num_warmup_steps=30, num_training_steps=180)
    recipe = (
        f"import torch, transformers\nprint(in_torch(lambda w: torch.optim.AdamW(w, **{adamw}), "
        f"lambda o: transformers.get_cosine_schedule_with_warmup(o, **{lengths}), {CLIP}))"
    )
    expected, norms = real("transformers", f"{TRANSFORMER}\n{recipe}")
    assert norms.min() < CLIP < norms.max()
    cosine = Spec.of_any("transformers.get_cosine_schedule_with_warmup")
    optimizer = module.ported(Spec.of_any("torch.optim.AdamW"), adamw, "optax", CLIP)
    schedule = module.ported(cosine, lengths | {"lr": 0.01}, "optax")
    run = "print(in_optax(lambda mask: make_optimizer(make_scheduler(), mask)))"
    got = real("optax", "\n".join([TRANSFORMER, optimizer, schedule, run]))
    np.testing.assert_allclose(got, expected, 0, 1e-10)

    # optax's own clip would not have done.
    stock_clip = optimizer.replace("stateless(clip_grad_norm)", f"clip_by_global_norm({CLIP})")
    other = real("optax", "\n".join([TRANSFORMER, stock_clip, schedule, run]))
    assert np.abs(other - expected).max() > 1e-9


def test_a_language_models_recipe_goes_from_optax_to_torch(real):
    adamw = dict(b2=0.95, weight_decay=0.1)
    curve = dict(init_value=0.0, peak_value=0.01, warmup_steps=30, decay_steps=180, end_value=0.001)
    recipe = f"""
import optax
schedule = optax.warmup_cosine_decay_schedule(**{curve})
adamw = lambda mask: optax.adamw(lambda t: schedule(t.astype(float)), mask=mask, **{adamw})
print(in_optax(lambda mask: optax.chain(optax.clip_by_global_norm({CLIP}), adamw(mask))))
"""
    optimizer = module.ported(Spec.of_any("optax.adamw"), adamw | {"lr": 0.01}, "torch", CLIP)
    schedule = module.ported(Spec.of_any("optax.warmup_cosine_decay_schedule"), curve, "torch")
    run = "print(in_torch(make_optimizer, make_scheduler))"
    got, _ = real("torch", "\n".join([TRANSFORMER, optimizer, schedule, run]))
    np.testing.assert_allclose(got, real("optax", TRANSFORMER + recipe), 0, 1e-10)


#: For each step, which of three tensors have a gradient. The first is late, the last is later
#: still, and the one that was ahead is absent just before and just after the resume.
PRESENT = ["010", "010", "110", "100", "100", "010", "111", "001", "111"]
RESUMED_AT = 4
_RANDOM = np.random.RandomState(1)
THREE = [_RANDOM.randn(*shape) for shape in [(2, 3), (3,), (3,)]]
GAPS = [
    [_RANDOM.randn(*w.shape) if flag == "1" else None for w, flag in zip(THREE, flags, strict=True)]
    for flags in PRESENT
]


def through_gaps(real, dialect, code, resumed_at=None):
    new = f"lambda start: in_{dialect}(make_optimizer, start)"
    program = f"{TRAINING}\n{code}\nprint(with_gaps({new}, *given))"
    return real(dialect, program, THREE, CHANGING[: len(GAPS)], GAPS, resumed_at)


@pytest.mark.parametrize(("op", "settings", "to"), PORTS, ids=[f"{op}-{to}" for op, _, to in PORTS])
def test_absent_and_late_gradients_through_a_resume(real, op, settings, to):
    code = port_of(op, settings, to)
    is_exact = header(code).startswith("This port is exact")
    # Keras's Nadam differs only by a rounded constant, so a wrong count would still show.
    if not is_exact and op != "keras.optimizers.Nadam":
        assert "exact" not in header(code)
        return
    expected = through_gaps(real, op.partition(".")[0], stock(op, settings))
    got = through_gaps(real, to, code, RESUMED_AT)
    np.testing.assert_allclose(got, expected, 0, 1e-10 if is_exact else 1e-7)


def test_a_late_gradient_gets_the_step_count_of_keras(real):
    late = in_use(real, "torch", "torch_late_gradient", "keras.optimizers.Adam", {"lr": 0.1})
    assert late == pytest.approx(0.9256, abs=5e-5)


def test_keras_compiles_and_saves_a_count_for_each_variable(real):
    kept, reloaded = in_use(real, "keras", "keras_fits_and_reloads", "torch.optim.NAdam", {})
    np.testing.assert_array_equal(reloaded, kept)


def test_the_first_sentence_of_a_header_has_the_limit_to_dense_gradients():
    for port in PORTS:
        assert "for dense gradients only" in header(port_of(*port)).partition(". ")[0], port


def test_a_header_says_how_sparse_steps_differ(real):
    text = Path(__file__).with_name("in_use.py").read_text()
    call = "import keras\nprint(keras_embedding(lambda: keras.optimizers.Adam(0.1)))"
    assert real("keras", f"{text}\n{call}") == pytest.approx(0.8268, abs=5e-5)
    squares = "Keras's Adam squares or clips a sparse gradient's repeated rows before it sums them."
    assert squares in header(port_of("keras.optimizers.Adam", {}, "torch"))
    assert squares in header(port_of("torch.optim.Adam", {}, "keras"))
    lazy = header(port_of("tf.train.MomentumOptimizer", {"momentum": B1}, "torch"))
    assert "MomentumOptimizer updates only the rows that a sparse gradient has." in lazy


def test_every_form_is_among_the_sources():
    assert {op for op, _ in SOURCES} == {kind.op for kind in portable_optimizers()}


@pytest.mark.parametrize(
    ("op", "to"), [("keras.optimizers.SGD", "torch"), ("torch.optim.SGD", "keras")]
)
def test_momentum_through_a_rate_of_0(real, source, op, to):
    rates = [0.0 if t % 50 < 2 else rate for t, rate in enumerate(CHANGING)]
    code = module.ported(Spec.of_any(op), {"momentum": B1}, to)
    expected = source(op, {"momentum": B1}, rates)[0]
    np.testing.assert_allclose(
        trained(real, to, code, START, BATCHES, rates)[0], expected, 0, 1e-10
    )


K, T, P = "keras.optimizers.schedules", "torch.optim.lr_scheduler", "paddle.optimizer.lr"
FALLS = dict(decay_steps=8, decay_rate=0.5)
WARM = dict(num_warmup_steps=5, num_training_steps=20)
SCHEDULES = [
    (f"{T}.StepLR", dict(step_size=7, gamma=0.5)),
    (f"{T}.MultiStepLR", dict(milestones=[3, 3, 9], gamma=0.3)),
    (f"{T}.MultiStepLR", dict(milestones=[0, 9], gamma=0.3)),
    (f"{T}.ExponentialLR", dict(gamma=1.0625)),
    (f"{T}.PolynomialLR", dict(total_iters=20, power=2.0)),
    (f"{T}.CosineAnnealingLR", dict(T_max=12, eta_min=0.1)),
    (f"{T}.CosineAnnealingLR", dict(T_max=2.5)),
    (f"{K}.ExponentialDecay", FALLS),
    (f"{K}.ExponentialDecay", FALLS | dict(staircase=True)),
    (f"{K}.PiecewiseConstantDecay", dict(boundaries=[3, 9], values=[0.5, 0.05, 0.005])),
    (f"{K}.PiecewiseConstantDecay", dict(boundaries=[3, 9], values=[0.1, 0.5, 0.2])),
    (f"{K}.PolynomialDecay", dict(decay_steps=12, power=0.5)),
    (f"{K}.PolynomialDecay", dict(decay_steps=12, end_learning_rate=0.1, cycle=True)),
    (f"{K}.CosineDecay", dict(decay_steps=12, alpha=0.1, warmup_target=1.0, warmup_steps=5)),
    (f"{P}.StepDecay", dict(step_size=7)),
    (f"{P}.MultiStepDecay", dict(milestones=[3, 9])),
    (f"{P}.PiecewiseDecay", dict(boundaries=[3, 9], values=[0.1, 0.5, 0.2])),
    (f"{P}.NaturalExpDecay", dict(gamma=0.1)),
    (f"{P}.PolynomialDecay", dict(decay_steps=12, end_lr=0.0, power=2.0)),
    (f"{P}.CosineAnnealingDecay", dict(T_max=12)),
    ("optax.linear_schedule", dict(init_value=0.5, end_value=0.1, transition_steps=12)),
    ("optax.polynomial_schedule", dict(init_value=0.5, end_value=0.1, power=2, transition_steps=9)),
    ("optax.exponential_decay", dict(init_value=0.5, transition_steps=8, decay_rate=0.5)),
    ("optax.cosine_decay_schedule", dict(init_value=0.5, decay_steps=12, alpha=0.1)),
    (
        "optax.warmup_cosine_decay_schedule",
        dict(init_value=0.1, peak_value=0.5, warmup_steps=5, decay_steps=20),
    ),
    ("optax.warmup_constant_schedule", dict(init_value=0.1, peak_value=0.5, warmup_steps=5)),
    ("transformers.get_constant_schedule", {}),
    ("transformers.get_linear_schedule_with_warmup", WARM),
    ("transformers.get_cosine_schedule_with_warmup", WARM),
    ("transformers.get_cosine_with_min_lr_schedule_with_warmup", WARM | dict(min_lr_rate=0.1)),
    ("transformers.get_polynomial_decay_schedule_with_warmup", WARM | dict(power=2.0)),
]
CURVE = {
    "torch": "s = make_scheduler(torch.optim.SGD([torch.zeros(1)], lr=given[0]))\n"
    "print([(s.get_last_lr()[0], s.optimizer.step(), s.step())[0] for t in range(40)])",
    "keras": "s = make_scheduler()\nprint([float(s(t)) for t in range(40)])",
    "paddle": "s = make_scheduler()\nprint([(s(), s.step())[0] for t in range(40)])",
    "optax": "import jax\njax.config.update('jax_enable_x64', True)\ns = make_scheduler()\n"
    "print([float(s(t)) for t in range(40)])",
}
CURVE["transformers"] = f"import torch\n{CURVE['torch']}"


@pytest.mark.parametrize(("op", "settings"), SCHEDULES)
def test_a_schedule(real, op, settings):
    spec = Spec.of_any(op)
    rate = {
        name: 0.5 for name in spec.names if name in ("lr", "learning_rate", "initial_learning_rate")
    }
    own = spec.record.dialect.name
    arguments = settings | ({} if spec.record.dialect.drives_optimizer else rate)
    made = f"import {own}\nmake_scheduler = lambda *optimizer: {op}(*optimizer, **{arguments})"
    expected = real(own, f"{made}\n{CURVE[own]}", 0.5)
    for to in (*TARGETS, "optax"):
        code = module.ported(spec, settings | rate, to)
        rounding = 1e-6 if "keras" in (own, to) else 1e-13
        np.testing.assert_allclose(
            real(to, f"{code}\n{CURVE[to]}", 9.0), expected, rounding, rounding / 4
        )


@pytest.mark.parametrize("name", ["exponential_decay", "natural_exp_decay"])
def test_a_schedule_of_tf_train(real, name):
    settings = FALLS | dict(learning_rate=0.5, staircase=True)
    rate = f"tf.train.{name}(global_step=t, **{settings})()"
    program = f"import tensorflow.compat.v1 as tf\nprint([float({rate}) for t in range(40)])"
    expected = real("tf", program)
    for to in TARGETS:
        code = module.ported(Spec.of_any(f"tf.train.{name}"), settings, to)
        np.testing.assert_allclose(real(to, f"{code}\n{CURVE[to]}", 9.0), expected, 1e-6)


def in_use(real, to, function, op, *settings):
    """Calls one of `in_use`'s functions with a module for each of the settings."""
    codes = [module.ported(Spec.of_any(op), each, to) for each in settings]
    text = Path(__file__).with_name("in_use.py").read_text()
    return real(to, f"{text}\nprint({function}(*map(loaded, given)))", *codes)


@pytest.mark.parametrize("nesterov", [False, True])
def test_torch_groups_a_skipped_gradient_and_step_hooks(real, nesterov):
    settings = dict(learning_rate=0.5, momentum=B1, nesterov=nesterov, **DECAYS)
    text = Path(__file__).with_name("in_use.py").read_text()
    expected = real("keras", f"{text}\nprint(keras_groups(given[0]))", settings)
    weights, options, calls = in_use(
        real, "torch", "torch_groups", "keras.optimizers.SGD", settings
    )
    np.testing.assert_allclose(weights, expected, 0, 1e-10)
    assert options == [(B1, DECAY), (0, 0)]
    assert calls == 3


def test_torch_refuses_what_a_port_cannot_follow(real):
    said = in_use(real, "torch", "torch_epsilon", "keras.optimizers.RMSprop", {})
    assert "no group may change them" in said
    settings = dict(learning_rate=0.5, step_size=2)
    several, second = in_use(real, "torch", "torch_schedulers", f"{P}.StepDecay", settings)
    assert "the groups have several" in several
    assert "scheduler first" in second


def test_paddle_hooks_every_way_to_step_and_resumes(real):
    settings = dict(momentum=B1, **DECAYS)
    ends, said = in_use(real, "paddle", "paddle_ways", "keras.optimizers.SGD", settings)
    assert ends == dict.fromkeys(["step", "minimize", "scaler", "resumed"], ends["step"])
    assert "takes no parameter groups" in said


@pytest.mark.parametrize(
    ("op", "settings"),
    [
        ("torch.optim.SGD", [dict(weight_decay=x) for x in (0.5, 0.25)]),
        (f"{T}.CosineAnnealingLR", [dict(lr=0.5, T_max=x) for x in (4, 8)]),
    ],
)
def test_keras_loads_each_port_as_its_own_class(real, op, settings):
    assert in_use(real, "keras", "keras_classes", op, *settings) == [True, True]
