"""The benchmark's questions as an Inspect task."""

from inspect_ai import Task, task
from inspect_ai.dataset import FieldSpec, json_dataset
from inspect_ai.scorer import includes


@task
def speed(questions):
    fields = FieldSpec(input="question", target="answer")
    return Task(dataset=json_dataset(questions, fields), scorer=includes())
