"""The report's sentences in one language, and its ways of writing numbers."""

import tomllib
from collections.abc import Sequence
from functools import cache
from importlib.resources import files
from string import Formatter
from typing import Any

from promptablate.core.errors import InputError, did_you_mean
from promptablate.reports.language import Lang

ABSENT = "–"
# So that 31.25 is shown as 31.3, as a reader would round it.
_HALF_UP = 1e-9


class Phrasing(Formatter):
    """`say("finding.needed", n=660, target="5")` is a phrase of phrases/<lang>.toml, filled in."""

    def __init__(self, lang: str) -> None:
        if lang not in set(Lang):
            raise InputError(f"There is no report in '{lang}'. {did_you_mean(lang, Lang)}")
        self.lang = str(lang)
        self._phrases = _phrases(self.lang)

    def __call__(self, key: str, /, **values: object) -> str:
        section, name = key.split(".")
        return self.format(self._phrases[section][name], **values)

    def format_field(self, value: Any, format_spec: str) -> str:
        if "|" in format_spec:
            return format_spec.split("|")[0 if value == 1 else 1]
        if format_spec.isalpha():
            return f"{value:,} {format_spec}{'' if value == 1 else 's'}"
        return format(value, format_spec)

    def listing(self, names: Sequence[str], most: int = 4) -> str:
        if len(names) > most:
            return self("word.more", names=", ".join(names[: most - 1]), n=len(names) - most + 1)
        if len(names) == 1:
            return names[0]
        return self("word.pair", first=", ".join(names[:-1]), last=names[-1])

    def gain_range(self, low: float | None, high: float | None) -> str:
        return ABSENT if low is None else self("word.range", low=signed(low), high=signed(high))

    def score_range(self, low: float | None, high: float | None) -> str:
        return ABSENT if low is None else self("word.range", low=percent(low), high=percent(high))


@cache
def _phrases(lang: str) -> dict[str, dict[str, str]]:
    source = files(__package__) / "phrases" / f"{lang}.toml"
    return tomllib.loads(source.read_text(encoding="utf-8"))


def percent(share: float | None) -> str:
    return ABSENT if share is None else f"{100 * share + _HALF_UP:.1f}"


def points(gain: float) -> str:
    """A gain's size. One that is not zero is not shown as 0.0, which would hide its side."""
    size = abs(100 * gain) + _HALF_UP
    return f"{size:.2f}" if 0.005 <= size < 0.05 else f"{size:.1f}"


def signed(gain: float | None) -> str:
    if gain is None:
        return ABSENT
    size = points(gain)
    return size if size == "0.0" else f"{'+' if gain > 0 else '−'}{size}"


def setting(share: float) -> str:
    """A margin or level as the user would write it: 2, 0.5, 95."""
    return f"{100 * share:.6g}"


def p_value(p: float) -> str:
    """A p just under one of the usual levels is not rounded up to it."""
    if p < 0.001:
        return "<0.001"
    if p < round(p, 3) in (0.01, 0.05, 0.1):
        return f"{min(p, round(p, 3) - 0.0001):.4f}"
    return f"{p:.3f}"


def dollars(cost: float | None) -> str:
    if cost is None:
        return ABSENT
    if 0 < cost < 0.0001:
        return "<$0.0001"
    return f"${cost:.4f}" if 0 < cost < 0.1 else f"${cost:,.2f}"


def sentences(*parts: str) -> str:
    return " ".join(filter(None, parts))
