"""What was worked out from stored replies holds only for the code that worked it out."""

import hashlib
import os
from functools import cache
from importlib.metadata import version
from pathlib import Path


@cache
def code_version() -> str:
    """Of DSPy, of the price list, and of every file of ours."""
    code = hashlib.sha256(f"{version('dspy')} {version('genai-prices')}".encode())
    for folder, inner, names in os.walk(Path(__file__).parents[1]):
        inner[:] = sorted(set(inner) - {"__pycache__"})
        for name in sorted(names):
            code.update(Path(folder, name).read_bytes())
    return code.hexdigest()[:12]
