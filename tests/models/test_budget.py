import asyncio

import pytest

from lab import model_at, number_in, solve, sums
from loopback import Say
from promptablate import InputError

# Every reply costs a cent.
PRICE = {"input": 0, "output": 100}
STRATEGIES = ["plain", "xml", "step-by-step"]


async def for_a_cent(call):
    await asyncio.sleep(0.01)
    return Say(solve(call), output_tokens=100)


def test_the_budget_is_not_passed_with_calls_in_flight_and_the_sample_is_paired(lab, serve):
    server = serve(for_a_cent)
    entry = model_at(server, price=PRICE, max_tokens=100, concurrency=64)
    result = lab.run(entry, tasks=[sums(100)], strategies=STRATEGIES, budget=0.905)
    assert len(server.calls) == 90
    assert min(result.comparisons.n) >= 25
    assert max(map(number_in, server.calls)) > 60  # Not the top of the file.
    assert set(result.trials.error) == {"", "The budget of $0.905 ran out."}


def test_stored_replies_are_free_so_the_next_run_goes_on(lab, serve):
    server = serve(for_a_cent)
    entry = model_at(server, price=PRICE, max_tokens=100)
    counts = [lab.run(entry, budget=budget).scores.n[0] for budget in (0.045, 0, 0.045)]
    assert counts == [4, 4, 6]
    assert len(server.calls) == 6


def test_the_judge_is_paid_from_the_same_budget(lab, serve):
    model, judge = serve(for_a_cent), serve(lambda _: Say("CORRECT", output_tokens=100))
    task = {"questions": sums(20), "judge": model_at(judge, price=PRICE, max_tokens=100)}
    lab.run(model_at(model, price=PRICE, max_tokens=100, concurrency=1), tasks=[task], budget=0.105)
    assert judge.calls
    assert len(model.calls) + len(judge.calls) == 10


def test_a_budget_limits_replies_without_cutting_any_off_or_changing_what_is_stored(lab, serve):
    def long_winded(call):
        limit = call.body["max_tokens"]
        return Say(solve(call), "cut_off" if limit < 5000 else "end", 10, min(limit, 5000))

    server = serve(long_winded)
    entry = model_at(server, price={"input": 1, "output": 1}, concurrency=1)
    assert set(lab.run(entry, budget=1).trials.outcome) == {"right"}
    made = len(server.calls)
    assert made <= 8
    assert set(lab.run(entry).trials.outcome) == {"right"}
    assert len(server.calls) == made


def test_a_budget_needs_a_price(lab, serve):
    with pytest.raises(InputError, match=r"price of openai/x is unknown.*price: \{input"):
        lab.run(model_at(serve(solve)), budget=1)


def test_a_reply_that_never_ends_is_paid_for_twice_at_most_and_counted(lab, serve):
    server = serve(lambda call: Say("And", "cut_off", 10, call.body["max_tokens"]))
    entry = model_at(server, price={"input": 0, "output": 1})
    outcomes = [lab.run(entry, tasks=[sums(1)], budget=b).trials for b in (0.01, 1, 1)]
    assert [trials.outcome[0] for trials in outcomes] == ["missing", "cut_off", "cut_off"]
    assert [call.body["max_tokens"] for call in server.calls] == [4096, 16_384]
    assert outcomes[-1].cost[0] == pytest.approx((4096 + 16_384) / 1e6)
