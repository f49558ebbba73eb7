"""The documents that questions name, from a folder or a zip, each in memory once."""

import io
import unicodedata
import zlib
from functools import cached_property
from pathlib import Path, PurePosixPath
from zipfile import BadZipFile, ZipFile, ZipInfo

from promptablate.core.errors import InputError
from promptablate.files.text import check_file, check_size, read_text

_TEXT_FILES = (".txt", ".md", ".text", ".html", ".xml", ".json", ".csv")
_OTHER_FILES = (".pdf", ".docx", ".doc", ".hwp", ".hwpx")


def names_a_file(entry: str) -> bool:
    """Whether an entry of `documents` is a file's name, and not the document itself."""
    short = len(entry) < 1000 and "\n" not in entry
    return short and entry.lower().endswith(_TEXT_FILES + _OTHER_FILES)


class Shelf:
    def __init__(self, root: Path) -> None:
        self.root = root
        self._texts: dict[str, str | None] = {}
        self._unpacked = 0

    def get(self, name: str) -> str | None:
        """None where there is no such document."""
        name = unicodedata.normalize("NFC", name.replace("\\", "/"))
        if name not in self._texts:
            # A task from elsewhere must not be able to send the user's other files to a model.
            if Path(name).anchor or ".." in PurePosixPath(name).parts:
                raise InputError(
                    f"The document '{name}' is outside {self.root}. "
                    "Set 'documents:' in the task to its folder, and name it from there."
                )
            if name.lower().endswith(_OTHER_FILES):
                raise InputError(f"The document '{name}' is not plain text. Save it as .txt.")
            zipped = self.root.suffix.lower() == ".zip"
            self._texts[name] = self._from_zip(name) if zipped else self._from_folder(name)
        return self._texts[name]

    def _from_folder(self, name: str) -> str | None:
        # AA-LCR's zip unpacks into lcr/, with some names in NFD.
        for folder in (self.root, self.root / "lcr"):
            for form in ("NFC", "NFD"):
                if (path := folder / unicodedata.normalize(form, name)).is_file():
                    return read_text(path)
        return None

    def _from_zip(self, name: str) -> str | None:
        check_file(self.root)
        try:
            if (member := self._members.get(name)) is None:
                return None
            self._unpacked += member.file_size
            check_size(self._unpacked, f"{self.root}, unpacked,")
            with io.TextIOWrapper(self._zip.open(member), encoding="utf-8-sig") as file:
                return file.read()
        except (BadZipFile, RuntimeError, UnicodeDecodeError, zlib.error) as error:
            raise InputError(
                f"{self.root}: '{name}' cannot be read ({error}). "
                "Unpack the zip, and set 'documents:' to the folder."
            ) from None

    @cached_property
    def _zip(self) -> ZipFile:
        # AA-LCR's names are UTF-8 but not marked so.
        return ZipFile(io.BytesIO(self.root.read_bytes()), metadata_encoding="utf-8")

    @cached_property
    def _members(self) -> dict[str, ZipInfo]:
        """By name, with and without the folder that holds everything."""
        members = {unicodedata.normalize("NFC", m.filename): m for m in self._zip.infolist()}
        return {name.partition("/")[2]: member for name, member in members.items()} | members
