"""report.html in a real browser, with no network."""

import shutil

import pytest
from playwright.sync_api import expect, sync_playwright

import studies
from promptablate.analysis.analyse import analyse
from promptablate.reports.write import write_report
from studies import HOSTILE

PHONE, DESKTOP = 360, 1280
CHROMIUM = shutil.which("chromium")
pytestmark = pytest.mark.skipif(not CHROMIUM, reason="needs chromium on PATH")


@pytest.fixture(scope="module")
def browser():
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=CHROMIUM)


@pytest.fixture
def visit(browser, tmp_path):
    """Opens the page alone in a folder, and fails on any error, dialog or request."""
    faults, contexts = [], []

    def open_page(study, width, lang="en", scripts=True):
        write_report(study, analyse(study.trials, study.design), tmp_path / "report", lang)
        address = (tmp_path / "report" / "report.html").rename(tmp_path / "alone.html").as_uri()
        size = {"width": width, "height": 800}
        contexts.append(
            browser.new_context(offline=True, viewport=size, java_script_enabled=scripts)
        )
        page = contexts[-1].new_page()
        for event in ("console", "pageerror", "dialog"):
            page.on(event, lambda fault: faults.append(fault))
        page.on("request", lambda request: request.url == address or faults.append(request.url))
        page.goto(address)
        return page

    yield open_page
    for context in contexts:
        context.close()
    assert not faults


@pytest.mark.parametrize(("width", "lang"), [(PHONE, "en"), (PHONE, "ko"), (DESKTOP, "ko")])
def test_the_page_fits_the_screen_and_shows_its_figures(visit, width, lang):
    page = visit(studies.grid(n=8, tasks=1), width, lang)
    assert page.evaluate("document.documentElement.scrollWidth") <= width
    assert page.evaluate("[...document.images].map(image => image.naturalWidth > 0)") == [True] * 5
    expect(page.locator("html")).to_have_attribute("lang", lang)
    expect(page.locator("#summary")).to_be_in_viewport()
    verdict = page.locator("#table-pooled td.verdict").first.bounding_box()
    assert verdict["x"] + verdict["width"] <= width


@pytest.mark.parametrize("width", [PHONE, DESKTOP])
def test_filters_narrow_the_questions_that_flipped(visit, width):
    page = visit(studies.demo(), width)
    shown = page.locator(".flip:visible")
    expect(shown).to_have_count(10)
    page.get_by_role("button", name="Show more").click()
    expect(shown).to_have_count(14)
    page.get_by_label("Change").select_option("loss")
    expect(shown).to_have_count(1)
    expect(shown.locator("h4")).to_have_text(["plain: right", "step-by-step: wrong"])
    expect(shown.locator("pre")).to_contain_text(["gives 18", "gives 19"])
    left, right = (side.bounding_box() for side in shown.locator("section").all())
    assert (left["y"] == right["y"]) == (width == DESKTOP)

    page.get_by_label("Change").select_option("")
    page.get_by_label("Search").fill("what is 10 +")
    expect(page.locator("output")).to_have_text("2 of 14 match")
    page.get_by_label("Strategy").first.select_option("xml")
    expect(shown).to_have_count(1)


def test_without_scripts_every_flip_is_there(visit):
    expect(visit(studies.demo(), DESKTOP, scripts=False).locator(".flip:visible")).to_have_count(14)


def test_markup_in_names_and_replies_stays_text(visit):
    page = visit(studies.hostile(), PHONE)
    assert page.title() == HOSTILE
    expect(page.locator("script")).to_have_count(1)
    expect(page.locator(".flip pre").first).to_have_text(HOSTILE)
    page.locator("select[name=model]").select_option(HOSTILE)
    expect(page.locator("output")).to_have_text("20 of 40 match")
    assert page.evaluate("document.documentElement.scrollWidth") <= PHONE
