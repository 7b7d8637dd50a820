"""``check`` on the optimizers of real libraries, with no glue."""

import pytest

ADAMW = "torch.optim.AdamW"


def results_of(data):
    return {probe["name"]: probe for probe in data["probes"]}


def test_torchs_adamw_conforms_in_bfloat16(asked, needs):
    needs("torch")
    data = asked(ADAMW, "--python", "torch.optim:AdamW", "--dtype", "bfloat16", "--device", "cpu")
    assert data["verdict"] == "conforms"
    assert results_of(data)["rounding"]["detail"] == "It rounds after each operation."


@pytest.mark.parametrize(
    ("name", "dtype"),
    [
        ("NAdam", "float64"),
        ("Adadelta", "float16"),
        ("Rprop", "float16"),
        ("Adafactor", "bfloat16"),
    ],
)
@pytest.mark.halved
def test_no_false_alarm_where_the_dtype_changes_a_scalar(asked, needs, name, dtype):
    needs("torch")
    flags = "--dtype", dtype, "--steps", 20
    data = asked(f"torch.optim.{name}", "--python", f"torch.optim:{name}", *flags)
    assert data["verdict"] == "conforms"


@pytest.mark.parametrize("name", ["Adafactor", "Muon"])
@pytest.mark.halved
def test_an_optimizer_that_looks_at_a_whole_tensor(asked, needs, name):
    needs("torch")
    data = asked(
        f"torch.optim.{name}", "--python", f"torch.optim:{name}", "--steps", 20, "--strict"
    )
    assert data["verdict"] == "conforms"


def test_a_rate_that_is_held_as_a_tensor_under_another_dialects_op(asked, needs, tmp_path):
    needs("torch")
    (file := tmp_path / "k.py").write_text(
        "import torch\n"
        "def make(params, lr):\n"
        "    return torch.optim.SGD(params, torch.tensor(lr))\n"
    )
    data = asked("keras.optimizers.SGD", "--python", f"{file}:make")
    assert data["verdict"] == "conforms"
    assert results_of(data)["a changing learning rate"]["result"] == "conforms"


@pytest.mark.parametrize(
    ("op", "factory", "cause"),
    [
        ("torch.optim.RMSprop", "optax:rmsprop", "this is optax's rmsprop"),
        ("optax.rprop", "optax:rprop", "applies the previous step's update"),
        ("optax.adamw", "optax:adam", "weight decay is missing"),
    ],
)
@pytest.mark.halved
def test_optaxs_ops_are_causes_and_references(asked, needs, op, factory, cause):
    needs("optax")
    data = asked(
        op,
        "--python",
        factory,
        "--steps",
        20,
        "--set",
        "learning_rate=0.1" if "optax" in op else "lr=0.1",
    )
    assert cause in data["cause"]


@pytest.mark.long
def test_an_op_of_optaxs_own_family_is_a_cause(asked, needs):
    needs("optax")
    options = "--steps", 20, "--set", "lr=0.1", "--set", "amsgrad=true"
    data = asked("torch.optim.Adam", "--python", "optax:amsgrad", *options)
    assert "this is optax's amsgrad" in data["cause"]


def test_hugging_faces_schedule_is_a_cause(asked, needs, tmp_path):
    needs("transformers")
    (file := tmp_path / "cosine.py").write_text(
        "import transformers\n\n"
        "def make(optimizer, warmup_steps, decay_steps):\n"
        "    return transformers.get_cosine_schedule_with_warmup(\n"
        "        optimizer, warmup_steps, decay_steps\n"
        "    )\n"
    )
    settings = "init_value=0 peak_value=1.0 warmup_steps=5 decay_steps=20"
    options = [f"--set={setting}" for setting in settings.split()]
    data = asked("optax.warmup_cosine_decay_schedule", "--python", f"{file}:make", *options)
    assert "this is Hugging Face's get_cosine_schedule_with_warmup" in data["cause"]


@pytest.mark.long
def test_hugging_faces_adafactor_conforms(asked, needs):
    needs("transformers")
    assert (
        asked("transformers.Adafactor", "--python", "transformers:Adafactor", "--steps", 20)[
            "verdict"
        ]
        == "conforms"
    )


def test_an_optax_transformation(asked, needs):
    needs("optax")
    data = asked("torch.optim.Adam", "--python", "optax:adam", "--steps", 20)
    assert data["verdict"] == "conforms"
    assert results_of(data)["option betas"]["result"] == "conforms"
    assert results_of(data)["save and load"]["result"] == "conforms"


def test_a_device_that_would_be_ignored_is_refused(samestep):
    code, said = samestep("check", ADAMW, "--python", "impl.torch.optim:AdamW", "--device", "cuda")
    assert code == 2
    assert "a device can be given for" in said


@pytest.mark.parametrize("op", ["torch.optim.Adadelta", "optax.adadelta"])
def test_adadelta_has_vectors(samestep, tmp_path, op):
    code, said = samestep("vectors", op, "--out", tmp_path / "vectors.json")
    assert code == 0, said
