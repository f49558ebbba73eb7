"""What is on the page reaches the question."""

import tempfile
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tasks.papers.drawn import CHOICES, PITCH, Exam


def only(exam, folder, **options):
    paper = exam.read(folder, **options)
    assert paper.left_out == {}
    (question,) = paper.questions
    return question.wording


@pytest.mark.parametrize("scale", [1.0, 0.707])
def test_question_is_unwrapped_and_free_of_furniture_on_any_paper_size(tmp_path, scale):
    exam = Exam()
    exam.start("1. 다음 글의 내용과 일치하지 [[않는]] $")
    exam.line("것은? [3점]")
    exam.line("The ferry left before the baker had $", indent=22)
    exam.lines("lit her ovens, so the well-$", "fed gulls went with it.")
    exam.line("Nobody minded.", indent=22)
    exam.line("* gull: 갈매기", indent=230)
    exam.choices()
    with exam.frame():
        exam.lines("* 확인 사항", "이름을 적었는지 보시오.")
    (question,) = exam.read(tmp_path, scale=scale).questions
    assert question.wording.stem == "다음 글의 내용과 일치하지 <u>않는</u> 것은?"
    assert question.wording.text == (
        "The ferry left before the baker had lit her ovens, so the well-fed gulls went with it.\n"
        "Nobody minded.\n* gull: 갈매기"
    )
    assert question.wording.choices == CHOICES
    assert (question.answer, question.points, question.group) == (3, 3, "")


def test_heading_with_no_passage_is_the_stem_and_makes_no_group(tmp_path):
    exam = Exam()
    exam.start("[1～2] 빈칸에 알맞은 말을 고르시오.")
    exam.start("1. Bees dance to ~~~~~~~~ their hive.")
    exam.lines("① warn        ② feed", "③ cool        ④ find", "⑤ leave")
    exam.start("2. A blank may wrap like ~~~~~~~~~~~~~$")
    exam.line("~~~~~~~~~~~~. [3점]")
    exam.choices()
    first, second = exam.read(tmp_path, "1 1\n2 2").questions
    assert first.wording.stem == second.wording.stem == "빈칸에 알맞은 말을 고르시오."
    assert first.wording.text == "Bees dance to ______ their hive."
    assert first.wording.choices == ["warn", "feed", "cool", "find", "leave"]
    assert second.wording.text == "A blank may wrap like ______."
    assert [(q.group, q.points) for q in (first, second)] == [("", 2), ("", 3)]


@pytest.mark.parametrize(
    ("lines", "choices"),
    [
        (
            ["① [[Tides]] rise ② [[when]] the ③ [[moon]] $", "[[is]] ④ [[near]] ⑤ [[us]]."],
            ["① <u>Tides</u>", "② <u>when</u>", "③ <u>moon is</u>", "④ <u>near</u>", "⑤ <u>us</u>"],
        ),
        (
            ["Go. ( ① ) Run. ( ② ) Hop. ( ③ ) $", "Sit. ( ④ ) Nap. ( ⑤ ) End."],
            ["( ① )", "( ② )", "( ③ )", "( ④ )", "( ⑤ )"],
        ),
        (
            ["Go. ① Run on. ② Hop. ③ Sit $", "down. ④ Nap. ⑤ Wake. The end."],
            ["① Run on.", "② Hop.", "③ Sit down.", "④ Nap.", "⑤ Wake."],
        ),
        (
            [f"∙{word} ······ {mark}" for word, mark in zip("abcde", "①②③④⑤", strict=True)],
            ["a …… ①", "b …… ②", "c …… ③", "d …… ④", "e …… ⑤"],
        ),
    ],
)
def test_marks_in_a_passage_give_five_usable_choices(tmp_path, lines, choices):
    exam = Exam()
    exam.start("1. 어색한 것은?")
    exam.lines(*lines)
    wording = only(exam, tmp_path)
    assert wording.choices == choices
    assert all(mark in wording.text for mark in "①②③④⑤")


def test_summary_keeps_its_boxes_labelled_blanks_and_two_part_choices(tmp_path):
    exam = Exam()
    exam.start("1. 빈칸 (A), (B)에 들어갈 말은?")
    with exam.frame():
        exam.line("Owls hunt at night.")
    with exam.frame():
        exam.line("Owls [[   (A)   ]] by [[   (B)   ]].")
    exam.lines("   (A)    (B)       (A)    (B)", "① eat …… day    ② nap …… dusk")
    exam.lines("③ fly …… dawn   ④ sit …… noon", "⑤ hunt …… night")
    wording = only(exam, tmp_path)
    assert wording.text == (
        "<box>\nOwls hunt at night.\n</box>\n<box>\nOwls ___(A)___ by ___(B)___.\n</box>"
    )
    assert wording.choices[1::3] == ["(A) nap …… (B) dusk", "(A) hunt …… (B) night"]


def test_notice_on_decorative_paper_keeps_its_table(tmp_path):
    exam = Exam()
    exam.start("1. 안내문의 내용과 일치하는 것은?")
    exam.image(exam.left + 11, exam.y - 14, exam.left + 317, exam.y + 150)
    exam.lines(*["Come to the kite fair on the hill this Sunday noon."] * 3)
    exam.table([["Kite", "Fee", "Gift"], ["Small", "$2", "string"], ["Large", "$5", None]])
    exam.y += PITCH
    exam.choices()
    assert only(exam, tmp_path).text.splitlines()[-3:] == [
        "| Kite | Fee | Gift |",
        "| Small | $2 | string |",
        "| Large | $5 | string |",
    ]


def test_rows_of_a_table_can_be_the_choices(tmp_path):
    exam = Exam(period=1)
    exam.start("1. 바르게 짝지은 것은?")
    exam.table([["낱말", "품사"], *([word, "명사"] for word in "해달별물불")], marks=" ①②③④⑤")
    wording = only(exam, tmp_path)
    assert wording.text == "| 낱말 | 품사 |"
    assert wording.choices[4] == "| 불 | 명사 |"


def test_shared_passage_runs_over_columns_and_pages_and_goes_with_each_question(tmp_path):
    exam = Exam(period=1)
    exam.start("[1～2] 다음은 일기이다. 물음에 답하시오.")
    with exam.frame():
        exam.line("(가)", bold="(가)")
        exam.line("아침에 {{우산}}을 들고 ㉠ [[집을 나섰]]$", indent=22)
        exam.next_column()
        exam.lines("[[다가]] 비가 그쳐서 그냥 $", "돌아왔다.")
        exam.bracket("[A]", ["바람이 분다", "구름이 간다", "해가 난다"], closes=False)
        exam.next_column()
        exam.bracket("", ["새가 운다", "날이 갠다"], opens=False)
        exam.y += PITCH
        exam.line("물은 H^2O이다.", bold="물")
    exam.start("1. [A]와 {{우산}}에 대한 설명은?")
    exam.choices(["길게 이어지는 선택지는 다음 줄로 넘어$"])
    exam.line("간다.", indent=22)
    exam.lines("② 둘", "③ 셋", "④ 넷", "⑤ 다섯")
    exam.start("2. <보기>로 보아 ㉠의 뜻은?")
    with exam.frame("<보 기>"):
        exam.line("[[하나]] [[둘]]은 따로 긋는다.")
    exam.choices()
    first, second = exam.read(tmp_path, "1 1\n2 2").questions
    assert first.wording.text == (
        "다음은 일기이다. 물음에 답하시오.\n\n(가)\n"
        "아침에 <box>우산</box>을 들고 ㉠ <u>집을 나섰다가</u> 비가 그쳐서 그냥 돌아왔다.\n"
        "[A]\n바람이 분다\n구름이 간다\n해가 난다\n새가 운다\n날이 갠다\n[/A]\n"
        "<b>물</b>은 H<sub>2</sub>O이다."
    )
    assert first.wording.stem == "[A]와 <box>우산</box>에 대한 설명은?"
    assert first.wording.choices[0] == "길게 이어지는 선택지는 다음 줄로 넘어간다."
    assert second.wording.text == (
        f"{first.wording.text}\n\n<보기>\n<u>하나</u> <u>둘</u>은 따로 긋는다.\n</보기>"
    )
    assert first.group == second.group == "2031-korean-1-2"


def test_number_between_two_bracketed_lines_takes_both(tmp_path):
    exam = Exam(period=1)
    exam.start("1. 밑줄 친 말의 뜻이 같은 것은?")
    for mark in "①②③④⑤":
        exam.text(exam.left + 11, exam.y + PITCH / 2, mark)
        exam.bracket("", ["[[배]]를 먹다.", "[[배]]를 타다."])
    assert only(exam, tmp_path).choices == ["<u>배</u>를 먹다. <u>배</u>를 타다."] * 5


def test_reading_question_that_speaks_of_hearing_is_not_listening(tmp_path):
    exam = Exam()
    exam.start("[1～1] 다음 글을 읽고, 물음에 답하시오.")
    exam.line("Ann heard a bell.")
    exam.start("1. 윗글과 일치하는 것은?")
    exam.choices(["종소리를 듣고 일어났다.", *CHOICES[1:]])
    assert only(exam, tmp_path).choices[0] == "종소리를 듣고 일어났다."


@settings(max_examples=25)
@given(
    st.lists(st.text("강물산들바람", min_size=1, max_size=5), min_size=10, max_size=40),
    st.integers(12, 24),
)
def test_korean_reads_the_same_wherever_its_lines_wrap(words, width):
    rest = text = " ".join(words)
    exam = Exam(period=1)
    exam.start("1. 다음 글의 제목은?")
    while len(rest) > width + 1:
        cut = width + (rest[width] == " ")
        exam.line(f"{rest[:cut]}$")
        rest = rest[cut:]
    exam.line(rest)
    exam.choices()
    with tempfile.TemporaryDirectory() as folder:
        assert only(exam, Path(folder)).text == text
