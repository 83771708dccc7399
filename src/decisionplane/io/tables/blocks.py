"""Detection of the block of measurements in a table, and of the numeric columns that stand apart from it."""

import re
from collections import defaultdict
from collections.abc import Sequence
from itertools import chain, compress

import numpy as np

from decisionplane.data.dataset import MAX_ABS_VALUE
from decisionplane.io.tables.chemical_names import find_symbol_names, is_compound_name
from decisionplane.io.tables.layout import TableLayout
from decisionplane.io.tables.profiles import (
    MIN_DIFFERENT_SCORE,
    ValueProfiles,
    are_continuous,
    compute_profiles,
    score_differences,
)
from decisionplane.utils.arrays import Floats, Mask, impute_means, normalise_columns

MIN_BLOCK_SIZE = 10
# In a smaller block of unrelated names, a column of other values is probably a further analyte, such as the pH.
_MIN_VALUE_BLOCK_SIZE = 20
_MIN_FAMILY_SIZE = 4
# A family with this many names holds measurements, whatever its values.
_LARGE_FAMILY_SIZE = 25
# More families than this suggest descriptors, whose names follow no common pattern.
_MAX_FAMILY_COUNT = 12
_MAX_INTERIOR_NAME_FRACTION = 0.05
_MAX_OUTSIDE_COLUMNS_PER_BLOCK_COLUMN = 2
_MIN_METADATA_DISCRETE_FRACTION = 0.3
# This many columns beside a block, with values like its own, are measurements under other names.
_MIN_EXTENSION_SIZE = 3
_MAX_MIDDLE_DISCRETE_FRACTION = 0.7
_MAX_CONTINUOUS_EDGE_SIZE = 3
_MAX_EDGE_SIZE = 40
_MAX_REFERENCE_COLUMNS = 40
_MAX_PROFILE_ROWS = 120
# Among any ten descriptors, one has at least this correlation with the length of the SMILES.
_MIN_SIZE_CORRELATION = 0.45
_MIN_CORRELATION_ROWS = 30
# The groups are the text before the first number of a name, and the text from there to the second.
_FAMILY_NAME_PATTERN = re.compile(r"-?(\D*)\d+(?:[.,]\d+)?(?:e[-+]\d+)?(\D*)")


def find_name_families(names: Sequence[str]) -> list[list[int]]:
    """Return the indices of each set of `names` that differ only in their numbers, as M100T30 and M212T45 do."""
    indices_by_pattern = defaultdict(list)
    for index, name in enumerate(names):
        if match := _FAMILY_NAME_PATTERN.match(name):
            indices_by_pattern[match.groups()].append(index)
    return [indices for indices in indices_by_pattern.values() if len(indices) >= _MIN_FAMILY_SIZE]


def find_columns_outside_block(layout: TableLayout, columns: list[int]) -> set[int]:
    """Return those of the sorted numeric `columns` that stand apart from the block of measurements, if there is one.

    A block has either names with a common pattern, or adjacent columns with values of one kind. A column that is
    named like an analyte or a descriptor is a measurement wherever it stands.
    """
    if len(columns) <= MIN_BLOCK_SIZE:
        return set()
    families = _find_column_families(layout, columns)
    if len(families) == 1 and families[0] == columns:
        return set()
    profiler = _PreviewProfiler(layout)
    outside_columns = _search_by_names(profiler, columns, families)
    if outside_columns is None:
        outside_columns = _search_by_values(profiler, columns)
    outside_columns = {column for column in outside_columns if any(layout.get_preview_cells(column))}
    if not outside_columns:
        return set()
    is_symbol = find_symbol_names([layout.header[column] for column in columns])
    outside_columns.difference_update(compress(columns, is_symbol))
    return {column for column in outside_columns if not _is_compound(layout, profiler, column)}


def select_unused_metadata(
    layout: TableLayout, unused_columns: list[int], features: list[int], user_ignored: set[int]
) -> list[int]:
    """Return those numeric `unused_columns` that describe the samples, as opposed to measurements that are not used.

    A column of a large family of names is a measurement, and so are all columns if they are many. One that is
    `user_ignored` is a measurement unless it is discrete and no other numeric column is.
    """
    if not unused_columns:
        return []
    families = _find_column_families(layout, sorted([*unused_columns, *features]))
    feature_set = set(features)
    block_families = [family for family in families if len(family) >= _LARGE_FAMILY_SIZE or feature_set & set(family)]
    columns = sorted(set(unused_columns).difference(*block_families))
    if not columns or len(columns) > _MAX_EDGE_SIZE:
        return []
    if user_ignored.isdisjoint(columns):
        return columns
    profiler = _PreviewProfiler(layout)
    has_discrete_features = bool(features) and profiler.sample_profiles(features).is_discrete.any()
    is_metadata = profiler.get_profiles(columns).is_discrete & (not has_discrete_features)
    return [
        column for column, is_kept in zip(columns, is_metadata, strict=True) if is_kept or column not in user_ignored
    ]


def are_unrelated_to_structures(layout: TableLayout, columns: list[int], smiles_column: int) -> bool:
    """Return whether the numeric `columns` beside a column of SMILES are metadata, as opposed to descriptors.

    They are if they are few, include codes, and are all independent of the size of the molecules.
    """
    if len(columns) >= _LARGE_FAMILY_SIZE or len(layout.preview) < _MIN_CORRELATION_ROWS:
        return False
    profiler = _PreviewProfiler(layout)
    if are_continuous(profiler.get_profiles(columns)):
        return False
    sizes = np.array(list(map(len, profiler.get_cells(smiles_column))), float)
    values = impute_means(profiler.get_values(columns), axis=0)
    correlations = normalise_columns(values).T @ normalise_columns(sizes[:, None])
    return bool(np.ptp(sizes) > 0 and np.abs(correlations).max() < _MIN_SIZE_CORRELATION)


class _PreviewProfiler:
    """The profiles of a table's columns, computed from its first rows."""

    def __init__(self, layout: TableLayout) -> None:
        self._rows = [cells for _, cells in layout.preview[:_MAX_PROFILE_ROWS]]
        self._missing_markers = layout.missing_markers
        self._values_by_column: dict[int, list[float]] = {}

    def get_cells(self, column: int) -> list[str]:
        """Return the cells of `column`."""
        return [row[column] if column < len(row) else "" for row in self._rows]

    def get_values(self, columns: Sequence[int]) -> Floats:
        """Return the matrix of `columns`, with NaN for each cell that is not a valid number."""
        for column in columns:
            if column not in self._values_by_column:
                self._values_by_column[column] = list(map(self._parse_cell, self.get_cells(column)))
        X = np.array([self._values_by_column[column] for column in columns]).T
        return np.where(np.abs(X) <= MAX_ABS_VALUE, X, np.nan)

    def get_profiles(self, columns: Sequence[int]) -> ValueProfiles:
        """Return the profiles of `columns`."""
        return compute_profiles(self.get_values(columns))

    def sample_profiles(self, columns: Sequence[int]) -> ValueProfiles:
        """Return the profiles of a limited number of evenly spaced `columns`, as a reference."""
        stride = -(-len(columns) // _MAX_REFERENCE_COLUMNS)
        return self.get_profiles(columns[::stride]).drop_constant_columns()

    def _parse_cell(self, cell: str) -> float:
        """Return the number in `cell`, with either decimal mark, or NaN."""
        try:
            return np.nan if cell in self._missing_markers else float(cell.replace(",", "."))
        except ValueError:
            return np.nan


def _is_compound(layout: TableLayout, profiler: _PreviewProfiler, column: int) -> bool:
    """Return whether `column` is named like a compound, and holds neither categories nor serial numbers."""
    if not is_compound_name(layout.header[column]):
        return False
    profiles = profiler.get_profiles([column])
    return not (profiles.is_categorical | profiles.is_serial).any()


def _find_column_families(layout: TableLayout, columns: list[int]) -> list[list[int]]:
    """Return the families of names among `columns`, as column indices."""
    families = find_name_families([layout.header[column] for column in columns])
    return [[columns[index] for index in family] for family in families]


def _search_by_names(profiler: _PreviewProfiler, columns: list[int], families: list[list[int]]) -> set[int] | None:
    """Return the `columns` that stand apart from the block that `families` form, or None if they form no block."""
    if len(families) > _MAX_FAMILY_COUNT:
        return None
    block = sorted(chain.from_iterable(_drop_metadata_families(profiler, families)))
    other_columns = sorted(set(columns).difference(block))
    if len(block) < MIN_BLOCK_SIZE or len(other_columns) > _MAX_OUTSIDE_COLUMNS_PER_BLOCK_COLUMN * len(block):
        return None
    interior_columns = [column for column in other_columns if block[0] < column < block[-1]]
    if len(interior_columns) > _MAX_INTERIOR_NAME_FRACTION * len(block):
        return None
    reference = profiler.sample_profiles(block)
    # Fingerprint bits and indicator variables usually come with further descriptors.
    if reference.is_binary.all():
        return set()
    outside_columns = _find_outside_columns(profiler, other_columns, block, reference)
    if interior_columns and not reference.is_discrete.any():
        profiles = profiler.get_profiles(interior_columns)
        is_outside = profiles.is_discrete & (score_differences(profiles, reference) >= MIN_DIFFERENT_SCORE)
        outside_columns.update(np.array(interior_columns)[is_outside].tolist())
    return outside_columns


def _drop_metadata_families(profiler: _PreviewProfiler, families: list[list[int]]) -> list[list[int]]:
    """Return `families` without the small ones of codes, such as flag1 to flag9, if the others are continuous."""
    if len(families) < 2:
        return families
    measurement_families = [
        family
        for family in families
        if len(family) >= _LARGE_FAMILY_SIZE
        or profiler.get_profiles(family).is_discrete.mean() < _MIN_METADATA_DISCRETE_FRACTION
    ]
    block = sorted(chain.from_iterable(measurement_families))
    if len(block) < MIN_BLOCK_SIZE or not are_continuous(profiler.sample_profiles(block)):
        return families
    return measurement_families


def _search_by_values(profiler: _PreviewProfiler, columns: list[int]) -> set[int]:
    """Return the `columns` that stand apart from their longest adjacent run, if that holds continuous measurements."""
    runs = np.split(np.array(columns), np.flatnonzero(np.diff(columns) > 1) + 1)
    run: list[int] = max(runs, key=len).tolist()
    if len(run) < MIN_BLOCK_SIZE:
        return set()
    # The middle of the run is a narrow reference, so it serves only to find the core that is the second one.
    middle = profiler.sample_profiles(run[len(run) // 3 : -(len(run) // 3)])
    if middle.is_discrete.mean() > _MAX_MIDDLE_DISCRETE_FRACTION:
        return set()
    inner_columns = _trim_edges(profiler, run, middle.take_columns(~middle.is_discrete), max_extension=0)
    if len(inner_columns) < MIN_BLOCK_SIZE:
        return set()
    max_extension = _MAX_CONTINUOUS_EDGE_SIZE if len(inner_columns) >= _MIN_VALUE_BLOCK_SIZE else 0
    core = inner_columns[max_extension : len(inner_columns) - max_extension]
    reference = profiler.sample_profiles(core)
    if not are_continuous(reference):
        return set()
    block = _trim_edges(profiler, run, reference, max_extension)
    if len(block) < MIN_BLOCK_SIZE:
        return set()
    outside_columns = set(run).difference(block)
    separated_columns = sorted(set(columns).difference(run))
    if len(separated_columns) <= min(len(block), _MAX_EDGE_SIZE):
        outside_columns |= _find_outside_columns(profiler, separated_columns, block, reference)
    return outside_columns


def _trim_edges(profiler: _PreviewProfiler, run: list[int], reference: ValueProfiles, max_extension: int) -> list[int]:
    """Return `run` without the columns at either end whose values are unlike those of `reference`.

    At most `max_extension` columns are removed beyond the last discrete one, because many continuous columns of
    another kind are measurements of another quantity.
    """

    def count_outside_columns(edge_columns: list[int]) -> int:
        profiles = profiler.get_profiles(edge_columns[:_MAX_EDGE_SIZE])
        scores = score_differences(profiles, reference)
        # An empty or constant column can be an analyte that was not detected.
        scores[profiles.distinct_fraction == 0] = 0
        is_code = profiles.is_categorical | profiles.is_serial
        if len(run) >= _MIN_VALUE_BLOCK_SIZE:
            is_code |= profiles.is_discrete
        is_clear = scores >= MIN_DIFFERENT_SCORE
        edge_size = _find_edge_size(scores > 0)
        code_indices = np.flatnonzero((is_code & is_clear)[:edge_size])
        max_size = code_indices.max(initial=-1) + 1 + max_extension
        edge_size = _find_edge_size(scores[:max_size] > 0)
        # A slight difference counts only beside a clear one.
        return edge_size if is_clear[:edge_size].any() else 0

    edge_limit = max(len(run) - MIN_BLOCK_SIZE, 1)
    start = count_outside_columns(run[:edge_limit])
    end = len(run) - count_outside_columns(run[::-1][:edge_limit])
    return run[start:end]


def _find_outside_columns(
    profiler: _PreviewProfiler, columns: list[int], block: list[int], reference: ValueProfiles
) -> set[int]:
    """Return the `columns` before or after `block`, except the nearest if several have values like `reference`.

    Beside a small block, such as a panel of fatty acids, even one is kept if it has such values and no integers.
    """
    leading_columns = [column for column in columns if column < block[0]]
    trailing_columns = [column for column in reversed(columns) if column > block[-1]]
    outside_columns: set[int] = set()
    for side in filter(None, (leading_columns, trailing_columns)):
        profiles = profiler.get_profiles(side)
        is_different = score_differences(profiles, reference) > 0
        edge_size = _find_edge_size(is_different)
        is_unlike_analyte = is_different | profiles.is_integer
        extends_panel = len(block) < _LARGE_FAMILY_SIZE and not is_unlike_analyte[edge_size:].any()
        is_extension = extends_panel or len(side) - edge_size >= _MIN_EXTENSION_SIZE
        outside_columns.update(side[:edge_size] if is_extension else side)
    return outside_columns


def _find_edge_size(is_different: Mask) -> int:
    """Return the length of the prefix in which the columns `is_different` most outweigh the others."""
    balances = np.cumsum(np.where(is_different, 2, -1))
    return int(np.argmax([0, *balances]))
