"""The closed sections below the scan's settings, from the top.

Each is made from the panel's `Context`, and has a `widget`. If it has a `refresh`, that is called
after each change to the scene or the views, so it must be quick; a `cleanup` is called at the end.
"""

from collections.abc import Callable
from typing import Any

from GloReDiSlicerLib.panel.context import Context
from GloReDiSlicerLib.panel.folderSections import BatchSection, TrainingSection
from GloReDiSlicerLib.panel.readingSection import ReadingSection
from GloReDiSlicerLib.panel.scoringSection import ScoringSection
from GloReDiSlicerLib.panel.studySection import StudySection

FURTHER_SECTIONS: tuple[Callable[[Context], Any], ...] = (
    StudySection,
    ScoringSection,
    ReadingSection,
    BatchSection,
    TrainingSection,
)
