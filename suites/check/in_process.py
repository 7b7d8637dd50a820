"""`samestep.check`."""

from collections.abc import Callable, Collection

from suites.check.answer import Answer
from suites.check.factory import Factory
from suites.check.flow.checking import check_flow, flow_op, refuse_options
from suites.check.kernels import KernelCheck
from suites.core.inputs import DTYPES, Inputs
from suites.core.spec import Settings, Spec
from suites.errors import UsageError
from suites.settings import require_known


def check_factory(
    factory: Callable[..., object],
    op: str,
    given: Settings,
    *,
    dtype: str = "float32",
    size: int | None = None,
    steps: int | None = None,
    device: str = "",
    accept: Collection[str] = (),
    strict: bool = False,
) -> Answer:
    if dtype not in DTYPES:
        raise UsageError(f"dtype must be the name of one of {', '.join(DTYPES)}, not {dtype!r}")
    if flow := flow_op(op):
        options = dict(dtype=dtype != "float32", size=size, steps=steps, device=device)
        refuse_options(flow, setting=given, accept=accept, **options)
        answer = check_flow(factory, flow)
    else:
        spec = Spec.of_kernel(op)
        require_known(given, spec.names, op)
        maker = Inputs(spec, dtype, size, steps)
        kernel = Factory(factory, spec, given, dtype, device)
        answer = KernelCheck(kernel, maker, given, accept).answer()
    if strict:
        answer.require_all_tried()
    return answer
