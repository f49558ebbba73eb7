"""Write a study's report folder."""

import hashlib
from contextlib import suppress
from pathlib import Path

from promptablate.core.results import Analysis
from promptablate.core.study import Study
from promptablate.files.atomic import FileContent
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

_SEAL = b"<!-- drawn from "


def write_report(
    study: Study,
    analysis: Analysis,
    folder: Path,
    lang: str = "en",
    hide_questions: bool = False,
    workspace: Path | None = None,
) -> list[Path]:
    """Put the report in place of the folder's last one, and list it. Other files are left alone."""
    if hide_questions:
        study = without_questions(study)
    subject = Subject.of(study, analysis, lang, workspace)
    document, say = outline(subject, hide_questions), subject.say
    files: dict[str, FileContent] = {
        "report.md": markdown(document, say).encode(),
        "results.json": f"{results_json(analysis)}\n".encode(errors="backslashreplace"),
        "trials.csv": trials_csv(study),
        **table_csvs(study, analysis),
        **csat_files(study),
    }
    drawn = {}
    for block in (*document.blocks, *document.spare):
        if isinstance(block, Figure):
            drawn[block.name], png = _drawn_before(block, folder) or _drawn(block)
            files |= {
                f"figures/{block.name}.svg": drawn[block.name],
                f"figures/{block.name}.png": png,
            }
        elif isinstance(block, Table):
            files[f"tables/{block.name}.tex"] = latex(block).encode()
    files["report.html"] = page(document, drawn, say)
    return replace_report(folder, files)


def _drawn_before(figure: Figure, folder: Path) -> tuple[bytes, bytes] | None:
    """An SVG file ends with a hash of what it shows and of both files, so an edit is noticed."""
    with suppress(OSError):
        svg, png = (
            (folder / "figures" / f"{figure.name}.{k}").read_bytes() for k in ("svg", "png")
        )
        drawing, _, seal = svg.rpartition(_SEAL)
        if _SEAL + seal == _seal(figure, drawing, png):
            return svg, png
    return None


def _drawn(figure: Figure) -> tuple[bytes, bytes]:
    svg, png = figure.draw()
    return svg + _seal(figure, svg, png), png


def _seal(figure: Figure, svg: bytes, png: bytes) -> bytes:
    return _SEAL + hashlib.sha256(figure.mark + svg + png).hexdigest()[:32].encode() + b" -->\n"
