"""The host refuses what would work here and fail in Slicer."""

import sys

import pytest
import qt

pytestmark = pytest.mark.skipif("PythonQt" in sys.modules, reason="this is the real binding")


@pytest.mark.parametrize(
    "statement",
    [
        "qt.QSpinBox().value()",
        "qt.QLabel().text()",
        "qt.QComboBox().currentIndex()",
        "qt.QComboBox().currentData()",
        "qt.QTableWidget().rowCount()",
        "qt.QWidget().width()",
        "qt.QSpinBox().value = 7",
        "qt.QWidget().foo = 1",
        "qt.QPushButton(text='x')",
        "button = qt.QPushButton(); button.connect('clicked()', print)",
        "box = qt.QSpinBox(); box.valueChanged[int]",
        "button = qt.QPushButton(); button.clicked.connect(lambda: 0)",
        "process = qt.QProcess(); bytes(process.readAllStandardOutput())",
    ],
)
def test_the_host_raises(statement):
    with pytest.raises(TypeError):
        exec(statement, {"qt": qt})
