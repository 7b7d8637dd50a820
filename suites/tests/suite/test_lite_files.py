"""Models that TensorFlow's own converter and schema wrote, held to that schema and to onert."""

from zipfile import ZipFile

import numpy as np
import pytest

from impl.onert import TrainInfo, TrainSession

CONVERT = """
import pathlib, keras, numpy as np, tensorflow as tf
from keras import layers
from tensorflow.lite.python import schema_py_generated as schema
from tensorflow.lite.tools.flatbuffer_utils import read_model, write_model

def convert(name, shape, *stack, batch=None):
    keras.utils.set_random_seed(0)
    last = layers.Dense(3, "softmax", bias_initializer="random_normal")
    model = keras.Sequential([keras.Input(shape, batch_size=batch), *stack, last])
    pathlib.Path(name).write_bytes(tf.lite.TFLiteConverter.from_keras_model(model).convert())

convert("plain.tflite", (4,))
convert("four.tflite", (4,), batch=4)
for padding in ("same", "valid"):
    stack = layers.Conv2D(3, 3, padding=padding), layers.GlobalAveragePooling2D()
    convert(f"{padding}.tflite", (None, None, 2), *stack)

class Two(tf.Module):
    def __init__(self):
        self.w = tf.Variable(np.arange(12, dtype="f").reshape(4, 3))
    @tf.function(input_signature=[tf.TensorSpec([1, 4])])
    def classes(self, x):
        return tf.nn.softmax(x @ self.w)
    @tf.function(input_signature=[tf.TensorSpec([1, 4])])
    def logits(self, x):
        return x @ self.w

two = Two()
tf.saved_model.save(two, "saved", signatures=dict(classes=two.classes, logits=two.logits))
for name, keys in (("two.tflite", None), ("one.tflite", ["logits"])):
    converter = tf.lite.TFLiteConverter.from_saved_model("saved", signature_keys=keys)
    pathlib.Path(name).write_bytes(converter.convert())

model = read_model("plain.tflite")
model.buffers.append(schema.BufferT())
model.buffers[-1].data = np.arange(5, dtype="u1")
model.metadataBuffer = [len(model.buffers) - 1]
model.subgraphs[0].debugMetadataIndex = 0
model.subgraphs[0].operators[0].debugMetadataIndex = 1
write_model(model, "rich.tflite")

model = read_model("plain.tflite")
model.externalBuffers = [schema.ExternalBufferT()]
model.externalBuffers[0].id = 256
write_model(model, "listed.tflite")
kernel = model.subgraphs[0].tensors[model.subgraphs[0].operators[0].inputs[1]]
kernel.name, kernel.buffer, kernel.externalBuffer = "kernel", 0, 256
write_model(model, "external.tflite")
"""

#: Prints where two models differ, as TensorFlow Lite's schema reads them, and runs the second.
COMPARE = """
import pathlib, sys, numpy as np, tensorflow as tf
from tensorflow.lite.python.schema_py_generated import ModelT

def compare(a, b, where):
    if hasattr(a, "Pack") and type(a) is type(b):
        for name in vars(a):
            compare(getattr(a, name), getattr(b, name), f"{where}.{name}")
    elif isinstance(a, list) and isinstance(b, list) and len(a) == len(b):
        for x, y in zip(a, b):
            compare(x, y, where)
    elif not np.array_equal(a, b):
        print(where)

compare(*(ModelT.InitFromPackedBuf(pathlib.Path(x).read_bytes()) for x in sys.argv[1:]), "model")
lite = tf.lite.Interpreter(sys.argv[2])
(name,) = lite.get_signature_list()["serving_default"]["inputs"]
(output,) = lite.get_signature_runner()(**{name: np.ones((1, 4), "f")}).values()
print(*output[0])
"""

ONERT = """
import sys
from onert.native.libnnfw_api_pybind.exception import OnertError
from reference.frameworks.onert import Session
from suites.catalogue.onert_cases import INFO

for path in sys.argv[1:]:
    try:
        Session(path, INFO)
        print("trains")
    except OnertError:
        print("refuses")
"""


@pytest.fixture(scope="module")
def folder(needs, python, tmp_path_factory):
    needs("keras")
    path = tmp_path_factory.mktemp("models")
    python("-c", CONVERT, cwd=path)
    return path


def session(path):
    return TrainSession(path, TrainInfo(0.1, num_of_trainable_ops=-1))


def test_only_the_trained_weights_change(folder, python):
    with ZipFile(folder / "rich.tflite", "a") as archive:
        archive.writestr("labels.txt", "a\nb\nc\n")
    trainer = session(folder / "rich.tflite")
    trainer.train_step(np.ones((1, 4)), [0])
    trainer.export(folder / "new.tflite")
    said = python("-c", COMPARE, "rich.tflite", "new.tflite", cwd=folder).stdout
    *changes, output = said.splitlines()
    assert changes == ["model.buffers.data"] * 2
    expected = np.array(output.split(), float)
    np.testing.assert_allclose(trainer.predict(np.ones((1, 4)))[0], expected, rtol=1e-5)
    with ZipFile(folder / "new.tflite") as archive:
        assert archive.read("labels.txt") == b"a\nb\nc\n"


@pytest.mark.parametrize(
    ("name", "message"),
    [
        ("two", "2 subgraphs, for the signatures 'classes', 'logits'"),
        ("external", "tensor 'kernel' in an external_buffer"),
        ("listed", "lists external_buffers"),
        ("valid", r"axes \[1, 2\] are dynamic"),
    ],
)
def test_a_model_is_refused_by_name(folder, name, message):
    with pytest.raises(ValueError, match=rf"{name}\.tflite.*{message}"):
        session(folder / f"{name}.tflite")


def test_one_signature_alone_trains(folder):
    assert session(folder / "one.tflite").train_step(np.ones((1, 4)), [0]) > 0


def test_samples_that_do_not_fit_are_told_of_the_dynamic_axes(folder):
    with pytest.raises(ValueError, match=r"\(1, 8, 8, 2\).* axes \[1, 2\] are dynamic"):
        session(folder / "same.tflite").train_step(np.ones((1, 8, 8, 2)), [0])


def test_it_warns_of_the_inputs_that_onert_refuses(folder, needs, python):
    needs("onert")
    names = [f"{name}.tflite" for name in ("plain", "four", "same", "two")]
    verdicts = python("-c", ONERT, *names, cwd=folder).stdout.split()
    assert verdicts == ["trains", "refuses", "refuses", "refuses"]
    session(folder / "plain.tflite").train_step(np.ones((1, 4)), [0])
    with pytest.warns(UserWarning, match=r"onert cannot train .* \(4, 4\), .* first axis of 1"):
        session(folder / "four.tflite").train_step(np.ones((1, 4)), [0])
    with pytest.warns(UserWarning, match=r"onert cannot train .* axes \[1, 2\] are dynamic"):
        session(folder / "same.tflite").train_step(np.ones((1, 1, 1, 2)), [0])
