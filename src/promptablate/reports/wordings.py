"""Which claim a study supports: these exact prompts, or a technique over several wordings."""

from collections.abc import Iterator
from itertools import groupby

from promptablate.core.results import WordingRow
from promptablate.reports.document import Table
from promptablate.reports.phrasing import p_value, sentences
from promptablate.reports.subject import Subject, cell_key
from promptablate.reports.tables import TableField, gain_fields, table_of

_MOST_RANGES = 6


def claim(subject: Subject) -> str:
    say, design = subject.say, subject.study.design
    if not subject.study.cells:
        return ""
    if not design.reworded:
        return say("wording.exact")
    counts = say.listing(
        [str(count) for count in sorted({design.wordings[n] for n in design.reworded})]
    )
    fixed = [name for name in subject.strategies if name not in design.reworded]
    return sentences(
        say("wording.over", counts=counts),
        say("wording.but_fixed", names=say.listing(fixed), n=len(fixed)) if fixed else "",
    )


def wording_facts(subject: Subject) -> str:
    p, design = subject.analysis.p_wording, subject.study.design
    if p is not None:
        return subject.say(f"wording.{'matters' if p < design.alpha else 'unclear'}", p=p_value(p))
    return sentences(*_ranges(subject)) if design.every_wording else ""


def _ranges(subject: Subject) -> Iterator[str]:
    say, baselines, ranges = subject.say, [], []
    for _, cell in groupby(subject.analysis.wordings, cell_key):
        rows = list(cell)
        name, scores = subject.cell_name(rows[0]), [row.score for row in rows]
        if gains := [row.gain for row in rows if row.gain is not None]:
            ranges.append(
                say("wording.range", range=say.gain_range(min(gains), max(gains)), name=name)
            )
        else:
            ends = {"before": say.score(min(scores)), "after": say.score(max(scores))}
            size = say.size(max(scores) - min(scores))
            baselines.append(say("wording.baseline", name=name, gain=size, **ends))
    yield from baselines[: _MOST_RANGES // 2]
    if ranges:
        yield say("wording.gains", ranges=say.listing(ranges, _MOST_RANGES))


def by_wording(subject: Subject) -> Table:
    """Only where every question was asked in each. Else each has too few for a figure."""
    say, every = subject.say, subject.study.design.every_wording
    fields: list[TableField[WordingRow]] = [
        TableField("wording", lambda row: str(row.wording), numeric=False),
        TableField("score", lambda row: say.score(row.score)),
        *gain_fields(subject),
    ]
    rows, caption = subject.analysis.wordings if every else (), say("caption.wordings")
    return table_of(subject, "wordings", rows, fields, caption=caption, group=subject.cell_name)
