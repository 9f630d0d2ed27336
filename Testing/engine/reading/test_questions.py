import pytest
from hypothesis import given
from hypothesis import strategies as st

from gloredi.errors import GloReDiError
from gloredi.reading.questions import Question, parse_questions, questions_text, read_questions

CLEAN = "Qualität, overall\n1 Poor\n2 Fair, or so\n3 5 stars\n\n3D impression?\n0 No\n1 Yes\n"
MEANT = (
    Question("Qualität, overall", 1, ("Poor", "Fair, or so", "5 stars")),
    Question("3D impression?", 0, ("No", "Yes")),
)


@pytest.mark.parametrize(
    "text",
    [
        CLEAN,
        "\ufeff" + CLEAN.replace("\n", "\r\n"),
        CLEAN.replace("\n", "\r").rstrip(),
        "# Liver study\n\n" + CLEAN.replace("\n", " \n\n  ").replace("1 ", "1\u00a0"),
        "Qualität, overall\n3. 5 stars\n2) Fair, or so\n1: Poor\n3D impression?\n- 0 = No\n1 – Yes",
        'Qualität, overall\t\n1\tPoor\n2\tFair, or so\n3\t5 stars\n"3D impression?"\n0-No\n(1) Yes',
        '"Qualität, overall",\n1,Poor\n2,"Fair, or so"\n3,5 stars\n,\n3D impression?;\n0;No\n1;Yes',
    ],
)
def test_questions_are_read_as_people_type_and_save_them(tmp_path, text):
    (tmp_path / "q.txt").write_bytes(text.encode())
    assert read_questions(tmp_path / "q.txt") == MEANT


@pytest.mark.parametrize(
    ("content", "said"),
    [
        (CLEAN.encode("utf-16"), "UTF-8"),
        (CLEAN.encode("cp1252"), "UTF-8"),
        (rb"{\rtf1 Quality}", "plain text"),
        (b"", "0 questions"),
        (b"1. Quality\n1 Poor\n2 Good", "line 1.*Do not number the questions"),
        (b"Quality\n1 Poor\n2 Good\n2. Noise\n1 Low", "line 4.*already has an answer 2"),
        (b"My study\nQuality\n1 Poor\n2 Good", "line 1.*Begin a title with #"),
        (b"Quality\n1 Poor\n3 Fair\n5 Good", "1, 3, 5.*without gaps"),
        (b"Quality\n9 Poor\n10 Good", "within 0 to 9"),
        (b"Noise\n-1 Less\n0 Same\n1 More", "-1, 0, 1.*within 0 to 9"),
        (b"Quality\n1 a\n2 b\nQuality\n1 a\n2 b", "line 4.*twice"),
        (b"Quality\n" * 20_000, "over 100 kB"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_what_is_ambiguous_is_refused_with_its_cause(tmp_path, content, said):
    (tmp_path / "q.txt").write_bytes(content)
    with pytest.raises(GloReDiError, match=said):
        read_questions(tmp_path / "q.txt")


@given(st.lists(st.text('ab5 -,;:."(', max_size=8), min_size=2, max_size=9))
def test_the_readers_copy_says_what_the_organisers_did(labels):
    written = "Quality\n" + "".join(f"{n}: {label}\n" for n, label in enumerate(labels))
    questions = parse_questions(written, "typed")
    assert parse_questions(questions_text(questions), "copied") == questions
