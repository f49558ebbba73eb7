"""plain, and the three changes to it that combine: xml, step-by-step and few-shot.

Stored replies are found by their prompts, so a change of wording here makes users pay again.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

from promptablate.core.errors import InputError, did_you_mean
from promptablate.core.question import Example, Question
from promptablate.strategies.prompted import Ask, Prompted, Turn

FACTORS = ("xml", "step-by-step", "few-shot")
STEP_BY_STEP = {"en": "Think step by step.", "ko": "단계별로 차근차근 생각하세요."}


def documents_text(documents: Sequence[str]) -> str:
    """In AA-LCR's format, from Artificial Analysis."""
    return "\n\n".join(
        f"BEGIN DOCUMENT {i}:\n{text}\nEND DOCUMENT {i}" for i, text in enumerate(documents, 1)
    )


def choices_text(choices: Sequence[str]) -> str:
    return "\n".join(f"{i}. {choice}" for i, choice in enumerate(choices, 1))


def plain_body(question: Question) -> list[str]:
    choices = () if question.choices_inline else question.choices
    return [question.text, question.question, choices_text(choices)]


@dataclass(frozen=True)
class BuiltIn:
    factors: frozenset[str] = frozenset()

    @classmethod
    def named(cls, name: str, place: str) -> "BuiltIn":
        words = [word.strip().lower() for word in name.split("+")]
        for word in words:
            if word not in ("plain", *FACTORS):
                raise InputError(
                    f"{place}: there is no strategy '{word}'. "
                    f"{did_you_mean(word, ('plain', *FACTORS))} Join these with +, or give the "
                    "path of a .txt or .py file."
                )
        return cls(frozenset(words) - {"plain"})

    @property
    def name(self) -> str:
        return "+".join(factor for factor in FACTORS if factor in self.factors) or "plain"

    def turns(self, question: Question) -> tuple[Sequence[Turn], str]:
        examples = question.examples if "few-shot" in self.factors else ()
        asked = [self._message(example.question) for example in examples]
        asked.append(self._message(question))
        # Documents open the conversation, so that strategies share them in a provider's cache.
        if question.documents:
            asked[0] = f"{self._documents(question.documents)}\n\n{asked[0]}"
        return list(zip(asked, map(self._solution, examples), strict=False)), asked[-1]

    def outline(self, question: Question) -> tuple[Sequence[Turn], str]:
        examples = tuple(
            Example(_blank(e.question, "example "), "{example answer}", e.working and "{working}")
            for e in question.examples
        )
        return self.turns(replace(_blank(question, ""), examples=examples))

    def _message(self, question: Question) -> str:
        steps = STEP_BY_STEP[question.language] if "step-by-step" in self.factors else ""
        instruction = " ".join(filter(None, (steps, question.answer_format)))
        if "xml" not in self.factors:
            return "\n\n".join(filter(None, (instruction, *plain_body(question))))
        choices = () if question.choices_inline else question.choices
        parts = {
            "instructions": instruction,
            "text": question.text,
            "question": question.question,
            "choices": "\n".join(
                f'<choice index="{i}">{choice}</choice>' for i, choice in enumerate(choices, 1)
            ),
        }
        return "\n\n".join(f"<{tag}>\n{text}\n</{tag}>" for tag, text in parts.items() if text)

    def _documents(self, documents: Sequence[str]) -> str:
        if "xml" not in self.factors:
            return documents_text(documents)
        return "\n\n".join(
            f'<document index="{i}">\n{text}\n</document>' for i, text in enumerate(documents, 1)
        )

    def _solution(self, example: Example) -> str:
        if "step-by-step" in self.factors and example.working:
            return f"{example.working}\n{example.answer_line}"
        return example.answer_line


def builtin_strategy(name: str, **settings: Any) -> Prompted:
    """A built-in strategy as a `dspy.Module`, for use inside a user's own.

    Call it with a `Question`, and read `.reply`. Settings, such as `temperature`, hold for
    its calls in place of the model's.
    """
    return Prompted(BuiltIn.named(name, "builtin_strategy"), Ask(**settings))


def _blank(question: Question, whose: str) -> Question:
    return replace(
        question,
        question=f"{{{whose}question}}",
        text=question.text and f"{{{whose}text}}",
        documents=("{document}",) if question.documents else (),
        choices=tuple(f"{{{whose}choices[{i}]}}" for i in range(len(question.choices))),
    )
