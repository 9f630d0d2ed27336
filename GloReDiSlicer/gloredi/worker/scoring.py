"""The job that scores a volume from elsewhere."""

from typing import Any

from gloredi.progress import Progress
from gloredi.worker.exchange import put, take_volume
from gloredi.worker.messages import Json


def score(reference: Json, given: Json, report: Any, options: Json, progress: Progress) -> Json:
    """The volumes are from `put_volume`. The image is left beside them, as a stack."""
    from gloredi.pipeline.scoring import scored

    volumes = take_volume(**reference), take_volume(**given)
    key, image, longer = scored(volumes[0], report, volumes[1], progress, **options)
    put(given["folder"], "scored", image.stack().hu)
    return {"key": key, "report": longer}
