"""An export keeps all that the model held, or the model is refused by name."""

import sys
from io import BytesIO
from zipfile import ZIP_DEFLATED, ZipFile

import flatbuffers
import numpy as np
import pytest
from circle_schema.v0_10.circle.Buffer import BufferT
from circle_schema.v0_10.circle.Metadata import MetadataT
from circle_schema.v0_10.circle.Model import ModelT

from impl.onert import TrainInfo, TrainSession
from reference.drivers import circle
from suites.catalogue import models


def layers(count, shared=False):
    net = models.Network(np.random.RandomState(0), 2)
    for _ in range(count):
        net.dense(2)
        if shared:
            net.operators[-1]["inputs"][2] = "fully_connected_0/1"
    return circle.build([2], net.operators, net.constants)


def packed(file, builder=None):
    builder = builder or flatbuffers.Builder()
    builder.Finish(file.Pack(builder), b"CIR0")
    return bytes(builder.Output())


def add_buffer(file, content):
    file.buffers.append(BufferT())
    file.buffers[-1].data = np.frombuffer(content, np.uint8)
    return len(file.buffers) - 1


def zipped(content):
    whole = BytesIO(content)
    with ZipFile(whole, "a") as archive:
        archive.writestr("labels.txt", "cat\ndog\n")
        archive.writestr("vocabulary.txt", "word\n" * 100, ZIP_DEFLATED)
        archive.comment = b"kept"
    return whole.getvalue()


@pytest.fixture
def session(tmp_path):
    def load(content):
        path = tmp_path / "m.circle"
        path.write_bytes(content)
        return TrainSession(path, TrainInfo(0.1, num_of_trainable_ops=-1))

    return load


@pytest.fixture
def file():
    return ModelT.InitFromPackedBuf(layers(3, shared=True))


def test_the_work_is_linear_in_the_layers(session):
    def lines_run(count):
        content, lines = layers(count, shared=True), 0

        def trace(*_):
            nonlocal lines
            lines += 1
            return trace

        before = sys.gettrace()
        sys.settrace(trace)
        try:
            trainer = session(content)
            trainer.model_bytes(), trainer.checkpoint_bytes(), trainer.weights()
        finally:
            sys.settrace(before)
        return lines

    session(layers(1)).model_bytes()
    assert lines_run(300) < 11 * lines_run(30)


def test_zipped_files_are_kept_where_a_reader_looks_for_them(session):
    exported = session(zipped(layers(3, shared=True))).model_bytes()
    archive = ZipFile(BytesIO(exported))
    members = {x.filename: (x.compress_type, archive.read(x)) for x in archive.infolist()}
    assert members == {"labels.txt": (0, b"cat\ndog\n"), "vocabulary.txt": (8, b"word\n" * 100)}
    assert archive.comment == b"kept"
    # The zip's last record has the offset of its directory, from the start of the whole file.
    at = exported.rindex(b"PK\5\6") + 16
    assert exported[int.from_bytes(exported[at : at + 4], "little") :].startswith(b"PK\1\2")
    assert session(exported).model_bytes() == exported


def test_a_damaged_zip_is_refused_and_weights_that_look_like_one_are_not(session, file):
    with pytest.raises(ValueError, match=r"m\.circle has files zipped .* labels\.txt is damaged"):
        session(zipped(layers(1)).replace(b"cat", b"cow"))
    add_buffer(file, b"PK\5\6" + b"\1" * 40)
    assert len(session(packed(file)).weights()) == 6


def test_every_other_buffer_is_kept_and_aligned(session, file):
    weights = file.subgraphs[0].tensors[1].buffer
    file.metadataBuffer = [add_buffer(file, b"listed"), weights]
    unlisted = add_buffer(file, b"unlisted")
    trainer = session(packed(file))
    trainer.train_step(np.ones((1, 2)), [0])
    exported = trainer.model_bytes()
    after = ModelT.InitFromPackedBuf(exported)
    assert list(after.metadataBuffer) == file.metadataBuffer
    for i in (*file.metadataBuffer, unlisted):
        assert bytes(after.buffers[i].data) == bytes(file.buffers[i].data)
    assert exported.index(b"unlisted") % 16 == 0
    np.testing.assert_equal(session(exported).weights(), trainer.weights())


@pytest.mark.parametrize("name", [None, b"same", b"\xff"])
def test_names_are_kept_and_no_weight_hides_another(session, name):
    file = ModelT.InitFromPackedBuf(layers(3))
    for tensor in file.subgraphs[0].tensors:
        tensor.name = name
    trainer = session(packed(file))
    assert len(trainer.weights()) == 6
    after = ModelT.InitFromPackedBuf(trainer.model_bytes())
    assert {tensor.name for tensor in after.subgraphs[0].tensors} == {name}


def _compressed(file):
    file.subgraphs[0].tensors[1].compressionType = 1


def _outside(file):
    file.buffers[add_buffer(file, b"")].offset = 4096


def _planned(file):
    file.metadata = [MetadataT()]
    file.metadata[0].name = "OfflineMemoryAllocation"


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (_compressed, "tensor 'fully_connected_0/0' compressed"),
        (_outside, r"buffer \d+ outside its FlatBuffer"),
        (_planned, "the metadata OfflineMemoryAllocation"),
        (lambda file: file.subgraphs.extend(file.subgraphs), "2 subgraphs"),
    ],
)
def test_what_an_export_would_spoil_is_refused_by_name(session, file, change, message):
    change(file)
    with pytest.raises(ValueError, match=rf"m\.circle has {message}"):
        session(packed(file))


@pytest.mark.parametrize(
    ("fields", "position", "message"),
    [
        (8, 8, "field 8 in its Model table"),
        (11, 12, "field 12 in its Tensor table"),
        (14, 14, "field 14 in its Operator table"),
        (7, 5, "the data_format CHANNELS_FIRST"),
    ],
)
def test_a_field_that_the_schema_lacks_is_refused(session, file, fields, position, message):
    class Newer(flatbuffers.Builder):
        def StartObject(self, count):
            super().StartObject(20)
            if count == fields:
                self.PrependInt8Slot(position, 1, 0)

    with pytest.raises(ValueError, match=message):
        session(packed(file, Newer()))
