"""Makes the files in logs/ by running Inspect, lm-evaluation-harness and promptfoo.

They ask eight model-written sums of a scripted loopback server, once with a plain prompt and once
with a careful one. Install the tools as benchmarks/speed/run.py says, then:

    unshare --net --map-root-user sh -c 'ip link set lo up; python tests/imported/make_logs.py DIR'

The committed logs were made by Inspect 0.3.298, lm-evaluation-harness 0.4.13 and promptfoo 0.126.0.
"""

import json
import os
import re
import shutil
import socket
import subprocess
import sys
import tempfile
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

LOGS = Path(__file__).parent / "logs"
PROMPTS = {"plain": "{{question}}", "careful": "Be careful. {{question}}"}
QUESTIONS = [
    {"id": f"q{n}", "question": f"What is {n} + 10?", "answer": str(n + 10), "page": (n + 1) // 2}
    for n in range(1, 9)
]
RIGHT = {"plain": {1, 2, 8}, "careful": {1, 2, 3, 4, 5, 6, 7}}

INSPECT_TASK = """
from inspect_ai import Task, task
from inspect_ai.dataset import FieldSpec, json_dataset
from inspect_ai.scorer import includes, match
from inspect_ai.solver import generate, prompt_template

@task
def sums(prompt="{prompt}", both=False):
    return Task(
        dataset=json_dataset(
            "sums.jsonl", FieldSpec(input="question", target="answer", metadata=["page"])
        ),
        solver=[prompt_template(prompt), generate()],
        scorer=[includes(), match(location="exact")] if both else includes(),
    )
"""


class Scripted(BaseHTTPRequestHandler):
    """The model `flaky` fails on question 3, and is cut off on question 4."""

    def do_POST(self):
        request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        prompt = json.dumps(request["messages"])
        n = int(re.search(r"What is (\d)", prompt)[1])
        right = n in RIGHT["careful" if "careful" in prompt else "plain"]
        # Only a lenient grader accepts the even questions' answers.
        reply = f"{'' if n % 2 else 'It is '}{n + 10 if right else 0}"
        status, stop = 200, "stop"
        if request["model"] == "flaky" and n == 4:
            reply, stop = "Let me", "length"
        message = {"role": "assistant", "content": reply}
        body = {
            "id": "scripted",
            "object": "chat.completion",
            "created": 0,
            "model": request["model"],
            "choices": [{"index": 0, "message": message, "finish_reason": stop}],
            "usage": {"prompt_tokens": 12, "completion_tokens": 3, "total_tokens": 15},
        }
        if request["model"] == "flaky" and n == 3:
            status, body = 404, {"error": {"message": "The scripted server fails here."}}
        data = json.dumps(body).encode()
        self.send_response(status)
        self.send_header("Content-Type", "application/json")
        self.send_header("Content-Length", str(len(data)))
        self.end_headers()
        self.wfile.write(data)

    def log_message(self, *_):
        pass


def run_inspect():
    Path("sums.py").write_text(INSPECT_TASK)
    for name, model, options in [
        ("plain.eval", "steady", ["--epochs", "2"]),
        ("careful.eval", "steady", ["-T", "prompt=Be careful. {prompt}", "--epochs", "2"]),
        ("flaky.json", "flaky", ["-T", "prompt=Be careful. {prompt}", "-T", "both=true"]),
    ]:
        form = Path(name).suffix[1:]
        command = f"inspect eval sums.py --model openai-api/loopback/{model} --log-format {form}"
        subprocess.run(
            [*command.split(), "--display", "none", "--no-fail-on-error", *options], check=True
        )
        (log,) = Path("logs").glob(f"*.{form}")
        yield log, f"inspect/{name}"


def run_lm_eval(url):
    digits = [{"function": "regex", "regex_pattern": r"(\d+)"}, {"function": "take_first"}]
    for name, prompt in PROMPTS.items():
        task = {
            "task": "sums",
            "dataset_path": "json",
            "dataset_kwargs": {"data_files": {"test": "sums.jsonl"}},
            "test_split": "test",
            "output_type": "generate_until",
            "doc_to_text": prompt,
            "doc_to_target": "{{answer}}",
            "metric_list": [{"metric": "exact_match"}],
            "filter_list": [
                {"name": "strict", "filter": [{"function": "take_first"}]},
                {"name": "flexible", "filter": digits},
            ],
        }
        Path("tasks").mkdir(exist_ok=True)
        Path("tasks/sums.yaml").write_text(json.dumps(task))
        command = (
            "lm_eval --model local-chat-completions --apply_chat_template --include_path tasks "
            f"--model_args model=steady,base_url={url}/chat/completions --tasks sums "
            f"--log_samples --output_path {name}"
        )
        subprocess.run(command.split(), check=True)
        (samples,) = Path(name).glob("*/samples_*.jsonl")
        yield samples, f"lm-eval/{samples}"


def run_promptfoo(url):
    checks = [{"type": "contains", "value": "{{answer}}", "metric": "sum"}]
    for name, model, prompts, asserts in [
        ("both.json", "steady", PROMPTS, checks),
        ("flaky.jsonl", "flaky", ["careful"], checks),
        ("unchecked.json", "steady", ["plain"], []),
    ]:
        config = {
            "prompts": [{"label": label, "raw": PROMPTS[label]} for label in prompts],
            "providers": [{"id": f"openai:chat:{model}", "config": {"apiBaseUrl": url}}],
            "defaultTest": {"assert": asserts},
            "tests": [{"vars": row} for row in QUESTIONS[: None if asserts else 2]],
        }
        Path("config.json").write_text(json.dumps(config))
        # It exits with 100 when a test fails.
        subprocess.run(f"promptfoo eval -c config.json --no-cache -o {name}".split(), check=False)
        yield Path(name), f"promptfoo/{name}"


def main(peers):
    if [name for _, name in socket.if_nameindex()] != ["lo"]:
        sys.exit("promptfoo reports home. Run this in a network namespace that has only loopback.")
    server = ThreadingHTTPServer(("127.0.0.1", 8000), Scripted)
    threading.Thread(target=server.serve_forever, daemon=True).start()
    url = "http://127.0.0.1:8000/v1"
    programs = [peers / "venv/bin", peers / "node/bin", peers / "promptfoo/node_modules/.bin"]
    with tempfile.TemporaryDirectory() as scratch:
        os.chdir(scratch)
        os.environ |= {
            "PATH": os.pathsep.join([*map(str, programs), os.environ["PATH"]]),
            "HOME": scratch,
            "OPENAI_API_KEY": "unused",
            "LOOPBACK_API_KEY": "unused",
            "LOOPBACK_BASE_URL": url,
            "HF_HUB_OFFLINE": "1",
            "PROMPTFOO_DISABLE_TELEMETRY": "1",
            "PROMPTFOO_DISABLE_UPDATE": "1",
        }
        Path("sums.jsonl").write_text("".join(json.dumps(row) + "\n" for row in QUESTIONS))
        shutil.rmtree(LOGS, ignore_errors=True)
        for tool in (run_inspect(), run_lm_eval(url), run_promptfoo(url)):
            for log, name in tool:
                data = log.read_bytes()
                for folder in (scratch, str(peers), sys.base_prefix):
                    data = data.replace(folder.encode(), b".")
                (LOGS / name).parent.mkdir(parents=True, exist_ok=True)
                (LOGS / name).write_bytes(data)
                log.unlink()


if __name__ == "__main__":
    main(Path(sys.argv[1]).resolve())
