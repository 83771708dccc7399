"""Sample names that software has decorated, such as "S01.mzML Peak area", and the block of columns that they head."""

import re
from collections.abc import Sequence
from typing import NamedTuple

_EXTENSION_REGEX = r"\.(csv|tsv|txt|dpt|asc|prn|xy|j?dx|jcm|msp|mgf|mzml|mzxml|mzdata|raw|wiff|cdf|spa|spc)(\.gz)?"
_QUANTITY_REGEX = r"(peak )?(area|height|intensity|abundance)"
FILE_SUFFIX_PATTERN = re.compile(rf"{_EXTENSION_REGEX}( {_QUANTITY_REGEX})?$", re.IGNORECASE)
_FILE_NAME_PATTERN = re.compile(rf"\w{_EXTENSION_REGEX}(\s|$)", re.IGNORECASE)
_DECORATION_PATTERN = re.compile(
    rf"^{_QUANTITY_REGEX}:? |{_EXTENSION_REGEX}(\s.*)?$| {_QUANTITY_REGEX}$", re.IGNORECASE
)
# The name of an annotation that only a table of chromatographic or mass peaks has.
_PEAK_ANNOTATION_PATTERN = re.compile(r"\b(m/?z|rt|retention time)\b", re.IGNORECASE)
_DIGITS_PATTERN = re.compile(r"\d+")
# Without a peak annotation, there are at least this many samples for each annotation.
_MIN_SAMPLES_PER_ANNOTATION = 2


class SampleBlock(NamedTuple):
    """The structure of a header in which annotations of the features precede decorated sample names.

    Attributes
    ----------
    annotation_columns : list of int
        The indices of the columns between the feature names, which are the first column, and the samples.
    is_conclusive : bool
        Whether file names follow a mass or a retention time, so that the names cannot be those of features.
    """

    annotation_columns: list[int]
    is_conclusive: bool


def remove_decorations(name: str) -> str:
    """Return `name` without a file extension, the text that follows it, and a quantity such as "Peak area"."""
    return _DECORATION_PATTERN.sub("", name)


def find_sample_block(header: Sequence[str]) -> SampleBlock | None:
    """Return the structure of `header`, or None unless most of its names, after any annotations, are decorated."""
    named_columns = [column for column, name in enumerate(header) if name and column]
    sample_names = {
        column: name for column in named_columns if (name := remove_decorations(header[column])) != header[column]
    }
    has_file_names = any(_FILE_NAME_PATTERN.search(header[column]) for column in sample_names)
    if has_file_names:
        # An annotation such as "Area (Max.)" has a quantity too.
        first_sample_column = next(column for column in sample_names if _FILE_NAME_PATTERN.search(header[column]))
    else:
        first_sample_column = next(iter(sample_names), len(header))
    block_columns = [column for column in named_columns if column >= first_sample_column]
    if 2 * len(sample_names.keys() & block_columns) <= len(block_columns):
        return None

    # A sample can lack its decoration, as S00 does before S01.csv.
    templates = {_DIGITS_PATTERN.sub("0", sample_names[column]) for column in sample_names.keys() & block_columns}
    annotation_columns = [
        column
        for column in named_columns
        if column < first_sample_column and _DIGITS_PATTERN.sub("0", header[column]) not in templates
    ]
    has_peak_annotation = any(map(_PEAK_ANNOTATION_PATTERN.search, header[:first_sample_column]))
    if has_file_names:
        has_many_samples = len(block_columns) >= _MIN_SAMPLES_PER_ANNOTATION * max(len(annotation_columns), 1)
        is_block = has_peak_annotation or has_many_samples
    else:
        # Features have quantities too, as in "glucose area", but their names are seldom numbered.
        numbered_count = sum(bool(_DIGITS_PATTERN.search(name)) for name in sample_names.values())
        is_block = has_peak_annotation and 2 * numbered_count > len(sample_names)
    if not is_block:
        return None
    return SampleBlock(annotation_columns, is_conclusive=has_file_names and has_peak_annotation)
