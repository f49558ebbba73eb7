import asyncio
import random

from lab import Lab, model_at, number_in, solve, sums

KEYS = {"tasks": [sums(150)], "strategies": ["plain", "step-by-step"], "stop": "early"}


def helped_by_steps(call):
    return solve(call) if "step by step" in call.prompt or number_in(call) % 2 else "Answer: 0"


def test_a_clear_gain_stops_early_and_a_second_run_makes_no_call(lab, serve):
    server = serve(helped_by_steps)
    result = lab.run(model_at(server), **KEYS).to_dict()
    made = len(server.calls)
    assert result["comparisons"][0]["verdict"] == "better"
    assert made < 120
    assert (result["savings"]["calls_made"], result["savings"]["calls_saved"]) == (made, 300 - made)
    lab.run(model_at(server), **KEYS)
    assert len(server.calls) == made


def test_the_order_in_which_replies_arrive_changes_nothing(lab, serve):
    def outcome(seed):
        dice = random.Random(seed)

        async def unevenly(call):
            await asyncio.sleep(dice.expovariate(50))
            return helped_by_steps(call)

        result = Lab(lab.folder / str(seed)).run(model_at(serve(unevenly)), **KEYS, repeats=2)
        return result.to_dict()["comparisons"], result.trials.drop(columns="seconds").to_csv()

    assert outcome(1) == outcome(2)


def test_an_open_comparison_goes_on_with_the_baseline_after_another_stops(lab, serve):
    keys = KEYS | {"strategies": ["plain", "step-by-step", "xml"]}
    result = lab.run(model_at(serve(helped_by_steps)), **keys)
    asked = result.trials.groupby("strategy").size()
    assert asked["step-by-step"] < 75
    assert asked["plain"] == asked["xml"] == 150
    assert list(result.comparisons.verdict) == ["better", "unclear"]
