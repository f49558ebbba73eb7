"""What the headline must say beside the primary metric, lest it be true and yet mislead."""

from collections.abc import Iterator, Sequence

from promptablate.core.metrics import MACRO_F1, disagree
from promptablate.core.results import MetricRow
from promptablate.reports.document import Paragraph
from promptablate.reports.metric_tables import metric_name
from promptablate.reports.phrasing import sentences
from promptablate.reports.subject import Subject, cell_key

_MOST_NAMED = 4
_MOST_FINDINGS = 12


def harms(subject: Subject) -> Iterator[str]:
    """Guards that break more often, and metrics that got worse."""
    say, rows = subject.say, subject.analysis.metrics
    said = [_breaks(subject, row, "metric.breaks_more") for row in rows if row.breaks_more]
    for row in rows:
        if row.verdict == "worse" and not row.primary:
            said.append(_from_to(subject, row, "metric.worse"))
        elif _is_macro_f1(subject, row) and disagree(_primary_gain(subject, row), row.gain):
            said.append(_from_to(subject, row, "metric.disagrees"))
    yield from said[:_MOST_NAMED]
    if len(said) > _MOST_NAMED:
        yield say("metric.more_harms", n=len(said) - _MOST_NAMED)


def remarks(subject: Subject) -> Iterator[str]:
    """The guards that held, and the judges that no person has checked."""
    say, analysis = subject.say, subject.analysis
    guards = [row for row in analysis.metrics if row.breaks is not None and not row.breaks_more]
    yield from (_breaks(subject, row, "metric.holds") for row in guards[:_MOST_NAMED])
    if len(guards) > _MOST_NAMED:
        yield say("metric.more_guards", n=len(guards) - _MOST_NAMED)
    labelled = set(map(cell_key, analysis.corrected))
    unlabelled = {row.task for row in analysis.comparisons if cell_key(row) not in labelled}
    if any(task.judge and task.name in unlabelled for task in subject.study.tasks):
        yield say("metric.unchecked")
    elif others := [m.name for m in subject.metrics.values() if m.judge and not m.primary]:
        yield say("metric.others_unchecked", names=say.listing(list(dict.fromkeys(others))))


def metric_findings(subject: Subject) -> Iterator[Paragraph]:
    """The other metrics that have a settled verdict, and pairwise verdicts that did not count."""
    rows: Sequence[MetricRow] = subject.analysis.metrics
    said = []
    for row in sorted(rows, key=lambda row: row.verdict != "worse"):
        is_settled = row.verdict in ("better", "worse") and not row.primary
        say = subject.say_of(row.task, row.metric)
        interval = say(
            "finding.interval", level=subject.level, interval=say.gain_range(row.low, row.high)
        )
        scores = {"before": say.score(row.baseline_score), "after": say.score(row.score)}
        text = sentences(
            say("metric.gain", gain=say.gain(row.gain), interval=interval, **scores) * is_settled,
            say("metric.flips", n=row.order_flips) if row.order_flips else "",
        )
        if text and row.verdict:
            name = f"{subject.cell_name(row)} · {metric_name(subject, row)}"
            lead = say("finding.lead", name=name, verdict=subject.verdict(row))
            said.append(Paragraph(text, lead, row.verdict))
    yield from said[:_MOST_FINDINGS]


def _is_macro_f1(subject: Subject, row: MetricRow) -> bool:
    record = subject.metrics.get((row.task, row.metric))
    return (record.grader if record else row.metric) == MACRO_F1


def _primary_gain(subject: Subject, row: MetricRow) -> float | None:
    return subject.comparisons[cell_key(row)].gain


def _breaks(subject: Subject, row: MetricRow, key: str) -> str:
    counts = {"own": row.breaks, "other": row.baseline_breaks}
    key = "metric.part_breaks" if subject.is_part(row) else key
    return subject.say(key, name=subject.cell_name(row), metric=row.metric, **counts)


def _from_to(subject: Subject, row: MetricRow, key: str) -> str:
    say = subject.say_of(row.task, row.metric)
    scores = {"before": say.score(row.baseline_score), "after": say.score(row.score)}
    return say(key, name=subject.cell_name(row), metric=row.metric, **scores)
