import os
import re
import shutil
import subprocess
import sys

import numpy as np
import pytest

from gloredi import read_volume
from gloredi.errors import GloReDiError
from gloredi.reading.handout import Loading
from gloredi.reading.session import Session
from support.reading import read_through

CRASH = """
import os, sys
for name in ("torch", "scipy", "SimpleITK", "matplotlib", "filelock", "safetensors"):
    sys.modules[name] = None
from gloredi.reading.handout import Loading
from gloredi.reading.session import Session
session = Session(sys.argv[1], "Made-up A")
Loading(session.handout, session.code).voxels()
session.rate(0, 2); session.rate(1, 3); session.next()
session.rate(1, 5); session.mark(1, 20.5, 30); session.comment("two\\nlines")
os._exit(9)
"""


def answer_files(reading):
    return sorted((reading.study / "answers").iterdir())


def test_a_reader_needs_only_numpy_and_a_crash_loses_no_answer(reading):
    environment = os.environ | {"PYTHONPATH": os.pathsep.join(sys.path)}
    assert subprocess.call([sys.executable, "-c", CRASH, reading.study], env=environment) == 9
    session = Session(reading.study, "  made-UP\u00a0a ")
    assert session.position == 1 and session.reader.answers[session.order[0]].ratings == (2, 3)
    answer = session.answer
    assert (answer.ratings, answer.marks) == ((None, 5), ((1, 20.5, 30),))
    assert answer.comment == "two\nlines"


def test_a_file_cut_anywhere_keeps_every_whole_answer_and_the_reading_goes_on(reading):
    read_through(reading.study, "A", lambda _: (2, 3), 2)
    (file,) = answer_files(reading)
    content = file.read_bytes()
    for length in range(0, len(content), 97):
        for other in answer_files(reading):
            other.unlink()
        file.write_bytes(content[:length] + b"\0" * (length % 2 * 40))
        changes = max(content[:length].count(b"\n") - 1, 0)
        assert read_through(reading.study, "A", lambda _: (4, 4), 1).position == changes // 3 + 1
        assert Session(reading.study, "A").position == changes // 3 + 1


def test_an_answer_that_cannot_be_saved_is_refused_and_can_be_given_again(reading, monkeypatch):
    session = Session(reading.study, "A")
    session.rate(0, 1)

    def full_disk(descriptor):
        os.ftruncate(descriptor, os.fstat(descriptor).st_size - 20)
        raise OSError(28, "No space left on device")

    with monkeypatch.context() as patch, pytest.raises(GloReDiError, match="No space left"):
        patch.setattr(os, "fsync", full_disk)
        session.rate(1, 2)
    assert session.answer.ratings == (1, None)
    session.rate(1, 3)
    assert Session(reading.study, "A").answer.ratings == (1, 3)


def test_readers_of_any_name_share_a_folder_undisturbed(reading):
    names = ["Müller", "Muller", "李伟", "王芳", "../../up", "CON", "a/b", "a:b", "=1+1", "x" * 100]
    sessions = [Session(reading.study, name) for name in names]
    (reading.study / "answers" / "someone-else.jsonl").write_text("not\nours\n")
    for question in (0, 1):
        for number, session in enumerate(sessions):
            session.rate(question, 1 + divmod(number, 5)[question])
    for number, name in enumerate(["Mu\u0308ller", *names[1:]]):
        assert Session(reading.study, name).answer.ratings == (1 + number // 5, 1 + number % 5)
    assert len(list(reading.study.parent.rglob("*.jsonl"))) == len(answer_files(reading))
    assert all(re.fullmatch(r"[a-z0-9-]{1,60}\.jsonl", one.name) for one in answer_files(reading))


@pytest.mark.parametrize("name", ["", " \t", "\u200b", "x" * 101])
def test_a_reader_needs_a_name(reading, name):
    with pytest.raises(GloReDiError, match="name or initials"):
        Session(reading.study, name)


def test_the_later_sitting_wins_whatever_the_clocks_and_copies(reading, monkeypatch):
    Session(reading.study, "A").rate(0, 1)
    (first,) = answer_files(reading)
    monkeypatch.setattr("gloredi.reading.session.now", lambda: "1999-01-01T00:00:00+00:00")
    Session(reading.study, "A").rate(0, 5)
    shutil.copy(first, first.with_name(f"z copy of {first.name}"))
    first.with_name(f"._{first.name}").write_bytes(b"\0\5\n\26\n")
    assert Session(reading.study, "A").answer.ratings == (5, None)


def test_a_reader_moves_on_only_when_done_and_back_only_one_image(reading):
    session = read_through(reading.study, "A", lambda _: (2, 2), 3)
    with pytest.raises(GloReDiError, match="Image quality"):
        session.next()
    with pytest.raises(GloReDiError, match="from 1 to 5"):
        session.rate(0, 6)
    with pytest.raises(GloReDiError, match="outside the image"):
        session.mark(0, 64, 3)
    session.back()
    session.rate(0, 4)
    with pytest.raises(GloReDiError, match="only to the image that you finished last"):
        session.back()
    session.next()
    assert session.position == 3 and session.reader.answers[session.order[2]].ratings == (4, 2)
    assert read_through(reading.study, "A", lambda _: (2, 2)).is_over


def test_questions_can_change_only_until_the_first_answer(reading):
    Session(reading.study, "A")
    (reading.study / "questions.txt").write_text("Noise\n1 Low\n2 High\n")
    Session(reading.study, "A").rate(0, 2)
    (reading.study / "questions.txt").write_text("Noise\n1 High\n2 Low\n")
    with pytest.raises(GloReDiError, match="changed since your first answer"):
        Session(reading.study, "A")


def test_an_image_is_fetched_in_pieces_and_a_bad_copy_is_never_shown(reading):
    session = Session(reading.study, "A")
    file = reading.study / "images" / f"{session.code}.nrrd"
    loading, content = Loading(session.handout, session.code), file.read_bytes()
    assert loading.step(1001) and loading.step(5000)
    assert np.array_equal(loading.voxels(), read_volume(file).voxels)
    other = file.with_name(f"{session.order[1]}.nrrd").read_bytes()
    for bad in (content[:-2], content[:900], other):
        file.write_bytes(bad)
        with pytest.raises(GloReDiError, match="missing, incomplete or changed"):
            Loading(session.handout, session.code).voxels()


def test_a_wrong_damaged_or_newer_study_is_refused(reading):
    with pytest.raises(GloReDiError, match="holds no study"):
        Session(reading.cases, "A")
    Session(reading.study, "A").rate(0, 1)
    (file,) = answer_files(reading)
    file.write_text(file.read_text().replace("[1, null]", "[7, null]"))
    with pytest.raises(GloReDiError, match="line 2 is damaged"):
        Session(reading.study, "A")
    manifest = reading.study / "reading.json"
    manifest.write_text(manifest.read_text().replace('version": 1', 'version": 2'))
    with pytest.raises(GloReDiError, match="newer GloReDi"):
        Session(reading.study, "B")
