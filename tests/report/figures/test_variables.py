"""The figures of the variables mark only those that are significant."""

import re

import numpy as np
import pandas as pd
import pytest

from decisionplane.report.html import render_report
from decisionplane.studies.diagnostics.markers import Markers, find_markers
from tests.helpers.studies import run_single_repeat_study

OPTIONS = {"method": "plsda:2", "recipe": "autoscale"}
MARKED_NAME = "q \u2264 0.05"


def get_marked_traces(figure):
    return [trace for trace in figure.data if trace.name.endswith(MARKED_NAME)]


def make_marker_table(class_count=2):
    """Return a frame of noise whose columns peak7, peak8 and peak40 depend on the class, and y."""
    y = np.arange(60) % class_count
    X = np.random.default_rng(0).normal(size=(60, 100))
    X[:, [7, 8, 40]] += 2.5 * y[:, None]
    return pd.DataFrame(X).add_prefix("peak"), y


def test_noise_has_no_mark_and_no_error_bar():
    result = run_single_repeat_study(np.random.default_rng(0).normal(size=(80, 1000)), np.arange(80) % 2, **OPTIONS)
    for name in ("weights", "vip", "s_plot"):
        figure = result.figures[name]
        assert not get_marked_traces(figure)
        assert not figure.layout.annotations
        assert all(trace.error_x.array is None for trace in figure.data)
    assert "No variable was found to differ" in render_report(result)


def test_only_real_markers_are_marked():
    result = run_single_repeat_study(*make_marker_table(), **OPTIONS)
    for name in ("weights", "vip", "s_plot"):
        (trace,) = get_marked_traces(result.figures[name])
        assert set(trace.text) == {"peak7", "peak8", "peak40"}
    assert "3 of 100 variables differ" in render_report(result)


def test_heatmap_stars_only_real_markers():
    labels = run_single_repeat_study(*make_marker_table(3), **OPTIONS).figures["weights"].layout.yaxis.ticktext
    assert {label for label in labels if label.startswith("*")} == {"* peak7", "* peak8", "* peak40"}


@pytest.mark.parametrize("class_count", [2, 3])
def test_mass_spectrum_marks_only_real_markers(class_count):
    X, y = make_marker_table(class_count)
    X.columns = [str(50 + index) for index in range(100)]
    figures = run_single_repeat_study(X, y, **OPTIONS).figures
    for name in ("weights", "vip", "s_plot"):
        assert {trace.x for trace in get_marked_traces(figures[name])} == {(57, 58, 90)}


def test_spectrum_shades_band_after_range_selection():
    y = np.arange(60) % 2
    positions = np.arange(1000, 1200, 2)
    bands = np.exp(-(((positions - np.arange(1000, 1201, 10)[:, None]) / 8) ** 2))
    amplitudes = np.random.default_rng(0).normal(size=(60, 21)) + 4 * np.outer(y, np.arange(21) == 15)
    X = pd.DataFrame(amplitudes @ bands, columns=positions.astype(str))
    result = run_single_repeat_study(X, y, method="plsda:2", recipe="range:1100:1198")
    for name in ("weights", "vip", "s_plot"):
        ((low, high),) = re.findall(r"M(\d+),0L(\d+)", result.figures[name].layout.shapes[0].path)
        assert 1134 < int(low) < 1145
        assert 1155 < int(high) < 1166
    assert "of 50 variables differ between the classes at a false discovery rate of 5 %, in 1 region" in (
        render_report(result)
    )


def test_regions_end_at_gap_in_axis():
    axis = np.array([23.0, 22, 21, 20, 4, 3, 2, 1])
    markers = Markers(np.zeros(8), np.array([0, 1, 0, 0, 0, 0, 1, 1]), 8)
    assert markers.find_regions(axis).tolist() == [[3, 4], [20, 21], [23, 23]]


def test_q_values_do_not_depend_on_row_order():
    X, y = make_marker_table()
    order = np.random.default_rng(0).permutation(len(y))
    original = find_markers(run_single_repeat_study(X, y, **OPTIONS))
    shuffled = find_markers(run_single_repeat_study(X.iloc[order], y[order], **OPTIONS))
    assert original.q_values.tolist() == shuffled.q_values.tolist()
