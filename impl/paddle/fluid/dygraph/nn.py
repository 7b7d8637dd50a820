"""The imperative mode, and its layers."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, DTypeLike

from impl.arguments import one_of
from impl.operands import Array
from impl.paddle.checks import state_keys
from impl.paddle.fluid import layers
from impl.paddle.fluid.framework import (
    VarBase,
    fresh_names,
    in_dygraph_mode,
    overriding,
    unique_name,
)


@contextmanager
def guard(place: object = None) -> Iterator[None]:
    """Inside, ops have their values at once."""
    with overriding("imperative", True), fresh_names():
        yield


def _require_guard(what: str) -> None:
    if not in_dygraph_mode():
        raise AssertionError(f"{what} must be called inside `with fluid.dygraph.guard()`")


def to_variable(
    value: Array | VarBase, name: str | None = None, zero_copy: bool | None = None
) -> VarBase:
    """A copy of an array, as an operand."""
    _require_guard("to_variable")
    if not isinstance(value, np.ndarray | VarBase):
        raise TypeError(f"value must be an array or a variable, not {type(value).__name__}")
    return value if isinstance(value, VarBase) else VarBase(np.array(value))


class Layer:
    """A subclass has `forward`, and keeps its parameters and layers as attributes."""

    def __init__(self, name_scope: str | None = None, dtype: DTypeLike = "float32") -> None: ...

    def __call__(self, *inputs: Any, **options: Any) -> Any:
        return self.forward(*inputs, **options)

    def forward(self, *inputs: Any) -> Any:
        raise NotImplementedError

    def parameters(self) -> list[VarBase]:
        return list({id(w): w for w in self.state_dict().values()}.values())

    def state_dict(self) -> dict[str, VarBase]:
        """The parameters themselves, by their paths, such as ``hidden.weight``."""
        state: dict[str, VarBase] = {}
        for name, member in vars(self).items():
            if isinstance(member, Layer):
                state |= {f"{name}.{key}": w for key, w in member.state_dict().items()}
            elif isinstance(member, VarBase) and member.is_parameter:
                state[name] = member
        return state

    def set_dict(self, state_dict: Mapping[str, ArrayLike]) -> None:
        """If a value is missing or does not fit, nothing changes."""
        own = self.state_dict()
        state_keys(state_dict, own)
        values = {key: VarBase(w.numpy()) for key, w in own.items()}
        for key, value in values.items():
            value.name = key
            value.set_value(state_dict[key])
        for key, w in own.items():
            w.set_value(values[key])

    def clear_gradients(self) -> None:
        for parameter in self.parameters():
            parameter.clear_gradient()


class Linear(Layer):
    """act(input @ weight + bias). ``bias_attr=False`` leaves the bias out."""

    def __init__(
        self,
        input_dim: int,
        output_dim: int,
        param_attr: None = None,
        bias_attr: bool | None = None,
        act: str | None = None,
        dtype: DTypeLike = "float32",
    ) -> None:
        _require_guard("Linear")
        one_of("act", act, (None, "relu", "sigmoid", "softmax", "tanh"))
        if param_attr is not None or bias_attr not in (None, False):
            raise NotImplementedError("param_attr and bias_attr are not supported: use set_value")
        name, self._act = unique_name("linear"), act
        self.weight = layers.create_parameter([input_dim, output_dim], dtype, f"{name}.w_0")
        self.bias = None
        if bias_attr is None:
            self.bias = layers.create_parameter([output_dim], dtype, f"{name}.b_0", is_bias=True)

    def forward(self, input: Any) -> Any:
        if getattr(input, "dtype", None) != self.weight.dtype:
            raise TypeError(f"input must be a variable of the layer's dtype, {self.weight.dtype}")
        out = layers.matmul(input, self.weight)
        if self.bias is not None:
            out = out + self.bias
        return getattr(layers, self._act)(out) if self._act else out
