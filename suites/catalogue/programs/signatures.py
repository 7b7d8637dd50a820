"""For each op, a program that lists its arguments and their defaults."""

from suites.catalogue.programs.program import Program
from suites.catalogue.record import Change, Op

SIGNATURE, HELPERS = "its signature", "the defaults of the calls around it"

_CHANGES = {
    "torch.optim.LBFGS": Change("2.14", "layout", "LBFGS has maximize."),
    "torch.scan": Change("2.14", "layout", "scan takes a length, and then needs no xs."),
}

_SOURCE = """
import inspect
parameters = inspect.signature({op}).parameters.values()
result = [f"{{p.name}}={{p.default!r}}, {{p.kind.name}}" for p in parameters]
"""


#: JAX has classes of its own for NumPy's dtypes.
_WITH_DTYPES = _SOURCE.replace("p.default!r", "getattr(p.default, '__name__', p.default)!r")


def signature_of(op: Op) -> list[Program]:
    """None for the ops that Python does not call by name: Java's, and onert's."""
    if op.framework in ("java", "onert"):
        return []
    if op.framework == "optax":
        return [Program(SIGNATURE, _WITH_DTYPES.format(op=op.id))]
    path = op.id.replace("tf.train.", "tf.compat.v1.train.").replace("paddle.fluid.", "fluid.")
    return [Program(SIGNATURE, _SOURCE.format(op=path), change=_CHANGES.get(op.id))]


def _defaults(calls: dict[str, list[str]]) -> list[Program]:
    """``calls`` has the names of some arguments, by the path of their function."""
    lines = ["import inspect", "result = {}"]
    for path, names in calls.items():
        lines += [
            f"parameters = inspect.signature({path}).parameters",
            f"result[{path!r}] = [repr(parameters[name].default) for name in {names}]",
        ]
    return [Program(HELPERS, "\n".join(lines))]


PROGRAMS = {
    "optax.chain": _defaults(
        {
            "optax.scale_by_factored_rms": ["factored", "min_dim_size_to_factor", "epsilon"],
            "optax.scale_by_lion": ["smooth_beta"],
            "optax.scale_by_polyak": ["max_learning_rate"],
            "optax.scale_by_rprop": ["eta_minus", "eta_plus", "min_step_size", "max_step_size"],
        }
    ),
    "transformers.Adafactor": _defaults({"transformers.get_adafactor_schedule": ["initial_lr"]}),
    "torch.optim.SGD": _defaults(
        {
            "torch.optim.SGD.zero_grad": ["set_to_none"],
            "torch.optim.lr_scheduler.LRScheduler": ["last_epoch"],
        }
    ),
    "paddle.optimizer.SGD": _defaults(
        {
            "paddle.optimizer.SGD.clear_grad": ["set_to_zero"],
            "paddle.optimizer.lr.LRScheduler": ["learning_rate", "last_epoch", "verbose"],
            "paddle.regularizer.L1Decay": ["coeff"],
        }
    ),
    "paddle.fluid.optimizer.SGD": _defaults(
        {
            "fluid.dygraph.learning_rate_scheduler.LearningRateDecay": ["begin", "step", "dtype"],
            "fluid.layers.softmax": ["use_cudnn", "axis"],
            "fluid.layers.create_global_var": ["persistable", "force_cpu"],
            "fluid.layers.create_parameter": ["is_bias"],
            "fluid.layers.fill_constant": ["force_cpu"],
            "fluid.layers.increment": ["value", "in_place"],
            "fluid.regularizer.L1Decay": ["regularization_coeff"],
            "fluid.regularizer.L2Decay": ["regularization_coeff"],
        }
    ),
    "tf.while_loop": _defaults(
        {
            "tf.compat.v1.while_loop": [
                "parallel_iterations",
                "back_prop",
                "swap_memory",
                "return_same_structure",
            ],
            "tf.Variable.assign_add": ["use_locking", "read_value"],
            "tf.Variable.assign_sub": ["use_locking", "read_value"],
            "tf.compat.v1.train.Optimizer.apply_gradients": ["skip_gradients_aggregation"],
        }
    ),
}
