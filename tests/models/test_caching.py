import asyncio
import json

from hypothesis import given
from hypothesis import strategies as st

from lab import model_at, solve, sums
from promptablate.core.call import Message, Request
from promptablate.models.caching import marked_messages

DOCUMENT = "A line of the report.\n" * 400
MARK = {"cache_control": {"type": "ephemeral"}}


def marked_text(call):
    """The prompt up to the cache mark, or None."""
    text = ""
    for content in (call.body.get("system", ""), *(m["content"] for m in call.body["messages"])):
        for block in [{"text": content}] if isinstance(content, str) else content:
            text += block["text"]
            if "cache_control" in block:
                return text
    return None


def task_on(lab, *counts):
    questions = sums(sum(counts))
    names = [f"{at}.txt" for at, count in enumerate(counts) for _ in range(count)]
    for question, name in zip(questions, names, strict=True):
        question["documents"] = [lab.write(name, f"{name}\n{DOCUMENT}")]
    return [{"questions": questions, "documents": "."}]


def test_the_first_call_on_a_document_goes_ahead_of_the_rest(lab, serve):
    cached, misses = set(), []

    async def answer(call):
        prefix = marked_text(call)
        if prefix not in cached:
            misses.append(prefix)
            await asyncio.sleep(0.1)
            cached.add(prefix)
        return solve(call)

    server = serve(answer)
    strategies = ["plain", "step-by-step", "few-shot"]
    lab.run(model_at(server, "anthropic/x"), tasks=task_on(lab, 4, 5), strategies=strategies)
    assert len(server.calls) == 27
    assert len(misses) == 2
    assert all(DOCUMENT.strip() in prefix for prefix in misses)


def test_a_prefix_that_no_other_call_reads_is_not_written_to_the_cache(lab, serve):
    server = serve(solve)
    lab.run(model_at(server, "anthropic/x"), tasks=task_on(lab, 1, 2))
    assert sorted(marked_text(call) is None for call in server.calls) == [False, False, True]


def test_a_long_system_prompt_and_a_templates_opening_are_cached(lab, serve):
    server = serve(solve)
    strategies = [
        {"system": lab.write("s.txt", DOCUMENT), "user": lab.write("u.txt", "Hi\n{question}")}
    ]
    lab.run(model_at(server, "anthropic/x"), strategies=strategies)
    assert {marked_text(call) for call in server.calls} == {DOCUMENT + "Hi\n"}


def test_a_short_prompt_has_no_mark(lab, serve):
    server = serve(solve)
    lab.run(model_at(server, "anthropic/x"), strategies=["few-shot"])
    assert "cache_control" not in json.dumps([call.body for call in server.calls])


@given(st.lists(st.text(), min_size=1, max_size=3), st.integers(0, 20))
def test_a_mark_changes_no_text_and_leaves_no_blank_block(endings, past):
    messages = tuple(Message("user", DOCUMENT + ending) for ending in endings)
    marked = marked_messages(Request(messages, shared_prefix=len(DOCUMENT) + past), MARK)
    for message, sent in zip(messages, (m["content"] for m in marked), strict=True):
        blocks = [sent] if isinstance(sent, str) else [block["text"] for block in sent]
        assert "".join(blocks) == message.content
        assert all(block.strip() for block in blocks)
