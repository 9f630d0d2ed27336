"""What readers are asked, and the text file in which an organiser writes it."""

import re
from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple

from gloredi.errors import GloReDiError
from gloredi.reading.formats import content_of

MAX_QUESTIONS, MAX_LINE, MAX_BYTES = 12, 300, 100_000
_ANSWER = re.compile(
    r"(?:[-*•]\s+)?\(?([-+]?\d+)(?:$|\s*[):=,;]|\.(?!\d)|\s*[-–—]\s|[-–—](?=[^\W\d])|\s)\s*(.*)"
)
_SHAPE = 'Write each question on a line, and under it each answer on a line, as in "1 Poor".'


class Question(NamedTuple):
    text: str
    lowest: int
    labels: tuple[str, ...]
    """Of the ratings from `lowest` up."""

    @property
    def ratings(self) -> range:
        return range(self.lowest, self.lowest + len(self.labels))

    def label(self, rating: int) -> str:
        return self.labels[rating - self.lowest]


USUAL_QUESTIONS: tuple[Question, ...] = (
    Question("Image quality", 1, ("Non-diagnostic", "Poor", "Acceptable", "Good", "Excellent")),
    Question("Diagnostic confidence", 1, ("None", "Low", "Moderate", "High", "Certain")),
)


def stored_questions(rows: Sequence[Sequence[Any]]) -> tuple[Question, ...]:
    return tuple(Question(text, lowest, tuple(labels)) for text, lowest, labels in rows)


def questions_text(questions: Sequence[Question]) -> str:
    blocks = [
        [one.text, *(f"{n}: {one.label(n)}".removesuffix(": ") for n in one.ratings)]
        for one in questions
    ]
    return "\n\n".join("\n".join(lines) for lines in blocks) + "\n"


def read_questions(path: Path) -> tuple[Question, ...]:
    if path.is_file() and path.stat().st_size > MAX_BYTES:
        raise GloReDiError(f"{path} is over {MAX_BYTES // 1000} kB. Choose a file of questions.")
    not_text = f"{path} is not plain text in UTF-8. Save it as text with that encoding."
    try:
        text = content_of(path).decode("utf-8-sig")
    except UnicodeDecodeError:
        raise GloReDiError(not_text) from None
    if "\0" in text or text.startswith("{\\rtf"):
        raise GloReDiError(not_text)
    return parse_questions(text, str(path))


def parse_questions(text: str, source: str) -> tuple[Question, ...]:
    """A line that begins with a number is an answer, one with # a comment, any other a question."""
    blocks: list[tuple[str, str, dict[int, str]]] = []
    for number, written in enumerate(text.splitlines(), 1):
        line, place = _tidied(written), f"{source}, line {number}"
        if not line or line.startswith("#"):
            continue
        if len(line) > MAX_LINE:
            raise GloReDiError(f"{place} has over {MAX_LINE} characters. Shorten it.")
        answer = _ANSWER.fullmatch(line)
        if answer is None:
            blocks.append((place, line, {}))
        elif not blocks:
            raise GloReDiError(
                f'{place}: "{line}" reads as an answer, with no question above it. '
                f"Do not number the questions. {_SHAPE}"
            )
        elif (rating := int(answer[1])) in blocks[-1][2]:
            raise GloReDiError(
                f'{place}: "{blocks[-1][1]}" already has an answer {rating}. '
                "Give each answer its own number, and the questions none."
            )
        else:
            blocks[-1][2][rating] = _tidied(answer[2])
    if not 1 <= len(blocks) <= MAX_QUESTIONS:
        raise GloReDiError(
            f"{source} holds {len(blocks)} questions, and there must be 1 to {MAX_QUESTIONS}. "
            + _SHAPE
        )
    questions: dict[str, Question] = {}
    for place, line, answers in blocks:
        if line in questions:
            raise GloReDiError(f'{place}: "{line}" is asked twice. Reword one of them.')
        questions[line] = _question(place, line, answers)
    return tuple(questions.values())


def _tidied(line: str) -> str:
    """Without the empty cells and the quotes that a spreadsheet adds."""
    line = " ".join(line.split()).strip(",; ")
    is_quoted = re.fullmatch(r'"([^"]|"")*"', line)
    return _tidied(line[1:-1].replace('""', '"')) if is_quoted else line


def _question(place: str, text: str, answers: dict[int, str]) -> Question:
    ratings = sorted(answers)
    if len(ratings) < 2:
        raise GloReDiError(
            f'{place}: "{text}" has fewer than two answers. {_SHAPE} Begin a title with #.'
        )
    if ratings[0] < 0 or ratings[-1] > 9 or ratings[-1] - ratings[0] != len(ratings) - 1:
        raise GloReDiError(
            f'{place}: the answers to "{text}" are numbered {", ".join(map(str, ratings))}. '
            "Each is a key, so number them without gaps, within 0 to 9."
        )
    return Question(text, ratings[0], tuple(answers[rating] for rating in ratings))
