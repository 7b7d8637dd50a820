"""The op builder, with Java's groups and its names in snake case. `impl.tf` has the same ops."""

from types import SimpleNamespace
from typing import Any

from numpy.typing import ArrayLike

from impl import tf
from impl.graph import kernels
from impl.tf import ops


def _group(names: str, **renamed: Any) -> SimpleNamespace:
    return SimpleNamespace(**{name: getattr(ops, name) for name in names.split()}, **renamed)


class _Variable(tf.Variable):
    """Java's optimizers work only on graphs, so an op on this one is always built to run later."""

    EAGER = False


class Ops:
    """Builds ops. It has no state, so an operand from any builder works with any optimizer."""

    math = _group(
        "abs add equal exp greater greater_equal less less_equal log logical_and logical_not "
        "logical_or maximum minimum not_equal pow sigmoid sqrt square tanh",
        sub=tf.subtract,
        mul=tf.multiply,
        div=tf.divide,
        neg=tf.negative,
        mean=tf.reduce_mean,
    )
    linalg = _group("", mat_mul=tf.matmul)
    nn = _group("log_softmax relu relu6 softmax")
    dtypes = _group("cast")

    assign, constant = staticmethod(tf.assign), staticmethod(tf.constant)
    placeholder, reshape = staticmethod(tf.placeholder), staticmethod(tf.reshape)
    reduce_sum, reduce_max = staticmethod(tf.reduce_sum), staticmethod(tf.reduce_max)
    reduce_min, clip_by_value = staticmethod(tf.reduce_min), staticmethod(tf.clip_by_value)
    select, stop_gradient = staticmethod(tf.where), staticmethod(tf.stop_gradient)
    if_op, case_op = staticmethod(tf.cond), staticmethod(tf.switch_case)
    while_op = staticmethod(tf.while_loop)

    @staticmethod
    def gather(params: Any, indices: Any, axis: int = 0) -> Any:
        """In Java its gradient is dense."""
        return ops.gathered(kernels.dense_gather, params, indices, axis)

    @staticmethod
    def variable(init: ArrayLike, name: str | None = None) -> tf.Variable:
        """It keeps a copy of ``init``."""
        return _Variable(init, name=name)
