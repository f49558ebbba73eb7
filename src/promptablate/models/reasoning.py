"""How each provider is told to reason, and the settings that it would refuse or ignore."""

import re
from dataclasses import replace
from typing import Any

from promptablate.errors import InputError
from promptablate.models.model import Model

# Anthropic requires a limit. Stored replies' keys hold these values, so they cannot change.
ANTHROPIC_MAX_TOKENS = 4096
ANTHROPIC_MAX_TOKENS_REASONING = 32_000
# Before version 4.6 Claude takes a number of tokens to think in, and no effort.
THINKING_BUDGETS = {"minimal": 1024, "low": 2048, "on": 8192, "medium": 8192}
LARGEST_THINKING_BUDGET = 24_000


def gpt_version(model_id: str) -> tuple[int, int] | None:
    found = re.match(r"(?:ft:)?(?:chat)?gpt-(\d+)(?:\.(\d+))?", model_id)
    return (int(found[1]), int(found[2] or 0)) if found else None


def is_openai_reasoner(model_id: str) -> bool:
    return bool(re.match(r"(ft:)?o\d", model_id)) or (gpt_version(model_id) or (0, 0)) >= (5, 0)


def openai_reasoning(model: Model, reasoning: str | None) -> dict[str, Any]:
    if reasoning is None:
        return {}
    is_on = reasoning != "off"
    effort = {"reasoning_effort": {"on": "medium", "off": "none"}.get(reasoning, reasoning)}
    if model.provider == "deepseek":
        thinking = {"thinking": {"type": "enabled" if is_on else "disabled"}}
        return thinking if reasoning in ("on", "off") else thinking | effort
    if model.provider == "gemini" or is_openai_reasoner(model.id):
        return effort
    if gpt_version(model.id):
        return {}
    # vLLM, SGLang and llama.cpp hand the switch to the model's chat template.
    switch = {"chat_template_kwargs": {"enable_thinking": is_on}}
    return switch if reasoning in ("on", "off") else switch | effort


def anthropic_reasoning(model_id: str, reasoning: str | None, max_tokens: int) -> dict[str, Any]:
    if reasoning is None:
        return {}
    if reasoning == "off":
        return {"thinking": {"type": "disabled"}}
    if _takes_thinking_budget(model_id):
        budget = min(THINKING_BUDGETS.get(reasoning, LARGEST_THINKING_BUDGET), max_tokens * 3 // 4)
        return {"thinking": {"type": "enabled", "budget_tokens": max(budget, 1024)}}
    adaptive: dict[str, Any] = {"thinking": {"type": "adaptive"}}
    if reasoning != "on":
        adaptive["output_config"] = {"effort": "low" if reasoning == "minimal" else reasoning}
    return adaptive


def with_checked_settings(model: Model, place: str) -> Model:
    if problem := _problem(model):
        raise InputError(f"{place}: {problem}")
    if model.provider == "anthropic" and model.spec.max_tokens is None:
        limit = ANTHROPIC_MAX_TOKENS_REASONING if model.reasons else ANTHROPIC_MAX_TOKENS
        return replace(model, spec=model.spec.model_copy(update={"max_tokens": limit}))
    return model


def _problem(model: Model) -> str | None:
    spec = model.spec
    if model.provider == "anthropic":
        if (spec.temperature or 0) > 1:
            return "Anthropic's temperature runs from 0 to 1."
        if model.reasons and spec.temperature not in (None, 1):
            return "Claude cannot reason at another temperature than 1. Remove 'temperature'."
        if model.reasons and spec.max_tokens and spec.max_tokens <= 1024:
            return "max_tokens includes Claude's reasoning, so it must be over 1024."
    if model.provider == "openai":
        version, reasoner = gpt_version(model.id), is_openai_reasoner(model.id)
        if model.reasons and version and not reasoner:
            return f"{model.id} is not a reasoning model. Remove 'reasoning'."
        if spec.reasoning == "off" and reasoner and (version or (0, 0)) < (5, 1):
            least = "minimal" if version else "low"
            return f"{model.id} cannot turn reasoning off. The least is 'reasoning: {least}'."
        always_reasons = reasoner and (version or (0, 0)) < (5, 1) and "chat" not in model.id
        if (always_reasons or (reasoner and model.reasons)) and spec.temperature not in (None, 1):
            return f"{model.id} cannot reason at another temperature than 1. Remove 'temperature'."
    return None


def _takes_thinking_budget(model_id: str) -> bool:
    found = re.search(r"claude-(?:[a-z]+-)?(\d)(?:[-.](\d)(?!\d))?", model_id)
    return bool(found and (int(found[1]), int(found[2] or 0)) < (4, 6))
