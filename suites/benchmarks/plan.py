"""What is timed. A race has all of the ops of one algorithm, with all of their peers."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from math import prod
from typing import Any, Literal, NamedTuple

import numpy as np

from reference.drivers import training_loop
from reference.workload import OF_A_CASE, Workload
from reports.speed import OPTAX_AS_A_PEER, YOURS
from suites.benchmarks import contenders, limit, shapes
from suites.benchmarks.shapes import Shape
from suites.catalogue import OPS, SEED, models, onert_cases
from suites.catalogue.record import Bench, Op
from suites.core.subjects import batches_of

#: ``quick`` has the small sizes, ``usual`` all four, and ``full`` adds work that takes gigabytes.
Scope = Literal["quick", "usual", "full"]
_SCOPES = ("quick", "usual", "full")

#: The ops that the main job times.
REPRESENTATIVE = (
    "keras.optimizers.Lamb",
    "torch.optim.Adam",
    "keras.optimizers.schedules.ExponentialDecay",
    "torch.optim.lr_scheduler.CosineAnnealingLR",
    "tf.scan",
    "onert.TrainSession",
)


@dataclass(frozen=True)
class Work:
    shapes: Sequence[Shape]
    scope: Scope = "usual"
    rows: int = 0
    dtype: str = "float32"
    args: Callable[[], Mapping[str, Any]] = dict
    #: If it is for only some of the framework's modes. It then has no other peer.
    modes: Sequence[str] | None = None
    dead_units: bool = False
    #: Whether `impl` steps torch's tensors, through `impl.as_torch_optimizer`.
    bridged: bool = False
    changing_rate: bool = False
    #: In the place of the op's own.
    driver: str | None = None


def _training(convolves: bool) -> Mapping[str, Any]:
    model = partial(models.digits, convolves=convolves)
    return vars(
        onert_cases.case(model, np.random.RandomState(0), 1, batch_size=32, learning_rate=1e-3)
    )


_BRIDGE = "torch.bridge"
_FUSED = ["fused"]
_SIZES = (1_000, 100_000, 1_000_000, 25_000_000)
#: The mode in which `impl` takes the same step with no dead unit, for comparison.
ALL_ALIVE = "numba, all units alive"
WORKS: dict[str, list[Work]] = {
    "one tensor": [
        *(Work([(size,)], "quick") for size in _SIZES[:2]),
        *(Work([(size,)]) for size in _SIZES[2:]),
    ],
    # The peers keep one rate, which can only favour them.
    "a changing learning rate": [Work([(1_000,)], "quick", changing_rate=True)],
    "one small tensor": [Work([(size,)], "quick") for size in _SIZES[:2]],
    "AdamW behind a global clip": [Work([(size,)]) for size in _SIZES],
    "one matrix": [Work([(25, 40)], "quick"), Work([(2_000, 2_000)])],
    "one matrix to orthogonalise": [Work([(25, 40)], "quick"), Work([(512, 512)])],
    "one tensor, through the bridge": [
        Work([(size,)], "full", modes=_FUSED, bridged=True) for size in _SIZES
    ],
    "a changing learning rate, through the bridge": [
        Work([(1_000,)], modes=_FUSED, bridged=True, changing_rate=True)
    ],
    "many tensors, through the bridge": [Work([(512,)] * 500, "full", modes=_FUSED, bridged=True)],
    "a training loop, through the bridge": [
        Work(
            [(256, 784), (256,), (256, 256), (256,), (10, 256), (10,)],
            modes=_FUSED,
            args=lambda: {"lr": 2.0**-10},
            driver=training_loop.DRIVER,
        )
    ],
    "many tensors": [Work([(512,)] * 500, "quick", modes=["fused", "foreach"])],
    "ResNet-50": [Work(shapes.resnet50(), modes=_FUSED)],
    "ResNet-50, through the bridge": [
        Work(shapes.resnet50(), modes=["foreach", "single-tensor"], bridged=True)
    ],
    "GPT-2 small": [Work(shapes.gpt2_small(), "full", modes=_FUSED)],
    "one huge tensor": [Work([(250_000_000,)], "full", modes=_FUSED)],
    "float16": [Work([(25_000_000,)], "full", dtype="float16", modes=_FUSED)],
    "bfloat16": [Work([(25_000_000,)], dtype="bfloat16", modes=_FUSED)],
    "a busy machine": [Work([(size,)], "full", modes=_FUSED) for size in (100_000, 1_000_000)],
    # The first moments of those units start as subnormal numbers. torch keeps them so.
    "dead units": [
        Work(
            [(100_000,)],
            "full",
            modes=["eager", "tf.function", "XLA", "fused", "foreach", "torch.compile"],
            dead_units=True,
        )
    ],
    "decay, clipvalue and EMA": [
        Work(
            [(25_000_000,)],
            "full",
            args=lambda: {"weight_decay": 0.01, "clipvalue": 0.75, "use_ema": True},
        )
    ],
    "sparse rows": [Work([(1_000_000, 32)], rows=4096)],
    "sparse rows of a small table": [Work([(100_000, 32)], "full", rows=4096)],
    "a running sum": [Work([(100_000,)], "quick", args=lambda: {"body": "running sum"})],
    "a leaky sum": [Work([(100_000,)], "quick", args=lambda: {"body": "leaky sum"})],
    "a gradient through a map": [Work([(length,)]) for length in (1_000, 10_000)],
    "rounds on a variable of 64 kB": [Work([(rounds,)]) for rounds in (1_000, 10_000)],
    "a whole curve": [Work([(100_000,)], "quick")],
    "one step": [Work([(1,)], "quick")],
    "a step of its main case": [Work([(1,)], "quick")],
    "a small program": [Work([(1,)], "quick")],
    "an MLP": [Work([(32,)], args=partial(_training, convolves=False))],
    "a CNN": [Work([(32,)], args=partial(_training, convolves=True))],
}


class Entry(NamedTuple):
    op: str
    #: ``impl``, ``limit`` or a framework.
    contender: str
    mode: str
    workload: Workload


class Guest(NamedTuple):
    """A contender that the user has brought: a kernel, or another version of a framework."""

    name: str
    #: The module that its worker runs.
    framework: str
    python: str | None = None
    environment: Mapping[str, str] = {}

    def entries(self, entry: Entry) -> list[Entry]:
        """Its own, beside one that is in a race already."""
        if self.python and entry.contender == self.framework:
            return [entry._replace(contender=self.name)]
        is_special = entry.workload.driver in (_BRIDGE, training_loop.DRIVER, OF_A_CASE)
        is_an_optimizer = OPS[entry.op].kind == "optimizer" and not is_special
        # A user's kernel is not made to change its rate, so it has no place in that race.
        is_plain = is_an_optimizer and not entry.workload.changing_rate
        if not self.python and is_plain and entry[1:3] == ("impl", "numba"):
            return [entry._replace(contender=self.name, mode=YOURS)]
        return []


@dataclass
class Race:
    #: With the number of arrays that a step writes, so that peers move the same bytes.
    algorithm: str
    work: str
    elements: int
    entries: list[Entry] = field(default_factory=list)


def _written(workload: Workload) -> int:
    """The arrays that a step writes: the parameter and its slots."""
    small = replace(workload, shapes=[(2, 2)], rows=min(workload.rows, 1))
    (batch,) = batches_of(contenders.CONTENDERS[workload.driver](small, "as it is").call)
    return len(batch.tensors[0]) - 1


def _entries(
    op: Op, bench: Bench, name: str, work: Work, workload: Workload, scope: Scope
) -> Iterator[Entry]:
    bridged = replace(workload, driver=_BRIDGE) if work.bridged else workload
    yield Entry(op.id, "impl", "numba", bridged)
    if name == "a busy machine":
        yield Entry(op.id, "impl", "numba, one thread", workload)
    if work.dead_units:
        yield Entry(op.id, "impl", ALL_ALIVE, replace(workload, dead_units=False))
    if name == "one tensor" and op.id in REPRESENTATIVE:
        yield Entry(op.id, "impl", "numpy", workload)
    for mode in bench.modes:
        if mode in (work.modes or bench.modes) and (mode, scope) != ("torch.compile", "quick"):
            yield Entry(op.id, op.framework, mode, workload)
    if bench.optax and not work.modes:
        args = dict(bench.optax)
        name = args.pop("name")
        yield Entry(
            op.id,
            "optax",
            OPTAX_AS_A_PEER,
            replace(workload, op=f"optax.{name}", driver="optax.optimizer", args=args),
        )


def _main_case(op: Op) -> dict[str, Any]:
    """In control flow, every count is 3, so that each loop takes some rounds."""
    case = next(op.cases(SEED))[1]
    if "n" in case.feeds:
        case = replace(case, feeds=case.feeds | {"n": np.full_like(case.feeds["n"], 3)})
    return dict(vars(case))


def _limits(op: Op, workload: Workload, written: int, elements: int) -> list[Entry]:
    modes = list(limit.MODES)
    bare = replace(workload, driver="limit", args={"written": written})
    if elements < 100_000:
        plausible = modes[:1]
    elif elements <= 1_000_000:
        plausible = modes[:2]
    else:
        plausible = modes[1:]
    return [Entry(op.id, "limit", mode, bare) for mode in plausible]


def races(ops: Sequence[Op], scope: Scope, guests: Sequence[Guest] = ()) -> list[Race]:
    found: dict[tuple[str, str, int], Race] = {}
    benches = [(op, bench) for op in ops for bench in (op.bench, op.long_run) if bench]
    for op, bench in benches:
        for name, work in ((key, x) for key in bench.works for x in WORKS[key]):
            if _SCOPES.index(work.scope) > _SCOPES.index(scope):
                continue
            args = _main_case(op) if bench.driver == OF_A_CASE else {**bench.args, **work.args()}
            workload = Workload(
                op.id,
                bench.driver,
                list(work.shapes),
                args,
                dict(bench.slots),
                work.rows,
                work.dtype,
                bench.grad,
                work.dead_units,
                work.changing_rate,
            )
            elements = sum(work.rows * prod(s[1:]) if work.rows else prod(s) for s in work.shapes)
            algorithm, written = op.id, 0
            # A pure step writes new arrays, so it races only its own framework's.
            if op.kind == "optimizer" and not (
                op.record.dialect.is_pure or bench.driver == OF_A_CASE
            ):
                written = _written(workload)
                algorithm = f"{op.record.algorithm.name.lower()}, {written} arrays"
            workload = replace(workload, driver=work.driver or bench.driver)
            if (key := (algorithm, name, elements)) not in found:
                limits = (
                    _limits(op, workload, written, elements)
                    if name == "one tensor" and written
                    else []
                )
                found[key] = Race(*key, limits)
            for entry in _entries(op, bench, name, work, workload, scope):
                found[key].entries += [
                    entry,
                    *(x for guest in guests for x in guest.entries(entry)),
                ]
    return list(found.values())
