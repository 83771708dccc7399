"""The metadata columns of each kind of source, and the options `order` and `covariate`."""

import json
import tracemalloc
from datetime import date, timedelta

import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_array_equal

import decisionplane as dp
from decisionplane.io.chunks import read_chunks
from decisionplane.io.options import ReadOptions
from decisionplane.report.text.provenance import format_reproduction_command
from tests.helpers.commands import run_command
from tests.helpers.file_writers import format_csv, transpose_rows, write_text_file, write_xlsx
from tests.helpers.metadata_tables import get_metadata_names
from tests.helpers.small_tables import build_rows

ROW_COUNT = 24
IDS = [f"s{row}x" for row in range(ROW_COUNT)]
LABELS = ["case", "control"] * 12
SITES = ["north", "north", "south"] * 8
DOSES = [1.0, 2.5, None, 4.0] * 6
DATES = [date(1970, 1, 1) + timedelta(days=20_000 + row) for row in range(ROW_COUNT)]
METADATA = {"site": SITES, "dose": DOSES, "measured": DATES}
SPECTRA = {str(1700 + 2 * index): np.random.default_rng(index).random(ROW_COUNT).tolist() for index in range(30)}


def build_table(**columns):
    return build_rows(**{"id": IDS, "class": LABELS} | columns | SPECTRA)


def get_roles(data):
    return {column.name: column.stated_role for column in data.metadata}


def assert_has_metadata(data, rows=slice(None)):
    site, dose, measured = data.metadata
    assert (site.name, site.cells.tolist(), site.numbers) == ("site", SITES[rows], None)
    assert_array_equal(dose.numbers, np.array(DOSES[rows], float))
    assert [cell == "" for cell in dose.cells] == [value is None for value in DOSES[rows]]
    assert_array_equal(measured.numbers, (20_000 + np.arange(ROW_COUNT))[rows])
    assert (dose.is_time, measured.is_time) == (False, True)


@pytest.mark.parametrize("form", ["csv", "german", "transposed", "xlsx", "parquet", "labels_file", "labels_sheet"])
def test_read_keeps_metadata_in_every_form(tmp_path, form):
    rows = build_table(**METADATA)
    label_rows = build_rows(**{"id": IDS, "class": LABELS} | METADATA)
    label_rows[1:] = label_rows[:0:-1]
    data_rows = build_rows(id=IDS, **SPECTRA)
    path = tmp_path / "table"
    options = {}
    if form == "xlsx":
        path = write_xlsx(tmp_path / "table.xlsx", data=rows)
    elif form == "labels_sheet":
        path = write_xlsx(tmp_path / "table.xlsx", data=data_rows, labels=label_rows)
    elif form == "parquet":
        pl.DataFrame(rows[1:], schema=rows[0], orient="row").write_parquet(path)
    elif form == "labels_file":
        write_text_file(path, format_csv(data_rows))
        options["labels"] = write_text_file(tmp_path / "labels.csv", format_csv(label_rows))
    elif form == "german":
        rows = build_table(**METADATA | {"measured": [day.strftime("%d.%m.%Y") for day in DATES]})
        write_text_file(path, format_csv(rows, ";", decimal_comma=True))
    else:
        write_text_file(path, format_csv(transpose_rows(rows) if form == "transposed" else rows))
    data = dp.read(path, **options)
    assert data.feature_names == tuple(SPECTRA)
    assert_has_metadata(data)


def test_metadata_follows_the_rows_that_are_kept(write_table):
    rows = build_table(**METADATA | {"class": ["QC", "", "", *LABELS[3:]]})
    data = dp.read(write_table([*rows, ["Mean", "", "all", "-", "-", *[0.5] * 30]]))
    assert_has_metadata(data, slice(3, None))
    assert_has_metadata(data.unlabelled, slice(1, 3))


def test_row_without_a_label_row_has_missing_metadata(write_table):
    labels_path = write_table(build_rows(id=IDS[1:], label=LABELS[1:], age=range(30, 53)), "labels.csv")
    data = dp.read(write_table(build_rows(id=IDS, **SPECTRA)), labels=labels_path)
    assert_array_equal(data.metadata[0].numbers, range(30, 53))
    (age,) = data.unlabelled.metadata
    assert age.cells.tolist() == [""]
    assert np.isnan(age.numbers).all()


def test_metadata_has_batches_and_counters_but_no_groups_or_folds(write_table):
    columns = {
        "run order": range(24),
        "group": IDS,
        "batch": [1, 2] * 12,
        "split": SITES,
        "vial": IDS,
        "blank": [""] * 24,
    }
    data = dp.read(write_table(build_rows(label=LABELS, **columns, **SPECTRA)), folds="split", id="run order")
    assert get_roles(data) == {"run order": None, "batch": "batch", "vial": None}
    assert data.batches.tolist() == ["1", "2"] * 12


@pytest.mark.parametrize("options", [{"ignore": "1700..1740,site,dose"}, {"features": "1742..1760"}])
def test_excluded_metadata_is_kept_but_excluded_measurements_are_not(write_table, options):
    assert_has_metadata(dp.read(write_table(build_table(**METADATA)), **options))


def test_excluded_analyte_is_not_metadata_but_an_excluded_code_is(write_table):
    analytes = dict(zip(["Ca", "Mg", "Fe"], SPECTRA.values(), strict=False))
    data = dp.read(write_table(build_rows(label=LABELS, oven=[1, 2, 3] * 8, **analytes)), ignore="oven,Ca")
    assert get_metadata_names(data) == ["oven"]


def test_only_numeric_metadata_gets_a_note(write_table):
    assert dp.read(write_table(build_table(site=SITES, measured=DATES))).notes == ()
    (note,) = dp.read(write_table(build_table(**METADATA))).notes
    assert note.startswith("Not used as features: 'dose'.")


def test_test_set_has_metadata_but_streamed_prediction_has_none(write_table):
    path = write_table(build_table(**METADATA))
    data = dp.read(path, ignore="1700..1710")
    result = dp.study(data, test=path, method="lda", recipe="none", permutations=19, repeats=1)
    assert_has_metadata(result.test.data)
    assert_has_metadata(dp.read(path, model=result.model))
    assert [chunk.metadata for chunk in read_chunks(path, result.model, ReadOptions())] == [()]


def test_one_long_cell_does_not_widen_its_column(write_table):
    remarks = ["x" * 20_000, *["fine", "rerun"] * 2500]
    path = write_table(build_rows(label=["a", *["a", "b"] * 2500], remark=remarks, v=np.sin(np.arange(5001))))
    tracemalloc.start()
    (column,) = dp.read(path).metadata
    _, peak_bytes = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert column.cells.tolist() == remarks
    assert peak_bytes < 30e6


def write_spectrum(path, seed, header=""):
    points = "".join(
        f"{1000 + index}, {value:.3f}\n" for index, value in enumerate(np.random.default_rng(seed).random(20))
    )
    write_text_file(path, f"{header}{points}##END=\n" if header else points)


def test_each_directory_level_below_the_class_is_a_column(tmp_path):
    paths = [(label, f"{label}{number}", visit) for label in "ab" for number in (1, 2) for visit in ("june", "may")]
    for seed, parts in enumerate(paths):
        write_spectrum(tmp_path.joinpath(*parts, "scan.csv"), seed)
    patient, visit = dp.read(tmp_path).metadata
    assert (patient.name, visit.name) == ("directory level 2", "directory level 3")
    assert list(zip(patient.cells.tolist(), visit.cells.tolist(), strict=True)) == [parts[1:] for parts in paths]


def test_header_fields_that_vary_are_columns(tmp_path):
    for row, label in enumerate("aabb"):
        fields = f"##TITLE={row}\n##JCAMP-DX=4.24\n##ORIGIN=lab\n##OWNER=p{row % 2}\n##LONG DATE=1970/01/1{row}\n"
        write_spectrum(tmp_path / label / f"{row}.jdx", row, f"{fields}##NPOINTS=20\n##XYPOINTS=(XY..XY)\n")
    data = dp.read(tmp_path, order="long date")
    assert get_roles(data) == {"owner": None, "long date": "order"}
    assert_array_equal(data.metadata[1].numbers, [9, 10, 11, 12])


@pytest.mark.parametrize("covariate", [["Ca", "site"], "Ca,site", "site, C?"])
def test_order_and_covariates_are_never_features(write_table, covariate):
    analytes = dict(zip(["Ca", "Mg", "Fe"], SPECTRA.values(), strict=False))
    data = dp.read(write_table(build_rows(label=LABELS, site=SITES, **analytes)), order="fe", covariate=covariate)
    assert data.feature_names == ("Mg",)
    assert get_roles(data) == {"site": "covariate", "Ca": "covariate", "Fe": "order"}
    assert data.notes == ()


def test_order_and_covariates_are_found_in_a_labels_file(write_table):
    labels_path = write_table(build_rows(id=IDS, label=LABELS, site=SITES, measured=DATES), "labels.csv")
    path = write_table(build_rows(id=IDS, dose=DOSES, **SPECTRA))
    data = dp.read(path, labels=labels_path, order="measured", covariate="dose,site")
    assert get_roles(data) == {"dose": "covariate", "site": "covariate", "measured": "order"}


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"order": "site"}, "order must be numbers, dates or times; 'site' holds 'north'"),
        ({"order": ["dose", "measured"]}, "order must be the name of one column"),
        ({"covariate": "dos"}, "no column 'dos' for `covariate`. Did you mean 'dose'"),
        ({"covariate": "class", "label": "class"}, "'class' is the class"),
        ({"covariate": "class"}, "'class' is the class"),
    ],
)
def test_invalid_order_or_covariate_is_an_input_error(write_table, options, message):
    with pytest.raises(dp.InputError, match=message):
        dp.read(write_table(build_table(**METADATA)), **options)


def test_none_is_recorded_and_states_no_role(write_table):
    data = dp.read(write_table(build_table(**METADATA)), order="none", covariate="none")
    assert data.options == {"order": "none", "covariate": ("none",)}
    assert set(get_roles(data).values()) == {None}


def test_command_that_repeats_a_study_has_the_flags(write_table):
    data = dp.read(write_table(build_table(**METADATA)), order="measured", covariate=["site", "dose"])
    result = dp.study(data, method="lda", recipe="none", permutations=19, repeats=1)
    assert "--order measured --covariate site --covariate dose" in format_reproduction_command(result)


@pytest.mark.slow
def test_command_line_takes_the_flags(tmp_path):
    pd.DataFrame({"class": LABELS, "u": DOSES, "v": range(24), "w": SPECTRA["1700"]}).to_csv(tmp_path / "t.csv")
    process = run_command("inspect", "t.csv", "--order", "v", "--covariate", "u", "--json", cwd=tmp_path)
    assert json.loads(process.stdout)["feature_names"] == ["w"]
    process = run_command("inspect", "t.csv", "--order", "class", cwd=tmp_path)
    assert process.returncode == 2
    assert "'class' is the class" in process.stderr
