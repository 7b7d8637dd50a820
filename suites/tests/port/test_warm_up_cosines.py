"""``diff`` says how the frameworks' warm-up cosines differ."""

import pytest

OPTAX = "optax.warmup_cosine_decay_schedule"
HUGGING_FACE = "transformers.get_cosine_schedule_with_warmup"
KERAS = "keras.optimizers.schedules.CosineDecay"
TORCH = "torch.optim.lr_scheduler.CosineAnnealingLR"


@pytest.mark.parametrize(
    ("a", "b", "step", "sentences"),
    [
        (OPTAX, HUGGING_FACE, 21, ["stays at its floor", "rises again"]),
        (OPTAX, KERAS, 6, ["includes the warm-up in its length", "from the end of the warm-up"]),
        (HUGGING_FACE, KERAS, 6, ["includes the warm-up", "stays at its floor"]),
        (
            HUGGING_FACE,
            TORCH,
            0,
            ["first step at a learning rate of 0", "has no warm-up", "LinearLR"],
        ),
    ],
)
def test_a_pair(samestep, a, b, step, sentences):
    settings = ("lr=0.5", "warmup_steps=5", "decay_steps=20")
    code, said = samestep("diff", a, b, *(word for x in settings for word in ("--set", x)))
    said = " ".join(said.split())
    assert code == 1, said
    assert f"at step {step}" in said
    for sentence in sentences:
        assert sentence in said
