"""Keys in the environment: bringing in `.env`, and keeping them from other people's servers."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from dotenv import dotenv_values

from promptablate.core.errors import InputError

# The SDKs add these to every request, whatever its address. A gateway's key may be among them.
ACCOUNT_VARIABLES = (
    "OPENAI_CUSTOM_HEADERS",
    "OPENAI_ORG_ID",
    "OPENAI_PROJECT_ID",
    "ANTHROPIC_CUSTOM_HEADERS",
)
_from_file: dict[str, str] = {}


def load_env_file(path: Path) -> None:
    """The environment wins. What an earlier file set goes, so a notebook sees a corrected key."""
    for name, value in _from_file.items():
        if os.environ.get(name) == value:
            del os.environ[name]
    _from_file.clear()
    try:
        values = dotenv_values(path, encoding="utf-8-sig")
    except UnicodeDecodeError:
        raise InputError(f"{path} is not UTF-8 text. Save it as UTF-8.") from None
    _from_file.update({k: v for k, v in values.items() if v is not None and k not in os.environ})
    os.environ.update(_from_file)


@contextmanager
def account_hidden(hide: bool) -> Iterator[None]:
    """For making an SDK's client, which is when it reads the environment."""
    hidden = {
        name: os.environ.pop(name) for name in ACCOUNT_VARIABLES if hide and name in os.environ
    }
    try:
        yield
    finally:
        os.environ.update(hidden)
