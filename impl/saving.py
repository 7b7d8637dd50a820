"""Saving an optimizer whose framework has only checkpoint files for that."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any, ClassVar

from impl.arguments import number
from impl.operands import Parameter
from impl.slots import Slots

FORMAT = 1


class Saveable:
    #: The attributes that change from step to step.
    _COUNTERS: ClassVar[tuple[str, ...]] = ()
    _slots: Slots

    def _kind(self) -> str:
        return f"{type(self).__module__.split('.')[:2][-1]}.{type(self).__name__}"

    def _restarter(self) -> Callable[[], None]:
        """For TensorFlow's initializer, which knows no slot that was made after it."""
        variables = self._slots.in_graph.owners()

        def restart() -> None:
            self._slots.refill(variables)
            self._restart_counters()

        return restart

    def _restart_counters(self) -> None:
        """They go back to where they were before the first step."""

    def state_dict(self, var_list: Sequence[Parameter]) -> dict[str, Any]:
        """Copies of the counters, and of these variables' slots. It has no hyper-parameters."""
        return {
            "format": FORMAT,
            "optimizer": self._kind(),
            "counters": {name: getattr(self, name) for name in self._COUNTERS},
            "slots": self._slots.copies(var_list),
        }

    def load_state_dict(self, state_dict: Mapping[str, Any], var_list: Sequence[Parameter]) -> None:
        """Go on from a `state_dict`, on these variables. If it is refused, nothing changes."""
        if not isinstance(state_dict, Mapping):
            raise TypeError(f"state_dict must be a dict, not {type(state_dict).__name__}")
        if missing := {"format", "optimizer", "counters", "slots"} - set(state_dict):
            raise ValueError(f"state_dict lacks {sorted(missing)}")
        if state_dict["format"] != FORMAT:
            raise ValueError(
                f"state_dict has format {state_dict['format']!r}, and impl reads {FORMAT}"
            )
        if state_dict["optimizer"] != self._kind():
            raise ValueError(f"state_dict is of {state_dict['optimizer']}, not of {self._kind()}")
        if missing := set(self._COUNTERS) - set(state_dict["counters"]):
            raise ValueError(f"state_dict lacks the counters {sorted(missing)}")
        counters = {
            name: type(getattr(self, name))(number(name, state_dict["counters"][name]))
            for name in self._COUNTERS
        }
        self._slots = self._slots.restored(state_dict["slots"], var_list)
        vars(self).update(counters)
