"""An optimizer's settings as the options of a torch group, and back."""

from collections.abc import Collection, Iterable
from typing import Any

from impl.porting.forms import KINDS
from impl.porting.handles import Handle

_BETAS = (("beta_1", "beta_2"), ("beta1", "beta2"), ("beta_one", "beta_two"))
#: What each dialect's name for a setting stands for.
_MEANINGS = {name: key for kind in KINDS.values() for key, name in kind.arguments.items()} | {
    name: "betas" for names in (*_BETAS, ["betas"]) for name in names
}


def options_of(handle: Handle) -> dict[str, Any]:
    """torch's schedulers look for ``lr`` and ``betas``."""
    options = {"lr" if name == handle.RATE else name: x for name, x in handle.settings().items()}
    for first, second in _BETAS:
        if first in options and second in options:
            options["betas"] = options.pop(first), options.pop(second)
    return options


def as_settings(handle: Handle, name: str, value: Any) -> dict[str, Any]:
    """One option, under the optimizer's own names."""
    if name == "betas" and handle.RATE != "lr":
        settings = handle.settings()
        return dict(zip(next(pair for pair in _BETAS if pair[0] in settings), value, strict=True))
    return {handle.RATE if name == "lr" else name: value}


def refuse_near_misses(keys: Iterable[str], options: Collection[str], op: str) -> None:
    """A key that names a setting of some optimizer must be an option. Others are the user's own."""
    for key in keys:
        if key in _MEANINGS and key not in options:
            meant = [name for name in options if _MEANINGS.get(name) == _MEANINGS[key]]
            hint = f"a group calls it {meant[0]!r}" if meant else f"it has {', '.join(options)}"
            raise ValueError(f"{op} would ignore a group's {key!r}: {hint}")
