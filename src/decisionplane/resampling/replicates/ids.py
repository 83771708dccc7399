"""Detection of replicates from a column of sample IDs that are equal, or equal except for a counter.

One ID cannot show whether its counter numbers specimens, as in CPD_17, or the scans of a specimen, as in P03_17. That
is decided from the whole column: the number and the sizes of its stems, their counters, and the classes that they hold.
"""

import re
from collections import Counter
from dataclasses import dataclass, field
from statistics import median_low
from string import ascii_lowercase

import numpy as np

from decisionplane.resampling.replicates.sizes import DEFAULT_MAX_GROUP_SIZE, compute_max_group_size
from decisionplane.resampling.replicates.stems import ParsedId, parse_id, remove_shared_suffix
from decisionplane.utils.arrays import Ints, Labels, Mask, encode_values

# Fewer stems than this, in a class or across the classes, are categories such as sexes or years.
_MIN_STEM_COUNT = 3
_MIN_NUMBERED_STEMS_PER_CLASS = 2
# The stems are nested in the classes if this fraction of their rows is in a stem with one class.
_MIN_NESTED_FRACTION = 0.75
# A stem with more than this multiple of the median number of rows can be a separate series of serial IDs.
_MAX_SIZE_RATIO = 3
# The counters of one stem are accession numbers if their span exceeds both limits.
_MAX_COUNTER_SPAN_PER_ROW = 4
_MAX_SHORT_COUNTER_SPAN = 100
# The row letters and the number of columns of microplates with 96 and 384 wells.
_PLATE_FORMATS = ((set(ascii_lowercase[:8]), 12), (set(ascii_lowercase[:16]), 24))
_DIGITS_PATTERN = re.compile(r"\d+")
_LETTERS_PATTERN = re.compile(r"[^\W\d_]+")


@dataclass
class _Stem:
    """The rows whose IDs have the stem `name`, with their counters and class codes."""

    name: str
    rows: list[int] = field(default_factory=list)
    counters: set[str] = field(default_factory=set)
    classes: set[int] = field(default_factory=set)
    has_replicate_word: bool = False

    @property
    def is_large(self) -> bool:
        """Whether the stem has more rows than replicates usually have."""
        return len(self.rows) > DEFAULT_MAX_GROUP_SIZE

    @property
    def template(self) -> str:
        """The name with each number replaced by "0" and each word by "a", such as "a0" for "oil12"."""
        return _LETTERS_PATTERN.sub("a", _DIGITS_PATTERN.sub("0", self.name))


def group_by_name(names: Labels) -> Ints | None:
    """Return a code per row that is equal for equal `names`, or None if they do not indicate replicates.

    They do not if all differ, or if a few names have many rows each, as the stem of control_1 to control_40 has.
    """
    codes = encode_values(names)
    group_sizes = np.bincount(codes)
    max_group_size = max(compute_max_group_size(len(names)), len(group_sizes))
    return codes if 1 < group_sizes.max() <= max_group_size else None


def group_by_stem(ids: Labels, labels: Ints) -> Ints | None:
    """Return a code per row that is equal for the replicates that the counters of `ids` number, or None if none do.

    `labels` are the class codes. Serial IDs give None, and a group can have any number of rows.
    """
    if np.issubdtype(ids.dtype, np.integer):
        return None
    classes = labels.tolist()
    parsed_ids = _parse_ids(_to_names(ids))
    units = _select_units(_collect_stems(parsed_ids, classes), set(classes))
    # In P01_spot1_scan1, the stem has a replicate counter too.
    units += _select_outer_units(parsed_ids, classes)
    if not any(len(unit.counters) > 1 for unit in units):
        return None
    codes = np.arange(len(ids))
    for unit in units:
        codes[unit.rows] = unit.rows[0]
    return encode_values(codes)


def match_stems(ids: Labels, group_codes: Ints, new_ids: Labels) -> Mask:
    """Return a mask of the `new_ids` that are further replicates of a specimen among `ids`.

    A stem names a specimen if its rows have one of `group_codes`, and if some such stem has several counters.
    """
    parsed_ids = _parse_ids(_to_names(np.concatenate([ids.astype(object), new_ids.astype(object)])))
    stems = _collect_stems(parsed_ids[: len(ids)], classes=[0] * len(ids))
    units = [stem for stem in stems if len(set(group_codes[stem.rows].tolist())) == 1]
    has_replicates = any(len(unit.counters) > 1 for unit in units)
    unit_names = {unit.name for unit in units} if has_replicates else set()
    return np.array([parsed_id.stem in unit_names for parsed_id in parsed_ids[len(ids) :]], bool)


def _to_names(ids: Labels) -> list[str]:
    """Return `ids` as strings without their shared suffix."""
    return remove_shared_suffix([str(name) for name in ids.tolist()])


def _parse_ids(names: list[str]) -> list[ParsedId]:
    """Return the stem and the counter of each of `names`.

    A name that is the stem of another, as oil_1 is of oil_1_rep2, has no counter. Letters are counters only if they
    run from "a", unlike the M and F of sexes.
    """
    parsed_ids = list(map(parse_id, names))
    letters = {parsed_id.counter for parsed_id in parsed_ids if parsed_id.counter.isalpha()}
    first_unused_letter = min(set(ascii_lowercase[1:]) - letters, default="~")
    stems = {parsed_id.stem for parsed_id in parsed_ids if parsed_id.counter}
    for row, (name, parsed_id) in enumerate(zip(names, parsed_ids, strict=True)):
        is_other_letter = parsed_id.counter.isalpha() and parsed_id.counter > first_unused_letter
        if name in stems or is_other_letter:
            parsed_ids[row] = ParsedId(name)
    return parsed_ids


def _collect_stems(parsed_ids: list[ParsedId], classes: list[int]) -> list[_Stem]:
    """Return the stems of `parsed_ids` that occur with a counter. `classes` has the class code of each row."""
    stems = {parsed_id.stem: _Stem(parsed_id.stem) for parsed_id in parsed_ids if parsed_id.counter}
    for row, parsed_id in enumerate(parsed_ids):
        if stem := stems.get(parsed_id.stem):
            stem.rows.append(row)
            stem.counters.add(parsed_id.counter)
            stem.classes.add(classes[row])
            stem.has_replicate_word |= parsed_id.has_replicate_word
    return list(stems.values())


def _select_units(stems: list[_Stem], classes: set[int]) -> list[_Stem]:
    """Return those `stems` that name a specimen, in a table with the class codes `classes`."""
    stems = _remove_serial_series(stems)
    if not stems or _are_plate_wells(stems):
        return []
    if _are_units(stems, classes):
        return stems
    # A few replicates can occur among serial IDs, as CPD_7_rep2 does among CPD_1 to CPD_300.
    serial_templates = {stem.template for stem in stems if stem.is_large}
    small_stems = [stem for stem in stems if stem.template not in serial_templates]
    return small_stems if small_stems and _are_units(small_stems, classes) else []


def _select_outer_units(parsed_ids: list[ParsedId], classes: list[int]) -> list[_Stem]:
    """Return the specimens that the stems of `parsed_ids` name with a second counter, after a replicate word."""
    if not all(parse_id(parsed_id.stem).has_replicate_word for parsed_id in parsed_ids):
        return []
    stems = _collect_stems([parse_id(parsed_id.stem) for parsed_id in parsed_ids], classes)
    return stems if _has_several_stems_per_class(stems, set(classes)) else []


def _remove_serial_series(stems: list[_Stem]) -> list[_Stem]:
    """Return `stems` without those that are far larger than the rest, and differ in template or hold several classes.

    An example is the stem of QC_1 to QC_40 among S01_1 to S20_2.
    """
    if not any(stem.is_large for stem in stems):
        return stems
    max_size = _MAX_SIZE_RATIO * median_low(len(stem.rows) for stem in stems)
    [(usual_template, _)] = Counter(stem.template for stem in stems).most_common(1)

    def is_serial(stem: _Stem) -> bool:
        is_outlier = stem.is_large and len(stem.rows) > max_size and not stem.has_replicate_word
        return is_outlier and (stem.template != usual_template or len(stem.classes) > 1)

    return [stem for stem in stems if not is_serial(stem)]


def _are_plate_wells(stems: list[_Stem]) -> bool:
    """Return whether `stems` and their counters are the rows and the columns of a microplate, in either order."""
    parts = {stem.name.lower() for stem in stems}.union(*(stem.counters for stem in stems))
    letters = {part for part in parts if not part.isdecimal()}
    max_number = max((float(part) for part in parts - letters), default=0)
    return (letters, max_number) in _PLATE_FORMATS and not any(stem.has_replicate_word for stem in stems)


def _are_units(stems: list[_Stem], classes: set[int]) -> bool:
    """Return whether `stems` name specimens, as opposed to classes, batches or the prefixes of serial numbers."""
    row_stems = [stem for stem in stems for _ in stem.rows]
    typical_size = median_low(len(stem.rows) for stem in row_stems)
    has_replicate_words = _has_replicate_words(stems)
    if not has_replicate_words and _has_accession_numbers(stems, len(row_stems)):
        return False
    nested_row_count = sum(len(stem.classes) == 1 for stem in row_stems)
    if nested_row_count < _MIN_NESTED_FRACTION * len(row_stems):
        # A subject can be measured in several classes, but so is a batch, which usually has more rows.
        is_small = typical_size <= max(DEFAULT_MAX_GROUP_SIZE, len(stems))
        return len(stems) >= _MIN_STEM_COUNT and (is_small or has_replicate_words)
    if typical_size <= DEFAULT_MAX_GROUP_SIZE:
        return True
    repeated_stems = [stem for stem in stems if len(stem.rows) > 1]
    return _has_several_stems_per_class(repeated_stems, classes)


def _has_replicate_words(stems: list[_Stem]) -> bool:
    """Return whether most `stems` have a word such as "rep" before their counters."""
    return 2 * sum(stem.has_replicate_word for stem in stems) > len(stems)


def _has_accession_numbers(stems: list[_Stem], row_count: int) -> bool:
    """Return whether the counters within typical `stems` are too far apart to number `row_count` measurements."""
    spans = []
    for stem in stems:
        numbers = [int(counter) for counter in stem.counters if counter.isdecimal()]
        if len(numbers) > 1:
            spans.append(max(numbers) - min(numbers))
    return bool(spans) and median_low(spans) > max(_MAX_SHORT_COUNTER_SPAN, _MAX_COUNTER_SPAN_PER_ROW * row_count)


def _has_several_stems_per_class(stems: list[_Stem], classes: set[int]) -> bool:
    """Return whether the `classes` have enough `stems` for those to be specimens.

    Fewer suffice if the stems have replicate words, or differ only in a number, as P01 and P02 do.
    """
    prefixes = {_DIGITS_PATTERN.sub("0", stem.name) for stem in stems}
    are_numbered = _MIN_NUMBERED_STEMS_PER_CLASS * len(prefixes) <= len(stems)
    if are_numbered or _has_replicate_words(stems):
        return len(stems) >= _MIN_NUMBERED_STEMS_PER_CLASS * max(len(classes), 2)
    stem_counts = Counter(code for stem in stems for code in stem.classes)
    return 2 * sum(count >= _MIN_STEM_COUNT for count in stem_counts.values()) > len(classes)
