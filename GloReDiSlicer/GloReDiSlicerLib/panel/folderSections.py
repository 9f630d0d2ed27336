"""The sections that work on folders of scans: a batch, and training."""

from collections import Counter
from pathlib import Path
from typing import Any

import qt
from slicer.i18n import tr as _

from gloredi.methods.catalogue import ARCHITECTURES
from gloredi.settings import Settings
from gloredi.training.recipe import DEFAULT_MINUTES
from GloReDiSlicerLib import desktop
from GloReDiSlicerLib.logic import Study
from GloReDiSlicerLib.panel import controls
from GloReDiSlicerLib.panel.caseBrowser import CaseBrowser
from GloReDiSlicerLib.panel.context import Context
from GloReDiSlicerLib.panel.runner import Feedback
from GloReDiSlicerLib.scene.parameters import OF_THE_INPUT
from GloReDiSlicerLib.worker.job import Job


def _leftOut(skipped: list[str]) -> list[str]:
    return [_("Left out {scan}").format(scan=line) for line in skipped[:10]]


class BatchSection:
    def __init__(self, context: Context) -> None:
        self._logic, runner = context.logic, context.runner
        self._feedback, self._window = Feedback("batch"), context.studyWindow
        self.widget = controls.named(desktop.section(_("Batch over a folder")), "batchSection", "")
        form = controls.form(self.widget)
        self._scans = controls.PathEdit(
            "batchScans", _("A folder of CT scans, at any depth"), "folder"
        )
        self._output = controls.PathEdit("batchOutput", _("The folder for the results"), "folder")
        self._views = controls.named(
            qt.QLineEdit("72"), "batchViews", _("One view count or several, such as 18 36 72.")
        )
        formats = [(_("Automatic"), ""), ("NRRD", "nrrd"), ("NIfTI", "nifti"), ("DICOM", "dicom")]
        self._format = controls.choice(
            "batchFormat", _("Automatic is NRRD, or DICOM for unevenly spaced slices."), formats
        )
        tip = _("Without this, results of other settings stop the batch before it starts.")
        self._overwrite = controls.checkBox(
            "batchOverwrite", _("Overwrite results of other settings"), tip
        )
        form.addRow(_("Scans:"), self._scans.widget)
        form.addRow(_("Results:"), self._output.widget)
        form.addRow(_("View counts:"), self._views)
        form.addRow(_("Format:"), self._format)
        form.addRow(self._overwrite)
        tip = _("Run every scan with the model and settings above. Finished cases are kept.")
        run = runner.button("batch", _("Run batch"), tip, self._feedback, self._start, self._report)
        tip = _(
            "One table of FBP, total variation, gloredi-dc and the model above. Nothing is written."
        )
        compare = runner.button(
            "evaluate",
            _("Compare models"),
            tip,
            self._feedback,
            self._startEvaluation,
            self._showEvaluation,
        )
        form.addRow(controls.row(run, compare))
        self._browser = CaseBrowser(self._logic, form, self._output, self._feedback)
        self._feedback.addTo(form)

    def _options(self) -> dict[str, Any]:
        return self._logic.parameters.options() | {
            "views": controls.viewCounts(self._views),
            **dict.fromkeys(OF_THE_INPUT),
        }

    def _start(self) -> Job[list[dict[str, Any]]]:
        how = {
            "format": controls.chosen(self._format) or None,
            "overwrite": self._overwrite.isChecked(),
        }
        return self._logic.startProcessFolder(
            self._scans.path, self._output.path, **how, **self._options()
        )

    def _startEvaluation(self) -> Job[Study]:
        options = self._options()
        return self._logic.startEvaluate(
            self._scans.path,
            models=["tv", Settings.model, options.pop("model")],
            **options,
        )

    def _showEvaluation(self, study: Study) -> None:
        self._feedback.say("\n".join(_leftOut(study.record["skipped"])))
        self._window.show(study)

    def _report(self, outcomes: list[dict[str, Any]]) -> None:
        counts = Counter(outcome["status"] for outcome in outcomes)
        text = _(
            "{done} done, {kept} kept, {failed} failed. See summary.csv, or press Open results."
        )
        notes = {f"{one['case']}: {one['message']}": 0 for one in outcomes if one["message"]}
        lines = [text.format_map(counts), *list(notes)[:5]]
        self._feedback.say("\n".join(lines), isError=counts["failed"] > 0)


class TrainingSection:
    def __init__(self, context: Context) -> None:
        self._logic, runner = context.logic, context.runner
        self._feedback = Feedback("train")
        self.widget = controls.named(
            desktop.section(_("Train on your own scans")), "trainingSection", ""
        )
        form = controls.form(self.widget)
        self._scans = controls.PathEdit(
            "trainScans", _("A folder with CT scans of at least two patients"), "folder"
        )
        self._output = controls.PathEdit(
            "trainOutput", _("The model file to write"), "save", "*.safetensors"
        )
        starts = [(_("Fine-tune the model chosen above"), "")]
        starts += [(_("A new {model}").format(model=name), name) for name in ARCHITECTURES]
        self._start = controls.choice("trainStart", _("Fine-tuning needs far less time."), starts)
        self._minutes = controls.named(qt.QDoubleSpinBox(), "trainMinutes", _("How long to train."))
        self._minutes.setRange(0.01, 100_000)
        self._minutes.setValue(DEFAULT_MINUTES)
        self._minutes.setSuffix(_(" min"))
        tip = _("Learn from a teacher that sees twice the views. Steps take twice as long.")
        self._distil = controls.checkBox("trainDistil", _("Distil from a teacher"), tip)
        self._resume = controls.checkBox(
            "trainResume", _("Resume"), _("Go on with a run that was stopped.")
        )
        form.addRow(_("Scans:"), self._scans.widget)
        form.addRow(_("Model file:"), self._output.widget)
        form.addRow(_("Start from:"), self._start)
        form.addRow(_("Time:"), self._minutes)
        form.addRow(controls.row(self._distil, self._resume))
        tip = _("Some patients are held out, and the model that does best on them is kept.")
        form.addRow(
            runner.button(
                "train", _("Train"), tip, self._feedback, self._startTraining, self._report
            )
        )
        self._feedback.addTo(form)

    def _startTraining(self) -> Job[dict[str, Any]]:
        parameters, new = self._logic.parameters, controls.chosen(self._start)
        resume, stem = self._resume.isChecked(), self._output.path.removesuffix(".safetensors")
        earlier = [Path(stem + end) for end in (".safetensors", ".checkpoint", ".slices.npz")]
        return self._logic.startTrain(
            self._scans.path,
            self._output.path,
            resume=resume,
            overwrite=not resume and controls.mayReplace(*earlier),
            minutes=self._minutes.property("value"),
            variant="E" if self._distil.isChecked() else "N",
            device=parameters["device"],
            stagger=parameters["stagger"],
            **({"model": new} if new else {"init": parameters["model"]}),
        )

    def _report(self, summary: dict[str, Any]) -> None:
        self._logic.parameters["model"] = summary["model"]
        self._feedback.say("\n".join([summary["message"], *_leftOut(summary["skipped"])]))
