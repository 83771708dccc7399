"""Detection of gross outliers, and their exclusion from the domain."""

import numpy as np
import pandas as pd
import pytest

from decisionplane.rejection.gross_outliers import find_gross_outliers
from decisionplane.report.figures.samples import plot_raw_spectra
from decisionplane.resampling.design import SampleDesign
from decisionplane.utils.arrays import encode_values
from tests.helpers.domain_cases import SPOILAGE_KINDS, make_precise_spectra, spoil_rows
from tests.helpers.public_tables import CLASSIFICATION_TABLES, read_shared_frame
from tests.helpers.studies import run_single_repeat_study
from tests.helpers.synthetic_data import make_spectra

SPOILED_ROWS = [3, 18, 44, 61, 97]


def find_outlier_rows(X, y):
    design = SampleDesign(encode_values(y), np.arange(len(y)))
    return np.flatnonzero(find_gross_outliers(np.asarray(X, float), design)).tolist()


@pytest.mark.parametrize("kinds", [SPOILAGE_KINDS, *([kind] * 5 for kind in SPOILAGE_KINDS)])
def test_five_spoiled_scans_do_not_mask_each_other(kinds):
    X, y = make_precise_spectra()
    assert find_outlier_rows(spoil_rows(X, SPOILED_ROWS, kinds), y) == SPOILED_ROWS


def test_noise_is_found_among_spectra_with_strong_scatter():
    X, y = make_spectra(100, 200)
    X.iloc[SPOILED_ROWS] += 0.2 * np.random.default_rng(0).normal(size=(5, 200))
    assert find_outlier_rows(X, y) == SPOILED_ROWS


def test_row_in_other_units_is_found_in_a_table_but_one_extreme_value_is_not():
    X = np.random.default_rng(0).lognormal(3, 0.3, (80, 20))
    X[5] *= 1000
    X[9, 2] *= 1000
    assert find_outlier_rows(X, np.arange(80) % 2) == [5]


@pytest.mark.parametrize("seed", range(10))
def test_clean_tables_have_no_outliers(seed):
    rng = np.random.default_rng(seed)
    y = np.arange(60) % 2
    diluted_peaks = rng.lognormal(0, 1, (60, 100)) * rng.lognormal(0, 0.7, (60, 1))
    for X in (make_spectra(60, seed=seed)[0], rng.standard_t(2, (60, 8)), rng.poisson(0.1, (60, 50)), diluted_peaks):
        assert find_outlier_rows(X, y) == []


def test_small_class_and_large_subpopulation_are_not_outliers():
    X, y = make_precise_spectra(300)
    assert find_outlier_rows(spoil_rows(X, range(30), ["gain"] * 30), y) == []
    y[:5] = 2
    assert find_outlier_rows(spoil_rows(X, range(5), ["gain"] * 5), y) == []


def test_study_names_and_draws_spoiled_scans_and_keeps_its_domain_tight():
    X, y = make_precise_spectra()
    spoiled = pd.DataFrame(spoil_rows(X, SPOILED_ROWS, ["noise"] * 5), columns=X.columns)
    clean_result, result = (run_single_repeat_study(frame, y, method="lda", recipe="centre") for frame in (X, spoiled))
    expected_names = [str(row + 1) for row in SPOILED_ROWS]
    warning = result.warnings[0]
    assert ": '4', '19', '45', '62', '98'." in warning
    assert not clean_result.warnings
    traces = plot_raw_spectra(result)["data"]
    assert [trace["text"] for trace in traces if trace["name"] == "far from all others"] == expected_names

    X_test = make_precise_spectra(seed=1)[0]
    reach_ratios = result.model.assess(X_test).reach / clean_result.model.assess(X_test).reach
    assert np.median(reach_ratios) == pytest.approx(1, abs=0.3)
    X_test.iloc[:, 50] += 0.15
    assert set(result.model.assess(X_test).status) == {"outside_domain"}


def test_spoiled_scans_are_found_among_the_oils():
    X, y, _ = read_shared_frame("olive_oil_mir")
    assert find_outlier_rows(spoil_rows(X, SPOILED_ROWS, SPOILAGE_KINDS), y) == SPOILED_ROWS


@pytest.mark.slow
def test_only_two_noisy_scans_of_meat_are_outliers_in_the_public_tables():
    rows_by_table = {name: find_outlier_rows(*read_shared_frame(name)[:2]) for name in CLASSIFICATION_TABLES}
    assert {name: rows for name, rows in rows_by_table.items() if rows} == {"meats_mir": [10, 70]}
