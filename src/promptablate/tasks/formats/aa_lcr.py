"""AA-LCR's table of questions, which names each question's documents."""

import hashlib
from pathlib import Path

from promptablate.files.rows import Row

COLUMNS = ("question_id", "document_category", "document_set_id", "data_source_filenames")
_USUAL_PLACES = (
    "AA-LCR_extracted-text",
    "AA-LCR_extracted-text.zip",
    "extracted_text/AA-LCR_extracted-text.zip",
)
# The file does not state its version, and versions differ in their keys.
_VERSION_BY_KEYS = {"d215276132c5": "1.0"}


def is_aa_lcr(rows: list[Row]) -> bool:
    return all(column in rows[0].cells for column in COLUMNS)


def question_row(row: Row) -> Row:
    cells = dict(row.cells)
    number, category, group, names = (str(cells.get(column, "")).strip() for column in COLUMNS)
    documents = [f"{category}/{group}/{name.strip()}" for name in names.split(";") if name.strip()]
    cells |= {"id": number, "category": category, "group": group, "documents": documents}
    return Row(row.place, cells)


def documents_beside(folder: Path) -> Path:
    return next((folder / name for name in _USUAL_PLACES if (folder / name).exists()), folder)


def version(rows: list[Row]) -> str:
    keys = sorted(f"{row.cells['id']}\t{row.cells.get('answer', '')}".strip() for row in rows)
    digest = hashlib.sha256("\n".join(keys).encode()).hexdigest()[:12]
    if digest in _VERSION_BY_KEYS:
        return f"AA-LCR {_VERSION_BY_KEYS[digest]}"
    return f"AA-LCR with keys {digest}, which are not those of 1.0"
