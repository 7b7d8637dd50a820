"""What a case of steps cannot show of optax and Hugging Face. ``array`` makes the library's own."""

from textwrap import indent

from suites.catalogue.programs.program import Program

_TREE = """
ones = lambda *shape: array(np.float32(np.cos(np.arange(np.prod(shape)))).reshape(shape))
params = {"layer": {"w": ones(2, 3), "b": ones(3)}, "unused": None, "pair": (ones(2), ones(1))}
"""
_STEPS = """
state = tx.init(params)
for _ in range(3):
    updates, state = tx.update(grads, state, params)
    params = optax.apply_updates(params, updates)
"""


def _of_a_tree(name: str, *parts: str, refused: str | None = None) -> Program:
    return Program(name, "\n".join([_TREE, *parts]), refused=refused)


PROGRAMS = {
    "optax.adamw": [
        _of_a_tree(
            "a nested tree, and a mask that stops short of its leaves",
            "mask = {'layer': {'w': True, 'b': False}, 'unused': None, 'pair': True}",
            "tx, grads = optax.adamw(0.1, weight_decay=0.5, mask=mask), params",
            _STEPS,
            "result = [params['layer'], list(params['pair']), params['unused'] is None]",
        ),
        _of_a_tree(
            "large and transposed arrays",
            "params = grads = [ones(300, 300), ones(2, 3).T]",
            "tx = optax.adamw(0.1)",
            _STEPS,
            "result = [params[0][::60, ::70], params[1]]",
        ),
        _of_a_tree(
            "half-precision gradients of float32 parameters",
            "params, grads = [ones(5)], [array(np.float16([1, -2, 0.5, 4, 8]))]",
            "tx = optax.adamw(0.1, b1=0.5, b2=0.75)",
            _STEPS,
            "result = [params, updates, state[0].mu, state[0].nu]",
        ),
        _of_a_tree(
            "the largest count",
            "tx = optax.adamw(0.1)",
            "first, *rest = tx.init(params)",
            "state = first._replace(count=array(np.int32(2**31 - 2))), *rest",
            "state = tx.update(params, tx.update(params, state, params)[1], params)[1]",
            "result = state[0].count",
        ),
        _of_a_tree(
            "no params",
            "tx = optax.adamw(0.1)",
            "tx.update(params, tx.init(params))",
            refused="params",
        ),
        _of_a_tree(
            "another chain's state",
            "optax.adamw(0.1).update(params, optax.adam(0.1).init(params), params)",
            refused="state",
        ),
    ],
    "optax.adagrad": [
        Program(
            "the update after a NaN",
            """
            tx, w = optax.adagrad(0.1), array(np.float32([1, 1]))
            state = tx.update(array(np.float32([np.nan, 1])), tx.init(w))[1]
            result = tx.update(w, state)[0]
            """,
        )
    ],
    "optax.chain": [
        _of_a_tree(
            "compiled, AdamW behind a global clip",
            "tx = optax.chain(optax.clip_by_global_norm(0.5), optax.adamw(0.1, eps=0.1))",
            "params = grads = [ones(3000), ones(2, 3)]",
            "with only_compiled():",
            indent(_STEPS, "    "),
            "result = [params[0][::500], params[1]]",
        ),
        _of_a_tree(
            "weights and gradients of 0",
            "zeros = [array(np.zeros((2, 2), 'float32'))]",
            "def updates(tx, grads):",
            "    return optax.chain(tx).update(grads, (tx.init(zeros),), zeros)",
            "result = [",
            "    updates(optax.scale_by_param_block_norm(), [ones(2, 2)])[0],",
            "    updates(optax.scale_by_param_block_rms(), [ones(2, 2)])[0],",
            "    updates(optax.scale_by_sm3(eps=0.0), zeros)[0],",
            "    updates(optax.scale_by_yogi(initial_accumulator_value=0.0), zeros)[0],",
            "]",
        ),
        _of_a_tree(
            "adaptive clipping of four, five and six axes",
            "tx = optax.chain(optax.adaptive_grad_clip(0.1))",
            "clipped = lambda w: tx.update([w * w], tx.init([w]), [w])[0]",
            "result = [outcome(clipped, ones(*[2] * axes)) for axes in (4, 5, 6)]",
        ),
        _of_a_tree("global_norm", "result = optax.global_norm(params)"),
        _of_a_tree(
            "a transformation of your own, which takes no keywords",
            "update = lambda updates, state, params=None: (updates, state)",
            "own = optax.GradientTransformation(lambda params: (), update)",
            "tx = optax.chain(own, optax.polyak_sgd())",
            "result = tx.update(params, tx.init(params), params, value=0.5)[0]['layer']",
        ),
    ],
    "optax.masked": [
        _of_a_tree(
            "keywords that are trees",
            "seen = []",
            "def update(updates, state, params=None, *, other):",
            "    seen.append(type(other['pair']).__name__)",
            "    return updates, state",
            "inner = optax.GradientTransformationExtraArgs(lambda params: (), update)",
            "mask = {'layer': True, 'unused': None, 'pair': False}",
            "for flag in (False, True):",
            "    tx = optax.masked(inner, mask, mask_compatible_extra_args=flag)",
            "    tx.update(params, tx.init(params), other=params)",
            "result = seen",
        )
    ],
    "optax.partition": [
        _of_a_tree(
            "keywords that are trees",
            "seen = []",
            "def update(updates, state, params=None, *, other):",
            "    seen.append(type(other['pair']).__name__)",
            "    return updates, state",
            "inner = optax.GradientTransformationExtraArgs(lambda params: (), update)",
            "labels = {'layer': 'a', 'unused': None, 'pair': 'b'}",
            "both = {'a': inner, 'b': inner}",
            "tx = optax.partition(both, labels, mask_compatible_extra_args=True)",
            "tx.update(params, tx.init(params), other=params)",
            "result = seen",
        )
    ],
    "optax.MultiSteps": [
        _of_a_tree(
            "has_updated",
            "steps = optax.MultiSteps(optax.sgd(0.1), 2)",
            "tx, result = steps.gradient_transformation(), []",
            "state = tx.init(params)",
            "for _ in range(5):",
            "    result.append(bool(steps.has_updated(state)))",
            "    state = tx.update(params, state)[1]",
        )
    ],
    "optax.inject_hyperparams": [
        _of_a_tree(
            "a learning rate that is set in the state",
            "tx = optax.inject_hyperparams(optax.sgd)(learning_rate=0.1)",
            "state = tx.init(params)",
            "state.hyperparams['learning_rate'] = 0.5",
            "result = tx.update(params, state, params)[0]['layer']",
        )
    ],
    "optax.contrib.ademamix": [
        _of_a_tree(
            "a dtype that holds only until the first update",
            "tx = optax.contrib.ademamix(0.1, eps=0.01, mu_dtype='float16')",
            "first = tx.init(params)",
            "states = first, tx.update(params, first, params)[1]",
            "result = [state[0].m1['layer'] for state in states]",
        )
    ],
    "optax.contrib.schedule_free_adamw": [
        _of_a_tree(
            "the weights to evaluate",
            "tx, grads = optax.contrib.schedule_free_adamw(0.1), params",
            _STEPS,
            "result = optax.contrib.schedule_free_eval_params(state, params)['layer']",
        )
    ],
    "transformers.Adafactor": [
        Program(
            "the schedule that shows its rate",
            """
            result = []
            fresh = transformers.Adafactor([parameter([1.0])])
            result.append(transformers.AdafactorSchedule(fresh).get_last_lr())
            for options in (dict(warmup_init=True), dict(scale_parameter=False)):
                optimizer = transformers.Adafactor([parameter([1.0, 2.0])], **options)
                scheduler = transformers.get_adafactor_schedule(optimizer, 0.25)
                for _ in range(3):
                    result.append(np.float32(float(scheduler.get_last_lr()[0])))
                    step(optimizer, [0.5, -1.0])
                    scheduler.step()
            """,
        )
    ],
    "transformers.GreedyLR": [
        Program(
            "the other schedule that follows a metric",
            """
            optimizer = torch.optim.SGD([parameter([1.0])], 0.5)
            scheduler = transformers.get_scheduler(
                "reduce_lr_on_plateau", optimizer, scheduler_specific_kwargs=dict(patience=1)
            )
            result = []
            for _ in range(5):
                scheduler.step(1.0)
                result.append(optimizer.param_groups[0]["lr"])
            """,
        )
    ],
    "transformers.get_constant_schedule": [
        Program(
            "an unknown name",
            "transformers.get_scheduler('other', torch.optim.SGD([parameter([1.0])], 0.5))",
            refused="name",
        )
    ],
}
