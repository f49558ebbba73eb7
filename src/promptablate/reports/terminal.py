"""The result in a terminal."""

from rich.console import Console
from rich.text import Text

from promptablate.analysis.results import Analysis
from promptablate.analysis.study import Study


def print_result(study: Study, analysis: Analysis, console: Console, lang: str = "en") -> None:
    for row in analysis.comparisons:
        console.print(Text(f"{row.task} {row.model} {row.strategy}: {row.gain} {row.verdict}"))
