"""A reading's questions, which are answered by click or by digit."""

import textwrap
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import qt

from gloredi.reading.questions import Question
from GloReDiSlicerLib.panel import controls

_LETTERS = 34
"""On a line of an answer. Buttons do not wrap their text."""


class QuestionList:
    """`onRate` gets a question's number and a rating. The buttons show only what was saved."""

    def __init__(self, questions: Sequence[Question], onRate: Callable[[int, int], None]) -> None:
        self._questions = questions
        self.current = 0
        """The question that the next digit answers."""
        self._titles: list[Any] = []
        self._blocks: list[Any] = []
        self._buttons: list[dict[int, Any]] = []
        content = qt.QWidget()
        column = qt.QVBoxLayout(content)
        column.setContentsMargins(0, 0, 0, 0)
        for number, question in enumerate(questions):
            block = qt.QWidget()
            lines = qt.QVBoxLayout(block)
            lines.setContentsMargins(0, 0, 0, 6)
            lines.setSpacing(2)
            self._titles.append(controls.label(f"question{number + 1}", question.text))
            lines.addWidget(self._titles[-1])
            self._buttons.append({})
            for rating in question.ratings:
                text = "\n     ".join(textwrap.wrap(question.label(rating), _LETTERS))
                button = qt.QRadioButton(f"{rating}   {text}".replace("&", "&&"))
                button.setSizePolicy(qt.QSizePolicy.Ignored, qt.QSizePolicy.Fixed)
                button.setObjectName(f"question{number + 1}Rating{rating}")
                button.setAutoExclusive(False)
                button.setFocusPolicy(qt.Qt.NoFocus)
                button.clicked.connect(partial(lambda n, r, *_args: onRate(n, r), number, rating))
                lines.addWidget(button)
                self._buttons[-1][rating] = button
            column.addWidget(block)
            self._blocks.append(block)
        column.addStretch(1)
        self.widget = qt.QScrollArea()
        self.widget.setFrameShape(qt.QFrame.NoFrame)
        self.widget.setFocusPolicy(qt.Qt.NoFocus)
        self.widget.setWidgetResizable(True)
        self.widget.setWidget(content)

    def goTo(self, number: int) -> None:
        """It stays on the last question, so that a digit too many changes no earlier answer."""
        self.current = max(0, min(number, len(self._questions) - 1))
        self.widget.ensureWidgetVisible(self._blocks[self.current], 0, 0)
        for own, title in enumerate(self._titles):
            colours = "background: #2f6fb0; color: white;" * (own == self.current)
            title.setStyleSheet(f"font-weight: bold; padding: 3px; {colours}")
            title.say(self._questions[own].text)

    def show(self, ratings: Sequence[int | None]) -> None:
        for buttons, given in zip(self._buttons, ratings, strict=True):
            for rating, button in buttons.items():
                button.setChecked(rating == given)
