"""What ``help()`` says of each optimizer and scheduler."""

import pydoc
import re

import pytest

import impl
from impl.records.record import REFERENCE_TEXTS
from suites import catalogue
from suites.catalogue.record import public
from suites.core.spec import has_settings


def help_of(op):
    return pydoc.render_doc(op, renderer=pydoc.plaintext)


def test_the_texts_are_those_of_todays_records(samestep):
    code, said = samestep("list", "--docstrings")
    assert code == 0
    assert said == REFERENCE_TEXTS.read_text("utf-8"), "write it again with this command"


@pytest.mark.parametrize("op", [*filter(has_settings, catalogue.OPS.values())], ids=lambda x: x.id)
def test_it_has_an_equation_each_argument_and_the_namesakes(op):
    text = public(op.id).__doc__
    assert text.splitlines()[-1].strip() in help_of(public(op.id))
    assert "\nNamesakes:\n" in text
    if not op.record.takes.optimizer:
        assert re.search(r"^ {4,}\S.*[=←]", text.partition("\nArgs:")[0], re.MULTILINE)
    for name, parameter in op.record.signature.items():
        default = "" if parameter.default is parameter.empty else "=.+"
        assert re.search(rf"^    \**{name}{default}: \S", text, re.MULTILINE), name


def test_keras_adam_names_what_torchs_does_otherwise():
    text = " ".join(help_of(impl.keras.optimizers.Adam).replace("|", "").split())
    assert "epsilon=1e-07: ε, a small number" in text
    assert "This op adds epsilon before the bias correction" in text
    assert "torch.optim.Adam: It adds epsilon after the bias correction." in text
    assert "It defaults to eps=1e-08." in text


def test_a_warm_up_cosine_says_what_its_length_counts():
    text = " ".join(impl.keras.optimizers.schedules.CosineDecay.__doc__.split())
    assert "optax.warmup_cosine_decay_schedule: It has a warm-up, and includes the warm-up" in text


def test_a_signature_has_the_short_names_of_its_types():
    assert "(params: 'Params', lr: 'Scalar' = 0.001" in help_of(impl.torch.optim.Adam)
