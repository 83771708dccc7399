"""Designs in which a factor is recorded awkwardly, or only looks like a confounder."""

import numpy as np
import pytest
from sklearn.datasets import load_wine

from tests.helpers.study_designs import assign_unbalanced_levels, build_peak_frame

SEED_COUNT = 5
POSITIONS = np.arange(80)
SORTED_LABELS = POSITIONS // 40


def draw_scores(rng, levels=None, trend=None):
    """Return noise, with an offset for each of `levels` and a slope along `trend`."""
    scores = rng.normal(size=(80, 100))
    if levels is not None:
        scores += 0.6 * rng.normal(size=(levels.max() + 1, 100))[levels]
    if trend is not None:
        scores += np.outer(trend - trend.mean(), rng.normal(size=100))
    return scores


def simulate_strong_drift(rng):
    return draw_scores(rng, trend=POSITIONS / 20), SORTED_LABELS, {"zorple": POSITIONS + 1}


def simulate_days_as_text(rng):
    return draw_scores(rng, trend=POSITIONS / 50), SORTED_LABELS, {"zorple": [f"D{1 + row // 5}" for row in POSITIONS]}


def simulate_batch_with_outcome_word(rng):
    levels = assign_unbalanced_levels(rng, SORTED_LABELS, 0.9)
    return draw_scores(rng, levels), SORTED_LABELS, {"smoking_status": levels + 1}


def simulate_units_with_outcome_name(rng):
    return draw_scores(rng, POSITIONS // 4), SORTED_LABELS, {"case": [f"{row // 4}x{row // 4}" for row in POSITIONS]}


def simulate_batch_with_blanks(rng):
    levels = assign_unbalanced_levels(rng, SORTED_LABELS, 0.85)
    cells = np.where(rng.random(80) < 0.3, "", np.array(["u", "v"])[levels])
    return draw_scores(rng, levels), SORTED_LABELS, {"zorple": cells}


def simulate_plates_within_sites(rng):
    sites = POSITIONS % 2
    plates = assign_unbalanced_levels(rng, SORTED_LABELS, 0.85) ^ sites
    return draw_scores(rng, 2 * sites + plates), SORTED_LABELS, {"site": sites + 1, "plate": plates + 1}


def simulate_drift_within_batches(rng):
    metadata = {"plate": 1 + POSITIONS // 20, "injection": POSITIONS + 1}
    return draw_scores(rng, trend=POSITIONS % 20 / 12), POSITIONS % 20 // 10, metadata


@pytest.mark.parametrize(
    "simulate",
    [
        simulate_strong_drift,
        simulate_days_as_text,
        simulate_batch_with_outcome_word,
        simulate_units_with_outcome_name,
        simulate_batch_with_blanks,
        simulate_plates_within_sites,
        simulate_drift_within_batches,
    ],
)
def test_awkward_null_design_is_seldom_supported(study_frame, simulate):
    frames = (build_peak_frame(*simulate(np.random.default_rng(seed)), effect=0) for seed in range(SEED_COUNT))
    assert sum(study_frame(frame).verdict == "supported" for frame in frames) <= 1


def test_kinds_of_one_class_beside_none_are_not_units(study_frame):
    rng = np.random.default_rng(0)
    kinds = SORTED_LABELS * (1 + POSITIONS % 3)
    metadata = {"zorple": np.array(["none", "hazelnut", "soy", "maize"])[kinds]}
    result = study_frame(build_peak_frame(draw_scores(rng, kinds), SORTED_LABELS, metadata, 0, rng))
    assert (result.verdict, result.independent_samples, result.audit[-1].role) == ("supported", 80, "outcome")


def test_tight_small_classes_are_not_left_out_whole(study_frame):
    rng = np.random.default_rng(0)
    species = POSITIONS // 4
    frame = build_peak_frame(draw_scores(rng, species), SORTED_LABELS, {}, 0)
    assert study_frame(frame.assign(**{"class": np.char.add("species ", species.astype(str))})).verdict == "supported"


def test_column_that_spells_the_class_is_an_outcome_despite_its_name(study_frame):
    rng = np.random.default_rng(0)
    frame = build_peak_frame(draw_scores(rng), SORTED_LABELS, {"storage_days": 14 * SORTED_LABELS}, 1, rng)
    result = study_frame(frame.assign(**{"class": frame["storage_days"].map("after {} d".format)}))
    assert (result.verdict, result.warnings) == ("supported", ())


@pytest.mark.parametrize("name", ["Id", "zorple"])
def test_sorted_wines_with_a_row_counter_are_supported(study_frame, name):
    frame = load_wine(as_frame=True).frame.rename(columns={"target": "class"}).reset_index(names=name)
    assert study_frame(frame).verdict == "supported"
