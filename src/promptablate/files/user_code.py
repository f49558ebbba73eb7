"""Runs a user's .py file, and says where in it something went wrong."""

import hashlib
import sys
import traceback
from pathlib import Path
from types import ModuleType

from promptablate.core.errors import InputError
from promptablate.files.text import read_text


def load_user_file(path: Path, source: str) -> ModuleType:
    """Read anew each time, so that an edit shows in a notebook. `source` is its name in errors."""
    code = read_text(path)
    module = ModuleType(f"promptablate_user_{hashlib.sha256(bytes(path)).hexdigest()[:12]}")
    module.__file__ = str(path)
    sys.modules[module.__name__] = module  # Dataclasses and signatures look their module up.
    try:
        exec(compile(code, path, "exec"), vars(module))
    except Exception as error:
        raise InputError(explain(error, source)) from error
    return module


def explain(error: BaseException, source: str) -> str:
    """The error, with the last line of the user's file that it passed through."""
    frames = traceback.extract_tb(error.__traceback__)
    lines = [frame.lineno for frame in frames if Path(frame.filename).name == Path(source).name]
    line = lines[-1] if lines else getattr(error, "lineno", None)
    place = f"{source}, line {line}" if line else source
    return f"{place}: {type(error).__name__}: {str(error).rstrip('.')}."
