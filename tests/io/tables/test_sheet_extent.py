"""Workbooks with a cell far from the table."""

import zipfile

import pytest
from openpyxl import Workbook
from openpyxl.styles import Font

import decisionplane as dp
from decisionplane.io.tables import sheet_extent


def make_workbook(row_count=20):
    workbook = Workbook()
    workbook.active.title = "data"
    workbook.active.append(["class", "u", "v"])
    for row in range(row_count):
        workbook.active.append(["ab"[row % 2], row / 7, row % 3 / 7])
    return workbook


@pytest.mark.parametrize("reference", ["CL1048576", "A1048576", "XFD100", "ZZ5000"])
@pytest.mark.parametrize("value", ["x", 1.5])
def test_read_names_stray_cell(tmp_path, reference, value):
    workbook = make_workbook(row_count=120)
    workbook.active[reference] = value
    workbook.save(tmp_path / "t.xlsx")
    with pytest.raises(dp.InputError, match=f"cell {reference} lies far outside the table"):
        dp.read(tmp_path / "t.xlsx")


@pytest.mark.parametrize("has_end_tag", [False, True])
def test_read_ignores_formatted_empty_cell(tmp_path, has_end_tag):
    workbook = make_workbook()
    workbook.active["CL1048576"].font = Font(bold=True)
    workbook.save(tmp_path / "source.xlsx")
    with zipfile.ZipFile(tmp_path / "source.xlsx") as source, zipfile.ZipFile(tmp_path / "t.xlsx", "w") as target:
        for name in source.namelist():
            content = source.read(name)
            if has_end_tag and name.endswith("sheet1.xml"):
                content = (
                    content[: content.rindex(b"<c ")] + b'<c r="CL1048576" s="1"></c></row></sheetData></worksheet>'
                )
            target.writestr(name, content)
    assert dp.read(tmp_path / "t.xlsx").X.shape == (20, 2)


def test_stray_cell_in_other_sheet_matters_only_if_that_sheet_is_read(tmp_path):
    path = tmp_path / "t.xlsx"
    workbook = make_workbook()
    notes_sheet = workbook.create_sheet("notes", 0)
    notes_sheet["A1"] = "remark"
    notes_sheet["CL1048576"] = "x"
    workbook.save(path)
    with pytest.raises(dp.InputError, match="sheet 'notes': cell CL1048576"):
        dp.read(path)
    assert dp.read(path, sheet="data").X.shape == (20, 2)
    workbook.active = 1
    notes_sheet.sheet_state = "hidden"
    workbook.save(path)
    assert dp.read(path).X.shape == (20, 2)


def test_sparse_table_is_not_taken_for_stray_cells():
    rows = (
        f'<row r="{row}"><c r="{"AB"[row % 2]}{chr(65 + row % 26)}{row}"><v>1</v></c></row>' for row in range(1, 20_000)
    )
    assert sheet_extent.check_sheet_extent("t.xlsx", "".join(rows).encode()) is None


def test_filled_rectangle_has_a_limit(tmp_path, monkeypatch):
    make_workbook().save(tmp_path / "t.xlsx")
    monkeypatch.setattr(sheet_extent, "MAX_WORKBOOK_CELLS", 50)
    with pytest.raises(dp.InputError, match="63 cells in 21 rows; the limit is 50"):
        dp.read(tmp_path / "t.xlsx")


def write_ods(path, last_cell):
    """Write four samples, and `last_cell` at row 1,048,576 and column 90."""
    rows = [["class", "u"], *(["ab"[row % 2], f"{row}.5"] for row in range(4))]
    cell_template = '<table:table-cell office:value-type="string"><text:p>{}</text:p></table:table-cell>'
    row_contents = ["".join(map(cell_template.format, row)) for row in rows]
    prefixes = ("office", "table", "text")
    namespaces = " ".join(f'xmlns:{name}="urn:oasis:names:tc:opendocument:xmlns:{name}:1.0"' for name in prefixes)
    content = (
        f'<office:document-content {namespaces}><office:body><office:spreadsheet><table:table table:name="data">'
        + "".join(f"<table:table-row>{cells}</table:table-row>" for cells in row_contents)
        + '<table:table-row table:number-rows-repeated="1048570"><table:table-cell/></table:table-row>'
        + '<table:table-row><table:table-cell table:number-columns-repeated="89"/>'
        + (cell_template.format(last_cell) if last_cell else "<table:table-cell/>")
        + "</table:table-row></table:table></office:spreadsheet></office:body></office:document-content>"
    )
    with zipfile.ZipFile(path, "w") as archive:
        archive.writestr("mimetype", "application/vnd.oasis.opendocument.spreadsheet")
        archive.writestr("META-INF/manifest.xml", "<manifest/>")
        archive.writestr("content.xml", content)
    return path


def test_read_ods_ignores_repeated_blank_rows(tmp_path):
    assert dp.read(write_ods(tmp_path / "t.ods", "")).X.tolist() == [[0.5], [1.5], [2.5], [3.5]]


def test_read_ods_names_stray_cell(tmp_path):
    with pytest.raises(dp.InputError, match="sheet 'data': cell R1048576C90 lies far outside"):
        dp.read(write_ods(tmp_path / "t.ods", "x"))
