"""The separability analysis of a study."""

import json

import numpy as np
import pytest

import decisionplane as dp
from decisionplane.separability.analysis.chance import bound_permuted_separability
from tests.helpers.synthetic_data import make_blobs, make_replicates

OPTIONS = {"method": "centroid", "recipe": "centre", "repeats": 1, "permutations": 99}


def test_separability_of_wide_noise_is_reported_as_chance(tmp_path):
    result = dp.study(np.random.default_rng(0).normal(size=(20, 500)), np.arange(20) % 2, **OPTIONS)
    result.save(tmp_path)
    section = json.loads((tmp_path / "results.json").read_text())["separability"]
    assert (section["verdict"], section["chance_of_separation"]) == ("separable", 1)
    for text in (" ".join(repr(result).split()), (tmp_path / "report.html").read_text(), section["explanation"]):
        assert "Separable, but so are random labels" in text


def test_report_escapes_ids_of_suspect_samples(tmp_path):
    X, y = make_blobs((40, 40), 2, separation=9)
    X[3] = X[40:].mean(axis=0)
    ids = np.array(["<b>odd</b>" if row == 3 else f"n{7 * row}x" for row in range(80)])
    dp.study(dp.Dataset(X, y, ids=ids), **OPTIONS).save(tmp_path)
    page = (tmp_path / "report.html").read_text()
    assert "the classes are separable: &#39;&lt;b&gt;odd" in page
    assert "<b>odd" not in page


def test_separability_permutes_labels_only_where_cover_formula_fails():
    assert dp.study(*make_blobs((15, 15), 14), **OPTIONS).separability.shuffled is None
    # Very unbalanced labels are separable far more often than the equiprobable labels of Cover's formula.
    result = dp.study(*make_blobs((33, 3), 10), groups="none", **OPTIONS)
    assert result.chance_of_separation < 0.01
    assert result.separability.shuffled.shuffles >= 19
    assert result.separability.shuffled.share > 0.3


def test_separability_permutations_keep_replicates_together():
    X, y, groups = make_replicates(*make_blobs((8, 8), 15), noise_std=0.01)
    assert dp.study(X, y, groups, **OPTIONS).separability.shuffled.share > 0.5


def test_permuted_separability_bound_counts_separable_dichotomies():
    # Six points on a line have 12 separable dichotomies, and 15 dichotomies with classes of two and four.
    assert bound_permuted_separability(2, 4, 2) == pytest.approx(12 / 15)
    result = dp.study(*make_blobs((150, 50), 3), **OPTIONS)
    assert result.separability.shuffled == (bound_permuted_separability(150, 50, 4), 0)
