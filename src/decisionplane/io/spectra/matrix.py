"""Stacking of spectra into one matrix: curves are resampled to one axis, and peak lists are binned."""

from collections import Counter
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from decisionplane.data.alignment import align_dataset, align_with_notes
from decisionplane.data.axis import build_axis_resampler, format_axis_names
from decisionplane.data.dataset import MAX_ABS_VALUE, Dataset
from decisionplane.data.schema import Schema
from decisionplane.data.units import parse_axis_unit, parse_signal_unit
from decisionplane.exceptions import InputError
from decisionplane.io.limits import MAX_VALUES, check_limit
from decisionplane.io.options import ModelInputSpec
from decisionplane.io.spectra.directory import SpectrumEntry
from decisionplane.io.spectra.spectrum import Spectrum
from decisionplane.utils.arrays import Floats
from decisionplane.utils.formatting import format_count

# Hydrogen raises a mass above its nominal value by more than halogens lower it, so unit bins end at .65.
_NOMINAL_BIN_EDGE = 0.65
_BASE_PEAK_INTENSITY = 100
_MAX_PEAK_POSITION = 1e9
_MAX_CURVE_POSITION = 1e18
# The fraction of the reference axis that all spectra must cover.
_MIN_OVERLAP = 0.75
# An axis can be the reference if its spacing is above this fraction of the coarsest.
_MIN_RELATIVE_SPACING = 0.9
# A point counts as covered up to this fraction of the coarsest spacing beyond the end of a spectrum.
_EDGE_TOLERANCE = 0.25


class _AxisGroup(NamedTuple):
    """The rows whose spectra have the same positions `x` and the same units."""

    rows: list[int]
    x: Floats
    axis_unit: str
    signal_unit: str


def stack_spectra(
    entries: list[SpectrumEntry], source: str, bin_width: float | None, input_spec: ModelInputSpec | None
) -> Dataset:
    """Return a dataset with one row per entry, on the columns of `input_spec` if that is set.

    An unusable spectrum becomes a row of NaN with an entry in `row_errors`. An InputError is raised if no spectrum is
    usable or, for training data, if a file could not be read.
    """
    spectra, row_errors = _partition_entries(entries)
    read_errors = [entry.error_message for entry in entries if entry.error_message]
    if read_errors and (not spectra or input_spec is None):
        raise InputError(read_errors[0])
    if input_spec is not None:
        bin_width = input_spec.schema.bin_width
        for row, spectrum in list(spectra.items()):
            if spectrum.is_peak_list != bool(bin_width):
                row_errors[row] = f"{entries[row].location}: it is not of the kind that the model was trained on."
                del spectra[row]
    if not spectra:
        raise InputError(f"{source}, {row_errors[min(row_errors)]}")
    if input_spec is None:
        bin_width = _resolve_training_bin_width(spectra, entries, source, bin_width)

    if bin_width:
        data = _bin_peaks(spectra, len(entries), bin_width, source)
        if input_spec is not None:
            data = align_dataset(data, input_spec.feature_names, input_spec.schema)
        data.X[list(row_errors)] = np.nan
    elif input_spec is not None:
        data = _resample_to_model_axis(spectra, entries, source, input_spec)
    else:
        data = _resample_to_common_axis(spectra, entries, source)
    return replace(data, row_errors={**row_errors, **data.row_errors})


def _partition_entries(entries: list[SpectrumEntry]) -> tuple[dict[int, Spectrum], dict[int, str]]:
    """Return the usable spectra, and the error message of each other entry, both by row index."""
    spectra = {}
    row_errors = {}
    for row, entry in enumerate(entries):
        message = entry.error_message or _describe_invalid_values(entry)
        if message:
            row_errors[row] = message
        elif entry.spectrum is not None:
            spectra[row] = entry.spectrum
    return spectra, row_errors


def _describe_invalid_values(entry: SpectrumEntry) -> str:
    """Return why the spectrum of `entry` is unusable, or "" if it is usable."""
    spectrum = entry.spectrum
    assert spectrum is not None
    max_position = _MAX_PEAK_POSITION if spectrum.is_peak_list else _MAX_CURVE_POSITION
    if not (np.abs(spectrum.x) <= max_position).all() or (np.abs(spectrum.y) > MAX_ABS_VALUE).any():
        return f"{entry.location}: it holds an infinite or impossibly large value."
    point_count = len(spectrum.x)
    if not spectrum.is_peak_list and (point_count < 2 or len(np.unique(spectrum.x)) < point_count):
        return f"{entry.location}: it has only one point, or the same position twice."
    if entry.has_no_peak:
        return f"{entry.location}: it has no peak."
    return ""


def _resolve_training_bin_width(
    spectra: dict[int, Spectrum], entries: list[SpectrumEntry], source: str, bin_width: float | None
) -> float | None:
    """Return the user's `bin_width`, or else 1 for mass spectra and None for curves. The kinds must not be mixed."""
    kinds = {row: "a list of peaks" if spectrum.is_peak_list else "a curve" for row, spectrum in spectra.items()}
    _require_common_value(kinds, entries, source)
    if bin_width:
        return bin_width
    first_spectrum = next(iter(spectra.values()))
    if _is_mass_spectrum(first_spectrum):
        return 1.0
    if first_spectrum.is_peak_list and len(spectra) > 1:
        raise InputError(
            f"{source} holds lists of peaks. Say how wide their bins are to be, with `bin_width`.",
            parameter="bin_width",
        )
    return None


def _is_mass_spectrum(spectrum: Spectrum) -> bool:
    if not spectrum.is_peak_list:
        return False
    return parse_axis_unit(spectrum.x_label) == "m/z" or "mass" in spectrum.fields.get("data type", "").lower()


def _require_common_value(values_by_row: dict[int, str], entries: list[SpectrumEntry], source: str) -> str:
    """Return the one non-empty value, or "" if there is none. Raise an InputError that names two rows that differ."""
    counts = Counter(value for value in values_by_row.values() if value)
    ranked_values = [value for value, _ in counts.most_common()]
    if len(ranked_values) <= 1:
        return ranked_values[0] if ranked_values else ""

    def find_location(value: str) -> str:
        return next(entries[row].location for row, row_value in values_by_row.items() if row_value == value)

    majority, minority = ranked_values[:2]
    raise InputError(
        f"In {source}, {find_location(minority)} gives {minority}, but {find_location(majority)} gives {majority}. "
        "Export them alike."
    )


def _bin_peaks(spectra: dict[int, Spectrum], row_count: int, bin_width: float, source: str) -> Dataset:
    """Return the summed intensities in each occupied bin, with the largest bin of each row scaled to 100."""
    rows = np.repeat(list(spectra), [len(spectrum.x) for spectrum in spectra.values()])
    x = np.concatenate([spectrum.x for spectrum in spectra.values()])
    y = np.concatenate([spectrum.y for spectrum in spectra.values()])
    rounding_offset = 1 - _NOMINAL_BIN_EDGE if bin_width == 1 else 0.5
    bins, columns = np.unique(np.floor(x / bin_width + rounding_offset), return_inverse=True)
    cell_count = row_count * len(bins)
    check_limit(source, cell_count, MAX_VALUES, "values at this `bin_width`")
    X: Floats = np.bincount(rows * len(bins) + columns, np.fmax(y, 0), cell_count).reshape(row_count, -1)
    X /= np.maximum(X.max(axis=1, keepdims=True), 1e-300)
    X *= _BASE_PEAK_INTENSITY
    axis_unit = parse_axis_unit(next(iter(spectra.values())).x_label)
    width_text = f"{bin_width:g} {axis_unit}".strip()
    return Dataset(
        X,
        feature_names=format_axis_names(bins * bin_width),
        schema=Schema(axis_unit, bin_width=bin_width),
        source=source,
        notes=(f"Peaks were summed in bins of {width_text}, and each spectrum's largest bin scaled to 100.",),
    )


def _group_by_axis(spectra: dict[int, Spectrum]) -> list[_AxisGroup]:
    """Return the groups of spectra with identical positions and units, so that each is resampled in one call."""
    groups: dict[tuple[bytes, str, str], _AxisGroup] = {}
    for row, spectrum in spectra.items():
        axis_unit = parse_axis_unit(spectrum.x_label)
        signal_unit = parse_signal_unit(spectrum.y_label, np.fmax.reduce(spectrum.y))
        key = spectrum.x.tobytes(), axis_unit, signal_unit
        group = groups.setdefault(key, _AxisGroup([], spectrum.x, axis_unit, signal_unit))
        group.rows.append(row)
    return list(groups.values())


def _allocate_matrix(row_count: int, column_count: int, source: str) -> Floats:
    """Return a matrix of NaN, after checking its size against the limit."""
    check_limit(source, row_count * column_count, MAX_VALUES, "values")
    return np.full((row_count, column_count), np.nan)


def _resample_to_common_axis(spectra: dict[int, Spectrum], entries: list[SpectrumEntry], source: str) -> Dataset:
    """Return training curves on one axis. A spectrum with other units or another range raises an InputError."""
    groups = _group_by_axis(spectra)
    axis_units = {row: group.axis_unit for group in groups for row in group.rows}
    signal_units = {row: group.signal_unit for group in groups for row in group.rows}
    axis_unit = _require_common_value(axis_units, entries, source)
    signal_unit = _require_common_value(signal_units, entries, source)
    axis, notes = _choose_common_axis(groups, entries, source)
    X = _allocate_matrix(len(entries), len(axis), source)
    interpolated_count = 0
    for group in groups:
        values = np.array([spectra[row].y for row in group.rows])
        if np.array_equal(group.x, axis):
            X[group.rows] = values
            continue
        location = f"In {source}, {entries[group.rows[0]].location}"
        resampler = build_axis_resampler(axis, group.x, location, True)
        X[group.rows] = resampler.transform(values)
        if resampler.weights is not None:
            interpolated_count += len(group.rows)
    if interpolated_count:
        notes.append(f"{format_count(interpolated_count, 'row')} had a slightly different axis, and were interpolated.")
    column_units = (signal_unit,) * len(axis) if signal_unit else ()
    schema = Schema(axis_unit, column_units)
    return Dataset(X, feature_names=format_axis_names(axis), schema=schema, source=source, notes=tuple(notes))


def _resample_to_model_axis(
    spectra: dict[int, Spectrum], entries: list[SpectrumEntry], source: str, input_spec: ModelInputSpec
) -> Dataset:
    """Return curves on the axis of a model. A spectrum that cannot be aligned gets a row error."""
    X = _allocate_matrix(len(entries), len(input_spec.feature_names), source)
    notes_by_kind: dict[str, str] = {}
    row_errors: dict[int, str] = {}
    for group in _group_by_axis(spectra):
        location = entries[group.rows[0]].location
        group_data = Dataset(
            np.array([spectra[row].y for row in group.rows]),
            feature_names=format_axis_names(group.x),
            schema=Schema(group.axis_unit, (group.signal_unit,) * len(group.x)),
            source=location,
        )
        try:
            aligned_data, group_notes = align_with_notes(group_data, input_spec.feature_names, input_spec.schema)
        except InputError as error:
            row_errors |= {row: str(error).replace(location, entries[row].location, 1) for row in group.rows}
            continue
        X[group.rows] = aligned_data.X
        for kind, note in group_notes.items():
            notes_by_kind.setdefault(kind, note)
    if len(row_errors) == len(spectra):
        raise InputError(row_errors[min(row_errors)])
    return Dataset(
        X,
        feature_names=input_spec.feature_names,
        schema=input_spec.schema,
        source=source,
        notes=tuple(notes_by_kind.values()),
        row_errors=row_errors,
    )


def _choose_common_axis(
    groups: list[_AxisGroup], entries: list[SpectrumEntry], source: str
) -> tuple[Floats, list[str]]:
    """Return the most frequent of the coarsest axes, cut to the range that every spectrum covers, and any note."""
    if len(groups) == 1:
        return groups[0].x, []
    spacings = [float(np.median(np.abs(np.diff(group.x)))) for group in groups]
    max_spacing = max(spacings)
    coarse_groups = [
        group for group, spacing in zip(groups, spacings, strict=True) if spacing > _MIN_RELATIVE_SPACING * max_spacing
    ]
    reference = max(coarse_groups, key=lambda group: len(group.rows))
    axis = reference.x
    tolerance = _EDGE_TOLERANCE * max_spacing
    is_covered = np.ones(len(axis), bool)
    for group in groups:
        is_covered &= (axis >= group.x.min() - tolerance) & (axis <= group.x.max() + tolerance)
        is_too_short = is_covered.sum() < max(2, _MIN_OVERLAP * len(axis))
        is_too_long = np.ptp(axis) < _MIN_OVERLAP * np.ptp(group.x)
        if is_too_short or is_too_long:
            raise InputError(
                f"In {source}, {entries[group.rows[0]].location} runs from {group.x.min():g} to {group.x.max():g}, "
                f"but {entries[reference.rows[0]].location} from {axis.min():g} to {axis.max():g}. "
                "Measure one range, or take it out."
            )
    common_axis = axis[is_covered]
    if is_covered.all():
        return common_axis, []
    note = f"The spectra cover different ranges, so only {common_axis.min():g} to {common_axis.max():g} is used."
    return common_axis, [note]
