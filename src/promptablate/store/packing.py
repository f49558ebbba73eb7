"""Requests and replies as stored text, and the keys that they are stored under."""

import hashlib
import json
from collections.abc import Callable, Sequence
from typing import Any

from promptablate.core.call import Call, Message, Reply, Request, Usage

# Shorter texts cost less to repeat than to look up.
SHARED_TEXT_CHARS = 500


class Garbled(Exception):
    """A stored text is not one that we wrote."""


def call_key(model: str, request: Request, repeat: int, occurrence: int) -> str:
    """Changing this would orphan every stored reply. Settings left unset are not part of it."""
    settings = {name: value for name, value in _settings(request).items() if value is not None}
    messages = [[message.role, message.content] for message in request.messages]
    return digest(json.dumps([model, settings, messages, repeat, occurrence], sort_keys=True))


def digest(text: str) -> str:
    return hashlib.sha256(text.encode()).hexdigest()[:32]


def pack_request(call: Call, keep: Callable[[str], str]) -> str:
    """`keep` stores a text that other requests hold too, and returns its hash."""
    messages = call.request.messages
    # All but the last message are a system prompt or examples, which every question repeats.
    repeated = (*call.documents, *(message.content for message in messages[:-1]))
    shared = [text for text in repeated if len(text) >= SHARED_TEXT_CHARS]
    packed = [[message.role, _pieces(message.content, shared, keep)] for message in messages]
    return _json({"messages": packed, **_settings(call.request)})


def unpack_request(packed: str, kept: Callable[[str], str]) -> Request:
    try:
        fields = json.loads(packed)
        messages = []
        for role, pieces in fields.pop("messages"):
            pieces[1::2] = map(kept, pieces[1::2])
            messages.append(Message(role, "".join(pieces)))
        return Request(tuple(messages), stop=tuple(fields.pop("stop") or ()), **fields)
    except (ValueError, LookupError, TypeError, AttributeError) as error:
        raise Garbled("a request cannot be read") from error


def pack_reply(reply: Reply) -> str:
    return _json(vars(reply) | {"usage": vars(reply.usage)})


def unpack_reply(packed: str) -> Reply:
    try:
        fields = json.loads(packed)
        return Reply(usage=Usage(**fields.pop("usage")), **fields)
    except (ValueError, LookupError, TypeError, AttributeError) as error:
        raise Garbled("a reply cannot be read") from error


def _pieces(content: str, shared: Sequence[str], keep: Callable[[str], str]) -> list[str]:
    """The content as plain text and hashes of shared texts, by turns."""
    pieces = [content]
    for text in shared:
        for at in range(len(pieces) - 1, -1, -2):
            before, found, after = pieces[at].partition(text)
            if found:
                pieces[at : at + 1] = [before, keep(text), after]
    return pieces


def _settings(request: Request) -> dict[str, Any]:
    return {
        # 1 and 1.0 are one setting.
        "temperature": None if request.temperature is None else float(request.temperature),
        "top_p": None if request.top_p is None else float(request.top_p),
        "max_tokens": request.max_tokens,
        "seed": request.seed,
        "stop": list(request.stop) or None,
        "reasoning": request.reasoning,
    }


def _json(value: object) -> str:
    return json.dumps(value, ensure_ascii=False, separators=(",", ":"))
