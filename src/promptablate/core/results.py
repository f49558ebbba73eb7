"""What analysis finds. Field names are those of `--json`; numbers are proportions."""

from dataclasses import dataclass, is_dataclass
from typing import Any, Literal

Verdict = Literal["better", "worse", "equivalent", "unclear"]
# Something other than the answers' quality that could explain a verdict.
Caveat = Literal["unparsed", "cut_off", "refused", "missing", "few_units"]
Primary = Literal["comparisons", "pooled", "effects"]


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


@dataclass(frozen=True, kw_only=True)
class Comparison(Estimate):
    task: str
    model: str
    strategy: str
    baseline: str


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

    @property
    def headline(self) -> tuple[Estimate, ...]:
        """The rows of the primary table."""
        rows: tuple[Estimate, ...] = getattr(self, self.primary)
        return rows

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


_LABELS = ("task", "model", "other", "strategy", "baseline", "factors", "part")
