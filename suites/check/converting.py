"""A user's optimizer as the probes see it: in float64, under the op's names, and with one kind of
error."""

import traceback
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

import ml_dtypes
import numpy as np

from impl.operands import Array
from reference.codec import TAGGED_BFLOAT16
from reference.optimizers.protocol import Ability, Adapter, Gradient, Group, Setup
from suites.check.spelling import Spelling
from suites.core.running import KernelError
from suites.core.spec import Settings, Spec
from suites.errors import UsageError

#: These errors indicate a bug in the user's code, and never a deliberate refusal of an input.
_BUGS = (NameError, LookupError, AttributeError, ArithmeticError)


@contextmanager
def users_code(is_refusal: bool = False) -> Iterator[None]:
    try:
        yield
    except UsageError:
        raise
    except Exception as error:
        is_meant = not isinstance(error, _BUGS)
        declined = (is_refusal and is_meant) or isinstance(error, NotImplementedError)
        message = f"{type(error).__name__}: {error}"
        if not is_meant:
            frame = traceback.extract_tb(error.__traceback__)[-1]
            message += f" (in {Path(frame.filename).name}, line {frame.lineno})"
        raise KernelError(message, declined, is_meant) from error


def with_pairs(spec: Spec, settings: Settings) -> Settings:
    """Restore the tuples, such as ``betas``, that JSON has turned into lists."""
    return {
        name: tuple(value) if isinstance(spec.defaults.get(name), tuple) and value else value
        for name, value in settings.items()
    }


def _plain(array: Array) -> Array:
    array = np.asarray(array)
    return array.view(ml_dtypes.bfloat16) if array.dtype == TAGGED_BFLOAT16 else array


class Converting(Adapter):
    """``live`` has the names under which the running optimizer keeps its settings, if those need
    not be the op's."""

    def __init__(
        self,
        setup: Setup,
        new_adapter: Callable[[Setup], Adapter],
        spec: Spec,
        dtype: str,
        live: Spelling | None = None,
    ) -> None:
        self._spec, self._dtype, self._live = spec, dtype, live
        self._settings = dict(setup.settings)
        self.setup = replace(
            setup,
            weights=[weight.astype(dtype) for weight in setup.weights],
            groups=[Group(x.positions, self.as_live(x.settings)) for x in setup.groups],
        )
        with users_code(is_refusal=True):
            self.inner = new_adapter(self.setup)
        self.cannot = self.inner.cannot

    def as_live(self, changes: Mapping[str, object]) -> Settings:
        """These changes, under the running optimizer's names."""
        changes = with_pairs(self._spec, dict(changes))
        if self._live is None:
            return changes
        if missing := changes.keys() - self._live.settings:
            raise KernelError(f"it has no setting for {', '.join(missing)}", is_refusal=True)
        return self._live.theirs(self._settings | changes, only=changes)

    def _converted(self, gradient: Gradient | None) -> Gradient | None:
        if gradient is None:
            return None
        takes_rows = Ability.SPARSE_GRADIENTS not in self.cannot
        return Gradient(
            gradient.values.astype(self._dtype), gradient.indices if takes_rows else None
        )

    def step(self, gradients: Sequence[Gradient | None]) -> None:
        with users_code():
            self.inner.step([*map(self._converted, gradients)])

    def set(self, name: str, value: object, group: int | None = None) -> None:
        changes = self.as_live({name: value})
        self._settings[name] = value
        with users_code():
            for own_name, own_value in changes.items():
                self.inner.set(own_name, own_value, group)

    def weights(self) -> list[Array]:
        with users_code():
            weights = [*map(_plain, self.inner.weights())]
        got = sum(weight.size for weight in weights)
        expected = 1 if self._spec.schedules else sum(x.size for x in self.setup.weights)
        if got != expected:
            raise UsageError(f"expected {expected} numbers from the step, got {got}")
        return weights

    def gradients(self) -> list[Array]:
        with users_code():
            return [*map(_plain, self.inner.gradients())]

    def save(self) -> object:
        with users_code():
            return self.inner.save()

    def load(self, saved: object) -> None:
        with users_code():
            self.inner.load(saved)
