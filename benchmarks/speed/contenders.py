"""How each tool is set up to ask and grade the same questions.

Each peer runs with its response cache and progress display off and keeps its usual results file.
A `prepare` function writes into an empty folder that holds questions.jsonl, and returns a command.
"""

import json
import sys
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from importlib.metadata import distributions
from pathlib import Path

CONCURRENCY = 64
PROGRAMS = Path(__file__).resolve().parent / "programs"
PROMPTFOO = "promptfoo/node_modules/promptfoo"


@dataclass(frozen=True)
class Contender:
    title: str
    package: str
    prepare: Callable[[Path, str, Path], list]
    # A right answer in the form that the tool asks for, so that none calls twice.
    reply: str = "42"
    # It must leave an MLflow trace for every call.
    traced: bool = False

    def version(self, peers):
        if self.package == "promptfoo":
            return json.loads((peers / PROMPTFOO / "package.json").read_bytes())["version"]
        is_peer = self.package in ("inspect_ai", "lm_eval")
        places = list(map(str, peers.glob("venv/lib/*/site-packages"))) if is_peer else sys.path
        return next(iter(distributions(name=self.package, path=places))).version


def floor(folder, url, peers):
    return [sys.executable, PROGRAMS / "floor.py", url, CONCURRENCY]


def promptablate(folder, url, peers, traces):
    experiment = {
        "tasks": ["questions.jsonl"],
        "models": [{"model": "openai/x", "base_url": url, "concurrency": CONCURRENCY}],
        "strategies": ["plain"],
        "traces": traces,
    }
    (folder / "speed.yaml").write_text(json.dumps(experiment))
    return [Path(sys.executable).with_name("promptablate"), "run", "speed.yaml"]


def dspy_evaluate(folder, url, peers, flags=()):
    return [sys.executable, PROGRAMS / "dspy_evaluate.py", url, CONCURRENCY, *flags]


def inspect(folder, url, peers):
    (folder / "task.py").write_text((PROGRAMS / "inspect_task.py").read_text())
    options = (
        f"eval task.py -T questions=questions.jsonl --model openai-api/loopback/x "
        f"--model-base-url {url} --max-connections {CONCURRENCY} --display none --no-log-realtime"
    )
    return [peers / "venv/bin/inspect", *options.split()]


def lm_eval(folder, url, peers):
    task = {
        "task": "speed",
        "dataset_path": "json",
        "dataset_kwargs": {"data_files": {"test": "questions.jsonl"}},
        "test_split": "test",
        "output_type": "generate_until",
        "doc_to_text": "question",
        "doc_to_target": "answer",
        "metric_list": [{"metric": "exact_match"}],
    }
    (folder / "speed.yaml").write_text(json.dumps(task))
    options = (
        "--model local-chat-completions --apply_chat_template --tasks speed.yaml "
        f"--model_args model=x,base_url={url}/chat/completions,num_concurrent={CONCURRENCY} "
        "--log_samples --output_path results"
    )
    return [peers / "venv/bin/lm_eval", *options.split()]


def promptfoo(folder, url, peers):
    lines = (folder / "questions.jsonl").read_text().splitlines()
    config = {
        "prompts": ["{{question}}"],
        "providers": [{"id": "openai:chat:x", "config": {"apiBaseUrl": url}}],
        "defaultTest": {"assert": [{"type": "contains", "value": "{{answer}}"}]},
        "tests": [{"vars": json.loads(line)} for line in lines],
    }
    (folder / "config.json").write_text(json.dumps(config))
    options = f"eval -c config.json -j {CONCURRENCY} --no-cache --no-table --no-progress-bar"
    return [peers / "promptfoo/node_modules/.bin/promptfoo", *options.split()]


CONTENDERS = {
    "floor": Contender("Bare asyncio loop (the floor)", "openai", floor),
    "promptablate": Contender(
        "promptablate, traces off",
        "promptablate",
        partial(promptablate, traces=False),
        reply="Answer: 42",
    ),
    "promptablate-traces": Contender(
        "promptablate",
        "promptablate",
        partial(promptablate, traces=True),
        reply="Answer: 42",
        traced=True,
    ),
    "dspy": Contender("`dspy.Evaluate`", "dspy", dspy_evaluate, reply="<answer>42</answer>"),
    "dspy-autolog": Contender(
        "`dspy.Evaluate` with MLflow autolog",
        "mlflow",
        partial(dspy_evaluate, flags=["--autolog"]),
        reply="<answer>42</answer>",
        traced=True,
    ),
    "lm-eval": Contender("lm-evaluation-harness", "lm_eval", lm_eval),
    "promptfoo": Contender("promptfoo", "promptfoo", promptfoo),
    "inspect": Contender("Inspect", "inspect_ai", inspect),
}
