"""What analysis finds. Field names are those of `--json`; numbers are proportions."""

from dataclasses import dataclass, is_dataclass
from typing import Any, Literal

Verdict = Literal["better", "worse", "equivalent", "unclear"]
# Something other than the answers' quality that could explain a verdict.
Caveat = Literal["unparsed", "cut_off", "refused", "missing", "few_units"]
Primary = Literal["comparisons", "pooled", "effects"]
# The `method` of early stopping.
BETTING = "betting confidence sequence"


@dataclass(frozen=True, kw_only=True)
class Score:
    """A cell's mean. The score and its interval are None where every trial is missing."""

    task: str
    model: str
    strategy: str
    n: int
    score: float | None
    low: float | None
    high: float | None
    unparsed: int
    cut_off: int
    refused: int
    missing: int
    # Means per scored trial.
    input_tokens: float = 0.0
    output_tokens: float = 0.0
    seconds: float = 0.0
    # The cell's total in dollars, without the judge's, or None where the price is unknown.
    cost: float | None = None
    # Exam points, where the questions have them, over the questions that have a score.
    points: float | None = None
    points_possible: float | None = None


@dataclass(frozen=True, kw_only=True)
class Estimate:
    """A paired difference. The gain and its interval are None where no question is shared."""

    n: int
    units: int
    gain: float | None
    low: float | None
    high: float | None
    wins: int
    losses: int
    p: float
    p_adjusted: float
    verdict: Verdict
    # Questions that only one side has a score for.
    left_out: int = 0
    # For an unclear verdict, the questions that would show the design's target gain. It is
    # under `n` where the study was already large enough for a gain of that size.
    questions_needed: int | None = None
    caveats: tuple[Caveat, ...] = ()
    # The sides sent the same requests and so share their replies: nothing was compared.
    same_prompt: bool = False
    # Under partial credit: the winner failing outright on this share of questions would cancel
    # the verdict, and the study could have missed so rare a failure.
    cancelling_rate: float | None = None
    # A strategy's versions that have met these questions, and its p allowing for so many tries.
    versions_seen: int = 1
    p_versions: float | None = None


@dataclass(frozen=True, kw_only=True)
class Comparison(Estimate):
    task: str
    model: str
    strategy: str
    baseline: str


@dataclass(frozen=True, kw_only=True)
class MetricRow(Comparison):
    """One metric's gain. What is only counted or described has no p and no verdict."""

    metric: str
    # Its verdict is that in `comparisons`.
    primary: bool = False
    # Over the questions that both sides have. Usage is in dollars, tokens or seconds a trial.
    score: float | None
    baseline_score: float | None
    p: float | None  # type: ignore[assignment]
    p_adjusted: float | None  # type: ignore[assignment]
    verdict: Verdict | None  # type: ignore[assignment]
    # Trials of either side that lack this score.
    missing: int = 0
    # A guard's.
    breaks: int | None = None
    baseline_breaks: int | None = None
    # A pairwise judge's verdicts that changed with the order of the replies.
    order_flips: int | None = None

    @property
    def breaks_more(self) -> bool:
        return (self.breaks or 0) > (self.baseline_breaks or 0)


@dataclass(frozen=True, kw_only=True)
class ClassRow:
    """One class of a cell's confusion table."""

    task: str
    model: str
    strategy: str
    key: str
    n: int
    recall: float
    # Its trials by the class that was read, with "" for any other answer or none.
    read: dict[str, int]


@dataclass(frozen=True, kw_only=True)
class Corrected(Comparison):
    """The gain as the people who labelled a random sample would score it."""

    labelled: int
    # How many samples were drawn up to this one. Each further one makes the test stricter.
    look: int
    # The share of the labelled replies on which the grader and people agree.
    agreement: float | None
    baseline_agreement: float | None


@dataclass(frozen=True, kw_only=True)
class WordingRow:
    """A cell's score in one wording. It has a gain only where every question was asked in it."""

    task: str
    model: str
    strategy: str
    wording: int
    n: int
    score: float
    gain: float | None = None


@dataclass(frozen=True, kw_only=True)
class Pooled(Estimate):
    """A strategy's gain over all models and tasks."""

    strategy: str
    baseline: str
    # The adjusted p for a gain that differs between models. None with one model.
    p_differs_by_model: float | None = None
    differs_by_model: bool = False


@dataclass(frozen=True, kw_only=True)
class Effect(Estimate):
    """One factor's main effect, or what two factors add together beyond their own effects."""

    factors: tuple[str, ...]


@dataclass(frozen=True, kw_only=True)
class PartWorth(Estimate):
    """What a part of the prompt is worth: the gain is the full prompt's over the one without."""

    part: str
    strategy: str
    # Input tokens that the part adds to a trial.
    tokens: float


@dataclass(frozen=True, kw_only=True)
class CategoryRow:
    """Exploratory, so it has no verdict. The baseline's rows have no gain."""

    task: str
    model: str
    strategy: str
    category: str
    n: int
    score: float
    low: float
    high: float
    gain: float | None = None
    gain_low: float | None = None
    gain_high: float | None = None


@dataclass(frozen=True, kw_only=True)
class ModelComparison(Estimate):
    """The gain of `model` over `other`, over all tasks and strategies."""

    model: str
    other: str


@dataclass(frozen=True, kw_only=True)
class ModelRank:
    model: str
    n: int
    score: float
    low: float
    high: float
    # The ranks that it could hold, given the models that it cannot be told apart from.
    best_rank: int
    worst_rank: int
    tied_with: tuple[str, ...]


@dataclass(frozen=True, kw_only=True)
class Noise:
    """Where the variance of a comparison's gain comes from, in a study with repeats."""

    task: str
    model: str
    strategy: str
    question_share: float
    sampling_share: float
    buy: Literal["questions", "repeats"]


@dataclass(frozen=True, kw_only=True)
class Stopping:
    """How one comparison went under early stopping."""

    task: str
    model: str
    strategy: str
    method: str
    stopped: bool
    questions_asked: int
    questions_planned: int
    # (questions so far, low, high), thinned to what a figure needs.
    path: tuple[tuple[int, float, float], ...]


@dataclass(frozen=True, kw_only=True)
class Savings:
    """What early stopping did not ask, at each cell's mean calls and cost per trial."""

    calls_made: int
    calls_saved: int
    cost_saved: float | None


@dataclass(frozen=True, kw_only=True)
class Analysis:
    # The one table that gives the headline. `parts` is an ablation's primary table, ranked and
    # seen from the other side.
    primary: Primary
    scores: tuple[Score, ...]
    comparisons: tuple[Comparison, ...]
    pooled: tuple[Pooled, ...] = ()
    effects: tuple[Effect, ...] = ()
    parts: tuple[PartWorth, ...] = ()
    categories: tuple[CategoryRow, ...] = ()
    model_comparisons: tuple[ModelComparison, ...] = ()
    model_ranks: tuple[ModelRank, ...] = ()
    noise: tuple[Noise, ...] = ()
    stopping: tuple[Stopping, ...] = ()
    savings: Savings | None = None
    metrics: tuple[MetricRow, ...] = ()
    classes: tuple[ClassRow, ...] = ()
    corrected: tuple[Corrected, ...] = ()
    wordings: tuple[WordingRow, ...] = ()
    # Where each question drew one wording: the p of scores that differ between wordings.
    p_wording: float | None = None

    @property
    def headline(self) -> tuple[Estimate, ...]:
        """The rows of the primary table."""
        rows: tuple[Estimate, ...] = getattr(self, self.primary)
        return rows

    @property
    def decisive(self) -> tuple[Estimate, ...]:
        """The same, but where people's labels correct a strategy's gain, that takes its place."""
        done = {(row.task, row.model, row.strategy) for row in self.corrected}
        labelled = {strategy for _, _, strategy in done}
        others = [row for row in self.headline if vars(row).get("strategy") not in labelled]
        unlabelled = [
            row
            for row in self.comparisons
            if row.strategy in labelled and (row.task, row.model, row.strategy) not in done
        ]
        return (*self.corrected, *unlabelled, *others)

    def to_dict(self) -> dict[str, Any]:
        """The object that `--json` prints: only dicts, lists, text, numbers and None."""
        return {name: _plain(value) for name, value in vars(self).items()}


def _plain(value: object) -> object:
    if isinstance(value, tuple):
        return [_plain(item) for item in value]
    if not is_dataclass(value):
        return value
    row = {name: _plain(item) for name, item in vars(value).items()}
    # What a row is about reads best before its numbers.
    return {name: row[name] for name in _LABELS if name in row} | row


_LABELS = ("task", "model", "other", "strategy", "baseline", "factors", "part", "metric")
