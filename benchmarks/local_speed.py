"""`promptablate run` on a local model, beside lm-evaluation-harness's `hf` back end.

    python benchmarks/local_speed.py --lm-eval /path/to/its/venv/bin/lm_eval

Both are whole processes that send the same prompts through the model's chat template, decode
greedily and write their results. Ours also fills its store, MLflow and report.
"""

import argparse
import csv
import json
import os
import random
import subprocess
import sys
import tempfile
import time
from collections import Counter
from pathlib import Path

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


def write_workspace(folder, model, questions):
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
    experiment = {
        "tasks": ["sums.jsonl"],
        "models": [{"model": f"local/{model}", "max_tokens": MAX_TOKENS}],
        "strategies": [f"{name}.txt" for name in templates],
    }
    (folder / "speed.yaml").write_text(yaml.safe_dump(experiment))
    return list(templates)


def measure(command, folder):
    """Seconds on the clock and of CPU, and the largest process's peak memory in GB."""
    env = os.environ | QUIET | {"HF_DATASETS_CACHE": str(folder / "datasets")}
    log = folder / "log.txt"
    with log.open("w") as output:
        start = time.perf_counter()
        process = subprocess.Popen(command, cwd=folder, env=env, stdout=output, stderr=output)
        _, status, usage = os.wait4(process.pid, 0)
    if status:
        sys.exit(f"{command} failed:\n{log.read_text()[-3000:]}")
    return time.perf_counter() - start, usage.ru_utime + usage.ru_stime, usage.ru_maxrss / 2**20


def run_ours(folder):
    figures = measure([sys.executable, "-m", "promptablate", "run", "speed.yaml"], folder)
    with (folder / "analysis/speed/trials.csv").open(encoding="utf-8-sig", newline="") as file:
        return figures, [row["reply"] for row in csv.DictReader(file)]


def run_harness(folder, lm_eval, model, tasks, dtype, batch):
    out = folder / f"out-{dtype}-{batch}"
    command = [lm_eval, "--model", "hf", "--model_args", f"pretrained={model},dtype={dtype}"]
    command += ["--device", "cpu", "--batch_size", batch, "--apply_chat_template"]
    command += ["--include_path", "harness", "--tasks", ",".join(tasks)]
    figures = measure([*command, "--log_samples", "--output_path", str(out)], folder)
    lines = [line for path in out.rglob("samples_*") for line in path.read_text().splitlines()]
    return figures, [json.loads(line)["resps"][0][0] for line in lines]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--lm-eval", help="the lm_eval program; without it, only ours is timed")
    parser.add_argument("--model", default="HuggingFaceTB/SmolLM2-135M-Instruct")
    parser.add_argument("--questions", type=int, default=48)
    parser.add_argument("--harness", nargs="+", default=["auto:16", "auto:48", "float32:16"],
                        metavar="DTYPE:BATCH", help="its settings to try")  # fmt: skip
    args = parser.parse_args()

    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        tasks = write_workspace(folder, args.model, args.questions)
        print("| Tool | Seconds | CPU seconds | Peak GB | Characters | Replies equal to ours |")
        print("|---|--:|--:|--:|--:|--:|")
        figures, ours = run_ours(folder)
        show("promptablate", figures, ours, ours)
        for setting in args.harness if args.lm_eval else ():
            dtype, batch = setting.split(":")
            figures, replies = run_harness(folder, args.lm_eval, args.model, tasks, dtype, batch)
            show(f"lm_eval, dtype {dtype}, batch {batch}", figures, replies, ours)


def show(name, figures, replies, ours):
    equal = (Counter(map(str.strip, replies)) & Counter(map(str.strip, ours))).total()
    cells = [name, *(f"{figure:.1f}" for figure in figures), f"{sum(map(len, replies)):,}"]
    print("| " + " | ".join(cells) + f" | {equal} of {len(replies)} |", flush=True)


if __name__ == "__main__":
    main()
