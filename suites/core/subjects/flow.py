"""Control flow, and gradients through it. ``args["$impl"]`` names the form in which it runs."""

from functools import cache
from types import FunctionType
from typing import Any

import impl
from reference.case import Case
from reference.drivers import flow
from suites.catalogue.record import Arrays, public


@cache
def _jitted(code: Any) -> Any:
    import numba

    return numba.njit(FunctionType(code, {}))


def _each(_: Any, index: Any, branches: list[Any], xs: Any) -> Any:
    return impl.batched_switch(index, branches, xs)


class Flow(flow.Flow):
    def __init__(self, case: Case, module: Any = None) -> None:
        self.form = case.args.get("$impl")
        extras: dict[str, Any] = {"each": _each}
        if self.form == "compiled":
            extras["fast"] = lambda function: _jitted(function.__code__)
        path = case.op.rpartition(".")[0].removesuffix(".raw_ops")
        super().__init__(case, module or public(path), **extras)
        self.graph: Any = None

    def run(self, inputs: Arrays) -> Any:
        if self.form != "graph":
            return self.function()(inputs)
        if self.graph is None:
            self.fed = {k: impl.tf.placeholder(x.dtype, x.shape, k) for k, x in inputs.items()}
            self.graph = self.function()(self.fed)
        return impl.tf.Session().run(self.graph, {self.fed[k]: x for k, x in inputs.items()})


class Gradients(Flow):
    def __init__(self, case: Case) -> None:
        super().__init__(case, impl.tf)
        self.variables = [impl.tf.Variable(case.feeds[name][0].copy()) for name in "wv"]

    def function(self) -> Any:
        def gradients(given: dict[str, Any]) -> Any:
            loss = flow.loss_of(self.case, impl.tf, self.variables, given)
            optimizer = impl.tf.train.GradientDescentOptimizer(1.0)
            pairs = optimizer.compute_gradients(loss, self.variables)
            result = loss, [gradient for gradient, _ in pairs]
            return result if self.form == "graph" else impl.tf.Session().run(result)

        return gradients

    def run(self, inputs: Arrays) -> Any:
        for variable, name in zip(self.variables, "wv", strict=True):
            variable.array[...] = inputs[name]
        # The reference is traced.
        with impl.tf.Graph().as_default():
            return super().run(inputs)
