"""Texts as replies.db holds them. Left whole, a reply of 2 KB would take a page of 4 KB."""

import zlib

from promptablate.store.packing import Garbled

# What most rows hold, so that even a short one shrinks. Stored rows need it, so it never changes.
_COMMON = (
    b'{"messages":[["system",[""]],["assistant",["Answer: "]],["user",["End your reply with '
    b'\\"Answer:\\" followed by the number.\\n\\n"]]],"stop":null,"temperature":0.0,"max_tokens":'
    b'{"text":"","stop":"end","usage":{"input_tokens":0,"output_tokens":0,"cache_read_tokens":0,'
    b'"cache_write_tokens":0,"reasoning_tokens":0},"model":"","seconds":0.,"received":17,'
    b'"batched":false}'
)
# A larger window takes longer to set up than a row takes to compress.
_WINDOW_BITS, _MEMORY_LEVEL = 13, 5


def compressed(text: str | bytes) -> bytes:
    squeezer = zlib.compressobj(3, zlib.DEFLATED, _WINDOW_BITS, _MEMORY_LEVEL, zdict=_COMMON)
    return squeezer.compress(text.encode() if isinstance(text, str) else text) + squeezer.flush()


def expanded(stored: object) -> str:
    """Formats 1 and 2 held plain text. A checksum tells of any damage to the rest."""
    if isinstance(stored, str):
        return stored
    try:
        stretcher = zlib.decompressobj(_WINDOW_BITS, zdict=_COMMON)
        text = stretcher.decompress(stored).decode()  # type: ignore[arg-type]
    except (zlib.error, TypeError, UnicodeDecodeError) as error:
        raise Garbled("a text cannot be read") from error
    if not stretcher.eof:
        raise Garbled("a text is cut short")
    return text
