"""Each mistake of the catalogue, written out in C and in Python, is caught and named."""

import ml_dtypes
import numpy as np
import pytest

import samestep
from suites.core.mistakes import MISTAKES

# Each kernel is its op, its settings, its state's start and its step, in what C and Python share.
ADAM = (
    "torch.optim.Adam",
    dict(lr=0.01, eps=1e-3, weight_decay=0.1),
    "m = 0; v = 0; u = 0; t = 0",
    "t = t + 1; g = g + weight_decay * w; a = 0.9f * m + 0.1f * g; b = 0.999f * v + 0.001f * g * g"
    "; m = a; v = b; c = 1 - pow(0.9f, t); d = 1 - pow(0.999f, t)"
    "; w = w - lr * (a / c) / (sqrt(b / d) + eps)",
)
MOMENTUM = (
    "torch.optim.SGD",
    dict(lr=0.01, momentum=0.9),
    "m = 0",
    "m = momentum * m + g; w = w - lr * m",
)
RMSPROP = (
    "tf.train.RMSPropOptimizer",
    dict(learning_rate=0.01, epsilon=1e-3),
    "v = 1",
    "v = 0.9f * v + 0.1f * g * g; w = w - learning_rate * g / sqrt(v + epsilon)",
)


def edited(kernel, *edits, op=None, **settings):
    start, step = kernel[2:]
    for old, new in edits:
        assert old in start + step
        start, step = start.replace(old, new), step.replace(old, new)
    return op or kernel[0], kernel[1] | settings, start, step


DECOUPLE = "g = g + weight_decay * w", "w = w - lr * weight_decay * w"
HAT = "sqrt(b / d) + eps", "(sqrt(b) + eps) / sqrt(d)"
AHEAD = "lr * m", "lr * (g + momentum * m)"
ADAMW = edited(ADAM, DECOUPLE, op="torch.optim.AdamW")
AMSGRAD = edited(ADAM, ("v = b", "v = b; b = fmax(u, b); u = b"), amsgrad=True)
SPARSE = edited(ADAM, ("weight_decay * w", "0"), HAT, op="torch.optim.SparseAdam")
del SPARSE[1]["weight_decay"]
NESTEROV = edited(MOMENTUM, AHEAD, nesterov=True)

WRONG = {
    "epsilon before the correction": (ADAM, HAT),
    "epsilon after the correction": (SPARSE, HAT[::-1]),
    "epsilon inside the root": (ADAM, ("d) + eps", "d + eps)")),
    "epsilon outside the root": (RMSPROP, ("sqrt(v + epsilon)", "(sqrt(v) + epsilon)")),
    "epsilon missing": (ADAM, (" + eps", "")),
    "bias correction missing": (ADAM, ("; w = w - lr", "; c = 1; d = 1; w = w - lr")),
    "first correction missing": (ADAM, ("(a / c)", "a")),
    "second correction missing": (ADAM, ("b / d", "b")),
    "signed counter wraps": (ADAM, ("t + 1", "fmod(t + 129, 256) - 128")),
    "decay without the rate": (ADAMW, ("lr * weight_decay", "weight_decay")),
    "step off by one": (ADAM, ("t = 0", "t = 1")),
    "step one behind": (ADAM, ("t = 0", "t = -1")),
    "counter wraps": (ADAM, ("t + 1", "fmod(t + 1, 256)")),
    "decay decoupled": (ADAM, DECOUPLE),
    "decay coupled": (ADAMW, DECOUPLE[::-1]),
    "decay missing": (ADAM, ("weight_decay * w", "0")),
    "decay after the update": (
        edited(ADAMW, weight_decay=0.5, lr=0.1),
        ("w = w - lr * weight_decay * w", "u = 0"),
        ("+ eps)", "+ eps); w = w - lr * weight_decay * w"),
    ),
    "count in bfloat16": (ADAM, ("t + 1", "rounded(t + 1, 8, -133)")),
    "count in float16": (ADAM, ("t + 1", "rounded(t + 1, 11, -24)")),
    "Nesterov added": (MOMENTUM, AHEAD),
    "Nesterov missing": (NESTEROV, AHEAD[::-1]),
    "wrong sign": (ADAM, ("w - lr", "w + lr")),
    "SIMD tail dropped": (MOMENTUM, ("lr * m", "lr * m * (i < 32)")),
    "slot 1 not written": (ADAM, ("m = a; ", "")),
    "slot 2 not written": (ADAM, ("v = b; ", "")),
    "slot 3 not written": (AMSGRAD, ("; u = b", "")),
    "slot 1 starts at 1": (ADAM, ("m = 0", "m = 1")),
    "slot 1 starts at 0": (RMSPROP, ("v = 1", "v = 0")),
    "slot 2 starts at 1": (ADAM, ("v = 0", "v = 1")),
    "state in bfloat16": (
        ADAM,
        ("m = a; v = b", "m = rounded(a, 8, -133); v = rounded(b, 8, -133)"),
    ),
    "state in float16": (
        ADAM,
        ("m = a; v = b", "m = rounded(a, 11, -24); v = rounded(b, 11, -24)"),
    ),
}

C = """
#include <stdio.h>
#include <string.h>
#include <tgmath.h>
static float rounded(float x, int bits, int least) {
    int unit = x == 0 || ilogb(x) + 1 - bits < least ? least : ilogb(x) + 1 - bits;
    return ldexp(rint(ldexp((double)x, -unit)), unit);
}
int main(void) {
    static struct state { float w, m, v, u, t; } all[99];
    float SETTINGS, w, g, m = 0, v = 0, u = 0, t = 0, a, b, c, d;
    char word[99];
    int n;
    if (!fgets(word, sizeof word, stdin)) return 1;
    for (puts("takes TAKEN"); fflush(stdout), scanf("%s", word) == 1; puts("")) {
        while (!strcmp(word, "set") && scanf("%*s %*s %s", word) == 1) continue;
        int starts = !strcmp(word, "start") && scanf("%d", &n);
        for (int i = 0; i < n && scanf("%f", &g); i++) {
            w = all[i].w, m = all[i].m, v = all[i].v, u = all[i].u, t = all[i].t;
            if (starts) { w = g; START; } else { STEP; }
            all[i] = (struct state){w, m, v, u, t};
            printf("%a ", w);
        }
    }
}
"""


def rounded(x, bits, _):
    return np.asarray(x).astype(ml_dtypes.bfloat16 if bits == 8 else np.float16).astype(np.float32)


@pytest.fixture(params=["C", "Python"])
def cause(request):
    """None if the kernel conforms."""

    def in_c(op, settings, start, step):
        constants = ", ".join(f"{name} = {float(x)}" for name, x in settings.items())
        edits = (
            ("SETTINGS", constants),
            ("START", start),
            ("STEP", step),
            ("TAKEN", "amsgrad" if "amsgrad" in settings else ""),
        )
        program = request.getfixturevalue("compiled")(C, *edits)
        given = (f"--set={name}={x}" for name, x in settings.items())
        data = request.getfixturevalue("asked")(op, "--cmd", program, *given)
        return None if data["verdict"] == "conforms" else str(data["cause"])

    def in_python(op, settings, start, step):
        code = compile(step.replace("9f", "9").replace("1f", "1"), "step", "exec")

        def factory():
            scope = {name: getattr(np, name) for name in ("sqrt", "fmax", "fmod")}
            exec(start, scope := scope | settings | {"rounded": rounded})

            @np.errstate(all="ignore")
            def function(w, g):
                scope.update(w=w, g=g, i=np.arange(w.size).reshape(w.shape))
                exec(code, scope)
                return scope["w"]

            return function

        made = (lambda amsgrad: factory()) if "amsgrad" in settings else factory
        try:
            samestep.assert_conforms(made, op, **settings)
        except AssertionError as error:
            return str(error).splitlines()[2]
        return None

    return in_c if request.param == "C" else in_python


def test_none_is_left_out():
    assert WRONG.keys() == {mistake.name for mistake in MISTAKES}


@pytest.mark.parametrize("kernel", [ADAM, ADAMW, AMSGRAD, SPARSE, MOMENTUM, NESTEROV, RMSPROP])
@pytest.mark.halved
def test_without_its_mistake_each_kernel_conforms(cause, kernel):
    assert cause(*kernel) is None


@pytest.mark.parametrize("mistake", MISTAKES, ids=lambda mistake: mistake.name)
@pytest.mark.halved
def test_a_mistake_is_named(cause, mistake):
    # These have a plainer name.
    other = {
        "SIMD tail dropped": "never updated: 32, 33, 34",
        "slot 3 not written": "amsgrad=True has no effect",
        "Nesterov missing": "nesterov=True has no effect",
    }
    assert other.get(mistake.name, mistake.cause) in cause(*edited(*WRONG[mistake.name]))
