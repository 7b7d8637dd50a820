"""``samestep check`` on kernels that are written here, right and wrong, in C and in Python."""

import json
import os
import select
import signal
import subprocess
import sys
from dataclasses import replace
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
import pytest

import samestep as package
from suites import catalogue, check
from suites.check import vectors
from suites.check.vector_files import as_c
from suites.core.inputs import telling
from suites.core.replay import Variant, divergence
from suites.core.spec import Spec, can_be_checked

ADAM = "torch.optim.Adam"
#: The example of the first release, which has none of the further requests.
EXAMPLE = Path(__file__).with_name("first_protocol.c").read_text()
UPDATE = "lr * (m[i] / c1) / (sqrtf(v[i] / c2) + eps)"
ROUNDED = (
    "union { float f; unsigned u; } b = {%s}; "
    "b.u = (b.u + 0x7fff + (b.u >> 16 & 1)) & 0xffff0000; %s = b.f;"
)


@pytest.mark.parametrize(
    ("flags", "edits"),
    [
        ("-O2 -std=c99 -Wall -Werror", []),
        ("-O3 -march=native", []),
        ("-O2", [(UPDATE, "lr * sqrtf(c2) / c1 * m[i] / (sqrtf(v[i]) + eps * sqrtf(c2))")]),
    ],
)
def test_a_correct_c_kernel_conforms(asked, compiled, flags, edits):
    data = asked(ADAM, "--cmd", compiled(EXAMPLE, *edits, flags=flags))
    assert data["verdict"] == "conforms"
    assert data["not_ruled_out"] == []


def test_the_first_protocol_leaves_the_rest_not_tried(asked, compiled, samestep):
    kernel = compiled(EXAMPLE)
    results = {probe["name"]: probe["result"] for probe in asked(ADAM, "--cmd", kernel)["probes"]}
    assert results["arithmetic"] == results["a changing learning rate"] == "conforms"
    assert results["groups"] == results["sizes"] == results["save and load"] == "not tried"
    code, said = samestep("check", ADAM, "--cmd", kernel, "--strict")
    assert code == 2
    assert "not tried: option amsgrad" in said


@pytest.mark.parametrize(
    ("edit", "probe"),
    [
        (("", ""), None),
        (("groups[x->group]", "groups[0]"), "groups"),
        (("x->skipped = 0;", "state.t[k] += x->skipped, x->skipped = 0;"), "absent gradients"),
        (("state = saved;", ""), "save and load"),
        (("i < n; i++) {", "i < n && i < 65536; i++) {"), "sizes"),
        (("1e-8f, 0}", "1e-6f, 0}"), "defaults"),
        (("step();", "step(); gradients[0] = 0;"), "gradient untouched"),
    ],
)
@pytest.mark.halved
def test_the_example_speaks_the_further_requests(asked, compiled, edit, probe):
    source = Path(check.__file__).with_name("example.c").read_text()
    data = asked(ADAM, "--cmd", compiled(source, edit, flags="-O2 -std=c99 -Wall -Werror"))
    assert [x["name"] for x in data["probes"] if x["result"] == "differs"] == (
        [probe] if probe else []
    )
    assert data["cause"] or not probe


def test_each_probe_is_a_junit_test_that_names_its_kernel(asked, compiled, tmp_path):
    kernel, xml, html = compiled(EXAMPLE), tmp_path / "a.xml", tmp_path / "a.html"
    data = asked(ADAM, "--cmd", kernel, "--junit", xml, "--html", html)
    cases = ElementTree.parse(xml).getroot().findall("testcase")
    assert len(cases) == len(data["probes"])
    assert cases[0].get("name").endswith("k, float32]: arithmetic")
    skipped = [case.find("skipped") is not None for case in cases]
    assert skipped == [probe["result"] == "not tried" for probe in data["probes"]]
    assert "The kernel cannot take several tensors" in html.read_text()


WRONG_IN_C = {
    "epsilon is added before bias correction": [
        (UPDATE, "lr * sqrtf(c2) / c1 * m[i] / (sqrtf(v[i]) + eps)")
    ],
    "epsilon is inside the square root": [("sqrtf(v[i] / c2) + eps", "sqrtf(v[i] / c2 + eps)")],
    "epsilon is missing": [(" + eps)", ")")],
    "bias correction is missing": [(UPDATE, "lr * m[i] / (sqrtf(v[i]) + eps)")],
    "it counts from 2": [("t = 0;", "t = 1;")],
    "it counts from 0": [("t = 0;", "t = -1;")],
    "wraps after 255": [("t += 1;", "t = (unsigned char)(t + 1);")],
    "weight decay is decoupled": [
        ("g[i] + weight_decay * w[i];", "g[i]; w[i] *= 1 - lr * weight_decay;")
    ],
    "weight decay is missing": [(" + weight_decay * w[i]", "")],
    "wrong sign": [("w[i] -= ", "w[i] += ")],
    "second state tensor starts at 1": [("m[i] = v[i] = 0", "m[i] = 0, v[i] = 1")],
    "never updated: 32, 33, 34": [("i < n; i++) {", "i < n / 8 * 8; i++) {")],
    "kept in bfloat16": [
        ("+ eps);", f"+ eps); {{ {ROUNDED % (('m[i]',) * 2)} }} {{ {ROUNDED % (('v[i]',) * 2)} }}")
    ],
    "as if beta2 were 0.99": [("t += 1;", "t += 1; beta2 = 0.99f;")],
    "as if beta1 were 0.873": [("t += 1;", "t += 1; beta1 = 0.873f;")],
}


@pytest.mark.parametrize("cause", [x for x in WRONG_IN_C if "as if" in x or "wraps" in x])
def test_a_kernel_that_takes_settings_has_its_fault_named(asked, compiled, cause):
    data = asked(ADAM, "--cmd", compiled(EXAMPLE, *WRONG_IN_C[cause]))
    assert cause in (data["cause"] or "")
    assert data["first_step"] == 256 if "wraps" in cause else data["first_step"] < 5


def test_an_unknown_mistake_is_caught_and_not_misnamed(asked, compiled, tmp_path):
    kernel = compiled(
        EXAMPLE, ("* grad * grad", "* grad * m[i]"), ("sqrtf(v[i]", "sqrtf(fabsf(v[i])")
    )
    files = "--junit", tmp_path / "a.xml", "--html", tmp_path / "a.html"
    data = asked(ADAM, "--cmd", kernel, *files)
    assert data["verdict"] == "differs"
    assert data["cause"] is None
    assert data["smallest_input"]["param"] == [0]
    assert data["smallest_input"]["grads"] == [[1]]
    assert all("Cause: unknown" in file.read_text() for file in files[1::2])


@pytest.fixture(scope="module")
def header(python):
    return python("-m", "samestep", "vectors", ADAM, "--format", "c").stdout


@pytest.mark.parametrize("edits", [[], *WRONG_IN_C.values()][:-2])
def test_the_c_vectors_pass_the_right_kernel_only(compiled, edits, header):
    main = """
int main(void) {
    for (int number = 0; number < SAMESTEP_VECTOR_COUNT; number++) {
        const samestep_vector *c = samestep_vectors + number;
        if (c->amsgrad || c->decoupled_weight_decay) continue;
        beta1 = c->betas_0, beta2 = c->betas_1, eps = c->eps, weight_decay = c->weight_decay;
        n = c->size;
        for (int i = 0; i < n; i++) w[i] = c->start[i], m[i] = v[i] = 0;
        t = 0;
        for (int k = 0; k < c->steps * n; k += n) {
            lr = c->rates[k / n];
            memcpy(g, c->grads + k, n * sizeof *g);
            adam();
            for (int j = 0; j < n; j++)
                if (!(fabsf(w[j] - c->expected[k + j]) <= c->tolerance[k + j])) return 1;
        }
    }
    return 0;
}
"""
    source = EXAMPLE[: EXAMPLE.index("static int read_floats")] + header + main
    program = compiled(source, *edits, flags="-std=c99 -pedantic-errors")
    assert subprocess.run([program]).returncode == bool(edits)


def momentum(flaw=""):
    def make(momentum=0.0, weight_decay=0.0):
        buffer = 0

        def step(w, g, lr):
            nonlocal buffer
            g = g.ravel("K").reshape(g.shape) if flaw == "strides" else g
            g = g + weight_decay * w
            if flaw == "rate inside":
                buffer = momentum * buffer + lr * g
                return w - buffer
            buffer = momentum * buffer + g
            return w - lr * (g + momentum * buffer if flaw == "nesterov" else buffer)

        return step

    return make


@pytest.mark.parametrize(
    ("flaw", "cause"),
    [("nesterov", "Nesterov"), ("strides", "strides are ignored"), ("rate inside", "Keras's SGD")],
)
def test_a_mistake_in_python_is_named(flaw, cause):
    fixed = dict(momentum=0.9, weight_decay=0.0)
    package.assert_conforms(momentum(), "torch.optim.SGD", **fixed)
    with pytest.raises(AssertionError, match=cause):
        package.assert_conforms(momentum(flaw), "torch.optim.SGD", **fixed)


@pytest.mark.parametrize(("shift", "cause"), [(1, "one step ahead"), (-1, "one step behind")])
def test_a_schedule(shift, cause):
    def make(shift):
        return lambda lr, step_size, gamma: (
            lambda step: lr * gamma ** (max(step + shift, 0) // step_size)
        )

    package.assert_conforms(make(0), "torch.optim.lr_scheduler.StepLR")
    with pytest.raises(AssertionError, match=cause):
        package.assert_conforms(make(shift), "torch.optim.lr_scheduler.StepLR")


def test_every_element_wise_optimizer_and_every_schedule_can_be_checked():
    for spec in map(Spec, filter(can_be_checked, catalogue.OPS.values())):
        quiet = {"initial_variance": 0} if "noisy" in spec.op.id else {}
        log = telling(spec, quiet, "float32", takes_examples=False)[0].part(3)
        assert divergence(Variant(spec), log, "float32") is None, spec.op.id
        log.params[-1] += 0.01 + np.abs(log.params[-1])
        assert divergence(Variant(spec), log, "float32").step == 3, spec.op.id


@pytest.mark.parametrize(
    ("framework", "op", "factory", "verdict"),
    [
        ("torch", ADAM, "torch.optim:Adam", "conforms"),
        (
            "torch",
            "torch.optim.lr_scheduler.OneCycleLR",
            "torch.optim.lr_scheduler:OneCycleLR",
            "conforms",
        ),
        (
            "tensorflow",
            "tf.train.ProximalAdagradOptimizer",
            "tensorflow:compat.v1.train.ProximalAdagradOptimizer",
            "conforms",
        ),
        ("paddle", "paddle.optimizer.AdamW", "paddle.optimizer:AdamW", "conforms"),
        ("keras", "keras.optimizers.RMSprop", "keras.optimizers:RMSprop", "conforms"),
    ],
)
def test_the_frameworks_own(asked, needs, framework, op, factory, verdict):
    needs(framework)
    # Keras's eager steps are slow.
    shorter = ["--steps", 20] if framework == "keras" else []
    assert asked(op, "--python", factory, *shorter)["verdict"] == verdict


@pytest.mark.parametrize(
    ("code", "message"),
    [
        ("time.sleep(60)", "no answer to 'samestep' in 1 s"),
        ("print('takes lr', flush=True); input(); os.abort()", "killed by SIGABRT"),
        ("os.kill(os.getpid(), 35)", "killed by signal 35"),
        ("sys.exit('no device')", "status 1 before it answered 'samestep': no device"),
        ("print('hello')", "must begin with 'takes'"),
        ("print('takes', flush=True); input(); input(); print('1 2 x')", "35 numbers"),
        ("print('x' * 2**21, end='', flush=True); time.sleep(60)", "bytes on one line"),
    ],
)
def test_a_faulty_kernel_gets_a_message_and_leaves_no_process(samestep, tmp_path, code, message):
    start = "child = subprocess.Popen(['sleep', '60'], stdout=subprocess.DEVNULL)"
    note = f"open({str(tmp_path / 'pid')!r}, 'w').write(str(child.pid))"
    (script := tmp_path / "k.py").write_text(
        f"import os, subprocess, sys, time\n{start}\n{note}\n{code}"
    )
    timeout = 1 if "in 1 s" in message else 20
    status, said = samestep(
        "check", ADAM, "--cmd", f"{sys.executable} -S {script}", "--timeout", timeout
    )
    assert status == 2, said
    assert message in said, said
    state = Path(f"/proc/{(tmp_path / 'pid').read_text()}/stat")
    for _ in range(200):
        try:
            if state.read_text().split()[2] == "Z":
                return
        except OSError:
            return
        subprocess.run(["sleep", "0.02"])
    pytest.fail("the kernel's child is still running")


@pytest.mark.parametrize("fatal", [signal.SIGTERM, signal.SIGHUP, signal.SIGKILL])
def test_a_signal_ends_the_kernel_too(tmp_path, fatal):
    os.mkfifo(pipe := tmp_path / "pipe")
    kernel = f"sh -c 'read line; exec 3> {pipe}; echo up >&3; exec sleep 60'"
    command = [sys.executable, "-m", "samestep", "check", ADAM, "--cmd", kernel, "--timeout", "60"]
    with (
        subprocess.Popen(
            command, preexec_fn=lambda: signal.signal(signal.SIGHUP, signal.SIG_DFL)
        ) as process,
        pipe.open() as held,
    ):
        assert held.readline() == "up\n"
        process.send_signal(fatal)
        assert process.wait(20) == (-fatal if fatal == signal.SIGKILL else 128 + fatal)
        # The pipe has its end once the kernel has gone.
        assert select.select([held], [], [], 10)[0]


def test_no_verdict_replaces_an_earlier_pass(samestep, asked, compiled, tmp_path):
    xml, html = tmp_path / "a.xml", tmp_path / "a.html"
    asked(ADAM, "--cmd", compiled(EXAMPLE), "--junit", xml, "--html", html)
    assert ElementTree.parse(xml).getroot().get("errors") == "0"
    says = r"""sh -c 'printf "</error><b>&\001" >&2'"""
    assert samestep("check", ADAM, "--cmd", says, "--junit", xml, "--html", html)[0] == 2
    suite = ElementTree.parse(xml).getroot()
    assert suite.get("errors") == "1"
    assert suite.find("testcase/error").text.endswith("</error><b>&\ufffd")
    assert "No verdict" in html.read_text()
    assert "<b>&" not in html.read_text()


@pytest.mark.parametrize("name", ["reference", "impl"])
@pytest.mark.halved
def test_the_users_module_may_have_the_name_of_one_of_our_packages(python, tmp_path, name):
    step = "def make(lr):\n    return lambda w, g: w - lr * g\n"
    (tmp_path / f"{name}.py").write_text(step)
    python("-m", "samestep", "check", "torch.optim.SGD", "--python", f"{name}:make", cwd=tmp_path)
    code = f"""
import samestep, {name}
for _ in range(2):
    samestep.assert_conforms({name}.make, "torch.optim.SGD")
from {name} import make
"""
    python("-c", code, cwd=tmp_path)


def test_a_kernel_that_prints_few_digits_is_told_so(asked, compiled):
    data = asked(ADAM, "--cmd", compiled(EXAMPLE, ('"%a "', '"%f "')))
    assert data["verdict"] == "conforms"
    assert "at most 6 decimals" in data["notes"][-1]


def test_the_rate_changes_under_the_examples_settings_too():
    with pytest.raises(AssertionError, match="With a changing learning rate"):
        package.assert_conforms(momentum("rate inside"), "torch.optim.SGD")


def test_a_rate_that_is_always_a_little_large_is_fitted():
    with pytest.raises(AssertionError, match=r"its learning rate is 1\.002 times"):
        package.assert_conforms(lambda: lambda w, g, lr: w - 1.002 * lr * g, "torch.optim.SGD")


def test_an_option_that_a_kernel_does_not_take_is_named(asked, compiled):
    data = asked(ADAM, "--cmd", compiled(EXAMPLE), "--set", "amsgrad=True")
    assert data["cause"] == "amsgrad=True has no effect"


@pytest.mark.parametrize(
    ("factory", "stray"),
    [(lambda rate: 0, "rate"), (lambda lr, rho1, rho2, eps: 0, "rho1, rho2")],
)
def test_an_argument_that_is_no_setting_is_named(factory, stray):
    with pytest.raises(ValueError, match=f"asks for {stray}, but .* lr, betas, eps"):
        package.assert_conforms(factory, ADAM)


def test_a_torch_step_function_may_return_the_weights(asked, needs, tmp_path):
    needs("torch")
    (file := tmp_path / "k.py").write_text(
        "import torch\n"
        "def make(params, lr):\n"
        "    torch.zeros_like(params[0])\n"
        "    return lambda w, g: torch.add(w, g, alpha=-lr)\n"
    )
    assert asked("torch.optim.SGD", "--python", f"{file}:make")["verdict"] == "conforms"


def test_the_c_vectors_keep_settings_that_are_not_numbers(compiled):
    spec, settings = Spec.named("torch.optim.lr_scheduler.CyclicLR"), {"mode": '*/ "??/\\ é'}
    found = [
        replace(next(vectors.vectors(spec, {"step_size_up": 3}, "float32")), settings=settings)
    ]
    main = "#include <stdio.h>\nint main(void) { puts(samestep_vectors[0].other_settings); }\n"
    header = as_c(vectors.Vectors(spec.op.id, "float32", found)).decode()
    program = compiled(header + main, flags="-std=c99 -pedantic-errors")
    assert json.loads(subprocess.check_output([program])) == settings


def test_a_typo_in_the_kernel_is_located(samestep, tmp_path):
    (tmp_path / "typo.py").write_text("def make(lr):\n    return lambda w, g: w - lr * grad\n")
    code, said = samestep("check", "torch.optim.SGD", "--python", f"{tmp_path}/typo.py:make")
    assert code == 2
    assert "NameError: name 'grad' is not defined (in typo.py, line 2)" in said
