"""What the benchmarks of `run` share: the tests' loopback server, a workspace, and memory use."""

import compileall
import json
import os
import random
import re
import subprocess
import sys
import time
import zlib
from contextlib import suppress
from functools import cache
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))
from lab import model_at, number_in, solve, sums
from loopback import Fail, Loopback, Say
from samples import TOOL, data_url

__all__ = ["TOOL", "Fail", "Loopback", "Say", "data_url", "model_at", "number_in", "solve"]

ROOT = Path(__file__).parents[1]
STRATEGIES = ["plain", "xml", "step-by-step", "few-shot"]
WORDS = re.findall("[a-z]{2,}", " ".join(p.read_text("utf-8") for p in ROOT.glob("docs/*.md")))
_PROSE = " ".join(random.Random(0).choices(WORDS, k=200_000))


def long_reply(call) -> str:
    """2 KB, and right three times in four."""
    start = zlib.crc32(repr(call.messages).encode()) % (len(_PROSE) - 2000)
    return f"{_PROSE[start : start + 2000]}\n{solve(call) if start % 4 else 'Answer: 0'}"


def sums_task(folder: Path, count: int) -> str:
    (folder / "sums.jsonl").write_text("".join(json.dumps(row) + "\n" for row in sums(count)))
    return "sums.jsonl"


@cache
def installed(checkout: Path) -> str:
    """Its `src`, compiled as an installer would leave it."""
    compileall.compile_dir(checkout / "src", quiet=1)
    return str(checkout / "src")


def start_run(folder: Path, source: Path = ROOT, **keys: object) -> subprocess.Popen[bytes]:
    """`promptablate run` from a checkout. Its report goes to `folder`/analysis/study."""
    (folder / "study.yaml").write_text(json.dumps(keys))
    command = [sys.executable, "-m", "promptablate", "run", str(folder / "study.yaml")]
    environment = os.environ | {"PYTHONPATH": installed(source)}
    return subprocess.Popen(
        command, env=environment, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL
    )


def results(folder: Path) -> dict:
    return json.loads((folder / "analysis" / "study" / "results.json").read_text("utf-8"))


def peak_mb(process: subprocess.Popen[bytes]) -> tuple[float, float]:
    """Waits for it. Its own peak resident memory, and that of it and its children. Linux only."""
    own = total = 0.0
    while process.poll() is None:
        sizes = _resident_mb(process.pid) or [0.0]
        own, total = max(own, sizes[0]), max(total, sum(sizes))
        time.sleep(0.05)
    return own, total


def _resident_mb(pid: int) -> list[float]:
    sizes = []
    with suppress(OSError):  # It may end while we look.
        pages = int(Path(f"/proc/{pid}/statm").read_text().split()[1])
        sizes.append(pages * os.sysconf("SC_PAGE_SIZE") / 1e6)
        for stat in Path("/proc").glob("[0-9]*/stat"):
            with suppress(OSError):
                if int(stat.read_text().rpartition(")")[2].split()[1]) == pid:
                    sizes += _resident_mb(int(stat.parent.name))
    return sizes
