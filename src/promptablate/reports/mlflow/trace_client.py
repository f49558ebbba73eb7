"""Writes traces through MLflow's own client: for a server, or a database that we do not know."""

from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor

from mlflow import MlflowClient
from mlflow.entities import (
    Assessment,
    AssessmentSource,
    Expectation,
    Feedback,
    TraceInfo,
    TraceLocation,
    TraceState,
)

from promptablate.reports.mlflow.internals import TRACE_NAME, TracingClient, finished_span
from promptablate.reports.mlflow.spans import Mark, TrialTrace, mark_prefix

_AT_ONCE = 4


class TraceClient:
    # The most that MLflow links to a run, or deletes, in one request.
    batch = 100

    def __init__(
        self, client: MlflowClient, experiment_id: str, step: Callable[[], object]
    ) -> None:
        self._client, self._experiment, self._step = client, experiment_id, step
        self._tracing = TracingClient(client.tracking_uri)
        self._assessed: set[str] = set()

    def lacking(self, ids: Sequence[str]) -> list[str]:
        """Asking would cost nearly as much as writing again, which changes nothing."""
        return list(ids)

    def write(self, traces: Sequence[TrialTrace]) -> None:
        spans = [
            finished_span(t.id, s.number, s.name, (s.start, s.end), s.attributes, t.error)
            for t in traces
            for s in t.spans
        ]
        self._tracing.log_spans(self._experiment, spans)
        # MLflow takes a trace's previews and assessments only one trace at a time.
        is_server = self._client.tracking_uri.startswith(("http", "databricks"))
        with ThreadPoolExecutor(_AT_ONCE if is_server else 1) as pool:
            for _ in pool.map(self._tracing.start_trace, map(self._info, traces)):
                self._step()

    def link(self, ids: Sequence[str], run_id: str) -> None:
        self._client.link_traces_to_run(list(ids), run_id)

    def linked(self, run_id: str) -> set[str]:
        """Those that are ours: a user may have linked others to the run."""
        ids = set()
        for info in self._of_run(run_id):
            if "outcome" in info.tags:
                ids.add(info.trace_id)
            ours = mark_prefix(info.trace_id)
            if any(not (one.assessment_id or "").startswith(ours) for one in info.assessments):
                self._assessed.add(info.trace_id)
        return ids

    def drop(self, ids: Sequence[str], run_id: str) -> None:
        """A server cannot unlink a trace, so one that someone has assessed stays with its run."""
        if unwanted := [id_ for id_ in ids if id_ not in self._assessed]:
            self._tracing.delete_traces(self._experiment, trace_ids=unwanted)

    def _of_run(self, run_id: str) -> Iterator[TraceInfo]:
        token = None
        while True:
            page, token = self._tracing.store.search_traces(
                locations=[self._experiment],
                filter_string=f"attribute.run_id = '{run_id}'",
                max_results=500,
                page_token=token,
            )
            yield from page
            self._step()
            if not token:
                return

    def _info(self, trace: TrialTrace) -> TraceInfo:
        root = trace.spans[0]
        start, end = root.start // 10**6, root.end // 10**6
        return TraceInfo(
            trace.id,
            TraceLocation.from_experiment_id(self._experiment),
            request_time=start,
            state=TraceState.ERROR if trace.error else TraceState.OK,
            request_preview=trace.request,
            response_preview=trace.response,
            execution_duration=end - start,
            tags={TRACE_NAME: root.name, "outcome": trace.outcome},
            assessments=[_assessment(trace.id, *item, end) for item in trace.marks.items()],
        )


def _assessment(trace_id: str, id_: str, mark: Mark, made: int) -> Assessment:
    source = AssessmentSource(mark.source_type, mark.source_id)
    one: Assessment = (
        Expectation(mark.name, mark.value, source)
        if mark.is_expectation
        else Feedback(mark.name, mark.value, source=source, rationale=mark.rationale)
    )
    one.assessment_id, one.trace_id = id_, trace_id
    one.create_time_ms = one.last_update_time_ms = made
    return one
