"""Vectorised decoding of the numbers in a JCAMP-DX table.

The standard's ASDF forms are plain numbers (AFFN, PAC) and three compressions, in which a letter stands for a leading
digit: of a value (SQZ), of a difference from the previous value (DIF), or of a repeat count (DUP).
"""

from dataclasses import dataclass

import numpy as np

from decisionplane.exceptions import InputError
from decisionplane.io.limits import MAX_SPECTRUM_POINTS, check_limit
from decisionplane.utils.arrays import Floats, Ints, Mask

# No measurement is this large, and sums and products of smaller numbers cannot overflow.
MAX_MAGNITUDE = 1e100

# The character classes. Those above _DIGIT start a number, and those from _SQZ on are compressed digits.
_INVALID, _SEPARATOR, _DIGIT, _SIGN, _UNKNOWN, _SQZ, _DIF, _DUP = range(8)
# Added to the codes of an exponent's characters, to tell them from the SQZ digit E and from a number's leading sign.
_EXPONENT_OFFSET = 128
# A point needs at most an X, a Y check, a Y and a DUP count.
_MAX_TOKENS_PER_POINT = 4
# Differences with decimals leave rounding errors in the running sum.
_Y_CHECK_TOLERANCE = 1e-12


def _build_character_tables() -> tuple[Ints, Ints]:
    """Return the class of each byte, and its translation to space-separated decimal text packed in four bytes."""
    entries = {ord(separator): (_SEPARATOR, " ") for separator in " \t\n\f,;"}
    entries |= {ord(digit): (_DIGIT, digit) for digit in "0123456789."}
    entries |= {ord(character) + _EXPONENT_OFFSET: (_DIGIT, character) for character in "Ee+-"}
    entries |= {ord("+"): (_SIGN, " +"), ord("-"): (_SIGN, " -"), ord("?"): (_UNKNOWN, " 0 ")}
    for character_class, first_digit, letters in (
        (_SQZ, -9, "ihgfedcba@ABCDEFGHI"),
        (_DIF, -9, "rqponmlkj%JKLMNOPQR"),
        (_DUP, 1, "STUVWXYZs"),
    ):
        entries |= {ord(letter): (character_class, f" {digit}") for digit, letter in enumerate(letters, first_digit)}
    rows = [entries.get(code, (_INVALID, "")) for code in range(256)]
    classes, translations = zip(*rows, strict=True)
    return np.array(classes, np.uint8), np.array(translations, "S4").view(np.uint32)


_CHARACTER_CLASSES, _TRANSLATIONS = _build_character_tables()


@dataclass(frozen=True)
class _Tokens:
    """The numbers of a table, each with the class of its first character and its line number."""

    source: str
    values: Floats
    classes: Ints
    line_numbers: Ints

    def raise_if_any(self, is_invalid: Mask, cause: str) -> None:
        """Raise an InputError that names the line of the first token marked in `is_invalid`."""
        if is_invalid.any():
            line_number = self.line_numbers[is_invalid.argmax()]
            raise InputError(f"{self.source}, line {line_number}: {cause}. Export the file again.")


@dataclass(frozen=True)
class Ordinates:
    """The unscaled Y values of a table and, for each line, its number, its X and the index of its first point."""

    y: Floats
    line_numbers: Ints
    line_x: Floats
    line_start_indices: Ints


def decode_point_groups(text: str, source: str, first_line_number: int, values_per_point: int) -> tuple[Floats, Ints]:
    """Return the points of an (XY..XY) table as rows of `values_per_point` numbers, and each point's line number."""
    tokens = _tokenise_table(text, source, first_line_number, may_be_compressed=False)
    indices = np.arange(len(tokens.values))
    complete_count = len(indices) // values_per_point * values_per_point
    tokens.raise_if_any(indices >= complete_count, "the last point is incomplete")
    tokens.raise_if_any(np.isnan(tokens.values) & (indices % values_per_point == 0), "an X value is unknown")
    return tokens.values.reshape(-1, values_per_point), tokens.line_numbers[::values_per_point]


def decode_ordinates(text: str, source: str, first_line_number: int, declared_count: int) -> Ordinates:
    """Return the Y values of an (X++(Y..Y)) table, which must hold `declared_count` points (at least one)."""
    tokens = _tokenise_table(text, source, first_line_number, may_be_compressed=True)
    is_x = np.diff(tokens.line_numbers, prepend=-1) > 0
    token_repeats = _count_repeats(tokens, is_x)

    y_indices = np.flatnonzero(token_repeats)
    y_tokens = _Tokens(source, tokens.values[y_indices], tokens.classes[y_indices], tokens.line_numbers[y_indices])
    repeats = token_repeats[y_indices]
    starts_line = _shift_right(is_x)[y_indices]
    is_dif = y_tokens.classes == _DIF
    follows_known_value = _shift_right(y_tokens.classes != _UNKNOWN)
    y_tokens.raise_if_any(is_dif & ~follows_known_value, "a DIF value has no known value to add to")
    # After a line that ends in a difference, the next one repeats the last point as a check.
    is_check = starts_line & _shift_right(is_dif) & ~is_dif
    point_count = repeats.sum() - is_check.sum()
    check_limit(source, point_count, MAX_SPECTRUM_POINTS, "points")
    repeats = repeats.astype(np.intp)
    final_values = _accumulate_differences(y_tokens.values, is_dif, repeats)
    _verify_y_checks(y_tokens, final_values, is_check)
    check_point_count(source, first_line_number - 1, int(point_count), declared_count)

    new_point_counts = repeats - is_check
    end_indices = new_point_counts.cumsum()
    y = np.repeat(final_values, new_point_counts)
    if (repeats[is_dif] > 1).any():
        # A repeated difference is a ramp, which is counted back from its final value.
        remaining_repeats = np.repeat(end_indices, new_point_counts) - np.arange(1, len(y) + 1)
        y -= remaining_repeats * np.repeat(np.where(is_dif, y_tokens.values, 0), new_point_counts)
    return Ordinates(
        y=y,
        line_numbers=y_tokens.line_numbers[starts_line],
        line_x=tokens.values[y_indices[starts_line] - 1],
        line_start_indices=(end_indices - repeats)[starts_line],
    )


def check_point_count(source: str, line_number: int, actual_count: int, declared_count: int) -> None:
    """Raise an InputError if a table does not hold the number of points that its header declares."""
    if actual_count != declared_count:
        raise InputError(
            f"{source}, line {line_number}: the header declares {declared_count:,} points (NPOINTS), "
            f"but the table holds {actual_count:,}. Export the file again."
        )


def _count_repeats(tokens: _Tokens, is_x: Mask) -> Floats:
    """Return how many Y values each token stands for: 0 for an X or a DUP count, and else 1 or the following count."""
    is_dup = tokens.classes == _DUP
    is_not_absolute = (tokens.classes == _UNKNOWN) | (tokens.classes == _DIF) | is_dup
    tokens.raise_if_any(is_x & is_not_absolute, "the line does not start with an X value")
    tokens.raise_if_any(is_dup & _shift_right(is_x | is_dup), "a DUP count has no value to repeat")
    tokens.raise_if_any(is_dup & (tokens.values != np.floor(tokens.values)), "a DUP count is not an integer")
    repeats = np.where(is_x | is_dup, 0.0, 1.0)
    repeats[np.flatnonzero(is_dup) - 1] = tokens.values[is_dup]
    return repeats


def _verify_y_checks(y_tokens: _Tokens, final_values: Floats, is_check: Mask) -> None:
    """Raise an InputError if a Y check differs from the last value of the previous line."""
    check_indices = np.flatnonzero(is_check)
    actual = final_values[check_indices]
    expected = final_values[check_indices - 1]
    is_equal = abs(actual - expected) <= _Y_CHECK_TOLERANCE * np.nanmax(abs(final_values), initial=0)
    if not is_equal.all():
        index = is_equal.argmin()
        raise InputError(
            f"{y_tokens.source}, line {y_tokens.line_numbers[check_indices[index]]}: the Y check is "
            f"{actual[index]:.12g}, but the line before ends at {expected[index]:.12g}. "
            "A line is damaged or missing; export the file again."
        )


def _shift_right(mask: Mask) -> Mask:
    """Return a mask that is true wherever the previous entry of `mask` is."""
    shifted = np.zeros_like(mask)
    shifted[1:] = mask[:-1]
    return shifted


def _accumulate_differences(values: Floats, is_dif: Mask, repeats: Ints) -> Floats:
    """Return the Y value after each token and all its repeats."""
    if not is_dif.any():
        return values
    cumulative_differences = np.where(is_dif, values * repeats, 0).cumsum()
    last_absolute = np.maximum.accumulate(np.where(is_dif, 0, np.arange(len(values))))
    return np.asarray(values[last_absolute] + (cumulative_differences - cumulative_differences[last_absolute]))


def _tokenise_table(text: str, source: str, first_line_number: int, *, may_be_compressed: bool) -> _Tokens:
    """Return the numbers in `text`, with compressed leading digits expanded and "?" as NaN."""
    # Non-ASCII characters become backslash escapes, which are invalid below.
    codes = np.frombuffer(bytearray(f" {text}\n\n\n".encode("ascii", "backslashreplace")), np.uint8)
    newline_indices = np.flatnonzero(codes == ord("\n"))
    _mark_exponents(codes, newline_indices, may_be_compressed)
    classes = _CHARACTER_CLASSES.take(codes)
    is_invalid = classes == _INVALID
    if not may_be_compressed:
        is_invalid |= classes >= _SQZ
    if is_invalid.any():
        index = int(is_invalid.argmax())
        line_number = first_line_number + newline_indices.searchsorted(index)
        raise InputError(
            f"{source}, line {line_number}: {text[index - 1]!r} is not part of a number. Export the file again."
        )
    follows_boundary = _shift_right((classes == _SEPARATOR) | (classes == _UNKNOWN))
    start_indices = np.flatnonzero((classes > _DIGIT) | ((classes == _DIGIT) & follows_boundary))
    check_limit(source, len(start_indices), _MAX_TOKENS_PER_POINT * MAX_SPECTRUM_POINTS, "numbers in one table")
    tokens_per_line = np.diff(start_indices.searchsorted(newline_indices), prepend=0)
    line_numbers = np.repeat(first_line_number + np.arange(len(newline_indices)), tokens_per_line)
    words = _TRANSLATIONS.take(codes).tobytes().translate(None, b"\0").split()
    try:
        values = np.fromiter(map(float, words), float, len(words))
    except ValueError:
        values = np.array([_parse_float_or_nan(word) for word in words])
    tokens = _Tokens(source, values, classes[start_indices], line_numbers)
    tokens.raise_if_any(~(abs(values) < MAX_MAGNITUDE), "a number is malformed or too large")
    values[tokens.classes == _UNKNOWN] = np.nan
    return tokens


def _mark_exponents(codes: Ints, newline_indices: Ints, may_be_compressed: bool) -> None:
    """Add `_EXPONENT_OFFSET`, in place, to each E or e that starts an exponent and to its sign.

    Any other E or e is the SQZ digit 5 or -5.
    """
    indices = np.flatnonzero((codes == ord("E")) | (codes == ord("e")))
    if not len(indices):
        return
    classes = _CHARACTER_CLASSES.take(codes)
    has_sign = classes[indices + 1] == _SIGN
    is_exponent = (classes[indices - 1] == _DIGIT) & (classes[indices + 1 + has_sign] == _DIGIT)
    if may_be_compressed:
        # A number that starts with a compressed digit has no exponent.
        non_digit_indices = np.flatnonzero(classes != _DIGIT)
        mantissa_starts = non_digit_indices[non_digit_indices.searchsorted(indices) - 1]
        is_exponent &= classes[mantissa_starts] < _SQZ
        has_other_letters = np.count_nonzero(classes >= _SQZ) > len(indices)
        if not is_exponent.all() or has_other_letters or _has_single_token_line(classes, newline_indices, indices):
            # In a compressed table, only the standard's form of an exponent is accepted: a sign and two digits.
            is_exponent &= has_sign & (classes[indices + 3] == _DIGIT)
    codes[indices[is_exponent]] += _EXPONENT_OFFSET
    codes[indices[is_exponent & has_sign] + 1] += _EXPONENT_OFFSET


def _has_single_token_line(classes: Ints, newline_indices: Ints, exponent_indices: Ints) -> bool:
    """Return whether some line, such as 400E12, would have an X and no Y if each E started an exponent."""
    starts_token = (classes != _SEPARATOR) & _shift_right(classes == _SEPARATOR)
    starts_token |= (classes == _SIGN) | (classes == _UNKNOWN)
    starts_token[exponent_indices + 1] = False
    tokens_per_line = np.diff(np.flatnonzero(starts_token).searchsorted(newline_indices), prepend=0)
    return bool((tokens_per_line == 1).any())


def _parse_float_or_nan(word: bytes) -> float:
    try:
        return float(word)
    except ValueError:
        return np.nan
