"""CSV files in which no text runs as a formula, and from which the text can be had back."""

import csv
import io
import math
import re
from collections.abc import Iterable, Sequence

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
    content = io.BytesIO()
    text = io.TextIOWrapper(content, "utf-8-sig" if mark else "utf-8", "replace", newline="")
    writer = csv.writer(text)
    writer.writerow(header)
    writer.writerows(map(_cell, row) for row in rows)
    text.flush()
    return content.getvalue()


def _cell(value: object) -> object:
    if isinstance(value, str):
        # pandas ends a cell at NUL.
        return escape_formula(value.replace("\0", "\ufffd"))
    if isinstance(value, float) and math.isnan(value):
        return None
    return value
