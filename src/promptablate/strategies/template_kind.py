"""Whether a prompt is written with {fields} or in Jinja."""

import re
from collections.abc import Iterable

from promptablate.strategies.template import TOKEN, Template

_BLOCK = re.compile(r"(?<!\{)\{%")
_VARIABLE = re.compile(r"\{\{-?\s*[^\W\d][\w .-]{0,80}+(?:\}\}|[|\[(~])")


def template_kind(texts: Iterable[str]) -> type[Template]:
    """Of one prompt's messages. With a single {field} anywhere, doubled braces are text."""
    whole = "\n".join(texts)
    is_doubled = _VARIABLE.search(whole) and not any(t["name"] for t in TOKEN.finditer(whole))
    return jinja_kind() if is_doubled or _BLOCK.search(whole) else Template


def read_template(text: str, source: str) -> Template:
    return template_kind([text])(text, source)


def jinja_kind() -> type[Template]:
    """Jinja is loaded only for a prompt that is written in it."""
    from promptablate.strategies.jinja_template import JinjaTemplate

    return JinjaTemplate
