"""Programs at the borders of what torch's optimizers and schedulers take."""

from suites.catalogue.lbfgs import EMPTY_GROUP
from suites.catalogue.programs.program import Program
from suites.catalogue.record import Known, departure

_LOADS_ANYTHING = departure(
    "A scheduler's load_state_dict copies whatever it is given into its attributes, so the state "
    "of another scheduler, or a spoiled one, loads with no error. impl refuses it.",
)

_SCHEDULERS = """
s = torch.optim.lr_scheduler
sgd = lambda: torch.optim.SGD([parameter([1.0])], 0.5, momentum=0.9)
"""


def _spoiled_state(key: str, value: object) -> Program:
    source = f"""{_SCHEDULERS}
scheduler = s.ExponentialLR(sgd(), 0.5)
scheduler.load_state_dict(dict(scheduler.state_dict(), {key}={value!r}))
result = scheduler.get_last_lr()
"""
    return Program(f"a state with {key}={value!r}", source, key, _LOADS_ANYTHING)


def _with_slot(name: str, slot: str, text: str, known: Known | None = None) -> Program:
    source = f"""
        w = parameter([1.0, 2.0])
        optimizer = torch.optim.Adam([w], 0.1)
        step(optimizer, [1.0, -3.0])
        optimizer.state[w]["exp_avg_sq"] = {slot}
        step(optimizer, [1.0, -3.0])
        result = w
    """
    return Program(f"a last slot of another {name}", source, text, known)


_ONE_DTYPE = departure("torch steps with a slot of a wider dtype than its weight. impl refuses it.")
_RETURNS_GRADIENTS = departure(
    "torch's closure leaves the gradients on the parameters, and returns the loss alone. An array "
    "has no place for a gradient, so impl's closure must return both."
)
_SGD = "optimizer = torch.optim.SGD([parameter([1.0])], 0.5)\n"

_OPTIMIZERS = {
    "SGD": [
        Program(
            "a closure that gives only a loss",
            _SGD + "result = optimizer.step(closure=lambda: 1.0)",
            "closure",
            _RETURNS_GRADIENTS,
        ),
        Program("an array for a step", _SGD + "result = optimizer.step(np.ones(1))", "list"),
        Program(
            "no state without momentum",
            """
            optimizer = torch.optim.SGD([parameter([1.0]), parameter([2.0])], 0.5)
            step(optimizer, [1.0], None)
            result = len(optimizer.state)
            """,
        ),
    ],
    "NAdam": [
        Program(
            "half precision is widened for the whole step",
            """
            w = parameter([1.0], dtype="float16")
            optimizer = torch.optim.NAdam([w], 0.5)
            step(optimizer, [1.0])
            result = [optimizer.state[w][name] for name in ("step", "mu_product")]
            """,
        )
    ],
    "RMSprop": [
        Program(
            "a gradient of integers, whose square is too large for float16",
            """
            w = parameter([1.0], dtype="float16")
            optimizer = torch.optim.RMSprop([w], 0.25, alpha=0.75)
            step(optimizer, [256])
            result = w, optimizer.state[w]["square_avg"]
            """,
        )
    ],
    "SparseAdam": [
        Program(
            "a dense gradient, once it has state",
            """
            w, slot = parameter([1.0]), lambda: shared(np.ones(1, "float32"))
            optimizer = torch.optim.SparseAdam([w])
            optimizer.state[w].update(step=1, exp_avg=slot(), exp_avg_sq=slot())
            step(optimizer, np.ones(1, "float32"))
            """,
            "dense",
        )
    ],
    "Adam": [
        _with_slot("shape", "tensor([1, 2, 3], 'float32')", "needs"),
        _with_slot("dtype", "tensor([1, 2], 'float64')", "float64", _ONE_DTYPE),
        Program(
            "settings that are changed, or are no floats",
            """
            def after(**settings):
                w = parameter([1.0, 2.0])
                optimizer = torch.optim.Adam([w], 0.1, fused=False, foreach=True)
                optimizer.param_groups[0].update(settings)
                step(optimizer, [1.0, -3.0])
                return w
            own_betas = dict(params=[parameter([1.0])], betas=(0.5, 0.5))
            half, nought = tensor(0.5, "float32"), tensor(0.0, "float32")
            result = (
                [outcome(lambda: after(betas=x)) for x in ((1, 0.5), (0.5, 1), (0.5, 1.5), (2, 0))],
                [fails(lambda: after(betas=x)) for x in (("a", 0.5), (0.5, "b"), ("a", "b"))],
                after(lr=half, weight_decay=np.float32(0.25), foreach=False),
                [fails(lambda: after(**{name: "a"})) for name in ("lr", "eps", "weight_decay")],
                fails(torch.optim.Adam, [parameter([1.0])], 0.1, (1.0, 0.5)),
                fails(torch.optim.Adam, parameter([1.0])),
                fails(torch.optim.Adam, [own_betas], 0.1, (1.0, 0.5)),
            )
            """,
        ),
        Program(
            "betas that are tensors of one element",
            """
            w, betas = parameter([1.0, 2.0]), (tensor([0.5], "float32"), tensor([0.75], "float32"))
            optimizer = torch.optim.Adam([w], 0.1, betas)
            step(optimizer, [1.0, -3.0])
            step(optimizer, [2.0, 1.0])
            result = w
            """,
        ),
        Program(
            "a first moment of Inf, with beta1 at and near a half",
            """
            result = []
            for beta in (0.5, 0.45, 0.55):
                w = parameter([1.0])
                optimizer = torch.optim.Adam([w], 0.1, (beta, 0.9))
                step(optimizer, [np.inf])
                result.append(optimizer.state[w]["exp_avg"])
            """,
        ),
        Program(
            "state that is dropped, or that it does not know",
            """
            w, b = parameter([1.0, 2.0]), parameter([3.0])
            first, second = (torch.optim.Adam([w, b], 0.1) for _ in "ab")
            step(first, [1.0, -1.0], [2.0])
            dropped = first.state.pop(b, "absent")
            first.state[w]["note"] = tensor([7.0], "float32")
            second.load_state_dict(first.state_dict())
            result = dropped, second.state_dict()["state"]
            """,
        ),
    ],
    "Adafactor": [
        Program(
            "an epsilon that is no pair",
            "new = lambda eps: torch.optim.Adafactor([parameter([1.0])], eps=eps)\n"
            "result = fails(new, (1,)), fails(new, 1)",
        ),
        Program(
            "its default epsilon, in each dtype",
            """
            result = []
            for dtype, scale in (("float32", 1e-7), ("float64", 1e-16), ("bfloat16", 2.0**-8)):
                w = parameter([0.0, 0.0], dtype=dtype)
                step(torch.optim.Adafactor([w], 0.5, eps=(None, 1.0)), [scale, scale / 2])
                result.append(floats(w))
            """,
        ),
    ],
    "Muon": [
        Program(
            "the limits of its shapes and its iterations",
            """
            def steps(values, **settings):
                step(torch.optim.Muon([parameter(values)], **settings), values)
            result = (
                [fails(steps, values) for values in ([1.0], [[1.0]], [[[1.0]]])],
                [fails(lambda: steps([[1.0]], ns_steps=count)) for count in (99, 100)],
            )
            """,
        )
    ],
    "ASGD": [
        Program(
            "an average that starts late, from Inf",
            """
            w = parameter([np.inf, 1.0])
            optimizer = torch.optim.ASGD([w], 0.1, t0=5)
            for _ in range(2):
                step(optimizer, [1.0, 2.0])
            result = w, optimizer.state[w]
            """,
        )
    ],
    "Rprop": [
        Program(
            "equal step sizes",
            "result = fails(torch.optim.Rprop, [parameter([1.0])], 0.1, (0.5, 1.2), (0.1, 0.1))",
        )
    ],
    "LBFGS": [
        Program(
            "no parameters",
            "result = descend(torch.optim.LBFGS([dict(params=[])]), lambda: (2.0,))",
            change=EMPTY_GROUP,
        ),
        Program("no closure", "result = torch.optim.LBFGS([parameter([1.0])]).step()", "closure"),
        Program(
            "what its step takes, and an earlier release's state",
            """
            w = parameter([1.0, 2.0], dtype="float64")
            optimizer = torch.optim.LBFGS([w], 0.25, max_iter=1)
            saved = optimizer.state_dict()
            saved["param_groups"][0].pop("maximize", None)
            optimizer.load_state_dict(saved)
            loss = descend(optimizer, lambda x: (float(x @ x), 2 * x))
            result = loss, w, fails(optimizer.step), fails(optimizer.step, 1.0)
            """,
        ),
    ],
}

_SCHEDULER_OPS = {
    "ExponentialLR": [
        _spoiled_state("step_size", 3),
        _spoiled_state("gamma", "a"),
        _spoiled_state("base_lrs", [0.5, 0.5]),
        Program(
            "a state with a private key",
            _SCHEDULERS
            + """
scheduler = s.ExponentialLR(sgd(), 0.5)
scheduler.load_state_dict(dict(scheduler.state_dict(), _note=1, gamma=0.25))
scheduler.step()
result = scheduler.get_last_lr()
""",
        ),
    ],
    "OneCycleLR": [
        Program(
            "its curve around its end",
            _SCHEDULERS
            + """
new = lambda: s.OneCycleLR(sgd(), 0.9, total_steps=8)
result = [fails(jumped, new(), [1, last]) for last in (7, 8, 9)]
""",
        ),
        Program(
            "its length by epochs, and phases of one step",
            _SCHEDULERS
            + """
def rates(steps, **settings):
    optimizer = torch.optim.Adam([parameter([1.0])], 0.5, (0.9, 0.75))
    scheduler = s.OneCycleLR(optimizer, 0.9, **settings)
    return stepped(scheduler, range(steps)), optimizer.param_groups[0]["betas"][1]
result = (
    [fails(lambda: rates(1, **{name: 4})) for name in ("epochs", "steps_per_epoch")],
    rates(4, epochs=1, steps_per_epoch=5),
    [outcome(lambda: rates(n, total_steps=4, pct_start=x)) for x in (0.25, 1.0) for n in (1, 4, 5)],
)
""",
        ),
    ],
    "CosineAnnealingWarmRestarts": [
        Program(
            "the epochs that it can jump to",
            _SCHEDULERS
            + """
new = lambda: s.CosineAnnealingWarmRestarts(sgd(), 3, 2)
result = [fails(new().step, epoch) for epoch in (-0.5, 0, np.inf)], fails(jumped, new(), [1, -1])
""",
        )
    ],
}


def _from_before_decoupled_decay(name: str) -> Program:
    source = f"""
        w = parameter([1.0, 2.0])
        optimizer = torch.optim.{name}([w], 0.1, weight_decay=0.5)
        saved = optimizer.state_dict()
        del saved["param_groups"][0]["decoupled_weight_decay"]
        optimizer.load_state_dict(saved)
        step(optimizer, [1.0, -3.0])
        result = w, optimizer.state[w]["exp_avg"]
    """
    return Program("a state from before decoupled_weight_decay", source)


for _name in ("Adam", "AdamW", "NAdam", "RAdam"):
    _OPTIMIZERS.setdefault(_name, []).append(_from_before_decoupled_decay(_name))

PROGRAMS = {
    **{f"torch.optim.{name}": x for name, x in _OPTIMIZERS.items()},
    **{f"torch.optim.lr_scheduler.{name}": x for name, x in _SCHEDULER_OPS.items()},
}
