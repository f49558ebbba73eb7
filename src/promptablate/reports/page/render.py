import base64
import hashlib
from functools import cache
from importlib.resources import files

from jinja2 import Environment, StrictUndefined, Template

from promptablate.reports.document import Document
from promptablate.reports.phrasing import Phrasing
from promptablate.reports.text import printable


def page(document: Document, say: Phrasing) -> str:
    script = _source("flips.js")
    rendered = _template().render(
        document=document,
        say=say,
        style=_source("page.css"),
        script=script,
        script_hash=_base64(hashlib.sha256(script.encode()).digest()),
    )
    return printable(rendered)


@cache
def _template() -> Template:
    environment = Environment(
        autoescape=True, undefined=StrictUndefined, trim_blocks=True, lstrip_blocks=True
    )
    environment.filters |= {"base64": _base64, "kind": lambda block: type(block).__name__}
    return environment.from_string(_source("page.html.jinja"))


def _source(name: str) -> str:
    return (files(__package__) / name).read_text(encoding="utf-8")


def _base64(content: bytes) -> str:
    return base64.b64encode(content).decode()
