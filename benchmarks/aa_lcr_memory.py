"""Peak memory of `promptablate run` on AA-LCR with four strategies, against a loopback server.

    python benchmarks/aa_lcr_memory.py problems/aa-lcr/AA-LCR_Dataset.csv

It samples the resident memory of the run and of its children (MLflow's) 20 times a second, and
exits with 1 if their sum ever reaches 1 GB. Linux only. The server's replies are canned, so the
scores mean nothing.
"""

import json
import os
import subprocess
import sys
import tempfile
import time
from contextlib import suppress
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))
from loopback import Loopback

LIMIT_MB = 1000
STRATEGIES = ["plain", "xml", "step-by-step", "few-shot"]


def resident_mb(pid: int) -> list[float]:
    """Of a process, and then of each of its descendants."""
    sizes = []
    with suppress(OSError):  # it may end while we look
        pages = int(Path(f"/proc/{pid}/statm").read_text().split()[1])
        sizes.append(pages * os.sysconf("SC_PAGE_SIZE") / 1e6)
        for stat in Path("/proc").glob("[0-9]*/stat"):
            with suppress(OSError):
                if int(stat.read_text().rpartition(")")[2].split()[1]) == pid:
                    sizes += resident_mb(int(stat.parent.name))
    return sizes


def main(questions: Path) -> int:
    lengths = []

    def answer(call):
        server.calls.clear()  # or the server would keep every prompt
        if call.model == "judge":
            return "CORRECT"
        lengths.append(len(call.prompt))
        return f"Answer: {len(lengths)}"

    with Loopback(answer) as server, tempfile.TemporaryDirectory() as folder:
        model = {"model": "openai/model", "base_url": server.openai_url}
        judge = model | {"model": "openai/judge"}
        task = {"path": str(questions.resolve()), "judge": judge, "skip_invalid": True}
        experiment = Path(folder, "aa-lcr.yaml")
        experiment.write_text(
            json.dumps({"tasks": [task], "models": [model], "strategies": STRATEGIES})
        )
        command = [sys.executable, "-m", "promptablate", "run", str(experiment)]
        started, own, total = time.monotonic(), 0.0, 0.0
        with subprocess.Popen(command, stdout=subprocess.DEVNULL) as run:
            while run.poll() is None:
                sizes = resident_mb(run.pid) or [0.0]
                own, total = max(own, sizes[0]), max(total, sum(sizes))
                time.sleep(0.05)
        disk = sum(path.stat().st_size for path in Path(folder).rglob("*") if path.is_file())
    print(f"{len(lengths)} prompts, {sum(lengths) / 1e6:.0f} million characters")
    print(f"peak: {own:.0f} MB in the run, {total:.0f} MB with its children")
    print(f"{time.monotonic() - started:.0f} s, {disk / 1e6:.0f} MB on disk")
    return run.returncode or int(total >= LIMIT_MB)


if __name__ == "__main__":
    sys.exit(main(Path(sys.argv[1])))
