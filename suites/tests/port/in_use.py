"""Ports in a real framework's other ways of training. The tests run this text in its worker."""

import io

import numpy as np

RATES = (0.5, 0.125, 0.25)


def loaded(code):
    """A port's ``make_`` function."""
    exec(code, names := {"__name__": "ported"})
    return names.get("make_optimizer") or names["make_scheduler"]


def refusal(call):
    try:
        call()
    except (ValueError, NotImplementedError) as error:
        return str(error)
    return ""


def keras_groups(settings):
    """The second weight skips a step, and the third has no momentum and no decay."""
    import keras

    weights = [keras.Variable(np.ones(1), dtype="float64") for _ in range(3)]
    first, plain = keras.optimizers.SGD(**settings), keras.optimizers.SGD()
    for t, rate in enumerate(RATES):
        first.learning_rate = plain.learning_rate = rate
        for optimizer, own in ((first, weights[: 1 if t == 1 else 2]), (plain, weights[2:])):
            optimizer.apply([keras.ops.ones(1, "float64") for _ in own], own)
    return [w.numpy().item() for w in weights]


def torch_groups(make):
    import torch

    weights, calls = [torch.ones(1, dtype=torch.float64) for _ in range(3)], []
    # Once a stock one is built, its class's step calls the hooks too.
    torch.optim.SGD(weights)
    optimizer = make(
        [dict(params=weights[:2]), dict(params=weights[2:], momentum=0, weight_decay=0)]
    )
    optimizer.register_step_post_hook(lambda *_: calls.append(1))
    for t, rate in enumerate(RATES):
        for group in optimizer.param_groups:
            group["lr"] = rate
        for i, w in enumerate(weights):
            w.grad = None if i == t == 1 else torch.ones_like(w)
        optimizer.step()
    options = [(group["momentum"], group["weight_decay"]) for group in optimizer.param_groups]
    return [w.item() for w in weights], options, len(calls)


def torch_epsilon(make):
    import torch

    return refusal(make([dict(params=[torch.ones(1)], eps=0.1)]).step)


def torch_schedulers(make):
    import torch

    several = torch.optim.SGD([dict(params=[torch.ones(1)], lr=lr) for lr in RATES])
    torch.optim.lr_scheduler.LinearLR(driven := torch.optim.SGD([torch.ones(1)]))
    return refusal(lambda: make(several)), refusal(lambda: make(driven))


def paddle_ways(make):
    import paddle

    ends = {}
    for way in ("step", "minimize", "scaler", "resumed"):
        w = paddle.create_parameter([1], "float32")
        w.set_value(np.ones(1, "float32"))
        optimizer = make([w])
        for rate in RATES:
            if way == "resumed":
                paddle.save(optimizer.state_dict(), file := io.BytesIO())
                with paddle.utils.unique_name.guard():
                    (optimizer := make([w])).set_state_dict(
                        paddle.load(io.BytesIO(file.getvalue()))
                    )
            optimizer.set_lr(rate)
            optimizer.clear_grad()
            scaler = paddle.amp.GradScaler(way == "scaler", 4.0)
            (loss := scaler.scale((w * w).sum())).backward()
            # Paddle loads a slot by its name, which must be the same in each optimizer.
            with paddle.utils.unique_name.guard():
                if way == "scaler":
                    scaler.minimize(optimizer, loss)
                elif way == "minimize":
                    optimizer.minimize(loss)
                else:
                    optimizer.step()
        ends[way] = w.item()
    return ends, refusal(lambda: make([{"params": [w]}]))


def keras_embedding(make):
    """One step, in which the gradient has row 0 three times."""
    import keras

    model = keras.Sequential([keras.layers.Embedding(2, 1, embeddings_initializer="ones")])
    model.compile(make(), "mse")
    model.train_on_batch(np.zeros((1, 3), int), np.zeros((1, 3, 1)))
    return model.get_weights()[0][0].item()


def torch_late_gradient(make):
    import torch

    early, late = torch.ones(1), torch.ones(1)
    optimizer = make([early, late])
    early.grad = torch.ones(1)
    optimizer.step()
    late.grad = torch.ones(1)
    optimizer.step()
    return late.item()


def keras_fits_and_reloads(make):
    """The weights of a model that went on, and of one that was saved and loaded in between."""
    import tempfile

    import keras

    model = keras.Sequential([keras.Input((2,)), keras.layers.Dense(2)])
    model.compile(make(), "mse", jit_compile=True)
    x = np.eye(2)
    model.train_on_batch(x, x)
    model.optimizer.apply([keras.ops.ones(2)], model.weights[1:])
    with tempfile.TemporaryDirectory() as folder:
        model.save(f"{folder}/model.keras")
        again = keras.saving.load_model(f"{folder}/model.keras")
    for each in (model, again):
        each.train_on_batch(x, x)
    return [np.concatenate(each.get_weights(), axis=None) for each in (model, again)]


def keras_classes(*makers):
    import keras

    made = [make() for make in makers]
    saved = map(keras.saving.serialize_keras_object, made)
    again = map(keras.saving.deserialize_keras_object, saved)
    return [type(one) is type(other) for one, other in zip(made, again, strict=True)]
