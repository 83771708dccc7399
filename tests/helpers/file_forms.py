"""One table, written in each supported file layout.

Each writer takes a `SampleTable` and a directory, and returns the path to read and the options for `read`.
"""

import csv
from collections.abc import Callable
from typing import NamedTuple

import pandas as pd
import polars as pl
import xlwt

from decisionplane.data.columns import parse_number
from tests.helpers.file_writers import format_csv, transpose_rows, write_text_file, write_xlsx

XLS_MAX_COLUMN_COUNT = 256


class FileForm(NamedTuple):
    """A writer and what it requires of a table: "axis" (numeric feature names) or "narrow" (fits an .xls sheet)."""

    write: Callable
    requirements: tuple[str, ...]


# The key is the writer's name without "write_".
FORMS = {}


def register_form(*requirements):
    """Return a decorator that adds a writer to `FORMS`."""

    def register_writer(writer):
        FORMS[writer.__name__.removeprefix("write_")] = FileForm(writer, requirements)
        return writer

    return register_writer


class SampleTable:
    """The features, labels, identifiers and groups that a file must give back. `X` is a pandas frame."""

    def __init__(self, X, y, ids=None, groups=None):
        self.feature_names = list(X.columns)
        self.X = X.to_numpy(float)
        self.y = list(y)
        self.groups = groups
        self.has_ids = ids is not None
        self.ids = list(ids) if self.has_ids else [f"S{index:05}x" for index in range(len(y))]
        self.has_axis = all(parse_number(name) is not None for name in self.feature_names)

    def build_rows(self, label_column="class", generate_ids=True, feature_names=None):
        """Return a header and one row per sample, with the metadata columns first.

        A `label_column` of None omits the labels. `generate_ids` adds identifiers to a table that has none.
        """
        metadata = {}
        if generate_ids or self.has_ids:
            metadata["id"] = self.ids
        if label_column:
            metadata[label_column] = self.y
        if self.groups is not None:
            metadata["group"] = list(self.groups)
        header = [*metadata, *(feature_names or self.feature_names)]
        body = [[*cells, *values] for *cells, values in zip(*metadata.values(), self.X.tolist(), strict=True)]
        return [header, *body]

    def build_label_rows(self):
        """Return a header and the (identifier, label) pairs, in descending order of identifier."""
        return [["id", "class"], *sorted(zip(self.ids, self.y, strict=True), reverse=True)]

    def build_annotated_rows(self):
        """Return the rows with titles, a units row, an empty row, totals, empty columns and a footer."""
        header, *body = self.build_rows()
        metadata_count = len(header) - len(self.feature_names)
        header = [name.upper() for name in header[:metadata_count]] + header[metadata_count:]
        units = [""] * metadata_count + ["mg/L"] * len(self.feature_names)
        totals = ["Total", *[""] * (metadata_count - 1), *self.X.sum(axis=0).tolist()]
        rows = [header, units, *body[:3], [], *body[3:], totals]
        padded_rows = [["", *row[:metadata_count], "", *row[metadata_count:]] for row in rows]
        return [["Study 7"], ["Operator", "AB"], [], *padded_rows, ["Checked."]]


@register_form()
def write_european(table, directory):
    # The empty last cell ends each line with a delimiter.
    rows = [[*row, ""] for row in table.build_rows(generate_ids=False)]
    content = format_csv(rows, ";", decimal_comma=True, line_terminator="\r\n")
    return write_text_file(directory / "t.csv", "sep=;\r\n" + content, "cp1252"), {}


@register_form()
def write_unicode_text(table, directory):
    content = format_csv(table.build_rows(generate_ids=False), "\t", decimal_comma=True)
    return write_text_file(directory / "t.txt", content, "utf-16"), {}


@register_form()
def write_padded_cells(table, directory):
    rows = [[f"  {cell} " for cell in row] for row in table.build_rows()]
    return write_text_file(directory / "t.tsv", format_csv(rows, "\t")), {}


@register_form()
def write_r_table(table, directory):
    feature_names = [f"X{name}" for name in table.feature_names] if table.has_axis else None
    header, *body = table.build_rows(generate_ids=False, feature_names=feature_names)
    numbered_rows = [[str(row_number), *row] for row_number, row in enumerate(body, 1)]
    content = format_csv([header, *numbered_rows], " ", quoting=csv.QUOTE_NONNUMERIC)
    return write_text_file(directory / "t.txt", content), {}


@register_form()
def write_titles_units_and_totals(table, directory):
    content = format_csv(table.build_annotated_rows(), ";", decimal_comma=True)
    return write_text_file(directory / "t.csv", content), {}


@register_form()
def write_counter_columns(table, directory):
    header, *body = table.build_rows()
    rows = [[*header[:2], "Sample No.", *header[2:], "row"]]
    for row_number, row in enumerate(body, 1):
        rows.append([*row[:2], row_number + 1000, *row[2:], row_number])
    return write_text_file(directory / "t.csv", format_csv(rows)), {}


@register_form()
def write_metaboanalyst_rows(table, directory):
    rows = table.build_rows("Muscle loss")
    rows[0][0] = "Patient ID"
    return write_text_file(directory / "t.csv", format_csv(rows)), {}


@register_form()
def write_metaboanalyst_columns(table, directory):
    rows = transpose_rows(table.build_rows("Diet"))
    return write_text_file(directory / "t.csv", format_csv(rows)), {}


@register_form()
def write_columns_with_titles(table, directory):
    rows = transpose_rows(table.build_rows("Label", generate_ids=False))
    totals = ["Total", *table.X.sum(axis=1).tolist()]
    content = format_csv([["Export"], [], *rows, totals], ";", decimal_comma=True)
    return write_text_file(directory / "t.csv", content), {}


@register_form()
def write_separate_label_file(table, directory):
    label_path = write_text_file(directory / "labels.csv", format_csv(table.build_label_rows(), ";"))
    rows = table.build_rows(label_column=None)
    return write_text_file(directory / "t.csv", format_csv(rows)), {"labels": label_path}


@register_form()
def write_columns_and_headerless_labels(table, directory):
    label_path = write_text_file(directory / "labels.csv", format_csv(table.build_label_rows()[1:]))
    rows = transpose_rows(table.build_rows(label_column=None))
    return write_text_file(directory / "t.csv", format_csv(rows)), {"labels": label_path}


@register_form()
def write_workbook(table, directory):
    return write_xlsx(directory / "t.xlsx", About=[["Made in", 2026]], Data=table.build_annotated_rows()), {}


@register_form()
def write_workbook_with_label_sheet(table, directory):
    rows = transpose_rows(table.build_rows(label_column=None))
    return write_xlsx(directory / "t.xlsx", Samples=table.build_label_rows(), Data=rows), {}


@register_form("narrow")
def write_xls_workbook(table, directory):
    rows = table.build_rows(generate_ids=False)
    if len(rows[0]) > XLS_MAX_COLUMN_COUNT:
        rows = transpose_rows(rows)
    workbook = xlwt.Workbook()
    sheet = workbook.add_sheet("Data")
    for row_index, row in enumerate(rows):
        for column_index, cell in enumerate(row):
            sheet.write(row_index, column_index, cell)
    path = directory / "t.xls"
    workbook.save(path)
    return path, {}


@register_form()
def write_parquet(table, directory):
    header, *body = table.build_rows(generate_ids=False)
    frame = pl.DataFrame(body, schema=header, orient="row").with_row_index("__index_level_0__")
    path = directory / "t.pq"
    frame.write_parquet(path)
    return path, {}


@register_form()
def write_svmlight(table, directory):
    group_codes = None if table.groups is None else pd.factorize(table.groups)[0]
    lines = []
    for row_index, row in enumerate(table.X.tolist()):
        fields = [str(table.y[row_index])]
        if group_codes is not None:
            fields.append(f"qid:{group_codes[row_index]}")
        # The last feature is written even if it is zero, because it determines the feature count.
        fields.extend(f"{index}:{value}" for index, value in enumerate(row, 1) if value or index == len(row))
        lines.append(" ".join(fields) + "\n")
    return write_text_file(directory / "t.svm", "".join(lines)), {}


@register_form("axis")
def write_axis_with_metadata_columns(table, directory):
    header, *body = table.build_rows(feature_names=[f"{name} nm" for name in table.feature_names])
    rows = [[*header, "Harvest", "Protein"]]
    for row_number, row in enumerate(body, 1):
        rows.append([*row, 2020 + row_number % 5, 11 + row_number / 7])
    return write_text_file(directory / "t.csv", format_csv(rows, ";", decimal_comma=True)), {}


@register_form("axis")
def write_class_subdirectories(table, directory):
    spectra_directory = directory / "spectra"
    for sample_id, label, values in zip(table.ids, table.y, table.X.tolist(), strict=True):
        rows = [["Instrument", "FT 2"], ["cm-1", "A"], *zip(table.feature_names, values, strict=True)]
        write_text_file(spectra_directory / label / f"{sample_id}.csv", format_csv(rows, ";", decimal_comma=True))
    return spectra_directory, {}


@register_form("axis")
def write_jcamp_files_with_labels(table, directory):
    spectra_directory = directory / "spectra"
    for sample_id, values in zip(table.ids, table.X.tolist(), strict=True):
        records = f"##TITLE=x\n##JCAMP-DX=4.24\n##XUNITS=1/CM\n##NPOINTS={len(values)}\n##XYPOINTS=(XY..XY)\n"
        points = format_csv(zip(table.feature_names, values, strict=True))
        write_text_file(spectra_directory / f"{sample_id}.jdx", f"{records}{points}##END=\n")
    header, *body = [row[: -len(table.feature_names)] for row in table.build_rows()]
    label_rows = [["File", *header[1:]]]
    label_rows.extend([f"{sample_id}.jdx", *cells] for sample_id, *cells in body)
    label_path = write_text_file(spectra_directory / "key.csv", format_csv(label_rows))
    return spectra_directory, {"labels": label_path}
