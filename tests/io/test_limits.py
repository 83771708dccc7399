"""Size limits on input files."""

import gzip
import zipfile

import pytest
from openpyxl import Workbook

import decisionplane as dp
from decisionplane.io import limits


def test_read_rejects_oversized_files(tmp_path, write_table, monkeypatch):
    workbook = Workbook()
    workbook.active["A1"] = "class"
    workbook.active["XFD1048576"] = 1
    workbook.save(tmp_path / "corner.xlsx")
    with zipfile.ZipFile(tmp_path / "zeros.xlsx", "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("xl/sharedStrings.xml", b"0" * 20_000_000)
    monkeypatch.setattr(limits, "RATIO_CHECK_MIN_BYTES", 1_000_000)
    for path, message in (
        (tmp_path / "corner.xlsx", "cell XFD1048576 lies far outside"),
        (write_table(gzip.compress(b"0" * 20_000_000), "zeros.csv.gz"), "more than 400 times"),
        (tmp_path / "zeros.xlsx", "more than 400 times"),
        (write_table("1 1:2 999999999999:1\n-1 1:3\n", "t.svm"), "columns; the limit"),
        (write_table("Name: x\nNum Peaks: 99999999999\n1 2\n", "t.msp"), "declared peaks; the limit"),
        (write_table("class" + ",1" * 2_100_000 + "\na,1\n"), "or more columns"),
    ):
        with pytest.raises(dp.InputError, match=message):
            dp.read(path)
