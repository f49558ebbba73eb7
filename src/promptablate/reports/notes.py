"""Notes, and a gate's reasons, in the report's language. What a provider said stays as it is."""

import re
import tomllib
from functools import cache
from importlib.resources import files

FIELD = re.compile(r"\{(\w)\}")
# Past this length a note is mostly quoted data, and the patterns would be slow on it.
LONGEST = 2000


def translated(note: str, lang: str, kind: str = "notes") -> str:
    if lang != "en" and len(note) <= LONGEST:
        for english, other in _patterns(lang, kind):
            note = english.sub(other, note)
    return note


def translations(lang: str, kind: str = "notes") -> dict[str, str]:
    source = files(__package__) / "phrases" / f"{kind}.{lang}.toml"
    return tomllib.loads(source.read_text(encoding="utf-8"))


@cache
def _patterns(lang: str, kind: str) -> list[tuple[re.Pattern[str], str]]:
    return [
        (_pattern(english), FIELD.sub(r"\\g<\1>", other))
        for english, other in translations(lang, kind).items()
    ]


def _pattern(english: str) -> re.Pattern[str]:
    pieces = FIELD.split(english)
    pieces[::2] = map(re.escape, pieces[::2])
    pieces[1::2] = [f"(?P<{f}>{'[0-9][0-9,.]*' if f in 'nm' else '.+?'})" for f in pieces[1::2]]
    start = "^" if english.startswith("{") else ""
    # Text before a last full stop may hold full stops of its own, as a file's name does.
    end = "$" if re.search(r"\{[a-l]\}\.$", english) else ""
    return re.compile(start + "".join(pieces) + end)
