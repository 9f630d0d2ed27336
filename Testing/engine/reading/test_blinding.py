"""Nothing that a reader gets tells the condition or the patient."""

import json
import os
from collections import Counter
from dataclasses import replace
from itertools import combinations

import numpy as np
import pytest
import SimpleITK as sitk
from hypothesis import given
from hypothesis import strategies as st

from gloredi.reading.coding import draw_codes, in_rounds
from gloredi.reading.handout import Handout
from gloredi.reading.preparation import prepare_reading
from support.phantoms import save, small_ct
from support.reading import TELLING, read_through, unblinded_codes


def voxels(study, code):
    return sitk.GetArrayFromImage(sitk.ReadImage(str(study / "images" / f"{code}.nrrd")))


def test_no_name_or_content_of_a_readers_file_tells(reading):
    read_through(reading.study, "Made-up A", lambda _: (3, 3), 2)
    key, paths = json.loads(reading.key.read_text()), list(reading.study.rglob("*"))
    assert len(paths) == 12 + 5
    assert TELLING.search(reading.key.read_text())
    for path in paths:
        content = path.read_bytes().decode("latin-1") if path.is_file() else ""
        text = f"{path.relative_to(reading.study)} {content}"
        assert not TELLING.search(text)
        assert not any(word in text for word in ("lesion", "seed", key["secret"]))


def test_the_versions_of_a_case_differ_in_their_voxels_alone(prepared_once):
    folder = prepared_once / "study" / "images"
    for case in json.loads((prepared_once / "key.json").read_text())["cases"]:
        files = [folder / f"{code}.nrrd" for code in case["codes"]]
        assert len({file.read_bytes() for file in files}) == 3
        assert len({file.read_bytes().partition(b"\n\n")[0] for file in files}) == 1
        assert len({(file.stat().st_size, file.stat().st_mtime_ns) for file in files}) == 1
        assert sitk.ReadImage(str(files[0])).GetOrigin() == (0, 0, 0)
    changed = [file.stat().st_ctime_ns for file in sorted(folder.iterdir())]
    assert changed == sorted(changed)
    if os.name == "posix":
        assert (prepared_once / "key.json").stat().st_mode & 0o077 == 0


def test_padding_limits_and_steps_do_not_give_the_reference_away(tmp_path):
    volume = small_ct(1)
    hu = volume.voxels.clip(min=-960) // 4 * 4 + 1
    rows, columns = np.ogrid[:64, :64]
    outside = np.hypot(rows - 31.5, columns - 31.5) > 32
    hu[:, outside], hu[:, 30:33, 30:33] = -3024, 3071
    save(replace(volume, voxels=hu), tmp_path / "cases" / "ct.nrrd")
    study, key = tmp_path / "study", tmp_path / "key.json"
    prepare_reading(tmp_path / "cases", study, key, ["reference", "fbp:18"])
    reference, fbp = (voxels(study, code)[0] for code in unblinded_codes(key))
    tissue = ~outside & (hu[0] < 3071)
    assert np.array_equal(reference[tissue], hu[0][tissue])
    for image in (reference, fbp):
        assert (image[:6, :6] == -1000).all()
        assert image.min() == -1000 and image.max() <= 3071
        assert set(image[(image > -1000) & (image < 3071)] % 4) == {1}
    assert np.abs(fbp - reference)[tissue].mean() > 50  # its streaks are still there


def test_the_same_command_never_gives_the_same_codes(tmp_path):
    save(small_ct(1, 32), tmp_path / "cases" / "ct.nrrd")
    for name in "ab":
        prepare_reading(
            tmp_path / "cases", tmp_path / name, tmp_path / f"{name}.json", ["reference", "fbp"]
        )
    assert not unblinded_codes(tmp_path / "a.json").keys() & unblinded_codes(tmp_path / "b.json")


def planned(patients, conditions, secret="secret"):
    """A handout without images, and each code's case and condition."""
    codes = draw_codes(secret, len(patients), conditions)
    cases = [
        {"patient": p, "codes": c, "lesions": []} for p, c in zip(patients, codes, strict=True)
    ]
    meaning = {code: (n, c) for n, own in enumerate(codes) for c, code in enumerate(own)}
    return Handout(None, secret, "abdomen", {}, in_rounds(cases, secret)), meaning


@given(st.integers(2, 24), st.integers(2, 5), st.text(max_size=5))
def test_a_patients_versions_lie_far_apart(patients, conditions, reader):
    handout, meaning = planned(range(patients), conditions)
    order = [meaning[code] for code in handout.order_for(reader)]
    assert sorted(order) == sorted(meaning.values())
    for patient in range(patients):
        places = [place for place, (case, _) in enumerate(order) if case == patient]
        assert min(np.diff(places)) >= max(2, patients // 2)


def test_two_scans_of_one_patient_are_kept_apart_too():
    patients = [0, 0, *range(1, 20)]
    handout, meaning = planned(patients, 3)
    for reader in "abcdefgh":
        order = [patients[meaning[code][0]] for code in handout.order_for(reader)]
        assert min(np.diff(np.flatnonzero(np.array(order) == 0))) >= 4


def test_each_reader_has_an_order_of_their_own_that_favours_no_condition():
    handout, meaning = planned(range(12), 4)
    orders = [handout.order_for(reader) for reader in "abcdef"]
    assert all(one != other for one, other in combinations(orders, 2))
    assert handout.order_for("a") == orders[0]
    for order in orders:
        seen, turns = Counter(), Counter()
        for case, condition in map(meaning.get, order):
            turns[seen[case], condition] += 1
            seen[case] += 1
        assert set(turns.values()) == {3}


@pytest.mark.parametrize("arranged", [list, sorted])
def test_neither_the_manifests_order_nor_the_codes_hint_at_a_condition(arranged):
    from scipy.stats import chisquare

    firsts = Counter()
    for secret in range(300):
        handout, meaning = planned(range(4), 3, str(secret))
        firsts[tuple(meaning[code][1] for code in arranged(handout.groups[0][0]))] += 1
    assert len(firsts) == 6 and chisquare(list(firsts.values())).pvalue > 0.01
