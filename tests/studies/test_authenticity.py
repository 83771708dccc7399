"""Studies with class models, and of one target class against all others."""

import json

import numpy as np
import pytest

import decisionplane as dp
from tests.helpers.public_tables import IRIS
from tests.helpers.synthetic_data import make_blobs, make_replicates

OPTIONS = {"repeats": 1, "permutations": 19, "n_jobs": 1}


@pytest.mark.parametrize("method", [None, "simca:2", "caiman", dp.SIMCA(alpha=0.01)])
def test_one_class_study_accepts_target_and_rejects_others(method, tmp_path):
    X, labels = IRIS
    y = np.array(["Setosa", "Versicolor", "Virginica"])[labels]
    result = dp.study(X[::2], y[::2], method=method, target="versicolor", test=(X[1::2], y[1::2]), **OPTIONS)
    assert result.classes.tolist() == ["Versicolor", "not Versicolor"]
    assert min(result.sensitivity, result.specificity, result.test.confusion_matrix.balanced_accuracy) > 0.79
    assert result.balanced_accuracy == pytest.approx((result.sensitivity + result.specificity) / 2)
    assert result.rejected_by_class["Setosa"] == 1
    assert result.rejected_by_class["Versicolor"] == pytest.approx(1 - result.sensitivity)
    result.save(tmp_path)
    assert json.loads((tmp_path / "results.json").read_text())["specificity"] == result.specificity
    assessment = dp.load_model(tmp_path).assess([X[50:100].mean(axis=0), X[0], -X[60], 100 * X[60]])
    assert assessment.status.tolist() == ["accepted", "not_target", "not_target", "not_target"]
    assert assessment.predicted.tolist() == ["Versicolor", "not Versicolor", "not Versicolor", "not Versicolor"]


@pytest.mark.parametrize(
    ("options", "row_count", "message"),
    [
        ({"target": 7}, 150, "no class '7' to model. The classes are '0', '1', '2'"),
        ({"target": 0, "method": "plsda"}, 150, "simca or caiman"),
        ({"target": 0, "method": "all"}, 150, "simca or caiman"),
        ({"target": 0, "method": "caiman:1"}, 150, "has no setting"),
        ({"method": dp.SIMCA(target=0)}, 150, "give that to the study"),
        ({"target": 0}, 50, "samples of other classes too"),
    ],
)
def test_one_class_study_rejects_invalid_options(options, row_count, message):
    X, y = IRIS
    with pytest.raises(dp.InputError, match=message):
        dp.study(X[:row_count], y[:row_count], **options)


def test_one_class_study_uses_groups_and_warns_of_blank_scan():
    X, y, groups = make_replicates(*make_blobs((30, 20), 200, separation=20), noise_std=0.2)
    X += 100
    X[4] = 0
    result = dp.study(X, y, groups, method="simca:2", recipe="centre", target=0, **OPTIONS)
    assert min(result.sensitivity, result.specificity) > 0.8
    assert "Far from all other samples: '5'" in result.warnings[0]
    assert "own class: '5'" in result.warnings[1]


def test_coverage_counts_rows_rejected_by_class_model():
    X, y = IRIS
    result = dp.study(X[::2], y[::2], method="simca:2", recipe="centre", test=(3 * X[1::2], y[1::2]), **OPTIONS)
    is_outside_domain = result.rejection.domain_distances.relative_domain_distance > 1
    assert result.coverage < 1 - is_outside_domain.mean()
    assert result.test.rejection_counts.coverage == 0
    assert f"{100 * result.coverage:.1f} % were accepted" in " ".join(repr(result).split())
