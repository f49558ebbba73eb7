"""`run` turns MLflow's failures into warnings. Here, a private name that has moved is an error."""

import json
from pathlib import Path

import mlflow
from mlflow import MlflowClient

from promptablate.reports.mlflow import internals


def test_the_database_spans_and_artifacts_work_as_we_use_them(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    internals.create_database()
    client = MlflowClient(f"sqlite:///{tmp_path / internals.DATABASE}")
    old = (tmp_path / "old/mlruns/1").as_posix()
    experiment = client.create_experiment("e", old, {"promptablate.format": "1"})
    run_id = client.create_run(experiment).info.run_id
    internals.follow_workspace(tmp_path)
    assert client.get_run(run_id).info.artifact_uri.startswith(str(tmp_path / "mlruns"))

    client.log_text(run_id, "old", "report/a.txt")
    internals.delete_artifacts(client, client.get_run(run_id), "report")
    assert client.list_artifacts(run_id, "report") == []

    client.log_table(run_id, {"a": [1]}, "t.json")
    ours = internals.table_tag("t.json")
    assert json.loads(client.get_run(run_id).data.tags[ours.key]) == json.loads(ours.value)

    trace_id, inputs = "tr-" + "a" * 32, {internals.SpanAttributeKey.INPUTS: '{"id": "q1"}'}
    inputs[internals.SpanAttributeKey.REQUEST_ID] = json.dumps(trace_id)
    tracing = internals.TracingClient(client.tracking_uri)
    tracing.log_spans(experiment, [internals.finished_span(trace_id, 1, "trial", (1, 2), inputs)])
    (found,), _ = tracing.store.search_traces(locations=[experiment])
    assert client.get_trace(found.trace_id, display=False).data.spans[0].inputs == {"id": "q1"}


def test_the_ui_still_knows_the_tags_that_we_set_for_it():
    tags = {internals.VIEW.removesuffix("verdicts"), internals.LINKED_PROMPTS}
    tags |= {internals.PROMPT_EXPERIMENTS, *internals.EVALUATION.values()}
    for script in (Path(mlflow.__file__).parent / "server/js/build").rglob("*.js"):
        code = script.read_bytes()
        tags = {tag for tag in tags if tag.encode() not in code}
    assert not tags
