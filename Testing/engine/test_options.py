import argparse
import json
from dataclasses import dataclass, replace

import pytest

from gloredi.cli import options as flags
from gloredi.errors import GloReDiError, using
from gloredi.options import Number, option
from gloredi.settings import FORMAT, OVERWRITE, Settings
from gloredi.training.recipe import Recipe


@dataclass(frozen=True)
class Later(Settings):
    scatter: float = option(0.0, Number(0, 1), "a share of the beam", title="Scatter")


def parsed(options, *arguments):
    parser = argparse.ArgumentParser()
    flags.add_options(parser, options)
    return flags.chosen(options, parser.parse_args(arguments))


def test_one_line_gives_an_option_its_flag_its_check_and_its_record():
    assert parsed(Later, "--scatter", "0.2").recorded()["scatter"] == 0.2
    with pytest.raises(GloReDiError, match="scatter must be a number from 0 to 1"):
        Later(scatter=2)


def test_settings_stored_before_an_option_existed_take_its_default():
    stored = json.loads(json.dumps(Settings(views=36, slices=(1, 2)).recorded()))
    assert Later.stored(stored) == Later(views=36, slices=(1, 2))
    assert Later.stored(stored).difference(Later(views=36, slices=(1, 2), device="cpu")) is None
    assert Later.stored(stored).difference(Later(views=36)) == "slices (1, 2), not None"


@pytest.mark.parametrize("options", [Settings, Recipe])
def test_no_flags_give_the_defaults(options):
    assert parsed(options) == options()


def test_flags_of_every_kind():
    line = "--photons none --stagger --no-value-check --slices 1 2 --also tv --also gloredi"
    assert parsed(Settings, *line.split()) == replace(
        Settings(photons=None, stagger=True, check_values=False),
        slices=(1, 2),
        also=("tv", "gloredi"),
    )


@pytest.mark.parametrize(
    ("interface", "expected"),
    [
        ("command", ["--overwrite", "--format dicom", "--size"]),
        ("python", ["overwrite=True", "format='dicom'", "size="]),
        ("panel", ['"Overwrite"', 'dicom as "Format"', "size= in the Python console"]),
    ],
)
def test_a_remedy_is_that_of_the_interface(interface, expected):
    with using(interface):
        assert [OVERWRITE.mention(), FORMAT.mention("dicom"), Settings.mention("size")] == expected


def test_a_record_names_no_folder():
    settings = Settings(model="/home/dr-a/mine.safetensors", also=["/home/dr-a/b.safetensors"])
    assert "dr-a" not in json.dumps(settings.recorded())
