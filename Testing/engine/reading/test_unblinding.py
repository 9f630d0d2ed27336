"""All ratings here are made up."""

import csv
import json
import shutil
from itertools import combinations

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image
from scipy import stats
from sklearn.metrics import cohen_kappa_score

from gloredi.errors import GloReDiError
from gloredi.reading.analysis import Measure, Read, analyse
from gloredi.reading.answers import Answer
from gloredi.reading.statistics import agreement, bounded_mean, share, share_difference
from gloredi.reading.unblinding import unblind_reading
from support.reading import read_through, unblinded_codes


def kappa(one, other):
    return cohen_kappa_score(one, other, labels=range(10), weights="quadratic")


def rows_of(path):
    with path.open(encoding="utf-8-sig", newline="") as file:
        return list(csv.DictReader(file))


def test_the_figures_are_those_that_other_libraries_get_from_the_csv(reading, tmp_path, cli):
    meaning, rng = unblinded_codes(reading.key), np.random.default_rng(1)

    def rate(session):
        return np.clip([4, 2, 3][meaning[session.code][1]] + rng.integers(-1, 2, 2), 1, 5).tolist()

    for name in "ABC":
        read_through(reading.study, name, rate)
    status, printed, _ = cli("unblind", reading.study, "--key", reading.key, "-o", tmp_path / "out")
    assert status == 0 and "3 readers, 12 images." in printed
    rows = rows_of(tmp_path / "out" / "answers.csv")
    record = json.loads((tmp_path / "out" / "unblinded.json").read_text())
    titles = ["Reference", "FBP, 18 views", "gloredi-dc, 36 views"]
    assert [row["Condition"] for row in rows] == [titles[meaning[row["Code"]][1]] for row in rows]
    for measure in record["measures"][:2]:
        ratings = np.reshape([int(row[measure["title"]]) for row in rows], (3, 4, 3))
        means = ratings.mean(0)
        for number, found in enumerate(measure["conditions"]):
            interval = np.clip(stats.ttest_1samp(means[:, number], 0).confidence_interval(), 1, 5)
            assert found["mean"] == pytest.approx(means[:, number].mean())
            assert found["interval"] == pytest.approx(interval)
            if number:
                paired = stats.ttest_rel(means[:, number], means[:, 0]).confidence_interval()
                assert found["difference"]["interval"] == pytest.approx(np.clip(paired, -4, 4))
        pairs = [kappa(*pair) for pair in combinations(ratings.reshape(3, -1), 2)]
        assert measure["agreement"]["mean"] == pytest.approx(np.mean(pairs))
    assert Image.open(tmp_path / "out" / "unblinded.png").width > 1000


def test_hits_and_false_marks_are_scored(reading, tmp_path):
    meaning = unblinded_codes(reading.key)

    def mark(session):
        case, condition = meaning[session.code]
        for lesion in case["lesions"]:  # 16 mm wide, so a hit lies within 11 mm
            row, column = (np.subtract(lesion["centre_lps"][:2], (-200, -180)) / (440 / 64))[::-1]
            index = (lesion["centre_lps"][2] - 30) / 5
            for millimetres in [(0, 10.5), (11.5,), ()][condition]:
                session.mark(index, row, column + millimetres / (440 / 64))
        if condition == 2:
            session.mark(0, 1, 2)
        return 3, 3

    read_through(reading.study, "A", mark)
    record = unblind_reading(reading.study, tmp_path / "out", reading.key)
    found, false = record["measures"][2:]
    assert [one["mean"] for one in found["conditions"]] == [1, 0, 0]
    assert found["conditions"][0]["interval"] == pytest.approx((0.025**0.5, 1))
    assert [one["mean"] for one in false["conditions"]] == [0, 0.5, 1]
    assert (found["patients"], false["patients"]) == (2, 4)
    marks = rows_of(tmp_path / "out" / "marks.csv")
    assert [row["On an inserted lesion"] for row in marks].count("yes") == 4
    assert [float(marks[-1][f"{axis} (mm)"]) for axis in "LPS"] == [-186.2, -173.1, 30]


def test_text_stays_text_in_the_tables_and_the_figure(reading, tmp_path):
    (reading.study / "questions.txt").write_text("=SUM(A1) $\\frac$\n1 @a $x^$\n2 b\n")
    comment = '=HYPERLINK("x"),\n"größer" 病变'

    def rate(session):
        session.comment(comment)
        return [1 + session.position % 2]

    for name in ("+cmd $\\bad$", "_李伟"):
        read_through(reading.study, name, rate)
    unblind_reading(reading.study, tmp_path / "out", reading.key, title="$\\made-up$")
    row = rows_of(tmp_path / "out" / "answers.csv")[0]
    assert (row["Reader"], row["Comment"]) == ("'+cmd $\\bad$", f"'{comment}")
    assert "'=SUM(A1) $\\frac$" in row
    assert rows_of(tmp_path / "out" / "statistics.csv")[0]["Measure"].startswith("'=")


def test_a_reader_who_stopped_early_is_listed_and_biases_no_condition(reading, tmp_path):
    strict = read_through(reading.study, "Strict", lambda _: (1, 1), 5)
    strict.rate(0, 1)
    record = unblind_reading(reading.study, tmp_path / "out", reading.key)
    assert record["measures"] == [] and "no statistics yet" in record["summary"]
    read_through(reading.study, "Kind", lambda _: (5, 5))
    with pytest.raises(GloReDiError, match="exists"):
        unblind_reading(reading.study, tmp_path / "out", reading.key)
    record = unblind_reading(reading.study, tmp_path / "out", reading.key, overwrite=True)
    assert [one["mean"] for one in record["measures"][0]["conditions"]] == [5, 5, 5]
    assert "Not finished: Strict (5)" in record["summary"]
    finished = [row["Finished"] for row in rows_of(tmp_path / "out" / "answers.csv")]
    assert (finished.count("yes"), finished.count("no")) == (17, 1)


def test_answers_come_back_from_other_computers_in_folders_of_any_name(reading, tmp_path):
    for name in "AB":
        read_through(shutil.copytree(reading.study, tmp_path / name), name, lambda _: (3, 4))
        shutil.copytree(tmp_path / name / "answers", tmp_path / "returned" / f"from {name}")
    record = unblind_reading(tmp_path / "returned", tmp_path / "out", reading.key)
    assert record["readers"] == {"A": 12, "B": 12}


def test_unblinding_refuses_what_would_leak_or_mislead(reading, tmp_path):
    def refused(said, output=tmp_path / "out", key=reading.key):
        with pytest.raises(GloReDiError, match=said):
            unblind_reading(reading.study, output, key)
        assert not output.exists()

    refused("holds no answers")
    read_through(reading.study, "A", lambda _: (3, 3), 1)
    refused("which readers get", reading.study / "results" / "first")
    refused("not the key file", key=reading.study / "reading.json")
    (tmp_path / "other.json").write_text(reading.key.read_text().replace('study": "', 'study": "0'))
    refused("key of another study", key=tmp_path / "other.json")
    (reading.study / "questions.txt").write_text("Noise\n1 Low\n2 High\n")
    read_through(reading.study, "B", lambda _: (2,), 1)
    refused("A and B were asked different questions")


def test_a_patients_scans_count_as_one_patient():
    cases = [{"name": str(n), "patient": p} for n, p in enumerate([1, 1, 1, 2, 3])]
    reads = [
        Read("A", case, 0, Answer((rating,)))
        for case, rating in zip(cases, [5, 5, 2, 2, 3], strict=True)
    ]
    measure = Measure("Quality", "rating", (0, 9), lambda read: read.answer.ratings[0])
    found = analyse({"cases": cases, "conditions": [{"title": "Only"}]}, measure, reads)
    assert (found["patients"], found["conditions"][0]["mean"]) == (3, 3)


@given(st.integers(1, 60), st.floats(0, 1))
def test_a_share_has_the_exact_binomial_interval(count, part):
    hits = round(part * count)
    exact = stats.binomtest(hits, count).proportion_ci(method="exact")
    assert share([1] * hits + [0] * (count - hits)).interval == pytest.approx(exact, abs=1e-9)


def two_readers(rng, patients):
    """(2, 3 x patients). A patient's three images are alike, so they are not independent."""
    truth = 3 + rng.normal(0, 0.7, (patients, 1)) + [-0.8, 0, 0.8]
    return np.rint(truth + rng.normal(0, 0.6, (2, patients, 3))).clip(1, 5).reshape(2, -1)


def test_kappa_skips_what_a_reader_has_not_read():
    ratings = two_readers(np.random.default_rng(0), 30)
    ratings[0, :20] = ratings[1, 70:] = np.nan
    found = agreement(ratings, np.repeat(range(30), 3))
    assert found.mean == pytest.approx(kappa(*ratings[:, 20:70].astype(int)))


@pytest.mark.parametrize("patients", [6, 20])
def test_the_intervals_hold_the_truth_as_often_as_they_claim(patients):
    rng, whose = np.random.default_rng(0), np.repeat(range(patients), 3)

    def coverage(estimate, truth):
        intervals = np.array([estimate().interval or (-1, 1) for _ in range(1000)])
        return np.mean((intervals[:, 0] <= truth) & (truth <= intervals[:, 1]))

    def found():
        """By three readers, in two conditions. Some patients are harder than others."""
        chances = np.outer(rng.uniform(0.6, 1, patients), [1, 0.75])
        return rng.binomial(3, chances).T / 3

    truth = kappa(*two_readers(rng, 30_000).astype(int))
    assert 0.92 < coverage(lambda: agreement(two_readers(rng, patients), whose), truth) < 0.98
    assert coverage(lambda: share(found()[0]), 0.8) > 0.94
    assert coverage(lambda: share_difference(np.subtract(*found())), 0.2) > 0.94


def test_a_difference_of_shares_has_the_interval_of_the_fourfold_table():
    gained, lost, count = 7, 2, 25
    up, down = (gained + 1) / (count + 2), (lost + 1) / (count + 2)
    error = ((up + down - (up - down) ** 2) / (count + 2)) ** 0.5
    found = share_difference([1] * gained + [-1] * lost + [0] * (count - gained - lost))
    assert found.mean == 0.2
    assert found.interval == pytest.approx(stats.norm.interval(0.95, up - down, error))


def test_no_interval_or_kappa_is_claimed_without_variation():
    assert bounded_mean([5, 5, 5], 1, 5) == (5, None)
    assert agreement(np.full((2, 6), 4.0), range(6)) is None
    assert agreement(np.array([[1.0, 2, 3]]), range(3)) is None
    assert agreement(np.array([[1.0, 2, 3], [1, 3, 3]]), range(3)).interval is None
