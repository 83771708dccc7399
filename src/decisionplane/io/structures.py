"""Features, classes and groups derived from chemical structures."""

from dataclasses import replace

import numpy as np

from decisionplane.data.molecules import DEFAULT_FINGERPRINT, Molecules, make_bit_names, normalise_fingerprint_name
from decisionplane.exceptions import InputError
from decisionplane.io.limits import MAX_VALUES, check_limit
from decisionplane.io.options import ModelInputSpec, ReadOptions
from decisionplane.io.raw_table import RawTable
from decisionplane.utils.arrays import Labels, Mask
from decisionplane.utils.formatting import format_count, format_list
from decisionplane.utils.text_arrays import to_text_array

_MAX_SHOWN_SMILES_LENGTH = 60
_MAX_LISTED_MIXTURES = 12


def apply_structure_options(
    raw_table: RawTable, read_options: ReadOptions, input_spec: ModelInputSpec | None
) -> RawTable:
    """Return `raw_table` with the fingerprints, substructure classes and groups that its structures determine.

    Fingerprints become the features if there are no others. `input_spec` is None when reading for training.
    """
    data = raw_table.data
    structures = raw_table.structures
    has_scaffold_column = (data.group_name or "").lower() == "scaffold"
    needs_scaffolds = (read_options.group or "").lower() == "scaffold" and not has_scaffold_column
    needs_fingerprints = structures is not None and data.X.shape[1] == 0
    if structures is None or not structures.any():
        needs_classes = read_options.substructure and not input_spec
        if needs_fingerprints or needs_scaffolds or needs_classes or read_options.fingerprint:
            raise InputError(
                f"{data.source} has no structures. Give each sample a SMILES; name a column with `smiles`."
            )
        return raw_table
    if not (needs_fingerprints or needs_scaffolds or read_options.substructure):
        return raw_table

    molecules = Molecules(structures.tolist())
    is_invalid = ~molecules.is_valid & raw_table.sample_mask
    raw_table = _report_invalid_structures(raw_table, structures, is_invalid, is_training=not input_spec)
    # A model that was trained on structures as written needs them so.
    standardise = input_spec is None or input_spec.schema.is_standardised
    if standardise or needs_fingerprints:
        raw_table = _report_standardisation(raw_table, molecules, standardise=standardise)
    if needs_fingerprints:
        model_fingerprint = input_spec.schema.fingerprint if input_spec else None
        fingerprint = normalise_fingerprint_name(model_fingerprint or read_options.fingerprint or DEFAULT_FINGERPRINT)
        raw_table = _add_fingerprints(raw_table, structures, molecules, is_invalid, fingerprint, standardise)
    if read_options.substructure:
        raw_table = _add_substructure_classes(raw_table, molecules, read_options.substructure, standardise)
    if needs_scaffolds:
        note = "Compounds with one ring scaffold form a group; one without a ring stands alone."
        scaffolds = _make_group_names(molecules.compute_scaffolds())
        return raw_table.replace_data(note, groups=scaffolds, group_name="scaffold")
    if data.groups is None and not read_options.group and (not input_spec or input_spec.group_name == "compound"):
        compounds = _make_group_names(molecules.compute_parent_smiles())
        return raw_table.replace_data(groups=compounds, group_name="compound")
    return raw_table


def _report_invalid_structures(
    raw_table: RawTable, structures: Labels, is_invalid: Mask, *, is_training: bool
) -> RawTable:
    """Return `raw_table` with a note on its invalid structures; raise InputError if most training rows have one."""
    data = raw_table.data
    descriptions = []
    for row in np.flatnonzero(is_invalid).tolist():
        smiles = structures[row][:_MAX_SHOWN_SMILES_LENGTH] or "empty"
        descriptions.append(f"{data.row_names[row]} ({raw_table.format_location(row)}): {smiles}")
    if not descriptions:
        return raw_table
    if is_training and 2 * len(descriptions) > raw_table.sample_mask.sum():
        raise InputError(f"Most structures in {data.source} are not valid SMILES: {format_list(descriptions, 4)}.")
    note = f"No valid SMILES for {format_count(len(descriptions), 'row')}: {format_list(descriptions, 50)}."
    return raw_table.replace_data(note)


def _report_standardisation(raw_table: RawTable, molecules: Molecules, *, standardise: bool) -> RawTable:
    """Return `raw_table` with notes on the structures that differ from their parent, and on any mixtures."""
    changed_count = molecules.count_changed()
    if not changed_count:
        return raw_table
    structures = format_count(changed_count, "structure")
    if not standardise:
        return raw_table.replace_data(
            f"The model takes structures as written, so a counter-ion, a charge or an isotope can change its call for "
            f"{structures}. Run its study again for a model that standardises them."
        )
    notes = [
        f"Standardisation to the neutral parent, without counter-ions, solvents or isotopes, changed {structures}."
    ]
    if molecules.is_mixture.any():
        names = format_list(raw_table.data.row_names[molecules.is_mixture].tolist(), _MAX_LISTED_MIXTURES)
        notes.append(f"Only the largest compound of each mixture was used: {names}.")
    return raw_table.replace_data(*notes)


def _add_fingerprints(
    raw_table: RawTable, structures: Labels, molecules: Molecules, is_invalid: Mask, fingerprint: str, standardise: bool
) -> RawTable:
    """Return `raw_table` with the bits of `fingerprint` as its features and the `is_invalid` rows excluded."""
    data = raw_table.data
    bit_names = make_bit_names(fingerprint)
    check_limit(data.source, len(structures) * len(bit_names), MAX_VALUES, "fingerprint bits")
    structure_errors = {
        row: f"{raw_table.format_location(row)}: '{structures[row]}' is not a valid SMILES."
        for row in np.flatnonzero(is_invalid).tolist()
    }
    exclusion_masks = {**raw_table.exclusion_masks, "without a valid structure": is_invalid}
    return replace(raw_table, exclusion_masks=exclusion_masks).replace_data(
        f"The SMILES in '{data.schema.structure_column}' became {fingerprint} fingerprints.",
        X=molecules.compute_fingerprints(fingerprint, standardise=standardise),
        feature_names=bit_names,
        structures=structures,
        schema=replace(data.schema, fingerprint=fingerprint, is_standardised=standardise),
        row_errors={**structure_errors, **data.row_errors},
    )


def _add_substructure_classes(raw_table: RawTable, molecules: Molecules, smarts: str, standardise: bool) -> RawTable:
    """Return `raw_table` with the classes "with SMARTS" and "without SMARTS". An invalid structure gets no class."""
    y = molecules.compute_substructure_labels(smarts, standardise=standardise)
    notes = [f"The class says whether a structure contains {smarts}."]
    if changed_count := np.count_nonzero(y != molecules.compute_substructure_labels(smarts, standardise=False)):
        notes.append(
            f"Standardisation changed the class of {format_count(int(changed_count), 'structure')}. The pattern is "
            "matched against the neutral parent, so write it without counter-ions, or charges that a proton removes."
        )
    return raw_table.replace_data(
        *notes,
        y=y,
        label_name=None,
        structures=raw_table.structures,
        schema=replace(raw_table.data.schema, is_standardised=standardise),
    )


def _make_group_names(names: list[str]) -> Labels:
    """Return `names` as an array, with a unique placeholder for each empty name."""
    return to_text_array([name or f"(no structure {number})" for number, name in enumerate(names, 1)])
