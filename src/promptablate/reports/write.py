"""Write a study's report folder."""

from pathlib import Path

from promptablate.core.results import Analysis
from promptablate.core.study import Study
from promptablate.reports.csat import csat_files
from promptablate.reports.document import Figure, Table
from promptablate.reports.exports import results_json, table_csvs, trials_csv
from promptablate.reports.folder import replace_report
from promptablate.reports.hiding import without_questions
from promptablate.reports.latex import latex
from promptablate.reports.markdown import markdown
from promptablate.reports.outline import outline
from promptablate.reports.page import page
from promptablate.reports.subject import Subject


def write_report(
    study: Study,
    analysis: Analysis,
    folder: Path,
    lang: str = "en",
    hide_questions: bool = False,
    workspace: Path | None = None,
) -> None:
    """Put the report in place of the folder's last one. Other files there are left alone."""
    if hide_questions:
        study = without_questions(study)
    subject = Subject.of(study, analysis, lang, workspace)
    document, say = outline(subject, hide_questions), subject.say
    files = {
        "report.md": markdown(document, say).encode(),
        "report.html": page(document, say).encode(),
        "results.json": f"{results_json(analysis)}\n".encode(errors="backslashreplace"),
        "trials.csv": trials_csv(study),
        **table_csvs(study, analysis),
        **csat_files(study),
    }
    for block in (*document.blocks, *document.spare):
        if isinstance(block, Figure):
            files |= {
                f"figures/{block.name}.svg": block.svg,
                f"figures/{block.name}.png": block.png,
            }
        elif isinstance(block, Table):
            files[f"tables/{block.name}.tex"] = latex(block).encode()
    replace_report(folder, files)
