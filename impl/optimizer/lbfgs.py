"""The step and the state of L-BFGS, as torch and Paddle both have them."""

from collections.abc import Callable, Mapping
from dataclasses import fields
from functools import partial
from typing import Any

import numpy as np

from impl.arguments import integer, number, one_of, positive
from impl.engine import complete
from impl.operands import Array
from impl.optimizer.objective import Objective
from impl.optimizer.state import Entry
from impl.rules.lbfgs import Memory, minimise

_KEYS = [field.name for field in fields(Memory)]
#: All that is kept until the first iteration.
_COUNTS = _KEYS[:2]


def options(given: Mapping[str, Any], rate: str) -> dict[str, Any]:
    """The arguments of `minimise`. ``rate`` is what the framework calls the learning rate."""
    one_of("line_search_fn", given["line_search_fn"], (None, "strong_wolfe"))
    positive(history_size=given["history_size"])
    return {
        "lr": number(rate, given[rate]),
        "search": given["line_search_fn"] is not None,
        **{key: number(key, given[key]) for key in ("tolerance_grad", "tolerance_change")},
        **{key: integer(key, given[key]) for key in ("max_iter", "max_eval", "history_size")},
    }


def closure_of(*given: Any) -> Any:
    found = [x for x in given if x is not None]
    if len(found) != 1 or not callable(found[0]):
        raise TypeError("LBFGS needs a closure that returns (loss, grads), and takes no grads")
    return found[0]


def step(
    params: list[Array],
    closure: Any,
    evaluated: Callable[[Any], tuple[Any, list[Any]]],
    state: Mapping[str, Any],
    keep: Callable[[Entry], object],
    **options: Any,
) -> Any:
    """Go on from ``state``, hand the new one to ``keep``, and return the closure's first loss."""
    maximize = options.pop("maximize", False)
    memory = Memory(**{key: state[key] for key in _KEYS if key in state})
    with Objective(params, partial(evaluated, closure)) as objective:
        end = minimise(
            objective.negated if maximize else objective, objective.start, memory, **options
        )
    kept = {key: getattr(memory, key) for key in (_KEYS if memory.n_iter else _COUNTS)}
    complete(lambda: objective.move(end), lambda: keep(kept))
    return objective.losses[0]


def restored(
    saved: Mapping[str, Any], params: list[Array], where: str, names: Mapping[str, str] = {}
) -> Entry:
    """A checked copy of a saved state. ``names`` has the keys that the dialect renames."""
    needed = {key: names.get(key, key) for key in (_KEYS if saved.get("n_iter") else _COUNTS)}
    if missing := set(needed.values()) - saved.keys():
        raise ValueError(f"{where} lacks {sorted(missing)}")

    def copied(value: Any) -> Any:
        if isinstance(value, list):
            return [copied(item) for item in value]
        return np.asarray(value).astype(params[0].dtype)[()] if hasattr(value, "dtype") else value

    state = {key: copied(saved[name]) for key, name in needed.items()}
    size, pairs = sum(param.size for param in params), np.size(state.get("ro", ()))
    shapes = dict.fromkeys(("d", "prev_flat_grad"), (size,)) | {"ro": (pairs,)}
    lists = dict.fromkeys(("old_dirs", "old_stps"), (pairs, size) if pairs else (0,))
    for key, value in state.items():
        expected = {**shapes, **lists}.get(key, ())
        try:
            shape = np.shape(np.asarray(value, float))
        except (TypeError, ValueError):
            raise ValueError(f"{needed[key]} in {where} is not an array of numbers") from None
        if shape != expected:
            raise ValueError(f"{needed[key]} in {where} has shape {shape}, not {expected}")
    return state | {key: int(saved[key]) for key in _COUNTS}
