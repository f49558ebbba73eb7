"""One trial as spans: the trial with its grade, and under it each call with its usage."""

import time
from collections.abc import Callable

from mlflow.entities import Span

from promptablate.core.call import Reply, Request
from promptablate.reports.mlflow.internals import ROOT_SPAN, finished_span
from promptablate.reports.mlflow.internals import SpanAttributeKey as Key
from promptablate.reports.mlflow.records import RunRecord, TrialRecord, shorten

# Characters of one message. The store has the whole of it.
TEXT_LIMIT = 8000


def trial_spans(
    trace_id: str,
    trial: TrialRecord,
    run: RunRecord,
    stored_call: Callable[[str], tuple[Request, Reply]],
) -> list[Span]:
    spans, times = [], []
    keys = trial.call_keys.split()
    for index, key in enumerate(keys):
        request, reply = stored_call(key)
        end = reply.received or time.time()
        times.append((end - reply.seconds, end))
        name = "judge" if index >= len(keys) - trial.judge_calls else run.params["model"]
        spans.append(
            finished_span(trace_id, ROOT_SPAN + 1 + index, name, times[-1], _call(request, reply))
        )

    times = times or [(time.time(), time.time())]
    whole = min(start for start, _ in times), max(end for _, end in times)
    name = shorten(f"{trial.id} · {run.name}", 250)
    error = shorten(trial.error or "missing", 1000) if trial.outcome == "missing" else None
    return [
        finished_span(trace_id, ROOT_SPAN, name, whole, _trial(trial, run, name), error),
        *spans,
    ]


def _trial(trial: TrialRecord, run: RunRecord, name: str) -> dict[str, object]:
    question = shorten(run.dataset.questions.get(trial.id, trial.id), TEXT_LIMIT)
    attributes: dict[str, object] = {
        Key.SPAN_TYPE: "CHAIN",
        Key.INPUTS: {
            "question": question,
            "id": trial.id,
            "identity": run.dataset.identities.get(trial.id, ""),
            "repeat": trial.repeat,
        },
        Key.OUTPUTS: {
            "reply": shorten(trial.reply, TEXT_LIMIT),
            "read": shorten(trial.read, TEXT_LIMIT),
            "answer": shorten(trial.answer, TEXT_LIMIT),
            "outcome": trial.outcome,
            "score": trial.score,
        },
        f"{Key.TRACE_TAG_PREFIX}mlflow.traceName": name,
        # Each tag costs MLflow two more queries a trace. The run says which cell this is.
        f"{Key.TRACE_TAG_PREFIX}outcome": trial.outcome,
    }
    if trial.cost is not None:
        attributes[Key.LLM_COST] = {"total_cost": trial.cost}
    return attributes


def _call(request: Request, reply: Reply) -> dict[str, object]:
    usage = reply.usage
    settings = ("temperature", "max_tokens", "top_p", "seed", "reasoning")
    message = {"role": "assistant", "content": shorten(reply.text, TEXT_LIMIT)}
    return {
        Key.SPAN_TYPE: "CHAT_MODEL",
        # In this form the UI shows the call as a chat.
        Key.MESSAGE_FORMAT: "openai",
        Key.MODEL: reply.model,
        Key.INPUTS: {
            "messages": [
                {"role": sent.role, "content": shorten(sent.content, TEXT_LIMIT)}
                for sent in request.messages
            ],
            **{name: value for name in settings if (value := getattr(request, name)) is not None},
        },
        Key.OUTPUTS: {"choices": [{"message": message, "finish_reason": reply.stop}]},
        Key.CHAT_USAGE: {
            "input_tokens": usage.input_tokens,
            "output_tokens": usage.output_tokens,
            "total_tokens": usage.input_tokens + usage.output_tokens,
            "cache_read_input_tokens": usage.cache_read_tokens,
            "cache_creation_input_tokens": usage.cache_write_tokens,
        },
        # Given no cost, MLflow would work one out from its own prices, at odds with the report.
        Key.LLM_COST: {},
        "reasoning_tokens": usage.reasoning_tokens,
    }
