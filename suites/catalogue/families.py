"""Which ops are one algorithm under several names: the rows of the report's matrix."""

_SPELLINGS = {
    "SGD": "SGD GradientDescent Momentum KerasMomentum ASGD",
    "Proximal": "ProximalGradientDescent ProximalAdagrad AdagradDA",
    "Adagrad": "Adagrad AdagradV2",
    "Adadelta": "Adadelta",
    "RMSprop": "RMSprop CenteredRMSProp",
    "Adam": "Adam AdamW AdamWithAmsgrad SparseAdam RAdam ScheduleFreeAdamW",
    "Adamax": "Adamax",
    "Nadam": "Nadam",
    "FTRL": "Ftrl FtrlV2",
    "Sign": "AddSign PowerSign Lion Rprop",
    "L-BFGS": "LBFGS",
    "Wrappers": "LossScaleOptimizer MultiOptimizer",
    "Piecewise": "StepLR StepDecay MultiStepLR MultiStepDecay PiecewiseDecay ConstantLR "
    "PiecewiseConstantDecay piecewise_constant piecewise_constant_decay",
    "Exponential": "ExponentialLR ExponentialDecay NaturalExpDecay exponential_decay "
    "natural_exp_decay",
    "Inverse time": "InverseTimeDecay inverse_time_decay NoamDecay",
    "Polynomial": "LinearLR LinearWarmup LinearLrWarmup "
    "PolynomialLR PolynomialDecay polynomial_decay",
    "Cosine": "CosineAnnealingLR CosineAnnealingDecay CosineDecay cosine_decay linear_cosine_decay "
    "noisy_linear_cosine_decay",
    "Restarts": "CosineAnnealingWarmRestarts CosineDecayRestarts cosine_decay_restarts",
    "Cycles": "CyclicLR OneCycleLR",
    "Plateau": "ReduceLROnPlateau ReduceOnPlateau",
    "Your function": "LambdaLR MultiplicativeLR LambdaDecay MultiplicativeDecay "
    "LearningRateScheduler",
    "Two-way branch": "cond",
    "First true case": "case",
    "Indexed branch": "switch_case switch",
    "While loop": "while_loop fori_loop",
    "Scan": "scan foldl foldr",
    "Associative scan": "associative_scan",
    "Map": "map map_fn vectorized_map",
    "Combined": "SequentialLR ChainedScheduler",
}
_FAMILIES = {name.lower(): family for family, names in _SPELLINGS.items() for name in names.split()}


def family_of(name: str) -> str:
    """A name that is not listed is a family of its own."""
    return _FAMILIES.get(name.lower(), name)


#: Their own docstrings say all. A wrapper's case runs another's rule, and the rest fit no family's
#: equation.
SELF_DESCRIBED = (
    "LossScaleOptimizer",
    "MultiOptimizer",
    "linear_cosine_decay",
    "LinearWarmup",
    "LinearLrWarmup",
)

#: For the families that run no rule of the engine. An op's docstring says how it departs from this.
EQUATIONS = {
    "L-BFGS": "w ← w − lr·H·g, where H is the inverse Hessian that the last pairs (Δw, Δg) imply",
    "Piecewise": "lr(t) = vₖ once k boundaries are passed; with a factor, vₖ = lr₀·γᵏ",
    "Exponential": "lr(t) = lr₀·γ^(t/T), or lr₀·exp(−γ·t/T) if natural; a staircase has ⌊t/T⌋",
    "Inverse time": "lr(t) = lr₀ / (1 + γ·t/T); Noam's is lr₀·min(t^−0.5, t·W^−1.5) / √d",
    "Polynomial": "lr(t) = end + (lr₀ − end)·(1 − min(t/T, 1))^p; a line has p = 1",
    "Cosine": "lr(t) = floor + (lr₀ − floor)·(1 + cos(π·t/T)) / 2",
    "Restarts": "lr(t) = floor + (peak − floor)·(1 + cos(π·s/Tᵢ)) / 2, at step s of Tᵢ = T₀·mⁱ",
    "Cycles": "lr(t) = from + (to − from)·x in each phase, as x rises to 1 on a line or a cosine",
    "Plateau": "lr ← max(lr·factor, least), once the metric has not improved for long enough",
    "Your function": "lr(t) = lr₀·f(t), or lr(t − 1)·f(t), or f(t, lr)",
    "Combined": "lr(t) is that of the scheduler whose turn it is, or has all of their factors",
}
