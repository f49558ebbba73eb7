"""A bare `mlflow ui` in the workspace, in a real browser."""

import shutil

import pytest

from reports.mlflow.helpers import HOSTILE, log_study, make_study, mlflow_command

playwright = pytest.importorskip("playwright.sync_api")
CHROMIUM = shutil.which("chromium") or shutil.which("chromium-browser")
pytestmark = pytest.mark.skipif(not CHROMIUM, reason="needs Chromium")


@pytest.fixture(scope="module")
def address(tmp_path_factory):
    workspace = tmp_path_factory.mktemp("workspace")
    assert log_study(workspace, make_study(workspace)) == []
    with mlflow_command("ui", workspace) as address:
        yield address


@pytest.fixture
def page(address, tmp_path):
    with playwright.sync_playwright() as driver:
        only_loopback = "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"
        browser = driver.chromium.launch(executable_path=CHROMIUM, args=[only_loopback])
        page = browser.new_page(base_url=address, viewport={"width": 1900, "height": 1000})
        page.set_default_timeout(90_000)
        # MLflow's assistant looks for models on the machine.
        page.route("**/assistant/**", lambda route: route.abort())
        yield page
        page.screenshot(path=tmp_path / "last.png")
        assert page.evaluate("window.hacked") is None
        browser.close()


def see(page, text, nth=0):
    page.get_by_text(text).locator("visible=true").nth(nth).wait_for()


def test_runs_show_their_verdicts_and_can_be_selected_and_compared(page):
    page.goto("/#/experiments/1")
    page.get_by_text("Model training").click()
    page.get_by_role("button", name="Views").click()
    page.get_by_text("Verdicts").click()
    page.get_by_role("gridcell", name="better", exact=True).wait_for()
    page.locator(".ag-header-select-all:visible input").click()
    page.get_by_role("button", name="Compare", exact=True).click()
    see(page, "Comparing 2 Runs")
    see(page, "plain · tiny · sums")
    see(page, "few-shot · tiny · sums")
    # The plot's axis of scores ends at plain's.
    see(page, "0.25000")


def test_the_replies_of_runs_stand_side_by_side(page):
    page.goto("/#/experiments/1/runs?compareRunsMode=ARTIFACT")
    see(page, "What is 0 + 1?")
    see(page, HOSTILE, nth=3)


def test_a_trace_opens_on_its_grade_and_its_call(page):
    page.goto("/#/experiments/1/traces")
    page.get_by_role("button", name="Got it").click()
    page.get_by_text("What is 4 + 1?").first.click()
    trace = page.get_by_role("dialog")
    see(trace, HOSTILE)
    see(trace, "right")
    trace.get_by_text("tiny", exact=True).first.click()
    see(trace, "tiny-v1")
