"""Verdicts on simulated designs whose truth is known: a short version of benchmarks/audit.py."""

import runpy

import numpy as np
import pytest

from tests.helpers import study_designs
from tests.helpers.markers import mark_slow_except
from tests.helpers.public_tables import SHARED_DIRECTORY

SHARED_NULL_NAMES = (
    *("drift", "plate", "site", "date", "numeric_batch", "zeros_by_plate", "sex", "subject_text", "subject_number"),
    *("many_scans", "hidden_triplicates", "leak_code", "leak_stage", "leak_potency"),
)
SHARED_EFFECT_NAMES = (
    *("effect_with_drift", "effect_balanced_plates", "effect_unbalanced_sex", "effect_subjects"),
    *("effect_hidden_triplicates", "effect_pairs", "effect_absent_markers"),
)
FAST_NAMES = {"wandering response", "one class a day", "spectra, two instruments"}
SEED_COUNT = 6


def count_supported(study_frame, frames):
    return sum(study_frame(frame).verdict == "supported" for frame in frames)


def draw_frames(simulate):
    return (simulate(np.random.default_rng(seed)) for seed in range(SEED_COUNT))


def draw_renamed_shared_frames(name):
    path = SHARED_DIRECTORY / "designs.py"
    if not path.exists():
        pytest.skip("the simulated designs are not beside this checkout")
    namespace = runpy.run_path(str(path))
    for frame in draw_frames((namespace["NULL_DESIGNS"] | namespace["EFFECT_DESIGNS"])[name]):
        yield frame if frame.columns[2].startswith("M1") else frame.rename(columns={frame.columns[2]: "zorple"})


@pytest.mark.parametrize("name", mark_slow_except(study_designs.NULL_DESIGNS, FAST_NAMES))
def test_null_design_is_seldom_supported(study_frame, name):
    assert count_supported(study_frame, draw_frames(study_designs.NULL_DESIGNS[name])) <= 1


@pytest.mark.parametrize("name", mark_slow_except(study_designs.EFFECT_DESIGNS, FAST_NAMES))
def test_effect_design_is_supported(study_frame, name):
    assert count_supported(study_frame, draw_frames(study_designs.EFFECT_DESIGNS[name])) == SEED_COUNT


@pytest.mark.slow
@pytest.mark.parametrize("name", SHARED_NULL_NAMES)
def test_shared_null_design_is_seldom_supported(study_frame, name):
    assert count_supported(study_frame, draw_renamed_shared_frames(name)) <= 1


@pytest.mark.slow
@pytest.mark.parametrize("name", SHARED_EFFECT_NAMES)
def test_shared_effect_design_is_supported(study_frame, name):
    assert count_supported(study_frame, draw_renamed_shared_frames(name)) == SEED_COUNT
