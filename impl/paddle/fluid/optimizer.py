"""``fluid.optimizer``. Each takes the step of Paddle 3's optimizer, but for Adam's epsilon."""

from collections.abc import Iterable, Mapping
from typing import Any, ClassVar

import numpy as np

import impl.paddle.optimizer as paddle
from impl.arguments import number
from impl.engine import Step
from impl.graph import training
from impl.graph.nodes import Node, building
from impl.graph.operand import Operand
from impl.operands import Variable as Named
from impl.optimizer.grouped import Counts
from impl.optimizer.groups import Group
from impl.paddle.clip import ClipGradBase
from impl.paddle.fluid import framework
from impl.paddle.fluid.dygraph.learning_rate_scheduler import LearningRateDecay
from impl.paddle.optimizer.optimizer import narrowed
from impl.paddle.regularizer import WeightDecayRegularizer
from impl.rules import adam
from impl.scalars import float_type

__all__ = ["SGD", "Adam", "AdamOptimizer", "Momentum", "MomentumOptimizer", "SGDOptimizer"]

Rate = float | LearningRateDecay | framework.Variable
Parameters = Iterable[Any] | None


class Optimizer:
    """``learning_rate`` is a float, a scheduler in the imperative mode, or a program's variable."""

    _STEPPER: ClassVar[Any]

    def __init__(
        self,
        learning_rate: Rate,
        parameter_list: Parameters,
        regularization: WeightDecayRegularizer | None,
        grad_clip: ClipGradBase | None,
        **options: Any,
    ) -> None:
        eager = framework.in_dygraph_mode()
        kind = LearningRateDecay if eager else framework.Variable
        if not isinstance(learning_rate, float | kind):
            raise TypeError(
                f"learning_rate must be a float or a {kind.__name__}, not {learning_rate!r}"
            )
        if eager and parameter_list is None:
            raise AttributeError("parameter_list must be given in the imperative mode")
        if not isinstance(regularization, WeightDecayRegularizer | None):
            raise TypeError(
                f"regularization must come from fluid.regularizer, not {regularization!r}"
            )
        self._rate: Any = learning_rate
        self._last_rate: Any = None
        self._options = dict(options, weight_decay=regularization, grad_clip=grad_clip)
        self._parameters = None if parameter_list is None else list(parameter_list)
        # A program's parameters are known only to `minimize`, but the options are checked now.
        self._stepper = self._for(self._parameters if eager else [Named(np.zeros(1), "none")])

    def _for(self, parameters: Any) -> Any:
        named = [Named(w.array, w.name) for w in parameters]
        return self._STEPPER(0.0, parameters=named, **self._options)

    def minimize(
        self,
        loss: Any,
        startup_program: framework.Program | None = None,
        parameter_list: Parameters = None,
        no_grad_set: Iterable[Any] | None = None,
    ) -> tuple[list[Any], list[tuple[Any, Any]]]:
        """In a program, add the ops of a step. In the imperative mode, take one with the gradients
        that ``loss.backward()`` has left: a parameter that has none stays as it is.

        It gives those ops, and each parameter that is updated with its gradient.
        """
        if not isinstance(loss, Operand):
            raise AssertionError(f"loss must be a variable, not {type(loss).__name__}")
        if isinstance(loss, framework.Variable):
            program = loss.program
            wanted = parameter_list or self._parameters or program.all_parameters()
            frozen = {getattr(w, "name", w) for w in no_grad_set or ()}
            found = [program.vars[w] if isinstance(w, str) else w for w in wanted]
            startup = startup_program or framework.default_startup_program()
            trained = [
                w for w in found if w.name not in frozen and w.trainable and not w.stop_gradient
            ]
            with framework.overriding("programs", (program, startup)):
                return self._add_step(loss, trained, startup)
        parameters: Any = self._parameters
        if no_grad_set or set(parameter_list or parameters) != set(parameters):
            raise ValueError(
                "in the imperative mode, minimize trains the constructor's parameter_list, "
                "so it takes no other parameter_list and no no_grad_set"
            )
        self._step(
            [w._gradient if w.trainable else None for w in parameters],
            self._rate() if callable(self._rate) else self._rate,
        )
        return [], [
            (w, framework.VarBase(w._gradient)) for w in parameters if w._gradient is not None
        ]

    def _add_step(
        self, loss: Node, parameters: list[Any], startup: framework.Program
    ) -> tuple[list[Any], list[tuple[Any, Any]]]:
        found = training.gradients(loss, parameters, sparse=False)
        pairs = [pair for pair in found if pair[0] is not None]
        if not pairs:
            raise ValueError("no parameter has a gradient: the loss depends on no trainable one")
        stepper = self._stepper = self._for([w for _, w in pairs])
        with building(startup.block):
            framework.Variable(lambda _: stepper.state.clear())

        def step(given: list[Any], rate: Any) -> None:
            self._step([g for g, _ in given], rate, stepper)

        return [training.update(step, pairs, self._rate, name=None)], [(w, g) for g, w in pairs]

    def _step(self, grads: list[Any], rate: Any, stepper: Any = None) -> None:
        stepper = stepper or self._stepper
        # A float goes through float32, even where the parameters are float64.
        self._last_rate = float_type(rate)(number("learning_rate", rate))
        stepper.set_lr(float(self._last_rate))
        stepper.step(grads)

    def current_step_lr(self) -> Any:
        """The learning rate of the last step, so it lags a scheduler's ``epoch()``."""
        if self._last_rate is not None or isinstance(self._rate, float):
            return self._rate if self._last_rate is None else self._last_rate
        if not isinstance(self._rate, LearningRateDecay):
            raise RuntimeError(
                "the learning rate is a variable, and has no value before the first run"
            )
        saved, rate = self._rate.state_dict(), self._rate()
        self._rate.set_state_dict(saved)
        return rate[0]

    def clear_gradients(self) -> None:
        for parameter in self._parameters or ():
            parameter.clear_gradient()

    def state_dict(self) -> dict[str, Any]:
        """Copies of the slots, and the scheduler's state, under fluid's keys."""
        state: dict[str, Any] = self._stepper.state_dict()
        if isinstance(self._rate, LearningRateDecay):
            state["LR_Scheduler"] = self._rate.state_dict()
        return state

    def set_dict(self, state_dict: Mapping[str, Any]) -> None:
        """Resume from a `state_dict`. If it is rejected, nothing changes."""
        # fluid repeats the scheduler's step as global_step.
        slots = {k: x for k, x in state_dict.items() if k not in ("LR_Scheduler", "global_step")}
        state = self._stepper._unpacked(slots)
        if isinstance(self._rate, LearningRateDecay):
            if "LR_Scheduler" not in state_dict:
                raise KeyError("state_dict lacks 'LR_Scheduler'")
            self._rate.set_state_dict(state_dict["LR_Scheduler"])
        self._stepper._state = state


class SGDOptimizer(Optimizer):
    """Plain stochastic gradient descent: it steps against the gradient, with no momentum.

    w ← w − lr·g
    """

    _STEPPER = paddle.SGD

    def __init__(
        self,
        learning_rate: Rate,
        parameter_list: Parameters = None,
        regularization: WeightDecayRegularizer | None = None,
        grad_clip: ClipGradBase | None = None,
        name: str | None = None,
    ) -> None:
        super().__init__(learning_rate, parameter_list, regularization, grad_clip)


class MomentumOptimizer(Optimizer):
    """Gradient descent with momentum. It steps against a velocity b that accumulates the gradients.

    b ← momentum·b + g
    w ← w − lr·b
    """

    _STEPPER = paddle.Momentum

    def __init__(
        self,
        learning_rate: Rate,
        momentum: float,
        parameter_list: Parameters = None,
        use_nesterov: bool = False,
        regularization: WeightDecayRegularizer | None = None,
        grad_clip: ClipGradBase | None = None,
        name: str | None = None,
    ) -> None:
        options = dict(momentum=momentum, use_nesterov=use_nesterov)
        super().__init__(learning_rate, parameter_list, regularization, grad_clip, **options)


class _EpsilonHatAdam(paddle.Adam):
    def _moments(self, group: Group) -> dict[str, float]:
        return narrowed(group, "beta1", "beta2", "epsilon")

    def _first_counters(self, group: Group) -> Mapping[str, float]:
        return dict(zip(self._COUNTERS, self._moments(group).values(), strict=False))

    def _rule(self, group: Group, counts: Counts) -> Step:
        return adam.blended_epsilon_hat_adam(**self._hyper(group, counts))


class AdamOptimizer(Optimizer):
    """Adam steps along a running average m of the gradients, divided by the root of a running
    average v of their squares.

        α = lr·√(1 − β₂ᵗ) / (1 − β₁ᵗ)
        w ← w − α·m / (√v + epsilon)

    It adds epsilon before the bias correction, as TensorFlow does. Paddle 3 adds it afterwards. No
    gradient is sparse here, so ``lazy_mode`` has no effect.
    """

    _STEPPER = _EpsilonHatAdam

    def __init__(
        self,
        learning_rate: Rate = 0.001,
        beta1: float = 0.9,
        beta2: float = 0.999,
        epsilon: float = 1e-8,
        parameter_list: Parameters = None,
        regularization: WeightDecayRegularizer | None = None,
        grad_clip: ClipGradBase | None = None,
        name: str | None = None,
        lazy_mode: bool = False,
    ) -> None:
        options = dict(beta1=beta1, beta2=beta2, epsilon=epsilon)
        super().__init__(learning_rate, parameter_list, regularization, grad_clip, **options)


SGD, Momentum, Adam = SGDOptimizer, MomentumOptimizer, AdamOptimizer
