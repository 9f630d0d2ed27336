"""A view sweep: FBP above the student, and quality against views."""

from pathlib import Path

from gloredi.io.comparison import caption
from gloredi.io.sheets import COLOURS, INK, PAPER, Sheet
from gloredi.report import COLUMNS, METHODS, image_title, titles
from gloredi.studies.sweep import Sweep


def save_sweep(sweep: Sweep, window: tuple[int, int], path: Path) -> None:
    sheet = Sheet(2, 1 + len(sweep.reports), 384, sweep.reference, sweep.aspect, window)
    sheet.tile(0, 0, sweep.reference, "Reference")
    views = [report["settings"]["views"] for report in sweep.reports]
    plot = sheet.axes(1, 0, margin=48)
    for row, method in enumerate(METHODS):
        for column, (images, report) in enumerate(zip(sweep.images, sweep.reports, strict=True), 1):
            title = titles(report)[method]
            sheet.tile(row, column, images[method], title, caption(report["metrics"][method]))
        scores = [COLUMNS[0].of(report["metrics"][method]) for report in sweep.reports]
        label = image_title(method, sweep.reports[0]["settings"]["model"]).replace("$", r"\$")
        plot.semilogx(views, scores, "o-", color=COLOURS[method], label=label)
    plot.set_facecolor(PAPER)
    plot.set_xticks(views, map(str, views))
    plot.minorticks_off()
    plot.tick_params(colors=INK)
    plot.grid(color="#383838")
    plot.set_xlabel("Views", color=INK)
    plot.set_ylabel(COLUMNS[0].title, color=INK)
    plot.legend(labelcolor=INK, frameon=False)
    sheet.save(path)
