import pytest

from promptablate.core.trials import Trial, trials_table


def _trial(key, number, repeat, result, labels):
    if isinstance(result, str) or result is None:
        outcome, score = ("missing", None) if result is None else (result, 0.0)
    else:
        outcome, score = {0: "wrong", 1: "right"}.get(result, "partial"), float(result)
    own = {name: v[number] if isinstance(v, list) else v for name, v in labels.items()}
    return Trial(*key, f"q{number}", repeat, outcome, score, **own)


@pytest.fixture(scope="session")
def table():
    """Builds trials from {strategy or (task, model, strategy): a result per question}.

    A result is a score, None for missing, an outcome such as "unparsed", or a tuple of repeats.
    Other fields are given once, or as a list with one value per question.
    """

    def build(cells, **labels):
        return trials_table(
            [
                _trial(key if isinstance(key, tuple) else ("t", "m", key), q, r, result, labels)
                for key, results in cells.items()
                for q, repeats in enumerate(results)
                for r, result in enumerate(repeats if isinstance(repeats, tuple) else [repeats], 1)
            ]
        )

    return build


@pytest.fixture(scope="session")
def paired():
    """A baseline's and a strategy's results, with these wins and losses among n questions."""

    def build(wins, losses, n):
        ties = [q % 2 for q in range(n - wins - losses)]
        return [0] * wins + [1] * losses + ties, [1] * wins + [0] * losses + ties

    return build
