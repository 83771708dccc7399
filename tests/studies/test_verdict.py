"""The effect of an external test, and of inferred groups, on the verdict."""

import json
from dataclasses import replace

import numpy as np
import pytest

from decisionplane.studies.audit.findings import AuditFinding
from decisionplane.studies.verdict import determine_verdict
from tests.helpers.studies import run_single_repeat_study


def draw_table(row_count, seed):
    labels = np.arange(row_count) % 3
    return np.random.default_rng(seed).normal(size=(row_count, 6)) + 3.5 * np.eye(3, 6)[labels], labels


def run_tested_study(test_row_count, wrong_fraction):
    X_test, labels = draw_table(test_row_count, seed=1)
    wrong_count = round(wrong_fraction * test_row_count)
    labels[:wrong_count] = (labels[:wrong_count] + 1) % 3
    return run_single_repeat_study(*draw_table(150, seed=0), method="lda", test=(X_test, labels))


@pytest.mark.parametrize(
    ("test_row_count", "wrong_fraction", "verdict"),
    [(60, 0, "supported"), (6, 0.17, "supported"), (60, 0.5, "not_reproduced"), (6, 1, "not_reproduced")],
)
def test_verdict_follows_the_external_test(test_row_count, wrong_fraction, verdict):
    assert run_tested_study(test_row_count, wrong_fraction).verdict == verdict


def test_slightly_worse_test_is_supported_with_a_warning():
    result = run_tested_study(900, 0.12)
    assert result.verdict == "supported"
    assert any("test set scored clearly less" in warning for warning in result.warnings)


def test_failed_test_puts_its_score_on_top(tmp_path):
    result = run_tested_study(60, 1)
    result.save(tmp_path)
    explanation = json.loads((tmp_path / "results.json").read_text())["explanation"]
    assert explanation.startswith(
        f"On the test set the model got {100 * result.test.confusion_matrix.balanced_accuracy:.0f} %"
    )
    assert "expect about" not in explanation
    assert '<header class="not_reproduced">' in (tmp_path / "report.html").read_text()
    assert json.loads((tmp_path / "model.json").read_text())["about"]["verdict"] == "not_reproduced"


@pytest.mark.parametrize(
    ("is_inferred", "p_value", "lower_limit", "verdict"),
    [
        (True, 0.03, 0.45, "chance"),
        (True, 0.01, 0.45, "supported"),
        (True, 0.03, 0.55, "supported"),
        (False, 0.03, 0.45, "supported"),
    ],
)
def test_inferred_groups_need_more_than_marginal_evidence(is_inferred, p_value, lower_limit, verdict):
    significance = run_single_repeat_study(*draw_table(30, seed=0), method="lda").significance
    findings = [AuditFinding("patient", "unit", "grouped")] if is_inferred else []
    design_audit = replace(significance.design_audit, findings=findings)
    significance = replace(significance, p_value=p_value, design_audit=design_audit)
    assert determine_verdict(significance, 0.65, lower_limit, chance_level=0.5) == verdict
