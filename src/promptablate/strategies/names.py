"""What an experiment file calls its prompts. Reading that file needs no DSPy."""

from pathlib import Path

FACTORS = ("xml", "step-by-step", "few-shot")
# Of a prompt in MLflow's registry.
SCHEME = "prompts:/"


def stem(source: str) -> str:
    return source.removeprefix(SCHEME) if source.startswith(SCHEME) else Path(source).stem
