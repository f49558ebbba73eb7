"""Replace a report's files, and no others."""

from collections.abc import Iterable, Mapping
from contextlib import suppress
from pathlib import Path

from filelock import FileLock

from promptablate.files.atomic import FileContent, write_atomically

# The files of the last report, one a line. Nothing that it does not name is ever deleted.
_MANIFEST = ".report-files"
_LOCK = ".report-lock"


def replace_report(folder: Path, files: Mapping[str, FileContent]) -> list[Path]:
    """Write `files`, and delete those of the last report that are not among them."""
    folder.mkdir(parents=True, exist_ok=True)
    with FileLock(folder / _LOCK):
        stale = _last_report(folder) - files.keys()
        # Deleting comes first because some file systems take "A.csv" and "a.csv" for one file.
        for name in stale:
            _delete(folder, name)
        write_atomically(folder / _MANIFEST, _manifest(files))
        for name, content in files.items():
            write_atomically(folder / name, content)
    return [folder / name for name in (_MANIFEST, *files)]


def _last_report(folder: Path) -> set[str]:
    manifest = folder / _MANIFEST
    if not manifest.is_file():
        return set()
    return set(manifest.read_text(encoding="utf-8", errors="replace").split("\n"))


def _manifest(names: Iterable[str]) -> bytes:
    return "".join(f"{name}\n" for name in sorted(names)).encode()


def _delete(folder: Path, name: str) -> None:
    path, root = folder / name, folder.resolve()
    # A manifest can arrive with someone else's repository, so it may not point outside.
    if not path.is_file() or not path.resolve().is_relative_to(root):
        return
    parent = path.resolve().parent
    path.unlink()
    with suppress(OSError):  # It still holds something.
        while parent != root:
            parent.rmdir()
            parent = parent.parent
