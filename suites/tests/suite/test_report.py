"""The report, driven in headless Chromium as a reader would."""

import os

import pytest
from playwright.sync_api import sync_playwright

from reports import page as rendering
from reports import results
from suites.job import Job

OPS = ["torch.optim.SGD", "keras.optimizers.SGD", "*.CosineAnnealingLR", "tf.case"]
TEXT = '<img src=x onerror="document.title=1"></script>'
FLAGS = ["--disable-gpu", "--disable-quic", "--disable-background-networking", "--disable-sync"]


@pytest.fixture(scope="module")
def report(tmp_path_factory, root):
    """Conformance as it is now, with the sample's findings and timings."""
    folder = tmp_path_factory.mktemp("report")
    new = Job(OPS, source="recorded").run(["conformance"], folder).new
    old = results.read(root / "suites/tests/formats/1/run")
    whole = results.Results(old.runs | new.runs, old.frames | new.frames)
    whole["conformance"].loc[0, "detail"] = TEXT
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

    def open_page(width=1366, height=768, **options):
        page = browser.new_page(viewport=dict(width=width, height=height), offline=True, **options)
        page.on("pageerror", faults.append)
        page.on(
            "request",
            lambda request: request.url.startswith(("file:", "data:")) or faults.append(request),
        )
        page.goto(report)
        return page

    yield open_page
    assert faults == []


def shown(page, selector):
    return [
        " ".join(text.split()) for text in page.locator(f"{selector}:visible").all_inner_texts()
    ]


def test_the_first_screen_says_what_against_what_with_what_result_and_how_fast(opened):
    page = opened()
    assert shown(page, "h1") == ["✓ All 4 ops conform"]
    cards = page.locator(".cards")
    assert cards.bounding_box()["y"] + cards.bounding_box()["height"] < 768
    for text in ("0 ✗ mismatch", "PyTorch 2.16.0", "recorded", "× at 1e3 elements", "findings"):
        assert text in " ".join(cards.inner_text().split())


def test_the_matrix_can_be_filtered_and_sorted(opened):
    page = opened()
    assert shown(page, "tbody th")[0].startswith("SGD")
    page.get_by_label("Sort by").select_option("name")
    assert [text.split()[0] for text in shown(page, "tbody th")] == ["Cosine", "First", "SGD"]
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
    for part in (
        "w ← w − lr·b",
        "dampening=0",
        "--only torch.optim.SGD --out again",
        "Error per step",
        "PyTorch fused",
    ):
        assert part in text
    page.go_back()
    page.locator(".chip", has_text="Cosine").click()
    assert "Its main case, over the reference" in shown(page, "h2")
    for name in ("Findings", "Differences", "Speed", "Method"):
        page.locator("nav").get_by_text(name).click()
        assert shown(page, "h1") == [name]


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
    assert page.title() == "samestep: All 4 ops conform"
