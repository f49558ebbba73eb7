"""Where reports go, and file names that are safe on every system."""

import hashlib
import re
import unicodedata
from pathlib import Path

_UNSAFE = re.compile(r'[<>:"/\\|?*\x00-\x1f\x7f]|^[. ]|[. ]$')
_WINDOWS_DEVICE = re.compile(r"(con|prn|aux|nul|com\d|lpt\d)(\.|$)", re.IGNORECASE)
# Even at four bytes a character, this leaves room for a suffix within a limit of 255.
_LONGEST = 56


def report_folder(workspace: Path, name: str) -> Path:
    """The folder that holds the report of the experiment with this name."""
    return workspace / "analysis" / file_name(name)


def file_name(name: str) -> str:
    """The name itself where it is safe, else a likeness that no other name shares."""
    name = unicodedata.normalize("NFC", name)
    likeness = plain_file_name(name)
    if likeness == name:
        return name
    return f"{likeness}-{hashlib.sha256(name.encode(errors='replace')).hexdigest()[:8]}"


def plain_file_name(name: str) -> str:
    """The name with `_` for whatever a file name cannot hold. Two names may share one."""
    likeness = _UNSAFE.sub("_", name[:_LONGEST]) or "_"
    return f"_{likeness}" if _WINDOWS_DEVICE.match(likeness) else likeness
