"""A user's own `dspy.Module`: loading it from a file, and giving it a question."""

import inspect
from pathlib import Path
from typing import Any

import dspy

from promptablate.core.errors import InputError, did_you_mean
from promptablate.core.question import Question
from promptablate.files.rows import column_key
from promptablate.files.user_code import explain, load_user_file
from promptablate.strategies.builtin import choices_text, documents_text


def load_module(path: Path, source: str) -> Any:
    """The file's `strategy`, else its one module."""
    file = load_user_file(path, source)
    names = vars(file)
    instances = [value for value in names.values() if isinstance(value, dspy.Module)]
    classes = [
        value
        for value in names.values()
        if inspect.isclass(value)
        and issubclass(value, dspy.Module)
        and value.__module__ == file.__name__
    ]
    found = (
        [names["strategy"]]
        if "strategy" in names and not inspect.isfunction(names["strategy"])
        else []
    )
    found = found or (classes if len(classes) == 1 and len(instances) != 1 else instances)
    if len(found) != 1 or not (found[0] in classes or isinstance(found[0], dspy.Module)):
        raise InputError(
            f"{source} must hold one dspy.Module, or say which to use with a line such as "
            "'strategy = MyModule()'."
        )
    try:
        return found[0]() if inspect.isclass(found[0]) else found[0]
    except Exception as error:
        raise InputError(
            f"{explain(error, source)} If it needs arguments, add "
            f"'strategy = {found[0].__name__}(...)'."
        ) from error


class Inputs:
    """Gives a module the parts of a question that its `forward` names."""

    def __init__(self, module: Any, source: str) -> None:
        self._source = source
        forward = getattr(type(module), "forward", None)
        if forward is None:
            raise InputError(f"{source}: the module needs a method 'forward(self, question)'.")
        own = list(inspect.signature(forward).parameters.values())[1:]
        named = [p for p in own if p.kind not in (p.VAR_KEYWORD, p.VAR_POSITIONAL)]
        self._names = [p.name for p in named]
        self._optional = {p.name for p in named if p.default is not p.empty}
        self._whole = {p.name for p in named if _names_question(p.annotation)}
        if not named:
            # dspy.Predict and its kin take their signature's fields.
            holders = [module, *module.predictors()]
            signature = next((h.signature for h in holders if hasattr(h, "signature")), None)
            self._names = list(signature.input_fields) if signature else ["question"]

    def takes(self, column: str) -> bool:
        return bool(self._whole) or column in map(column_key, self._names)

    def of(self, question: Question) -> dict[str, Any]:
        known: dict[str, Any] = {
            **question.columns,
            "question": question.question,
            "text": question.text,
            "documents": list(question.documents),
            "choices": list(question.choices),
            "answer_format": question.answer_format,
            **dict.fromkeys(self._whole, question),
        }
        needed = [name for name in self._names if name in known or name not in self._optional]
        # What carries the question: `question`, its own column, or a module's only input.
        carriers = [n for n in needed if known.get(n) in (question, question.question)]
        sole = [n for n in needed if len(needed) == 1 and (n == "text" or n not in known)]
        if not (carriers or sole):
            raise InputError(
                f"{self._source}: none of the module's inputs is the question, so the model would "
                "not see it. Add one called 'question'."
            )
        if self._whole.isdisjoint(needed):
            main = (carriers or sole)[0]
            known[main] = self._question_text(question, set(needed) - {main})
        for name in needed:
            if name not in known:
                raise InputError(
                    f"{self._source}: the module takes '{name}', which question {question.id} does "
                    f"not have. {did_you_mean(name, known)}"
                )
        return {name: known[name] for name in needed}

    def _question_text(self, question: Question, taken: set[str]) -> str:
        """It carries every part that the module does not take by name, so none is dropped."""
        parts = {
            "documents": "" if "documents" in taken else documents_text(question.documents),
            "text": "" if "text" in taken else question.text,
            "question": question.question,
            "choices": ""
            if "choices" in taken or question.choices_inline
            else choices_text(question.choices),
        }
        return "\n\n".join(filter(None, parts.values()))


def reply_text(result: Any) -> str:
    """Text, or a prediction's `reply`, else its `answer`, else its last field."""
    if isinstance(result, dspy.Example | dict):
        fields = dict(result.items())
        name = next((name for name in ("reply", "answer") if name in fields), None)
        result = fields[name] if name else next(reversed(fields.values()), None)
    return "" if result is None else str(result)


def _names_question(annotation: object) -> bool:
    return annotation is Question or str(annotation).rpartition(".")[2] == "Question"
