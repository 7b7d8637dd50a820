"""``samestep check --trace``, on logs as people save them."""

import io
import json
import random
import tracemalloc
import zipfile

import numpy as np
import pytest

from suites.check import reader, tables
from suites.core.spec import Spec
from suites.errors import UsageError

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


def test_nan_conforms_only_where_it_is_expected(checked):
    log = "step,index,grad,param\n0,0,,1\n0,1,,1\n1,0,{},-nan\n1,1,1,0.9\n"
    assert [checked(log.format(g))["verdict"] for g in ("NaN", "1")] == ["conforms", "differs"]


LINES = CLEAN.splitlines(keepends=True)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("".join(LINES[:9] + LINES[10:]), "line 10: the row of step 1, index 3"),
        ("".join(LINES[:-1]), "the row of step 12, index 4"),
        ("".join(LINES[:1] + LINES[6:]), "Step 0 holds the starting values"),
        (CLEAN + LINES[8], "line 67: step 1, index 2 is already on line 9"),
        (CLEAN + LINES[0], "line 67: the header is there again"),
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
    "two axes": (npy(np.zeros((2, 2))), "grad has the shape (2, 2), which does not fit param's"),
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
    assert "None of its weights is a finite number" in checked(log.format(start, start))
    assert f"was {start} already" in checked(log.format(start, 0.9))["notes"][-1]


GRID = np.reshape(rows(), (13, 5, 5))
GRADS, PARAMS, SUMS = GRID[..., 2], GRID[..., 3], GRID[..., 4]


def npz(**arrays):
    file = io.BytesIO()
    np.savez(file, **arrays)
    return file.getvalue()


def records(**arrays):
    """JSON Lines, with an object for each step."""
    return "".join(
        json.dumps({"step": step} | {name: x[step].tolist() for name, x in arrays.items()}) + "\n"
        for step in range(len(next(iter(arrays.values()))))
    )


def stamped(content, stamp):
    return "".join(stamp + line for line in content.splitlines(keepends=True))


@pytest.fixture
def read(tmp_path):
    def from_file(content, *columns, op=ADAGRAD[0], **given):
        path = tmp_path / "log"
        path.write_bytes(content if type(content) is bytes else content.encode())
        return reader.read(path, Spec.named(op), given, "float32", reader.parsed_columns(columns))

    return from_file


def assert_is_the_clean_log(log):
    np.testing.assert_array_equal(log.params, PARAMS)
    np.testing.assert_array_equal(log.grads, GRADS[1:])
    np.testing.assert_array_equal(log.indices, range(5))


LISTS = records(grad=GRADS, param=PARAMS)
STAMPS = [
    "12:00:01.123 -> ",
    "12:00:01.123 > ",
    "[12:00:01:123] ",
    "[2026-01-02 12:00:01.123] ",
    "2026-01-02T12:00:01.1234567Z ",
    "[    1.234567] ",
]
CAPTURED = {
    "arrays by step": npz(grad=GRADS.astype("f"), param=PARAMS.astype("f")),
    "arrays with no gradient for step 0": npz(grad=GRADS[1:], param=PARAMS, sum=SUMS[1:]),
    "arrays of matrices": npz(grad=GRADS[..., None], param=PARAMS[..., None]),
    "arrays with counters, backwards": npz(
        step=np.arange(13)[::-1],
        index=np.arange(5)[::-1],
        grad=GRADS[::-1, ::-1],
        param=PARAMS[::-1, ::-1],
    ),
    "lists": LISTS,
    "nested lists": records(grad=GRADS[..., None], param=PARAMS[..., None]),
    "lists with no gradient for step 0": LISTS.replace(f'"grad": {[0.0] * 5}, ', ""),
    "lists with an empty one for step 0": LISTS.replace(str([0.0] * 5), "[]"),
    "lists with timestamps": stamped(LISTS, STAMPS[0]),
    "weight for param": CLEAN.replace("param", "weight"),
    "a comment between rows": CLEAN.replace("\n3,0", "\n# epoch 2\n3,0"),
    "noise that starts with a zero byte": b"\0boot ok\r\n" + CLEAN.encode(),
    "noise that starts as a BOM does": b"\xff\xfe\0\0rst\r\n" + CLEAN.encode(),
    "noise on the header's line": b"\0\xf8" + CLEAN.encode(),
    "timestamps and spaces": stamped(text(rows(), between=" "), STAMPS[0]),
    **{f"the timestamp {stamp}": stamped("boot\n" + CLEAN, stamp) for stamp in STAMPS},
}


@pytest.mark.parametrize("how", CAPTURED)
def test_each_way_of_capturing_gives_the_same_log(read, how):
    log, notes = read(CAPTURED[how])
    assert_is_the_clean_log(log)
    assert notes == []


def test_a_column_of_times_is_no_timestamp(read):
    content = stamped(text(rows(), between=" "), "12:00:01 ").replace("12:00:01", "time", 1)
    log, notes = read(content)
    assert_is_the_clean_log(log)
    assert notes == ["These columns were not used: time."]


@pytest.mark.parametrize("closing", ["done", "done in 12 ms", "=== Done, 12 steps ===", "# 12"])
@pytest.mark.parametrize("content", [CLEAN, text(rows(), between=" "), LISTS], ids=range(3))
def test_a_closing_line_is_passed_over_with_a_note(read, content, closing):
    log, notes = read(content + closing)
    assert_is_the_clean_log(log)
    assert log.unfinished is None
    assert len(notes) == 1
    assert notes[0].startswith(f"Line {len(content.splitlines()) + 1}, '{closing[:4]}")


@pytest.mark.parametrize(
    "last",
    ["2", "2,0,0.", "2,0,0.5,0.8done", "x2,0,0.5,0.8", "x2,0,0.5", "\0002", '"done\n2,0,1,1'],
)
def test_a_damaged_last_row_is_no_closing_line(read, last):
    with pytest.raises(UsageError, match="line 4"):
        read(f"step,index,grad,param\n0,0,,1\n1,0,1,0.9\n{last}\ndone\n")


FAULTY = {
    "line 17: 'reset' is not a row, and rows follow": CLEAN.replace("\n3,0", "\nreset\n3,0"),
    "line 2: 'reset' is not a row, and rows follow": LISTS.replace("\n", "\nreset\n", 1),
    "line 13: Expecting": LISTS[:-9],
    "line 14: Extra data": LISTS + "0.25, 0.5]",
    "line 14: Expecting value": LISTS + 'ep": 13, "grad": [',
    "line 1: its lists differ in length: grad has 4, param has 5": LISTS.replace("0.0, ", "", 1),
    "line 2: grad is one value, beside lists of 5": records(grad=GRADS[:, 0], param=PARAMS),
    "line 1: lr is not one number": records(grad=GRADS, param=PARAMS, lr=PARAMS),
    "grad has the shape (5, 13)": npz(grad=GRADS.T, param=PARAMS),
    "step has the shape (13,)": npz(step=np.arange(13), grad=GRADS.T, param=PARAMS.T),
    "has two learning rate columns": "step,index,grad,param,lr,learning_rate\n0,0,,1,1,1\n",
    "give --column sum=sums": CLEAN.replace("sum", "sums"),
}


@pytest.mark.parametrize("message", FAULTY)
def test_a_faulty_capture_is_refused_with_its_cause(read, message):
    with pytest.raises(UsageError) as error:
        read(FAULTY[message])
    assert message in str(error.value)


OTHER_NAMES = {
    "text": "boot ok\n" + text(rows(), header="step,index,dL/dw,My W,acc"),
    "JSON Lines": records(**{"dL/dw": GRADS, "My W": PARAMS, "acc": SUMS}),
    "npz": npz(**{"dL/dw": GRADS, "My W": PARAMS, "acc": SUMS}),
}


@pytest.mark.parametrize("kind", OTHER_NAMES)
def test_columns_are_read_under_the_names_given(read, kind):
    log, notes = read(OTHER_NAMES[kind], "grad=dL/dw", "param=My W", "sum=acc")
    assert_is_the_clean_log(log)
    np.testing.assert_array_equal(log.slots["sum"], SUMS[1:])
    assert notes == []


@pytest.mark.parametrize("kind", OTHER_NAMES)
def test_a_missing_column_is_refused_with_those_that_were_found(read, kind):
    with pytest.raises(UsageError, match=r"dl/dw, my_w, acc\. .*--column param=NAME"):
        read(OTHER_NAMES[kind])


def test_a_name_that_is_given_wins_over_the_usual_one(read):
    log, notes = read(CLEAN.replace("param,sum", "w,param"), "param=w")
    assert_is_the_clean_log(log)
    assert notes == ["These columns were not used: param."]


@pytest.mark.parametrize(
    ("columns", "message"),
    [
        (["param"], "takes ROLE=NAME"),
        (["param="], "takes ROLE=NAME"),
        (["=w"], "takes ROLE=NAME"),
        (["param=a", "Param=b"], "the role param twice"),
        (["param=w", "grad=W"], "two roles: param and grad"),
        (["w=param"], "ROLE is one of step, index, grad, param, lr, sum"),
        (["lr=rate"], r"lacks the column 'rate' \(for lr\)"),
        (["grad=param"], "lacks the column param"),
    ],
)
def test_a_faulty_column_option_is_refused(read, columns, message):
    with pytest.raises(UsageError, match=message):
        read(CLEAN, *columns)


STEP_LR = dict(op="torch.optim.lr_scheduler.StepLR", lr=0.1, step_size=3)
RATES = [0.1, 0.1, 0.1, 0.01, 0.01]


@pytest.mark.parametrize(
    ("header", "row", "column", "found"),
    [
        ("epoch,learning_rate,loss", "{},{},1.0", "step=epoch", "epoch, learning_rate, loss"),
        ("Wall time,Step,Value", "1700000000.5,{},{}", "lr=Value", "wall_time, step, value"),
        ("", '{{"epoch": {}, "lr": [{}]}}', "step=epoch", "epoch, lr"),
    ],
)
def test_a_schedule_as_training_tools_log_it(read, header, row, column, found):
    content = "\n".join([header, *(row.format(*pair) for pair in enumerate(RATES))])
    assert read(content, column, **STEP_LR)[0].params[:, 0].tolist() == RATES
    with pytest.raises(UsageError, match=f"It has: {found}. .*--column"):
        read(content, **STEP_LR)


def logged_before_the_update(right):
    pairs = zip(right, right[5:], strict=False)
    return [[*row[:2], following[2], *row[3:]] for row, following in pairs]


@pytest.mark.parametrize("cell", [repr, "{:.6f}".format])
def test_weights_logged_before_the_update_are_refused_by_that_name(checked, cell):
    said = checked(text(logged_before_the_update(rows()), cell))
    assert "row convention" in said
    assert "the weight before the update" in said


def test_a_changing_rate_does_not_hide_the_row_convention(read):
    content = "step,index,grad,param,lr\n0,0,1,1,0.5\n1,0,2,0.5,0.125\n2,0,3,0.25,0.01\n"
    with pytest.raises(UsageError, match="row convention"):
        read(content, op="torch.optim.SGD")


def test_a_right_log_may_have_a_gradient_at_step_0(checked):
    right = rows()
    for row in right[:5]:
        row[2] = 0.7
    assert checked(text(right))["verdict"] == "conforms"
    assert "step 0" not in str(checked(text(right))["notes"])


def test_a_log_that_fits_both_row_conventions_is_read(read):
    content = "step,index,grad,param\n0,0,1,1\n1,0,1,0.9\n2,0,1,0.8\n"
    assert read(content, op="torch.optim.SGD", lr=0.1)[0].grads.shape == (2, 1)


def test_a_log_that_fits_neither_row_convention_differs(checked):
    spoiled = logged_before_the_update(rows())
    spoiled[-1][3] += 1e-3
    data = checked(text(spoiled))
    assert data["verdict"] == "differs"
    assert "The gradient of step 0 was not used" in str(data["notes"])


def test_gradients_applied_one_step_late_differ(checked):
    late = npz(grad=GRADS, param=np.concatenate([PARAMS[:1], PARAMS[:-1]]))
    assert checked(late)["verdict"] == "differs"


def test_nan_at_step_0_does_not_excuse_a_weight_of_nan(checked):
    assert checked("step,index,grad,param\n0,0,nan,1\n1,0,1,nan\n")["verdict"] == "differs"


def large_log(kind, steps, width):
    grads, params = np.random.RandomState(0).randn(2, steps, width)
    grads[0] = 0
    step, index = np.indices((steps, width)).reshape(2, -1)
    if kind == "lists":
        return records(grad=grads, param=params).encode()
    if kind == "arrays by step":
        return npz(grad=grads, param=params)
    if kind == "flat arrays":
        return npz(step=step, index=index, grad=grads.ravel(), param=params.ravel())
    columns = [x.ravel().tolist() for x in (step, index, grads, params)]
    return text(zip(*columns, strict=True), header="step,index,grad,param").encode()


@pytest.mark.parametrize("kind", ["text", "lists", "arrays by step", "flat arrays"])
def test_reading_takes_memory_in_proportion_to_the_log(read, kind):
    read(CLEAN)
    content = large_log(kind, steps=2, width=20_000)
    tracemalloc.start()
    try:
        log, _ = read(content)
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert log.params.shape == (2, 20_000)
    assert peak / log.params.size < 120
