"""Checks that a question, as written, holds all that the page gave a candidate."""

import re
import unicodedata
from collections import Counter

from promptablate.tasks.papers.lines import BLANK, LABEL, MARKS, squeezed
from promptablate.tasks.papers.pages import UNREADABLE

# Words for what a text cannot show.
PICTURE_WORDS = re.compile("그림|그래프|도표|사진")
_TAG = re.compile("</?(?:u|b|box|su[bp])>")
_SERIES = ("ABCDEF", "abcde", "가나다라마")
# What a stem's words promise, how the text shows it, and what to call it.
_PROMISES = (
    ("밑줄", "<u>", "an underline"),
    ("빈칸", "___", "a blank"),
    ("주어진문장", "<box>", "a boxed sentence"),
)


class Incomplete(Exception):
    """Why a question is left out. The message reads on from "It" or "Its passage"."""


def check_glyphs(printed: Counter[str], written: str) -> None:
    """Every character on the page is a real one, and is in what was written."""
    if any(c == UNREADABLE or unicodedata.category(c) in ("Co", "Cc") for c in printed):
        raise Incomplete("has old Hangul, a formula or other glyphs that are not Unicode text")
    # Choice numbers, dotted leaders and a title's brackets are written in other ways.
    lost = set(printed - Counter(_TAG.sub("", written)))
    lost -= set(f"{MARKS}·…〈〉")
    if lost:
        raise Incomplete(
            f"has characters that found no place in the text: {' '.join(sorted(lost))}"
        )


def check_references(stem: str, text: str, choices: list[str]) -> None:
    """All that the stem and the choices point at is there."""
    asked, given, listed = squeezed(stem), squeezed(text), squeezed("".join(choices))
    for word, sign, name in _PROMISES:
        if word in asked and sign not in given + listed:
            raise Incomplete(f"speaks of {name}, and none was found")
    if "밑줄" in asked:
        for name in re.findall(r"\([a-e]\)", "".join(_labels(asked))):
            if f"{name}<u>" not in given:
                raise Incomplete(f"speaks of an underline at {name}, and none was found")
    untagged = _TAG.sub("", asked)
    boxed = re.findall("<box>.*?</box>", asked)
    titles = re.findall(r"<[가-힣]+\d?>", untagged.replace("〈", "<").replace("〉", ">"))
    # A stem may name what only the choices hold, and they what only the stem does.
    missing = [name for name in [*_labels(asked), *boxed, *titles] if name not in given]
    if not given:
        missing = [name for name in missing if name not in listed]
    missing += [name for name in _labels(listed) if name not in given + asked]
    if missing:
        raise Incomplete(f"refers to {missing[0]}, which was not found")


def check_blanks(stem: str, own_text: str) -> None:
    """A stroke is taken for a blank only where the question asks to fill one."""
    if BLANK in own_text and not re.search("빈칸|들어갈", squeezed(stem)):
        raise Incomplete("has a drawn line that is neither a blank nor an underline")


def _labels(text: str) -> list[str]:
    """The labels in a text, with those that a range such as ㉠～㉤ passes over."""
    found = re.findall(LABEL, text)
    for first, last in re.findall(f"({LABEL})[～~∼]({LABEL})", text):
        a, b = first.strip("()[]"), last.strip("()[]")
        series = next((s for s in _SERIES if a in s), None)
        between = [chr(code) for code in range(ord(a), ord(b))]
        found += [first.replace(a, name) for name in between if not series or name in series]
    return found
