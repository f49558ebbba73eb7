import re
from pathlib import Path

import pytest

import promptablate
from promptablate.experiments.spec import ExperimentSpec
from promptablate.models.spec import ModelSpec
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
