"""``samestep check --trace``, on logs as people save them."""

import io
import json
import random
import zipfile

import numpy as np
import pytest

from suites.check import reader, tables
from suites.core.spec import Spec

ADAGRAD = ("torch.optim.Adagrad", "--set", "lr=0.1")


def rows(steps=12, size=5, eps=1e-10, scale=1.0):
    """Adagrad in float32, with its sum."""
    state = np.random.RandomState(0)
    w, total = state.randn(size).astype("f"), np.zeros(size, "f")
    found = [[0, i, 0.0, float(w[i]), 0.0] for i in range(size)]
    for step in range(1, steps + 1):
        g = (scale * state.randn(size)).astype("f")
        total += g * g
        w -= 0.1 * g / (np.sqrt(total) + eps)
        found += [[step, i, float(g[i]), float(w[i]), float(total[i])] for i in range(size)]
    return found


def text(rows, cell=repr, between=",", header="step,index,grad,param,sum"):
    lines = [between.join([*map(str, row[:2]), *map(cell, row[2:])]) for row in rows]
    return "\n".join([header.replace(",", between), *lines, ""])


CLEAN = text(rows())
NAMES = ["step", "index", "grad", "param", "sum"]
SAVED = {
    "semicolons and decimal commas": text(
        rows(), lambda x: repr(x).replace(".", ","), ";"
    ).encode(),
    "quoted decimal commas": text(rows(), lambda x: f'"{x}"'.replace(".", ",")).encode(),
    "tabs, UTF-16 and CRLF": text(rows(), between="\t").replace("\n", "\r\n").encode("utf-16"),
    "UTF-16 with no mark": CLEAN.encode("utf-16-le"),
    "UTF-16, big-endian, under a Russian banner": f"log журнал\n{CLEAN}".encode("utf-16-be"),
    "a serial line's noise above true minus signs": b"ok\xfe\x80\0\x81\n"
    + CLEAN.replace(",-", ",−").encode(),
    "spaces and hex floats": text(rows(), float.hex, "  ").encode(),
    "a BOM and a loose header": text(rows(), header=' Step , "INDEX",Grad ,param, Sum').encode(
        "utf-8-sig"
    ),
    "a banner and blank rows": f"Run 7; a log of step and grad\n\n{CLEAN}".replace(
        "\n3,0", "\n,,,,\n\n3,0"
    ).encode(),
    "NA for the gradient of step 0": CLEAN.replace(",0.0,", ",NA,").encode(),
    "a Markdown fence": f"```csv\n{CLEAN}```\n".encode(),
    "shuffled rows": text(random.Random(0).sample(rows(), 65)).encode(),
    "shuffled columns": "\n".join(
        ",".join(line.split(",")[::-1]) for line in CLEAN.split()
    ).encode(),
    "JSON Lines": "\n".join(
        json.dumps(dict(zip(NAMES, row, strict=True))) for row in rows()
    ).encode(),
}


@pytest.fixture
def checked(samestep, tmp_path):
    def check(content, *more):
        path = tmp_path / "log.csv"
        path.write_bytes(content if type(content) is bytes else content.encode())
        code, said = samestep("check", *ADAGRAD, "--trace", path, "--json", *more)
        return said if code == 2 else json.loads(said)

    return check


@pytest.mark.parametrize("how", [*SAVED, "npz"])
def test_each_way_of_saving_gives_the_same_log(tmp_path, how):
    path = tmp_path / "log.npz"
    if how == "npz":
        np.savez(path, **dict(zip(NAMES, np.transpose(rows()), strict=True)))
    else:
        path.write_bytes(SAVED[how])
    log, notes = reader.read(path, Spec.named(ADAGRAD[0]), {})
    columns = np.reshape(rows(), (13, 5, 5))
    np.testing.assert_array_equal(log.params, columns[..., 3])
    np.testing.assert_array_equal(
        [log.grads, log.slots["sum"]], columns[1:, :, 2::2].transpose(2, 0, 1)
    )
    assert notes == []


def test_a_log_says_what_it_could_not_tell_apart(checked):
    data = checked(CLEAN)
    assert data["verdict"] == "conforms"
    assert {"epsilon missing", "epsilon inside the root"} <= set(data["not_ruled_out"])
    assert "epsilon missing" not in checked(text(rows(scale=1e-9)))["not_ruled_out"]


def test_the_first_wrong_step_and_a_fitted_cause(checked):
    spoiled = rows()
    spoiled[7 * 5 + 3][3] += 1e-3
    data = checked(text(spoiled))
    assert data["first_step"] == 7
    assert data["index"] == 3
    assert data["cause"] is None
    assert checked(text(rows(eps=0.03)))["cause"] == "it behaves as if eps were 0.03"


@pytest.mark.parametrize(
    ("form", "note"), [("{:.6g}", "6 digits"), ("{:.6f}", "6 decimals"), ("{:.4g}", "4 digits")]
)
def test_few_digits_widen_the_tolerance_and_the_answer_says_so(checked, form, note):
    data = checked(text(rows(200, scale=1e-3), form.format))
    assert data["verdict"] == "conforms"
    assert note in data["notes"][0]
    assert checked(text(rows(200, eps=0.1), form.format))["verdict"] == "differs"


def test_nan_conforms_only_where_it_is_due(checked):
    log = "step,index,grad,param\n0,0,,1\n1,0,{},-nan\n"
    assert [checked(log.format(g))["verdict"] for g in ("NaN", "1")] == ["conforms", "differs"]


LINES = CLEAN.splitlines(keepends=True)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("".join(LINES[:9] + LINES[10:]), "line 10: the row of step 1, index 3"),
        ("".join(LINES[:-1]), "the row of step 12, index 4"),
        ("".join(LINES[:1] + LINES[6:]), "Step 0 holds the starting values"),
        (CLEAN + LINES[8], "line 67: step 1, index 2 is already on line 9"),
        (CLEAN + LINES[0], "line 67: step is 'step'"),
        (CLEAN.replace(".", ",", 1), "line 2: it has 6 cells"),
        ("step index grad param loss\n0 0 1 0.5\n", "line 2: it has 4 cells, and the header 5"),
        (CLEAN.replace(",", ";").replace(".", ",", 1), "is ambiguous"),
        (CLEAN.replace("\n1,0,", "\n1.000,0,"), "line 7: step is '1.000'"),
        (CLEAN.replace("sum", "grad"), "column grad twice"),
        (CLEAN.replace("sum", "sums"), "did you mean sum?"),
        ("step,index,grad,param\n0,0,,1\n1,0,,1", "line 3: grad is empty"),
        ("step,index,grad,param\n0,0,,1\n1,0,n/a,1", "line 3: grad is empty"),
        ('{"step": 0}\n{"step"', "line 2"),
        ('[\n {"step": 0}\n]', "is a JSON array"),
        ("", "no header"),
    ],
)
def test_a_faulty_log_is_refused_with_its_line(checked, content, message):
    assert message in checked(content)


def test_a_file_past_the_limit_is_refused_unread(checked, monkeypatch):
    monkeypatch.setattr(tables, "MOST_BYTES", 100)
    assert "is larger than" in checked(CLEAN)


def test_rows_past_the_limit_are_refused(checked, monkeypatch):
    monkeypatch.setattr(tables, "MOST_ROWS", 100)
    assert "more than 100 rows" in checked(text(rows(100)))


def npy(array):
    file = io.BytesIO()
    np.save(file, array)
    return file.getvalue()


def npy_header(length):
    file = io.BytesIO()
    header = dict(descr="<f8", fortran_order=False, shape=(length,))
    np.lib.format.write_array_header_1_0(file, header)
    return file.getvalue()


FAULTY_ARRAYS = {
    "two axes": (npy(np.zeros((2, 2))), "grad must be 1 to 100 numbers in one axis"),
    "too long": (npy(np.zeros(101)), "not float64[101]"),
    "too large to unpack": (npy(np.zeros(10_000)), "not 80,128 bytes"),
    "pickled": (npy(np.array([None, None])), "cannot be read: grad"),
    "cut short": (npy(np.zeros(2))[:-1], "cannot be read: grad"),
    "a header that claims a petabyte": (npy_header(2**47), "cannot be read: grad"),
    "no array": (b"1, 2", "grad must be"),
    "another length": (npy(np.zeros(3)), "differ in length"),
}


@pytest.mark.parametrize("fault", FAULTY_ARRAYS)
def test_a_faulty_array_is_named(checked, monkeypatch, fault):
    monkeypatch.setattr(tables, "MOST_ROWS", 100)
    grad, message = FAULTY_ARRAYS[fault]
    file = io.BytesIO()
    with zipfile.ZipFile(file, "w") as archive:
        archive.writestr("grad.npy", grad)
        for name in ("step", "index", "param"):
            archive.writestr(f"{name}.npy", npy(np.zeros(2)))
    assert message in checked(file.getvalue())


@pytest.mark.parametrize("banner", ["{firmware 1.2}", "PK-200 logger", '{"board": 7}'])
@pytest.mark.parametrize("content", [CLEAN, SAVED["JSON Lines"].decode()])
def test_a_banner_does_not_decide_the_format(tmp_path, banner, content):
    path = tmp_path / "log"
    path.write_text(f"{banner}\n{content}")
    assert reader.read(path, Spec.named(ADAGRAD[0]), {})[0].grads.shape == (12, 5)


def test_a_last_row_that_is_cut_short_is_pointed_out(checked):
    log = "step,index,grad,param\n0,0,,1.000000\n1,0,1.000000,0."
    assert "no line end" in checked(log)["notes"][-1]
    assert "no line end" not in str(checked(log + "\n")["notes"])


@pytest.mark.parametrize("start", ["nan", "inf"])
def test_a_weight_that_starts_as_no_number_must_stay_so(checked, start):
    log = "step,index,grad,param\n0,0,,{}\n1,0,1,{}\n"
    assert checked(log.format(start, start))["verdict"] == "conforms"
    assert f"was {start} already" in checked(log.format(start, 0.9))["notes"][-1]
