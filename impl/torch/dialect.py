"""What the records of torch's ops share."""

from impl.records import Dialect, Role

OPTIMIZERS = Dialect(
    title="PyTorch",
    module="torch.optim",
    arguments={
        "params": Role.PARAMETERS,
        "lr": Role.RATE,
        "weight_decay": Role.WEIGHT_DECAY,
        "maximize": Role.MAXIMIZE,
        "fused": Role.FUSED,
        "foreach": Role.HINT,
        "capturable": Role.HINT,
        "differentiable": Role.HINT,
    },
    has_groups=True,
    counts_per_parameter=True,
    portable=True,
)

SCHEDULERS = Dialect(
    title="PyTorch",
    module="torch.optim.lr_scheduler",
    arguments={"optimizer": Role.OPTIMIZER, "last_epoch": Role.LAST_STEP},
    drives_optimizer=True,
    portable=True,
)

CONTROL_FLOW = Dialect(title="PyTorch", module="torch")
