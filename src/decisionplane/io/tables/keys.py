"""Matching of sample IDs to the join keys of a label table."""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence

from decisionplane.io.tables.sample_names import FILE_SUFFIX_PATTERN, remove_decorations
from decisionplane.resampling.replicates.stems import parse_id, remove_shared_suffix


def normalise_id(sample_id: str) -> str:
    """Return `sample_id` case-folded and, if it is a file path, without its directories and suffix."""
    stem = FILE_SUFFIX_PATTERN.sub("", sample_id)
    if stem != sample_id or "\\" in sample_id:
        stem = re.split(r"[/\\]", stem)[-1]
    return stem.casefold()


def match_ids(ids: Sequence[str], keys: Sequence[str]) -> list[list[int]]:
    """Return, for each of `ids`, the indices of the `keys` that match it.

    An ID matches the keys that equal it, apart from a file suffix. Failing that, it is compared with the remaining
    keys in each form that `iter_id_forms` gives. An empty ID matches nothing.
    """
    rows_by_key = defaultdict(list)
    for row, key in enumerate(keys):
        rows_by_key[FILE_SUFFIX_PATTERN.sub("", key.replace("\\", "/"))].append(row)
    matches = [rows_by_key.get(FILE_SUFFIX_PATTERN.sub("", sample_id), []) if sample_id else [] for sample_id in ids]
    if all(matches):
        return matches
    normalised_keys = list(map(normalise_id, keys))
    for names in iter_id_forms(ids):
        unmatched_rows_by_key = defaultdict(list)
        for row in sorted(set(range(len(keys))).difference(*matches)):
            unmatched_rows_by_key[normalised_keys[row]].append(row)
        for index, name in enumerate(names):
            if name and not matches[index]:
                matches[index] = unmatched_rows_by_key.get(name, [])
    return matches


def iter_id_forms(ids: Sequence[str]) -> Iterator[list[str]]:
    """Yield `ids` in ever shorter forms, each of which a label table can use as its key.

    The IDs are normalised, and then lose their decorations, their counter, the suffix that all share, and a second
    counter.
    """
    names = list(map(normalise_id, ids))
    yield names
    names = list(map(remove_decorations, names))
    yield names
    yield [parse_id(name).stem for name in names]
    if (short_names := remove_shared_suffix(names)) != names:
        yield short_names
        yield [parse_id(name).stem for name in short_names]
    yield list(map(_remove_replicate_counters, short_names))


def _remove_replicate_counters(name: str) -> str:
    """Return `name` without its counter and, if a word such as "spot" precedes it, the counter of that stem."""
    stem = parse_id(name).stem
    parsed_stem = parse_id(stem)
    return parsed_stem.stem if parsed_stem.has_replicate_word else stem
