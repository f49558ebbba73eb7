"""Turns, images and tool calls in the report and in MLflow, after a whole run."""

import io
import json
import shutil

import pytest
from mlflow import MlflowClient
from PIL import Image
from playwright.sync_api import expect, sync_playwright

from lab import Lab, model_at
from loopback import Loopback, Say
from samples import TOOL, TURNS, data_url

CHROMIUM = shutil.which("chromium")
HOSTILE = "<img src=x onerror=alert(1)>"
ADDRESS = "http://127.0.0.1:9/private.png?signature=abc"


@pytest.fixture(scope="module")
def lab(tmp_path_factory):
    def answer(call):
        return (
            Say("Looking.", calls=[("get_order", {"id": 7})])
            if "tool_choice" in call.body
            else "No."
        )

    lab = Lab(tmp_path_factory.mktemp("shown"))
    turns = [TURNS[0], {"role": "assistant", "content": HOSTILE}]
    row = {
        "messages": turns,
        "tools": [TOOL],
        "answer": {"name": "get_order", "arguments": {"id": 7}},
    }
    images = [data_url(), data_url(), ADDRESS]
    rows = [row | {"question": f"Parcel {n}?", "images": image} for n, image in enumerate(images)]
    lab.write("t.json", json.dumps(rows))
    with Loopback(answer) as server:
        strategies = ["plain", {"name": "forced", "tool_choice": "required", "temperature": 0}]
        file = lab.file(model_at(server), tasks=["t.json"], strategies=strategies, traces=True)
        done = lab.command("run", file)
    assert done.returncode == 0 and "Warning" not in done.stderr, done.stderr
    return lab


@pytest.mark.skipif(not CHROMIUM, reason="needs chromium on PATH")
@pytest.mark.parametrize(
    ("lang", "speakers"), [("en", ["User", "Assistant"]), ("ko", ["사용자", "어시스턴트"])]
)
def test_the_page_shows_them_and_loads_nothing(lab, lang, speakers):
    assert lab.command("report", "study", "--lang", lang).returncode == 0
    file, faults = lab.folder / "analysis/study/report.html", []
    assert file.read_text("utf-8").count("data:image/webp") == 1
    with sync_playwright() as playwright:
        page = playwright.chromium.launch(executable_path=CHROMIUM).new_page(
            viewport={"width": 360, "height": 800}
        )
        page.on("console", lambda fault: faults.append(fault))
        page.on("request", lambda sent: sent.url == file.as_uri() or faults.append(sent.url))
        page.goto(file.as_uri())
        card = page.locator(".card").first
        expect(card.locator(".turn .aside")).to_have_text(speakers)
        expect(card.locator(".turn .question").last).to_have_text(HOSTILE)
        expect(card.locator(".call code")).to_have_text('get_order({"id": 7})')
        expect(page.locator(".card").last).to_contain_text("private.png)")
        shot = Image.open(io.BytesIO(card.locator(".picture").screenshot())).convert("RGB")
    assert shot.getpixel((30, 20)) == pytest.approx((255, 0, 0), abs=8)
    assert faults == []


def test_hiding_questions_hides_them_too(lab):
    assert lab.command("report", "study", "--hide-questions").returncode == 0
    for file in filter(lambda path: path.is_file(), (lab.folder / "analysis/study").rglob("*")):
        for private in (b"image/webp", b"Order 7", b"private.png", b"get_order"):
            assert private not in file.read_bytes(), file


def test_a_trace_holds_them_as_a_chat(lab):
    client = MlflowClient(f"sqlite:///{lab.folder}/mlflow.db")
    where = [client.get_experiment_by_name("study").experiment_id]
    (run,) = client.search_runs(where, "params.strategy = 'forced'")
    assert (run.data.params["temperature"], run.data.params["tool_choice"]) == ("0.0", "required")
    traces = client.search_traces(locations=where, run_id=run.info.run_id)
    spans = [
        span for trace in traces for span in trace.data.spans if span.span_type == "CHAT_MODEL"
    ]
    shown = sorted(span.inputs["messages"][-1]["content"][0]["type"] for span in spans)
    assert shown == ["image_url", "image_url", "text"]
    for span in spans:
        assert span.inputs["messages"][0] == TURNS[0]
        assert span.inputs["tools"] == [{"type": "function", "function": TOOL}]
        (call,) = span.outputs["choices"][0]["message"]["tool_calls"]
        assert call["function"] == {"name": "get_order", "arguments": '{"id": 7}'}
