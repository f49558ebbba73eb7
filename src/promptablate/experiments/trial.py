"""Asks one question in one cell, and grades the reply."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial

from dspy.utils.exceptions import AdapterParseError

from promptablate.analysis.trials import Outcome, Trial
from promptablate.errors import InputError
from promptablate.experiments.cell import Cell
from promptablate.experiments.prefixes import SharedPrefixes
from promptablate.models.call import CallError, Message, Reply, Stop
from promptablate.models.engine import Engine, Send
from promptablate.models.prices import prices_of
from promptablate.models.store import StoreError
from promptablate.tasks.question import Item
from promptablate.tasks.task import Grade
from promptablate.user_code import explain

# A judge that says neither word is asked again on the next run, but not for ever.
MOST_JUDGE_TRIES = 3


@dataclass(frozen=True)
class _Result:
    outcome: Outcome
    score: float | None = 0.0
    read: str = ""
    reply: str = ""
    error: str = ""


def run_trial(
    cell: Cell,
    item: Item,
    repeat: int,
    send: Send,
    prefixes: SharedPrefixes | None = None,
    run_began: float = 0,
) -> Trial:
    """A failure makes the trial missing, never wrong. Raises for the store, or bad code."""
    question = item.question
    shared: Callable[[tuple[Message, ...]], int] = (
        partial(prefixes.length, cell, question) if prefixes else lambda _: 0
    )
    engine = Engine(cell.model, send, repeat, (*question.documents, question.text), shared)
    judge = Engine(cell.judge or cell.model, send, repeat)
    result = _Result("missing", None, error=cell.failure)
    for _ in range(0 if cell.failure else cell.task.tries):
        result = _attempt(cell, item, engine, judge, run_began)
        if result.outcome not in ("unparsed", "cut_off", "refused"):
            break
    for failure in (engine.failure, judge.failure):
        if isinstance(failure, StoreError):
            raise failure
    replies = [reply for _, reply in engine.replies]
    return Trial(
        task=cell.task.name,
        model=cell.model.name,
        strategy=cell.strategy.name,
        id=question.id,
        repeat=repeat,
        outcome=result.outcome,
        score=result.score,
        read=result.read,
        answer=item.answer,
        reply=result.reply,
        group=item.group,
        category=item.category,
        points=item.points,
        calls=len(replies),
        input_tokens=sum(reply.usage.input_tokens for reply in replies),
        output_tokens=sum(reply.usage.output_tokens for reply in replies),
        cached_tokens=sum(reply.usage.cache_read_tokens for reply in replies),
        reasoning_tokens=sum(reply.usage.reasoning_tokens for reply in replies),
        cost=cost_of(engine),
        seconds=sum(reply.seconds for reply in replies),
        judge_calls=len(judge.replies),
        judge_cost=cost_of(judge) if cell.judge else None,
        error=result.error,
        call_keys=" ".join(key for key, _ in (*engine.replies, *judge.replies)),
    )


def cost_of(*engines: Engine) -> float | None:
    """None where a price is unknown."""
    total = 0.0
    for engine in engines:
        prices = prices_of(engine.model)
        costs = [prices.of_reply(reply) for _, reply in engine.replies]
        if None in costs or not (costs or prices.known):
            return None
        total += sum(filter(None, costs))
    return total


def grade_reply(cell: Cell, item: Item, reply: str, judge: Engine, run_began: float = 0) -> Grade:
    def ask_judge(prompt: str) -> str:
        return judge.ask(Message("user", prompt)).text

    for _ in range(MOST_JUDGE_TRIES):
        grade = cell.task.grader(item, reply, ask_judge)
        was_stored = judge.replies and judge.replies[-1][1].received < run_began
        if grade.score is not None or not was_stored:
            break
    return grade


def _attempt(cell: Cell, item: Item, engine: Engine, judge: Engine, run_began: float) -> _Result:
    earlier = len(engine.replies)
    text: str | None = None
    error = ""
    try:
        with engine.in_use(guard=cell.strategy.source):
            text = cell.strategy.reply(item.question)
    except InputError:
        raise
    except AdapterParseError:
        pass  # The model answered, but not in the form that the module's signature asks for.
    except Exception as raised:
        error = explain(raised, cell.strategy.source or cell.strategy.name)
    if engine.failure or error:
        return _Result("missing", None, error=_cause(engine.failure) if engine.failure else error)
    replies = [reply for _, reply in engine.replies[earlier:]]
    shown = replies[-1].text if text is None and replies else text or ""
    if (stop := _stop(shown, replies)) != "end":
        return _Result(stop, reply=shown)
    if text is None:
        return _Result("unparsed", reply=shown)
    try:
        grade = grade_reply(cell, item, text, judge, run_began)
    except InputError:
        raise  # A fault in the user's grader, which would spoil every trial after this one too.
    except Exception as raised:
        error = f"The grader failed: {raised}"
    if judge.failure or error:
        error = f"The judge failed. {_cause(judge.failure)}" if judge.failure else error
        return _Result("missing", None, reply=text, error=error)
    return _graded(grade, text, replies)


def _graded(grade: Grade, text: str, replies: Sequence[Reply]) -> _Result:
    if grade.score is None:
        return _Result("missing", None, reply=text, error="The judge gave no verdict.")
    if grade.read is None:
        # A module's own words may be unreadable because a call behind them was cut off.
        stop = replies[-1].stop if replies else "end"
        return _Result("unparsed" if stop == "end" else stop, reply=text)
    outcome: Outcome = "right" if grade.score == 1 else "partial" if grade.score else "wrong"
    return _Result(outcome, grade.score, grade.read, text)


def _stop(text: str, replies: Sequence[Reply]) -> Stop:
    """How the call ended that gave this text. A module may have made several."""
    stops = [reply.stop for reply in replies if reply.text == text]
    return "end" if not stops or "end" in stops else stops[-1]


def _cause(failure: Exception) -> str:
    return (
        str(failure) if isinstance(failure, CallError) else f"{type(failure).__name__}: {failure}"
    )
