"""Recognise a choice at the start of some words, by its label, its text or both."""

import re
from functools import cached_property, lru_cache

from promptablate.core.characters import plain_characters
from promptablate.core.question import Question
from promptablate.tasks.choices import label_number

# A pick of two choices, or of one that does not exist. None is no pick at all.
NO_SINGLE = 0

_MARKUP = re.compile(
    r"\\(?:text(?:bf|rm)?|math(?:bf|rm)|boxed|displaystyle|left|right)\b|\\[()\[\],;! ]"
    r"|[*`$\"{}]|(?<!\w)_+|_+(?!\w)|</?[a-z]{1,12}>"
)
_INTRO = re.compile(
    r"[\s:'<>#•]*(?:- )?(?:(?:it's|it is|the)\s+(?=option|choice))?"
    r"(?P<named>(?:(?:answer )?(?:option|choice)(?: number)?|number|no\.(?= ?[0-9])"
    r"|선택지|보기)\s*#?)?",
    re.IGNORECASE,
)
_LABEL = re.compile(
    r"\(? ?(?P<circled>[①-⑳]) ?\)?번?"
    r"|[(\[] ?(?P<bracketed>[A-Za-z]|[0-9]{1,3}) ?[)\]]번?"
    r"|(?P<number>[0-9]{1,3})(?:\.0)?(?![0-9A-Za-z%]|[.,/:][0-9]| of | ?[+×=^]|명|개|가지)"
    r"(?P<mark> ?번(?:째)?|\))?"
    r"|(?P<letter>[A-Za-z])(?![A-Za-z0-9]|'[a-z]|[./-][a-z]|/A)(?:\)|번)?"
)
_ORDINALS = {
    word: number
    for words in ("first second third fourth fifth", "1st 2nd 3rd 4th 5th", "첫 두 세 네 다섯")
    for number, word in enumerate(words.split(), 1)
}
_ORDINAL = re.compile(
    rf"(?i)(?:the )?({'|'.join(_ORDINALS)})(?: (?:option|choice|one)\b| ?번째|\.?$)"
)
# After "A" or "I", these show that it is a label and not a word.
_AFTER_LABEL = re.compile(
    r" (?:because|since|as|is|and|or|which|but|seems)\b|\W*$| ?[^\w\s]|[가-힣]"
)
_BETWEEN = re.compile(r"[\s.:,)'-]*\(?")
_JOINER = re.compile(
    r"[\s')]*\(?(?:(?P<either>,? ?(?:and/)?or\b(?: maybe| possibly| perhaps)?"
    r"|/|또는|혹은|아니면|이?거나|이?나)"
    r"|,? ?and\b|,|&|[와과]|및|그리고|~|-|to\b) ?",
    re.IGNORECASE,
)
_GOES_ON = re.compile(r" (?:is|are|was|were|would|does|do|has|have|can|being)\b|[은는]")
_REJECTED = re.compile(
    r"[이가은는]? ?(?:정답이 |답이 )?(?:아니|아닙|아닌|아님|아냐|될 수 없|일 수 없|틀|오답)"
    r"| (?:is|would be) (?:not|wrong|incorrect)\b| isn't| ?\?|[인일](?:가|까|지)"
)
_INSTEAD = re.compile(r"아니라|아니고|아닌 |\bbut(?: rather)?\b|\b(?:it's|it is)\b")
_ENDING = re.compile(r"[\s.!')\]]*(?:입니다|이다|이에요|예요|이요|요|임|같습니다)?[\s.!]*")
_TOKEN = re.compile(r"[0-9]+(?:[.,][0-9]+)*|[가-힣]|[^\W\d_가-힣]+|\S")
_EVERYDAY_WORDS = {"yes", "no", "true", "false", "a", "i", "none", "예", "네"}


def plain(text: str) -> str:
    """Without Markdown and LaTeX wrapping."""
    text = text.replace("\\dfrac", "\\frac").replace("\\tfrac", "\\frac")
    if "\\frac" in text:
        text = re.sub(r"\\frac\{([^{}]*)\}\{([^{}]*)\}", r"\1/\2", text)
    return _MARKUP.sub("", text)


@lru_cache(maxsize=4096)
def _tokens(choice: str) -> tuple[str, ...]:
    """Korean is split by syllable, since particles join a word and spacing varies."""
    return tuple(_TOKEN.findall(plain(plain_characters(choice)).strip().rstrip(".").lower()))


class Picker:
    """Each method gives a place counted from 1, `NO_SINGLE`, or None for no pick."""

    def __init__(self, question: Question) -> None:
        self.question = question
        self.count = len(question.choices)

    @cached_property
    def texts(self) -> list[tuple[str, ...]]:
        return [_tokens(choice) for choice in self.question.choices]

    def answer(self, words: str, retries: int = 2) -> int | None:
        """The pick of words that are given as the answer, whatever follows it."""
        words = plain(words).strip()
        found = self._pick(words)
        if _REJECTED.match(found[1]) if found else words[:4].lower() == "not ":
            instead = _INSTEAD.search(words)
            return self.answer(words[instead.end() :], retries - 1) if instead and retries else None
        if found is None:
            return None
        picked, rest = found
        joiner = _JOINER.match(rest)
        other = self._pick(rest[joiner.end() :]) if joiner else None
        if not joiner or not other or other[0] == picked:
            return picked
        # "2, and 3 is in Spain" goes on to another sentence.
        both = joiner["either"] or (other[0] and not _GOES_ON.match(other[1]))
        return NO_SINGLE if both else picked

    def alone(self, line: str) -> int | None:
        """The pick of a line that holds nothing else."""
        found = self._pick(plain(line).strip())
        return found[0] if found and _ENDING.fullmatch(found[1]) else None

    def opening(self, line: str) -> int | None:
        """The pick of a reply that opens with one and then explains: "B. Because..."."""
        found = self._pick(line)
        if not found or not found[0]:
            return None
        used = line[: len(line) - len(found[1])]
        marked = used.rstrip()[-1:] in (")", "번") or len(_TOKEN.findall(used)) > 2
        set_off = re.match(r"[.,:;!]| [-—(]|—|입니다|이다| because\b", found[1])
        first_step = used.strip(" .)") == "1"
        if first_step or not (set_off or (marked and used[0] in "(123456789①②③④⑤")):
            return None
        return self.answer(line) if set_off or not re.match("[은는]", found[1]) else None

    def quoted_in(self, text: str) -> set[int]:
        """The choices whose own words stand in the text, other than inside a longer choice."""
        words = f" {' '.join(_TOKEN.findall(text.lower()))} "
        found = set()
        for index in sorted(range(self.count), key=lambda i: -len(self.texts[i])):
            phrase = " ".join(self.texts[index])
            if phrase and phrase not in _EVERYDAY_WORDS and f" {phrase} " in words:
                found.add(index + 1)
                words = words.replace(f" {phrase} ", " | ")
        return found

    def _pick(self, words: str) -> tuple[int, str] | None:
        """The choice with which the words begin, and the words after it."""
        whole = self._by_text(words)
        intro = _INTRO.match(words)
        assert intro  # every part of it is optional
        words = words[intro.end() :]
        by_text = self._by_text(words) if intro.end() else whole
        if whole and (not by_text or len(whole[1]) <= len(by_text[1])) and intro["named"]:
            return whole
        label = _LABEL.match(words)
        if label and label["letter"] and not intro["named"]:
            is_word = label["letter"] in "AI" or label["letter"].islower()
            if is_word and len(label[0]) == 1 and not _AFTER_LABEL.match(words, 1):
                own = self._by_text(words[2:])
                label = label if own and own[0] == label_number(label["letter"]) else None
        if label is None:
            if ordinal := None if by_text else _ORDINAL.match(words):
                return self._existing(_ORDINALS[ordinal[1].lower()]), words[ordinal.end() :]
            article = re.match(r"(?i)(?:the|an?) ", words)
            return by_text or whole or (self._by_text(words[article.end() :]) if article else None)
        return self._by_label(label, by_text, named=bool(intro["named"]))

    def _by_label(
        self, label: re.Match[str], by_text: tuple[int, str] | None, named: bool
    ) -> tuple[int, str]:
        """A label may also be a choice's text, as 3 is among the choices 3, 5 and 7."""
        written = label["circled"] or label["bracketed"] or label["number"] or label["letter"]
        picked, rest = self._existing(label_number(written)), label.string[label.end() :]
        lettered = self.question.choice_labels != "numbers"
        if (
            lettered
            and label["number"]
            and not named
            and any(t[0].isdecimal() for t in self.texts if t)
        ):
            picked = NO_SINGLE  # a value, since no choice was shown with a number
        gap = _BETWEEN.match(rest)
        following = rest[gap.end() :] if gap else rest
        if picked and (own := self._by_text(following, only=picked)):
            return picked, own[1].removeprefix(")")
        if by_text:
            if len(by_text[1]) < len(rest):
                return by_text
            shown = self.question.choice_labels == ("numbers" if written.isdecimal() else "letters")
            certain = named or label["circled"] or label["mark"]
            if not picked or not (shown or certain):
                return by_text
            # "5 (②)" or "5, which is choice 2".
            also = re.match(r"(?:which is |즉 )?(?=[①-⑳]|[0-9]번|choice|option)", following)
            if also and (second := self._pick(following[also.end() :])) and second[0] == by_text[0]:
                return second
        other = self._by_text(following)
        if other and not _JOINER.match(rest) and _ENDING.fullmatch(other[1]):
            return NO_SINGLE, ""  # one choice's label with another's text
        return picked, rest

    def _existing(self, position: int) -> int:
        return position if position <= self.count else NO_SINGLE

    def _by_text(self, words: str, only: int | None = None) -> tuple[int, str] | None:
        """The longest choice with which the words begin."""
        if not (first := _TOKEN.search(words)):
            return None
        start = first[0].lower()
        best, end = None, 0
        for position, text in enumerate(self.texts, 1):
            if text and text[0] == start and only in (None, position):
                matched = list(zip(text, _TOKEN.finditer(words), strict=False))
                if len(matched) == len(text) and all(t == m[0].lower() for t, m in matched):
                    reach = matched[-1][1].end()
                    # Choices such as "Polish" and "polish" differ only in case.
                    as_typed = reach == end and words[:reach] == self.question.choices[position - 1]
                    if (reach > end or as_typed) and not re.match(r"/[0-9]", words[reach:]):
                        best, end = position, reach
        return (best, words[end:]) if best else None
