"""The role that the audit finds for a column, what it does about it, and what it tells the user."""

import json

import numpy as np
import pandas as pd
import pytest
from scipy.stats import chi2_contingency

import decisionplane as dp
from decisionplane.report.text.inspection import inspect_dataset
from decisionplane.studies.audit.association import compute_class_association, encode_indicators
from tests.helpers import study_designs as designs


def make_rng(seed=0):
    return np.random.default_rng(seed)


def insert_column(frame, name, values):
    return pd.concat([frame.iloc[:, :2], pd.DataFrame({name: values}), frame.iloc[:, 2:]], axis=1)


def list_findings(result):
    return [(finding.column, finding.role, finding.action) for finding in result.audit]


@pytest.fixture
def effect_frame():
    return designs.simulate_independent_peaks(make_rng(), effect=1.2)


def test_class_association_equals_chi_squared_test():
    rng = make_rng()
    levels, labels = rng.integers(0, 4, 90), rng.integers(0, 3, 90)
    expected = chi2_contingency(pd.crosstab(levels, labels)).pvalue
    assert compute_class_association(encode_indicators(levels), labels).p_value == pytest.approx(expected)


def test_confounded_verdict_names_the_column_and_a_remedy(study_frame, tmp_path):
    result = study_frame(designs.simulate_batch_peaks(make_rng(), columns=("<i>tray",)))
    assert result.verdict == "confounded"
    assert result.unadjusted_accuracy > 0.75
    assert result.balanced_accuracy == pytest.approx(0.5, abs=0.1)
    result.save(tmp_path / "study")
    document = json.loads((tmp_path / "study" / "results.json").read_text())
    (entry,) = document["audit"]
    assert (entry["column"], entry["role"], entry["action"]) == ("<i>tray", "batch", "adjusted")
    assert entry["p_value"] > 0.05
    assert "'<i>tray'" in document["explanation"]
    assert "side by side" in document["explanation"]
    report = (tmp_path / "study" / "report.html").read_text()
    assert "No audit can see" in report
    assert "<i>tray" not in report
    assert "factor_1" in result.figures


def test_headline_is_the_accuracy_on_new_samples_that_are_balanced_in_the_factor(study_frame):
    rng = make_rng()
    offset = 0.6 * rng.normal(size=60)

    def draw_frame(row_count, agreement):
        labels = np.arange(row_count) % 2
        levels = designs.assign_unbalanced_levels(rng, labels, agreement)
        scores = rng.normal(size=(row_count, 60)) + np.outer(levels, offset)
        return designs.build_peak_frame(scores, labels, {"tray": np.array(["u", "v"])[levels]}, effect=0.35)

    result = study_frame(draw_frame(600, 0.85))
    new_frame = draw_frame(4000, 0.5)
    expected = (result.model.predict(new_frame.filter(like="peak_")) == new_frame["class"]).mean()
    assert result.verdict == "supported"
    assert result.interval[0] < expected < result.interval[1] < result.unadjusted_accuracy


def test_two_factors_are_also_respected_together(study_frame):
    result = study_frame(designs.NULL_DESIGNS["two batch columns"](make_rng(1)))
    assert not any(finding.is_confounding for finding in result.audit)
    assert result.verdict == "confounded"
    assert "'tray' and 'kit'" in str(result)


def test_harmless_columns_change_nothing(study_frame, effect_frame):
    plain = study_frame(effect_frame)
    result = study_frame(designs.add_harmless_columns(effect_frame, make_rng(1)))
    assert plain.audit == []
    assert [finding.action for finding in result.audit] == ["none"] * 10
    assert (result.balanced_accuracy, result.p_value, result.warnings) == (plain.balanced_accuracy, plain.p_value, ())


def test_findings_do_not_depend_on_the_order_of_rows(study_frame):
    frame = designs.simulate_batch_peaks(make_rng(), effect=0.3)
    assert study_frame(frame).audit == study_frame(frame.sample(frac=1, random_state=1)).audit


@pytest.mark.parametrize(("specimen_count", "scan_count"), [(24, 3), (12, 25), (40, 2)])
def test_unit_column_is_found_by_its_values(study_frame, specimen_count, scan_count):
    shape = {"specimen_count": specimen_count, "scan_count": scan_count}
    result = study_frame(designs.simulate_specimen_peaks(make_rng(), column="zorple", **shape))
    assert list_findings(result) == [("zorple", "unit", "grouped")]
    assert (result.independent_samples, result.features) == (specimen_count, 100)


def test_too_few_units_are_not_supported(study_frame):
    result = study_frame(designs.simulate_specimen_peaks(make_rng(), column="zorple", specimen_count=4, scan_count=15))
    assert result.verdict == "too_few_samples"
    assert "'zorple'" in str(result)


def test_class_in_one_unit_is_confounded(study_frame):
    rng = make_rng()
    levels = np.repeat([0, 0, 0, 1, 2, 3], 10)
    scores = rng.normal(size=(60, 50)) + rng.normal(size=(4, 50))[levels]
    result = study_frame(
        designs.build_peak_frame(scores, np.sign(levels), {"zorple": np.array(list("wxyz"))[levels]}, 0)
    )
    assert result.verdict == "confounded"
    assert "'zorple'" in str(result)


def test_pairs_are_found_by_their_values(study_frame):
    rng = make_rng()
    subjects = np.tile(np.arange(30), 2)
    scores = rng.normal(size=(30, 50))[subjects] + 0.6 * rng.normal(size=(60, 50))
    result = study_frame(designs.build_peak_frame(scores, np.arange(60) // 30, {"zorple": subjects + 700}, 1.0, rng))
    assert list_findings(result) == [("zorple", "pairing", "grouped")]
    assert (result.verdict, result.permutation_scheme) == ("supported", "within each group")


@pytest.mark.parametrize("kind", ["potency", "stage", "words", "initial"])
def test_outcome_in_disguise_is_neither_feature_nor_confounder(study_frame, effect_frame, kind):
    rng = make_rng(1)
    is_case = (effect_frame["class"] == "case").to_numpy()
    name, values = {
        "potency": ("zorple", (6 + np.where(is_case, 1, -1) * rng.uniform(0.1, 2, 60)).round(2)),
        "stage": ("zorple", np.where(is_case, rng.choice(["I", "II", "III"], 60), "none")),
        "words": ("diagnosis", np.where(is_case, "ill", "well")),
        "initial": ("zorple", np.where(is_case, "Cas", "Con")),
    }[kind]
    result = study_frame(insert_column(effect_frame, name, values))
    assert list_findings(result) == [(name, "outcome", "none")]
    assert (result.verdict, result.features, result.warnings) == ("supported", 100, ())


@pytest.mark.parametrize(
    ("name", "levels", "verdict"),
    [
        ("plate", ("A", "B"), "confounded"),
        ("zorple", ("2025-01-07", "2025-05-02"), "confounded"),
        ("zorple", ("A", "B"), "supported"),
    ],
)
def test_column_that_equals_the_class_is_never_passed_over(study_frame, effect_frame, name, levels, verdict):
    result = study_frame(insert_column(effect_frame, name, np.where(effect_frame["class"] == "case", *levels)))
    assert result.verdict == verdict
    assert f"'{name}'" in (result.warnings[0] if verdict == "supported" else result.to_dict()["explanation"])


def test_row_counter_of_a_sorted_file_does_not_wear_down_an_effect(study_frame):
    frames = (designs.simulate_independent_peaks(make_rng(seed), effect=1).sort_values("class") for seed in range(10))
    results = [study_frame(insert_column(frame.reset_index(drop=True), "number", np.arange(1, 61))) for frame in frames]
    assert {result.verdict for result in results} == {"supported"}
    assert sum(result.balanced_accuracy != result.unadjusted_accuracy for result in results) <= 2


@pytest.mark.parametrize("scan_count", [2, 5])
def test_covariate_of_the_subjects_is_found_beside_their_replicates(study_frame, scan_count):
    rng = make_rng()
    subjects = np.repeat(np.arange(60), scan_count)
    labels = np.arange(60) % 2
    days = rng.normal(4000 + 1500 * labels, 700).round()
    scores = rng.normal(size=(60, 50)) + np.outer(days - 4750, rng.normal(size=50)) / 1500
    scores = scores[subjects] + 0.5 * rng.normal(size=(len(subjects), 50))
    metadata = {"who": np.char.add("Q", subjects.astype(str)), "zorple": days[subjects]}
    result = study_frame(designs.build_peak_frame(scores, labels[subjects], metadata, 0, rng))
    assert list_findings(result) == [("zorple", "covariate", "adjusted"), ("who", "unit", "grouped")]
    assert result.verdict == "confounded"


@pytest.mark.parametrize(
    ("name", "option"),
    [
        ("two batch columns", "batch"),
        ("wandering response", "order"),
        ("older cases", "covariate"),
        ("one class a day", "group"),
    ],
)
def test_none_disables_a_search(study_frame, name, option):
    frame = designs.NULL_DESIGNS[name](make_rng(1))
    assert study_frame(frame).verdict != "supported"
    # Without the column, its levels still show as clusters of similar rows.
    disabled = study_frame(frame, {option: "none", "group": "none", "order": "none"})
    assert disabled.verdict == "supported"


@pytest.mark.parametrize(("name", "keyword"), [("wandering response", "order"), ("older cases", "covariate")])
def test_role_can_be_stated_by_array_or_by_name(study_frame, name, keyword):
    frame = designs.NULL_DESIGNS[name](make_rng(1))
    column = frame.columns[2]
    settings = {"method": "least-squares", "repeats": 1, "permutations": 99}
    by_array = dp.study(frame.filter(like="peak_"), frame["class"], **{keyword: frame[column]}, **settings)
    assert by_array.verdict == "confounded"
    assert (
        by_array.audit == study_frame(frame, **{keyword: column}).audit == study_frame(frame, {keyword: column}).audit
    )


@pytest.mark.parametrize("options", [{"order": "absent"}, {"covariate": [1, 2, 3]}, {"batches": "peak_1"}])
def test_invalid_stated_role_names_its_parameter(study_frame, effect_frame, options):
    with pytest.raises(dp.InputError) as error:
        study_frame(effect_frame, **options)
    assert error.value.parameter in options


def test_inspection_shows_each_role(write_frame):
    frame = designs.simulate_specimen_peaks(make_rng(), column="zorple")
    frame = insert_column(frame, "turn", make_rng(1).permutation(72) + 1)
    frame = insert_column(frame, "shade", make_rng(2).choice(["red", "blue"], 72))
    description = inspect_dataset(dp.read(write_frame(frame)))
    assert description["roles"] == {"shade": "batch", "turn": "order", "zorple": "unit"}
    assert description["independent_samples"] == 24
