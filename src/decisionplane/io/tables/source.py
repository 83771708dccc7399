"""Reading a table file of any format, including the selection of a workbook's data and label sheets."""

from dataclasses import replace
from pathlib import Path

from decisionplane.data.axis import parse_axis
from decisionplane.data.columns import find_columns
from decisionplane.exceptions import InputError
from decisionplane.io.options import ModelInputSpec, ReadOptions
from decisionplane.io.raw_table import RawTable
from decisionplane.io.tables.cell_source import CellSource
from decisionplane.io.tables.cells import is_measurement
from decisionplane.io.tables.delimited import DelimitedCells
from decisionplane.io.tables.labels import LabelTable
from decisionplane.io.tables.layout_detection import detect_layout
from decisionplane.io.tables.orientation import LayoutHints
from decisionplane.io.tables.roles import assign_prediction_roles, assign_training_roles
from decisionplane.io.tables.table import build_raw_table
from decisionplane.io.text import read_bytes
from decisionplane.utils.formatting import format_list
lazy from decisionplane.io.tables.parquet import read_parquet
lazy from decisionplane.io.tables.workbook import Workbook

# The first bytes of a zip archive (.xlsx, .ods) and of a compound file (.xls).
_WORKBOOK_SIGNATURES = (b"PK\x03\x04", b"\xd0\xcf\x11\xe0")
_PARQUET_SIGNATURE = b"PAR1"
_SIGNATURE_LENGTH = 4
# A sheet holds data if the largest sheet has less than this multiple of its numbers.
_SHEET_SIZE_RATIO = 3
_MAX_LABEL_SHEET_COLUMNS = 3
_LABEL_NAME_SEARCH_ROWS = 30


def read_table(path: Path, read_options: ReadOptions, input_spec: ModelInputSpec | None) -> RawTable:
    """Return every row of the table at `path`, joined to its label table if it has one.

    `input_spec` is None when reading for training.
    """
    if _is_workbook(path):
        return _read_workbook(path, read_options, input_spec)
    read_options.check_options_unset(path, "not a workbook", "sheet")
    return _read_cell_source(_open_cell_source(path), read_options, input_spec, open_label_table(read_options))


def open_label_table(read_options: ReadOptions) -> LabelTable | None:
    """Return the table in the file that the option `labels` names, or None if that option is unset."""
    if not read_options.labels:
        return None
    path = Path(read_options.labels)
    if _is_workbook(path):
        workbook = Workbook(path)
        sources = [workbook.read_sheet(name) for name in workbook.visible_sheet_names]
    else:
        sources = [_open_cell_source(path)]
    sources = [source for source in sources if source.read_preview()] or sources
    sources = [source for source in sources if _has_label_name(source, read_options)] or sources
    if len(sources) != 1:
        raise InputError(f"{path} has several sheets that could hold the labels. Keep one, or name `label`.")
    return LabelTable(sources[0], read_options)


def is_parquet(path: Path) -> bool:
    """Return whether `path` is a Parquet file, judged by its first bytes."""
    if not path.is_file():
        return False
    prefix = read_bytes(path, _SIGNATURE_LENGTH + 1)
    # A text file can start with "PAR1" too, but continues with a printable character.
    return prefix.startswith(_PARQUET_SIGNATURE) and prefix[_SIGNATURE_LENGTH:] < b" "


def build_layout_hints(
    read_options: ReadOptions, input_spec: ModelInputSpec | None, label_table: LabelTable | None = None
) -> LayoutHints:
    """Return what is known of a table's layout from the model, or else the label table, or else the options."""
    if input_spec is None:
        if label_table is None:
            return LayoutHints(column_names=read_options.label_names)
        return LayoutHints(sample_ids=label_table.all_ids)
    if input_spec.schema.fingerprint:
        return LayoutHints(column_names=[read_options.smiles or input_spec.schema.structure_column or "", "smiles"])
    axis = parse_axis(input_spec.feature_names)
    if axis is None:
        return LayoutHints(column_names=input_spec.feature_names)
    return LayoutHints(axis_range=(axis.min(), axis.max()))


def _is_workbook(path: Path) -> bool:
    """Return whether `path` is a workbook, judged by its first bytes."""
    return path.is_file() and read_bytes(path, _SIGNATURE_LENGTH) in _WORKBOOK_SIGNATURES


def _open_cell_source(path: Path) -> CellSource:
    """Return the cells of the Parquet or delimited text file at `path`."""
    return read_parquet(path) if is_parquet(path) else DelimitedCells(path)


def _read_cell_source(
    cell_source: CellSource,
    read_options: ReadOptions,
    input_spec: ModelInputSpec | None = None,
    label_table: LabelTable | None = None,
) -> RawTable:
    """Detect the layout and the column roles of `cell_source`, and return its rows joined to `label_table`."""
    layout = detect_layout(cell_source, build_layout_hints(read_options, input_spec, label_table), read_options)
    key_column = None
    role_options = read_options
    if label_table:
        key_column = label_table.find_key_column(layout)
        role_options = label_table.remove_resolved_options(read_options, layout)
    if input_spec:
        roles = assign_prediction_roles(layout, role_options, input_spec, key_column)
    else:
        has_labels = not (label_table or read_options.substructure)
        roles = assign_training_roles(layout, role_options, key_column, has_labels=has_labels)
    raw_table = build_raw_table(layout, roles, read_options)
    if label_table:
        return label_table.join_labels(raw_table)
    unlabelled_reason = (
        f"{layout.name} has no column that looks like class labels among {format_list(layout.header)}. Name it with "
        '`label`, give a file of labels with `labels`, or transpose the table with `samples_in="columns"`.'
    )
    return raw_table.replace_data(unlabelled_reason=unlabelled_reason)


def _read_workbook(path: Path, read_options: ReadOptions, input_spec: ModelInputSpec | None) -> RawTable:
    """Return the rows of the workbook's data sheet, joined to the labels in another sheet or file, if any."""
    workbook = Workbook(path)
    label_sheet = None
    if read_options.labels and not Path(read_options.labels).is_file():
        label_sheet = workbook.resolve_sheet_name(read_options.labels, "labels")
    if label_sheet:
        label_table: LabelTable | None = LabelTable(workbook.read_sheet(label_sheet), read_options)
    else:
        label_table = open_label_table(read_options)
    if read_options.sheet:
        data_sheet = workbook.resolve_sheet_name(read_options.sheet, "sheet")
    else:
        data_sheet = _find_data_sheet(path, workbook, label_sheet)

    raw_table = None
    if not (label_table or read_options.substructure):
        raw_table = _join_detected_label_sheet(workbook, data_sheet, read_options, input_spec)
    if raw_table is None:
        raw_table = _read_cell_source(workbook.read_sheet(data_sheet), read_options, input_spec, label_table)
    notes = [f"The data are those of sheet '{data_sheet}'."] if len(workbook.visible_sheet_names) > 1 else []
    return raw_table.replace_data(*notes, source=str(path))


def _find_data_sheet(path: Path, workbook: Workbook, label_sheet: str | None) -> str:
    """Return the name of the sheet, other than `label_sheet`, with by far the most numbers, or raise InputError."""
    names = [name for name in workbook.visible_sheet_names if name != label_sheet] or workbook.sheet_names
    if len(names) == 1:
        return names[0]
    number_counts = {name: _estimate_number_count(workbook.read_sheet(name)) for name in names}
    candidates = [name for name in names if _SHEET_SIZE_RATIO * number_counts[name] > max(number_counts.values())]
    if len(candidates) > 1:
        # A label sheet can have one or two numeric columns too.
        widths = {name: max(len(cells) for _, cells in workbook.read_sheet(name).read_preview()) for name in candidates}
        candidates = [name for name in candidates if widths[name] > _MAX_LABEL_SHEET_COLUMNS] or candidates
    if len(candidates) > 1:
        raise InputError(f"{path} has data in the sheets {format_list(candidates)}. Choose one with `sheet`.")
    return (candidates or names)[0]


def _estimate_number_count(cell_source: CellSource) -> int:
    """Return the number of records times the number of measurements in the middle record."""
    records = list(cell_source.iter_records())
    if not records:
        return 0
    middle_cells = records[len(records) // 2].cells
    return len(records) * sum(is_measurement(cell) for cell in middle_cells if cell)


def _join_detected_label_sheet(
    workbook: Workbook, data_sheet: str, read_options: ReadOptions, input_spec: ModelInputSpec | None
) -> RawTable | None:
    """Return `data_sheet` joined to the only other sheet that has its labels, or None if there is no such sheet.

    A sheet that has the label column's name is preferred. Others are tried only for training data without classes.
    """
    data_source = workbook.read_sheet(data_sheet)
    other_sheets = [name for name in workbook.visible_sheet_names if name != data_sheet]
    if input_spec:
        read_options = replace(read_options, label=read_options.label or input_spec.label_name)
    if not other_sheets or _has_label_name(data_source, read_options):
        return None
    other_sources = [workbook.read_sheet(name) for name in other_sheets]
    named_sources = [source for source in other_sources if _has_label_name(source, read_options)]
    if not named_sources and (input_spec or _has_classes(data_source, read_options)):
        return None

    tables_by_label_source = {}
    for source in named_sources or other_sources:
        try:
            label_table = LabelTable(source, read_options)
            tables_by_label_source[source.name] = _read_cell_source(data_source, read_options, input_spec, label_table)
        except InputError:
            if len(named_sources) == 1 and not input_spec:
                raise
    if len(tables_by_label_source) == 1:
        return next(iter(tables_by_label_source.values()))
    if tables_by_label_source and not input_spec:
        raise InputError(f"There are labels in {' and in '.join(tables_by_label_source)}. Choose with `labels`.")
    return None


def _has_classes(cell_source: CellSource, read_options: ReadOptions) -> bool:
    """Return whether `cell_source` can be read as a training table with a label column."""
    try:
        return _read_cell_source(cell_source, read_options).data.y is not None
    except InputError:
        return False


def _has_label_name(cell_source: CellSource, read_options: ReadOptions) -> bool:
    """Return whether one of the first records of `cell_source` contains a name of the label column."""
    records = cell_source.read_preview()[:_LABEL_NAME_SEARCH_ROWS]
    return any(column is not None for _, cells in records for column in find_columns(read_options.label_names, cells))
