"""A `Form` as a chain of optax's transformations, each as its code."""

from dataclasses import dataclass, field

from impl.porting.forms import Form
from impl.records import Epsilon


@dataclass
class Chain:
    links: list[str] = field(default_factory=list)
    #: The family whose update is written out, as no transformation of optax's takes its steps.
    own_update: str = ""

    def uses(self, name: str) -> bool:
        return any(name in link for link in self.links)


def _clips(form: Form) -> list[str]:
    links = []
    if form.clipvalue > 0:
        links.append(f"optax.clip({form.clipvalue})")
    if form.clipnorm > 0:
        links.append("optax.stateless_with_tree_map(clip_each_norm)")
    if form.global_clipnorm > 0 and form.clip_epsilon:
        links.append("optax.stateless(clip_grad_norm)")
    elif form.global_clipnorm > 0:
        links.append(f"optax.clip_by_global_norm({form.global_clipnorm})")
    return links


def _adam(form: Form) -> list[str]:
    betas, root = f"b1={form.beta1}, b2={form.beta2}", f"(1 - {form.beta2} ** (t + 1)) ** 0.5"
    name = "scale_by_amsgrad" if form.amsgrad else "scale_by_adam"
    is_before = form.epsilon_at is Epsilon.BEFORE_THE_CORRECTION
    if not form.amsgrad and not is_before:
        return [f"optax.{name}({betas}, eps={form.epsilon})"]
    injected = f'optax.inject_hyperparams(optax.{name}, ("b1", "b2"))'
    if not form.amsgrad:
        return [f"{injected}(\n    {betas}, eps=lambda t: {form.epsilon} / {root}\n)"]
    # optax keeps the largest corrected v, and the others correct the largest v.
    stock, epsilon = (
        (f"optax.{name}", form.epsilon)
        if is_before
        else (injected, f"lambda t: {form.epsilon} * {root}")
    )
    return [
        f"{stock}(\n    {betas}, eps={epsilon}, bias_correction_nu=False\n)",
        f"optax.scale_by_schedule(lambda t: {root})",
    ]


def _direction(form: Form) -> list[str] | None:
    """None if optax has no transformations for it."""
    is_inside = form.epsilon_at is Epsilon.INSIDE_THE_ROOT
    if form.family == "SGD":
        damped = f"optax.scale_by_schedule(lambda t: jnp.where(t == 0, 1.0, {1 - form.dampening}))"
        return [damped] if form.dampening and form.momentum else []
    if form.family == "Adam":
        return _adam(form)
    if form.family == "Adadelta":
        return [f"optax.scale_by_adadelta(rho={form.beta2}, eps={form.epsilon})"]
    if form.family == "RMSprop":
        name = "scale_by_stddev" if form.centered else "scale_by_rms"
        arguments = f"{form.beta2}, {form.epsilon}, {form.start}, eps_in_sqrt={is_inside}"
        return [f"optax.{name}({arguments})"]
    if form.family == "Adagrad" and is_inside:
        return [f"optax.scale_by_rss({form.start}, eps={form.epsilon})"]
    if form.family == "Adamax" and form.epsilon_at is Epsilon.IN_THE_GRADIENT:
        return [f"optax.scale_by_adamax(b1={form.beta1}, b2={form.beta2}, eps={form.epsilon})"]
    return None


def chain_for(form: Form) -> Chain:
    chain = Chain(_clips(form))
    links = chain.links
    if form.maximize:
        links.append("optax.scale(-1.0)")
    decay = [f"optax.add_decayed_weights({form.decay}, mask)"] if form.decay else []
    if not form.decoupled:
        links += decay
    direction = _direction(form)
    if direction is None:
        direction, chain.own_update = ["scale_as_the_source()"], form.family
    links += direction
    if form.lr_decay:
        links.append(f"optax.scale_by_schedule(lambda t: 1 / (1 + t * {form.lr_decay}))")
    momentum = [f"optax.trace({form.momentum}, nesterov={form.nesterov})"] if form.momentum else []
    rate = "optax.scale_by_learning_rate(learning_rate)"
    if momentum and form.rate_inside:
        links += [rate, *momentum]
        if decay and form.decoupled:
            links.append(f"optax.add_decayed_weights(lambda t: -{form.decay} * rate(t), mask)")
    else:
        links += [*momentum, *(decay if form.decoupled else []), rate]
    return chain
