"""TensorFlow's training ops. Variables and slots are arrays, updated in place.

With ``use_locking=True`` an op waits until no other locking op is at work on any of the same
memory. ``name`` labels a node in TensorFlow's graph, and has no effect here.
"""

from impl.tf.raw_ops._adagrad import (
    ResourceApplyAdadelta,
    ResourceApplyAdagrad,
    ResourceApplyAdagradDA,
    ResourceApplyAdagradV2,
    ResourceApplyProximalAdagrad,
    ResourceSparseApplyAdadelta,
    ResourceSparseApplyAdagrad,
    ResourceSparseApplyAdagradDA,
    ResourceSparseApplyAdagradV2,
    ResourceSparseApplyProximalAdagrad,
)
from impl.tf.raw_ops._adam import (
    ResourceApplyAdam,
    ResourceApplyAdaMax,
    ResourceApplyAdamWithAmsgrad,
)
from impl.tf.raw_ops._descent import (
    ResourceApplyGradientDescent,
    ResourceApplyKerasMomentum,
    ResourceApplyMomentum,
    ResourceApplyProximalGradientDescent,
    ResourceSparseApplyKerasMomentum,
    ResourceSparseApplyMomentum,
    ResourceSparseApplyProximalGradientDescent,
)
from impl.tf.raw_ops._flow import Merge, Switch
from impl.tf.raw_ops._ftrl import (
    ResourceApplyFtrl,
    ResourceApplyFtrlV2,
    ResourceSparseApplyFtrl,
    ResourceSparseApplyFtrlV2,
)
from impl.tf.raw_ops._rmsprop import (
    ResourceApplyCenteredRMSProp,
    ResourceApplyRMSProp,
    ResourceSparseApplyCenteredRMSProp,
    ResourceSparseApplyRMSProp,
)
from impl.tf.raw_ops._sign import ResourceApplyAddSign, ResourceApplyPowerSign

__all__ = [
    "Merge",
    "ResourceApplyAdaMax",
    "ResourceApplyAdadelta",
    "ResourceApplyAdagrad",
    "ResourceApplyAdagradDA",
    "ResourceApplyAdagradV2",
    "ResourceApplyAdam",
    "ResourceApplyAdamWithAmsgrad",
    "ResourceApplyAddSign",
    "ResourceApplyCenteredRMSProp",
    "ResourceApplyFtrl",
    "ResourceApplyFtrlV2",
    "ResourceApplyGradientDescent",
    "ResourceApplyKerasMomentum",
    "ResourceApplyMomentum",
    "ResourceApplyPowerSign",
    "ResourceApplyProximalAdagrad",
    "ResourceApplyProximalGradientDescent",
    "ResourceApplyRMSProp",
    "ResourceSparseApplyAdadelta",
    "ResourceSparseApplyAdagrad",
    "ResourceSparseApplyAdagradDA",
    "ResourceSparseApplyAdagradV2",
    "ResourceSparseApplyCenteredRMSProp",
    "ResourceSparseApplyFtrl",
    "ResourceSparseApplyFtrlV2",
    "ResourceSparseApplyKerasMomentum",
    "ResourceSparseApplyMomentum",
    "ResourceSparseApplyProximalAdagrad",
    "ResourceSparseApplyProximalGradientDescent",
    "ResourceSparseApplyRMSProp",
    "Switch",
]
