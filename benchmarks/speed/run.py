"""Times `promptablate run` beside other evaluation tools, as whole processes on one server.

Each contender starts in an empty folder, asks 2,000 questions 64 at a time, grades the replies and
exits. A run counts only if the server saw every question exactly once. One small untimed run comes
first, so that compiled bytecode and the disk cache are warm for all. Prints a Markdown table.

Install the peers in a folder of their own (promptfoo needs Node.js 22.22 or later):

    python -m venv PEERS/venv
    PEERS/venv/bin/pip install inspect-ai==0.3.298 'lm-eval[api]==0.4.13' openai
    micromamba create -p PEERS/node -c conda-forge nodejs=24
    PATH=PEERS/node/bin:$PATH npm install --prefix PEERS/promptfoo promptfoo@0.126.0

Then, with the Python in which promptablate is installed:

    python benchmarks/speed/run.py --peers PEERS

promptfoo reports home even with its telemetry off, so with promptfoo among the contenders the
script moves itself into a network namespace that has only loopback. That needs Linux and `ip`.
"""

import argparse
import json
import os
import resource
import socket
import sqlite3
import subprocess
import sys
import tempfile
import time
from collections import defaultdict
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path
from statistics import median

from contenders import CONCURRENCY, CONTENDERS
from server import Server

WARM_UP_CALLS = 4
SETTINGS = {
    "OPENAI_API_KEY": "unused",
    "LOOPBACK_API_KEY": "unused",
    "HF_HUB_OFFLINE": "1",
    "LITELLM_LOCAL_MODEL_COST_MAP": "true",
    "MLFLOW_DISABLE_TELEMETRY": "true",
    "MLFLOW_MODEL_CATALOG_URI": "",
    "PROMPTFOO_DISABLE_TELEMETRY": "1",
    "PROMPTFOO_DISABLE_UPDATE": "1",
}


@dataclass(frozen=True)
class Timing:
    seconds: float
    cpu_seconds: float
    most_in_flight: int
    traces: int


def time_once(contender, server, delay, calls, peers, home):
    server.reset(contender.reply, delay / 1000)
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        write_questions(folder, calls)
        command = [str(part) for part in contender.prepare(folder, server.url, peers)]
        environment = SETTINGS | {
            "PATH": f"{peers / 'node/bin'}{os.pathsep}{os.environ['PATH']}",
            "HOME": home,
            "HF_HOME": str(folder / "huggingface"),
            "PROMPTFOO_CONFIG_DIR": str(folder / "promptfoo"),
        }
        with (folder / "output.log").open("wb") as log:
            cpu, start = children_cpu(), time.perf_counter()
            process = subprocess.run(command, cwd=folder, env=environment, stdout=log, stderr=log)
            seconds = time.perf_counter() - start
        if process.returncode or not server.calls == len(server.questions) == calls:
            sys.exit(
                f"{(folder / 'output.log').read_text(errors='replace')[-3000:]}\n"
                f"{contender.title} exited with {process.returncode} after {server.calls} calls "
                f"for {len(server.questions)} of {calls} questions."
            )
        traces = count_traces(folder) if contender.traced else 0
        return Timing(seconds, children_cpu() - cpu, server.most_in_flight, traces)


def write_questions(folder, count):
    rows = (
        {"id": f"q{n}", "question": f"What is {n + 42} minus {n}?", "answer": "42"}
        for n in range(count)
    )
    (folder / "questions.jsonl").write_text("".join(json.dumps(row) + "\n" for row in rows))


def children_cpu():
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


def count_traces(folder):
    with closing(sqlite3.connect(folder / "mlflow.db")) as database:
        return database.execute("SELECT count(*) FROM trace_info").fetchone()[0]


def print_table(timings, options):
    print(
        f"{options.calls:,} calls, {CONCURRENCY} at a time, on {os.cpu_count()} cores. "
        f"Seconds for the whole process: median (range) of {options.runs}. "
        f"The last three columns are at {options.delays[-1]} ms.\n"
    )
    delays = [f"{delay} ms a call" for delay in options.delays]
    rows = [["Tool", "Version", *delays, "CPU seconds", "Most calls at once", "Traces stored"]]
    rows.append(["---", "---", *["--:"] * (len(delays) + 3)])
    for name in options.only:
        contender = CONTENDERS[name]
        row = [contender.title, f"{contender.package} {contender.version(options.peers)}"]
        for delay in options.delays:
            seconds = [timing.seconds for timing in timings[name, delay]]
            spread = f" ({min(seconds):.1f}–{max(seconds):.1f})" if options.runs > 1 else ""
            row.append(f"{median(seconds):.1f}{spread}")
        last = timings[name, options.delays[-1]]
        row.append(f"{median(timing.cpu_seconds for timing in last):.1f}")
        row.append(str(max(timing.most_in_flight for timing in last)))
        row.append(f"{min(timing.traces for timing in last):,}" if contender.traced else "")
        rows.append(row)
    for row in rows:
        print(f"| {' | '.join(row)} |")


def keep_to_loopback():
    if [name for _, name in socket.if_nameindex()] == ["lo"]:
        return
    if os.environ.get("SPEED_IN_NAMESPACE"):
        sys.exit("The network namespace has more than loopback, so promptfoo was not run.")
    script = 'ip link set lo up && SPEED_IN_NAMESPACE=1 exec "$@"'
    unshare = ["unshare", "--net", "--map-root-user", "sh", "-c", script, "sh"]
    os.execvp("unshare", [*unshare, sys.executable, *sys.argv])


def main():
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("--peers", type=lambda path: Path(path).resolve(), default="peers")
    parser.add_argument("--only", nargs="+", choices=CONTENDERS, default=list(CONTENDERS))
    parser.add_argument("--delays", nargs="+", type=int, default=[0, 200], metavar="MS")
    parser.add_argument("--runs", type=int, default=3)
    parser.add_argument("--calls", type=int, default=2000)
    options = parser.parse_args()
    if "promptfoo" in options.only:
        keep_to_loopback()

    server, timings = Server(), defaultdict(list)
    with tempfile.TemporaryDirectory() as home:
        for name in options.only:
            time_once(CONTENDERS[name], server, 0, WARM_UP_CALLS, options.peers, home)
        # Contenders take turns, so that a slow spell of the machine falls on all of them.
        for _ in range(options.runs):
            for delay in options.delays:
                for name in options.only:
                    contender = CONTENDERS[name]
                    timing = time_once(contender, server, delay, options.calls, options.peers, home)
                    timings[name, delay].append(timing)
                    print(f"{name} at {delay} ms: {timing}", file=sys.stderr)
    print_table(timings, options)


if __name__ == "__main__":
    main()
