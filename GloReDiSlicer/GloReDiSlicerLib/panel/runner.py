"""The panel's one running job: its button, its progress, and what came of it."""

from collections.abc import Callable
from typing import Any

import qt
from slicer.i18n import tr as _

from gloredi.errors import Cancelled, GloReDiError, using
from GloReDiSlicerLib.panel import controls
from GloReDiSlicerLib.worker.job import Job


def timeLeft(seconds: float) -> str:
    if seconds < 90:
        return _("{count} s left").format(count=round(seconds))
    return _("{count} min left").format(count=round(seconds / 60))


class Feedback:
    """A progress bar and a message, which a section shows below its buttons."""

    def __init__(self, name: str) -> None:
        self.bar = qt.QProgressBar()
        self.bar.setObjectName(f"{name}Progress")
        self.bar.setRange(0, 1000)
        self.bar.hide()
        self.message = controls.label(f"{name}Message")
        self.say("")

    def addTo(self, form: Any) -> None:
        form.addRow(self.bar)
        form.addRow(self.message)

    def say(self, text: str, isError: bool = False) -> None:
        self.message.setStyleSheet("color: #d9480f" if isError else "")
        self.message.say(text)

    def attempt(self, action: Callable[[], Any]) -> Any:
        """Returns what `action` does, or None after showing its refusal."""
        self.say("")
        try:
            with using("panel"):
                return action()
        except Cancelled:
            self.say(_("Cancelled."))
        except (GloReDiError, OSError, MemoryError) as error:
            self.say(str(error) or _("There is not enough memory."), isError=True)
        return None


class Runner:
    """`beforeStart` may refuse, or offer an installation; `onChange` follows starts and ends."""

    def __init__(self, beforeStart: Callable[[], None], onChange: Callable[[], None]) -> None:
        self._beforeStart, self._onChange = beforeStart, onChange
        self._buttons: list[Any] = []
        self.job: Job[Any] | None = None

    def button(
        self,
        name: str,
        text: str,
        tip: str,
        feedback: Feedback,
        start: Callable[[], Job[Any]],
        done: Callable[[Any], None],
    ) -> Any:
        """A button that starts a job, and turns into Cancel while it runs."""

        def begin() -> None:
            if (typedIn := qt.QApplication.focusWidget()) is not None:
                typedIn.clearFocus()  # on a Mac a button takes no focus, and so ends no typing
            self._enable()  # an installation handles events, and so further clicks
            try:
                self._beforeStart()
                self.job = start()
            finally:
                self._enable(*self._buttons)
            self._enable(widget)
            widget.setText(_("Cancel"))
            self._onChange()
            self.job.onChange(follow)

        def follow(job: Job[Any]) -> None:
            feedback.bar.setVisible(not job.isDone)
            feedback.bar.setValue(round(1000 * job.share))
            parts = [
                job.label or _("starting"),
                *([timeLeft(job.secondsLeft)] if job.secondsLeft else []),
            ]
            feedback.bar.setFormat(", ".join(parts))
            if job.isDone:
                self.job = None
                widget.setText(text)
                self._enable(*self._buttons)
                feedback.attempt(lambda: done(job.wait()))
                self._onChange()

        def clicked() -> None:
            if self.job is None:
                feedback.attempt(begin)
            else:
                widget.setText(_("Cancelling…"))
                self.job.cancel()

        widget = controls.button(name, text, tip, clicked)
        self._buttons.append(widget)
        return widget

    def _enable(self, *enabled: Any) -> None:
        for widget in self._buttons:
            widget.setEnabled(any(widget is one for one in enabled))
