"""What the catalogue says about an op."""

import zlib
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Literal, TypeAlias

import numpy as np
from numpy.typing import NDArray
from packaging.version import Version

from impl.engine import jit_enabled
from reference.case import Case
from reference.trace import Trace

Arrays: TypeAlias = dict[str, NDArray[Any]]
Random: TypeAlias = np.random.RandomState

_FLOATS = ("float32", "float64")
#: In a name, it comes before the form in which `impl` runs a case that is otherwise the same.
FORM = "; "

#: The ways in which two runs can differ.
Way: TypeAlias = Literal[
    "value", "layout", "accepts", "refuses", "error", "writes", "partial write"
]


@dataclass(frozen=True)
class Known:
    """A fault of the framework's that `impl` does not copy."""

    #: The one way in which the case may differ. Any other is a mismatch.
    way: Way
    reason: str
    #: If the framework's numbers change from run to run, no figure of them is stored.
    repeatable: bool = True


@dataclass(frozen=True)
class Change:
    """Something that a release of the framework changed. `impl` follows the change."""

    #: The first release with the present behaviour.
    since: str
    #: The one way in which the case may differ from an earlier release.
    way: Way
    #: What the framework does now, and what it did before.
    text: str

    def came_after(self, version: str) -> bool:
        """A nightly build or a release candidate counts as the release that it leads to."""
        return Version(version).release < Version(self.since).release


@dataclass(frozen=True)
class Config:
    """One way to call an op. With a dtype and a seed it gives a case."""

    name: str
    build: Callable[[str, Random], Case]
    #: For an invalid input: the text by which `impl`'s error must name it.
    refused: str | None = None
    known: Known | None = None
    #: If it is for only some of the op's.
    dtypes: Sequence[str] = ()
    #: If its reference is not the op's own framework.
    framework: str | None = None
    #: If the reference is anything but the op itself as the framework ships it: what it is.
    stand_in: str = ""
    change: Change | None = None


@dataclass(frozen=True)
class Bench:
    """How an op is timed."""

    driver: str
    args: Mapping[str, Any]
    #: The framework's ways to run it.
    modes: Sequence[str]
    #: For a raw op: its slots' starting values, and what it calls its gradient.
    slots: Mapping[str, float] = field(default_factory=dict)
    grad: str = "grad"
    #: Which of `suites.benchmarks.plan.WORKS` it is timed on.
    works: Sequence[str] = ("one tensor",)
    #: Equal for the ops that are each other's peers.
    algorithm: str = ""
    #: The ``name`` and the arguments of the optimizer in optax that takes the same steps.
    optax: Mapping[str, Any] | None = None


@dataclass(frozen=True)
class Op:
    #: The op's path in `impl`, without the ``impl.``.
    id: str
    kind: Literal["optimizer", "scheduler", "control flow", "graph", "training"]
    #: The algorithm, under the name that it shares with its twins in other dialects.
    family: str
    #: The framework that runs its reference.
    framework: str
    #: The first is the op's main one: all that a quick run checks beside the invalid inputs.
    configs: Sequence[Config]
    dtypes: Sequence[str] = _FLOATS
    #: For slots that are a small difference of large terms: those terms' size, by element.
    magnitudes: Callable[[Case, Trace], Arrays] | None = None
    bench: Bench | None = None
    #: The slots that the reference computes through bfloat16, whatever their dtype.
    bfloat16: Sequence[str] = ()

    @property
    def dialect(self) -> str:
        return self.id.partition(".")[0]

    @property
    def backends(self) -> tuple[str, ...]:
        """Only optimizers run on the engine; the others have one implementation."""
        return ("numba", "numpy") if self.kind == "optimizer" and jit_enabled() else ("numpy",)

    def cases(self, seed: int, quick: bool = False) -> Iterator[tuple[Config, Case]]:
        for i, config in enumerate(self.configs):
            if not quick or i == 0 or config.refused:
                for dtype in config.dtypes or self.dtypes:
                    # RandomState's stream is frozen, so every NumPy makes the same case.
                    key = zlib.crc32(f"{self.id} {config.name.partition(FORM)[0]}".encode())
                    yield config, config.build(dtype, Random([seed, key]))

    def reference_case(self, case: Case) -> Case:
        """The argument ``$impl`` picks one of `impl`'s ways to run a case, for the same trace."""
        if "$impl" in case.args:
            return replace(case, args={k: x for k, x in case.args.items() if k != "$impl"})
        return case

    def framework_of(self, config: Config) -> str:
        return config.framework or self.framework

    def stand_in_of(self, config: Config) -> str:
        """What stands in for the op in this case; empty if the op itself is the reference."""
        if self.framework_of(config) != self.framework:
            return f"The reference is the same training, rebuilt in {config.framework}."
        return config.stand_in

    @property
    def stand_ins(self) -> list[str]:
        """The different stand-ins among its cases."""
        return list(dict.fromkeys(filter(None, map(self.stand_in_of, self.configs))))


def edited(
    config: Config,
    name: str,
    refused: str,
    edit: Callable[[Case], object],
    known: Known | None = None,
) -> Config:
    """An invalid input: a valid case that ``edit`` has spoiled in place."""

    def build(dtype: str, random: Random) -> Case:
        case = config.build(dtype, random)
        edit(case)
        return case

    return Config(name, build, refused, known)
