"""Keys as KICE prints them and as people type them."""

import pytest

from promptablate.core.errors import InputError
from promptablate.tasks.papers.csat import read_paper
from tasks.papers.drawn import Canvas, Exam, official_key, with_electives


@pytest.fixture
def exam():
    exam = Exam()
    exam.question(1)
    exam.question(2, tail=" [3점]")
    return exam


@pytest.mark.parametrize(
    "key",
    [
        "1 4\n2 5\n",
        "\ufeff1\t4\r\n\r\n2\t5\r\n",
        "2;5\n1;4\n;\n",
        '"number","answer"\n"1","4"\n"2","5"',
        "2031학년도 대학수학능력시험 영어 정답 (홀수형)\n\n1번: ④\n2번 ⑤",
        "1. 4\n2) 5번",
        "1④\n2⑤",
        "Q1 = 4\nq2 - 5",
        "01,4.0\n02,5.0",
        "１　４\n２\u00a0５",
        "| no | answer |\n|---|---|\n| 1 | 4 |\n| 2 | 5 |",
        "번호,정답,배점\n1,4,2\n2,5,3",
        "1 4\n2 5\n1 4",
        "Answer,Number\n4,1\n5,2",
        ",number,answer,note\n0,1,4,checked\n1,2,5,",
        "문항 번호\t배점\t정답\n1\t2\t4\n2\t3\t5",
    ],
)
def test_typed_key_gives_the_same_answers_however_it_is_saved(tmp_path, exam, key):
    assert [question.answer for question in exam.read(tmp_path, key).questions] == [4, 5]


@pytest.mark.parametrize(
    ("key", "message"),
    [
        ("1 4", "no answer for 2"),
        ("1 4\n2 5\n3 1", "line 3: .* has no question 3"),
        ("1 4\n2 6", "line 2: the answer is 6"),
        ("1 0\n2 4", "line 1: the answer is 0"),
        ("1 4\n2 5\n1 2", "line 3: question 1 already has the answer 4"),
        ("1 4\n2 2,3", "line 2: cannot read '2 2,3'"),
        ("number,answer\n1,4\n2,2,3", "line 3: cannot read '2,2,3'"),
        ("1 4\n2 E", "line 2: cannot read"),
        ("4\n5", "line 1: cannot read"),
        ("no answer points\n1 4 2\n2 5 2", "line 3: question 2 has 2 points here and 3"),
        ("2030학년도\n1 4\n2 5", "line 1: this key is for 2030"),
        ("짝수형\n1 4\n2 5", "line 1: this key is for the even form"),
        ("nothing yet", "holds no answers"),
        pytest.param("1 4\n" * 30_000, "too long for a key", id="long"),
    ],
)
def test_typed_key_that_does_not_fit_names_the_place(tmp_path, exam, key, message):
    with pytest.raises(InputError, match=rf"key\.txt.*{message}"):
        exam.read(tmp_path, key)


def test_typed_key_tells_electives_apart_by_their_names(tmp_path):
    paper = with_electives().read(tmp_path, "1 1\n[언어와 매체]\n2 5\nspeech\n2 3")
    assert {q.id: q.answer for q in paper.questions} == {"1": 1, "2-speech": 3, "2-media": 5}


def test_typed_key_is_never_guessed_onto_an_elective(tmp_path):
    with pytest.raises(InputError, match="line 2: each elective has a question 2"):
        with_electives().read(tmp_path, "1 1\n2 5\n2 3")


@pytest.mark.parametrize(
    ("forms", "title", "message"),
    [
        ({"홀수": ["1 ① 2", "2 ② 3"]}, {"year": 2030}, "is for 2030"),
        ({"홀수": ["1 ① 2", "2 ② 3"]}, {"subject": "국어"}, "is for Korean"),
        ({"홀수": ["1 ① 2", "2 ② 3"]}, {"subject": "한국사"}, "is for 한국사"),
        ({"짝수": ["1 ① 2", "2 ② 3"]}, {}, "is for the even form"),
        ({"홀수": ["1 ① 3", "2 ② 2"]}, {}, "question 1 has 3 points here and 2"),
        ({"홀수": ["1 ① 2", "2 ②,③ 3"]}, {}, "no answer for 2"),
    ],
)
def test_official_key_of_another_paper_is_refused(tmp_path, exam, forms, title, message):
    key = official_key(tmp_path / "key.pdf", forms, **title)
    with pytest.raises(InputError, match=message):
        read_paper(exam.save(tmp_path / "paper.pdf"), key)


def test_pdf_that_gives_no_answers_points_to_a_text_file(tmp_path, exam):
    paper = exam.save(tmp_path / "paper.pdf")
    scan = Canvas()
    scan.new_page()
    scan.image(0, 0, 842, 1191)
    with pytest.raises(InputError, match=r"no text layer.*Type the answers"):
        read_paper(paper, scan.save(tmp_path / "key.pdf"))
    with pytest.raises(InputError, match=r"not a CSAT key.*Type the answers"):
        read_paper(paper, paper)
