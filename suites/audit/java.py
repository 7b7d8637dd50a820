"""The defects of TensorFlow Java's optimizers, each as a program that a reader can run.

A program takes steps from a weight of 1 with a gradient of 0.5, and prints the weight. It does so
in several sessions, since a race need not show in one.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np

from reference.process import Worker
from suites.catalogue.record import public
from suites.core.tolerance import TOLERANCE, epsilon_of, excess

_PROGRAM = """\
import org.tensorflow.*;
import org.tensorflow.framework.optimizers.*;

class Finding {{
  public static void main(String[] args) {{
    var graph = new Graph();
    var tf = org.tensorflow.op.Ops.create(graph);
    var w = tf.variable(tf.constant(1f)).asOutput();
    var pair = new Optimizer.GradAndVar<>(tf.constant(0.5f).asOutput(), w);
    var step = new {constructor}.applyGradients(java.util.List.of(pair), "step");
    for (int run = 0; run < {runs}; run++) {{
      try (var session = new Session(graph)) {{
        for (int t = 0; t < {steps}; t++) session.run(step);
        var weight = (org.tensorflow.types.TFloat32) session.runner().fetch(w).run().get(0);
        System.out.println(weight.getFloat());
      }}
    }}
  }}
}}"""


@dataclass(frozen=True)
class Trial:
    op: str
    #: What provokes the defect.
    name: str
    symptom: str
    #: The constructor's arguments after the graph, in Java's order.
    args: dict[str, float | str]
    steps: int = 1
    runs: int = 1

    def program(self) -> str:
        values = [f'"{x}"' if isinstance(x, str) else f"{x}f" for x in self.args.values()]
        constructor = f"{self.op.rpartition('.')[2]}({', '.join(['graph', *values])})"
        return _PROGRAM.format(constructor=constructor, steps=self.steps, runs=self.runs)

    def expected(self) -> float:
        optimizer, w = public(self.op)(**self.args), np.ones((), np.float32)
        for _ in range(self.steps):
            optimizer.apply_gradients([(np.full_like(w, 0.5), w)])
        return float(w)

    def outcome(self, worker: Worker) -> dict[str, Any]:
        printed, expected = np.array(worker.ask("script", source=self.program())), self.expected()
        if (excess(printed, expected, TOLERANCE * epsilon_of("float32")) <= 1).all():
            return dict(status="agrees")
        values = " or ".join(dict.fromkeys(f"{x:.6g}" for x in sorted(printed)))
        detail = f"It prints {values}, where {expected:.6g} is expected."
        return dict(status="finding", symptom=self.symptom, detail=detail, script=self.program())


_RACE = "the powers of β can advance before the update reads them"

TRIALS = [
    Trial("tfjava.Adam", "any step", _RACE, dict(learning_rate=0.01), runs=100),
    Trial("tfjava.Adamax", "any step", _RACE, dict(learning_rate=0.01), runs=100),
    Trial(
        "tfjava.AdaGradDA",
        "an l1 or l2 penalty",
        "the step count advances twice in each step",
        dict(learning_rate=0.01, initial_accumulator_value=0.1, l1_strength=0.1, l2_strength=0.0),
        steps=3,
    ),
    Trial(
        "tfjava.Nadam",
        "every step after the first",
        "the step count never advances",
        dict(learning_rate=0.01),
        steps=100,
    ),
    Trial(
        "tfjava.AdaDelta",
        "the constructor with a name",
        "the default epsilon is 1e-8 and not 1e-7",
        dict(name="mine", learning_rate=1.0),
    ),
]
