"""Alignment of new samples with the columns, axis and units of the training data."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from decisionplane.data.axis import AxisResampler, build_axis_resampler, find_axes, parse_axis
from decisionplane.data.columns import find_columns, match_columns
from decisionplane.data.dataset import Dataset
from decisionplane.data.molecules import Molecules, make_bit_names
from decisionplane.data.schema import Schema
from decisionplane.data.units import is_unit_mismatch
from decisionplane.exceptions import InputError
from decisionplane.utils.arrays import Floats


def select_columns_to_read(expected_names: Sequence[str], available_names: Sequence[str], source: str) -> list[int]:
    """Return the ascending indices of the `available_names` that `align_dataset` needs.

    If `expected_names` are an axis and some are absent, those are all columns of the longest available axis.
    """
    has_absent_names = None in find_columns(expected_names, available_names)
    if has_absent_names and parse_axis(expected_names) is not None:
        axes = find_axes(available_names)
        if axes:
            longest_axis = max(axes, key=len)
            return list(longest_axis)
    return sorted(match_columns(expected_names, available_names, source))


def align_dataset(data: Dataset, expected_names: tuple[str, ...], schema: Schema) -> Dataset:
    """Return `data` with exactly the columns `expected_names`, and with a note added for each change to its axis."""
    data, notes = align_with_notes(data, expected_names, schema)
    return data.add_notes(*notes.values()) if notes else data


def align_with_notes(data: Dataset, expected_names: tuple[str, ...], schema: Schema) -> tuple[Dataset, dict[str, str]]:
    """Return `data` with exactly the columns `expected_names`, and a note for each kind of change to its axis.

    Raise `InputError` if a column is absent, or if `data` is incompatible with `schema`, that of the training data.
    """
    _check_schema(data, schema)
    data = align_fingerprints(data, standardise=schema.is_standardised)
    notes: dict[str, str] = {}
    if data.column_names == expected_names:
        source_columns = np.arange(len(expected_names))
        X = data.X
    elif schema.bin_width and data.schema.bin_width:
        return _align_bins(data, expected_names, schema), notes
    else:
        resampler, notes = _build_resampler(data, expected_names, schema)
        source_columns = resampler.nearest_indices
        X = resampler.transform(data.X)
    aligned_schema = data.schema.take_columns(source_columns.tolist())
    _check_value_units(expected_names, schema.units, aligned_schema.units, data.source)
    censored = None if data.censored is None else data.censored[:, source_columns]
    return replace(data, X=X, censored=censored, feature_names=expected_names, schema=aligned_schema), notes


def align_fingerprints(data: Dataset, *, standardise: bool) -> Dataset:
    """Return `data` with the fingerprints of its parent structures if `standardise`, and else of those as written."""
    fingerprint = data.schema.fingerprint
    if data.structures is None or fingerprint is None or data.schema.is_standardised == standardise:
        return data
    bits = Molecules(data.structures.tolist()).compute_fingerprints(fingerprint, standardise=standardise)
    columns = match_columns(data.column_names, make_bit_names(fingerprint), data.source)
    return replace(data, X=bits[:, columns], schema=replace(data.schema, is_standardised=standardise))


def align_substructure_labels(data: Dataset, *, standardise: bool) -> Dataset:
    """Return `data` with the substructure classes of its parents if `standardise`, and else of those as written."""
    smarts = data.options.get("substructure")
    if data.structures is None or not smarts or data.schema.is_standardised == standardise:
        return data
    molecules = Molecules(data.structures.tolist())
    return replace(data, y=molecules.compute_substructure_labels(smarts, standardise=standardise))


def _align_bins(data: Dataset, expected_names: tuple[str, ...], schema: Schema) -> Dataset:
    """Return the mass spectra in `data` with the bins `expected_names`. An absent bin is 0."""
    columns = np.array([-1 if index is None else index for index in find_columns(expected_names, data.column_names)])
    X = np.where(columns < 0, 0.0, data.X[:, columns])
    return replace(data, X=X, feature_names=expected_names, schema=schema)


def _build_resampler(
    data: Dataset, expected_names: tuple[str, ...], schema: Schema
) -> tuple[AxisResampler, dict[str, str]]:
    """Return the map from the columns of `data` to `expected_names`, and its notes.

    Columns are matched by axis position if both sides have an axis, and otherwise by name.
    """
    target_axis = parse_axis(expected_names)
    source_axis = data.axis
    if target_axis is None or source_axis is None:
        columns = match_columns(expected_names, data.column_names, data.source)
        return AxisResampler(np.array(columns)), {}
    resampler = build_axis_resampler(target_axis, source_axis, data.source, schema.is_continuous)
    return resampler, _describe_resampling(target_axis, source_axis, resampler)


def _describe_resampling(target_axis: Floats, source_axis: Floats, resampler: AxisResampler) -> dict[str, str]:
    """Return a note under "reversed" if the axes have opposite directions, and under "shifted" if interpolated."""
    notes = {}
    if (target_axis[-1] - target_axis[0]) * (source_axis[-1] - source_axis[0]) < 0:
        notes["reversed"] = "The axis runs the other way than the model's, and was reversed."
    if resampler.weights is not None:
        shift = np.abs(source_axis[resampler.nearest_indices] - target_axis).max()
        notes["shifted"] = f"The axis is shifted by up to {shift:.3g}, so the spectra were interpolated to the model's."
    return notes


def _check_schema(data: Dataset, expected_schema: Schema) -> None:
    """Raise `InputError` if `data` has a different axis unit, bin width or fingerprint from `expected_schema`."""
    actual_schema = data.schema
    if is_unit_mismatch(expected_schema.axis_units, actual_schema.axis_units):
        raise InputError(
            f"The axis of {data.source} is in {actual_schema.axis_units}, and the model's in "
            f"{expected_schema.axis_units}. Convert it."
        )
    for setting, expected, actual in (
        ("bin width", expected_schema.bin_width, actual_schema.bin_width),
        ("fingerprint", expected_schema.fingerprint, actual_schema.fingerprint),
    ):
        if actual and actual != expected:
            raise InputError(
                f"{data.source} was read with the {setting} {actual}, and the model has {expected or 'none'}. "
                "Give it the kind of data that it was trained on, read with dp.read(path, model=model)."
            )


def _check_value_units(
    names: Sequence[str], expected_units: Sequence[str], actual_units: Sequence[str], source: str
) -> None:
    """Raise `InputError` for the first column whose unit differs from the expected one, if both are known."""
    for name, expected, actual in zip(names, expected_units, actual_units, strict=False):
        if is_unit_mismatch(expected, actual):
            location = "" if len(set(expected_units)) == 1 else f" for '{name}'"
            raise InputError(f"{source} gives {actual}{location}, and the model needs {expected}. Convert the values.")
