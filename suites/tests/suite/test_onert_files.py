"""Models and checkpoints pass between `impl` and real onert."""

import pytest

PRELUDE = """
import numpy as np, pathlib
from impl.onert import TrainSession
from reference.frameworks.onert import Session
from reference.drivers import circle
from suites.catalogue import models, onert_cases
from suites.core.subjects.models import train_info

def both(path, **changes):
    info = onert_cases.INFO | changes
    return TrainSession(path, train_info(info)), Session(str(path), info)

def batch(random, x_shape, classes):
    x = random.uniform(-1, 1, (4, *x_shape)).astype("float32")
    return x, np.eye(classes, dtype="float32")[random.randint(0, classes, 4)]

def handed_over(path, x_shape, classes, random, **changes):
    "The largest gap in the loss after the run has gone from each side to the other."
    ours, theirs = both(path, **changes)
    for _ in range(3):
        data = batch(random, x_shape, classes)
        ours.train_step(*data), theirs.batch(*data)
    gaps = []
    ours.save_checkpoint("ours")
    exported = "new" + ours.suffix
    ours.export(exported)
    pathlib.Path("theirs").write_bytes(theirs.written("checkpoint"))
    resumed, on_source = both(path, **changes)
    resumed.load_checkpoint("theirs")
    on_export, weights_only = (both(exported, **changes)[1] for _ in "ab")
    for session in (on_source, on_export):
        session.session.train_import_checkpoint("ours")
    for step in range(3):
        data = batch(random, x_shape, classes)
        gaps.append(resumed.train_step(*data) - theirs.batch(*data))
        expected, losses = ours.train_step(*data), [on_source.batch(*data), on_export.batch(*data)]
        losses += [weights_only.batch(*data)] if step == 0 else []
        gaps += [loss - expected for loss in losses]
    return np.abs(gaps).max() / expected
"""


@pytest.fixture
def gaps(needs, python, tmp_path):
    needs("onert")
    return lambda code: [
        float(x) for x in python("-c", PRELUDE + code, cwd=tmp_path).stdout.split()
    ]


def test_random_graphs_with_shared_constants(gaps):
    found = gaps("""
for seed in range(24):
    random = np.random.RandomState(seed)
    net = models.Network(random, 3, 3, 2)
    for _ in range(seed % 4):
        net.add("PAD", np.array([[0, 0], [1, 0], [0, 0], [0, 0]], "int32"),
                shape=[net.shape[0] + 1, 3, 2])
        net.conv(2, (2, 2))
    net.reshape(int(np.prod(net.shape)))
    for _ in range(seed * 2 + 1):
        skip = net.last if len(net.operators) > 12 else None
        net.dense(3, bias=random.rand() < 0.8)
        net.constants[net.operators[-1]["inputs"][1]] *= 0.3
        if skip:
            net.add("ADD", skip)
    alike = {}
    for op in net.operators:
        for k, name in enumerate(op["inputs"]):
            if name in net.constants and random.rand() < 0.3:
                kind = net.constants[name].shape, net.constants[name].dtype
                op["inputs"][k] = alike.setdefault(kind, name)
    names = list(net.constants)
    random.shuffle(names)
    content = circle.build([3, 3, 2], net.operators, {k: net.constants[k] for k in names})
    pathlib.Path("m.circle").write_bytes(content)
    options = dict(opt=["adam", "sgd"][seed % 3 == 0], num_of_trainable_ops=[-1, 2][seed % 5 == 1])
    print(handed_over("m.circle", (3, 3, 2), 3, random, **options))
""")
    assert len(found) == 24
    assert max(found) < 1e-5


def test_a_model_converted_from_keras(needs, python, gaps, tmp_path):
    needs("keras")
    convert = """
import keras, pathlib, tensorflow as tf
from keras import layers
keras.utils.set_random_seed(0)
x = keras.Input((6, 6, 1), batch_size=1)
skip = layers.Conv2D(4, 3, activation="relu")(layers.ZeroPadding2D(((1, 0), (2, 0)))(x))
y = layers.Conv2D(4, 3, padding="same")(layers.DepthwiseConv2D(3, padding="same")(skip))
y = layers.AveragePooling2D(2)(layers.Multiply()([layers.Add()([y, skip]), skip]))
model = keras.Model(x, layers.Dense(3, "softmax")(layers.GlobalAveragePooling2D()(y)))
pathlib.Path("m.tflite").write_bytes(tf.lite.TFLiteConverter.from_keras_model(model).convert())
"""
    python("-c", convert, cwd=tmp_path)
    (gap,) = gaps('print(handed_over("m.tflite", (6, 6, 1), 3, np.random.RandomState(0)))')
    assert gap < 1e-5
    run = """
import numpy as np, tensorflow as tf, impl
lite, x = tf.lite.Interpreter("new.tflite"), np.linspace(-1, 1, 36, dtype="f").reshape(1, 6, 6, 1)
(name,) = lite.get_signature_list()["serving_default"]["inputs"]
(theirs,) = lite.get_signature_runner()(**{name: x}).values()
print(abs(theirs - impl.onert.TrainSession("new.tflite").predict(x)).max())
"""
    assert float(python("-c", run, cwd=tmp_path).stdout) < 1e-6
