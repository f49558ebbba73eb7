"""A prompt from MLflow's prompt registry."""

import json
import os
import re
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from pydantic import ValidationError

from promptablate.core.errors import InputError
from promptablate.files.mlflow_setup import DATABASE, QUIET, without_credentials
from promptablate.files.validation import explain
from promptablate.models.spec import Sampling
from promptablate.strategies.chat import Line, read_lines
from promptablate.strategies.template import Template, literal
from promptablate.strategies.template_kind import jinja_kind

LONGEST_WAIT_SECONDS = 120
_URI = re.compile(
    r"prompts:/(?P<name>[^/@\s]+)(?:/(?P<version>\d+)|(?:@|/(?=latest$))(?P<alias>[\w-]+))"
)
_VARIABLE = re.compile(r"\{\{\s*([a-zA-Z_][\w.]*)\s*\}\}", re.ASCII)
_OUR_NAMES = {"stop_sequences": "stop", "extra_params": "extra_body"}
# MLflow would wait minutes for a server that is down. The user's own settings win.
_IMPATIENT = {"MLFLOW_HTTP_REQUEST_MAX_RETRIES": "1", "MLFLOW_HTTP_REQUEST_TIMEOUT": "20"}


@dataclass(frozen=True)
class Registered:
    template: Template | list[Line]
    # What was registered with it, under a strategy's keys.
    settings: dict[str, Any]
    notes: tuple[str, ...]


def registered_prompt(uri: str, workspace: Path, place: str) -> Registered:
    found = _fetch(uri, workspace, place)
    template, config = _as_template(found["template"], uri), found["model_config"] or {}
    config = {_OUR_NAMES.get(key, key): value for key, value in config.items() if value is not None}
    try:
        own = {key: value for key, value in config.items() if key in Sampling.model_fields}
        settings = Sampling.model_validate(own).sampling
    except ValidationError as error:
        problem = explain(error, Sampling)[1]
        raise InputError(f"{place}: in the model_config of {uri}, {problem}") from None
    if found["response_format"]:
        settings["response_format"] = found["response_format"]
    notes = [f"{uri} is version {found['version']}."] * (not uri.endswith(f"/{found['version']}"))
    if unused := [key for key in config if key not in own]:
        notes.append(f"Of the model_config of {uri}, this is not used: {', '.join(unused)}.")
    return Registered(template, settings, tuple(notes))


def _as_template(written: Any, uri: str) -> Template | list[Line]:
    is_text = isinstance(written, str)
    texts = [written] if is_text else [_text(one.get("content"), uri) for one in written]
    # MLflow reads a prompt as Jinja only if it has a block, and then drops its last line break.
    if any("{%" in text and "%}" in text for text in texts):
        kind, texts = jinja_kind(), [text.removesuffix("\n") for text in texts]
    else:
        kind, texts = Template, [_in_single_braces(text, uri) for text in texts]
    if is_text:
        return kind(texts[0], uri)
    lines = [one | {"content": text} for one, text in zip(written, texts, strict=True)]
    return read_lines(lines, uri, kind)


def _text(content: Any, uri: str) -> str:
    if isinstance(content, list) and all(part.get("type") == "text" for part in content):
        content = "\n".join(part["text"] for part in content)
    if not isinstance(content, str):
        raise InputError(f"{uri} holds a message that is not text. Give images in the task.")
    return content


def _in_single_braces(text: str, uri: str) -> str:
    pieces = _VARIABLE.split(text)
    if dotted := next((name for name in pieces[1::2] if "." in name), None):
        raise InputError(
            f"{uri} has the variable {dotted}, and a name with a dot is filled only in a Jinja "
            "prompt. Register a version with a plain name."
        )
    return "".join(f"{{{piece}}}" if at % 2 else literal(piece) for at, piece in enumerate(pieces))


def _fetch(uri: str, workspace: Path, place: str) -> Any:
    if not (parts := _URI.fullmatch(uri)):
        raise InputError(f"{place}: write '{uri[:200]}' as prompts:/name/3 or prompts:/name@alias.")
    registry = os.environ.get("MLFLOW_REGISTRY_URI") or os.environ.get("MLFLOW_TRACKING_URI")
    if not registry and not (workspace / DATABASE).exists():
        raise InputError(
            f"{place}: the workspace has no {DATABASE} that could hold {uri}. Set "
            "MLFLOW_TRACKING_URI to the registry's address."
        )
    registry = registry or f"sqlite:///{DATABASE}"
    where = {"MLFLOW_REGISTRY_URI": registry, "MLFLOW_TRACKING_URI": registry}
    script = Path(__file__).with_name("registry_reader.py")
    try:
        done = subprocess.run(
            [sys.executable, "-P", str(script), *parts.groups("")],
            # A relative address in the environment counts from where the user stands.
            cwd=None if registry in os.environ.values() else workspace,
            env=_IMPATIENT | dict(os.environ) | QUIET | where,
            stdin=subprocess.DEVNULL,
            capture_output=True,
            timeout=LONGEST_WAIT_SECONDS,
            check=True,
        )
        found = json.loads(done.stdout)
    except subprocess.SubprocessError:
        found = {"error": "it gave no answer"}
    if "error" in found:
        cause = " ".join(without_credentials(found["error"], registry).split())[:300].rstrip(".")
        raise InputError(
            f"{place}: MLflow's registry did not give {uri} ({cause}). Check the name, and "
            "MLFLOW_TRACKING_URI."
        )
    return found
