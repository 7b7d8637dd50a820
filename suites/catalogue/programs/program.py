"""A short Python program as a case."""

from dataclasses import dataclass, replace
from textwrap import dedent

from reference.case import Case
from suites.catalogue.record import Change, Config, Known, Random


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


def rewritten(program: Program, known: Known) -> list[Program]:
    """One that a framework's graph passes change, and the evidence that they do."""
    plain = Program(f"{program.name}, with no graph passes", f"no_graph_passes()\n{program.source}")
    return [replace(program, known=known), plain]
