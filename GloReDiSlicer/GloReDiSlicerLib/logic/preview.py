"""The live preview: single slices, made when a view asks for one, and ahead of the next scroll."""

import json
from collections import OrderedDict
from typing import Any

import qt
from slicer.i18n import tr as _

from gloredi.errors import Cancelled, GloReDiError, using
from gloredi.report import Report
from gloredi.volume import Volume
from GloReDiSlicerLib.logic.volumes import VolumeLogic
from GloReDiSlicerLib.scene.contents import PreviewSlice
from GloReDiSlicerLib.scene.modelFiles import checksumOf
from GloReDiSlicerLib.scene.volumeNodes import contentStamp, volumeOf
from GloReDiSlicerLib.worker.job import Job

AHEAD = (1, 2, -1, 3, 4, -2, 5, 6, 7, 8)
"""The slices to make next, counted in the direction of the last scroll."""
MOST_BYTES = 256 * 2**20
"""About 250 slices of 512 x 512, and at least all of `AHEAD` at the largest size."""
NEIGHBOURS = 2
"""On each side of a slice with staggered views. A whole run reads more, at a cost for each."""
_RETRY_MS = 100

type _Key = tuple[Any, int]
"""All that decides a scan, and a slice's index."""


def _bytesOf(made: PreviewSlice) -> int:
    return sum(image.voxels.nbytes for image in made.images.values())


class Preview:
    """One slice is under way at a time. It gives way to any other job, and to a newer request."""

    def __init__(self, logic: VolumeLogic) -> None:
        self._logic = logic
        self.obstacle = ""
        """Why the worker cannot be asked, if it cannot."""
        self._made: OrderedDict[_Key, PreviewSlice] = OrderedDict()
        self._refusals: dict[_Key, str] = {}
        self._wanted: _Key | None = None
        self._request: tuple[Any, dict[str, Any]] = (None, {})
        self._direction = 1
        self._job: Job[None] | None = None
        self._underWay: _Key | None = None
        self._timer = qt.QTimer()
        self._timer.setSingleShot(True)
        self._timer.timeout.connect(lambda *_args: self._work())

    @property
    def heldBytes(self) -> int:
        return sum(map(_bytesOf, self._made.values()))

    @property
    def isBusy(self) -> bool:
        return self._job is not None or self._timer.isActive()

    def request(self, source: Any, options: dict[str, Any], index: int) -> PreviewSlice | str:
        scan = contentStamp(source), json.dumps(options), checksumOf(options["model"])
        key = scan, index
        if key != self._wanted:
            if self._wanted is not None and self._wanted[1] != index:
                self._direction = 1 if index > self._wanted[1] else -1
            self._wanted, self._request = key, (source, options)
            self._refusals.clear()
        if self._job is not None and self._underWay not in self._toMake():
            self._job.cancel()
        self._timer.start(0)
        if key in self._made:
            self._made.move_to_end(key)
            return self._made[key]
        if key in self._refusals:
            raise GloReDiError(self._refusals[key])
        if self.obstacle:
            return self.obstacle
        if any(not job.givesWay and job.name != "status" for job in self._logic.worker.jobs):
            return _("The preview waits for the job that is running.")
        return _("Computing the preview…")

    def rest(self) -> None:
        self._wanted, self._request = None, (None, {})
        if self._job is not None:
            self._job.cancel()

    def clear(self) -> None:
        self.rest()
        self._timer.stop()
        self._made.clear()

    def _toMake(self) -> list[_Key]:
        if self._wanted is None or self._wanted in self._refusals:
            return []
        if self._wanted not in self._made:
            return [self._wanted]
        (scan, index), count = self._wanted, volumeOf(self._request[0]).slice_count
        ahead = [(scan, index + step * self._direction) for step in AHEAD]
        known = self._made.keys() | self._refusals.keys()
        return [key for key in ahead if 0 <= key[1] < count and key not in known]

    def _work(self) -> None:
        source = self._request[0]
        if self._wanted is None or contentStamp(source) != self._wanted[0][0]:
            return  # the views are about to ask again
        toMake = self._toMake()
        if self._job is not None:
            return
        if toMake and self._logic.worker.jobs:
            self._timer.start(_RETRY_MS)
        elif toMake and not self.obstacle:
            self._start(toMake[0])

    def _start(self, key: _Key) -> None:
        source, options = self._request

        def keep(images: dict[str, Volume], report: Report) -> None:
            self._made[key] = PreviewSlice(images, report, report["settings"]["stagger"])
            while self.heldBytes > MOST_BYTES and len(self._made) > len(AHEAD) + 1:
                self._made.popitem(last=False)

        def follow(job: Job[None]) -> None:
            if job.isDone:
                self._job = None
                if job.error is not None and not isinstance(job.error, Cancelled):
                    self._refusals[key] = str(job.error)
                self._logic.views.refreshSoon()

        try:
            with using("panel"):
                wanted: dict[str, Any] = options | {"slices": (key[1], key[1])}
                job = self._logic.startImages(source, keep, neighbours=NEIGHBOURS, **wanted)
        except GloReDiError as error:
            self._refusals[key] = str(error)
            self._logic.views.refreshSoon()
            return
        self._job, self._underWay = job, key
        job.onChange(follow)
        self._logic.views.refreshSoon()  # they may still say that it waits
