"""Whole numbers in words: "two hundred and five", "오십구"."""

import re
from fractions import Fraction

from promptablate.scoring.readers.quantity import Quantity

_ONES = (
    "zero one two three four five six seven eight nine ten eleven twelve thirteen fourteen "
    "fifteen sixteen seventeen eighteen nineteen"
)
_TENS = "twenty thirty forty fifty sixty seventy eighty ninety"
_VALUES = {word: value for value, word in enumerate(_ONES.split())}
_VALUES |= {word: 10 * value for value, word in enumerate(_TENS.split(), 2)}
_VALUES |= {word: value for value, word in enumerate("일이삼사오육칠팔구", 1)}
_SCALES = {"hundred": 100, "thousand": 10**3, "million": 10**6}
_SCALES |= {"십": 10, "백": 100, "천": 1000, "만": 10**4}

_DIGIT = "|".join(_ONES.split()[1:10])
_TO_99 = rf"(?:(?:{_TENS.replace(' ', '|')})(?:[- ](?:{_DIGIT}))?|{_ONES.replace(' ', '|')})\b"
_TO_999 = rf"(?:(?:{_DIGIT}) hundred(?: (?:and )?{_TO_99})?|{_TO_99})"
_ENGLISH = re.compile(
    rf"(?>(?:{_TO_999} (?:million|thousand)(?:,? (?:and )?(?={_TO_99}))?){{0,2}}"
    rf"{_TO_999}?)"
    r"(?<=\w)(?! (?:of|hundred|that|and a|half|thirds?|quarters?|point|or)\b|-)"
)
# Korean numerals are also everyday syllables, so they count only with a scale, and alone.
_KOREAN = re.compile(
    r"(?:[일이삼사오육칠팔구]?[십백천만]){1,8}[일이삼사오육칠팔구]?(?=(?:입니다)?\W*$)"
)


def spelt_number(words: str) -> Quantity | None:
    """The number with which the words begin."""
    if match := _KOREAN.match(words):
        parts = list(match[0])
    elif match := _ENGLISH.match(words.lower()):
        parts = re.findall(r"(?!and\b)\b[a-z]+", match[0])
    else:
        return None
    total = section = current = 0
    for part in parts:
        if part in _VALUES:
            current += _VALUES[part]
        elif part in ("thousand", "million", "만"):
            total, section, current = total + (section + current or 1) * _SCALES[part], 0, 0
        else:
            section, current = section + (current or 1) * _SCALES[part], 0
    return Quantity(Fraction(total + section + current))
