"""The common output of the readers: every row of a source, before any is excluded."""

import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from functools import reduce
from typing import Any

import numpy as np

from decisionplane.data.dataset import Dataset
from decisionplane.utils.arrays import Ints, Labels, Mask

# The names of quality controls and blanks, such as "QC_01", "pooled QC" or "solvent blank".
CONTROL_SAMPLE_PATTERN = re.compile(
    r"((pool(ed)?|solvent|process|procedural|method|extraction|reagent|field)[ _.-]?)?"
    r"(qcs?|quality[ _.-]?controls?|blanks?|blk|pool(ed)?)([ _.-]?(pool|sample)s?)?[ _.-]?\d*",
    re.IGNORECASE,
)


@dataclass(frozen=True, eq=False)
class RawTable:
    """Every row of a source, with the information needed to select the training rows.

    Attributes
    ----------
    data : Dataset
        All rows. `data.y` is the empty string where a row has no class.
    format_location : callable
        Maps a row index to its location in the source, such as "row 5".
    misaligned_rows : frozenset of int
        The rows with the wrong number of cells, whose label can therefore come from another column.
    exclusion_masks : mapping of str to ndarray of shape (n_rows,)
        Masks of the rows to exclude from training, by a phrase that describes them, such as "without a peak".
    sample_types : ndarray of shape (n_rows,) or None
        A column that distinguishes samples from controls.
    structures : ndarray of shape (n_rows,) or None
        The SMILES or InChI of each row.
    suggest_label_columns : callable
        Returns the names of the other columns that could hold class labels.
    line_numbers : ndarray of shape (n_rows,) or None
        The line number of each row, if the source is a table.
    has_decimal_comma : bool or None
        Whether the numbers have decimal commas; None if the decimal mark is undetermined.
    """

    data: Dataset
    format_location: Callable[[int], str]
    misaligned_rows: frozenset[int] = frozenset()
    exclusion_masks: Mapping[str, Mask] = field(default_factory=dict)
    sample_types: Labels | None = None
    structures: Labels | None = None
    suggest_label_columns: Callable[[], list[str]] = list
    line_numbers: Ints | None = None
    has_decimal_comma: bool | None = None

    @property
    def sample_mask(self) -> Mask:
        """A mask of the rows that are in none of the `exclusion_masks`."""
        return ~reduce(np.logical_or, self.exclusion_masks.values(), np.zeros(len(self.data.X), bool))

    def replace_data(self, *notes: str, **dataset_fields: Any) -> RawTable:
        """Return a copy whose `data` has `dataset_fields` replaced and `notes` appended."""
        return replace(self, data=replace(self.data, **dataset_fields).add_notes(*notes))
