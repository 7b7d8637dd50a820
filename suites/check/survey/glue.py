"""Factories for the subjects that `check` cannot call as they are.

They are source text, since each is also the start of a script that runs without samestep.
"""

TIMM_COSINE = """
def make(optimizer, T_0, T_mult, eta_min):
    return timm.scheduler.CosineLRScheduler(
        optimizer, t_initial=T_0, cycle_mul=T_mult, lr_min=eta_min, cycle_limit=10**6
    )
"""
TIMM_STEP = """
def make(optimizer, step_size, gamma):
    return timm.scheduler.StepLRScheduler(optimizer, decay_t=step_size, decay_rate=gamma)
"""
TIMM_MILESTONES = """
def make(optimizer, milestones, gamma):
    return timm.scheduler.MultiStepLRScheduler(optimizer, sorted(milestones), decay_rate=gamma)
"""
TIMM_NADAM = """
def make(params, lr, betas, eps, weight_decay, momentum_decay):
    return timm.optim.NAdamLegacy(params, lr, betas, eps, weight_decay, momentum_decay)
"""
TIMM_RMSPROP = """
def make(params, learning_rate, decay, momentum, epsilon, centered):
    return timm.optim.RMSpropTF(
        params, learning_rate, alpha=decay, eps=epsilon, momentum=momentum, centered=centered
    )
"""

LION_TRITON = """
def launch(w, *others):
    # The library's own launcher refuses tensors that are not on a GPU.
    kernel = lion_pytorch.triton.update_fn_kernel.fn
    kernel[(-(-w.numel() // 1024),)](w, *others, w.numel(), BLOCK_SIZE=1024)

def make(params, lr, betas, weight_decay):
    optimizer = lion_pytorch.Lion(params, lr, betas, weight_decay or 0)
    optimizer.update_fn = launch
    return optimizer
"""

TRANSFORMERS_COSINE = """
def make(optimizer, T_max):
    return transformers.get_cosine_schedule_with_warmup(optimizer, 0, T_max)
"""
TRANSFORMERS_POLYNOMIAL = """
def make(optimizer, total_iters, power):
    return transformers.get_polynomial_decay_schedule_with_warmup(
        optimizer, 0, total_iters, lr_end=0.0, power=power
    )
"""

SCHEDULE_FREE = """
def make(params, lr, betas, eps, weight_decay, warmup_steps):
    optimizer = schedulefree.AdamWScheduleFree(
        params, lr, betas, eps, weight_decay or 0, warmup_steps
    )
    optimizer.train()
    return optimizer
"""

MLX_COSINE = """
def make(initial_learning_rate, decay_steps, alpha):
    end = alpha * initial_learning_rate
    return mlx.optimizers.cosine_decay(initial_learning_rate, decay_steps, end)
"""

OPTAX_RPROP = """
def make(lr, etas, step_sizes):
    return optax.rprop(lr, *etas, *step_sizes)
"""
OPTAX_COSINE = """
def make(initial_learning_rate, decay_steps, alpha):
    return optax.cosine_decay_schedule(initial_learning_rate, decay_steps, alpha)
"""


def tinygrad(settings: str, call: str) -> str:
    return f"""
from tinygrad import Context, Tensor, TinyJit

def make(params, {settings}):
    weight = Tensor(params[0].copy()).realize()
    optimizer = tinygrad.nn.optim.{call}

    @TinyJit
    def update(gradient):
        weight.grad = gradient
        optimizer.step()

    @Context(TRAINING=1)
    def step(w, g):
        update(Tensor(g.copy()).realize())
        return weight.numpy()

    return step
"""


def onnx(operator: str, settings: str, attributes: str, slots: int, first_count: int) -> str:
    """``first_count`` is the operator's input T in the first step."""
    return f"""
import numpy as np

def make(params, lr, {settings}):
    slots, count = [np.float32(0)] * {slots}, {first_count}
    inputs, outputs = list("RTXGVH"[: 4 + len(slots)]), list("xvh"[: 1 + len(slots)])
    node = onnx.helper.make_node(
        "{operator}", inputs, outputs, domain="ai.onnx.preview.training",
        {attributes}
    )
    operator = onnx.reference.ReferenceEvaluator(node, opsets={{node.domain: 1}})

    def step(w, g, lr=lr):
        nonlocal slots, count
        values = [np.array(lr, w.dtype), np.array(count), w, g, *(0 * w + x for x in slots)]
        w, *slots = operator.run(None, dict(zip(inputs, values)))
        count += 1
        return w

    return step
"""
