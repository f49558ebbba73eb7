"""Models that think unless they are told not to."""

from contextlib import contextmanager
from unittest import mock

import pytest

from lab import model_at, number_in, solve, sums
from loopback import Say
from promptablate import InputError
from promptablate.experiments.grid import load_grid
from promptablate.experiments.plan import make_plan
from promptablate.models.families import thinks_by_default

CLAUDE = "anthropic/claude-sonnet-5"
PRICE = {"input": 1, "output": 1}


def limit_of(call):
    return call.body.get("max_tokens") or call.body["max_completion_tokens"]


def thinker(call):
    """Needs 25,000 tokens for two of the six questions."""
    needed = 25_000 if number_in(call) < 2 else 100
    if needed > limit_of(call):
        return Say(None, "cut_off", output_tokens=limit_of(call))
    return Say(solve(call), output_tokens=needed)


@contextmanager
def as_before():
    with (
        mock.patch("promptablate.models.model.thinks_by_default", return_value=False),
        mock.patch("promptablate.store.transcripts.code_version", return_value="earlier"),
    ):
        yield


def plan(lab, *models, **keys):
    return make_plan(load_grid(lab.experiment(*models, **keys)))


def test_a_model_is_known_by_its_name_at_any_host():
    thinkers = (
        "claude-sonnet-5 claude-haiku-5-5 anthropic/claude-opus-5.5 claude-mythos-preview o3 gpt-5 "
        "gpt-5.5 gpt-6-luna openai/gpt-6.1-sol gpt-oss-120b gemini-2.5-pro gemini-3.8-flash "
        "gemini-4-neon gemini-flash-latest deepseek-flash deepseek-v4-pro qwen/qwen3.8-27b"
    )
    others = (
        "claude-haiku-4-5-20251001 claude-3-5-sonnet claude-opus-4-8 gpt-4o gpt-5.4-mini "
        "gpt-5-chat-latest gemini-2.5-flash-lite gemini-2.0-flash deepseek-chat olmo-2 x"
    )
    assert list(filter(thinks_by_default, f"{thinkers} {others}".split())) == thinkers.split()


@pytest.mark.parametrize(
    ("model", "settings", "limit"),
    [
        (CLAUDE, {}, 32_000),
        (CLAUDE, {"reasoning": "off"}, 4096),
        (CLAUDE, {"max_tokens": 200}, 200),
        ("anthropic/claude-haiku-4-5", {}, 4096),
        ("openai/gpt-6-luna", {}, 16_384),
        ("openai/gpt-6-luna", {"reasoning": "off"}, 4096),
        ("gemini/gemini-3.8-flash", {}, 16_384),
        ("deepseek/deepseek-flash", {}, 16_384),
    ],
)
def test_it_gets_room_to_think(lab, serve, model, settings, limit):
    server = serve(solve)
    lab.run(model_at(server, model, price=PRICE, **settings), tasks=[sums(1)], budget=1)
    assert list(map(limit_of, server.calls)) == [limit]


@pytest.mark.parametrize(
    ("model", "keys"),
    [
        (CLAUDE, {}),
        (CLAUDE, {"batch": True}),
        ("openai/gpt-6-luna", {"budget": 9}),
        ("gemini/gemini-3.8-flash", {"budget": 9}),
        ("deepseek/deepseek-flash", {"budget": 9}),
    ],
)
def test_only_replies_that_the_old_limit_cut_off_are_asked_again(lab, serve, model, keys):
    server = serve(thinker)
    entry = model_at(server, model, price=PRICE)
    with as_before():
        assert list(lab.run(entry, **keys).trials.outcome) == ["cut_off"] * 2 + ["right"] * 4
    planned = plan(lab, entry, **keys)
    assert (planned.cells[0].calls_stored, planned.cells[0].calls_to_make) == (4, 2)
    assert "cut off are asked again: 2." in planned.notes[-1]
    server.calls.clear()
    assert set(lab.run(entry, **keys).trials.outcome) == {"right"}
    assert set(map(number_in, server.calls)) == {0, 1}
    server.calls.clear()
    assert set(lab.run(entry, **keys).trials.outcome) == {"right"}
    assert (server.calls, plan(lab, entry, **keys).notes) == ([], ())


@pytest.mark.parametrize("batch", [True, False])
def test_a_batch_that_was_sent_with_the_old_limit_is_collected(lab, serve, batch):
    server = serve(thinker)
    server.lose_batch_receipts = 1
    entry = model_at(server, CLAUDE, retries=0)
    with as_before():
        assert lab.run(entry, batch=True).scores.n[0] == 0
    assert set(lab.run(entry, batch=batch).trials.outcome) == {"right"}
    assert list(map(limit_of, server.calls)) == [4096] * 6 + [32_000] * 2


def test_a_limit_that_the_user_set_is_kept_and_lends_no_reply_to_another(lab, serve):
    server = serve(thinker)
    for limit, cut_off in ((4096, 2), (32_000, 0), (4096, 2)):
        trials = lab.run(model_at(server, CLAUDE, max_tokens=limit)).trials
        assert list(trials.outcome).count("cut_off") == cut_off
    assert len(server.calls) == 12


def test_a_reply_that_fills_the_new_room_is_not_asked_again(lab, serve):
    server = serve(lambda call: Say(None, "cut_off", output_tokens=limit_of(call) - 3))
    entries = [model_at(server, name, price=PRICE) for name in (CLAUDE, "gemini/gemini-3.8-flash")]
    for _ in range(2):
        assert set(lab.run(*entries, tasks=[sums(1)], budget=9).trials.outcome) == {"cut_off"}
    assert sorted(map(limit_of, server.calls)) == [16_384, 32_000, 65_536]


TOOLS = [{"type": "function", "function": {"name": "add", "parameters": {"type": "object"}}}]


@pytest.mark.parametrize(
    ("entry", "columns", "complaint"),
    [
        ({"model": CLAUDE, "temperature": 0}, {}, "takes no 'temperature'"),
        ({"model": "anthropic/claude-opus-5-5", "reasoning": "off"}, {}, "'reasoning: low'"),
        ({"model": "openai/gpt-6-luna", "temperature": 0}, {}, "Remove 'temperature'"),
        ({"model": "openai/gpt-6-luna", "top_p": 0.5}, {}, "no 'top_p' while it reasons"),
        ({"model": "openai/gpt-6-luna"}, {"tools": TOOLS}, "no 'tools' while it reasons"),
    ],
)
def test_what_it_refuses_is_an_error_in_the_plan(lab, entry, columns, complaint):
    with pytest.raises(InputError, match=complaint):
        plan(lab, entry, tasks=[sums(1, **columns)])
