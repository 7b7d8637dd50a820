"""A whole training step of a small torch model: forward, backward and the optimizer's step."""

from __future__ import annotations

from importlib import import_module
from itertools import cycle
from typing import Any, Callable

import numpy as np

from reference.workload import Contender, Workload

#: The driver of such a workload. Its shapes are those of an MLP's weights and biases, in turn.
DRIVER = "torch.training"
_BATCH, _BATCHES = 32, 256


def contender(workload: Workload, make: Callable[..., Any]) -> Contender:
    """``make`` builds the optimizer. The labels are random, so the gradients never die away."""
    torch, random = import_module("torch"), np.random.RandomState(0)
    params = [torch.tensor(x / x.shape[-1] ** 0.5, requires_grad=True) for x in workload.params()]
    optimizer = make(params=params, **workload.args)
    inputs = random.normal(size=(_BATCHES, _BATCH, params[0].shape[1])).astype(np.float32)
    labels = random.randint(len(params[-1]), size=(_BATCHES, _BATCH))
    batches = cycle(zip(torch.tensor(inputs), torch.tensor(labels)))
    layers = list(zip(params[::2], params[1::2]))

    def step() -> None:
        x, y = next(batches)
        for weight, bias in layers[:-1]:
            x = torch.tanh(torch.nn.functional.linear(x, weight, bias))
        loss = torch.nn.functional.cross_entropy(torch.nn.functional.linear(x, *layers[-1]), y)
        optimizer.zero_grad()
        loss.backward()
        optimizer.step()

    return Contender(workload, step, lambda: params[-1].detach().numpy())
