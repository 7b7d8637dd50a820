"""The report, driven in headless Chromium as a reader would."""

import os
import re

import pytest
from playwright.sync_api import sync_playwright

from reports import findings, results
from reports import page as rendering
from suites.job import Job
from suites.port import background, pairs

OPS = [
    "torch.optim.SGD",
    "keras.optimizers.SGD",
    "keras.optimizers.Adam",
    "*.CosineAnnealingLR",
    "tf.case",
]
PAIRS = [
    ("torch.optim.SGD", "keras.optimizers.SGD"),
    ("torch.optim.Adam", "keras.optimizers.Adam"),
    ("torch.optim.Adam", "paddle.optimizer.Adam"),
    ("keras.optimizers.Ftrl", "tf.train.FtrlOptimizer"),
    ("torch.optim.lr_scheduler.PolynomialLR", "keras.optimizers.schedules.PolynomialDecay"),
]
PAGES_OF_PAIRS = SGDS, ADAMS, PADDLES_ADAM, FTRLS, POLYNOMIALS = [*map("-vs-".join, PAIRS)]
QUESTIONS = [
    "Is this op the same in my two frameworks?",
    "Can I trust this fast path, or this library?",
    "How fast is it, and where does it lose?",
    "Why should I believe this?",
]
TEXT = '<img src=x onerror="document.title=1"></script>'
FLAGS = ["--disable-gpu", "--disable-quic", "--disable-background-networking", "--disable-sync"]


@pytest.fixture(scope="module")
def report(tmp_path_factory, root, needs):
    """Conformance, some pairs and the audit of torch as they are now, with the sample's timings."""
    needs("torch")
    folder = tmp_path_factory.mktemp("report")
    chosen = [(a.op.id, b.op.id) for a, b in pairs.pairs() if (a.op.id, b.op.id) in PAIRS]
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(background, "pairs_with", lambda ops: chosen)
        new = Job(OPS, source="recorded").run(["conformance"], folder).new
    audit = Job(["torch.optim.SGD", "*.SequentialLR"]).run(["audit"], folder / "audit").new
    old = results.read(root / "suites/tests/formats/1/run")
    whole = results.Results(
        old.runs | new.runs | audit.runs, old.frames | new.frames | audit.frames
    )
    whole["conformance"].loc[0, "detail"] = TEXT
    # optax's times are shortened, so that the page has losses to list.
    timings = whole["benchmarks"]
    timings.loc[timings["contender"] == "optax", ["median_us", "low_us", "high_us"]] /= 10
    return whole.save(folder, rendering.render(whole)).as_uri()


@pytest.fixture(scope="module")
def browser(program):
    with sync_playwright() as playwright:
        is_root = hasattr(os, "geteuid") and os.geteuid() == 0
        yield playwright.chromium.launch(
            executable_path=program("chromium"), args=FLAGS, chromium_sandbox=not is_root
        )


@pytest.fixture
def opened(browser, report):
    faults = []

    def open_page(width=1366, height=768, at="", **options):
        page = browser.new_page(viewport=dict(width=width, height=height), offline=True, **options)
        page.on("pageerror", faults.append)
        page.on(
            "request",
            lambda request: request.url.startswith(("file:", "data:")) or faults.append(request),
        )
        page.goto(report + at)
        return page

    yield open_page
    assert faults == []


def shown(page, selector):
    return [
        " ".join(text.split()) for text in page.locator(f"{selector}:visible").all_inner_texts()
    ]


def test_the_first_screen_says_what_against_what_with_what_result_and_how_fast(opened):
    page = opened()
    assert shown(page, "h1") == ["✓ All 5 ops conform"]
    cards = page.locator(".cards")
    assert cards.bounding_box()["y"] + cards.bounding_box()["height"] < 768
    for text in ("0 ✗ mismatch", "PyTorch 2.16.0", "recorded", "× at 1e3 elements", "defect"):
        assert text in " ".join(cards.inner_text().split())


def test_the_matrix_can_be_filtered_and_sorted(opened):
    page = opened()
    assert shown(page, ".matrix tbody th")[0].startswith("SGD")
    page.get_by_label("Sort by").select_option("name")
    assert [text.split()[0] for text in shown(page, ".matrix tbody th")] == [
        "Adam",
        "Cosine",
        "First",
        "SGD",
    ]
    page.get_by_label("Find").fill("sgd KERAS")
    assert page.locator(".chip:visible").get_attribute("title") == "keras.optimizers.SGD"
    page.get_by_label("Find").fill("")
    page.locator("[name=kind]").select_option("scheduler")
    assert shown(page, ".chip") == ["≈ CosineAnnealingLR"]
    assert shown(page, "output") == ["1 op"]
    page.locator("[name=verdict]").select_option("mismatch")
    assert shown(page, "output") == ["0 ops"]


def test_a_rows_figures_are_those_of_the_ops_that_it_shows(opened):
    page = opened()
    figures = {}
    for words in ("sgd keras", "sgd torch", "sgd"):
        page.get_by_label("Find").fill(words)
        figures[words] = shown(page, ".matrix td.n")[:2]
    errors = [float(error) for error, *_ in figures.values()]
    assert errors[0] != errors[1]
    assert errors[2] == max(errors[:2])
    # Only torch's was timed.
    assert ["×" in "".join(row) for row in figures.values()] == [False, True, True]


def test_back_returns_the_focus_to_the_op(opened):
    page = opened()
    page.locator('.chip[title="tf.case"]').press("Enter")
    page.go_back()
    page.wait_for_function("document.activeElement.title === 'tf.case'", timeout=10_000)


@pytest.mark.parametrize("scripts", [True, False])
def test_each_page_is_one_click_away(opened, scripts):
    page = opened(java_script_enabled=scripts)
    page.locator('.chip[title="torch.optim.SGD"]').click()
    assert shown(page, "h1") == ["✓* torch.optim.SGD"]
    text = page.locator(".page:visible").inner_text()
    for part in ("w ← w − lr", "dampening=0", "--only torch.optim.SGD --out", "PyTorch fused"):
        assert part in text
    page.go_back()
    page.locator(".chip", has_text="Cosine").click()
    assert "The learning rate in its main case" in shown(page, "h2")
    for name, question in zip(
        ("Differences", "Findings", "Speed", "Method"), QUESTIONS, strict=True
    ):
        page.locator("nav").get_by_text(name).click()
        assert shown(page, "h1") == [question]


def test_every_page_fits_a_phone_and_every_link_and_picture_works(opened):
    page = opened(390, 844)
    page.evaluate("document.querySelectorAll('details').forEach((x) => (x.open = true))")
    for target in page.evaluate("[...new Set([...document.links].map((a) => a.hash.slice(1)))]"):
        page.evaluate("(id) => (location.hash = id)", target)
        assert page.locator(f'[id="{target}"]').is_visible(), target
        assert page.evaluate("document.documentElement.scrollWidth") <= 390, target
    page.evaluate(
        "Promise.all([...document.images].map((x) => ((x.loading = 'eager'), x.decode())))"
    )
    assert TEXT in page.locator("main").text_content()
    assert page.title() != "1"


def text_of(page):
    return " ".join(page.locator(".page:visible").inner_text().split())


def go(page, address):
    page.evaluate(
        """(id) => new Promise((done) => {
            addEventListener("hashchange", done, { once: true });
            location.hash = id;
        })""",
        address,
    )


def test_a_pairs_fix_is_two_clicks_away_and_ready_to_copy(opened, samestep):
    page = opened(permissions=["clipboard-read", "clipboard-write"])
    page.get_by_role("link", name=QUESTIONS[0]).click()
    page.get_by_role("link", name="PyTorch's Adam and Keras's Adam").click()
    assert shown(page, "h1") == ["PyTorch's Adam and Keras's Adam: they diverge at step 1"]
    assert shown(page, "h2")[:2] == ["Why", "From which step"]
    command = page.locator("pre:visible", has_text="samestep port keras.optimizers.Adam")
    command.locator("xpath=following-sibling::button[1]").click()
    copied = page.evaluate("navigator.clipboard.readText()")
    assert samestep(*command.inner_text().split()[1:]) == (0, copied)
    assert "def make_optimizer(params)" in copied


def test_a_column_says_whose_values_it_holds(opened):
    page = opened(at=f"#{PADDLES_ADAM}")
    columns = ["impl.torch.optim.Adam", "impl.paddle.optimizer.Adam"]
    assert shown(page, ".compare th.n") == columns
    assert shown(page, "h1")[0].endswith("the same steps, but for a known fault")
    assert "Given a sparse gradient, Paddle's Adam corrects the bias" in text_of(page)


def test_each_difference_has_a_reason_and_a_fix_and_its_table_agrees(opened):
    page = opened()
    for address in (SGDS, ADAMS, FTRLS, POLYNOMIALS):
        go(page, address)
        if "the same steps" in shown(page, "h1")[0]:
            assert shown(page, "td.unclear") == []
            continue
        assert {"Why", "How to remove the difference"} <= set(shown(page, "h2"))
        for row in page.locator("tr:has(td.unclear):visible").all():
            _, a, b = row.locator("td").all_inner_texts()
            assert a != b.removeprefix("≠ ")
    step = re.search(r"at step (\d+)", shown(page, "h1")[0])[1]
    assert shown(page, "tr:has(td.unclear) td:first-child")[0] == f"step {step}"


def test_the_findings_tell_four_answers_apart_by_mode_and_dtype(opened):
    page = opened()
    page.get_by_role("link", name=QUESTIONS[1]).click()
    assert "for the CPU only" in text_of(page)
    assert shown(page, "h2")[:2] == ["Defects", "Documented traps"]
    answers = page.locator(".chip:visible").evaluate_all("(x) => x.map((y) => y.dataset.answer)")
    assert {"fine", "defect", "documented trap", "refused"} <= set(answers)
    assert "Not tried. samestep survey adds" in text_of(page)

    page.locator("[name=mode]").select_option("foreach")
    page.locator("[name=dtype]").select_option("bfloat16")
    assert shown(page, ".path") == ["foreach, bfloat16 ✓ SGD"]
    page.locator("[name=mode]").select_option("fused")
    page.locator("[name=dtype]").select_option("full precision")
    page.locator(".finding:visible a").click()
    assert re.match(r"PyTorch 2\S+, fused, a transposed gradient: strides", shown(page, "h1")[0])
    assert "fused" in shown(page, "pre")[0]


def test_a_documented_trap_quotes_the_framework(opened, python):
    page = opened(at="#findings")
    page.get_by_role("link", name="loaded before the scheduler is built").click()
    assert "Documented trap. The docstring of torch.optim.Optimizer" in text_of(page)
    cautions = findings.DOCUMENTED.values()
    code = "import torch\n" + "".join(f"print({x.source}.__doc__, '====')\n" for x in cautions)
    for caution, docstring in zip(cautions, python("-c", code).stdout.split("===="), strict=False):
        assert caution.quote in " ".join(docstring.split())


def test_find_takes_the_words_that_people_use(opened):
    page = opened()
    for words, ops in {
        "Keras's Adam": ["keras.optimizers.Adam"],
        "tf.keras.optimizers.Adam": ["keras.optimizers.Adam"],
        "control flow": ["tf.case"],
        "fused": ["torch.optim.SGD"],
        "scheduler": ["torch.optim.lr_scheduler.CosineAnnealingLR"],
    }.items():
        page.get_by_label("Find").fill(words)
        assert page.locator(".chip:visible").evaluate_all("(x) => x.map((y) => y.title)") == ops


def test_an_ops_page_leads_to_each_answer_and_gives_its_units(opened):
    page = opened(at="#torch.optim.SGD")
    links = page.locator(".page:visible a").evaluate_all("(x) => x.map((y) => y.hash.slice(1))")
    assert {SGDS, "method", "errors", "speed"} <= set(links)
    assert any(link.startswith("finding-torch") for link in links)
    assert "where ε is the dtype's rounding error, and the tolerance is 512 ε" in text_of(page)
    assert re.search(r"× \(\S+\) as fast [\d.]+ µs, against [\d.]+ µs", text_of(page))


def test_the_losses_are_listed(opened):
    page = opened()
    page.get_by_role("link", name="slower in 2").click()
    assert len(shown(page, ".losses tbody tr")) == 2
    assert all("optax" in row for row in shown(page, ".losses tbody tr"))


def test_the_focus_stays_in_sight(opened):
    in_sight = """() => {
        const link = document.activeElement, box = link.getClientRects()[0];
        const onTop = document.elementFromPoint(box.x + 4, box.y + 2);
        return link.matches(".chip") && link.contains(onTop);
    }"""
    page = opened(height=260)
    page.locator('.chip[title="tf.case"]').focus()
    for _ in OPS[1:]:
        page.keyboard.press("Shift+Tab")
        assert page.evaluate(in_sight)
    page.locator('.chip[title="tf.case"]').press("Enter")
    page.get_by_role("link", name="← Every op").press("Enter")
    page.wait_for_function("document.activeElement.title === 'tf.case'", timeout=10_000)
    assert page.evaluate(in_sight)


def test_on_a_phone_nothing_is_cut_off_without_a_cue_and_no_formula_wraps(opened):
    page = opened(390, 844)
    for address in (*PAGES_OF_PAIRS, "keras.optimizers.Adam", "speed"):
        go(page, address)
        for table in page.locator(".compare:visible").all():
            assert table.evaluate("(x) => x.scrollWidth <= x.clientWidth")
        for box in page.locator(":is(.scroll, pre):visible").all():
            assert box.evaluate("(x) => x.scrollWidth <= x.clientWidth || x.matches('.wide')")
    assert page.locator(".wide:visible").count()
    go(page, "keras.optimizers.Adam")
    formula = page.locator(".equation:visible").first
    assert formula.evaluate("(x) => getComputedStyle(x).whiteSpace") == "pre"


def test_addresses_behave_as_people_expect(opened):
    page = opened()
    page.get_by_label("Find").fill("adam")
    page.reload()
    assert page.get_by_label("Find").input_value() == "adam"
    assert shown(page, "output") == ["1 op"]

    titles = {page.title()}
    for address in (ADAMS, "findings", "tf.case", "torch.optim.SDG"):
        go(page, address)
        titles.add(page.title())
    assert len(titles) == 5
    assert shown(page, "h1") == ["This report has no page torch.optim.SDG"]
    assert shown(page, "#missing li")[0] == "torch.optim.SGD"


def test_a_run_with_no_peer_claims_nothing_about_speed(root):
    sample = results.read(root / "suites/tests/formats/1/run")
    sample.frames["benchmarks"] = sample["benchmarks"].query("contender in ('impl', 'limit')")
    html = rendering.render(sample).html
    assert html.count("This run timed no peer, so it cannot say.") == 2
    assert "no peer is faster" not in html
