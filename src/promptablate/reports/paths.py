"""Where reports go, and file names that are safe on every system."""

import hashlib
import re
import unicodedata
from pathlib import Path

_UNSAFE = re.compile(r'[<>:"/\\|?*\x00-\x1f\x7f]|^[. ]|[. ]$')
_WINDOWS_DEVICE = re.compile(r"(con|prn|aux|nul|com\d|lpt\d)(\.|$)", re.IGNORECASE)
_DIGEST = re.compile(r"-[0-9a-f]{8}\Z")
# Even at four bytes a character, this leaves room for a suffix within a limit of 255.
_LONGEST = 56


def report_folder(workspace: Path, name: str) -> Path:
    """The folder that holds the report of the experiment with this name."""
    return workspace / "analysis" / file_name(name)


def file_name(name: str) -> str:
    """The name itself where it is safe, else a likeness that no other name shares."""
    name = unicodedata.normalize("NFC", name)
    # What this function returns is safe too, so a report's folder can name its experiment.
    stem = _DIGEST.sub("", name)
    if plain_file_name(stem) == stem:
        return name
    digest = hashlib.sha256(name.encode(errors="replace")).hexdigest()[:8]
    return f"{plain_file_name(name)}-{digest}"


def plain_file_name(name: str) -> str:
    """The name with `_` for whatever a file name cannot hold. Two names may share one."""
    likeness = _UNSAFE.sub("_", name[:_LONGEST]) or "_"
    return f"_{likeness}"[:_LONGEST] if _WINDOWS_DEVICE.match(likeness) else likeness
