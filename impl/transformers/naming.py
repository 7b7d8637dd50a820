"""``get_scheduler``: a schedule by the name that the Trainer's ``lr_scheduler_type`` has."""

import inspect
from collections.abc import Callable, Mapping
from typing import Any

from impl.arguments import one_of
from impl.torch.optim import Optimizer
from impl.torch.optim.lr_scheduler import LRScheduler
from impl.transformers import schedules as s
from impl.transformers.greedy import get_greedy_schedule

_BY_NAME: dict[str, Callable[..., LRScheduler]] = {
    "linear": s.get_linear_schedule_with_warmup,
    "cosine": s.get_cosine_schedule_with_warmup,
    "cosine_with_restarts": s.get_cosine_with_hard_restarts_schedule_with_warmup,
    "polynomial": s.get_polynomial_decay_schedule_with_warmup,
    "constant": s.get_constant_schedule,
    "constant_with_warmup": s.get_constant_schedule_with_warmup,
    "inverse_sqrt": s.get_inverse_sqrt_schedule,
    "reduce_lr_on_plateau": s.get_reduce_on_plateau_schedule,
    "cosine_with_min_lr": s.get_cosine_with_min_lr_schedule_with_warmup,
    "cosine_warmup_with_min_lr": s.get_cosine_with_min_lr_schedule_with_warmup_lr_rate,
    "warmup_stable_decay": s.get_wsd_schedule,
    "greedy": get_greedy_schedule,
}
#: These ignore ``scheduler_specific_kwargs``.
_WITHOUT_OPTIONS = ("constant", "constant_with_warmup")


def get_scheduler(
    name: str,
    optimizer: Optimizer,
    num_warmup_steps: int | None = None,
    num_training_steps: int | None = None,
    scheduler_specific_kwargs: Mapping[str, Any] | None = None,
) -> LRScheduler:
    """A schedule that has no warm-up, or no length, ignores that argument."""
    one_of("name", name, list(_BY_NAME))
    make = _BY_NAME[name]
    takes = inspect.signature(make).parameters
    given = dict(num_warmup_steps=num_warmup_steps, num_training_steps=num_training_steps)
    lengths = {key: value for key, value in given.items() if key in takes}
    for key, value in lengths.items():
        if value is None and takes[key].default is not None:
            raise ValueError(f"the schedule {name!r} needs {key}")
    options = {} if name in _WITHOUT_OPTIONS else scheduler_specific_kwargs or {}
    return make(optimizer, **lengths, **options)
