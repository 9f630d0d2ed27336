"""How much of a real finding survives: its contrast at each view count, over several seeds."""

from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Self

import numpy as np

from gloredi.ct.dose import share_percent
from gloredi.errors import GloReDiError
from gloredi.io.sheets import Sheet
from gloredi.options import Number, Whole, option, same_as
from gloredi.progress import Progress, part_of
from gloredi.report import REFERENCE, Table
from gloredi.settings import SEED
from gloredi.studies.base import Findings, Study
from gloredi.studies.grid import CORE, RING, Grid
from gloredi.studies.parameters import Placed
from gloredi.studies.rows import (
    DOSE_TITLE,
    OwnDose,
    Row,
    dose_caption,
    interval_cell,
    plot_rows,
    tiles_of,
)
from gloredi.studies.slabs import neighbours_note, slab_of
from gloredi.volume import Volume
from gloredi.windows import WINDOW, Window

if TYPE_CHECKING:
    from gloredi.pipeline.engine import Engine

_FAINTEST_HU = 5


@dataclass(frozen=True)
class Parameters(Placed):
    window: str = same_as(
        replace(WINDOW, default=None, help="for the pictures; by default it fits the finding")
    )
    diameter: float = option(
        6.0, Number(0.01, 200), "the finding's own, in mm", title="Real finding", metavar="MM"
    )
    seeds: int = option(6, Whole(1, 100), "how many draws of the noise, from the seed upwards")

    def __post_init__(self) -> None:
        super().__post_init__()
        self.check_point("mark the finding")


@dataclass(frozen=True)
class Probe:
    """The pixels of a round finding's core and of a ring around it, each as (2, pixels)."""

    core: np.ndarray
    ring: np.ndarray
    steps: np.ndarray
    """To the places around it, (places, 2, 1)."""

    @classmethod
    def at(cls, grid: Grid, place: np.ndarray, diameter_mm: float) -> Self:
        radii = grid.distances_mm(place) / (diameter_mm / 2)
        core, ring = radii <= CORE, (radii >= RING[0]) & (radii <= RING[1])
        if not core.any() or not ring.any():
            raise GloReDiError("The finding's surroundings do not fit. Give a smaller diameter.")
        lattice = np.array([step for step in np.ndindex(3, 3) if step != (1, 1)]) - 1
        steps = np.rint(1.5 * diameter_mm * lattice / grid.spacing_mm).astype(int)
        return cls(np.argwhere(core).T, np.argwhere(ring).T, steps[..., None])

    def around(self, hu: np.ndarray) -> float:
        """The median passes over a vessel or the pleura beside the finding."""
        return float(np.median(hu[tuple(self.ring)]))

    def contrast(self, hu: np.ndarray) -> float:
        return float(hu[tuple(self.core)].mean()) - self.around(hu)

    def chance(self, error_hu: np.ndarray) -> float:
        """The contrast that an image's errors make beside the finding, as a root mean square."""
        last = np.subtract(error_hu.shape, 1)[:, None]
        moved = (
            Probe((self.core + step).clip(0, last), (self.ring + step).clip(0, last), self.steps)
            for step in self.steps
        )
        return float(np.sqrt(np.mean([one.contrast(error_hu) ** 2 for one in moved])))


def follow_finding(
    volume: Volume, engine: "Engine", parameters: Parameters, progress: Progress
) -> Findings:
    index, *stored = volume.locate(parameters.point_lps)
    engines = [engine.varied(views=count) for count in parameters.views]
    stack = slab_of(volume, engine, (index, index), parameters.neighbours)
    grid, own = Grid.of(engine, stack), OwnDose(volume, engine.settings)
    grid.check_diameter(parameters.diameter, "A finding")
    place = grid.from_stored(np.array(stored))
    probe = Probe.at(grid, place, parameters.diameter)
    shown = grid.close_up(place, parameters.diameter)
    count = parameters.seeds if engine.settings.photons else 1
    seeds = [(engine.settings.seed + step) % (SEED.high + 1) for step in range(count)]
    rows: list[Row] = []
    close_ups = []
    for done, one in enumerate(engines):
        readings: dict[str, list[tuple[float, float]]] = {key: [] for key in engine.titles}
        for step, seed in enumerate(seeds):
            part = part_of(progress, done * count + step, len(engines) * count, "scans")
            images = {key: hu[0] for key, hu in one.varied(seed=seed).images(stack, part).items()}
            reference = images[REFERENCE]
            if not rows:
                original = probe.contrast(reference)
                _check_contrast(original, parameters)
                rows.append(_row(REFERENCE, None, None, [(original, 0)], original))
                close_ups.append(reference[shown].copy())
            for key, found in readings.items():
                found.append((probe.contrast(images[key]), probe.chance(images[key] - reference)))
                close_ups += [images[key][shown].copy()] * (step == 0)
        scan = one.settings.views, own.share(one.settings)
        rows += [_row(key, *scan, found, original) for key, found in readings.items()]

    named = {REFERENCE: "Reference", **engine.titles}
    window = _window(parameters, probe.around(reference), original)
    sheet = Sheet(len(engine.titles), 1 + len(engines), 300, close_ups[0], grid.aspect, window)
    _draw(sheet, rows, close_ups, named)
    about = (
        f"The finding measures {original:+.0f} HU over {parameters.diameter:g} mm in the "
        f"reference, whose noise is part of that. Figures are means of {count} seed"
        f"{'s' * (count > 1)}. {neighbours_note(engine.settings, parameters.neighbours)}"
    )
    legend = "The pictures show the first seed. ± is what streaks and noise make by chance nearby. "
    picture = sheet.png(about + legend + own.note)
    marked = {"slice": index, "row": stored[0], "column": stored[1], "contrast_hu": original}
    details = {"dose": own.record, "finding": marked, "seeds": seeds, "rows": rows}
    return Findings(_table(rows, named), details, picture, f"{about.strip()}\n{own.text}")


def _check_contrast(contrast_hu: float, parameters: Parameters) -> None:
    if abs(contrast_hu) < _FAINTEST_HU:
        raise GloReDiError(
            f"Nothing stands out at the point: it differs from its surroundings by "
            f"{contrast_hu:.1f} HU. Mark the finding's centre, and use "
            f"{parameters.mention('diameter')} to give its size."
        )


def _row(
    method: str,
    views: int | None,
    share: float | None,
    readings: list[tuple[float, float]],
    original: float,
) -> Row:
    from gloredi.pipeline.statistics import mean_interval

    kept = [contrast / original for contrast, _ in readings]
    mean, interval = mean_interval(kept)
    return {
        "method": method,
        "views": views,
        "dose_share": share,
        "contrast_hu": mean * original,
        "contrast_kept": mean,
        "contrast_kept_interval": interval,
        "contrast_kept_by_seed": kept,
        "chance": float(np.mean([chance for _, chance in readings])) / abs(original),
    }


def _window(parameters: Parameters, around_hu: float, contrast_hu: float) -> Window:
    if parameters.window or parameters.window_hu:
        return parameters.shown_hu
    centre, half = round(around_hu + contrast_hu / 2), round(max(75, abs(contrast_hu)))
    return centre - half, centre + half


def _table(rows: list[Row], named: dict[str, str]) -> Table:
    titles = ["Contrast kept (%)", "95% interval", "By chance (%)", "Contrast (HU)"]
    table: Table = [["Method", "Views", *titles, DOSE_TITLE]]
    for row in rows:
        table.append(
            [
                named[row["method"]],
                row["views"] or "",
                round(100 * row["contrast_kept"]),
                interval_cell(row["contrast_kept_interval"], 0, 100),
                round(100 * row["chance"]),
                round(row["contrast_hu"], 1),
                share_percent(row["dose_share"]),
            ]
        )
    return table


def _draw(
    sheet: Sheet, rows: list[Row], close_ups: list[np.ndarray], named: dict[str, str]
) -> None:
    for row, hu, (line, column, title) in zip(rows, close_ups, tiles_of(rows, named), strict=True):
        kept = f"contrast {row['contrast_kept']:.0%} ± {row['chance']:.0%}"
        kept += dose_caption(row["dose_share"])
        sheet.tile(line, column, hu, title, kept if column else f"{row['contrast_hu']:+.0f} HU")
    plot_rows(sheet, (1, 0), "Contrast kept (%)", rows, named, "contrast_kept", 100)


STUDY = Study(
    "finding",
    "real finding",
    "Mark a real finding, and measure how much of its contrast each method keeps.",
    Parameters,
    follow_finding,
    unused=("slices",),
)
