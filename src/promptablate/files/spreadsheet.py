"""CSV files in which no text runs as a formula, and from which the text can be had back."""

import codecs
import csv
import io
import math
import re
from collections.abc import Iterable, Sequence
from itertools import chain

# Apostrophes already in front count too, so that the escape can be undone.
_FORMULA = re.compile(r"'*(?:\s*[=+\-@]|[\t\r])")
_NUMBER = re.compile(r"[+-]?[0-9]+(?:\.[0-9]+)?")


def escape_formula(text: str) -> str:
    """Put an apostrophe before text that a spreadsheet would run. A signed number is safe."""
    return f"'{text}" if _FORMULA.match(text) and not _NUMBER.fullmatch(text) else text


def unescape_formula(cell: str) -> str:
    """The text that `escape_formula` was given."""
    return cell[1:] if cell.startswith("'") and _FORMULA.match(cell) else cell


def csv_file(header: Sequence[str], rows: Iterable[Iterable[object]], mark: bool = True) -> bytes:
    """`mark` adds the byte-order mark without which Excel garbles Korean."""
    return codecs.BOM_UTF8 * mark + csv_lines(chain([header], rows))


def csv_lines(rows: Iterable[Iterable[object]]) -> bytes:
    text = io.StringIO(newline="")
    csv.writer(text).writerows(map(_cell, row) for row in rows)
    return text.getvalue().encode(errors="replace")


def _cell(value: object) -> object:
    if isinstance(value, str):
        # pandas ends a cell at NUL.
        return escape_formula(value.replace("\0", "\ufffd"))
    if isinstance(value, float) and math.isnan(value):
        return None
    return value
