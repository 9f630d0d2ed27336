"""The figures of the images on screen, with a line on what they describe."""

from collections.abc import Sequence

import qt
from slicer.i18n import tr as _

from gloredi.report import COLUMNS
from GloReDiSlicerLib.panel import controls
from GloReDiSlicerLib.scene.contents import Content
from GloReDiSlicerLib.scene.titles import scanTitle


class FiguresTable:
    def __init__(self) -> None:
        self.caption = controls.label("figuresCaption")
        tip = _("Against the input, inside -1000 to 2000 HU. Soft: inside -200 to 300 HU.")
        self.table = controls.named(qt.QTableWidget(), "figures", tip)
        self.table.setEditTriggers(qt.QAbstractItemView.NoEditTriggers)
        self.table.setFocusPolicy(qt.Qt.NoFocus)
        self.table.horizontalHeader().setSectionResizeMode(qt.QHeaderView.Stretch)
        self.table.horizontalHeader().setMinimumSectionSize(10)
        self._rows: list[list[str]] = []

    def show(self, contents: Sequence[Content]) -> None:
        titles = [_("PSNR\n(dB)"), _("SSIM"), _("RMSE\n(HU)"), _("Soft\nPSNR")]
        rows, scopes = [["", *titles]], {}
        for number, content in enumerate(contents, 1):
            report, figures = content.report, content.figures
            if report is None or figures is None:
                continue
            method = report["methods"][content.image]["title"]
            method = method if len(method) < 14 else method[:12] + "…"
            rows.append([f"{number} {method}", *(c.text(figures) for c in COLUMNS[: len(titles)])])
            scan = scanTitle(report["settings"] | {"slices": None})
            scopes[number] = f"{content.scope}, {scan}"
        lines = {
            scope: ", ".join(str(number) for number in scopes if scopes[number] == scope)
            for scope in scopes.values()
        }
        text = [
            f"{numbers}: {scope}" if len(lines) > 1 else f"{scope}:"
            for scope, numbers in lines.items()
        ]
        # The table stays while a preview is computed, or the panel would jump at every scroll.
        isWaiting = len(rows) == 1 and any(one.note for one in contents)
        if isWaiting:
            rows += [[""] * len(rows[0])] * 2
        self.caption.say("\n".join(text) or (_("No figures yet.") if isWaiting else ""))
        self.table.setVisible(len(rows) > 1)
        if rows != self._rows:
            controls.fillTable(self.table, rows)
            self._rows = rows
