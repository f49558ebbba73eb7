"""Self-consistency: ask several times, and go with the most common answer."""

from collections import Counter

import dspy

from promptablate import Question, builtin_strategy, read_answer


class Vote(dspy.Module):
    def __init__(self, votes: int = 5) -> None:
        super().__init__()
        self.votes = votes
        # The replies must differ, and reasoning models accept no other temperature than 1.
        self.ask = builtin_strategy("step-by-step", temperature=1.0)

    def forward(self, question: Question) -> dspy.Prediction:
        replies = [self.ask(question).reply for _ in range(self.votes)]
        answers = [read_answer(question, reply) for reply in replies]
        counts = Counter(answer for answer in answers if answer is not None)
        winner = counts.most_common(1)[0][0] if counts else None
        # A whole reply goes back, so that the task's grader reads it like any other.
        return dspy.Prediction(reply=replies[answers.index(winner)])
