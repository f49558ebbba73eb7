"""Ollama answers 200 to a prompt that is too long, having dropped part of it."""

from promptablate.core.call import Reply, Request
from promptablate.core.errors import CallError, Fault
from promptablate.models.tokens import estimated_input

SMALLEST_CONTEXT = 2048


def check_compatible_reply(request: Request, reply: Reply, fingerprint: object) -> None:
    """For an Ollama that was named by `base_url`, and so could not be told not to drop text."""
    if fingerprint == "fp_ollama":
        check_whole_prompt_was_read(request, reply, "Name the model as ollama/... with 'context'.")


def check_whole_prompt_was_read(request: Request, reply: Reply, fix: str) -> None:
    """Judged by the count of tokens read: far too few, or just what fills a context."""
    read, expected = reply.usage.input_tokens, estimated_input(request.messages)
    fills_context = read >= SMALLEST_CONTEXT - 1 and (read + 1) % SMALLEST_CONTEXT <= 1
    # No tokenizer needs under 40 % of the estimate.
    if (expected > SMALLEST_CONTEXT // 2 and 0 < read < 0.4 * expected) or (
        fills_context and read < 1.25 * expected
    ):
        raise CallError(
            Fault.REQUEST,
            f"Ollama read only {read:,} tokens of a prompt of about {expected:,}. {fix}",
        )
