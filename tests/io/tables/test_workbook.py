"""Workbooks: merged cells, numbers stored as text, and the selection of sheets."""

import pytest
from openpyxl import Workbook

import decisionplane as dp
from tests.helpers.file_writers import write_xlsx
from tests.helpers.small_tables import NOISE_COLUMNS, SORTED_LABELS, build_labelled_rows, build_rows


def test_workbook_reads_merged_labels_and_text_numbers_and_skips_hidden_sheet(tmp_path):
    workbook = Workbook()
    for row in [["Oils"], *build_labelled_rows(["a", None, "b", None], v=[0.5, "1,25", "<0,5", 4])]:
        workbook.active.append(row)
    for cell_range in ("A1:C1", "B3:B4", "B5:B6"):
        workbook.active.merge_cells(cell_range)
    workbook.copy_worksheet(workbook.active).sheet_state = "hidden"
    workbook.save(tmp_path / "t.xlsx")
    data = dp.read(tmp_path / "t.xlsx")
    assert data.y.tolist() == list("aabb")
    assert data.X[:, 0].tolist() == [0.5, 1.25, 0.25, 4]


def test_workbook_with_two_data_sheets_requires_sheet_option(tmp_path):
    path = write_xlsx(tmp_path / "t.xlsx", Raw=build_labelled_rows(), Scaled=build_labelled_rows(v=[5, 6, 7, 8]))
    with pytest.raises(dp.InputError, match=r"'Raw', 'Scaled'.*`sheet`"):
        dp.read(path)
    assert dp.read(path, sheet="scaled").X[0, 0] == 5


def test_workbook_prefers_labels_in_data_sheet(tmp_path):
    ids = [f"s{index}x" for index in range(24)]
    path = write_xlsx(
        tmp_path / "t.xlsx",
        Data=build_rows(ID=ids, Origin=SORTED_LABELS, **NOISE_COLUMNS),
        Log=build_rows(ID=ids, Operator="AB" * 12),
    )
    assert dp.read(path).label_name == "Origin"
