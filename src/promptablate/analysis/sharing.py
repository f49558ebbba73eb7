"""Trials that send the same request share its reply, which was paid for once."""

from collections import Counter

import numpy as np
import pandas as pd

from promptablate.analysis.units import Floats
from promptablate.core.study import Purpose, Spending, Study


def paid_shares(trials: pd.DataFrame) -> tuple[Floats, Floats]:
    """Each trial's share of its model's calls, and of its judge's."""
    shares = np.ones((len(trials), 2))
    keys = [text.split() for text in trials["call_keys"].tolist()]
    uses = Counter(key for own in keys for key in own)
    if uses.total() > len(uses):
        for row, (own, calls) in enumerate(zip(keys, trials["calls"].tolist(), strict=True)):
            for payer, paid in enumerate((own[:calls], own[calls:])):
                shares[row, payer] = sum(1 / uses[key] for key in paid) / len(paid) if paid else 1
    return shares[:, 0], shares[:, 1]


def spending(study: Study) -> dict[Purpose, Spending]:
    """A run counts it call by call. Other studies know only each trial's totals."""
    if study.spent:
        return dict(study.spent)
    trials, records = study.trials, study.optimizers

    def spent(payer: str, share: Floats) -> Spending:
        calls, cost = trials[f"{payer}calls"], trials[f"{payer}cost"]
        tokens = 0 if payer else (trials["input_tokens"] + trials["output_tokens"]) @ share
        unpriced = bool(cost[calls > 0].isna().any())
        return Spending(round(calls @ share), round(tokens), cost.fillna(0) @ share, unpriced)

    asking, judging = map(spent, ("", "judge_"), paid_shares(trials))
    optimizing = Spending(
        calls=sum(record.calls for record in records),
        cost=sum(record.cost or 0 for record in records),
        unpriced=any(record.cost is None and record.calls for record in records),
    )
    return {"asking": asking, "judging": judging, "optimizing": optimizing}
