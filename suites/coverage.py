"""Which of the installed frameworks' optimizers and schedulers the catalogue has."""

from collections.abc import Sequence
from fnmatch import fnmatchcase

from reference.process import WorkerError
from reports.results import Rows
from suites.catalogue import OPS, select
from suites.references import References

_LEFT_OUT = {
    "tf.train.SyncReplicasOptimizer": "It gathers gradients from other machines for another "
    "optimizer, and has no update of its own.",
    "optax.lbfgs": "Its line search differentiates the loss with JAX.",
    "optax.noisy_sgd": "Its steps are those of JAX's random numbers.",
    "optax.dpsgd": "Its steps are those of JAX's random numbers.",
    "transformers.get_greedy_schedule": "It is another name for GreedyLR, and impl has it.",
    "transformers.get_reduce_on_plateau_schedule": "It is another name for torch's "
    "ReduceLROnPlateau, and impl has it.",
    "transformers.get_adafactor_schedule": "It only shows the rate that Adafactor has chosen, and "
    "impl has it.",
}


def coverage(references: References, patterns: Sequence[str] = ()) -> Rows:
    """A row for each op that a live framework has, and one for each that could not be asked."""
    rows: Rows = []
    # Another framework may be among them only as a witness.
    asked = {op.framework for op in select(patterns)}
    for framework, reference in references.items():
        if framework not in asked:
            continue
        try:
            if reference.source != "live":
                raise WorkerError(reference.why_not_live)
            names = reference.worker.ask("inventory")
        except WorkerError as error:
            rows.append(dict(op="*", reference=framework, status="unknown", reason=str(error)))
            continue
        for name in names:
            if any(fnmatchcase(name, pattern) for pattern in patterns or ["*"]):
                reason = _LEFT_OUT.get(name)
                status = "left out" if reason else "missing"
                if name in OPS:
                    status = "implemented"
                rows.append(dict(op=name, reference=framework, status=status, reason=reason))
    return rows
