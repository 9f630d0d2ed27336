"""What the panel's sections share."""

from typing import NamedTuple

from GloReDiSlicerLib.logic import Logic
from GloReDiSlicerLib.panel.form import Form
from GloReDiSlicerLib.panel.runner import Runner


class Context(NamedTuple):
    logic: Logic
    form: Form
    runner: Runner
