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
