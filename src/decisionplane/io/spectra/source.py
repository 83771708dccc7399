"""Reading of spectra into a raw table, with classes and groups from subdirectories and header fields."""

import re
from pathlib import Path

import numpy as np

from decisionplane.data.dataset import Dataset
from decisionplane.data.metadata import MetadataColumn, StatedRole, parse_metadata_column
from decisionplane.io.options import DEFAULT_LABEL_NAMES, ModelInputSpec, ReadOptions, require_column, select_columns
from decisionplane.io.raw_table import RawTable
from decisionplane.io.spectra.directory import SpectrumEntry, read_directory_entries, read_file_entries
from decisionplane.io.spectra.matrix import stack_spectra
from decisionplane.io.tables.cells import MISSING_MARKERS
from decisionplane.io.text import get_uncompressed_name
from decisionplane.utils.arrays import Labels, encode_values, merge_partitions
from decisionplane.utils.formatting import format_list
from decisionplane.utils.text_arrays import to_text_array

_PLACEHOLDER_NAME_PATTERN = re.compile(r"|(unknown|unidentified|unnamed|untitled|no name)\W*", re.I)
# The first block of an InChIKey identifies the skeleton of a compound.
_SKELETON_KEY_PATTERN = re.compile(r"[A-Z]{14}")
# The header fields that identify a record, or that are computed from its structure or its values.
_NON_METADATA_FIELD_PATTERN = re.compile(
    r"name|title|synon(ym)?|comments?|(.*[ _])?(smiles|inchi|inchi[ _]?key)|splash|num[ _]?peaks"
    r"|formula|mw|(exact|pep|parent|monoisotopic)?[ _]?mass|precursor[ _]?m/?z"
    r"|(first|last|min|max|delta)[xy]|[xy]factor|npoints|xydata|xypoints|peak ?table|end"
)
_MAX_WARNING_COUNT = 10
_MAX_LISTED_FIELDS = 30


class _HeaderFields:
    """The header fields of all spectra, as columns of text with "" for a spectrum that lacks the field."""

    def __init__(self, entries: list[SpectrumEntry], source: str) -> None:
        self._source = source
        self._fields_by_row = [entry.spectrum.fields if entry.spectrum else {} for entry in entries]
        self.names = list(dict.fromkeys(name for fields in self._fields_by_row for name in fields))

    def get_column(self, name: str) -> Labels:
        """Return the value of the field `name` for each spectrum."""
        return to_text_array(self.get_cells(name))

    def get_cells(self, name: str) -> list[str]:
        """Return the value of the field `name` for each spectrum, as a list."""
        return [fields.get(name, "") for fields in self._fields_by_row]

    def select_column(self, name: str | None, parameter: str) -> Labels | None:
        """Return the field that the user named in `parameter`, or None if `name` is None. The field must exist."""
        if name is None:
            return None
        index = require_column(self.names, name, parameter, self._source, "field")
        return self.get_column(self.names[index])


def read_spectra(path: Path, read_options: ReadOptions, input_spec: ModelInputSpec | None) -> RawTable:
    """Return one row per spectrum in a file or directory, on the columns of `input_spec` if that is set."""
    read_options.check_options_unset(path, "not a table", "sheet", "samples_in", "decimal", "fingerprint")
    if path.is_dir():
        entries, notes = read_directory_entries(path, read_options.labels)
    else:
        entries = read_file_entries(path, path.name, get_uncompressed_name(path).stem)
        notes = []
    data = stack_spectra(entries, str(path), read_options.bin_width, input_spec)
    fields = _HeaderFields(entries, str(path))
    raw_table = RawTable(
        data,
        format_location=lambda row: entries[row].location,
        exclusion_masks={"without a peak": np.array([entry.has_no_peak for entry in entries])},
        structures=_get_structures(fields, read_options),
    )
    groups_by_scaffold = (read_options.group or "").lower() == "scaffold"
    group_name = None if groups_by_scaffold else read_options.get_column_name("group")
    batch_name = read_options.get_column_name("batch")
    raw_table = raw_table.replace_data(
        *notes,
        *_collect_warnings(entries),
        ids=to_text_array([entry.id for entry in entries]),
        groups=fields.select_column(group_name, "group"),
        group_name=group_name,
        batches=fields.select_column(batch_name, "batch"),
        batch_name=batch_name,
        folds=fields.select_column(read_options.folds, "folds"),
        unlabelled_reason=_format_unlabelled_reason(path, fields),
    )
    if data.schema.bin_width and not read_options.group:
        compounds = _group_by_compound(entries, fields)
        if compounds is not None:
            raw_table = raw_table.replace_data(groups=compounds, group_name="compound")
    raw_table = _add_labels(raw_table, entries, fields, read_options, input_spec)
    if input_spec and not input_spec.needs_metadata:
        return raw_table
    has_class_directories = raw_table.data.y is not None and raw_table.data.label_name is None
    metadata = (
        *_build_directory_metadata(entries, first_level=int(has_class_directories)),
        *_build_field_metadata(fields, read_options, raw_table.data),
    )
    return raw_table.replace_data(metadata=metadata)


def _build_directory_metadata(entries: list[SpectrumEntry], first_level: int) -> list[MetadataColumn]:
    """Return a column for each level of subdirectories, from the zero-based `first_level` on.

    Equal names in different parent directories are equal cells, as in a table with a column for each level.
    """
    paths = _strip_common_directories([entry.subdirectories for entry in entries])
    return [
        parse_metadata_column(
            f"directory level {level + 1}", to_text_array([path[level] if level < len(path) else "" for path in paths])
        )
        for level in range(first_level, max(map(len, paths)))
    ]


def _build_field_metadata(fields: _HeaderFields, read_options: ReadOptions, data: Dataset) -> list[MetadataColumn]:
    """Return the header fields that have a stated role, or that describe the samples and differ between them."""
    covariates = select_columns(fields.names, read_options.get_column_patterns("covariate"), "covariate", data.source)
    stated_roles: dict[int, StatedRole] = dict.fromkeys(covariates, "covariate")
    for role in ("batch", "order"):
        if name := read_options.get_column_name(role):
            stated_roles[require_column(fields.names, name, role, data.source, "field")] = role
    role_names = (data.label_name, data.group_name, read_options.folds, read_options.smiles)
    used_names = {name.strip().lower() for name in role_names if name}
    metadata = []
    for index, name in enumerate(fields.names):
        stated_role = stated_roles.get(index)
        if not stated_role and (name in used_names or _NON_METADATA_FIELD_PATTERN.fullmatch(name)):
            continue
        cells = fields.get_cells(name)
        if stated_role or len(set(cells)) > 1:
            metadata.append(parse_metadata_column(name, to_text_array(cells), stated_role, MISSING_MARKERS))
    return metadata


def _get_structures(fields: _HeaderFields, read_options: ReadOptions) -> Labels:
    """Return the field named by the `smiles` option, or else each spectrum's SMILES or InChI."""
    structures = fields.select_column(read_options.get_column_name("smiles"), "smiles")
    if structures is not None:
        return structures
    smiles = fields.get_column("smiles")
    return np.where(smiles != "", smiles, fields.get_column("inchi"))


def _collect_warnings(entries: list[SpectrumEntry]) -> list[str]:
    warnings = [
        f"In {entry.location}, {warning}." for entry in entries if entry.spectrum for warning in entry.spectrum.warnings
    ]
    return warnings[:_MAX_WARNING_COUNT]


def _format_unlabelled_reason(path: Path, fields: _HeaderFields) -> str:
    field_hint = f" or `label` with one of {format_list(fields.names, _MAX_LISTED_FIELDS)}" if fields.names else ""
    return (
        f"{path} gives its spectra no classes. Put them in a subdirectory for each class, give a table with "
        f"`labels`, or use `substructure` with a SMARTS pattern{field_hint}."
    )


def _add_labels(
    raw_table: RawTable,
    entries: list[SpectrumEntry],
    fields: _HeaderFields,
    read_options: ReadOptions,
    input_spec: ModelInputSpec | None,
) -> RawTable:
    """Return `raw_table` with classes from the `label` option, the subdirectories or a field, in that precedence."""
    if read_options.label:
        y = fields.select_column(read_options.label, "label")
        return raw_table.replace_data(y=y, label_name=read_options.label)
    paths = _strip_common_directories([entry.subdirectories for entry in entries])
    if any(len(path) > 1 for path in paths):
        # A directory below a class directory holds the replicates of one specimen.
        specimens = ["/".join(path) if len(path) > 1 else entry.id for path, entry in zip(paths, entries, strict=True)]
        raw_table = raw_table.replace_data(other_ids=(to_text_array(specimens),))
    if read_options.labels or read_options.substructure:
        return raw_table
    if any(paths):
        notes = ["Each subdirectory is a class."] if input_spec is None else []
        return raw_table.replace_data(*notes, y=np.array([path[0] if path else "" for path in paths]))
    label_names = []
    if input_spec is not None and input_spec.label_name:
        label_names.append(input_spec.label_name)
    if raw_table.data.schema.bin_width:
        label_names += DEFAULT_LABEL_NAMES
    for name in label_names:
        if name.lower() in fields.names:
            return raw_table.replace_data(y=fields.get_column(name.lower()), label_name=name)
    return raw_table


def _strip_common_directories(paths: list[tuple[str, ...]]) -> list[tuple[str, ...]]:
    """Return `paths` without the enclosing directories that they all have, as unpacking an archive often adds."""
    while all(paths) and len({path[0] for path in paths}) == 1 and any(len(path) > 1 for path in paths):
        paths = [path[1:] for path in paths]
    return paths


def _group_by_compound(entries: list[SpectrumEntry], fields: _HeaderFields) -> Labels | None:
    """Return a group name per record, equal for records with the same skeleton, structure or name.

    Return None if no record has any of those fields.
    """
    inchi_keys = fields.get_column("inchikey").tolist()
    skeletons = [match[0] if (match := _SKELETON_KEY_PATTERN.match(key)) else "" for key in inchi_keys]
    raw_names = fields.get_column("name").tolist()
    names = ["" if _PLACEHOLDER_NAME_PATTERN.fullmatch(name) else name.casefold() for name in raw_names]
    columns = [skeletons, fields.get_column("smiles").tolist(), fields.get_column("inchi").tolist(), names]
    columns = [column for column in columns if any(column)]
    if not columns:
        return None
    # An empty identifier is replaced by one that is unique to its row.
    partitions = [
        encode_values(to_text_array([text or f"\n{row}" for row, text in enumerate(column)])) for column in columns
    ]
    codes = merge_partitions(partitions)
    # A group is named by an identifier of its first record, so that it has the same name in another file.
    first_rows = np.unique(codes, return_index=True)[1]
    group_names = [
        next((column[row] for column in columns if column[row]), entries[row].location) for row in first_rows
    ]
    return np.asarray(to_text_array(group_names)[codes])
