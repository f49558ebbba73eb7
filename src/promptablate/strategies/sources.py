"""Prompts by what an experiment file calls them: a built-in name, a file, or a registry's entry."""

import re
from pathlib import Path
from typing import Any

from promptablate.core.errors import InputError
from promptablate.files.schemas import read_data
from promptablate.files.text import read_text
from promptablate.strategies.builtin import BuiltIn
from promptablate.strategies.chat import ChatPrompt, Line, asks_the_question, read_lines
from promptablate.strategies.names import SCHEME
from promptablate.strategies.prompted import Ask, Prompted
from promptablate.strategies.registry import registered_prompt
from promptablate.strategies.template import Template
from promptablate.strategies.template_kind import read_template

LARGEST_PROMPT_BYTES = 5_000_000
# A list whose first key is a message's, in JSON or YAML.
_CHAT_START = re.compile(
    r"""(?:\s|#[^\n]*\n|---)*+(?:\{?\s*"?messages"?\s*:\s*)?[-\[][\s{"']*(?:role|content)["']?\s*:""",
    re.IGNORECASE,
)


class PromptSources:
    """Reads those of one strategy, and gathers what a registry says beside their text."""

    def __init__(self, workspace: Path, place: str) -> None:
        self.workspace, self.place = workspace, place
        self.settings: dict[str, Any] = {}
        self.notes: list[str] = []
        self.files: dict[str, str] = {}

    def prompt(self, system: str, user: str, chat: str) -> Prompted:
        """From the keys with these names."""
        if system and chat:
            raise self.error("a chat prompt has its own system message. Remove 'system'.")
        opening = self._chat(chat) if chat else self._system(system)
        asking = self._user(user)
        if isinstance(asking, list):
            if opening:
                raise self.error(f"{user} is a chat prompt, which stands alone. Remove the other.")
            opening, asking, chat, user = asking, BuiltIn(), user, ""
        if isinstance(opening, str):
            return Prompted(asking, Ask(opening))
        is_whole = not system and asks_the_question(opening)
        if is_whole and user:
            raise self.error(f"{chat} asks the question itself. Remove 'user'.")
        return Prompted(ChatPrompt(opening, chat or system, None if is_whole else asking), Ask())

    def is_program(self, source: str) -> bool:
        """A module or a saved program, and so no prompt."""
        suffix = "" if source.startswith(SCHEME) else Path(source).suffix.lower()
        return suffix == ".py" or (suffix == ".json" and not _CHAT_START.match(self.text(source)))

    def text(self, source: str) -> str:
        self.path(source)
        text = self.files[source]
        if not text.strip():
            raise self.error(f"{source} is empty. Write the prompt in it.")
        return text

    def path(self, source: str) -> Path:
        path = self.workspace / source
        try:
            size = path.stat().st_size
        except (OSError, ValueError):
            raise self.error(
                f"there is no file '{source[:200]}'. Give a file's path, counted from the "
                f"workspace, {self.workspace}."
            ) from None
        if size > LARGEST_PROMPT_BYTES:
            raise self.error(f"{source} is over 5 MB. Put long text in a task's documents.")
        self.files[source] = read_text(path)
        return path

    def error(self, message: str) -> InputError:
        return InputError(f"{self.place}: {message}")

    def _system(self, source: str) -> str | list[Line]:
        """One from the registry may have fields, and is then a chat's first message."""
        if not source.startswith(SCHEME):
            return self.text(source) if source else ""
        if isinstance(template := self._registered(source), list):
            raise self.error(f"{source} is a chat prompt. Name it under 'chat'.")
        is_fixed = type(template) is Template and not template.fields
        return template.fixed_text if is_fixed else [("system", template)]

    def _user(self, source: str) -> BuiltIn | Template | list[Line]:
        if source.startswith(SCHEME):
            return self._registered(source)
        if not is_path(source):
            return BuiltIn.named(source or "plain", self.place)
        text, suffix = self.text(source), Path(source).suffix.lower()
        # A template may be written in YAML too, and is then sent as it is.
        is_chat = suffix in (".json", ".yaml", ".yml") and _CHAT_START.match(text)
        return self._chat(source) if is_chat else read_template(text, source)

    def _chat(self, source: str) -> list[Line]:
        if not source.startswith(SCHEME):
            return read_lines(read_data(self.path(source)), source)
        if isinstance(lines := self._registered(source), Template):
            raise self.error(f"{source} is a text prompt. Name it under 'user' or 'system'.")
        return lines

    def _registered(self, uri: str) -> Template | list[Line]:
        found = registered_prompt(uri, self.workspace, self.place)
        self.settings |= found.settings
        self.notes += found.notes
        return found.template


def is_path(source: str) -> bool:
    return any(mark in source for mark in "./\\")
