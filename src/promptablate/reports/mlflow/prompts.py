"""Keeps each strategy's prompts in MLflow's registry, under names that only we use."""

import re
from collections.abc import Callable, Sequence

from mlflow import MlflowClient
from mlflow.entities import Run

from promptablate.reports.mlflow.internals import LINKED_PROMPTS, PROMPT_EXPERIMENTS, prompt_link
from promptablate.reports.mlflow.records import RunRecord, digest, shorten

PREFIX = "promptablate."
# MLflow's limit.
_LONGEST = 100_000


def prompt_name(experiment: str, strategy: str) -> str:
    return f"{PREFIX}{_plain(experiment)}.{_plain(strategy)}"


def _plain(name: str) -> str:
    """A name takes only a few ASCII characters. A hash keeps apart those that lose others."""
    plain = "_".join(re.findall(r"[A-Za-z0-9_-]+", name))[:100]
    return plain if plain == name else f"{plain}-{digest(name)[:6]}".lstrip("-")


def register_prompts(
    client: MlflowClient,
    experiment: str,
    runs: Sequence[tuple[RunRecord, Run]],
    step: Callable[[], object],
) -> None:
    """A text is one version, however many runs use it."""
    known: dict[str, dict[str, int]] = {}
    for record, run in runs:
        name = prompt_name(experiment, record.params["strategy"])
        if not record.prompt or f'"{name}"' in run.data.tags.get(LINKED_PROMPTS, ""):
            continue
        if name not in known:
            known[name] = _versions(client, name, run.info.experiment_id)
        if (text := shorten(record.prompt, _LONGEST)) not in known[name]:
            known[name][text] = client.create_prompt_version(name, text).version
        links = prompt_link(run.data.tags.get(LINKED_PROMPTS), name, known[name][text])
        client.set_tag(run.info.run_id, LINKED_PROMPTS, links)
        step()


def _versions(client: MlflowClient, name: str, experiment_id: str) -> dict[str, int]:
    if client.get_prompt(name) is None:
        client.create_prompt(name, tags={PROMPT_EXPERIMENTS: f",{experiment_id},"})
        return {}
    versions: dict[str, int] = {}
    token = None
    while True:
        page = client.search_prompt_versions(name, page_token=token)
        versions |= {str(version.template): version.version for version in page}
        if not (token := page.token):
            return versions
