"""One spelling for the characters that keys and replies write in several."""

import re
import unicodedata

_PLAIN = {code: code - 0xFEE0 for code in range(0xFF01, 0xFF5F)}  # full-width forms
_PLAIN |= {
    ord(a): ord(b) for a, b in zip("−–“”‘’。\u3000\u00a0\u202f\u2009", "--\"\"''.    ", strict=True)
}
_PLAIN |= {first + n: ord("①") + n for first in map(ord, "❶➀➊⑴") for n in range(10)}
_UNUSUAL = re.compile(f"[{''.join(map(chr, _PLAIN))}\u200b\ufeff]")


def plain_characters(text: str) -> str:
    """Unlike NFKC, this keeps ③ apart from 3, and 5² apart from 52."""
    if text.isascii():
        return text
    text = unicodedata.normalize("NFC", text)
    return _UNUSUAL.sub(lambda m: chr(_PLAIN[ord(m[0])]) if ord(m[0]) in _PLAIN else "", text)
