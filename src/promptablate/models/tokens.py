"""Token counts before any call, when no provider's tokenizer is at hand."""

from collections.abc import Iterable

from promptablate.core.call import Message

PER_MESSAGE = 4


def estimated_tokens(text: str) -> int:
    """Four characters of English to a token, or one of Korean."""
    wide = 0 if text.isascii() else (len(text.encode()) - len(text)) // 2
    return (len(text) - wide) // 4 + wide


def estimated_input(messages: Iterable[Message]) -> int:
    return sum(estimated_tokens(message.content) + PER_MESSAGE for message in messages)


def most_input(messages: Iterable[Message]) -> int:
    """A bound for budgets: a token is at least a byte, and a chat template adds some."""
    return 64 + sum(len(message.content.encode()) + 4 * PER_MESSAGE for message in messages)
