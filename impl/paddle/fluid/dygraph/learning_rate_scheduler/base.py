"""The base of fluid's schedulers."""

from collections.abc import Mapping
from typing import Any, ClassVar

import numpy as np
from numpy.typing import ArrayLike

from impl.arguments import Scalar, integer, number, one_of, steps_in
from impl.operands import Array
from impl.paddle.checks import state_keys
from impl.schedules import curves
from impl.schedules.numbers import Numbers


class Rate(np.ndarray[Any, Any]):
    """An array that also has a ``numpy()`` method, as fluid's variables do."""

    def numpy(self) -> Array:
        return np.array(self)


class LearningRateDecay:
    """Each call gives the learning rate and advances by ``step``. An optimizer calls it each step.

    A scheduler of your own overrides `step`, as in fluid.
    """

    _KEYS: ClassVar[tuple[str, ...]] = ("step_num",)

    def __init__(self, begin: int = 0, step: int = 1, dtype: str = "float32") -> None:
        one_of("dtype", dtype, ("float32", "float64"))
        self.step_num, self.step_size = integer("begin", begin), integer("step", step)
        self.dtype = dtype

    def __call__(self) -> Rate:
        rate = self.create_lr_var(self.step())
        self.step_num += self.step_size
        return rate

    def create_lr_var(self, lr: Scalar) -> Rate:
        """``lr`` as an array of shape [1], which is how fluid holds a learning rate."""
        return np.array([number("lr", lr)], self.dtype).view(Rate)

    def _at(self, step: Numbers) -> Numbers:
        raise TypeError(f"{type(self).__name__} is not a function of the step")

    def curve(self, steps: ArrayLike) -> Array:
        """The learning rates at all of the steps. It changes nothing."""
        curves.require_stock(type(self))
        return self._rates(curves.checked(steps))

    def _rates(self, steps: ArrayLike) -> Array:
        return np.asarray(self._at(steps_in(float, "steps", steps)), self.dtype)

    def step(self) -> Any:
        """The learning rate at `step_num`. It changes nothing."""
        return self.create_lr_var(self._rates(self.step_num))

    def state_dict(self) -> dict[str, Any]:
        values = {key: getattr(self, key) for key in self._KEYS}
        return {key: x[0] if isinstance(x, Rate) else x for key, x in values.items()}

    def set_state_dict(self, state_dict: Mapping[str, object]) -> None:
        """Resume from a `state_dict`. A missing key is an error, and an extra one a warning."""
        state_keys(state_dict, self.state_dict())
        vars(self).update({key: self._restored(key, state_dict[key]) for key in self._KEYS})

    def set_dict(self, state_dict: Mapping[str, object]) -> None:
        self.set_state_dict(state_dict)

    def _restored(self, key: str, value: object) -> float | Rate | None:
        if key == "best_loss":
            return None if value is None else number(key, value)
        if key == "learning_rate":
            return self.create_lr_var(number(key, value))
        return integer(key, value)
