import re
from pathlib import Path
from types import ModuleType
from unittest import mock

import pytest

import promptablate
from promptablate.experiments.spec import ExperimentSpec
from promptablate.models.providers.table import PROVIDERS
from promptablate.models.spec import ModelSpec
from promptablate.scoring.graders.table import GRADERS
from promptablate.tasks.spec import TaskSpec

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def anchors(page):
    headings = re.findall(r"^#+ (.*)", page.read_text("utf-8"), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    text = re.sub(r"```.*?```|`[^`\n]*`", "", page.read_text("utf-8"), flags=re.DOTALL)
    for link in re.findall(r'(?:\]\(|src=")(?!https?:)([^)"]+)', text):
        path, _, anchor = link.partition("#")
        target = page.parent / path if path else page
        assert target.exists(), link
        assert not anchor or anchor in anchors(target), link


@pytest.mark.parametrize(
    ("page", "names"),
    [
        ("experiments.md", ExperimentSpec.model_fields),
        ("models.md", ModelSpec.model_fields),
        ("tasks.md", TaskSpec.model_fields),
        ("python.md", promptablate.__all__),
    ],
)
def test_every_public_key_and_name_is_documented(page, names):
    text = (ROOT / "docs" / page).read_text("utf-8")
    assert [name for name in names if not re.search(rf"`{name}\b", text)] == []


def example(file, table):
    """Runs the block of docs/architecture.md that stands for a file. Returns its table's line."""
    text = (ROOT / "docs/architecture.md").read_text("utf-8")
    code, line = re.search(
        rf"# {file}\n(.*?)```.*?Add `(.*?)` to `{table}`", text, re.DOTALL
    ).groups()
    module = ModuleType(Path(file).stem)
    exec(code, vars(module))
    return eval(f"{{{line}}}", {module.__name__: module})


def test_the_new_provider_and_the_new_grader_work_as_shown(lab, serve):
    server = serve(lambda call: "Answer: Pear apple" if "Fruit" in call.prompt else "Answer: pear")
    rows = [{"question": question, "answer": "apple pear"} for question in ("Fruit?", "More?")]
    entry = {"model": "acme/x", "base_url": server.openai_url, "seed": 1, "reasoning": "on"}
    with (
        mock.patch.dict(PROVIDERS, example("models/providers/acme.py", "PROVIDERS")),
        mock.patch.dict(GRADERS, example("scoring/graders/unordered.py", "GRADERS")),
    ):
        trials = lab.run(entry, tasks=[{"questions": rows, "grader": "unordered"}]).trials
    assert list(trials.outcome) == ["right", "wrong"]
    assert set(server.calls[0].body) == {"model", "messages", "think"}


def test_the_files_that_the_architecture_names_exist():
    named = re.findall(r"`([\w/]+\.py)`", (ROOT / "docs/architecture.md").read_text("utf-8"))
    files = [*(ROOT / "src").rglob("*.py"), *(ROOT / "tests").glob("*.py")]
    assert [name for name in named if not any(file.match(name) for file in files)] == []
