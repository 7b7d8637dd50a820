"""Each probe catches its fault, in an AdamW that is written here and is right in all else."""

import copy
import json

import ml_dtypes
import numpy as np
import pytest

import impl
import samestep
from suites.check.answer import NoVerdictError
from suites.core.inputs import Inputs
from suites.core.spec import Spec

ADAMW = "torch.optim.AdamW"
Ability = samestep.Ability


class AdamW(samestep.Adapter):
    cannot = frozenset(
        {Ability.SPARSE_GRADIENTS, Ability.CLOSURE, Ability.STATE, Ability.SAVING_SETTINGS}
    )

    def __init__(self, setup):
        super().__init__(setup)
        if setup.settings["amsgrad"] or setup.settings["maximize"]:
            raise ValueError("this has neither amsgrad nor maximize")
        self.options = [dict(setup.settings) for _ in setup.weights]
        for group in setup.groups:
            for position in group.positions:
                self.options[position] |= group.settings
        self.kept = [dict(t=0, m=np.float32(0), v=np.float32(0)) for _ in setup.weights]

    def step(self, gradients):
        self.given = [None if gradient is None else gradient.values for gradient in gradients]
        for i, g in enumerate(self.given):
            if g is not None:
                self.update(i, self.setup.weights[i], g)

    def update(self, i, w, g):
        w[...] = w + self.change(self.kept[i], self.options[i], w, g)

    def change(self, kept, options, w, g):
        (beta1, beta2), w, g = options["betas"], w.astype("f"), g.astype("f")
        kept["t"] += 1
        kept["m"] = beta1 * kept["m"] + (1 - beta1) * g
        kept["v"] = beta2 * kept["v"] + (1 - beta2) * g * g
        m, v = kept["m"] / (1 - beta1 ** kept["t"]), kept["v"] / (1 - beta2 ** kept["t"])
        return -options["lr"] * (m / (np.sqrt(v) + options["eps"]) + options["weight_decay"] * w)

    def set(self, name, value, group=None):
        for options in self.options:
            options[name] = value

    def weights(self):
        return self.setup.weights

    def gradients(self):
        return self.given

    def save(self):
        return copy.deepcopy(self.kept)

    def load(self, saved):
        self.kept = saved


class OneCount(AdamW):
    def step(self, gradients):
        super().step(gradients)
        for kept, gradient in zip(self.kept, gradients, strict=True):
            kept["t"] += gradient is None


class FirstGroup(AdamW):
    def update(self, i, w, g):
        self.options[i]["lr"] = self.options[0]["lr"]
        super().update(i, w, g)


class StateByShape(AdamW):
    def update(self, i, w, g):
        first = [x.shape for x in self.setup.weights].index(w.shape)
        w[...] = w + self.change(self.kept[first], self.options[i], w, g)


class DropsStrided(AdamW):
    def update(self, i, w, g):
        super().update(i, w.reshape(-1), g.reshape(-1))


class NeverLoads(AdamW):
    def load(self, saved):
        pass


class LoadsNoCount(AdamW):
    def load(self, saved):
        self.kept = [kept | {"t": 0} for kept in saved]


class OneDecay(AdamW):
    def update(self, i, w, g):
        self.options[i]["weight_decay"] = self.options[0]["weight_decay"]
        super().update(i, w, g)


class FailsToLoad(AdamW):
    def load(self, saved):
        raise KeyError("exp_avg")


class Overwrites(AdamW):
    def update(self, i, w, g):
        super().update(i, w, g)
        np.abs(g, out=g)


class FirstBlock(AdamW):
    def update(self, i, w, g):
        rest = w.flat[64:]
        super().update(i, w, g)
        w.flat[64:] = rest


class Quantised(AdamW):
    def update(self, i, w, g):
        super().update(i, w, g)
        if w.size >= 4096:
            unit = np.abs(self.kept[i]["m"]).max() / 127
            self.kept[i]["m"] = np.rint(self.kept[i]["m"] / unit) * unit


class CachesTheRate(AdamW):
    def set(self, name, value, group=None):
        if name != "lr":
            super().set(name, value)


class LosesMoments(AdamW):
    def update(self, i, w, g):
        if self.kept[i]["t"] == 200:
            self.kept[i] |= dict(m=np.float32(0), v=np.float32(0))
        super().update(i, w, g)


def with_result(answer, result):
    return [probe.name for probe in answer.probes if probe.result == result]


def test_the_right_one_conforms_and_what_it_refuses_is_not_tried():
    answer = samestep.assert_conforms(AdamW, ADAMW)
    assert with_result(answer, "not tried") == ["option amsgrad", "option maximize"]
    assert "; 2 not tried." in str(answer).splitlines()[0]
    with pytest.raises(NoVerdictError, match="option amsgrad"):
        samestep.check(AdamW, ADAMW, strict=True)


@pytest.mark.parametrize(
    ("kernel", "probe", "cause"),
    [
        (OneCount, "absent gradients", "one step count for all tensors"),
        (FirstGroup, "groups", "the first group's lr for all"),
        (StateByShape, "several tensors", None),
        (DropsStrided, "strides", "with a transposed weight, no element is ever updated"),
        (NeverLoads, "save and load", "its state is reset"),
        (LoadsNoCount, "save and load", "its step count is reset"),
        (FailsToLoad, "save and load", "it raises KeyError: 'exp_avg'"),
        (Overwrites, "gradient untouched", "it overwrites the gradient"),
        (FirstBlock, "sizes", "never updated: 64"),
        (Quantised, "sizes", "with a tensor of size 4,096, its state is quantised"),
        (CachesTheRate, "a changing learning rate", "a change of lr between steps is ignored"),
        (LosesMoments, "arithmetic", "its moments are lost before step 201"),
    ],
    ids=lambda value: getattr(value, "__name__", ""),
)
def test_a_fault_is_caught_by_its_probe(kernel, probe, cause):
    answer = samestep.check(kernel, ADAMW)
    assert with_result(answer, "differs")[0] == probe
    assert cause in answer.cause if cause else answer.cause is None


def test_an_intended_departure_is_shown_and_excuses_no_other():
    answer = samestep.assert_conforms(Quantised, ADAMW, accept=["quantised-state"])
    assert "Accepted as intended: quantised-state." in str(answer)
    assert not samestep.check(OneCount, ADAMW, accept=["quantised-state"]).conforms
    with pytest.raises(ValueError, match="quantised-state"):
        samestep.check(AdamW, ADAMW, accept=["quantized-state"])


def test_faults_in_two_probes_are_both_named():
    answer = samestep.check(type("Both", (OneCount, NeverLoads), {}), ADAMW)
    assert "one step count" in answer.cause
    assert "state is reset" in answer.cause


def adam(root=lambda v, eps: np.sqrt(v) + eps, lr=1e-3, decay=0.0, beta2=0.999, first=0):
    m = v = 0
    t = first

    def step(w, g):
        nonlocal m, v, t
        t, m, v = t + 1, 0.9 * m + 0.1 * g, beta2 * v + (1 - beta2) * g * g
        return w * (1 - lr * decay) - lr * m / (1 - 0.9**t) / root(v / (1 - beta2**t), 1e-8)

    return step


@pytest.mark.parametrize(
    ("other", "cause"), [({"first": 1}, "it counts from 2"), ({"beta2": 0.99}, "beta2 were 0.99")]
)
def test_two_mistakes_in_the_arithmetic_are_both_named(other, cause):
    answer = samestep.check(
        lambda: adam(lambda v, eps: np.sqrt(v + eps), **other), "torch.optim.Adam"
    )
    assert "epsilon is inside the square root" in answer.cause
    assert cause in answer.cause


def test_other_defaults_are_named():
    def make(lr=1e-3, betas=(0.9, 0.99)):
        if betas[0] != 0.9:
            raise ValueError("beta1 must be 0.9")
        return adam(lr=lr, beta2=betas[1])

    answer = samestep.check(make, "torch.optim.Adam")
    assert answer.probes[-2].name == "defaults"
    assert answer.probes[-2].cause == "its defaults differ from the op's: betas=(0.9, 0.99)"


@pytest.mark.parametrize("takes_the_rate", [False, True])
def test_a_small_decay_is_made_visible(takes_the_rate):
    def checked(decay):
        make = (
            (lambda lr: adam(lr=lr, decay=decay))
            if takes_the_rate
            else lambda: adam(lr=2e-5, decay=decay)
        )
        return samestep.check(make, ADAMW, lr=2e-5)

    assert checked(0.01).conforms
    assert checked(0).cause == "weight decay is missing"


def test_a_decay_that_no_run_can_show_gets_no_verdict():
    with pytest.raises(
        NoVerdictError, match=r"weight_decay=0\.01 being ignored\. Let the kernel take"
    ):
        samestep.check(lambda: adam(lr=1e-7), ADAMW, lr=1e-7)


def descent():
    return lambda w, g, lr: w - lr * g


@pytest.mark.parametrize(
    "settings",
    [dict(clipvalue=100.0), dict(clipnorm=1e4), dict(use_ema=True, ema_overwrite_frequency=500)],
)
def test_each_setting_is_reached(settings):
    answer = samestep.check(descent, "keras.optimizers.SGD", **settings)
    assert "has no effect" in answer.cause


def test_a_setting_that_does_nothing_in_the_op_is_said_so():
    answer = samestep.assert_conforms(descent, "keras.optimizers.SGD", ema_momentum=0.5)
    assert "ema_momentum has no effect in the op" in answer.probes[-1].detail


@pytest.mark.parametrize("in_turn", [True, False])
def test_sparse_rows_repeat(in_turn):
    def make(accum):
        total = None

        def step(w, g, indices, lr):
            nonlocal total
            total = np.full_like(w, accum) if total is None else total
            for rows in np.arange(len(g))[:, None] if in_turn else [np.arange(len(g))]:
                total[indices[rows]] += g[rows] ** 2
                w[indices[rows]] -= lr * g[rows] / np.sqrt(total[indices[rows]])

        return step

    answer = samestep.check(make, "tf.raw_ops.ResourceSparseApplyAdagrad", lr=0.1, accum=0.1)
    assert with_result(answer, "differs") == ([] if in_turn else ["sparse gradients"])


def test_l2_applied_twice_is_named():
    settings = dict(
        learning_rate=0.1, l1_regularization_strength=0.01, l2_regularization_strength=0.5, beta=1.0
    )

    def make():
        ftrl = impl.keras.optimizers.Ftrl(**settings)
        return lambda w, g: ftrl.apply([g + 0.5 * w], [w])

    assert "l2 is applied twice" in samestep.check(make, "keras.optimizers.Ftrl", **settings).cause


class Master(AdamW):
    def update(self, i, w, g):
        kept = self.kept[i]
        master = kept.setdefault("master", w.astype("f"))
        master += self.change(kept, self.options[i], master, g)
        w[...] = master


class Kahan(AdamW):
    def update(self, i, w, g):
        kept, old = self.kept[i], w.copy()
        owed = kept.get("owed", 0 * old) + self.change(kept, self.options[i], w, g).astype(w.dtype)
        w[...] = old + owed
        kept["owed"] = (owed - (w - old)).astype(w.dtype)


class Stochastic(AdamW):
    def update(self, i, w, g):
        new = np.array(w + self.change(self.kept[i], self.options[i], w, g), "f")
        noise = np.random.RandomState(self.kept[i]["t"]).randint(0, 2**16, w.shape, "uint32")
        bits = (new.view("uint32") + noise) >> 16
        w[...] = np.asarray(bits, "uint16").view(ml_dtypes.bfloat16)


class TooFast(AdamW):
    def change(self, kept, options, w, g):
        return 1.1 * super().change(kept, options, w, g)


@pytest.mark.parametrize(
    ("kernel", "name"),
    [(Master, "master-weights"), (Kahan, "kahan"), (Stochastic, "stochastic-rounding")],
)
def test_ways_of_rounding_are_told_apart(kernel, name):
    answer = samestep.check(kernel, ADAMW, dtype="bfloat16")
    assert with_result(answer, "differs") == ["rounding"]
    assert f"--accept {name}." in str(answer)
    assert samestep.check(kernel, ADAMW, dtype="bfloat16", accept=[name]).accepted == [name]


@pytest.mark.parametrize("dtype", ["bfloat16", "float16"])
def test_half_precision_still_shows_a_rate_that_is_a_tenth_off(dtype):
    assert "It rounds once" in str(samestep.assert_conforms(AdamW, ADAMW, dtype=dtype))
    assert with_result(samestep.check(TooFast, ADAMW, dtype=dtype), "differs")[0] == "arithmetic"


def test_half_precision_hides_no_option_and_no_groups_decay():
    answer = samestep.check(OneDecay, ADAMW, dtype="bfloat16")
    assert with_result(answer, "differs") == ["groups"]
    assert "option weight_decay" in with_result(answer, "conforms")
    assert "option amsgrad" in with_result(answer, "not tried")


@pytest.mark.parametrize("arguments", [{"accept": 5}, {"accept": [5]}, {"size": True}])
def test_a_bad_argument_is_named(arguments):
    with pytest.raises(ValueError, match=f"{next(iter(arguments))} must be"):
        samestep.check(descent, "torch.optim.SGD", **arguments)


def test_a_run_keeps_its_name_when_its_epsilon_depends_on_the_dtype():
    log = Inputs(Spec.of_kernel("torch.optim.Adafactor")).log("your settings", {})
    assert log.name == "your settings"
    assert log.settings["eps"][0] == np.finfo("float32").eps


def test_size_and_steps_set_the_probe():
    answer = samestep.assert_conforms(descent, "torch.optim.SGD", size=100, steps=20)
    assert answer.checked["your settings"] == (20, 100)
    assert max(steps for steps, _ in answer.checked.values()) == 20
    with pytest.raises(ValueError, match="at most 20,000,000"):
        samestep.check(descent, "torch.optim.SGD", size=10**9)


class AlwaysQuantised(AdamW):
    def update(self, i, w, g):
        super().update(i, w, g)
        if unit := np.abs(self.kept[i]["m"]).max() / 127:
            self.kept[i]["m"] = np.rint(self.kept[i]["m"] / unit) * unit


def test_accepted_noise_in_the_arithmetic_excuses_no_other_fault():
    accept = dict(accept=["quantised-state"], steps=40)
    assert samestep.check(AlwaysQuantised, ADAMW, **accept).accepted == ["quantised-state"]
    answer = samestep.check(type("Both", (AlwaysQuantised, NeverLoads), {}), ADAMW, **accept)
    assert "save and load" in with_result(answer, "differs")


def test_an_accepted_departure_leaves_the_proof_in_force():
    def make():
        return adam(first=1)

    with pytest.raises(NoVerdictError, match="weight_decay=1e-12 being ignored"):
        samestep.check(make, ADAMW, weight_decay=1e-12, accept=["step-off-by-one"])


def test_a_fit_to_an_absurd_value_is_no_cause():
    def make(lr):
        m = v = t = 0

        def step(w, g):
            nonlocal m, v, t
            t, m, v = t + 1, 0.9 * m + 0.1 * g, 0.999 * v + 0.001 * g * g
            ahead = 0.9 * m / (1 - 0.9 ** (t + 1)) + 0.1 * g / (1 - 0.9**t)
            return w - lr * ahead / (np.sqrt(v / (1 - 0.999**t)) + 1e-8)

        return step

    cause = samestep.check(make, "torch.optim.NAdam").cause
    assert cause == "its momentum is beta1 at every step, with no schedule"


def test_the_vectors_of_a_sparse_op_have_indices_that_repeat(tmp_path, python):
    file = tmp_path / "vectors.jsonl"
    op = "tf.raw_ops.ResourceSparseApplyAdagrad"
    settings = "--set=lr=0.1", "--set=accum=0.1", "--set=update_slots=True"
    python("-m", "samestep", "vectors", op, *settings, "--out", file)

    def passes(vector, reads_indices):
        w = np.array(vector["start"])
        total = np.full_like(w, 0.1)
        for t, (lr, grads) in enumerate(zip(vector["rates"], vector["grads"], strict=True)):
            for i, g in zip(
                vector["indices"][t] if reads_indices else range(len(w)), grads, strict=True
            ):
                total[i] += g * g
                w[i] -= lr * g / np.sqrt(total[i])
            if (np.abs(w - vector["expected"][t]) > vector["tolerance"][t]).any():
                return False
        return True

    vectors = [json.loads(line) for line in file.read_text().splitlines()]
    assert {vector["format"] for vector in vectors} == {2}
    assert all(passes(vector, reads_indices=True) for vector in vectors)
    failed = [x["targets"] for x in vectors if not passes(x, reads_indices=False)]
    assert failed == ["indices that repeat or are missing"]


class LoadsOneTensor(AdamW):
    def load(self, saved):
        self.kept[0] = saved[0]


class SkipsZeros(AdamW):
    def update(self, i, w, g):
        if g.any() or not w.ndim:
            super().update(i, w, g)


class NeverStops(AdamW):
    def set(self, name, value, group=None):
        super().set(name, value or self.setup.settings[name])


class Clamps(AdamW):
    def update(self, i, w, g):
        super().update(i, w, g.clip(-100, 100))


class SparesConvolutions(AdamW):
    def change(self, kept, options, w, g):
        return super().change(kept, options | ({"weight_decay": 0} if w.ndim == 4 else {}), w, g)


class ForgetsTheRate(AdamW):
    cannot = AdamW.cannot - {Ability.SAVING_SETTINGS}


class Misspells(AdamW):
    def update(self, i, w, g):
        super().update(i, w, g if g.flags.c_contiguous else g.contiguous())


class Rolls(AdamW):
    def update(self, i, w, g):
        super().update(i, w, g)
        if w.size >= 4096:
            self.kept[i]["v"] = np.roll(self.kept[i]["v"], 1)


@pytest.mark.parametrize(
    ("kernel", "probe"),
    [
        (LoadsOneTensor, "save and load"),
        (ForgetsTheRate, "save and load"),
        (SkipsZeros, "extreme gradients"),
        (Clamps, "extreme gradients"),
        (NeverStops, "a changing learning rate"),
        (SparesConvolutions, "several tensors"),
        (Misspells, "strides"),
        (Rolls, "sizes"),
    ],
    ids=lambda value: getattr(value, "__name__", ""),
)
def test_a_fault_at_an_edge_is_caught_and_is_not_taken_for_quantisation(kernel, probe):
    answer = samestep.check(kernel, ADAMW, accept=["quantised-state"])
    assert probe in with_result(answer, "differs")


def test_a_probe_that_is_refused_in_part_is_not_tried():
    class Refuses(AdamW):
        def update(self, i, w, g):
            if not w.flags.c_contiguous:
                raise RuntimeError("the weight must be contiguous")
            super().update(i, w, g)

    assert "strides" in with_result(samestep.check(Refuses, ADAMW), "not tried")


def test_a_flag_is_probed_in_a_group_and_across_a_load():
    class Global(impl.torch.optim.Adam):
        def step(self, grads):
            for group in self.param_groups:
                group["maximize"] = self.defaults["maximize"]
            super().step(grads)

    class LosesTheMaximum(impl.torch.optim.Adam):
        def load_state_dict(self, state_dict):
            super().load_state_dict(state_dict)
            for entry in self.state.values():
                entry.get("max_exp_avg_sq", np.zeros(1))[...] = 0

    for kernel, probe in ((Global, "groups"), (LosesTheMaximum, "save and load")):
        assert with_result(samestep.check(kernel, "torch.optim.Adam"), "differs") == [probe]


def test_a_scheduler_is_given_groups():
    class FirstRate(impl.torch.optim.lr_scheduler.StepLR):
        def __init__(self, optimizer, step_size, gamma=0.1):
            for group in optimizer.param_groups:
                group["lr"] = optimizer.param_groups[0]["lr"]
            super().__init__(optimizer, step_size, gamma)

    cause = samestep.check(FirstRate, "torch.optim.lr_scheduler.StepLR").cause
    assert cause == "it uses the first group's lr for all groups"
