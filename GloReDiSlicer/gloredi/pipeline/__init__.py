"""The job behind every interface: a volume goes in; its reconstructions and figures come out."""

from gloredi.ct.dose import dose_of
from gloredi.hounsfield import check_values
from gloredi.pipeline.engine import Engine
from gloredi.progress import Progress, silent
from gloredi.report import REFERENCE, Result, with_slice_indices
from gloredi.settings import Settings
from gloredi.volume import Volume


def process(
    volume: Volume, settings: Settings | None = None, progress: Progress = silent
) -> Result:
    """Simulate one scan of `volume`, and reconstruct it by FBP and by the settings' methods."""
    settings = settings or Settings()
    engine = Engine(settings)
    stack = engine.stack(volume)
    check_values(volume, settings.check_values)
    images, report = engine.process(stack, progress)
    report["dose"] = dose_of(volume, settings)
    reference = volume.with_stack(images.pop(REFERENCE, stack.core.hu), settings.slices)
    volumes = {key: volume.with_stack(hu, settings.slices) for key, hu in images.items()}
    return Result(reference, volumes, with_slice_indices(report, volume, settings.slices))
