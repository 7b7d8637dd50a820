"""What an argument or a slot is for, whatever its dialect calls it.

An argument or a slot that is particular to one algorithm needs no role. It goes by its name.
"""

from enum import Enum, auto


class Role(Enum):
    #: The learning rate. For a scheduler, the one that it starts from.
    RATE = auto()

    # The hyperparameters of optimizers.
    RATE_DECAY = auto()
    #: The flag with which it works out its own learning rate, and takes none.
    OWN_RATE = auto()
    BETA1 = auto()
    BETA2 = auto()
    #: What the average of the squares decays by, in RMSprop and Adadelta.
    RHO = auto()
    EPSILON = auto()
    #: The flag that puts epsilon under the root.
    EPSILON_INSIDE = auto()
    #: A second epsilon, under the root; and the flag that gives RMSprop a bias correction.
    ROOT_EPSILON = auto()
    BIAS_CORRECTION = auto()
    MOMENTUM = auto()
    MOMENTUM_DECAY = auto()
    DAMPENING = auto()
    NESTEROV = auto()
    CENTERED = auto()
    AMSGRAD = auto()
    INITIAL_ACCUMULATOR = auto()
    L1 = auto()
    L2 = auto()
    L2_SHRINKAGE = auto()
    RATE_POWER = auto()
    #: Adafactor's: the power of the step in its averages, its two epsilons, and its d.
    AVERAGING_POWER = auto()
    SQUARES_EPSILON = auto()
    LEAST_WEIGHT_SCALE = auto()
    UPDATE_CLIP = auto()
    #: Muon's: the coefficients and the steps of its Newton-Schulz iteration.
    NEWTON_SCHULZ_A = auto()
    NEWTON_SCHULZ_B = auto()
    NEWTON_SCHULZ_C = auto()
    NEWTON_SCHULZ_STEPS = auto()
    #: How Muon scales its update for a matrix's shape: by the name of a rule, or to a given RMS.
    SHAPE_RULE = auto()
    UPDATE_RMS = auto()
    #: Rprop's: the factors by which a step size shrinks and grows, and its bounds.
    SHRINK_FACTOR = auto()
    GROWTH_FACTOR = auto()
    LEAST_STEP_SIZE = auto()
    LARGEST_STEP_SIZE = auto()

    # The options that go before or after any update.
    MAXIMIZE = auto()
    WEIGHT_DECAY = auto()
    #: The flag that makes the weight decay decoupled.
    DECOUPLED = auto()
    CLIPVALUE = auto()
    CLIPNORM = auto()
    GLOBAL_CLIPNORM = auto()
    GRADIENT_SCALE = auto()
    LOSS_SCALE = auto()
    ACCUMULATION = auto()
    EMA = auto()
    EMA_OVERWRITE = auto()

    # The hyperparameters of schedulers.
    #: The factor of a decay, which is often called gamma.
    DECAY_RATE = auto()
    #: The steps of one decay, one stair or the whole schedule.
    PERIOD = auto()
    FIRST_PERIOD = auto()
    PERIOD_FACTOR = auto()
    EPOCHS = auto()
    STEPS_PER_EPOCH = auto()
    STEPS_UP = auto()
    STEPS_DOWN = auto()
    WARMUP_STEPS = auto()
    #: The end of a warm-up that starts at `RATE`, and the start of one that ends at `RATE`.
    WARMUP_TARGET = auto()
    WARMUP_START = auto()
    MILESTONES = auto()
    VALUES = auto()
    STAIRCASE = auto()
    POWER = auto()
    CYCLE = auto()
    BASE_RATE = auto()
    MAX_RATE = auto()
    END_RATE = auto()
    #: A cosine's floor, as a learning rate or as a fraction of its peak.
    FLOOR = auto()
    FLOOR_SHARE = auto()
    #: For one cycle: its peak divided by its first value, and the fraction of it that rises.
    DIVISOR = auto()
    RISING_SHARE = auto()
    #: The variance of random noise in the learning rate.
    NOISE = auto()
    #: Where in the schedule a run stands.
    LAST_STEP = auto()
    SCHEDULERS = auto()

    # What the caller passes beside the hyperparameters.
    PARAMETERS = auto()
    GRADIENT = auto()
    INDICES = auto()
    STEP = auto()
    BETA1_POWER = auto()
    BETA2_POWER = auto()
    #: The optimizer that a scheduler drives.
    OPTIMIZER = auto()
    #: An object that clips gradients, and a function that spares parameters the weight decay.
    CLIP = auto()
    DECAY_FILTER = auto()
    #: Any other choice that is made for each parameter, and the dtype in which a slot is kept.
    BY_PARAMETER = auto()
    STATE_DTYPE = auto()
    #: The flag that chooses the framework's fastest kernel.
    FUSED = auto()
    #: Any other argument that changes no value.
    HINT = auto()


#: The roles of the arguments that are not hyperparameters.
NOT_SETTINGS = frozenset(
    {
        Role.PARAMETERS,
        Role.GRADIENT,
        Role.INDICES,
        Role.STEP,
        Role.BETA1_POWER,
        Role.BETA2_POWER,
        Role.OPTIMIZER,
        Role.CLIP,
        Role.DECAY_FILTER,
        Role.BY_PARAMETER,
        Role.STATE_DTYPE,
        Role.FUSED,
        Role.HINT,
    }
)

#: The roles whose values are numbers of steps.
LENGTHS = frozenset(
    {
        Role.PERIOD,
        Role.FIRST_PERIOD,
        Role.EPOCHS,
        Role.STEPS_PER_EPOCH,
        Role.STEPS_UP,
        Role.STEPS_DOWN,
        Role.WARMUP_STEPS,
        Role.MILESTONES,
    }
)


class Slot(Enum):
    """The values are the names that the code of a port gives them."""

    #: The average of the gradients.
    FIRST_MOMENT = "first"
    #: The sum or the average of the squared gradients, or Adamax's infinity norm.
    SECOND_MOMENT = "second"
    #: AMSGrad's largest second moment so far.
    LARGEST_SECOND_MOMENT = "largest"
    VELOCITY = "velocity"
    #: Adadelta's average of the squared updates.
    SQUARED_UPDATES = "updates"
