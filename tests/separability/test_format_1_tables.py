"""A certificate of format 1 covers the rows, columns and classes that were read when it was written."""

import json

import pytest

import decisionplane as dp
from tests.helpers.file_writers import format_csv, write_text_file

ROWS = [["S1", "a", -2, 1], ["S2", "a", -1, 2], ["S3", "b", 1, 1], ["S4", "b", 2, 3]]


def write_certificate(directory, features, label="class", classes=("a", "b"), format_version=1, **entries):
    """Write a certificate that the sign of the first of `features` separates `classes`, and return its path."""
    zeros = ["0"] * (len(features) - 1)
    planes = [
        {"class": name, "weights": [weight, *zeros], "offset": "0"}
        for name, weight in zip(classes, ("-1", "1"), strict=True)
    ]
    document = {
        "format": "decisionplane-certificate",
        "format_version": format_version,
        "verdict": "separable",
        "label": label,
        "features": features,
        "ignored": [],
        "planes": planes,
    }
    return write_text_file(directory / f"certificate_{format_version}.json", json.dumps(document | entries))


def test_substructure_is_matched_as_written_unless_the_certificate_is_standardised(tmp_path):
    rows = [["smiles", "u", "z"], ["NCCO", -2, 1], ["OCCO", -1, 3], ["NCCO.Cl", 1, 2], ["ClCCO", 2, 5]]
    path = write_text_file(tmp_path / "table.csv", format_csv(rows))
    data = dp.read(path, substructure="Cl")
    entries = {"features": ["u", "z"], "label": None, "classes": ("without Cl", "with Cl")}
    certificate = write_certificate(tmp_path, **entries)
    assert dp.verify_certificate(certificate, path, substructure="Cl")
    assert dp.verify_certificate(certificate, data)
    assert not dp.verify_certificate(write_certificate(tmp_path, format_version=2, standardised=True, **entries), data)

    dp.check_separability(data).save(tmp_path / "new.json")
    assert dp.verify_certificate(tmp_path / "new.json", path, substructure="Cl")


def test_row_named_std_is_left_out_only_in_format_1(tmp_path):
    rows = [["id", "class", "u", "z"], *ROWS[:2], ["STD", "a", 5, 5], *ROWS[2:]]
    path = write_text_file(tmp_path / "table.csv", format_csv(rows))
    assert "4 samples" in dp.verify_certificate(write_certificate(tmp_path, ["u", "z"]), path).reason
    assert "'STD'" in dp.verify_certificate(write_certificate(tmp_path, ["u", "z"], format_version=2), path).reason


def test_column_of_numbers_with_units_is_text_only_in_format_1(tmp_path):
    rows = [["id", "class", "u", "z", "mass"], *([*row, f"{1331.7 + 9 * row[2]:.1f} mg"] for row in ROWS)]
    path = write_text_file(tmp_path / "table.csv", format_csv(rows))
    assert dp.verify_certificate(write_certificate(tmp_path, ["u", "z"]), path)
    with pytest.raises(dp.InputError, match="'mg'"):
        dp.verify_certificate(write_certificate(tmp_path, ["u", "z"], format_version=2), path)


def test_unused_svmlight_indices_are_columns_in_format_1(tmp_path):
    lines = ["a 1:-1 2:1", "b 1:1 2:1"] * 100 + ["b 1:1 6000:1"]
    path = write_text_file(tmp_path / "table.svm", "\n".join(lines))
    assert dp.read(path).X.shape[1] == 3
    features = [f"x{index}" for index in range(1, 6001)]
    assert dp.verify_certificate(write_certificate(tmp_path, features, label=None), path)
