"""Peak memory of `promptablate run` on AA-LCR with four strategies, against a loopback server.

    python benchmarks/aa_lcr_memory.py problems/aa-lcr/AA-LCR_Dataset.csv

It samples the resident memory of the run and of its children (MLflow's) 20 times a second, and
exits with 1 if their sum ever reaches 1 GB. Linux only. The server's replies are canned, so the
scores mean nothing.
"""

import sys
import tempfile
import time
from pathlib import Path

from harness import Loopback, model_at, peak_mb, start_run

LIMIT_MB = 1000
STRATEGIES = ["plain", "xml", "step-by-step", "few-shot"]


def main(questions: Path) -> int:
    lengths = []

    def answer(call):
        server.calls.clear()  # or the server would keep every prompt
        if call.model == "judge":
            return "CORRECT"
        lengths.append(sum(len(text) for _, text in call.messages))
        return f"Answer: {len(lengths)}"

    with Loopback(answer) as server, tempfile.TemporaryDirectory() as folder:
        judge = model_at(server, "openai/judge")
        task = {"path": str(questions.resolve()), "judge": judge, "skip_invalid": True}
        started = time.monotonic()
        run = start_run(
            Path(folder), tasks=[task], models=[model_at(server)], strategies=STRATEGIES
        )
        own, total = peak_mb(run)
        disk = sum(path.stat().st_size for path in Path(folder).rglob("*") if path.is_file())
    print(f"{len(lengths)} prompts, {sum(lengths) / 1e6:.0f} million characters")
    print(f"peak: {own:.0f} MB in the run, {total:.0f} MB with its children")
    print(f"{time.monotonic() - started:.0f} s, {disk / 1e6:.0f} MB on disk")
    return run.returncode or int(total >= LIMIT_MB)


if __name__ == "__main__":
    sys.exit(main(Path(sys.argv[1])))
