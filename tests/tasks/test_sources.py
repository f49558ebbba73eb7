"""Documents, published layouts and Hugging Face data sets."""

import json
import unicodedata
import zipfile

import pytest

from promptablate.core.errors import InputError

LCR = (
    "document_category,document_set_id,question_id,question,answer,data_source_filenames\n"
    'Legal,s,1, Who? ,Ann,"b, é.txt;a.txt"\nLegal,s,2,Why?,So,a.txt\n'
)


def test_aa_lcr_reads_the_official_zip_with_its_unmarked_names(load, tmp_path):
    path = tmp_path / "AA-LCR_extracted-text.zip"
    with zipfile.ZipFile(path, "w") as archive:
        archive.writestr("lcr/Legal/s/a.txt", "A {x}")
        archive.writestr("lcr/Legal/s/b, @@@.txt", "B")
    path.write_bytes(path.read_bytes().replace(b"@@@", unicodedata.normalize("NFD", "é").encode()))
    task = load({"lcr.csv": "\ufeff" + LCR}, judge="openai/x")
    first, second = task.items
    assert (first.question.question, first.group, first.category) == (" Who? ", "s", "Legal")
    assert first.question.documents == ("B", "A {x}")
    assert first.question.documents[1] is second.question.documents[0]
    assert "not those of 1.0" in task.version


def test_a_missing_document_is_named(load):
    with pytest.raises(InputError, match=r"line 2: question 1: its document 'Legal/s/b, é\.txt'"):
        load({"lcr.csv": LCR, "lcr/Legal/s/a.txt": "A"}, judge="openai/x")


def test_documents_are_files_or_texts_but_never_outside_their_folder(load):
    files = {"t/a.csv": "question,answer,documents\nq,1,a.txt; b.md\nr,2,Plain; text."}
    task = load(files | {"t/a.txt": "A", "t/b.md": "B", "private.txt": "P"})
    assert [item.question.documents for item in task.items] == [("A", "B"), ("Plain; text.",)]
    with pytest.raises(InputError, match="is outside"):
        load({"t/a.csv": "question,answer,documents\nq,1,../private.txt"})


def test_published_aa_lcr_names_its_version(load, shared):
    task = load(path=shared / "data/aa-lcr/AA-LCR_Dataset.csv", judge="x", skip_invalid=True)
    assert (task.version, len(task.items)) == ("AA-LCR 1.0", 98)
    assert len({item.category for item in task.items}) == 7


def test_the_exact_grader_keeps_every_bbh_question_as_the_paper_does(load, shared):
    task = load(path=shared / "data/bbh/tasks/ruin_names.json", grader="exact")
    outputs = json.loads((shared / "data/bbh/answers/cot/ruin_names.json").read_bytes())["outputs"]
    pairs = zip(task.items, outputs, strict=True)
    scores = [load.grader.grade(item, output["prediction"], None).score for item, output in pairs]
    assert (len(scores), sum(scores)) == (250, 171)


def test_the_korean_paper_has_passages_as_groups_and_100_points(load, shared):
    items = load(path=shared / "data/csat/2023/korean.json").items
    assert [item.question.id for item in items] == [str(n) for n in range(1, 46)]
    assert (len({item.group for item in items}), sum(item.points for item in items)) == (11, 100)
    assert "<보기>" in items[1].question.question


@pytest.mark.parametrize("year", [2025, 2026])
def test_the_maths_paper_mixes_choices_and_short_answers(load, shared, year):
    task = load(path=shared / f"data/csat/{year}/math.jsonl")
    forms = [(item.question.form, len(item.question.choices)) for item in task.items]
    assert (forms.count(("choice", 5)), forms.count(("number", 0))) == (33, 13)


@pytest.mark.parametrize(("model", "marked", "right"), [("gpt-5.1", 21, 24), ("gpt-5.2", 28, 30)])
def test_recorded_maths_marks_differ_only_where_they_missed_a_circled_digit(
    load, shared, model, marked, right
):
    task = load(path=shared / "data/csat/2026/math.jsonl")
    lines = (shared / f"data/csat/2026/math-answers/{model}.jsonl").read_bytes().splitlines()
    runs = [json.loads(line) for line in lines]
    scores = [
        load.grader.grade(i, r["raw_output"], None).score
        for i, r in zip(task.items, runs, strict=True)
    ]
    assert (sum(run["correct"] for run in runs), sum(scores)) == (marked, right)
    for run, score in zip(runs, scores, strict=True):
        assert score == run["correct"] or run["raw_output"][-1] in "①②③④⑤"


def test_a_data_set_loads_by_split_with_its_class_names(load, tmp_path, monkeypatch):
    datasets = pytest.importorskip("datasets")
    monkeypatch.setattr(datasets.config, "HF_HUB_OFFLINE", True)
    monkeypatch.setattr(datasets.config, "HF_DATASETS_CACHE", tmp_path / "cache")
    for split in ("train", "test"):
        rows = {"question": [f"{split}?"], "choices": [["x", "y"]], "answer": [0]}
        data = datasets.Dataset.from_dict(rows)
        data = data.cast_column("answer", datasets.ClassLabel(names=["A", "B"]))
        data.to_parquet(tmp_path / "quiz" / f"{split}.parquet")
    [item] = load(dataset=str(tmp_path / "quiz"), examples={"split": "train"}).items
    assert (item.question.question, item.answer) == ("test?", "1")
    assert item.question.examples[0].question.question == "train?"
    with pytest.raises(InputError, match=r"(?s)cannot be loaded.*dev"):
        load(dataset=str(tmp_path / "quiz"), split="dev")
