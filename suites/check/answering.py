"""The kernel's side of the line protocol, for a Python factory."""

import json
from collections.abc import Iterable
from typing import TextIO

import numpy as np

from reference.optimizers.protocol import Adapter, Gradient, Setup
from suites.check.program import ABILITIES
from suites.core.probes import Kernel
from suites.core.spec import Settings


def answer_requests(kernel: Kernel, requests: Iterable[str], answers: TextIO) -> None:
    abilities = [word for word, ability in ABILITIES.items() if ability not in kernel.cannot]
    print("takes json", *kernel.takes, *abilities, file=answers)
    adapter: Adapter | None = None
    #: What has been set since the last answer. It is for the next start, or else for the next step.
    settings: Settings = {}
    shape = [-1]
    for line in requests:
        request, _, rest = line.partition(" ")
        if request == "set":
            name, _, value = rest.partition(" ")
            settings[name] = json.loads(value)
            continue
        if request == "start":
            shape = settings.pop("strides", None) or [-1]
            weights = np.array(rest.split()[1:], float)
            adapter = kernel.start(Setup([weights.reshape(shape)], settings))
        else:
            assert adapter is not None
            for name, value in settings.items():
                adapter.set(name, value)
            gradient = np.array(rest.split(), float).reshape(shape)
            adapter.step([Gradient(np.asfortranarray(gradient))])
        settings = {}
        print(*np.array(adapter.weights()[0], float).reshape(-1).tolist(), file=answers)
