"""Steppers for a user's subject, through nothing but the calls that `impl` makes public.

They show only what any implementation must have: the weights, the learning rate or the result.
"""

import pkgutil
import re
import traceback
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from functools import partial
from itertools import count
from pathlib import Path
from types import ModuleType, SimpleNamespace
from typing import Any, NoReturn

import numpy as np
import optree

from impl.operands import Array
from impl.records import algorithms
from reference.case import Case, Stepper, resolve
from reference.drivers import flow, fluid, optimizers, schedulers
from reference.drivers.optax import OptaxStepper
from reference.optimizers.protocol import Adapter, Gradient, Setup
from reference.trace import Trace, run
from suites.catalogue import OPS
from suites.catalogue.record import Arrays, Config, with_args
from suites.core.subjects import adapters
from suites.core.subjects.forms import FORMS
from suites.core.subjects.schedulers import optax_schedule

_OUR_FOLDERS = [Path(__file__).parents[2] / name for name in ("reference", "suites")]
#: Python's words for a call that a function's signature does not take.
_NOT_IN_THE_SIGNATURE = re.compile(r"\(\) (got an unexpected keyword|takes .* positional|takes no)")
#: The other forms of a case go through parts of `impl` that a subject need not have.
_FORMS = ("", "arrays", "transposed", "a transposed gradient", "with gaps")


def _no_sparse_gradients(values: Array, indices: Array) -> NoReturn:
    raise NotImplementedError("it has no IndexedSlices, for a sparse gradient")


def _with_library(adapter: type[Any], root: ModuleType) -> type[Adapter]:
    """One of `impl`'s adapters, with the subject's types. Without a Variable it gets arrays."""
    library = SimpleNamespace(
        IndexedSlices=getattr(root, "IndexedSlices", _no_sparse_gradients),
        Variable=getattr(root, "Variable", lambda array, name: array),
    )
    own = {"library": library, "weights": lambda self: list(self.setup.weights)}
    return type(adapter.__name__, (adapter,), own)


class _Showing(Stepper):
    """Wraps a stepper, and shows only the part of its state that ``state`` picks."""

    def __init__(self, inner: Stepper, state: Callable[[Any], dict[str, Any]]) -> None:
        super().__init__(inner.case)
        self._inner, self._state = inner, state

    def step(self, feed: Arrays) -> None:
        self._inner.step(feed)

    def state(self) -> dict[str, Any]:
        return self._state(self._inner)


def _weights(stepper: optimizers.OptimizerStepper) -> Arrays:
    return {f"param/{i}": weight for i, weight in enumerate(stepper.adapter.weights())}


def _optimizer(
    kind: type[optimizers.OptimizerStepper], adapter: type[Adapter], root: ModuleType, case: Case
) -> Stepper:
    dialect = getattr(root, case.op.partition(".")[0])
    return _Showing(kind(case, dialect, _with_library(adapter, root)), _weights)


class _TorchLBFGS(optimizers.LBFGSStepper, optimizers.TorchStepper):
    pass


class _PaddleLBFGS(optimizers.LBFGSStepper, optimizers.PaddleStepper):
    pass


class _Java(Stepper):
    def __init__(self, root: ModuleType, case: Case) -> None:
        super().__init__(case)
        settings = {name: x for name, x in case.args.items() if not name.startswith("$")}
        setup = Setup([case.start["var"].copy()], settings)
        self._adapter = _with_library(adapters.Java, root)(setup, resolve(root.tfjava, case.op))  # type: ignore[call-arg]

    def step(self, feed: Arrays) -> None:
        if "learning_rate" in feed:
            self._adapter.set("learning_rate", float(feed["learning_rate"]))
        self._adapter.step([Gradient(feed["grad"])])

    def state(self) -> Arrays:
        return {"var": self._adapter.weights()[0]}


def _torch_scheduler(root: ModuleType, case: Case) -> Stepper:
    stepper = schedulers.TorchScheduler(case, root.torch, lambda: np.zeros(1))
    return _Showing(stepper, schedulers.TorchScheduler.options)


def _hugging_face_scheduler(root: ModuleType, case: Case) -> Stepper:
    stepper = schedulers.HuggingFaceScheduler(
        case, root.torch, lambda: np.zeros(1), root.transformers
    )
    return _Showing(stepper, schedulers.TorchScheduler.options)


def _optax(root: ModuleType, case: Case) -> Stepper:
    """optax's state is part of its interface, so all of it is compared."""

    class Theirs(adapters.Optax):
        def library(self) -> Any:
            return root.optax

    return OptaxStepper(case, root.optax, Theirs)


def _tf_decay(root: ModuleType, case: Case) -> Stepper:
    counter = np.array(0)
    return schedulers.tf_decay(case, root.tf.train, counter, counter.fill)


class _OneBranchOnly:
    """A subject's module, whose branching op fails if it runs several of its branches. A result
    cannot show that, but a branch may have side effects."""

    def __init__(self, module: ModuleType, name: str) -> None:
        self._module, self._name = module, name

    def __getattr__(self, name: str) -> Any:
        found = getattr(self._module, name)
        return partial(self._branch, found) if name == self._name else found

    def _branch(self, op: Callable[..., object], *args: object, **kwargs: object) -> object:
        ran: set[int] = set()
        numbers = count()

        def run_branch(number: int, branch: Callable[..., object], *operands: object) -> object:
            ran.add(number)
            return branch(*operands)

        def watched(leaf: object) -> object:
            return partial(run_branch, next(numbers), leaf) if callable(leaf) else leaf

        args, kwargs = optree.tree_map(watched, (args, kwargs))
        result = op(*args, **kwargs)
        if len(ran) > 1:
            raise AssertionError("it ran a branch that should not have run")
        return result


class _Flow(flow.Flow):
    def __init__(self, root: ModuleType, case: Case) -> None:
        path = case.op.rpartition(".")[0].removesuffix(".raw_ops")
        module = resolve(root, f".{path}")
        if OPS[case.op].record.algorithm in algorithms.BRANCHES:
            module = _OneBranchOnly(module, case.op.rpartition(".")[2])
        super().__init__(case, module, each=lambda _, *args: root.batched_switch(*args))

    def run(self, inputs: Arrays) -> object:
        return self.function()({name: x.copy() for name, x in inputs.items()})


_STEPPERS: dict[str, Callable[[ModuleType, Case], Stepper]] = {
    "tf.raw_op": lambda root, case: optimizers.RawOpStepper(case, root.tf, adapters.Raw),
    "tf.optimizer": partial(_optimizer, optimizers.TrainStepper, adapters.Train),
    "tfjava.optimizer": _Java,
    "keras.optimizer": partial(_optimizer, optimizers.KerasStepper, adapters.Keras),
    "torch.optimizer": partial(_optimizer, optimizers.TorchStepper, adapters.Torch),
    "torch.lbfgs": partial(_optimizer, _TorchLBFGS, adapters.Torch),
    "paddle.optimizer": partial(_optimizer, optimizers.PaddleStepper, adapters.Paddle),
    "paddle.lbfgs": partial(_optimizer, _PaddleLBFGS, adapters.Paddle),
    "optax.optimizer": _optax,
    "transformers.optimizer": partial(_optimizer, optimizers.TorchStepper, adapters.Torch),
    "optax.schedule": lambda root, case: optax_schedule(case, root.optax),
    "transformers.scheduler": _hugging_face_scheduler,
    "tf.decay": _tf_decay,
    "keras.schedule": lambda root, case: schedulers.Schedule(
        case, resolve(root.keras, case.op)(**case.args)
    ),
    "keras.callback": lambda root, case: _Showing(
        schedulers.KerasCallback(case, root.keras), lambda x: {"lr": x.optimizer.learning_rate}
    ),
    "torch.scheduler": _torch_scheduler,
    "paddle.scheduler": lambda root, case: _Showing(
        schedulers.PaddleScheduler(case, root.paddle), lambda x: {"lr": x.scheduler()}
    ),
    "fluid.scheduler": lambda root, case: _Showing(
        fluid.FluidScheduler(case, root.paddle.fluid), lambda x: {"lr": x.rate}
    ),
    "flow": _Flow,
    "fluid.switch": lambda root, case: fluid.Switches(case, root.paddle.fluid),
}


def is_for_any_subject(config: Config, case: Case) -> bool:
    """Not an invalid input, since the wording of errors is `impl`'s own promise; nor a case in
    which `impl` is told the step count that TensorFlow Java has miscounted."""
    is_valid = not config.refused and (not config.known or config.known.way in ("value", "layout"))
    has_its_form = case.args.get("$impl", "") in _FORMS and "iterations" not in case.feeds
    return is_valid and has_its_form and case.driver in _STEPPERS


def has(root: ModuleType, op: str) -> bool:
    """A package's modules need not have been imported."""
    if hasattr(root, "__path__"):
        try:
            pkgutil.resolve_name(f"{root.__name__}.{op}")
        except AttributeError:
            return False
    with suppress(AttributeError):
        return callable(resolve(root, f".{op}"))
    return False


def _is_lacking(error: Exception) -> bool:
    """Whether we asked for a name or an argument that the subject does not have. The same error in
    the subject's own code is a fault."""
    frame = traceback.extract_tb(error.__traceback__)[-1]
    if not any(Path(frame.filename).is_relative_to(folder) for folder in _OUR_FOLDERS):
        return False
    if isinstance(error, AttributeError):
        return error.obj is not None and not isinstance(
            error.obj, float | int | np.ndarray | np.generic
        )
    return isinstance(error, TypeError) and bool(_NOT_IN_THE_SIGNATURE.search(str(error)))


class _Guarded(Stepper):
    """Raises a NotImplementedError for what the subject lacks, and validates its state."""

    def __init__(self, root: ModuleType, case: Case) -> None:
        super().__init__(case)
        build = partial(_STEPPERS[case.driver], root)
        if form := FORMS.get(case.args.get("$impl", "")):
            build, case = partial(form, build), with_args(case, ["$impl"])
        self._inner: Stepper = self._call(build, case)
        # Here, where an error ends only this case.
        self._state = self._call(self._inner.state)
        self._has_stepped = False

    def _call(self, function: Callable[..., Any], *args: object) -> Any:
        try:
            return function(*args)
        except Exception as error:
            if _is_lacking(error):
                raise NotImplementedError(str(error)) from None
            raise

    def step(self, feed: Arrays) -> None:
        self._call(self._inner.step, {name: x.copy() for name, x in feed.items()})
        state = {name: np.array(x) for name, x in self._call(self._inner.state).items()}
        for name, array in state.items():
            if array.dtype.kind in "OSU":
                raise TypeError(f"{name} is no array of numbers")
            if self._has_stepped and array.shape != np.shape(self._state.get(name)):
                raise ValueError(f"{name} has changed its shape between steps")
        if self._has_stepped and state.keys() != self._state.keys():
            raise ValueError("the result has changed its structure between steps")
        self._state, self._has_stepped = state, True

    def state(self) -> dict[str, Any]:
        return dict(self._state)


def trace_of(root: ModuleType, case: Case) -> Trace:
    with np.errstate(all="ignore"):
        return replace(run(partial(_Guarded, root), case), mode="")
