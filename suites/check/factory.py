"""A kernel written in Python. Frameworks are looked up, never imported: the user's code does
that."""

import inspect
import re
import sys
from collections.abc import Callable
from functools import partial
from types import SimpleNamespace
from typing import Any, NamedTuple

import numpy as np

import impl
from impl.operands import Array
from reference.drivers.schedulers import built
from suites.check.precision import Precision
from suites.check.probes import CHANGING, STRIDES
from suites.check.spec import Settings, Spec
from suites.errors import UsageError

#: What an argument for the parameters, or for a scheduler's optimizer, may be called.
_SUBJECT = re.compile(
    r"[pwx]s?|opt\w*|\w*(params?|parameters?|weights?|vars?|variables?|tensors?)|var_list|theta|model"
)


class _Run(NamedTuple):
    """``step`` takes a gradient and gives the weights."""

    step: Callable[[Any], Any]
    set_rate: Callable[[float], object] | None = None


def _is(value: object, module: str, name: str) -> bool:
    return isinstance(value, getattr(sys.modules.get(module), name, ()))


def _parameters(function: Callable[..., Any]) -> list[inspect.Parameter]:
    try:
        return list(inspect.signature(function).parameters.values())
    except (TypeError, ValueError):
        raise UsageError(f"{function!r} must be a Python function or class") from None


def _subject_of(named: list[inspect.Parameter], spec: Spec) -> str | None:
    """The argument for the parameters. Any other that must be given has to be a setting."""
    unknown = [
        p.name
        for p in named
        if p.name in ("params", "parameters", "optimizer")
        or (p.default is p.empty and p.name not in spec.names)
    ]
    subject = next(filter(_SUBJECT.fullmatch, unknown), None)
    if stray := [
        p.name for p in named if p.name in unknown and p.name != subject and p.default is p.empty
    ]:
        other = "`optimizer`" if spec.schedules else "the parameters, `params`"
        raise UsageError(
            f"the factory asks for {', '.join(stray)}, but can be given only {other}, and the "
            f"settings of {spec.op.id}: {', '.join(spec.names)}"
        )
    return subject


def _take(w: Array, new: Any) -> None:
    """A step function changes the weights, or returns the new ones."""
    if new is not None:
        if tuple(np.shape(new)) != w.shape:
            raise UsageError(f"the step function must give None or weights of shape {w.shape}")
        w[...] = new.detach().numpy() if _is(new, "torch", "Tensor") else new


class Factory:
    """It is called with the settings that it has arguments for, and with the parameters if it has
    an argument for those."""

    precision = Precision()

    def __init__(
        self, factory: Callable[..., Any], spec: Spec, given: Settings, dtype: str
    ) -> None:
        self._factory, self._spec, self._dtype = factory, spec, dtype
        found = _parameters(factory)
        named = [p for p in found if p.kind not in (p.VAR_KEYWORD, p.VAR_POSITIONAL)]
        self._subject = _subject_of(named, spec)
        anything = any(p.kind is p.VAR_KEYWORD for p in found)
        self._named = {p.name for p in named}
        self.takes = {name for name in spec.names if anything or name in self._named}
        self._settings = spec.defaults | spec.needed(given) | given
        self._shape: Any = None
        self.start(np.zeros(2))
        if self._run.set_rate:
            self.takes |= {CHANGING, *[str(spec.rate)] * self._rate_at_each_step}
        if not (spec.schedules or spec.sparse):
            self.takes.add(STRIDES)

    def set(self, name: str, value: Any) -> None:
        if name == STRIDES:
            self._shape = value and tuple(value)
            return
        self._settings[name] = (
            tuple(value) if isinstance(self._spec.defaults.get(name), tuple) else value
        )
        if name == self._spec.rate and self._run.set_rate:
            self._run.set_rate(value)

    def _made(self, subject: Any) -> Any:
        """``**kwargs`` gets only the settings that are not the op's defaults."""
        spec, anything = (
            self._spec,
            any(p.kind is p.VAR_KEYWORD for p in _parameters(self._factory)),
        )
        driven = "lr" if spec.schedules and self._subject else None
        settings = {
            name: value
            for name, value in self._settings.items()
            if name in self._named
            or (anything and name != driven and value != spec.defaults.get(name, ...))
        }
        settings = {
            name: built(x, partial(_inner_scheduler, subject)) for name, x in settings.items()
        }
        return self._factory(**({self._subject: subject} if self._subject else {}), **settings)

    def start(self, w: Array) -> Array:
        self._rate_at_each_step = False
        if self._spec.schedules:
            self.takes |= {"lr"} if self._subject else set()
            self._run, first = self._scheduler()
            return np.ravel(np.asarray(first, float))[:1]
        self._run = self._optimizer(w.astype(self._dtype).reshape(self._shape or -1))
        return w

    def step(self, g: Array) -> Array:
        given = g.astype(self._dtype)
        result = self._run.step(
            np.asfortranarray(given.reshape(self._shape)) if self._shape else given
        )
        values = np.array(result, float).reshape(-1)
        if len(values) != max(len(g), 1):
            raise UsageError(f"the step gave {len(values)} numbers, not {max(len(g), 1)}")
        return values

    def _scheduler(self) -> tuple[_Run, Any]:
        optimizer = None
        if self._subject:
            torch = sys.modules.get("torch")
            kind, w = (
                (torch.optim.SGD, torch.zeros(1)) if torch else (impl.torch.optim.SGD, np.zeros(1))
            )
            optimizer = kind([w], self._settings.get("lr", 1.0), 0.9)
            optimizer.step(*[[None]] * (not torch))
        made, steps = self._made(optimizer), iter(range(1, 2**31))
        if hasattr(made, "on_epoch_begin"):
            self.takes.add("lr")
            made.set_model(SimpleNamespace(optimizer=(rate := SimpleNamespace())))
            rate.learning_rate = float(self._settings["lr"])
            return _Run(
                lambda _: (made.on_epoch_begin(next(steps) - 1), rate.learning_rate)[1]
            ), rate.learning_rate
        if not hasattr(made, "step"):
            return _Run(lambda _: made(next(steps))), made(0)
        read = getattr(made, "get_last_lr", made)
        return _Run(lambda _: (made.step(), read())[1]), read()

    def _optimizer(self, w: Array) -> _Run:
        try:
            made = self._made([w])
        except (TypeError, AttributeError, ValueError):
            # It may want a framework's own parameters.
            if not (run := self._subject and (self._torch(w) or self._paddle(w))):
                raise
            return run
        if _is(made, "paddle.optimizer", "Optimizer") and (run := self._paddle(w)):
            return run
        if (tf := sys.modules.get("tensorflow")) and isinstance(made, tf.compat.v1.train.Optimizer):
            held = tf.Variable(w)
            return _Run(lambda g: (made.apply_gradients([(tf.constant(g), held)]), held.numpy())[1])
        if hasattr(made, "apply_gradients"):
            keras = _is(made, "keras.optimizers", "Optimizer")
            variable = sys.modules["keras"].Variable(w, dtype=self._dtype) if keras else w
            tensor = sys.modules["keras"].ops.convert_to_tensor if keras else np.asarray
            set_rate = (
                partial(setattr, made, "learning_rate") if hasattr(made, "learning_rate") else None
            )
            return _Run(
                lambda g: (made.apply_gradients([(tensor(g), variable)]), variable)[1], set_rate
            )
        if hasattr(made, "step") and self._subject:
            return _Run(lambda g: (made.step([g]), w)[1])
        if not callable(made):
            raise UsageError(f"the factory must give an optimizer or a step function, not {made!r}")
        return self._function(made, w)

    def _torch(self, w: Array) -> _Run | None:
        if not (torch := sys.modules.get("torch")):
            return None
        param = torch.nn.Parameter(torch.from_numpy(w))
        try:
            made = self._made([param])
        except (TypeError, AttributeError):
            if "paddle" in sys.modules:
                return None
            raise

        if not hasattr(made, "step"):
            return self._function(made, w, torch.from_numpy)

        def step(g: Array) -> Any:
            param.grad = torch.from_numpy(g)
            if self._spec.sparse:
                rows = torch.arange(len(g))[None]
                param.grad = torch.sparse_coo_tensor(rows, param.grad, check_invariants=True)
            made.step()
            return param.detach().numpy()

        def set_rate(rate: float) -> None:
            for group in made.param_groups:
                group["lr"] = rate

        return _Run(step, set_rate if hasattr(made, "param_groups") else None)

    def _paddle(self, w: Array) -> _Run | None:
        if not (paddle := sys.modules.get("paddle")):
            return None
        param = paddle.create_parameter(w.shape, self._dtype)
        param.set_value(w)
        made = self._made([param])

        def step(g: Array) -> Any:
            param.grad = paddle.to_tensor(np.ascontiguousarray(g))
            made.step()
            return param.numpy()

        return _Run(step, made.set_lr)

    def _function(
        self, function: Callable[..., Any], w: Array, shared: Callable[[Array], Any] = np.asarray
    ) -> _Run:
        """``shared`` gives what the function takes for an array, on the same memory."""
        rate = next(
            (p.name for p in _parameters(function) if p.name in ("lr", "learning_rate")), None
        )
        name, self._rate_at_each_step = str(self._spec.rate), bool(rate)

        def step(g: Array) -> Array:
            value = self._settings.get(name, self._spec.defaults.get(name))
            _take(w, function(shared(w), shared(g), **({rate: value} if rate else {})))
            return w

        return _Run(step, (lambda _: None) if rate else None)


def _inner_scheduler(optimizer: Any, name: str, settings: Settings) -> Any:
    """One of those that a scheduler is made of, of the same make as its optimizer."""
    torch = (
        impl.torch if isinstance(optimizer, impl.torch.optim.Optimizer) else sys.modules["torch"]
    )
    return getattr(torch.optim.lr_scheduler, name)(optimizer=optimizer, **settings)
