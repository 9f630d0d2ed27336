import numpy as np
import pytest
from scipy import stats

from gloredi.pipeline.statistics import Score, differences_table, mean_interval, paired_differences


def score(patient, scan, method, value, views=72, photons=1e6):
    figures = dict.fromkeys(["psnr_db", "ssim", "rmse_hu"], value)
    settings = {"views": views, "photons": photons}
    return Score(patient, scan, method, settings, {"wide": figures, "soft_tissue": figures})


def test_differences_match_a_paired_t_test():
    a, b = np.random.default_rng(0).normal(40, 2, (2, 9))
    scores = [score(n, n, name, v[n]) for name, v in (("a", a), ("b", b)) for n in range(9)]
    (row,) = paired_differences(scores)
    figure = row["metrics"]["wide"]["psnr_db"]
    assert (row["first"]["method"], row["patients"]) == ("b", 9)
    assert figure["interval"] == pytest.approx(tuple(stats.ttest_rel(b, a).confidence_interval()))
    assert figure["higher"] == (b > a).sum()


def test_a_patient_counts_once_and_a_scan_only_with_its_pair():
    gains = {("x", 0): 1, ("x", 1): 3, ("y", 2): 8}
    scores = [score(*key, "a", 0) for key in [*gains, ("z", 3)]]
    scores += [score(*key, "b", gain) for key, gain in gains.items()]
    (row,) = paired_differences(scores)
    assert (row["patients"], row["metrics"]["wide"]["ssim"]["mean"]) == (2, 5)


def test_adjacent_settings_and_equal_doses_are_compared():
    scores = [score(0, 0, "a", 0, v, p) for v in (720, 36, 72) for p in (1e6, None, 1e5)]
    rows = paired_differences(scores)
    pairs = {tuple(tuple(row[k].values())[1:] for k in ("first", "second")) for row in rows}
    assert len(pairs) == 6 + 6 + 1
    assert {((720, 1e5), (72, 1e6)), ((72, 1e6), (36, 1e6)), ((36, None), (36, 1e6))} <= pairs
    assert differences_table(rows)[1][4:6] == ["", ""]


def test_one_value_has_no_interval():
    assert mean_interval([3]) == (3, None)
