"""How close does `run`, with no setting, come to a server's limit of 20 requests a second?

    python benchmarks/rate_limit.py

The rate is 600 calls over the time from the first request to the last one accepted. Exits with 1
if it is under 90 % of the limit, or a trial is missing.
"""

import asyncio
import sys
import tempfile
import time
from bisect import bisect
from pathlib import Path

from harness import Fail, Loopback, model_at, results, solve, start_run, sums_task

LIMIT, CALLS = 20, 600


def sliding_second(accepted: list[float], now: float) -> bool:
    return len(accepted) - bisect(accepted, now - 1) < LIMIT


def calendar_second(accepted: list[float], now: float) -> bool:
    return len(accepted) - bisect(accepted, int(now)) < LIMIT


def bucket_of_five(accepted: list[float], now: float) -> bool:
    return all(n < 5 + (now - accepted[-n]) * LIMIT - 1 for n in range(1, len(accepted) + 1))


def measure(allows, retry_after: str | None, latency: float) -> bool:
    accepted: list[float] = []

    async def answer(call):
        now = time.monotonic()
        if not allows(accepted, now):
            return Fail(429, headers={"Retry-After": retry_after} if retry_after else {})
        accepted.append(now)
        await asyncio.sleep(latency)
        return solve(call)

    with Loopback(answer) as server, tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        tasks, models = [sums_task(folder, CALLS)], [model_at(server)]
        start_run(folder, tasks=tasks, models=models, strategies=["plain"], traces=False).wait()
        missing = results(folder)["scores"][0]["missing"]
    rate = len(accepted) / (accepted[-1] - accepted[0])
    refused = 1 - len(accepted) / len(server.calls)
    row = (allows.__name__.replace("_", " "), retry_after or "none", f"{1000 * latency:.0f} ms")
    print("|", " | ".join(row), f"| {rate:.1f} ({rate / LIMIT:.0%}) | {refused:.0%} | {missing} |")
    return rate >= 0.9 * LIMIT and not missing


if __name__ == "__main__":
    print("| Limit by | Retry-After | Reply takes | Calls a second | Refused | Missing |")
    print("|---|---|---|---|---|---|")
    cases = [(sliding_second, "1", 0.2), (calendar_second, None, 0), (bucket_of_five, "1", 1)]
    passed = [measure(*case) for case in cases]
    sys.exit(not all(passed))
