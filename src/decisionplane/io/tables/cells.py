"""Parsing of single cells as numbers, missing values or censored values, and detection of the decimal mark."""

import math
import re
from itertools import pairwise
from typing import NamedTuple

from decisionplane.data.units import is_unit
from decisionplane.exceptions import InputError

MISSING_MARKERS = frozenset({"", "na", "n/a", "#n/a", "#nv", "nan", "null", "none", "?"})

# Between semicolons, fewer cells than this of the form 1.025 are too little evidence of a decimal point.
_MIN_CONCLUSIVE_POINT_COUNT = 30

_COMMA_DECIMAL_PATTERN = re.compile(r"[-+\u2212]?\d*,\d+(e[-+]?\d+)?", re.IGNORECASE)
_POINT_DECIMAL_PATTERN = re.compile(r"[-+\u2212]?\d*\.\d+(e[-+]?\d+)?", re.IGNORECASE)
# The mark in 1,280 or 1.280 can be a decimal mark or a thousands separator.
_AMBIGUOUS_MARK_PATTERN = re.compile(r"[-+\u2212]?[1-9]\d{0,2}[.,]\d{3}")
_THREE_DIGIT_PATTERN = re.compile(r"[-+]?\d{3}")
_DATE_PATTERN = re.compile(r"\d{1,2}\.\d{1,2}\.(\d\d){1,2}")

# Numbers with thousands separators, keyed by whether the decimal mark is a comma. A separator is unambiguous if it is a
# space or an apostrophe, or if the decimal mark follows it.
_GROUPED_NUMBER_PATTERNS = {
    False: re.compile(r"[-+]?\d{1,3}(([ '\u00a0\u202f]\d{3})+(\.\d+)?|(,\d{3})+\.\d+)"),
    True: re.compile(r"[-+]?\d{1,3}(([ '\u00a0\u202f]\d{3})+(,\d+)?|(\.\d{3})+,\d+)"),
}
_AMBIGUOUS_GROUPED_NUMBER_PATTERNS = {
    False: re.compile(r"[-+]?[1-9]\d{0,2}(,\d{3})+"),
    True: re.compile(r"[-+]?[1-9]\d{0,2}(\.\d{3})+"),
}

# Censored values, such as "<0.05", "n.d." or ">ULOQ", keyed by side. Group 1 is the limit, if it is stated.
_OPTIONAL_LIMIT_REGEX = r"(?:\s?[(=:]?\s?([-+]?[\d.,]+(?:e[-+]?\d+)?)\)?)?"
_CENSORED_PATTERNS = {
    -1: re.compile(
        rf"(?:[<≤]=?\s?(?:l?lo[dqr]|[mi]?[dqr]l|l[dq]|ng|bg)?|n[./]?\s?[dq]\.?|n\.n\.|not detected|b\.?[dq]\.?l\.?"
        rf"|blq|(?:b|below )?l?lo[dq]){_OPTIONAL_LIMIT_REGEX}",
        re.IGNORECASE,
    ),
    1: re.compile(
        rf"(?:[>≥]=?\s?(?:ulo?[ql]|uql|max|range)?|(?:above )?uloq|alq|aql|ovrflw){_OPTIONAL_LIMIT_REGEX}",
        re.IGNORECASE,
    ),
}
_NUMBER_LIKE_PATTERN = re.compile(r"[-+\u2212$€£]?\s?[\d.,' \u00a0\u202f]*\d\s?%?")
# An unrecognised limit, or a spreadsheet error such as "#DIV/0!".
_INVALID_VALUE_PATTERN = re.compile(r"[<>≤≥]\s?\w{0,6}|#.*[!?]")
_MEASUREMENT_PATTERNS = (
    _COMMA_DECIMAL_PATTERN,
    _NUMBER_LIKE_PATTERN,
    *_CENSORED_PATTERNS.values(),
    _INVALID_VALUE_PATTERN,
)

# Numbers in notations that are not read. Group 1 is the number, and group 2 of the last pattern is the text after it.
_UNSIGNED_NUMBER_REGEX = r"((?:\d++(?:[.,' ]\d{3}(?!\d))*(?:[.,]\d++)?|[.,]\d++)(?:[eE][-+]?\d++)?+)"
_PARENTHESISED_NUMBER_PATTERN = re.compile(rf"[$€£]?\(\s?[-+\u2212$€£]?{_UNSIGNED_NUMBER_REGEX}\s?%?\)")
_TRAILING_SIGN_PATTERN = re.compile(rf"{_UNSIGNED_NUMBER_REGEX}\s?[-+\u2212]")
_SUFFIXED_NUMBER_PATTERN = re.compile(
    rf"[-+\u2212<>~]?{_UNSIGNED_NUMBER_REGEX}\s?((?:[^\W\d_]|[%°‰*±(\[]|\+/-).{{0,19}})"
)
# An uncertainty or a footnote mark, as in "0.704 ± 0.002", "0.704(2)" and "0.704*".
_QUALIFIER_PATTERN = re.compile(r"(±|\+/-)\s?[\d.,]+.*|\([\d.,]+\)|\*+")
# A single letter, a bracket or a digit after an integer is as likely to be part of an ID.
_CLEAR_UNIT_PATTERN = re.compile(r"[^\d(\[]{2,}")
# A column with at most this many distinct values, each occurring twice on average, holds categories such as doses.
_MAX_CATEGORY_COUNT = 12
_MAX_SERIAL_DIGITS = 17


class NumberFormat(NamedTuple):
    """The notation of a table's numbers.

    An ambiguous mark, as in 1,280, is read as a thousands separator only if the decimal mark `is_user_specified`.
    """

    has_decimal_comma: bool = False
    is_user_specified: bool = False
    missing_markers: frozenset[str] = MISSING_MARKERS

    def parse_number(self, cell: str) -> float | None:
        """Return the value of `cell`, NaN if it is a missing-value marker, or None if it is not a number."""
        text = cell.strip().replace("\u2212", "-")
        has_decimal_comma = self.has_decimal_comma
        if text.lower() in self.missing_markers:
            return math.nan
        if _GROUPED_NUMBER_PATTERNS[has_decimal_comma].fullmatch(text) or (
            self.is_user_specified and _AMBIGUOUS_GROUPED_NUMBER_PATTERNS[has_decimal_comma].fullmatch(text)
        ):
            text = re.sub(r"[^-+\d,]" if has_decimal_comma else r"[^-+\d.]", "", text)
        if "_" in text or (has_decimal_comma and "." in text):
            return None
        try:
            return float(text.replace(",", ".") if has_decimal_comma else text)
        except ValueError:
            return None

    def parse_censored_value(self, cell: str) -> tuple[float, int] | None:
        """Return `(substitute, side)` for a censored `cell`, or None for any other cell.

        `side` is -1 below a limit and 1 above one. The substitute is half of a positive lower limit, any other limit
        itself, and NaN if the limit is not stated.
        """
        for side, pattern in _CENSORED_PATTERNS.items():
            if match := pattern.fullmatch(cell.strip()):
                limit_text = match[1] or ""
                # Limits are typed by hand, so their decimal mark can differ from that of the file.
                is_ambiguous = _AMBIGUOUS_MARK_PATTERN.fullmatch(limit_text)
                limit_format = self if is_ambiguous else NumberFormat("," in limit_text)
                limit = limit_format.parse_number(limit_text)
                if limit is None:
                    return None
                substitute = limit / 2 if side < 0 < limit else limit
                return substitute, side
        return None


def detect_decimal_comma(columns: list[list[str]], delimiter: str, source: str) -> bool | None:
    """Return whether the numbers in `columns` have decimal commas, or None if none has a decimal mark.

    Commas that could all be thousands separators count as decimal marks only if `delimiter` is a semicolon. Raise
    InputError if every mark is ambiguous and the other cells suggest thousands separators.
    """
    marked_cells = [cell for cells in columns for cell in cells if "," in cell or "." in cell]
    comma_cells = [
        cell
        for cell in marked_cells
        if "," in cell and (_COMMA_DECIMAL_PATTERN.fullmatch(cell) or _GROUPED_NUMBER_PATTERNS[True].fullmatch(cell))
    ]
    point_cells = [cell for cell in marked_cells if _POINT_DECIMAL_PATTERN.fullmatch(cell)]
    if not (comma_cells or point_cells):
        return None
    has_both_marks = comma_cells and point_cells
    if delimiter not in {",", ""} and not has_both_marks and _are_all_ambiguous(comma_cells or point_cells):
        # A few such points between semicolons suggest thousands separators, as in Germany.
        has_few_points = delimiter == ";" and 0 < len(point_cells) < _MIN_CONCLUSIVE_POINT_COUNT
        if has_few_points or any(map(_suggests_thousands_separator, columns)):
            example = (comma_cells or point_cells)[0]
            raise InputError(
                f"{source}: '{example}' may have a decimal {'comma' if comma_cells else 'point'} or a thousands mark. "
                'Say which mark the file uses for decimals, with `decimal="point"` or `decimal="comma"`.'
            )
    return len(comma_cells) > len(point_cells) and (delimiter == ";" or not _are_all_ambiguous(comma_cells))


def _are_all_ambiguous(cells: list[str]) -> bool:
    """Return whether the mark in each of `cells` could be a thousands separator."""
    return all(map(_AMBIGUOUS_MARK_PATTERN.fullmatch, cells))


def _suggests_thousands_separator(cells: list[str]) -> bool:
    """Return whether `cells` has both numbers like 987 and numbers like 1.025."""
    return any(map(_AMBIGUOUS_MARK_PATTERN.fullmatch, cells)) and any(map(_THREE_DIGIT_PATTERN.fullmatch, cells))


def is_measurement(cell: str) -> bool:
    """Return whether `cell` is intended as a measured value, including a missing, censored or malformed one."""
    if _POINT_DECIMAL_PATTERN.fullmatch(cell) or NumberFormat().parse_number(cell) is not None:
        return True
    return any(pattern.fullmatch(cell) for pattern in _MEASUREMENT_PATTERNS) and not _DATE_PATTERN.fullmatch(cell)


def has_annotated_numbers(cells: list[str]) -> bool:
    """Return whether the non-missing `cells` of a column are mostly measurements, some with a sign or unit not read.

    Examples are "(0.704)", "0.704-" and "1331.7 mg". IDs such as "12 A" and a few recurring doses are text.
    """
    signed_numbers = []
    suffixed_numbers = []
    plain_count = 0
    for cell in cells:
        if is_measurement(cell):
            plain_count += 1
        elif match := _PARENTHESISED_NUMBER_PATTERN.fullmatch(cell) or _TRAILING_SIGN_PATTERN.fullmatch(cell):
            signed_numbers.append(match[1])
        elif match := _SUFFIXED_NUMBER_PATTERN.fullmatch(cell):
            suffixed_numbers.append((match[1], match[2]))
    has_one_suffix = len({suffix for _, suffix in suffixed_numbers}) == 1
    quantities = [number for number, suffix in suffixed_numbers if _is_quantity(number, suffix, has_one_suffix)]
    numbers = signed_numbers + quantities
    if not numbers or 2 * (plain_count + len(numbers)) <= len(cells):
        return False
    if not all(map(str.isdecimal, signed_numbers)):
        return True
    has_categories = len(set(cells)) <= min(_MAX_CATEGORY_COUNT, len(cells) / 2)
    return not (has_categories or _are_serial_numbers(numbers))


def _is_quantity(number: str, suffix: str, is_common_suffix: bool) -> bool:
    """Return whether `number` with `suffix` is a measured quantity, as opposed to an ID such as "12 A" or "3g"."""
    if _QUALIFIER_PATTERN.fullmatch(suffix):
        return True
    is_clear_unit = is_unit(suffix) and bool(_CLEAR_UNIT_PATTERN.fullmatch(suffix))
    if not number.isdecimal():
        return is_common_suffix or is_clear_unit or suffix in {"g", "L", "m", "s"}
    # Zero padding and a final year, as in "007 m" and "12A/2024", belong to IDs.
    if (len(number) > 1 and number.startswith("0")) or suffix[-2:].isdecimal():
        return False
    return is_clear_unit or (is_common_suffix and is_unit(suffix))


def _are_serial_numbers(numbers: list[str]) -> bool:
    """Return whether `numbers` are integers, of which over two thirds equal the previous one or exceed it by 1."""
    if not all(number.isdecimal() and len(number) <= _MAX_SERIAL_DIGITS for number in numbers):
        return False
    is_serial_step = [second - first in {0, 1} for first, second in pairwise(map(int, numbers))]
    return 3 * sum(is_serial_step) > 2 * len(is_serial_step)


def format_cell_hint(cell: str) -> str:
    """Return advice on how to correct `cell`, which could not be parsed as a number."""
    if _AMBIGUOUS_MARK_PATTERN.fullmatch(cell):
        return 'If it has a thousands mark, say which is the one decimal mark, with `decimal="point"` or comma.'
    if _NUMBER_LIKE_PATTERN.fullmatch(cell):
        return "Write plain numbers, with one decimal mark throughout the file and no thousands separators or units."
    alternative = "or leave the column out with `ignore`."
    if match := _PARENTHESISED_NUMBER_PATTERN.fullmatch(cell):
        return f"Parentheses can mean a negative or an uncertain value. Write -{match[1]} or {match[1]}, {alternative}"
    if match := _TRAILING_SIGN_PATTERN.fullmatch(cell):
        return f"Its sign follows the digits. Write {cell[-1]}{match[1]}, {alternative}"
    if match := _SUFFIXED_NUMBER_PATTERN.fullmatch(cell):
        return f"The unit or remark '{match[2]}' follows the number. Move it to the column's name, {alternative}"
    # The value is outside the backticks because the cell is arbitrary text, and can itself contain one.
    return f"Correct it, give `missing`='{cell}' if it means that, {alternative}"
