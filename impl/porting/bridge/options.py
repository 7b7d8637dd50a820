"""An optimizer's settings as the options of a torch group, and back.

torch's schedulers look for ``lr`` and ``betas``. Any other option keeps its dialect's name.
"""

from collections.abc import Iterable, Mapping
from functools import cache
from typing import Any

from impl.optimizer.base import Optimizer
from impl.porting.forms import is_optimizer
from impl.records import Record, Role, declared, record_of
from impl.records.roles import NOT_SETTINGS

_BETAS = (Role.BETA1, Role.BETA2)


class Options:
    """The options of one optimizer's groups."""

    def __init__(self, optimizer: Optimizer) -> None:
        self._op = record_of(optimizer).op
        record = record_of(optimizer._innermost())
        self._rate = record.argument(Role.RATE)
        #: Its two names for the betas, unless it has them as a pair itself.
        self._betas = [name for name in map(record.argument, _BETAS) if name in record.signature]
        self._roles = _roles_by_option(record)
        self.defaults = self.of(optimizer._innermost()._settings())

    def of(self, settings: Mapping[str, object]) -> dict[str, Any]:
        options = {"lr" if name == self._rate else name: x for name, x in settings.items()}
        if self._betas:
            options["betas"] = tuple(options.pop(str(name)) for name in self._betas)
        return options

    def settings(self, options: Mapping[str, Any]) -> dict[str, object]:
        """The reverse of `of`, for any of the options."""
        settings: dict[Any, object] = {}
        for name, value in options.items():
            if name == "betas" and self._betas:
                settings.update(zip(self._betas, value, strict=True))
            else:
                settings[self._rate if name == "lr" else name] = value
        return settings

    def near_misses(self, keys: Iterable[str]) -> list[str]:
        """The keys that name a setting of some optimizer, and are no option of this one."""
        return [key for key in keys if key not in self.defaults and key in _meanings()]

    def refuse_near_misses(self, keys: Iterable[str]) -> None:
        """Any other key is the user's own."""
        for key in self.near_misses(keys):
            meant = [name for name, roles in self._roles.items() if roles & _meanings()[key]]
            if meant:
                hint = f"in a parameter group, that option is called {meant[0]!r}"
            else:
                hint = f"it has only the options {', '.join(self.defaults)}"
            raise ValueError(f"{self._op} would ignore a group's {key!r}: {hint}")


def _roles_by_option(record: Record) -> dict[str, set[Role]]:
    roles: dict[str, set[Role]] = {}
    for name, role in record.roles.items():
        option = {Role.RATE: "lr", Role.BETA1: "betas", Role.BETA2: "betas"}.get(role, name)
        roles.setdefault(option, set()).add(role)
    return roles


@cache
def _meanings() -> dict[str, set[Role]]:
    """What each name for a setting stands for, in any dialect."""
    meanings: dict[str, set[Role]] = {}
    for record in declared():
        if is_optimizer(record.target):
            for name, role in record.roles.items():
                if role not in NOT_SETTINGS:
                    meanings.setdefault(name.partition("[")[0], set()).add(role)
    return meanings
