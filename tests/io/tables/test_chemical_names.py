"""Analytes and descriptors stay features, although their values differ from those of the other columns."""

import numpy as np
import pandas as pd
import pytest

from decisionplane.io.tables.chemical_names import find_symbol_names, is_compound_name
from tests.helpers.metadata_tables import (
    IS_CASE,
    ROW_COUNT,
    build_class_column,
    draw_concentrations,
    draw_metadata,
    get_metadata_names,
    read_frames,
)

ELEMENTS = ["Li", "Be", "Na", "Mg", "Al", "K", "Ca", "Ti", "V", "Cr", "Mn", "Fe", "Co", "Ni", "Cu", "Zn", "As", "Rb"]
ELEMENTS += ["Sr", "Mo", "Cd", "Ba", "La", "Pb"]
FATTY_ACIDS = [f"C{length}:{bond_count}" for length in (16, 18, 20, 22) for bond_count in range(3)]


def draw_columns(rng, parameters_by_name):
    """Return a frame of normal columns, given the mean, the standard deviation and the decimals of each."""
    return pd.DataFrame(
        {
            name: rng.normal(mean, deviation, ROW_COUNT).round(decimals)
            for name, (mean, deviation, decimals) in parameters_by_name.items()
        }
    )


@pytest.mark.parametrize("is_leading", [True, False])
@pytest.mark.parametrize(
    ("block_names", "parameters_by_name"),
    [
        (ELEMENTS, {"SiO2 (wt%)": (60, 3, 2), "TiO2": (0.8, 0.1, 2), "Al2O3": (15, 1, 2)}),
        (ELEMENTS, {"pH": (7.2, 0.3, 1), "EC": (600, 90, 0), "U_ppm": (4, 1, 0)}),
        (ELEMENTS, {"d13C": (-26, 1, 2), "δ18O": (-8, 1, 2)}),
        (FATTY_ACIDS, {"squalene": (40_000, 3000, 0), "Sitosterol (mg/kg)": (1200, 90, 1)}),
        (None, {"glucose": (52_000, 4000, 0)}),
        (None, {"nHBD": (3, 1, 0), "NumRotatableBonds": (5, 1, 0), "MolLogP": (1, 2, 2)}),
    ],
)
def test_analytes_of_another_scale_stay_features(tmp_path, block_names, parameters_by_name, is_leading):
    rng = np.random.default_rng(0)
    frames = [draw_columns(rng, parameters_by_name), draw_concentrations(rng, block_names)]
    measurements = pd.concat(frames if is_leading else frames[::-1], axis=1)
    data = read_frames(tmp_path, build_class_column(), measurements)
    assert (data.feature_names, data.notes) == (tuple(measurements), ())

    metadata = draw_metadata(rng)[["smoker", "person"]]
    data = read_frames(tmp_path, build_class_column(), metadata, measurements)
    assert data.feature_names == tuple(measurements)
    assert get_metadata_names(data) == list(metadata)


def test_further_analytes_beside_a_small_panel_stay_features(tmp_path):
    rng = np.random.default_rng(0)
    panel = draw_concentrations(rng, FATTY_ACIDS)
    others = pd.DataFrame({name: rng.permutation(panel.iloc[:, 5]) for name in ("EPA", "DHA")})
    assert read_frames(tmp_path, build_class_column(), panel, others).feature_names == (*panel, *others)


def test_perfect_trace_marker_in_the_first_column_is_not_the_outcome(tmp_path):
    rng = np.random.default_rng(0)
    marker = pd.DataFrame({"troponin": rng.lognormal(-9, 0.3, ROW_COUNT) * (1 + 20 * IS_CASE)})
    block = draw_concentrations(rng, column_count=14)
    assert read_frames(tmp_path, build_class_column(), marker, block).feature_names == ("troponin", *block)


def test_names_of_metadata_are_not_chemical():
    names = ["plate", "date", "dose", "control", "machine", "baseline", "replicate", "BMI", "pIC50", "Site", "Age"]
    assert not any(map(is_compound_name, names))
    assert not find_symbol_names([*names, "Fe", "Cu", "Zn"])[: len(names)].any()
    assert not find_symbol_names(["Y", "P_1", "P_2", "P_3"]).any()
