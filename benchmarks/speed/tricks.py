"""What each adjustment of the interpreter is worth: `run` with it, and without.

    python benchmarks/speed/tricks.py

A copy of the package loses one line at a time, and is timed as in run.py, with traces off.
Copies take turns. The cost is the median of each turn's difference from the package as it is.
"""

import argparse
import compileall
import shutil
import sys
import tempfile
from dataclasses import replace
from functools import partial
from pathlib import Path
from statistics import median

from contenders import CONTENDERS
from run import time_once
from server import Server

PACKAGE = Path(__file__).parents[2] / "src" / "promptablate"
TRICKS = {
    "Collecting garbage less often": ("cli/__init__.py", "gc.set_threshold(1_000_000, 20, 20)"),
    "Not collecting at exit": ("cli/__init__.py", "atexit.register(gc.freeze)"),
    "Not collecting while MLflow loads": ("reports/mlflow/child.py", "gc.disable()"),
    "Not collecting what MLflow loaded": ("reports/mlflow/child.py", "gc.freeze()"),
    "Hiding NumPy and pandas from MLflow": ("reports/mlflow/child.py", "    _import_mlflow()"),
}


def from_copy(copy, prepare, *arguments):
    return ["env", f"PYTHONPATH={copy}", *prepare(*arguments)]


def contender(copy, file=None, line=None):
    shutil.copytree(PACKAGE, copy / PACKAGE.name)
    if file:
        code = (path := copy / PACKAGE.name / file).read_text()
        assert code.count(line) == 1, line
        path.write_text(code.replace(line, line.replace(line.strip(), "pass")))
    compileall.compile_dir(copy, quiet=1, force=True)
    ours = CONTENDERS["promptablate"]
    return replace(ours, prepare=partial(from_copy, copy, ours.prepare))


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, default=5)
    parser.add_argument("--sizes", nargs="+", default=["27:0", "2000:200"], metavar="CALLS:MS")
    options = parser.parse_args()
    runs, sizes = options.runs, [tuple(map(int, size.split(":"))) for size in options.sizes]
    server = Server()
    with tempfile.TemporaryDirectory() as scratch:
        lines = {"": (), **TRICKS}
        copies = {n: contender(Path(scratch, str(at)), *lines[n]) for at, n in enumerate(lines)}
        seconds = {(name, size): [] for name in copies for size in sizes}
        for _ in range(runs):
            for (name, (calls, delay)), times in sorted(seconds.items(), key=lambda s: s[0][1]):
                timing = time_once(copies[name], server, delay, calls, Path(scratch), scratch)
                times.append(timing.seconds)
                print(name, calls, delay, timing, file=sys.stderr)
    print("| Seconds lost without |", *(f"{c:,} calls of {d} ms |" for c, d in sizes))
    print("|---|" + "--:|" * len(sizes))
    for name in TRICKS:
        lost = (
            [a - b for a, b in zip(seconds[name, s], seconds["", s], strict=True)] for s in sizes
        )
        print(
            f"| {name} |", *(f"{median(d):+.2f} ({min(d):+.1f} to {max(d):+.1f}) |" for d in lost)
        )
    print("| (The whole run) |", *(f"{median(seconds['', size]):.1f} |" for size in sizes))


if __name__ == "__main__":
    main()
