"""`dspy.Evaluate` on a stock `Predict`; with `--autolog`, traced by MLflow."""

import json
import sys
from pathlib import Path

import dspy

url, concurrency, *flags = sys.argv[1:]
if "--autolog" in flags:
    import mlflow

    mlflow.set_experiment("speed")
    mlflow.dspy.autolog(log_evals=True, log_traces_from_eval=True)

dspy.configure(lm=dspy.LM("openai/x", api_base=url, model_type="chat", cache=False))
lines = Path("questions.jsonl").read_text().splitlines()
evaluate = dspy.Evaluate(
    devset=[dspy.Example(**json.loads(line)).with_inputs("question") for line in lines],
    metric=lambda example, prediction, trace=None: example.answer == prediction.answer,
    num_threads=int(concurrency),
)
assert evaluate(dspy.Predict("question -> answer")).score == 100
