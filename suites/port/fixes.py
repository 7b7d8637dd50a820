"""What removes the difference between two ops: other settings, a port, or the bridge into torch."""

from collections.abc import Iterator, Sequence

from impl.porting.forms import is_optimizer
from impl.records import Role
from reports.differences import Difference, Fix
from suites.core.spec import Meaning, Settings, Spec, replaced
from suites.errors import UsageError
from suites.port import seal
from suites.port.assignment import assigned
from suites.port.difference import between
from suites.port.explanation import unequal_settings
from suites.port.module import Target, ported
from suites.settings import as_options

#: Settings that only one of two ops may have, at the value that the other behaves as if it had.
_NEUTRAL: dict[Meaning, object] = {Role.END_RATE: 0.0, "begin": 0, "lamb_weight_decay": 0.0}
#: For each dialect that takes sparse gradients: the line that makes one dense.
_DENSE = {
    "torch": "param.grad = param.grad.to_dense()",
    "keras": "grad = tf.convert_to_tensor(grad)",
    "tf": "grad = tf.convert_to_tensor(grad)",
    "paddle": "embedding = paddle.nn.Embedding(rows, width, sparse=False)",
}


def _chosen(spec: Spec, side: Settings) -> Settings:
    return {name: x for name, x in side.items() if spec.defaults.get(name, ...) != x}


def _arguments(settings: Settings) -> list[str]:
    return [f"{name}={value!r}" for name, value in settings.items()]


def _aligned(specs: Sequence[Spec], sides: Sequence[Settings]) -> list[Settings]:
    """With the first op's values in both, and with what only one has turned off."""
    (a, b), aligned = specs, list(sides)
    for meaning in unequal_settings(specs, sides):
        value = a.by_meaning(sides[0])[meaning]
        if not isinstance(value, str):
            aligned[1] = replaced(aligned[1], b.spellings[meaning], value or 0.0)
    for i, (spec, other) in enumerate([(a, b), (b, a)]):
        for meaning in (_NEUTRAL.keys() & spec.spellings.keys()) - other.spellings.keys():
            aligned[i] = aligned[i] | {spec.spellings[meaning]: _NEUTRAL[meaning]}
        if spec.record.traits.cuts_at_patience and not other.record.traits.cuts_at_patience:
            aligned[i] = aligned[i] | {"patience": sides[1 - i]["patience"] + 1}
            aligned[1 - i] = aligned[1 - i] | {"threshold_mode": "abs"}
    return aligned


def _by_settings(specs: Sequence[Spec], sides: Sequence[Settings], given: Settings) -> Fix | None:
    """It is offered only if ``diff`` then finds the same steps."""
    again, lines = dict(given), []
    for prefix, spec, old, new in zip("ab", specs, sides, _aligned(specs, sides), strict=True):
        if changes := {name: x for name, x in new.items() if x != old[name]}:
            again |= {f"{prefix}.{name}": value for name, value in changes.items()}
            lines.append(f"{spec.record.in_framework}(..., {', '.join(_arguments(changes))})")
    try:
        if not (lines and between(specs[0], specs[1], again).same):
            return None
    except UsageError:
        return None
    return Fix(
        title="Change the settings",
        text="With these arguments, the command below finds that the two take the same steps.",
        command=f"samestep diff {specs[0].op.id} {specs[1].op.id} {as_options(again)}",
        code="\n".join(lines),
    )


def _by_dense_gradients(specs: Sequence[Spec]) -> Fix:
    dialects = {spec.record.dialect.title: spec.record.dialect.name for spec in specs}
    lines = [f"{_DENSE[name]}  # {title}" for title, name in dialects.items() if name in _DENSE]
    return Fix(
        title="Make sparse gradients dense",
        text="Give both optimizers the dense form of each sparse gradient, such as an embedding's. "
        "A port is exact only for dense gradients.",
        code="\n".join(lines),
    )


def _through_the_bridge(source: Spec, settings: Settings) -> Fix:
    arguments = [f"impl.{source.op.id}", "model.parameters()", *_arguments(settings)]
    return Fix(
        title=f"Take the steps of {source.title} in PyTorch",
        text="It has no port, but impl's own version can step torch's tensors on a CPU.",
        code=f"import impl\n\noptimizer = impl.as_torch_optimizer({', '.join(arguments)})",
    )


def _in_the_other(source: Spec, side: Settings, target: Spec) -> Fix | None:
    """Hugging Face's ops run in torch. None if nothing can be ported to the target's framework."""
    framework = "torch" if target.op.framework == "transformers" else target.op.framework
    if framework not in list(Target) or framework == source.op.framework:
        return None
    settings = _chosen(source, side)
    title = f"Take the steps of {source.title} in {target.record.dialect.title}"
    try:
        code = seal.sealed(ported(source, settings, framework))
    except UsageError as error:
        if framework == "torch" and is_optimizer(source.record.target):
            return _through_the_bridge(source, settings)
        return Fix(title=title, text=f"There is {error}.")
    return Fix(
        title=title,
        text="This command writes the module below, whose header says how exact it is. Give it "
        "your own settings.",
        command=f"samestep port {source.op.id} --to {framework} {as_options(settings)}".strip(),
        code=code,
    )


def fixes(specs: Sequence[Spec], given: Settings, found: Difference) -> Iterator[Fix]:
    """The simplest first. One that has no code says why not."""
    if found.verdict != "differs":
        return
    sides = assigned(specs, given)
    if found.sparse:
        yield _by_dense_gradients(specs)
    if found.differs_on_dense_gradients:
        ways = [_in_the_other(specs[i], sides[i], specs[1 - i]) for i in (1, 0)]
        yield from filter(None, [_by_settings(specs, sides, given), *ways])
