"""Transformations for only some of the parameters."""

from collections.abc import Hashable, Mapping
from functools import partial
from operator import eq

import optree

from impl.optax.base import (
    GradientTransformation,
    Mask,
    State,
    Tree,
    each,
    leaves,
    with_extra_args_support,
)
from impl.optax.base import GradientTransformationExtraArgs as Transformation
from impl.optax.dialect import OPTIMIZERS
from impl.optax.states import MaskedNode, MaskedState, PartitionState
from impl.records import Algorithm, Record, Takes


def made_for(tree: Tree, mask: Mask) -> Tree:
    return mask(tree) if callable(mask) else mask


def _only(flags: Tree, tree: Tree) -> Tree:
    return each(lambda flag, branch: branch if flag else MaskedNode(), flags, tree)


@Record(
    OPTIMIZERS, Algorithm("masked", "Composition", elementwise=False), takes=Takes(optimizer=True)
)
def masked(
    inner: GradientTransformation, mask: Mask, *, mask_compatible_extra_args: bool = False
) -> Transformation:
    """Applies ``inner`` only to the parameters for which the mask is true. The other updates pass
    through unchanged, so those parameters are not frozen."""
    inner = with_extra_args_support(inner)

    def update(
        updates: Tree, state: MaskedState, params: Tree = None, **extra_args: object
    ) -> tuple[Tree, State]:
        flags = made_for(updates, mask)
        for name, value in extra_args.items():
            fits = optree.tree_structure(value) == optree.tree_structure(updates)
            if mask_compatible_extra_args and fits:
                extra_args[name] = _only(flags, value)
        chosen = None if params is None else _only(flags, params)
        new, own = inner.update(_only(flags, updates), state.inner_state, chosen, **extra_args)
        merged = each(lambda flag, ours, theirs: ours if flag else theirs, flags, new, updates)
        return merged, MaskedState(own)

    return Transformation(
        lambda params: MaskedState(inner.init(_only(made_for(params, mask), params))), update
    )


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

    def parts(tree: Tree) -> dict[Hashable, Transformation]:
        labels = made_for(tree, param_labels)
        if unknown := set(leaves(labels)) - transforms.keys():
            raise ValueError(
                f"transforms has {list(transforms)}, and lacks these of param_labels: "
                f"{sorted(unknown, key=str)}"
            )
        only = partial(masked, mask_compatible_extra_args=mask_compatible_extra_args)
        return {name: only(x, each(partial(eq, name), labels)) for name, x in transforms.items()}

    def init(params: Tree) -> PartitionState:
        return PartitionState({name: part.init(params) for name, part in parts(params).items()})

    def update(
        updates: Tree, state: PartitionState, params: Tree = None, **extra_args: object
    ) -> tuple[Tree, State]:
        new = {}
        for name, part in parts(updates).items():
            updates, new[name] = part.update(
                updates, state.inner_states[name], params, **extra_args
            )
        return updates, PartitionState(new)

    return Transformation(init, update)
