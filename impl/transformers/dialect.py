"""What the records of Hugging Face's ops share."""

from dataclasses import replace

from impl.records import Role
from impl.torch import dialect as torch

OPTIMIZERS = replace(torch.OPTIMIZERS, title="Hugging Face", module="transformers", portable=False)

SCHEDULERS = replace(
    torch.SCHEDULERS,
    title="Hugging Face",
    module="transformers",
    arguments={
        **torch.SCHEDULERS.arguments,
        "num_warmup_steps": Role.WARMUP_STEPS,
        "num_training_steps": Role.PERIOD,
        "verbose": Role.HINT,
    },
)
