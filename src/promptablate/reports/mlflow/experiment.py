"""The experiment itself: its name, its saved view, its baseline and its description."""

from collections.abc import Mapping, Sequence

from mlflow import MlflowClient
from mlflow.entities import Run
from mlflow.exceptions import MlflowException

from promptablate.reports.mlflow.internals import BASELINE_RUN, VIEW, saved_view
from promptablate.reports.mlflow.records import SHOWN, ExperimentRecord, RunRecord, digest

# The version of what is logged. It also marks an experiment as ours.
FORMAT = {"promptablate.format": "1"}
DESCRIPTION = "mlflow.note.content"
# A hash of the description as we left it.
_DESCRIBED = "promptablate.description"
# Older servers' limit on an experiment's tag.
_LONGEST = 5000


def open_experiment(client: MlflowClient, name: str) -> str:
    """Its id."""
    name = _name_at(client.tracking_uri, name)
    found = client.get_experiment_by_name(name)
    if found is None:
        try:
            return client.create_experiment(name, tags=FORMAT)
        except MlflowException as error:
            # A teammate may have made it just now.
            if (found := client.get_experiment_by_name(name)) is None:
                raise error from None
    # A deleted experiment keeps its name, so no other can take it.
    if found.lifecycle_stage == "deleted":
        client.restore_experiment(found.experiment_id)
    return str(found.experiment_id)


def _name_at(uri: str, name: str) -> str:
    """Databricks takes only a path in its workspace, in a folder that exists."""
    if uri.partition(":")[0] != "databricks" or name.startswith("/"):
        return name
    return f"/Shared/{name.replace('/', '_')}"


def described(tags: Mapping[str, str], text: str) -> dict[str, str]:
    """The tags that set a description. None where someone has written their own."""
    if tags.get(DESCRIPTION) and tags.get(_DESCRIBED) != digest(tags[DESCRIPTION]):
        return {}
    # By whole lines, as half of a table's row would not be one.
    while len(text) > _LONGEST:
        text = text[:_LONGEST].rpartition("\n")[0] or text[:_LONGEST]
    return {DESCRIPTION: text, _DESCRIBED: digest(text)}


def sync_experiment(
    client: MlflowClient,
    id_: str,
    record: ExperimentRecord,
    runs: Sequence[tuple[RunRecord, Run]],
) -> None:
    experiment = client.get_experiment(id_)
    had = experiment.tags
    view = f"#/experiments/{id_}/runs?workflowType=machine_learning&viewStateShareKey=verdicts"
    # After the bold lead, as the UI shows only the first line until it is clicked.
    lead, end, rest = record.description.partition("** ")
    tags = described(had, f"{lead}{end}[{record.words['view']}]({view}). {rest}")
    columns = [name for name in SHOWN if any(name in own.tags for own, _ in runs)]
    tags[VIEW] = saved_view(columns, experiment.creation_time or 0)
    baselines = [run.info.run_id for own, run in runs if own.tags["verdict"] == "baseline"]
    if len(baselines) == 1 < len(runs):
        tags[BASELINE_RUN] = baselines[0]
    elif BASELINE_RUN in had:
        client.delete_experiment_tag(id_, BASELINE_RUN)
    for name, value in tags.items():
        if had.get(name) != value:
            client.set_experiment_tag(id_, name, value)
