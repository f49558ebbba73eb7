"""The one error that users are meant to see."""

from collections.abc import Iterable
from difflib import get_close_matches


class InputError(Exception):
    """Bad input. The message names the file, the place and the fix; commands exit with 2."""


def did_you_mean(word: str, known: Iterable[str]) -> str:
    """The fix for a misspelt name: the nearest known one, else all of them."""
    names = list(known)
    nearest = get_close_matches(word.lower(), names, n=1)
    return f"Did you mean '{nearest[0]}'?" if nearest else f"Use one of: {', '.join(names)}."
