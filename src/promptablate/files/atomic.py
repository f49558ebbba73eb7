"""Put a file in place so that a crash or a second process never leaves half of it."""

import filecmp
import uuid
from collections.abc import Iterable
from pathlib import Path

# A large file comes in pieces, so that it is never in memory whole.
FileContent = bytes | Iterable[bytes]


def write_atomically(path: Path, content: FileContent) -> None:
    """A file that would not change is left as it is."""
    path.parent.mkdir(parents=True, exist_ok=True)
    draft = path.with_name(f".{uuid.uuid4().hex}.tmp")
    try:
        with draft.open("wb") as file:
            file.writelines([content] if isinstance(content, bytes) else content)
        if not (path.is_file() and filecmp.cmp(draft, path, shallow=False)):
            draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)
