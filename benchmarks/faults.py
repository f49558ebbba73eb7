"""Do faults and kills change a result, or repeat a paid call?

    python benchmarks/faults.py

One study is run on a sound server, and again on one that fails 30 % of its calls (429, 500,
resets, stalls and broken JSON, in equal shares). That run is killed with SIGKILL at 20 random
moments: 16 among its calls, and 4 after them, while it writes its report and MLflow's runs.
For every request the server looks in the store, to see whether the reply was already there.
Exits with 1 if one was, or if the results differ.
"""

import asyncio
import csv
import random
import sqlite3
import sys
import tempfile
import time
from collections import Counter
from contextlib import closing, suppress
from pathlib import Path

from harness import Fail, Loopback, model_at, number_in, results, solve, start_run, sums_task

QUESTIONS, STRATEGIES = 500, ["plain", "xml"]
CALLS = QUESTIONS * len(STRATEGIES)
KILLS_AMONG_CALLS, KILLS_AFTER = 16, 4
FAULTS = [Fail(429), Fail(500), *(Fail(how=how) for how in ("reset", "stall", "broken"))]


def reply(call):
    return (
        solve(call) if number_in(call) % (5 if "<question>" in call.prompt else 3) else "Answer: 0"
    )


def stored(folder: Path, prompt: str | None = None) -> int:
    """How many replies the store holds, to this prompt or in all."""
    query = "SELECT count(*) FROM calls WHERE ?1 IS NULL OR request ->> '$.messages[0][1][0]' = ?1"
    address = f"file:{folder}/.promptablate/replies.db?mode=ro"
    with suppress(sqlite3.OperationalError), closing(sqlite3.connect(address, uri=True)) as db:
        return db.execute(query, (prompt,)).fetchone()[0]
    return 0


def start(folder: Path, server: Loopback):
    model = model_at(server, concurrency=16, timeout=1)
    return start_run(
        folder, tasks=[sums_task(folder, QUESTIONS)], models=[model], strategies=STRATEGIES
    )


def findings(folder: Path) -> tuple:
    """Everything but the time that calls took."""
    with (folder / "analysis/study/trials.csv").open(encoding="utf-8-sig") as file:
        trials = [row | {"seconds": "", "call_keys": ""} for row in csv.DictReader(file)]
    found = results(folder)
    return trials, [score | {"seconds": 0} for score in found["scores"]], found["comparisons"]


def main(clean: Path, faulty: Path) -> int:
    dice, counts, answered = random.Random(0), Counter(), Counter()

    async def unreliably(call):
        counts["already stored"] += stored(faulty, call.prompt)
        await asyncio.sleep(dice.uniform(0, 0.05))
        if dice.random() < 0.3:
            counts["failed"] += 1
            return dice.choice(FAULTS)
        answered[call.prompt] += 1
        return reply(call)

    with Loopback(reply) as server:
        start(clean, server).wait()
    moments = random.Random(1)
    with Loopback(unreliably) as server:
        for after in sorted(moments.sample(range(1, CALLS - 50), KILLS_AMONG_CALLS)):
            run, seen = start(faulty, server), len(server.calls)
            while run.poll() is None and (len(answered) < after or len(server.calls) == seen):
                time.sleep(0.002)
            run.kill()
            counts["kills"] += run.wait() < 0
        while counts["kills"] < KILLS_AMONG_CALLS + KILLS_AFTER:
            run = start(faulty, server)
            while run.poll() is None and stored(faulty) < CALLS:
                time.sleep(0.02)
            time.sleep(moments.uniform(0.5, 4))
            run.kill()
            counts["kills"] += run.wait() < 0
        status = start(faulty, server).wait()
    # Shows that the look in the store can find a reply.
    assert stored(faulty, server.calls[0].prompt) == 1
    same = findings(faulty) == findings(clean)
    print(f"{len(server.calls)} requests, {counts['failed']} failed, {counts['kills']} kills")
    print(f"stored calls made again: {counts['already stored']}")
    print(f"replies in flight at a kill, and so asked again: {answered.total() - len(answered)}")
    print(f"last run's exit status: {status}; results equal the clean run's: {same}")
    return int(bool(status or counts["already stored"] or not same))


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as one, tempfile.TemporaryDirectory() as other:
        sys.exit(main(Path(one), Path(other)))
