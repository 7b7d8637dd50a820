"""Any optimizer's settings, state and step, behind one interface. Parameters go by position."""

import math
from collections.abc import Mapping, Sequence
from typing import Any

from impl import paddle, tf, tfjava, torch
from impl.arguments import number
from impl.grouped.groups import Group, parameters
from impl.grouped.optimizer import GroupedOptimizer
from impl.keras.optimizers.base import Base
from impl.memory import slot_for
from impl.operands import Array, Variable, float_array
from impl.paddle.regularizer import L2Decay, WeightDecayRegularizer
from impl.porting.forms import Form, NoFormError
from impl.rules import descent, nadam

Counters = tuple[int | None, float]


class Handle:
    MODULE: str
    #: What it calls its learning rate.
    RATE = "learning_rate"
    params: list[Array]

    def __init__(self, optimizer: Any) -> None:
        self.optimizer = optimizer
        own = next(kind for kind in type(optimizer).__mro__ if kind.__module__.startswith("impl."))
        self.op = f"{self.MODULE}.{own.__name__}"

    @property
    def scheduled(self) -> bool:
        """Whether a schedule of its own sets its rate."""
        return False

    @property
    def given_rate(self) -> Any:
        """The schedule, function or array that it reads its rate from, if it has one."""
        return None

    def adopt(self, params: list[Array], names: Sequence[str] = ()) -> None:
        """For one that meets its parameters only when it steps."""
        self.params = [float_array(w, f"parameter {i}") for i, w in enumerate(params)]

    def settings(self, position: int = 0) -> dict[str, Any]:
        """Those of the next step, under its own names."""
        raise NotImplementedError

    def assign(self, name: str, value: Any) -> None:
        setattr(self.optimizer, name, value)

    def step(self, grads: Sequence[Any]) -> None:
        self.optimizer.apply_gradients(
            [pair for pair in zip(grads, self.params, strict=True) if pair[0] is not None]
        )

    def save(self) -> Any:
        return self.optimizer.state_dict(self.params)

    def load(self, saved: Any) -> None:
        self.optimizer.load_state_dict(saved, self.params)

    def slots(self, position: int) -> dict[str, Array]:
        """The arrays themselves. There may be none before the first step."""
        store = self.optimizer._slots
        return dict(zip(store.fills, store._find(self.params[position]) or (), strict=False))

    def counters(self, position: int, form: Form) -> Counters:
        """The steps so far, if it counts them, and the product of Nadam's momenta."""
        raise NotImplementedError

    def restart(self, position: int, form: Form, counters: Counters) -> None:
        """Give it these counters, and its slots if it has none yet."""
        raise NotImplementedError


def _named(params: list[Array], names: Sequence[str]) -> list[Any]:
    return [*map(Variable, params, names)] or params


def _steps_to(power: float, beta: float) -> int:
    """The t of βᵗ. Once that has run down to 0, any large t gives the same steps."""
    return round(math.log(max(power, 1e-300)) / math.log(beta)) if 0 < beta < 1 else 1


class _Keras(Handle):
    MODULE = "keras.optimizers"

    def __init__(self, optimizer: Any) -> None:
        super().__init__(optimizer)
        self._tracked = list(optimizer._tracked.values())
        self.params = [one.w for one in self._tracked]

    @property
    def scheduled(self) -> bool:
        return self.given_rate is not None

    @property
    def given_rate(self) -> Any:
        return getattr(getattr(self.optimizer, "inner_optimizer", self.optimizer), "_rate", None)

    def _layout(self) -> Any:
        """What its slots would be, if it were built now."""
        shared = ("use_ema", "gradient_accumulation_steps")
        own: Any = getattr(self.optimizer, "_slots", list)()
        return own, [getattr(self.optimizer, name, None) or None for name in shared]

    def assign(self, name: str, value: Any) -> None:
        if name == self.RATE or not self.params:
            super().assign(name, value)
            return
        layout, old = self._layout(), getattr(self.optimizer, name)
        super().assign(name, value)
        if self._layout() != layout:
            super().assign(name, old)
            raise ValueError(
                f"{name}={value!r} needs other slots than {self.op} was built with, at "
                f"{name}={old!r}: give it when the group is made"
            )

    def adopt(self, params: list[Array], names: Sequence[str] = ()) -> None:
        self.optimizer.build(_named(params, names))
        _Keras.__init__(self, self.optimizer)

    def settings(self, position: int = 0) -> dict[str, Any]:
        config = self.optimizer.get_config() | {
            "learning_rate": getattr(self.optimizer, "learning_rate", None)
        }
        plain = {
            name: x
            for name, x in config.items()
            if not isinstance(x, dict | str) and not callable(x)
        }
        rate = plain.pop(self.RATE)
        return plain | ({} if rate is None else {self.RATE: float(rate)})

    def save(self) -> Any:
        return [variable.array.copy() for variable in self.optimizer.variables]

    def load(self, saved: Any) -> None:
        self.optimizer.set_weights(saved)

    def slots(self, position: int) -> dict[str, Array]:
        return dict(self._tracked[position].slots)

    def counters(self, position: int, form: Form) -> Counters:
        product = self.optimizer._u_product.array if form.family == "Nadam" else 1
        return self.optimizer.iterations, float(product)

    def restart(self, position: int, form: Form, counters: Counters) -> None:
        if counters[0] is not None:
            self.optimizer._iterations.array[...] = counters[0]
        if form.family == "Nadam":
            self.optimizer._u_product.array[...] = counters[1]


class _Java(Handle):
    MODULE = "tfjava"

    def __init__(self, optimizer: Any) -> None:
        super().__init__(optimizer)
        self.params = optimizer._slots._arrays.owners()

    def settings(self, position: int = 0) -> dict[str, Any]:
        return dict(self.optimizer._hyper())


class _Train(_Java):
    MODULE = "tf.train"

    @property
    def given_rate(self) -> Any:
        return self.optimizer._hyper.get(self.RATE)

    def settings(self, position: int = 0) -> dict[str, Any]:
        given, fills = self.optimizer._hyper.items(), self.optimizer._slots.fills
        return {name: number(name, x() if callable(x) else x) for name, x in given} | dict(
            use_nesterov=getattr(self.optimizer, "_rule", None) is descent.nesterov,
            centered="mg" in fills,
            initial_accumulator_value=fills.get("accumulator"),
        )

    def assign(self, name: str, value: Any) -> None:
        if name not in self.optimizer._hyper:
            raise ValueError(f"{name} cannot be changed once {self.op} is built")
        self.optimizer._hyper[name] = value

    def counters(self, position: int, form: Form) -> Counters:
        counts = form.family == "Adam"
        return _steps_to(self.optimizer.beta2_power, form.beta2) - 1 if counts else None, 1.0

    def restart(self, position: int, form: Form, counters: Counters) -> None:
        store, w = self.optimizer._slots, self.params[position]
        if not self.slots(position):
            store._arrays[w] = tuple(slot_for(w, fill) for fill in store.fills.values())
        for name in self.optimizer._COUNTERS:
            kind = type(getattr(self.optimizer, name))
            setattr(
                self.optimizer,
                name,
                kind(float(kind(getattr(form, name[:5]))) ** ((counters[0] or 0) + 1)),
            )


class _Torch(Handle):
    MODULE, RATE = "torch.optim", "lr"

    def __init__(self, optimizer: Any) -> None:
        super().__init__(optimizer)
        self.params = parameters(optimizer.param_groups)

    def _group(self, position: int) -> Group:
        groups: list[Group] = self.optimizer.param_groups
        return next(group for group in groups if (position := position - len(group["params"])) < 0)

    def settings(self, position: int = 0) -> dict[str, Any]:
        return {
            name: x
            for name, x in self._group(position).items()
            if name not in ("params", "param_names")
        }

    def assign(self, name: str, value: Any) -> None:
        for group in self.optimizer.param_groups:
            group[name] = value

    def step(self, grads: Sequence[Any]) -> None:
        self.optimizer.step(grads)

    def save(self) -> Any:
        return self.optimizer.state_dict()

    def load(self, saved: Any) -> None:
        self.optimizer.load_state_dict(saved)

    def _state(self, position: int) -> dict[str, Any]:
        return dict(self.optimizer.state.get(self.params[position], {}))

    def slots(self, position: int) -> dict[str, Array]:
        return {
            name: x for name, x in self._state(position).items() if type(x) is type(self.params[0])
        }

    def counters(self, position: int, form: Form) -> Counters:
        state = self._state(position)
        steps = int(state.get("step", 0)) if self.optimizer._COUNTERS else None
        return steps, float(state.get("mu_product", 1))

    def _counted(self, form: Form, steps: int) -> Mapping[str, float]:
        return {"step": steps}

    def restart(self, position: int, form: Form, counters: Counters) -> None:
        w = self.params[position]
        state = self.optimizer._new_state(self._group(position), w)
        values = {**self._counted(form, counters[0] or 0), "mu_product": counters[1]}
        self.optimizer.state[w] = state | {
            name: type(state[name])(values[name]) for name in self.optimizer._COUNTERS
        }


class _Paddle(_Torch):
    MODULE, RATE = "paddle.optimizer", "learning_rate"

    @property
    def scheduled(self) -> bool:
        return not isinstance(self.optimizer._learning_rate, float)

    @property
    def given_rate(self) -> Any:
        return self.optimizer._learning_rate

    def settings(self, position: int = 0) -> dict[str, Any]:
        group = self._group(position)
        settings = super().settings(position) | {self.RATE: self.optimizer._lr(group)}
        return {name: x for name, x in settings.items() if name != "grouped"}

    def assign(self, name: str, value: Any) -> None:
        if name == self.RATE:
            self.optimizer.set_lr(value)
        elif name in self.optimizer._OWN:
            super().assign(name, value)
        else:
            raise ValueError(f"{name} cannot be changed once {self.op} is built")

    def counters(self, position: int, form: Form) -> Counters:
        state = self._state(position)
        if not self.optimizer._COUNTERS or not state:
            return 0 if self.optimizer._COUNTERS else None, 1.0
        if form.family == "Nadam":
            return _steps_to(state["beta2_pow"], form.beta2), float(state["mu_product"])
        name = "beta1" if form.family == "Adamax" or form.beta1 > form.beta2 else "beta2"
        return _steps_to(state[f"{name}_pow_acc"], getattr(form, name)) - 1, 1.0

    def _counted(self, form: Form, steps: int) -> Mapping[str, float]:
        ahead = {
            f"{name}_pow_acc": getattr(form, name) ** (steps + 1) for name in ("beta1", "beta2")
        }
        return ahead | {"beta2_pow": form.beta2**steps, "momentum_decay_pow": nadam.BASE**steps}


def in_numbers(handle: Handle, position: int) -> dict[str, Any]:
    """Its settings, with numbers for the objects that Paddle takes."""
    settings = handle.settings(position)
    if not isinstance(handle, _Paddle):
        return settings
    decay, clip = settings.get("weight_decay"), settings["grad_clip"]
    decay = handle.optimizer.regularization if decay is None else decay
    if isinstance(decay, WeightDecayRegularizer):
        if not isinstance(decay, L2Decay):
            raise NoFormError(f"the other frameworks' optimizers have no {type(decay).__name__}")
        decay = decay._coeff
    if isinstance(clip, paddle.nn.ClipGradByValue):
        settings["clipvalue"] = clip.max
    elif clip is not None:
        settings["global_" * isinstance(clip, paddle.nn.ClipGradByGlobalNorm) + "clipnorm"] = (
            clip.clip_norm
        )
    return settings | {"weight_decay": decay}


_HANDLES: dict[type, type[Handle]] = {
    Base: _Keras,
    torch.optim.Optimizer: _Torch,
    GroupedOptimizer: _Paddle,
    tf.train.Optimizer: _Train,
    tfjava.Optimizer: _Java,
}


def handle_type(kind: type, name: str) -> type[Handle]:
    for base, handle in _HANDLES.items():
        if issubclass(kind, base):
            return handle
    raise TypeError(
        f"{name} must be one of impl's optimizers, not {kind.__module__}.{kind.__name__}"
    )


def handle_of(optimizer: Any, name: str = "optimizer") -> Handle:
    return handle_type(type(optimizer), name)(optimizer)


def new(
    kind: type, params: list[Array], options: Mapping[str, Any], names: Sequence[str] = ()
) -> Handle:
    """An optimizer of a class, for these parameters."""
    handle = handle_type(kind, "optimizer")
    if issubclass(handle, _Torch):
        given = {"parameters": _named(params, names)} if handle is _Paddle else {"params": params}
        return handle(kind(**given, **options))
    (made := handle(kind(**options))).adopt(params, names)
    return made
