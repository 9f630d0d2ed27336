"""One reader's way through a study. It needs no key, no torch and no screen."""

import time
from dataclasses import replace
from pathlib import Path
from typing import Any

from gloredi.errors import GloReDiError
from gloredi.options import Whole
from gloredi.reading.answers import (
    Answer,
    AnswerFile,
    Mark,
    Reader,
    identity,
    now,
    own_files,
    read_answers,
    tidy_name,
)
from gloredi.reading.handout import ANSWERS, QUESTIONS, Handout
from gloredi.reading.questions import read_questions
from gloredi.runtime.files import user_path

MAX_COMMENT, MAX_MARKS = 2000, 100


class Session:
    """It begins at the first image that the reader has not finished. Every change is saved."""

    def __init__(self, folder: str | Path, name: str) -> None:
        self.handout = Handout.open(user_path(folder).absolute())
        folder, study, who = self.handout.folder, self.handout.study, identity(name)
        self.questions = read_questions(folder / QUESTIONS)
        earlier, _ = read_answers(own_files(folder / ANSWERS, name), study)
        self.reader = earlier.get(who) or Reader(tidy_name(name), self.questions)
        if self.reader.questions != self.questions:
            raise GloReDiError(
                f"{folder / QUESTIONS} has changed since your first answer. Ask the organiser to "
                "restore it, or read from the start under another name."
            )
        self.order = self.handout.order_for(who)
        self._file = AnswerFile(folder / ANSWERS, study, self.reader)
        self._go(self._first_unfinished())

    @property
    def is_over(self) -> bool:
        return self.position == len(self.order)

    @property
    def code(self) -> str:
        if self.is_over:
            raise GloReDiError("You have read every image. Go back to change the last answer.")
        return self.order[self.position]

    @property
    def answer(self) -> Answer:
        return self._answer_to(self.code)

    @property
    def can_go_back(self) -> bool:
        """By one image, for a slip. Any further, and a patient's versions could be compared."""
        return 0 < self.position == self._first_unfinished()

    def rate(self, question: int, rating: int) -> None:
        """`question` counts from 0."""
        asked = self.questions[Whole(0, len(self.questions) - 1).check("The question", question)]
        ratings = list(self.answer.ratings)
        ratings[question] = Whole(asked.lowest, asked.ratings[-1]).check(asked.text, rating)
        self._save(ratings=tuple(ratings))

    def mark(self, index: float, row: float, column: float) -> None:
        """A finding at that slice, row and column of the image."""
        shape = self.handout.images[self.code]["shape"]
        if not all(-0.5 <= at < n - 0.5 for at, n in zip((index, row, column), shape, strict=True)):
            raise GloReDiError("That point lies outside the image. Point at the finding.")
        if len(self.answer.marks) >= MAX_MARKS:
            raise GloReDiError(f"An image takes at most {MAX_MARKS} marks. Remove one first.")
        new = round(float(index)), round(float(row), 2), round(float(column), 2)
        self._save(marks=tuple(dict.fromkeys([*self.answer.marks, new])))

    def unmark(self, mark: Mark) -> None:
        self._save(marks=tuple(one for one in self.answer.marks if one != mark))

    def comment(self, text: str) -> None:
        if len(text) > MAX_COMMENT:
            raise GloReDiError(f"A comment takes at most {MAX_COMMENT} characters. Shorten it.")
        if text != self.answer.comment:
            self._save(comment=text)

    def next(self) -> None:
        for question, rating in zip(self.questions, self.answer.ratings, strict=True):
            if rating is None:
                raise GloReDiError(f'Answer "{question.text}" first.')
        self._save(finished=True)
        self._go(self._first_unfinished())

    def back(self) -> None:
        if not self.can_go_back:
            raise GloReDiError("You can go back only to the image that you finished last.")
        self._go(self.position - 1)

    def _answer_to(self, code: str) -> Answer:
        return self.reader.answers.get(code) or Answer((None,) * len(self.questions))

    def _first_unfinished(self) -> int:
        finished = [self._answer_to(code).finished for code in self.order]
        return [*finished, False].index(False)

    def _go(self, position: int) -> None:
        self.position, self._since = position, time.monotonic()

    def _save(self, **changes: Any) -> None:
        moment = time.monotonic()
        seconds = round(self.answer.seconds + moment - self._since, 2)
        changes |= {"place": self.position + 1, "seconds": seconds, "time": now()}
        self._file.save(self.code, replace(self.answer, **changes))
        self._since = moment
