"""Readers' answers on disk.

Each sitting appends to a file of its own, so nothing is ever rewritten and nothing needs a lock,
on a network share or a synchronised folder either. A line holds the whole answer to one image.
"""

import json
import os
import re
import secrets
import unicodedata
from collections.abc import Iterable, Sequence
from dataclasses import asdict, dataclass, field
from datetime import UTC, datetime
from pathlib import Path

from gloredi.errors import GloReDiError
from gloredi.reading.formats import Json, content_of, digest, heading, parsed
from gloredi.reading.questions import Question, stored_questions
from gloredi.runtime.files import writing

MAX_NAME = 100
SUFFIX = ".jsonl"
type Mark = tuple[int, float, float]
"""A slice, a row and a column of a coded image."""


@dataclass(frozen=True)
class Answer:
    ratings: tuple[int | None, ...]
    marks: tuple[Mark, ...] = ()
    comment: str = ""
    finished: bool = False
    """Whether the reader has moved on from it."""
    place: int = 0
    """In the reader's order, from 1."""
    seconds: float = 0.0
    time: str = ""
    """Of its last change, in UTC."""


def now() -> str:
    return datetime.now(UTC).isoformat(timespec="seconds")


def tidy_name(name: str) -> str:
    visible = "".join(c for c in name if c.isspace() or unicodedata.category(c)[0] != "C")
    tidy = " ".join(unicodedata.normalize("NFKC", visible).split())
    if not 1 <= len(tidy) <= MAX_NAME:
        raise GloReDiError(f"Give your name or initials, in at most {MAX_NAME} characters.")
    return tidy


def identity(name: str) -> str:
    """The same for a name however it is spaced or capitalised."""
    return digest(tidy_name(name).casefold())[:10]


@dataclass
class Reader:
    """All that one person has answered."""

    name: str
    questions: tuple[Question, ...]
    answers: dict[str, Answer] = field(default_factory=dict)
    changes: int = 0
    """Counts on from sitting to sitting, so that no computer's clock decides what is newest."""


def read_answers(files: Iterable[Path], study: str) -> tuple[dict[str, Reader], list[Path]]:
    """The readers by their identities, and the files that belong to another study."""
    readers: dict[str, Reader] = {}
    changes, foreign = [], []
    for path in sorted(files):
        # What follows the last line break was cut off by a crash, and was never shown as saved.
        *lines, _ = content_of(path).split(b"\n")
        if len(lines) < 2:
            continue
        head = parsed(lines[0], "answers", path)
        if head["study"] != study:
            foreign.append(path)
            continue
        questions, who = stored_questions(head["questions"]), identity(head["reader"])
        reader = readers.setdefault(who, Reader(head["reader"], questions))
        if reader.questions != questions:
            raise GloReDiError(
                f"{path} answers other questions than the other files of {reader.name}. "
                "Move the files of one of the two readings elsewhere."
            )
        changes += [
            (who, *_change(line, f"{path}, line {number}", questions))
            for number, line in enumerate(lines[1:], 2)
            if line.strip()
        ]
    for who, count, code, answer in sorted(changes, key=lambda one: (one[1], one[3].time)):
        readers[who].answers[code], readers[who].changes = answer, count
    return readers, foreign


def _change(line: bytes, place: str, questions: Sequence[Question]) -> tuple[int, str, Answer]:
    try:
        found = json.loads(line)
        count, code = int(found.pop("change")), str(found.pop("code"))
        marks = tuple((int(k), float(row), float(column)) for k, row, column in found["marks"])
        answer = Answer(**found | {"ratings": tuple(found["ratings"]), "marks": marks})
        for rating, question in zip(answer.ratings, questions, strict=True):
            if rating not in question.ratings and (rating is not None or answer.finished):
                raise ValueError(rating)
    except (ValueError, TypeError, KeyError, AttributeError):
        raise GloReDiError(
            f"{place} is damaged. Copy the file again, or delete that line in a text editor."
        ) from None
    return count, code, answer


class AnswerFile:
    """The file of one sitting. Making it refuses a folder that cannot be written to."""

    def __init__(self, folder: Path, study: str, reader: Reader) -> None:
        self._folder, self._reader = folder, reader
        self._head = heading("answers", study) | {
            "reader": reader.name,
            "questions": reader.questions,
        }
        self._path: Path | None = None
        self._write()

    def save(self, code: str, answer: Answer) -> None:
        """It is on the disk when this returns. Only then does the reader have it."""
        self._reader.changes += 1
        self._write({"change": self._reader.changes, "code": code, **asdict(answer)})
        self._reader.answers[code] = answer

    def _write(self, *records: Json) -> None:
        # After a failure the file may end in half a line, so the next record begins a new one.
        path, self._path = self._path, None
        with writing(self._folder):
            if path is None or not path.exists():
                self._folder.mkdir(exist_ok=True)
                path, records = self._folder / self._new_name(), (self._head, *records)
            with path.open("ab") as file:
                file.write("".join(f"{json.dumps(record)}\n" for record in records).encode())
                file.flush()
                os.fsync(file.fileno())
        self._path = path

    def _new_name(self) -> str:
        """Valid on every file system, whatever the reader is called."""
        name = self._reader.name
        letters = unicodedata.normalize("NFKD", name).encode("ascii", "ignore").decode().lower()
        words = "-".join(re.findall("[a-z0-9]+", letters))[:24].split("-")
        return "-".join(filter(None, [*words, identity(name), secrets.token_hex(4)])) + SUFFIX


def own_files(folder: Path, name: str) -> list[Path]:
    """Others' files are not opened, so nothing in them can disturb this reader."""
    return [path for path in answer_files(folder) if identity(name) in path.name]


def answer_files(folder: Path) -> list[Path]:
    """At any depth, without the hidden companions that macOS gives files on a memory stick."""
    return [path for path in folder.rglob(f"*{SUFFIX}") if not path.name.startswith(".")]
