"""A short Python program as a case."""

from dataclasses import dataclass
from textwrap import dedent

from reference.case import Case
from suites.catalogue.record import Change, Config, Evidence, Known, Random, with_args

#: The start of a program of TensorFlow's that takes gradients.
SLOPE = """
optimizer = tf.compat.v1.train.GradientDescentOptimizer(1.0)
slope = lambda loss, w: optimizer.compute_gradients(loss, [w])[0][0]
"""


@dataclass(frozen=True)
class Program:
    name: str
    source: str
    #: If it is an error: the text by which `impl`'s must name it.
    refused: str | None = None
    known: Known | None = None
    change: Change | None = None

    def config(self, op: str) -> Config:
        args = {"source": dedent(self.source).strip()}
        if "fast(" in self.source:
            args["$impl"] = "compiled"

        def build(dtype: str, random: Random) -> Case:
            return Case(op, "source", dtype, 1, args)

        return Config(self.name, build, self.refused, self.known, ["float32"], change=self.change)


def in_graph(name: str, build: str, run: str) -> Program:
    """``run`` has a ``session``, whose variables are initialised."""
    lines = [
        "with tf.Graph().as_default():",
        *(f"    {line}" for line in dedent(build).strip().splitlines()),
        "    initializer = tf.compat.v1.global_variables_initializer()",
        "    with tf.compat.v1.Session() as session:",
        "        session.run(initializer)",
        *(f"        {line}" for line in dedent(run).strip().splitlines()),
    ]
    return Program(f"{name}, in a graph", "\n".join(lines))


def in_old_style(name: str, source: str) -> Program:
    """A program for TensorFlow 1, with no switch to graphs. ``run`` is a session's."""
    lines = [
        "v1 = tf.compat.v1",
        "with tensorflow_1():",
        "    run = v1.Session().run",
        *(f"    {line}" for line in dedent(source).strip().splitlines()),
    ]
    return Program(f"{name}, in TensorFlow 1's style", "\n".join(lines))


def rewritten(what: str, old: str, new: str) -> Evidence:
    """The witness is the program with a part of its text replaced."""

    def rewrite(case: Case) -> Case:
        return with_args(case, source=case.args["source"].replace(old, new))

    return Evidence(what, rewrite)


def _without_passes(case: Case) -> Case:
    return with_args(case, source=f"no_graph_passes()\n{case.args['source']}")


NO_GRAPH_PASSES = Evidence("the same graph, not rewritten by those passes", _without_passes)
