"""A rule: a scalar preparation per step, and a pure element-wise update."""

import inspect
from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import cache
from operator import itemgetter
from typing import Any, TypeAlias

import numpy as np

Prepare: TypeAlias = Callable[..., Mapping[str, float]]
Shapes: TypeAlias = Callable[[tuple[int, ...]], Sequence[tuple[int, ...]]]
Update: TypeAlias = Callable[..., tuple[Any, ...]]

#: Rules with their hyperparameters, applied in order in one pass over memory. Calling a rule
#: gives a step, and ``+`` chains steps: ``coupled_decay(decay=0.1) + adam(lr=...)``.
Step: TypeAlias = tuple[tuple["Rule", Mapping[str, float]], ...]


@cache
def getter(keys: tuple[str, ...]) -> Callable[[Mapping[str, Any]], tuple[Any, ...]]:
    """``itemgetter``, but one that gives a tuple for one key or none as well."""
    if len(keys) > 1:
        return itemgetter(*keys)
    if not keys:
        return lambda values: ()
    (key,) = keys
    return lambda values: (values[key],)


def arguments_of(update: Update) -> tuple[tuple[str, ...], tuple[str, ...]]:
    """The names of its arrays, which come before the ``/``, and of its coefficients."""
    parameters = inspect.signature(update).parameters.values()
    arrays = tuple(p.name for p in parameters if p.kind is p.POSITIONAL_ONLY)
    return arrays, tuple(p.name for p in parameters if p.name not in arrays)


def with_arguments(update: Update, slots: Iterable[str], coefficients: Iterable[str]) -> Update:
    """Name the arguments of an update that takes any number of them."""
    kinds = inspect.Parameter
    arrays = [kinds(name, kinds.POSITIONAL_ONLY) for name in ("w", "g", *slots)]
    scalars = [kinds(name, kinds.POSITIONAL_OR_KEYWORD) for name in coefficients]
    vars(update)["__signature__"] = inspect.Signature(arrays + scalars)
    return update


class Rule:
    """One algorithm, written once for every backend.

    ``update(w, g, *slots, /, *coefficients)`` returns the new ``(w, *slots)``; a modifier's
    returns ``(w, g, *slots)``, and the next rule sees that gradient. It is called with whole
    arrays under NumPy and with single elements under Numba, so it may use only arithmetic,
    comparisons, `impl.engine.ops`, plain functions that do the same, and ``if`` on coefficients.

    ``prepare(**hyperparameters)`` returns the coefficients by name. It runs once a step, in
    float64, and the engine rounds each result once to the parameter's dtype. That is why
    ``1 - beta`` belongs there: in ``update`` it would promote float32 to float64. It is compiled
    too, so it may use only arithmetic, comparisons and `impl.engine.ops`, and must choose between
    two values with ``select``, not with ``if``. A tensor rule's preparation may be any Python.
    """

    def __init__(
        self,
        update: Update,
        prepare: Prepare = dict,
        *,
        modifies: bool = False,
        shapes: Shapes | None = None,
        fades: bool = False,
    ) -> None:
        arrays, coefficients = arguments_of(update)
        if len(arrays) < 2:
            raise TypeError(f"{update.__name__} must start with (w, g, *slots, /)")
        self.update = update
        self.prepare = prepare
        self.modifies = modifies
        #: For a tensor-level rule, its slots' shapes given the parameter's; else None.
        self.shapes = shapes
        #: Whether its slots decay under zero gradients, and may be flushed: see `subnormals`.
        self.fades = fades
        self.slots = arrays[2:]
        self.coefficients = coefficients
        self._in_order = getter(self.coefficients)
        self.__doc__ = update.__doc__

    def __call__(self, **hyper: float) -> Step:
        return ((self, hyper),)

    def __repr__(self) -> str:
        return f"<rule {self.update.__name__}>"

    def prepared(self, hyper: Mapping[str, float]) -> tuple[float, ...]:
        """The coefficients, in the order in which ``update`` takes them."""
        try:
            values = self.prepare(**hyper)
        except (ArithmeticError, ValueError):
            # Python's floats are fast but raise where a framework's C++ gives Inf or NaN.
            with np.errstate(all="ignore"):
                values = self.prepare(**{name: np.float64(x) for name, x in hyper.items()})
        return self._in_order(values)


def rule(prepare: Prepare = dict, *, fades: bool = False) -> Callable[[Update], Rule]:
    """Make a rule of an update. Without ``prepare`` the hyperparameters are the coefficients."""
    return lambda update: Rule(update, prepare, fades=fades)


def modifier(prepare: Prepare = dict) -> Callable[[Update], Rule]:
    """Make a rule that goes before another, and may change the gradient that it sees."""
    return lambda update: Rule(update, prepare, modifies=True)


@modifier()
def as_update(w: Any, g: Any, /) -> tuple[Any, Any]:
    """Ends a step that returns an **update** instead of the new weight, as optax's do.

    In such a step, each rule that is not a modifier is applied to a weight of 0. The result is the
    next rule's gradient, so at a learning rate of −1 it is the rule's direction.
    """
    return g, g


def tensor_rule(shapes: Shapes, prepare: Prepare = dict) -> Callable[[Update], Rule]:
    """Make a rule that needs its whole tensor, for a product of matrices. It may use all of NumPy,
    and runs as NumPy under either backend, along with the rest of its step. A rule that needs only
    sums is faster in `impl.engine.stages`."""
    return lambda update: Rule(update, prepare, shapes=shapes)


def slot_shapes(step: Step, shape: tuple[int, ...]) -> list[tuple[int, ...]]:
    return [s for r, _ in step for s in (r.shapes(shape) if r.shapes else [shape] * len(r.slots))]
