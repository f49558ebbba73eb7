"""Writes traces straight into MLflow's SQLite tables, many times faster than its client does.

It is used only where those tables have the very columns that it knows. A test holds what it writes
equal to what the client writes.
"""

import base64
import json
import os
import sqlite3
import time
from collections.abc import Iterable, Sequence
from typing import Any

from promptablate.reports.mlflow.internals import ROOT_SPAN
from promptablate.reports.mlflow.spans import Mark, TraceSpan, TrialTrace, mark_prefix

_USAGE = (
    *("input_tokens", "output_tokens", "total_tokens"),
    *("cache_read_input_tokens", "cache_creation_input_tokens"),
)
# For each table, the columns that are written, and those that stay empty.
_COLUMNS = {
    "trace_info": (
        "request_id experiment_id timestamp_ms execution_time_ms status request_preview "
        f"response_preview db_payload_generation trace_name {' '.join(_USAGE)} input_cost "
        "output_cost total_cost",
        "client_request_id session_id cache_creation_input_tokens_above_1hr",
    ),
    "spans": (
        "trace_id experiment_id span_id parent_span_id name type status start_time_unix_nano "
        "end_time_unix_nano content total_cost model_name",
        "input_cost output_cost model_provider",
    ),
    "trace_tags": ("request_id key value", ""),
    "assessments": (
        "assessment_id trace_id experiment_id created_timestamp last_updated_timestamp "
        "trace_timestamp_ms valid name assessment_type value source_type source_id rationale "
        "aggregate_value is_numeric_value",
        "error run_id span_id overrides assessment_metadata",
    ),
    "entity_associations": (
        "association_id source_type source_id destination_type destination_id created_time",
        "",
    ),
}
_json = json.JSONEncoder(ensure_ascii=False).encode


def fits(database: sqlite3.Connection) -> bool:
    """Rollups are totals that only MLflow's own code keeps up to date."""
    if os.environ.get("MLFLOW_SQL_TRACE_ROLLUPS_ENABLED", "").lower() in ("true", "1"):
        return False
    return all(
        {row[1] for row in database.execute(f"PRAGMA table_info({table})")}
        == set(" ".join(columns).split())
        for table, columns in _COLUMNS.items()
    )


class TraceTable:
    batch = 4000

    def __init__(self, database: sqlite3.Connection, experiment_id: str) -> None:
        self._db, self._experiment = database, int(experiment_id)
        where = "SELECT artifact_location FROM experiments WHERE experiment_id = ?"
        (self._artifacts,) = database.execute(where, [self._experiment]).fetchone()

    def lacking(self, ids: Sequence[str]) -> list[str]:
        held = "SELECT 1 FROM trace_info WHERE request_id = ?"
        return [id_ for id_ in ids if not self._db.execute(held, [id_]).fetchone()]

    def write(self, traces: Sequence[TrialTrace]) -> None:
        with self._db:
            self._insert("trace_info", map(self._info, traces))
            self._insert("spans", (self._span(t, span) for t in traces for span in t.spans))
            self._insert("trace_tags", (tag for trace in traces for tag in self._tags(trace)))
            self._insert(
                "assessments", (self._mark(t, *m) for t in traces for m in t.marks.items())
            )

    def link(self, ids: Sequence[str], run_id: str) -> None:
        now = time.time_ns() // 10**6
        rows = ((id_[3:19] + run_id[:16], "trace", id_, "run", run_id, now) for id_ in ids)
        with self._db:
            self._insert("entity_associations", rows)

    def linked(self, run_id: str) -> set[str]:
        ours = (
            "SELECT source_id FROM entity_associations JOIN trace_tags ON request_id = source_id "
            "WHERE destination_type = 'run' AND destination_id = ? AND key = 'outcome'"
        )
        return {id_ for (id_,) in self._db.execute(ours, [run_id])}

    def drop(self, ids: Sequence[str], run_id: str) -> None:
        """A trace stays while another run has it, or someone has assessed it."""
        unlink = (
            "DELETE FROM entity_associations "
            "WHERE source_type = 'trace' AND source_id = ? AND destination_id = ?"
        )
        delete = (
            "DELETE FROM trace_info WHERE request_id = :id AND NOT EXISTS "
            "(SELECT 1 FROM entity_associations WHERE source_type = 'trace' AND source_id = :id) "
            "AND NOT EXISTS "
            "(SELECT 1 FROM assessments WHERE trace_id = :id AND assessment_id NOT GLOB :ours)"
        )
        self._db.execute("PRAGMA foreign_keys = ON")
        with self._db:
            self._db.executemany(unlink, ((id_, run_id) for id_ in ids))
            self._db.executemany(delete, ({"id": i, "ours": f"{mark_prefix(i)}*"} for i in ids))

    def _insert(self, table: str, rows: Iterable[Sequence[Any]]) -> None:
        columns = _COLUMNS[table][0].split()
        slots = ", ".join("?" * len(columns))
        statement = f"INSERT OR IGNORE INTO {table} ({', '.join(columns)}) VALUES ({slots})"
        self._db.executemany(statement, rows)

    def _info(self, trace: TrialTrace) -> tuple[Any, ...]:
        root, is_priced = trace.spans[0], trace.cost is not None
        start, end = root.start // 10**6, root.end // 10**6
        return (
            *(trace.id, self._experiment, start, end - start, "ERROR" if trace.error else "OK"),
            *(trace.request, trace.response, 1, root.name, *map(trace.usage.get, _USAGE)),
            *(0.0 if is_priced else None, 0.0 if is_priced else None, trace.cost),
        )

    def _span(self, trace: TrialTrace, span: TraceSpan) -> tuple[Any, ...]:
        is_root = span.number == ROOT_SPAN
        status = "ERROR" if trace.error and is_root else "OK"
        content: dict[str, object] = {
            "trace_id": _base64(trace.id.removeprefix("tr-")),
            "span_id": _base64(own := f"{span.number:016x}"),
            "parent_span_id": None if is_root else _base64(f"{ROOT_SPAN:016x}"),
            "name": span.name,
            "kind": "SPAN_KIND_INTERNAL",
            "start_time_unix_nano": span.start,
            "end_time_unix_nano": span.end,
            "events": [],
            "status": {"code": f"STATUS_CODE_{status}", "message": trace.error * is_root},
            "attributes": span.attributes,
            "links": [],
        }
        parent, cost = (None, trace.cost) if is_root else (f"{ROOT_SPAN:016x}", None)
        return (
            *(trace.id, self._experiment, own, parent, span.name, span.kind, status),
            *(span.start, span.end, _json(content), cost, span.model),
        )

    def _tags(self, trace: TrialTrace) -> list[tuple[str, str, str]]:
        return [
            (trace.id, "mlflow.artifactLocation", f"{self._artifacts}/traces/{trace.id}/artifacts"),
            (trace.id, "mlflow.trace.spansLocation", "TRACKING_STORE"),
            (trace.id, "outcome", trace.outcome),
        ]

    def _mark(self, trace: TrialTrace, id_: str, mark: Mark) -> tuple[Any, ...]:
        root, value = trace.spans[0], mark.value
        start, end = root.start // 10**6, root.end // 10**6
        kind = "expectation" if mark.is_expectation else "feedback"
        number = {"yes": 1, "no": 0}.get(value.strip().lower()) if isinstance(value, str) else value
        return (
            *(id_, trace.id, self._experiment, end, end, start, True, mark.name, kind),
            *(json.dumps(value), mark.source_type, mark.source_id, mark.rationale),
            *(number, isinstance(value, float)),
        )


def _base64(digits: str) -> str:
    return base64.b64encode(bytes.fromhex(digits)).decode()
