import json
from dataclasses import replace

import numpy as np
import pytest
import SimpleITK as sitk

from gloredi import Settings, process, read_volume
from gloredi.errors import Cancelled, GloReDiError
from gloredi.reading.conditions import conditions_of
from gloredi.reading.key import position_lps
from gloredi.reading.preparation import prepare_reading
from gloredi.reading.session import Session
from support.phantoms import restored, save, small_ct, to_itk
from support.reading import save_cases, unblinded_codes

PLAIN = ["reference", "fbp:18"]


def images_of(study, case):
    return [read_volume(study / "images" / f"{code}.nrrd").voxels for code in case["codes"]]


def halved(scan):
    return scan.fbp / 2


def test_each_code_holds_what_the_key_says(tmp_path):
    volume = small_ct(3)
    save(restored(volume, (2, 0, 1), (-1, -1, 1)), tmp_path / "cases" / "ct.nrrd")
    conditions = [
        "gloredi-dc:18",
        {"model": halved, "views": 18},
        "Reference",
        "fbp:18",
        "fbp:36, filter=hann, photons=1e4, stagger",
    ]
    study, key = tmp_path / "study", tmp_path / "key.json"
    prepare_reading(tmp_path / "cases", study, key, conditions, slices=(1, 2))
    first = process(volume, Settings(views=18, also=[halved], slices=(0, 1)))
    other = Settings(views=36, filter="hann", photons=1e4, stagger=True, slices=(0, 1))
    expected = [first.gloredi, first.images["halved"], first.reference, first.fbp]
    expected.append(process(volume, replace(other, model="fbp")).fbp)
    content, body = json.loads(key.read_text()), volume.voxels[:2] > -900
    (case,) = content["cases"]
    for image, wanted in zip(images_of(study, case), expected, strict=True):
        assert np.abs(image - wanted.voxels.clip(min=-1000))[body].max() <= 1
    assert [one["title"] for one in content["conditions"]][2:] == [
        "Reference",
        "FBP, 18 views, photons 1e+06",
        "FBP (hann), 36 staggered views, photons 10000",
    ]
    there = to_itk(volume).TransformContinuousIndexToPhysicalPoint((7.5, 20.0, 1.0))
    assert position_lps(case["grid"], (1, 20, 7.5)) == pytest.approx(there, abs=1e-3)


@pytest.mark.parametrize("size", [None, 64])
def test_a_lesion_lies_where_the_key_says_in_every_condition(tmp_path, size):
    source = save(restored(small_ct(5, 128), (0, 1, 2), (-1, -1, 1)), tmp_path / "cases" / "a.nrrd")
    made = {}
    for name, share in (("with", 1), ("without", 0)):
        options = {"lesions": share, "diameter": 18, "contrast": 80, "size": size}
        key = tmp_path / f"{name}.json"
        prepare_reading(source.parent, tmp_path / name, key, ["reference", "fbp:90"], **options)
        (case,) = json.loads(key.read_text())["cases"]
        made[name] = case, np.array(images_of(tmp_path / name, case), float)
    case, (lesion,) = made["with"][0], made["with"][0]["lesions"]
    for added in made["with"][1] - made["without"][1]:
        weights = np.where(added > 30, added, 0)
        k, row, column = (np.average(along, weights=weights) for along in np.indices(added.shape))
        centre = position_lps(case["grid"], (round(k), row, column))
        assert centre == pytest.approx(lesion["centre_lps"], abs=2.5)
        assert 60 < added.max() < 100
    image = sitk.ReadImage(str(source))
    assert 0 < image[image.TransformPhysicalPointToIndex(lesion["centre_lps"])] < 240


def test_the_chosen_share_of_the_cases_gets_a_lesion(reading):
    counts = [len(case["lesions"]) for case in json.loads(reading.key.read_text())["cases"]]
    assert sorted(counts) == [0, 0, 1, 1]


def test_a_preparation_that_was_stopped_goes_on_and_shows_readers_nothing_meanwhile(tmp_path):
    cases, study, key = save_cases(tmp_path / "cases", 3, 1), tmp_path / "s", tmp_path / "k.json"
    scanned = []

    def counted(scan):
        scanned.append(scan)
        return scan.fbp

    def stop_at(words):
        def progress(done, total, label):
            if words in label:
                raise Cancelled

        with pytest.raises(Cancelled):
            prepare_reading(cases, study, key, ["reference", {"model": counted}], progress)
        assert not study.exists()
        return len(scanned)

    assert stop_at("case 3") == 2
    assert stop_at("readers' folder") == 3 and key.exists()
    save(small_ct(1, seed=4), next(cases.rglob("*.nrrd")))
    prepare_reading(cases, study, key, ["reference", {"model": counted}])
    assert len(scanned) == 4
    assert sorted(Session(study, "A").order) == sorted(unblinded_codes(key))
    assert sorted(path.name for path in tmp_path.iterdir()) == ["cases", "k.json", "s"]


def test_the_command_leaves_out_a_bad_case_and_takes_own_questions(tmp_path, cli):
    cases = save_cases(tmp_path / "cases", 2, 1)
    (cases / "torn.nrrd").write_text("NRRD")
    (tmp_path / "q.txt").write_text("# for fbp against the reference\nNoise\n0 None\n1 Some\n")
    places = "-o", tmp_path / "s", "--key", tmp_path / "k.json", "--questions", tmp_path / "q.txt"
    status, printed, errors = cli("blind", cases, *places, "--conditions", *PLAIN)
    assert status == 1 and "4 images: 2 cases" in printed and "Left out torn" in errors
    assert (tmp_path / "s" / "questions.txt").read_text() == "Noise\n0: None\n1: Some\n"


@pytest.mark.parametrize(
    ("output", "key", "more", "said"),
    [
        ("new", "new/deep/key.json", [], "which readers get"),
        ("new", "study/second.json", [], "which readers get"),
        ("new", "key.json", [], "never replaced"),
        ("new", "key.txt", [], "must end in .json"),
        ("study", "new.json", [], "not empty"),
        ("cases/new", "new.json", [], "among the cases"),
        ("new", "new.json", ["--conditions", "missing:36"], "no model 'missing'"),
        ("new", "new.json", ["--lesions", 1, "--diameter", 99], "No case has room.*--diameter"),
        ("new", "new.json", ["--lesions", 1, "--diameter", 2], "span two pixels.*--diameter"),
    ],
)
def test_a_refused_preparation_changes_nothing(reading, tmp_path, refused, output, key, more, said):
    def state():
        return {path: path.is_file() and path.read_bytes() for path in tmp_path.rglob("*")}

    before, places = state(), ("-o", tmp_path / output, "--key", tmp_path / key)
    with pytest.raises(GloReDiError, match=said):
        raise GloReDiError(refused("blind", reading.cases, *places, "--conditions", *PLAIN, *more))
    assert state() == before


@pytest.mark.parametrize(
    ("conditions", "said"),
    [
        (["fbp"], "2 to 16 conditions"),
        (["fbp", "fbp:72"], "listed twice"),
        (["fbp", "reference:72"], "as it is"),
        (["fbp", "fbp:36,size=64"], "no setting 'size'"),
        (["fbp", "fbp:36,photons=many"], "must be a number"),
        (["fbp", "fbp:1"], "whole number from 2"),
    ],
)
def test_conditions_that_cannot_work_are_refused(conditions, said):
    with pytest.raises(GloReDiError, match=said):
        conditions_of(conditions, Settings())


def test_a_windows_path_is_a_conditions_model():
    first, second = conditions_of([r"C:\m\a.safetensors:36", r"D:\n, 2\a.safetensors"], Settings())
    assert (first.settings.model, first.settings.views) == (r"C:\m\a.safetensors", 36)
    assert (second.settings.model, second.settings.views) == (r"D:\n, 2\a.safetensors", 72)
