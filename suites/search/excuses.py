"""The ways in which a framework fails on a valid program. These do not count against `impl`."""

import re

_EXCUSES = {
    "ZeroDivisionError: float division by zero": "Paddle divides by a number as a product with "
    "its reciprocal, which Python refuses for 0",
    r"RuntimeError: ZeroDivisionError(?s:.*)\[:0\]": "torch runs the body of an empty scan once, "
    "for the shape of its result",
    "differ in 'stride|order of strides": "torch wants the results of a loop's rounds, or of two "
    "branches, to have the same strides",
    r"differ in 'shape: torch.Size\(\[u\d": "torch loses track of the size of a branch's result",
    r"raises AssertionError: \n(?s:.*)tf\.case": "TensorFlow fails an assertion of its own in the "
    "gradient of some nested branches",
    "Tensor holds no memory(?s:.*)nn.while_loop": "Paddle frees a loop's initial value, though it "
    "is read again",
    "paddle worker was killed by SIGSEGV": "Paddle crashes, as on a loop that yields a value twice",
    "for /: 'IndexedSlices'(?s:.*)loss_scale_factor": "Keras cannot unscale a sparse gradient",
    r"GatherV2(?s:.*)Adafactor\(": "Keras's sparse division fails on a divisor of 0 or NaN",
    "constants hold the learning rate": "Java's rate is fed by its value, which another has too",
    # Known differences, which the catalogue holds to their evidence.
    "the reference nan(?s:.*)fluid.dygraph.PolynomialDecay": "fluid's PolynomialDecay ends in NaN",
    r"LinearLrWarmup\(learning_rate=\{(?s:.*)resume:": "fluid does not save an inner scheduler",
    r"(same dimension|\[1\] in the reference)(?s:.*)ClipGradByGlobalNorm": "Paddle's clipping "
    "reshapes a scalar's gradient",
}


def excuse(error: str, source: str) -> str | None:
    text = f"{error}\n{source}"
    return next((why for pattern, why in _EXCUSES.items() if re.search(pattern, text)), None)
