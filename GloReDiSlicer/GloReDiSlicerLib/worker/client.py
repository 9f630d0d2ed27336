"""The worker process, and the queue of jobs for it. `gloredi.worker.server` has the protocol."""

import contextlib
import json
import os
import shutil
import signal
import tempfile
from collections.abc import Mapping
from itertools import count
from pathlib import Path
from typing import Any, NamedTuple

import qt
from slicer.i18n import tr as _

import gloredi
from gloredi.errors import Cancelled, GloReDiError
from gloredi.worker.messages import Request
from GloReDiSlicerLib import desktop
from GloReDiSlicerLib.worker.job import Job

_START = (
    "import sys; sys.path.insert(0, sys.argv[1]); "
    "from gloredi.worker.server import serve; serve(sys.argv[2])"
)
_PATIENCE_MS = 10_000
"""A worker that has not stopped a cancelled job by then is ended."""


class _Entry(NamedTuple):
    job: Job[Any]
    request: Request
    folder: Path


class WorkerClient:
    """Starts the worker when a job needs it. It uses no thread, since threads starve in Slicer."""

    def __init__(self) -> None:
        self._queue: list[_Entry] = []
        self._current: _Entry | None = None
        self._numbers = count(1)
        self._process: Any = None
        self._scratch: Path | None = None
        self._unread = self._log = b""
        self.pid: int | None = None
        # Polling means that no QProcess is ever freed from within one of its own signals.
        self._timer = qt.QTimer()
        self._timer.setInterval(10)
        self._timer.timeout.connect(lambda *_args: self._read())
        self._deadline = qt.QTimer()
        self._deadline.setSingleShot(True)
        self._deadline.timeout.connect(lambda *_args: self._lose(Cancelled()))

    @property
    def python(self) -> str:
        return desktop.userSetting("WorkerPython") or desktop.ownPython()

    @property
    def jobs(self) -> list[Job[Any]]:
        return [entry.job for entry in (self._current, *self._queue) if entry is not None]

    def submit(self, job: Job[Any]) -> None:
        if self._process is not None and self._current is None and self._hasEnded():
            self._discardProcess()
        if self._scratch is None:
            self._scratch = Path(tempfile.mkdtemp(prefix="GloReDi-", dir=desktop.temporaryPath()))
        number = next(self._numbers)
        folder = self._scratch / str(number)
        try:
            folder.mkdir(parents=True)
            arguments = job.prepare(folder)
        except Exception as error:
            self._finish(job, folder, None, error)
            return
        request = Request(id=number, job=job.name, arguments=arguments, interface=job.interface)
        earlier = [] if job.givesWay else self.jobs
        self._queue.append(_Entry(job, request, folder))
        for other in reversed(earlier):
            if other.givesWay:
                other.cancel()
        self._next()

    def withdraw(self, job: Job[Any]) -> None:
        if self._current is not None and job is self._current.job:
            self._send({"cancel": self._current.request["id"]})
            if not job.givesWay:  # a preview is short, unless it is what warms the worker up
                self._deadline.start(_PATIENCE_MS)
        elif entry := next((entry for entry in self._queue if entry.job is job), None):
            self._queue.remove(entry)
            self._finish(job, entry.folder, None, None)

    def poll(self) -> None:
        if self._process is not None:
            self._process.waitForReadyRead(20)
        self._read()
        desktop.processEvents()

    def stop(self) -> None:
        """Cancel every job and end the worker. The next job starts a new one."""
        for job in reversed(self.jobs):
            job.cancel()
        self._lose(Cancelled())

    def _next(self) -> None:
        if self._current is not None or not self._queue:
            return
        self._current = self._queue.pop(0)
        try:
            if self._process is None:
                self._start()
            self._send(self._current.request)
            self._timer.start()
        except Exception as error:
            self._end(None, error)

    def _start(self) -> None:
        environment = qt.QProcessEnvironment()
        for name, value in desktop.environmentFor(self.python).items():
            environment.insert(name, value)
        self._process = qt.QProcess()
        self._process.setProcessEnvironment(environment)
        self._process.setWorkingDirectory(desktop.temporaryPath())  # no stray module shadows ours
        self._process.start(
            self.python, ["-c", _START, str(Path(gloredi.__file__).parents[1]), str(self._scratch)]
        )
        if not self._process.waitForStarted(30_000):
            self._discardProcess()
            message = _("The worker's Python, {python}, cannot be started. Name another one.")
            raise GloReDiError(message.format(python=self.python))

    def _send(self, message: Mapping[str, Any]) -> None:
        self._process.write(qt.QByteArray(json.dumps(message).encode() + b"\n"))

    def _hasEnded(self) -> bool:
        return self._process.state() == qt.QProcess.NotRunning

    def _read(self) -> None:
        if self._process is None:
            return
        self._log = (self._log + self._process.readAllStandardError().data())[-4000:]
        self._unread += self._process.readAllStandardOutput().data()
        while b"\n" in self._unread:  # one at a time, since a listener may come back here
            line, self._unread = self._unread.split(b"\n", 1)
            if line.startswith(b'{"'):  # a launcher may print before the worker takes over
                self._receive(json.loads(line))
        if self._process is not None and self._hasEnded():
            said = self._log.decode(errors="replace").strip().rpartition("\n")[2]
            message = _("The worker stopped, perhaps for lack of memory. Try again. {said}")
            self._lose(GloReDiError(message.format(said=said).strip()))

    def _receive(self, message: dict[str, Any]) -> None:
        if "pid" in message:
            self.pid = message["pid"]
        elif self._current is None or message["id"] != self._current.request["id"]:
            return
        elif "progress" in message:
            self._current.job.report(*message["progress"])
        elif "error" in message:
            self._end(None, GloReDiError(message["error"]))
        else:
            self._end(message.get("result"), Cancelled() if "cancelled" in message else None)

    def _end(self, reply: Any, error: BaseException | None) -> None:
        self._timer.stop()
        self._deadline.stop()
        if (entry := self._current) is not None:
            self._finish(entry.job, entry.folder, reply, error)
        self._next()

    def _finish(self, job: Job[Any], folder: Path, reply: Any, error: BaseException | None) -> None:
        job.end(reply, folder, error)
        shutil.rmtree(folder, ignore_errors=True)
        if self._current is not None and job is self._current.job:
            self._current, self._log = None, b""
        job.notify()

    def _lose(self, error: BaseException) -> None:
        self._discardProcess()
        self._end(None, error)

    def _discardProcess(self) -> None:
        process, self._process = self._process, None
        if process is None:
            return
        if not self._queue:
            # The worker's sign to exit. It takes the scratch folder, where waiting jobs have files.
            process.closeWriteChannel()
            process.waitForFinished(2000)
        if process.state() != qt.QProcess.NotRunning:
            # PythonSlicer is only a launcher, and ending it would leave the interpreter running.
            if self.pid is not None:
                with contextlib.suppress(OSError):
                    os.kill(self.pid, getattr(signal, "SIGKILL", signal.SIGTERM))
            process.kill()
            process.waitForFinished(2000)
        self.pid, self._unread = None, b""
        if self._scratch is not None and not self._queue:
            shutil.rmtree(self._scratch, ignore_errors=True)
            self._scratch = None
