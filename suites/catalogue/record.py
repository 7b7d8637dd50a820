"""What the catalogue says about an op."""

import zlib
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Literal, TypeAlias

import numpy as np
from numpy.typing import NDArray
from packaging.version import Version

import impl
from impl.engine import jit_enabled
from impl.records import Record, record_of
from reference.case import Case, resolve
from reference.trace import Trace

Arrays: TypeAlias = dict[str, NDArray[Any]]
Random: TypeAlias = np.random.RandomState

#: The seed of the cases whose traces are recorded.
SEED = 0
HALVES = ("float16", "bfloat16")
_FLOATS = ("float32", "float64")
#: In a name, it comes before the form in which `impl` runs a case that is otherwise the same.
FORM = "; "

#: The ways in which two runs can differ.
Way: TypeAlias = Literal[
    "value", "layout", "accepts", "refuses", "error", "writes", "partial write"
]


@dataclass(frozen=True)
class Evidence:
    """Another run of a real framework, the **witness**, which `impl`'s run of the case must match.

    It shows that `impl`'s side of a known difference is right, and not merely different.
    """

    #: What the witness is, to follow "impl matches".
    what: str
    #: Makes the witness's case from the case that differs.
    case: Callable[[Case], Case]
    #: The witness's framework, if it is not the op's own.
    framework: str | None = None
    #: What is compared, by `impl`'s name and the witness's. By default, all that the witness has.
    slots: Mapping[str, str] | None = None
    #: Whether the witness has its values in another dtype or shape on purpose.
    only_values: bool = False


def public(op: str) -> Any:
    """The function or class that an op's id names in `impl`."""
    return resolve(impl, f"impl.{op}")


def family_of(op: str) -> str:
    return record_of(public(op)).algorithm.family


def with_args(case: Case, without: Sequence[str] = (), /, **changes: Any) -> Case:
    kept = {name: x for name, x in case.args.items() if name not in without}
    return replace(case, args=kept | changes)


@dataclass(frozen=True)
class Known:
    """A fault of the framework's that `impl` does not copy."""

    #: The one way in which the case may differ. Any other is a mismatch.
    way: Way
    reason: str
    #: Needed wherever `impl` gives a value that the framework does not.
    evidence: Evidence | None = None
    #: If the framework's numbers change from run to run, no figure of them is stored or compared.
    repeatable: bool = True
    #: False for a `departure`.
    is_fault: bool = True

    def __post_init__(self) -> None:
        if self.way in ("value", "layout", "accepts") and self.evidence is None:
            raise ValueError(f"this known difference has no evidence: {self.reason}")


def departure(reason: str, evidence: Evidence | None = None) -> Known:
    """An input that the framework takes by design and `impl` refuses; with evidence, the reverse.

    Where both take an input, they must agree: no other value is ever a departure.
    """
    return Known("accepts" if evidence else "refuses", reason, evidence, is_fault=False)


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
    #: Its dtypes, if they are not the op's.
    dtypes: Sequence[str] = ()
    #: The framework of its reference, if that is not the op's own.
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
    works: Sequence[str] = ("one tensor", "a changing learning rate")
    #: The ``name`` and the arguments of the optimizer in optax that takes the same steps in place.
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
    #: A further benchmark, such as the whole curve of a schedule whose `bench` is one step.
    long_run: Bench | None = None
    #: The slots that the reference computes through bfloat16, whatever their dtype.
    bfloat16: Callable[[Case], Sequence[str]] | None = None
    #: Those of `HALVES` in which the framework can run the optimizer on a CPU.
    halves: Sequence[str] = HALVES

    @property
    def record(self) -> Record:
        """What an optimizer, a scheduler or a control-flow op declares about itself."""
        return record_of(public(self.id))

    @property
    def driver(self) -> str:
        """The driver of its main case."""
        return self.configs[0].build(self.dtypes[0], Random(SEED)).driver

    @property
    def backends(self) -> tuple[str, ...]:
        """Optimizers and long curves run on the engine; the others have one implementation."""
        has_long_curve = self.kind == "scheduler" and self.long_run is not None
        uses_engine = self.kind == "optimizer" or has_long_curve
        return ("numba", "numpy") if uses_engine and jit_enabled() else ("numpy",)

    def cases(self, seed: int, quick: bool = False) -> Iterator[tuple[Config, Case]]:
        for i, config in enumerate(self.configs):
            if not quick or i == 0 or config.refused:
                for dtype in config.dtypes or self.dtypes:
                    # RandomState's stream is frozen, so every NumPy makes the same case.
                    key = zlib.crc32(f"{self.id} {config.name.partition(FORM)[0]}".encode())
                    # A known difference is held to its recorded trace, so it takes no other seed.
                    random = Random([SEED if config.known else seed, key])
                    yield config, config.build(dtype, random)

    def runs(self, config: Config, case: Case) -> list[tuple[str, Case]]:
        """Each framework that a verdict rests on, with its case: the reference, and any witness."""
        own = self.reference_case(case)
        runs = [(self.framework_of(config), own)]
        if evidence := config.known and config.known.evidence:
            runs.append((evidence.framework or self.framework, evidence.case(own)))
        return runs

    @property
    def frameworks(self) -> set[str]:
        """The frameworks that run one of its cases or witnesses."""
        evidence = [x.known.evidence for x in self.configs if x.known and x.known.evidence]
        witnesses = {x.framework or self.framework for x in evidence}
        return witnesses | set(map(self.framework_of, self.configs))

    def reference_case(self, case: Case) -> Case:
        """The argument ``$impl`` picks one of `impl`'s ways to run a case, for the same trace."""
        return with_args(case, ["$impl"])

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
    refused: str | None,
    edit: Callable[[Case], object],
    known: Known | None = None,
) -> Config:
    """A case that ``edit`` has changed in place. With ``refused``, it is an invalid input."""

    def build(dtype: str, random: Random) -> Case:
        case = config.build(dtype, random)
        edit(case)
        return case

    return Config(name, build, refused, known)
