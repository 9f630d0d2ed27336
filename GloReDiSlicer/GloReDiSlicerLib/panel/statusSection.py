"""Whether the worker can run, on what, and the offer to install what it lacks."""

from collections.abc import Callable, Mapping
from subprocess import CalledProcessError
from typing import Any

import qt
from slicer.i18n import tr as _

from gloredi.errors import Cancelled, GloReDiError
from GloReDiSlicerLib import desktop
from GloReDiSlicerLib.installation import Installation
from GloReDiSlicerLib.logic import Logic
from GloReDiSlicerLib.panel import controls
from GloReDiSlicerLib.panel.runner import Feedback
from GloReDiSlicerLib.worker.job import Job


class StatusSection:
    def __init__(self, logic: Logic, onChange: Callable[[], None]) -> None:
        self._logic, self._onChange = logic, onChange
        self._status: dict[str, Any] | None = None
        self._job: Job[dict[str, Any]] | None = None
        self._feedback = Feedback("status")
        self._install = controls.button(
            "install",
            _("Install what is missing…"),
            _("Download the packages that GloReDi needs into Slicer's Python."),
            lambda: self._feedback.attempt(self.ensureReady),
        )
        self._install.hide()
        self.widget = qt.QWidget()
        form = controls.form(self.widget)
        form.setContentsMargins(0, 0, 0, 0)
        form.addRow(self._feedback.message)
        form.addRow(self._install)

    @property
    def isReady(self) -> bool:
        return self._status is not None and self._status["problem"] is None

    @property
    def obstacle(self) -> str:
        """Why there can be no preview yet, for the views to say; "" if there can."""
        if self.isReady:
            return ""
        isAsking = self._job is not None and not self._job.isDone
        return (
            _("Starting the worker…")
            if isAsking
            else _("The worker cannot run. The panel says why.")
        )

    @property
    def methods(self) -> dict[str, str]:
        """Those that the worker can run by name, with their summaries."""
        return self._status["methods"] if self._status else {}

    @property
    def _canInstall(self) -> bool:
        isOwn = self._logic.worker.python == desktop.ownPython()
        return isOwn and bool(self._status and self._status["missing"])

    def refresh(self) -> None:
        """Ask the worker in the background, which also warms it up."""
        wanted = {
            name: self._logic.parameters[name] for name in ("device", "simulator", "geometry")
        }
        self._job = self._feedback.attempt(lambda: self._logic.startStatus(**wanted))
        if self._job is not None:
            self._feedback.say(_("Starting the worker…"))
            self._job.onChange(self._follow)

    def ensureReady(self) -> None:
        """Raises unless the worker can run, after offering to install what is missing."""
        if not self.isReady:
            self._wait()
        if self._canInstall and self._status is not None:
            if not desktop.confirm(Installation(self._status["missing"]).question()):
                raise GloReDiError(self._status["problem"])
            try:
                self._logic.installRequirements()
            except CalledProcessError as error:
                message = _(
                    "The installation failed. Check the network and the disk's free space; "
                    "Slicer's log has the details."
                )
                raise GloReDiError(message) from error
            self._wait()
        if self._status is not None and not self.isReady:
            raise GloReDiError(self._status["problem"])

    def _wait(self) -> None:
        if self._job is None or self._job.isDone:
            self.refresh()
        if self._job is not None:
            self._job.wait()

    def showUsed(self, used: Mapping[str, Any]) -> None:
        """From the worker's status or a run's report."""
        simulator = "TomoPy" if used["simulator"] == "tomopy" else _("built-in")
        text = _("Device: {device}. Simulator: {simulator}.")
        self._feedback.say(text.format(device=used["device"], simulator=simulator))

    def _follow(self, job: Job[dict[str, Any]]) -> None:
        if not job.isDone or job is not self._job:
            return
        self._status = None if job.error else job.wait()
        if self._status is None:
            self._feedback.say(
                "" if isinstance(job.error, Cancelled) else str(job.error), isError=True
            )
        elif self.isReady:
            self.showUsed(self._status)
        else:
            self._feedback.say(self._status["problem"], isError=True)
        self._install.setVisible(self._canInstall)
        self._onChange()
