"""An op's settings: their names, defaults and examples, and what its twins call them."""

import inspect
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property
from typing import Any, TypeAlias

from reference.case import Case
from suites import catalogue
from suites.catalogue.record import HALVES, Op
from suites.conformance.subjects import public
from suites.errors import UsageError
from suites.settings import require_known

Settings: TypeAlias = dict[str, Any]

#: Arguments that are data, hints or objects.
_NO_SETTINGS = {
    *("params", "parameters", "optimizer", "var", "grad", "delta", "indices", "x", "kwargs"),
    *("global_step", "beta1_power", "beta2_power", "name", "accum_name", "linear_name", "verbose"),
    *("foreach", "fused", "capturable", "differentiable", "use_locking", "use_multi_tensor"),
    *("multi_precision", "use_lowprecision_moment", "use_own_namescope_for_non_slot_vars"),
    *("dtype", "grad_clip", "lr_ratio", "apply_decay_param_fun"),
}
_NORMS = ("clipnorm", "global_clipnorm")
_PER_GROUP = ("base_lr", "max_lr", "base_momentum", "max_momentum", "lr_lambda")
_SPELLINGS = (
    "lr learning_rate initial_learning_rate",
    "beta1 beta_1 beta_one betas[0]",
    "beta2 beta_2 beta_two betas[1]",
    "epsilon eps",
    "rho alpha decay",
    "nesterov use_nesterov",
    "gamma decay_rate factor",
    "decay_steps T_max total_iters total_steps step_size",
    "milestones boundaries",
    "T_0 first_decay_steps",
    "T_mult t_mul",
    "max_lr max_learning_rate",
    "base_lr base_learning_rate",
    "end_lr end_learning_rate",
    "div_factor divide_factor",
    "pct_start phase_pct",
)
_CONCEPTS = {name: names.split()[0] for names in _SPELLINGS for name in names.split()}
_DIALECTS = {"tf": "TensorFlow", "keras": "Keras", "torch": "PyTorch", "paddle": "Paddle"}


def concept(name: str) -> str:
    """One name for what the dialects spell in several ways."""
    return _CONCEPTS.get(name, name)


def flattened(settings: Mapping[str, Any]) -> Settings:
    """With ``betas[0]`` and ``betas[1]`` for ``betas``."""
    flat: Settings = {}
    for name, value in settings.items():
        several = isinstance(value, tuple | list)
        flat |= {f"{name}[{i}]": x for i, x in enumerate(value)} if several else {name: value}
    return flat


def replaced(settings: Mapping[str, Any], flat_name: str, value: Any) -> Settings:
    name, _, position = flat_name.removesuffix("]").partition("[")
    if position:
        value = type(settings[name])(
            value if i == int(position) else x for i, x in enumerate(settings[name])
        )
    return {**settings, name: value}


def _is_plain(value: Any) -> bool:
    return (
        all(map(_is_plain, value))
        if isinstance(value, tuple | list)
        else not isinstance(value, dict)
    )


def can_be_checked(op: Op) -> bool:
    if op.kind == "scheduler":
        return op.family != "Plateau"
    return op.kind == "optimizer" and (op.bench is not None or Spec(op).sparse)


@dataclass(frozen=True, eq=False)
class Spec:
    op: Op
    #: Whether it may have the settings that look at a whole tensor.
    whole: bool = False

    @classmethod
    def of_any(cls, name: str) -> "Spec":
        """An optimizer or a scheduler."""
        if (op := catalogue.OPS.get(name := name.removeprefix("impl."))) is None:
            catalogue.select([name])
            raise UsageError(f"{name!r} must name one op")
        if (
            op.kind not in ("optimizer", "scheduler")
            or "minimize" in name
            or "gradients" in name
            or "fluid.optimizer" in name
        ):
            raise UsageError(
                f"{name} is neither an optimizer that is given gradients nor a scheduler"
            )
        return cls(op, whole=True)

    @classmethod
    def named(cls, name: str) -> "Spec":
        """One that can be checked."""
        if not can_be_checked(op := cls.of_any(name).op):
            raise UsageError(
                f"{op.id} is neither an element-wise optimizer nor a scheduler of the step"
            )
        return cls(op)

    @cached_property
    def case(self) -> Case:
        return next(self.op.cases(catalogue.SEED))[1]

    @property
    def schedules(self) -> bool:
        return self.op.kind == "scheduler"

    @property
    def sparse(self) -> bool:
        """Whether it takes a gradient only as rows. It is then given all of them."""
        return self.op.id.endswith(".SparseAdam")

    @property
    def title(self) -> str:
        return (
            f"{_DIALECTS.get(self.op.dialect, 'TensorFlow Java')}'s {self.op.id.rpartition('.')[2]}"
        )

    @cached_property
    def _parameters(self) -> dict[str, Any]:
        """Each setting's default, or ``inspect.Parameter.empty``. A raw op's slots stand for their
        starting values, and ``lr`` for the rate of the optimizer that a scheduler drives."""
        found = inspect.signature(public(self.op.id)).parameters.items()
        driven = self.case.driver in ("torch.scheduler", "keras.callback")
        defaults = {
            name: p.default
            for name, p in found
            if name not in _NO_SETTINGS and (self.whole or name not in _NORMS)
        }
        slots = self.op.bench.slots if self.op.bench else {}
        zeros = {name: 0.0 for name, fill in slots.items() if not fill}
        return defaults | zeros | ({"lr": inspect.Parameter.empty} if driven else {})

    @property
    def names(self) -> list[str]:
        return list(self._parameters)

    def has(self, name: str) -> bool:
        """Whether it has a setting, under any spelling."""
        return concept(name) in map(concept, (*self.names, *flattened(self.defaults)))

    @cached_property
    def defaults(self) -> Settings:
        return {k: x for k, x in self._parameters.items() if x is not inspect.Parameter.empty}

    @property
    def required(self) -> list[str]:
        return [name for name in self.names if name not in self.defaults]

    def needed(self, given: Settings) -> Settings:
        """Values for the settings that it cannot do without, after which ``given`` holds."""
        # One cycle's length has two forms, and so the default None.
        length = ["total_steps"] * (
            self.defaults.get("total_steps", 0) is None and "epochs" not in given
        )
        return {name: self.examples[0][name] for name in (*self.required, *length)}

    @cached_property
    def rate(self) -> str | None:
        """What an optimizer calls its learning rate."""
        return (
            None
            if self.schedules
            else next((n for n in ("lr", "learning_rate", "alpha") if n in self.names), None)
        )

    @cached_property
    def examples(self) -> list[Settings]:
        """The catalogue's settings for it, which are made to expose mistakes. The main one is
        first."""
        bench, found = self.op.bench, list[Settings]()
        common = {"lr": 0.5} if self.schedules else {**bench.args, **bench.slots} if bench else {}
        for config, case in self.op.cases(catalogue.SEED):
            given = {k: x for k, x in {**common, **case.args}.items() if k in self.names}
            if self.case.driver == "torch.scheduler":
                # The catalogue's optimizer has two groups, and a probe's has one.
                per_group = (k for k, x in given.items() if k in _PER_GROUP and isinstance(x, list))
                given |= {name: given[name][0] for name in per_group}
            if case.driver != self.case.driver or case.dtype in HALVES or "$impl" in case.args:
                continue
            usable = not (config.refused or config.known or "last_epoch" in given) and (
                not found or all(map(_is_plain, given.values()))
            )
            if usable and given not in found:
                found.append(given)
        return found

    def twins(self) -> Iterator["Spec"]:
        """The same algorithm in the other dialects."""
        for op in catalogue.OPS.values() if self.op.bench and not self.schedules else ():
            other = op is not self.op and op.dialect in _DIALECTS and "raw_ops" not in op.id
            if (
                other
                and op.bench
                and self.op.bench
                and op.bench.algorithm == self.op.bench.algorithm
            ):
                yield Spec(op)

    def translated(self, settings: Mapping[str, Any]) -> Settings:
        """A twin's settings under this op's names. Those that it lacks are left out."""
        theirs = {concept(name): x for name, x in flattened(settings).items()}
        own = {name: self.examples[0][name] for name in self.required} | self.defaults
        for name in flattened(own):
            if (value := theirs.get(concept(name))) is not None:
                own = replaced(own, name, value)
        return own


@contextmanager
def settings_of(spec: Spec, given: Settings) -> Iterator[None]:
    require_known(given, spec.names, spec.op.id)
    if (spec.defaults | given).get("initial_variance"):
        raise UsageError(f"{spec.op.id} is random: give --set initial_variance=0")
    try:
        yield
    except UsageError:
        raise
    except (ValueError, TypeError, AssertionError, NotImplementedError) as error:
        raise UsageError(f"{spec.op.id} refuses this: {error}") from None
    except (KeyError, ArithmeticError) as error:
        cause = f"{type(error).__name__}: {error}"
        raise UsageError(f"{spec.op.id} refuses this: {cause}") from None
