"""Columns of numbers with parentheses, a trailing sign or a unit, and text columns that resemble them."""

import numpy as np
import pytest

import decisionplane as dp
from tests.helpers.small_tables import build_rows

ROW_COUNT = 40
VALUES = np.random.default_rng(0).uniform(100, 2000, ROW_COUNT).tolist()


def build_table(cells, feature_names=("u", "v"), label=True):
    rng = np.random.default_rng(1)
    columns = {"class": ["a", "b"] * (ROW_COUNT // 2)} if label else {}
    return build_rows(**columns, w=cells, **{name: rng.normal(size=ROW_COUNT).tolist() for name in feature_names})


@pytest.mark.parametrize("annotated_rows", [[0], [20], range(0, ROW_COUNT, 2), range(5, ROW_COUNT), range(ROW_COUNT)])
@pytest.mark.parametrize(
    ("template", "cause"),
    [
        ("({:.3f})", "Parentheses"),
        ("({:.0f})", "Parentheses"),
        ("({:,.2f})", "Parentheses"),
        ("{:.3f}-", "sign follows the digits"),
        ("{:.1f} mg", "'mg' follows the number"),
        ("{:.0f}mg/L", "'mg/L' follows the number"),
        ("{:.1f} °C", "'°C' follows the number"),
        ("{:.1f} NTU", "'NTU' follows the number"),
        ("{:.1f} ± 0.2", "follows the number"),
    ],
)
def test_read_refuses_annotated_numbers_with_the_cause(write_table, template, cause, annotated_rows):
    cells = [template.format(value) if row in annotated_rows else f"{value:.2f}" for row, value in enumerate(VALUES)]
    path = write_table(build_table(cells))
    with pytest.raises(dp.InputError, match=f"row {annotated_rows[0] + 2}: column 'w' holds .*{cause}"):
        dp.read(path)
    assert dp.read(path, ignore="w").feature_names == ("u", "v")


@pytest.mark.parametrize(
    "format_cell",
    [
        lambda row: f"{row * 37 % 101} A",
        lambda row: f"{row * 37 % 101} {'ABC'[row % 3]}",
        lambda row: f"{row // 13 + 1}{'abcdefghijklm'[row % 13]}",
        lambda row: f"{row // 4}.{row % 2} {'AB'[row // 2 % 2]}",
        lambda row: f"({row + 1})",
        lambda row: f"{row * 37 % 101}A/2024",
        lambda row: f"{10 * (1 + row // 20)} mg",
        lambda row: f"{0.5 * (row // 10)} mg/kg",
        lambda row: f"{1 + row // 10}+",
        lambda row: f"{1 + row % 28} Jan 2024",
    ],
)
def test_read_keeps_ids_and_doses_as_text(write_table, format_cell):
    assert dp.read(write_table(build_table(list(map(format_cell, range(ROW_COUNT)))))).feature_names == ("u", "v")


def test_doses_can_be_the_classes(write_table):
    data = dp.read(write_table(build_table(["10 mg", "20 mg"] * (ROW_COUNT // 2), label=False)))
    assert set(data.y.tolist()) == {"10 mg", "20 mg"}


def test_weights_with_a_unit_beside_spectra_are_not_parsed(write_table):
    axis = tuple(map(str, range(900, 940, 2)))
    data = dp.read(write_table(build_table([f"{value:.1f} mg" for value in VALUES], axis)))
    assert data.feature_names == axis
    assert any("'w'" in note for note in data.notes)
