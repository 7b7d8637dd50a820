"""The libraries that the survey knows, and the op that each of their subjects claims to be."""

import shutil

from suites.check.survey import glue
from suites.check.survey.subject import Library, Style, Subject

_ADAM, _ADAMW, _SGD = "torch.optim.Adam", "torch.optim.AdamW", "torch.optim.SGD"
_RADAM, _RMSPROP, _ADAGRAD = "torch.optim.RAdam", "torch.optim.RMSprop", "torch.optim.Adagrad"
_ADADELTA, _ADAMAX, _NADAM = "torch.optim.Adadelta", "torch.optim.Adamax", "torch.optim.NAdam"
_LION, _LAMB = "keras.optimizers.Lion", "keras.optimizers.Lamb"
_COSINE = "keras.optimizers.schedules.CosineDecay"
_SCHEDULERS = "torch.optim.lr_scheduler"
_ONNX = "ai.onnx.preview.training"

#: Triton's kernels then run on a CPU.
_INTERPRETED = {"TRITON_INTERPRET": "1"}
#: Without clang, tinygrad interprets its kernels, which takes minutes.
_ON_A_CPU = {"DEV": "CPU" if shutil.which("clang") else "PYTHON"}
_BY_GROUP = {"shared count": "calculate the debias term per parameter group"}
_LOW_BITS = {"quantised state": "Reduce optimizer state memory by 2-4x by quantizing"}
#: For the optimizers that always decouple their weight decay.
_DECOUPLED = {"decoupled_weight_decay": True}

LIBRARIES = [
    Library(
        "bitsandbytes",
        [
            Subject("bitsandbytes.optim.Adam", _ADAM),
            Subject("bitsandbytes.optim.AdamW", _ADAMW),
            Subject(
                "bitsandbytes.optim.AdamW8bit",
                _ADAMW,
                documented={"quantised state": "8-bit optimizers uses block-wise quantization"},
            ),
            Subject("bitsandbytes.optim.SGD", _SGD, settings={"momentum": 0.9}),
            Subject("bitsandbytes.optim.RMSprop", _RMSPROP),
            Subject("bitsandbytes.optim.Adagrad", _ADAGRAD),
            Subject("bitsandbytes.optim.Lion", _LION),
        ],
    ),
    Library(
        "lion-pytorch",
        [
            Subject("lion_pytorch.Lion", _LION),
            Subject(
                "lion_pytorch.triton.update_fn_kernel",
                _LION,
                glue=glue.LION_TRITON,
                environment=_INTERPRETED,
            ),
        ],
    ),
    Library(
        "mlx",
        [
            Subject(
                "mlx.optimizers.AdamW",
                _ADAMW,
                Style.MLX,
                documented={
                    "bias correction missing": "bias correction is applied. Default: ``False``"
                },
            ),
            Subject("mlx.optimizers.Adam", _ADAM, Style.MLX, fixed={"bias_correction": True}),
            Subject(
                "mlx.optimizers.SGD",
                _SGD,
                Style.MLX,
                documented={"first step dampened": r"v_{t+1} &= \mu v_t + (1 - \tau) g_t"},
            ),
            Subject("mlx.optimizers.RMSprop", _RMSPROP, Style.MLX),
            Subject("mlx.optimizers.Adagrad", _ADAGRAD, Style.MLX),
            Subject("mlx.optimizers.AdaDelta", _ADADELTA, Style.MLX),
            Subject("mlx.optimizers.Lion", _LION, Style.MLX),
            Subject("mlx.optimizers.cosine_decay", _COSINE, Style.SCHEDULE, glue=glue.MLX_COSINE),
        ],
    ),
    Library(
        "onnx",
        [
            Subject(
                f"{_ONNX}.Adam",
                "tf.train.AdamOptimizer",
                Style.FUNCTION,
                imported="onnx.reference",
                glue=glue.onnx(
                    "Adam",
                    "beta1, beta2, epsilon",
                    "alpha=beta1, beta=beta2, epsilon=epsilon",
                    slots=2,
                    first_count=1,
                ),
            ),
            Subject(
                f"{_ONNX}.Adagrad",
                _ADAGRAD,
                Style.FUNCTION,
                imported="onnx.reference",
                glue=glue.onnx(
                    "Adagrad",
                    "lr_decay, eps, weight_decay",
                    "decay_factor=1.0 * lr_decay, epsilon=eps, norm_coefficient=1.0 * weight_decay",
                    slots=1,
                    first_count=0,
                ),
            ),
        ],
    ),
    Library(
        "optax",
        [
            Subject("optax.adamw", _ADAMW, Style.OPTAX),
            Subject("optax.sgd", _SGD, Style.OPTAX),
            Subject("optax.adagrad", "keras.optimizers.Adagrad", Style.OPTAX),
            Subject(
                "optax.nadam",
                _NADAM,
                Style.OPTAX,
                documented={"constant momentum": r"\beta_1 m_t / {(1-\beta_1^{t+1})}"},
            ),
            Subject("optax.lion", _LION, Style.OPTAX),
            Subject("optax.lamb", _LAMB, Style.OPTAX),
            Subject("optax.rprop", "torch.optim.Rprop", Style.OPTAX, glue=glue.OPTAX_RPROP),
            Subject("optax.cosine_decay_schedule", _COSINE, Style.SCHEDULE, glue=glue.OPTAX_COSINE),
        ],
    ),
    Library(
        "pytorch_optimizer",
        [
            Subject("pytorch_optimizer.AdaDelta", _ADADELTA),
            Subject("pytorch_optimizer.AdaMax", _ADAMAX),
            Subject(
                "pytorch_optimizer.RAdam",
                _RADAM,
                fixed={"degenerated_to_sgd": True},
                settings=_DECOUPLED,
            ),
            Subject("pytorch_optimizer.Lion", _LION),
        ],
    ),
    Library(
        "schedulefree",
        [
            Subject(
                "schedulefree.AdamWScheduleFree",
                "keras.optimizers.ScheduleFreeAdamW",
                glue=glue.SCHEDULE_FREE,
                documented={
                    "weighted average": "the weights in the average will be equal to lr raised"
                },
            )
        ],
    ),
    Library(
        "@tensorflow/tfjs-core",
        [
            Subject(
                "tfjs.train.adam",
                "tf.train.AdamOptimizer",
                Style.JAVASCRIPT,
                positional=("learning_rate", "beta1", "beta2", "epsilon"),
            ),
            Subject(
                "tfjs.train.momentum",
                "tf.train.MomentumOptimizer",
                Style.JAVASCRIPT,
                positional=("learning_rate", "momentum", "use_nesterov"),
            ),
            Subject(
                "tfjs.train.rmsprop",
                "tf.train.RMSPropOptimizer",
                Style.JAVASCRIPT,
                positional=("learning_rate", "decay", "momentum", "epsilon", "centered"),
            ),
        ],
    ),
    Library(
        "tf_keras",
        [
            Subject(
                "tf_keras.optimizers.AdamW",
                "keras.optimizers.AdamW",
                Style.KERAS,
                imported="tf_keras",
            ),
            Subject(
                "tf_keras.optimizers.legacy.Adam",
                "keras.optimizers.Adam",
                Style.KERAS,
                imported="tf_keras",
            ),
        ],
    ),
    Library(
        "timm",
        [
            Subject("timm.optim.AdamWLegacy", _ADAMW),
            Subject("timm.optim.NAdamLegacy", _NADAM, glue=glue.TIMM_NADAM),
            Subject("timm.optim.RAdamLegacy", _RADAM, settings=_DECOUPLED),
            Subject("timm.optim.RMSpropTF", "tf.train.RMSPropOptimizer", glue=glue.TIMM_RMSPROP),
            Subject("timm.optim.Lion", _LION),
            Subject(
                "timm.scheduler.CosineLRScheduler",
                f"{_SCHEDULERS}.CosineAnnealingWarmRestarts",
                Style.TIMM_SCHEDULER,
                glue=glue.TIMM_COSINE,
            ),
            Subject(
                "timm.scheduler.StepLRScheduler",
                f"{_SCHEDULERS}.StepLR",
                Style.TIMM_SCHEDULER,
                glue=glue.TIMM_STEP,
            ),
            Subject(
                "timm.scheduler.MultiStepLRScheduler",
                f"{_SCHEDULERS}.MultiStepLR",
                Style.TIMM_SCHEDULER,
                glue=glue.TIMM_MILESTONES,
                documented={"step off by one": "a milestone of 10 applies at schedule index 9"},
            ),
        ],
    ),
    Library(
        "tinygrad",
        [
            Subject(
                "tinygrad.nn.optim.AdamW",
                _ADAMW,
                Style.FUNCTION,
                glue=glue.tinygrad(
                    "lr, betas, eps, weight_decay", "AdamW([weight], lr, *betas, eps, weight_decay)"
                ),
                environment=_ON_A_CPU,
            ),
            Subject(
                "tinygrad.nn.optim.SGD",
                _SGD,
                Style.FUNCTION,
                glue=glue.tinygrad(
                    "lr, momentum, weight_decay, nesterov",
                    "SGD([weight], lr, momentum, weight_decay, nesterov)",
                ),
                environment=_ON_A_CPU,
            ),
        ],
    ),
    Library(
        "torch-optimi",
        [
            Subject("optimi.AdamW", _ADAMW, fixed={"foreach": False}, documented=_BY_GROUP),
            Subject("optimi.AdamW", _ADAMW, fixed={"foreach": True}, documented=_BY_GROUP),
            Subject(
                "optimi.AdamW",
                _ADAMW,
                fixed={"triton": True},
                documented=_BY_GROUP,
                environment=_INTERPRETED,
            ),
            Subject("optimi.RAdam", _RADAM, documented=_BY_GROUP),
            Subject("optimi.Lion", _LION),
        ],
    ),
    Library(
        "torch-optimizer",
        [
            Subject("torch_optimizer.RAdam", _RADAM, settings=_DECOUPLED),
            # With a momentum, its decay has no twin.
            Subject("torch_optimizer.SGDW", "keras.optimizers.SGD", settings={"momentum": 0.0}),
        ],
    ),
    Library(
        "torchao",
        [
            Subject("torchao.optim.AdamW8bit", _ADAMW, documented=_LOW_BITS),
            Subject("torchao.optim.AdamW4bit", _ADAMW, documented=_LOW_BITS),
        ],
    ),
    Library(
        "transformers",
        [
            Subject(
                "transformers.get_cosine_schedule_with_warmup",
                f"{_SCHEDULERS}.CosineAnnealingLR",
                Style.SCHEDULER,
                glue=glue.TRANSFORMERS_COSINE,
            ),
            Subject(
                "transformers.get_polynomial_decay_schedule_with_warmup",
                f"{_SCHEDULERS}.PolynomialLR",
                Style.SCHEDULER,
                glue=glue.TRANSFORMERS_POLYNOMIAL,
            ),
        ],
    ),
]
