"""Splitting of one sample ID into a stem and a counter, such as "oil01" and 3 for "oil01_003.csv"."""

import re
from collections.abc import Sequence
from itertools import takewhile
from typing import NamedTuple

# These words state that the counter numbers the measurements of one specimen.
_REPLICATE_WORD_REGEX = "r|rep|repl|replicate|repeat|tech|scan|spot|shot|prep|aliquot"
# These words can also number the specimens of a batch.
_SEQUENCE_WORD_REGEX = "run|inj|injection|spec|spectrum|meas|measurement|point|pos|v|visit|t|tp|day|week"
_DATE_REGEX = r"(?:(?:19|20)\d\d[-_./]\d\d?[-_./]\d\d?|\d\d?[-_./]\d\d?[-_./](?:19|20)\d\d)"
_TIME_REGEX = r"(?:[-_T\s]\d\d?[-_:.]\d\d(?:[-_:.]\d\d)?(?:\.\d+)?)"
_SEPARATOR_REGEX = r"[-_.\s#]"
_COUNTER_PATTERN = re.compile(
    rf"""(?:
        (?:^|{_SEPARATOR_REGEX}+) (?P<date>{_DATE_REGEX}{_TIME_REGEX}?)
        | (?:{_SEPARATOR_REGEX}+|(?<=\d))
          (?:(?P<replicate_word>{_REPLICATE_WORD_REGEX})|{_SEQUENCE_WORD_REGEX})
          {_SEPARATOR_REGEX}? (?P<after_word>\d+)
        | {_SEPARATOR_REGEX}+ (?P<after_separator>\d+)
        | {_SEPARATOR_REGEX}* \( (?P<in_brackets>\d+) \)
        | (?<=\d) {_SEPARATOR_REGEX}? (?P<letter>[a-z])
    )$""",
    re.IGNORECASE | re.VERBOSE,
)
# A file extension, with any words that follow it, as in ".mzML Peak area".
_EXTENSION_PATTERN = re.compile(r"\.(?:d|[a-z]{2,6})(?:\.gz)?(?:\s.*)?$", re.IGNORECASE)
_SUFFIX_PATTERN = re.compile(rf"{_SEPARATOR_REGEX}.*")
# Only this many final characters of an ID are searched, which bounds the time for a long one.
_SEARCH_LENGTH = 64


class ParsedId(NamedTuple):
    """An ID without its counter, and that counter.

    Attributes
    ----------
    stem : str
        The text before the counter, or the whole ID if it has no counter.
    counter : str
        Digits, one lower-case letter or a date; "" if there is none.
    has_replicate_word : bool
        Whether a word such as "rep" or "scan" precedes the counter.
    """

    stem: str
    counter: str = ""
    has_replicate_word: bool = False


def parse_id(name: str) -> ParsedId:
    """Return the stem and the counter of `name`, such as "-1", "_rep2", " (3)" or the "a" of "12a".

    A file extension after the counter is dropped.
    """
    match = _search_tail(_COUNTER_PATTERN, name)
    if match is None and (extension := _search_tail(_EXTENSION_PATTERN, name)):
        name = name[: extension.start()]
        match = _search_tail(_COUNTER_PATTERN, name)
    if match is None or match.start() == 0:
        return ParsedId(name)
    assert match.lastgroup is not None
    counter = match[match.lastgroup].lower()
    return ParsedId(name[: match.start()], counter, has_replicate_word=match["replicate_word"] is not None)


def remove_shared_suffix(names: Sequence[str]) -> list[str]:
    """Return `names` without the words that end all of them, such as " Peak area" or "_pos", unless it is a counter."""
    character_sets = map(set, zip(*(name[::-1] for name in names), strict=False))
    shared_length = len(list(takewhile(lambda characters: len(characters) == 1, character_sets)))
    shared_text = names[0][-shared_length:] if shared_length else ""
    match = _SUFFIX_PATTERN.search(shared_text)
    if match is None or len(set(names)) == 1 or _COUNTER_PATTERN.fullmatch(match[0]):
        return list(names)
    return [name.removesuffix(match[0]) for name in names]


def _search_tail(pattern: re.Pattern[str], name: str) -> re.Match[str] | None:
    """Return the first match of `pattern` in the last `_SEARCH_LENGTH` characters of `name`."""
    return pattern.search(name, max(len(name) - _SEARCH_LENGTH, 0))
