"""`promptablate run` on a local model, beside lm-evaluation-harness and llama.cpp's server.

    python benchmarks/local_speed.py --lm-eval PEERS/venv/bin/lm_eval \\
        --llama-server PEERS/llama/bin/llama-server --gguf model.gguf

All are whole processes that send the same prompts through the model's chat template, decode
greedily and write their results. Ours also fills its store, MLflow and report. The server's time is
from its start to the end of a `promptablate run` that calls it. Contenders take turns.

Build llama.cpp for this processor. conda-forge's build uses no AVX, which would be unfair to it.
"""

import argparse
import csv
import json
import os
import random
import shlex
import socket
import subprocess
import sys
import tempfile
import time
from collections import Counter, defaultdict
from contextlib import suppress
from functools import partial
from pathlib import Path
from statistics import median
from urllib.request import urlopen

import yaml

MAX_TOKENS = 256
QUIET = {"HF_HUB_OFFLINE": "1", "HF_HUB_DISABLE_TELEMETRY": "1", "MLFLOW_TRACKING_URI": ""}


def problem(rng):
    name = rng.choice(["Mina", "Joon", "Ada", "Luis", "Noor"])
    thing = rng.choice(["apples", "stamps", "marbles", "books"])
    had, got, gave = rng.randint(20, 60), rng.randint(10, 39), rng.randint(2, 19)
    left = had + got - gave
    question = (
        f"{name} has {had} {thing}, buys {got} more and gives away {gave}. How many are left?"
    )
    return question, left, f"{had} + {got} = {had + got}, and {had + got} - {gave} = {left}."


def problems_and_templates(questions):
    rng = random.Random(0)
    rows = [problem(rng) for _ in range(questions)]
    solved = [problem(rng) for _ in range(8)]
    examples = "".join(f"Q: {q}\nA: {working} Answer: {a}\n\n" for q, a, working in solved)
    return rows, {
        "direct": "{question}",
        "steps": "{question} Think step by step.",
        "examples": examples + "Q: {question}\nA:",
    }


def write_workspace(folder, questions):
    """Returns the templates' names."""
    rows, templates = problems_and_templates(questions)
    lines = [json.dumps({"question": q, "answer": str(answer)}) for q, answer, _ in rows]
    (folder / "sums.jsonl").write_text("\n".join(lines))
    (folder / "harness").mkdir()
    for name, template in templates.items():
        (folder / f"{name}.txt").write_text(template)
        task = {
            "task": name,
            "dataset_path": "json",
            "dataset_kwargs": {"data_files": {"test": str(folder / "sums.jsonl")}},
            "test_split": "test",
            "output_type": "generate_until",
            "doc_to_text": template.replace("{question}", "{{question}}"),
            "doc_to_target": "{{answer}}",
            "generation_kwargs": {"until": [], "do_sample": False, "max_gen_toks": MAX_TOKENS},
            "metric_list": [{"metric": "exact_match"}],
        }
        (folder / "harness" / f"{name}.yaml").write_text(yaml.safe_dump(task))
    return list(templates)


def call(command, folder):
    env = os.environ | QUIET | {"HF_DATASETS_CACHE": str(folder / "datasets")}
    done = subprocess.run(command, cwd=folder, env=env, capture_output=True, text=True)
    if done.returncode:
        sys.exit(f"{command} failed:\n{done.stderr[-3000:]}")


def run_ours(model, folder, tasks):
    experiment = {
        "tasks": ["sums.jsonl"],
        "models": [model | {"max_tokens": MAX_TOKENS}],
        "strategies": [f"{name}.txt" for name in tasks],
    }
    (folder / "speed.yaml").write_text(yaml.safe_dump(experiment))
    call([sys.executable, "-m", "promptablate", "run", "speed.yaml"], folder)
    with (folder / "analysis/speed/trials.csv").open(encoding="utf-8-sig", newline="") as file:
        return [row["reply"] for row in csv.DictReader(file)]


def run_harness(args, setting, folder, tasks):
    dtype, batch = setting.split(":")
    command = [*shlex.split(args.lm_eval), "--model", "hf", "--device", args.device]
    command += ["--model_args", f"pretrained={args.model},dtype={dtype}", "--batch_size", batch]
    command += ["--apply_chat_template", "--include_path", "harness", "--tasks", ",".join(tasks)]
    call([*command, "--log_samples", "--output_path", "out"], folder)
    lines = [line for path in folder.rglob("samples_*") for line in path.read_text().splitlines()]
    return [json.loads(line)["resps"][0][0] for line in lines]


def run_server(args, slots, folder, tasks):
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    options = (
        f"--host 127.0.0.1 --port {port} --parallel {slots} --ctx-size {1024 * slots} --offline"
    )
    command = [args.llama_server, "--model", args.gguf, *options.split()]
    with subprocess.Popen(command, stderr=subprocess.DEVNULL) as server:
        try:
            while server.poll() is None and not is_up(port):
                time.sleep(0.05)
            address = {"base_url": f"http://127.0.0.1:{port}/v1", "concurrency": slots}
            return run_ours({"model": "openai/x", "temperature": 0, **address}, folder, tasks)
        finally:
            server.kill()


def is_up(port):
    with suppress(OSError), urlopen(f"http://127.0.0.1:{port}/health"):
        return True
    return False


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--model", default="HuggingFaceTB/SmolLM2-135M-Instruct")
    parser.add_argument("--questions", type=int, default=8)
    parser.add_argument("--runs", type=int, default=3)
    parser.add_argument("--lm-eval", help="the command that starts the harness")
    parser.add_argument("--device", default="cpu", help="the harness's; ours finds a GPU itself")
    parser.add_argument("--harness", nargs="+", default=["float32:12"],
                        metavar="DTYPE:BATCH", help="its settings to try")  # fmt: skip
    parser.add_argument("--llama-server", help="the program")
    parser.add_argument("--gguf", help="the same model, converted for it")
    parser.add_argument("--slots", nargs="+", type=int, default=[8], help="its settings to try")
    args = parser.parse_args()

    contenders = {"`local/`": partial(run_ours, {"model": f"local/{args.model}"})}
    for setting in args.harness if args.lm_eval else ():
        contenders[f"lm-evaluation-harness, {setting}"] = partial(run_harness, args, setting)
    for slots in args.slots if args.llama_server else ():
        contenders[f"llama.cpp's server, {slots} slots"] = partial(run_server, args, slots)
    seconds, replies = defaultdict(list), {}
    for _ in range(args.runs):
        for name, run in contenders.items():
            with tempfile.TemporaryDirectory() as scratch:
                tasks = write_workspace(Path(scratch), args.questions)
                start = time.perf_counter()
                replies[name] = Counter(map(str.strip, run(Path(scratch), tasks)))
                seconds[name].append(time.perf_counter() - start)
            print(f"{name}: {seconds[name][-1]:.1f} s", file=sys.stderr, flush=True)

    print("| Tool | Seconds | Characters | Replies equal to ours |\n|---|--:|--:|--:|")
    for name, times in seconds.items():
        equal, own = (replies[name] & replies["`local/`"]).total(), replies[name]
        spread = f"{median(times):.1f} ({min(times):.1f}–{max(times):.1f})"
        print(
            f"| {name} | {spread} | {sum(map(len, own.elements())):,} | {equal} of {own.total()} |"
        )


if __name__ == "__main__":
    main()
