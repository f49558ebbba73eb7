"""Reads CORRECT or INCORRECT from a judge's reply.

The word counts only where it is given as the verdict. Prose can hold it in endless other ways, as
in "far from correct", and a guess at those would pass wrong answers.
"""

import re

from promptablate.scoring.readers.reply import sentences, visible

_WORD = (
    r"(?P<negated>not )?(?:(?P<partly>partially|partly|almost) "
    r"|(?:fully|entirely|quite|completely|exactly|therefore|thus|indeed|factually) )?"
    r"(?:the (?=correct answer))?(?P<word>(?:in)?correct|정답|오답)(?(negated)(?: answer)?)"
    r"(?:(?P<denied>[이가] 아(?:닙니다|니다|님))|입니다|이다|임)?"
)
# What may follow a verdict: nothing, or its reason.
_END = r"(?=[\W_]*$|[\"']? ?[.;<\n(—]|\"[,}]| - |,? (?:because|since|as|given)\b)"
_CANDIDATE = (
    r"(?:it|this|that|(?:(?:the|this|my) )?(?:final )?(?:candidate(?:'s)?(?: answer| response)?"
    r"|answer|reply|response|verdict|assessment))"
)
_ALONE = re.compile(rf"[\W_]*{_WORD}[\W_]*", re.IGNORECASE)
_OPENING = re.compile(rf"[\W_]*{_WORD}(?:{_END}|(?-i:(?<=CORRECT))(?=[,:]))", re.IGNORECASE)
_LABELLED = re.compile(
    r"(?:verdict|assessment|judge?ment|grade|result|conclusion|final answer|^answer|판정|결론|결과)"
    rf"\W{{0,3}}[:>]\W{{0,4}}{_WORD}(?:{_END}|(?-i:(?<=CORRECT))(?=,))",
    re.IGNORECASE | re.MULTILINE,
)
_STATED = re.compile(
    r"(?:^\W*|: |\b(?:so|therefore|thus|hence|overall|conclusion),? |따라서 |그러므로 )"
    rf"(?:{_CANDIDATE}(?:'s| is| (?:should|must|can) be (?:marked|considered|graded|judged))"
    rf"|{_CANDIDATE} (?P<isnt>isn't|cannot be considered)"
    rf"|I(?: would|'d)? (?:mark|grade|rate|judge|assess|consider) {_CANDIDATE}"
    rf"|(?:이 |후보 ?)?(?:답변|답안|응답|답)[은는])(?: as)? \"?{_WORD}{_END}",
    re.IGNORECASE,
)
_BOTH = re.compile(r"(?i)\b(?:in)?correct\W{0,4}(?:or|/|nor|and|또는)\W{0,4}(?:in)?correct\b")
_SPLIT_WORD = re.compile(r"(?i)\b(in)[ -](correct)(?=\W*$)")
_UNSURE = re.compile(r"(?i)\b(?:whether|if|unsure|not sure|cannot (?:tell|say|determine))\b|\?")


def read_verdict(reply: str) -> bool | None:
    """None where the judge gives no verdict, or both with equal weight."""
    text = _BOTH.sub("", visible(reply).replace("*", "").replace("`", ""))
    text = _SPLIT_WORD.sub(r"\1\2", text)
    parts = [part for part in sentences(text) if not _UNSURE.search(part)]
    labelled = list(_LABELLED.finditer(text))
    if firm := labelled or [m for part in parts if (m := _ALONE.fullmatch(part))]:
        return _meaning(firm[-1])
    opening = _OPENING.match(text) if parts and text.startswith(parts[0]) else None
    stated = [m for part in parts for m in _STATED.finditer(part)]
    meanings = set(map(_meaning, [opening] if opening else stated))
    return meanings.pop() if len(meanings) == 1 else None


def _meaning(verdict: re.Match[str]) -> bool:
    positive = verdict["word"].lower() in ("correct", "정답")
    negated = verdict["negated"] or verdict["denied"] or verdict.groupdict().get("isnt")
    return not verdict["partly"] and positive != bool(negated)
