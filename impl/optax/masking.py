"""Transformations for only some of the parameters."""

from __future__ import annotations

from collections.abc import Hashable, Mapping

import optree

from impl.optax.base import (
    GradientTransformation,
    Mask,
    State,
    Tree,
    with_extra_args_support,
)
from impl.optax.base import GradientTransformationExtraArgs as Transformation
from impl.optax.dialect import OPTIMIZERS
from impl.optax.states import MaskedNode, MaskedState, PartitionState
from impl.records import Algorithm, Record, Takes

_MASKED = MaskedNode()


def made_for(tree: Tree, mask: Mask) -> Tree:
    return mask(tree) if callable(mask) else mask


class _Selection:
    """Some of a tree's branches: those whose flag is true. ``structure`` is the mask's own."""

    def __init__(self, flags: list[bool], structure: optree.PyTreeSpec) -> None:
        self._structure = structure
        self._left_out = [i for i, flag in enumerate(flags) if not flag]

    def only(self, tree: Tree) -> Tree:
        """The tree, with a `MaskedNode` for each branch that is not selected."""
        branches: list[Tree] = self._structure.flatten_up_to(tree)
        for i in self._left_out:
            branches[i] = _MASKED
        return self._structure.unflatten(branches)

    def merged(self, selected: Tree, others: Tree) -> Tree:
        """The selected branches of the first tree, and the other branches of the second."""
        branches = self._structure.flatten_up_to(selected)
        unchanged = self._structure.flatten_up_to(others)
        for i in self._left_out:
            branches[i] = unchanged[i]
        return self._structure.unflatten(branches)


class _Masked:
    """A transformation that is applied only to a selection of the parameters."""

    def __init__(self, inner: GradientTransformation, masks_extra_args: bool) -> None:
        self._inner, self._masks_extra_args = with_extra_args_support(inner), masks_extra_args

    def init(self, selection: _Selection, params: Tree) -> MaskedState:
        return MaskedState(self._inner.init(selection.only(params)))

    def update(
        self,
        selection: _Selection,
        updates: Tree,
        state: MaskedState,
        params: Tree,
        extra_args: Mapping[str, Tree],
    ) -> tuple[Tree, MaskedState]:
        if self._masks_extra_args:
            structure = optree.tree_structure(updates)
            extra_args = {
                name: selection.only(x) if optree.tree_structure(x) == structure else x
                for name, x in extra_args.items()
            }
        if params is not None:
            params = selection.only(params)
        new, inner_state = self._inner.update(
            selection.only(updates), state.inner_state, params, **extra_args
        )
        return selection.merged(new, updates), MaskedState(inner_state)


@Record(
    OPTIMIZERS, Algorithm("masked", "Composition", elementwise=False), takes=Takes(optimizer=True)
)
def masked(
    inner: GradientTransformation, mask: Mask, *, mask_compatible_extra_args: bool = False
) -> Transformation:
    """Applies ``inner`` only to the parameters for which the mask is true. The other updates pass
    through unchanged, so those parameters are not frozen."""
    part = _Masked(inner, mask_compatible_extra_args)

    def selection(tree: Tree) -> _Selection:
        return _Selection(*optree.tree_flatten(made_for(tree, mask)))

    def update(
        updates: Tree, state: MaskedState, params: Tree = None, **extra_args: object
    ) -> tuple[Tree, State]:
        return part.update(selection(updates), updates, state, params, extra_args)

    return Transformation(lambda params: part.init(selection(params), params), update)


@Record(
    OPTIMIZERS,
    Algorithm("partition", "Composition", elementwise=False),
    takes=Takes(optimizer=True),
)
def partition(
    transforms: Mapping[Hashable, GradientTransformation],
    param_labels: Mask,
    *,
    mask_compatible_extra_args: bool = False,
) -> Transformation:
    """Applies different transformations to different parameters. Each parameter has a label, which
    selects its transformation."""
    parts = {name: _Masked(x, mask_compatible_extra_args) for name, x in transforms.items()}

    def selections(tree: Tree) -> dict[Hashable, _Selection]:
        labels, structure = optree.tree_flatten(made_for(tree, param_labels))
        if unknown := set(labels) - parts.keys():
            raise ValueError(
                f"param_labels has the labels {sorted(unknown, key=str)}, which are not among "
                f"the keys of transforms, {list(parts)}"
            )
        return {name: _Selection([x == name for x in labels], structure) for name in parts}

    def init(params: Tree) -> PartitionState:
        chosen = selections(params)
        return PartitionState({name: parts[name].init(chosen[name], params) for name in parts})

    def update(
        updates: Tree, state: PartitionState, params: Tree = None, **extra_args: object
    ) -> tuple[Tree, State]:
        new = {}
        for name, selection in selections(updates).items():
            updates, new[name] = parts[name].update(
                selection, updates, state.inner_states[name], params, extra_args
            )
        return updates, PartitionState(new)

    return Transformation(init, update)
