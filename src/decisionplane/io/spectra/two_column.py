"""The reader for one spectrum in two columns of text, between an instrument's preamble and footer."""

import re
from collections import Counter
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from decisionplane.exceptions import InputError
from decisionplane.io.limits import MAX_SPECTRUM_POINTS, check_limit
from decisionplane.io.spectra.spectrum import Spectrum
from decisionplane.utils.arrays import Floats, Ints, Mask
from decisionplane.utils.formatting import format_count

_MIN_POINTS = 5
# A run of numeric lines up to this length may belong to the preamble or the footer.
_MAX_NON_DATA_RUN = 2
# A line after a blank one is not data if its x jumps by more than this multiple of the previous interval.
_MAX_JUMP_FACTOR = 10
# A space stands for any mix of spaces and tabs. The first separator wins a tie, as in "400, 0.5".
_SEPARATORS = ";", ",", " "
_MISSING_MARKERS = {"", "nan", "-nan", "+nan", "na", "n/a", "#n/a"}
_TO_TEMPLATE = bytes.maketrans(b"123456789-E", b"000000000+e")
_NUMBER_PATTERN = re.compile(r"[+-]?(?:\d++[.,]?\d*+|[.,]\d++)(?:[Ee][+-]?\d++)?", re.ASCII)
_NUMBER_LIKE_PATTERN = re.compile(r"[+-]?(?:[.,]?\d[\d.,e+-]*+|inf|infinity)", re.ASCII | re.IGNORECASE)
_THOUSANDS_PATTERN = re.compile(r"[+-]?(?:\d{1,3}|[1-9]\d{0,2}[.,]\d{3})")
_PREAMBLE_KEY_PATTERN = re.compile(
    r"[\s#\"]*+(?:(?P<x>x[ _-]?(?:axis[ _-]?)?(?:units?|label))|(?P<y>y[ _-]?(?:axis[ _-]?)?(?:units?|label))"
    r"|(?P<count>npoints|number of (?:data )?points|number of pixels in spectrum))\b[\s\"=:,;]++",
    re.IGNORECASE,
)


class _PreambleEntry(NamedTuple):
    line_index: int
    value: str


@dataclass(frozen=True)
class _Lines:
    """The lines of a file, classified by template.

    The template of a line is its text with every digit replaced by 0. A file has few templates, so each is parsed
    once. `template_codes` holds the index into `template_cells` for each line.
    """

    source: str
    texts: list[str]
    separator: str
    template_codes: Ints
    template_cells: list[list[str]]

    def split_line(self, line_index: int) -> list[str]:
        """Return the cells of one line."""
        return _split_cells(self.texts[line_index], self.separator)

    def expand_to_lines(self, template_mask: list[bool]) -> Mask:
        """Return a mask over the lines from a mask over the templates."""
        return np.asarray(np.array(template_mask)[self.template_codes])

    def parse_leading_number(self, line_index: int) -> float:
        """Return the number that a line starts with, or NaN."""
        cells = self.split_line(line_index)
        match = _NUMBER_PATTERN.match(cells[0].lstrip('"')) if cells else None
        return float(match[0].replace(",", ".")) if match else np.nan

    def make_error(self, line_index: int, cause: str) -> InputError:
        """Return an error that quotes a line."""
        return InputError(f"{self.source}, line {line_index + 1} ({self.texts[line_index].strip()[:40]!r}): {cause}.")


def read_two_columns(text: str, source: str) -> Spectrum:
    """Return the only spectrum in `text`. Raise an InputError rather than return a part of it."""
    lines = _classify_lines(text, source)
    non_blank_lines = np.flatnonzero(lines.expand_to_lines([bool(cells) for cells in lines.template_cells]))
    is_numeric = lines.expand_to_lines([_is_numeric_line(cells) for cells in lines.template_cells])
    data_lines = _find_data_lines(lines, non_blank_lines, is_numeric)
    check_limit(source, len(data_lines), MAX_SPECTRUM_POINTS, "points")
    x, y = _parse_points(lines, data_lines)
    preamble_lines = non_blank_lines[non_blank_lines < data_lines[0]]
    footer_lines = non_blank_lines[non_blank_lines > data_lines[-1]]
    if len(data_lines) > 1:
        _check_monotonic(lines, data_lines, x)
        _check_boundary(lines, preamble_lines[::-1], is_numeric, data_lines[::-1], x[::-1])
        _check_boundary(lines, footer_lines, is_numeric, data_lines, x)
    if len(data_lines) < _MIN_POINTS:
        cause = f"the data have {format_count(len(data_lines), 'point')}; a spectrum needs {_MIN_POINTS}"
        raise lines.make_error(data_lines[0], cause)
    if np.isnan(y).all():
        raise lines.make_error(data_lines[0], "every y value is missing")
    entries = _parse_preamble(lines, preamble_lines)
    if "count" in entries:
        _check_declared_count(lines, entries["count"], len(data_lines))
    x_label = y_label = ""
    if len(preamble_lines):
        x_label, y_label = _parse_column_headings(lines, preamble_lines[-1], data_lines[0])
    if "x" in entries:
        x_label = entries["x"].value or x_label
    if "y" in entries:
        y_label = entries["y"].value or y_label
    return Spectrum("", x, y, x_label=x_label, y_label=y_label)


def _classify_lines(text: str, source: str) -> _Lines:
    """Split `text` into lines, and choose the separator under which the most lines are numeric."""
    if "\r" in text:
        text = text.replace("\r\n", "\n").replace("\r", "\n")
    text = text.replace("\x1a", "")
    check_limit(source, text.count("\n"), 3 * MAX_SPECTRUM_POINTS, "lines")
    templates = text.encode("ascii", "replace").translate(_TO_TEMPLATE).decode().split("\n")
    line_counts = Counter(templates)
    candidates = [template for template in line_counts if template.lstrip(' \t"+.,').startswith("0")]

    def count_numeric_lines(separator: str) -> int:
        return sum(
            line_counts[template] for template in candidates if _is_numeric_line(_split_cells(template, separator))
        )

    separator = max(_SEPARATORS, key=count_numeric_lines)
    code_by_template = {template: code for code, template in enumerate(line_counts)}
    return _Lines(
        source=source,
        texts=text.split("\n"),
        separator=separator,
        template_codes=np.fromiter(map(code_by_template.__getitem__, templates), np.intp, len(templates)),
        template_cells=[_split_cells(template, separator) for template in line_counts],
    )


def _split_cells(line: str, separator: str) -> list[str]:
    """Return the cells of a line without quotes, padding or trailing separators. An empty second cell is kept."""
    if separator == " ":
        cells = line.split()
        if len(cells) == 1 and "\t" in line.lstrip():
            cells.append("")
    elif '"' in line and line.count('"') % 2 == 0:
        # Only the separators outside the quotes split the line.
        segments = line.split('"')
        segments[::2] = [segment.replace(separator, "\n") for segment in segments[::2]]
        cells = '"'.join(segments).split("\n")
    else:
        cells = line.split(separator)
    cells = [_strip_quotes(cell.strip()) for cell in cells]
    while len(cells) > 2 and not cells[-1]:
        cells.pop()
    return cells if any(cells) else []


def _strip_quotes(cell: str) -> str:
    return cell[1:-1].strip() if len(cell) > 1 and cell[0] == cell[-1] == '"' else cell


def _is_numeric_line(cells: list[str]) -> bool:
    """Return whether a line is meant as data, though it may have too many columns or malformed numbers."""
    return (
        len(cells) > 1
        and _NUMBER_LIKE_PATTERN.fullmatch(cells[0]) is not None
        and all(cell.lower() in _MISSING_MARKERS or _NUMBER_LIKE_PATTERN.fullmatch(cell) for cell in cells[1:])
    )


def _find_data_lines(lines: _Lines, non_blank_lines: Ints, is_numeric: Mask) -> Ints:
    """Return the indices of the only long run of numeric lines."""
    transitions = np.flatnonzero(np.diff(is_numeric[non_blank_lines], prepend=False, append=False))
    starts, stops = transitions.reshape(-1, 2).T
    if not len(starts):
        raise InputError(f"{lines.source} has no lines of two numbers, x and y. Export the spectrum as two columns.")
    long_runs = np.flatnonzero(stops - starts > _MAX_NON_DATA_RUN)
    if len(long_runs) > 1:
        second_run_line_number = non_blank_lines[starts[long_runs[1]]] + 1
        raise lines.make_error(
            non_blank_lines[stops[long_runs[0]]],
            f"this is not two numbers, and more data follow on line {second_run_line_number}. "
            "Correct the line or, if these are two blocks of data, keep one",
        )
    longest_run = (stops - starts).argmax()
    data_lines = non_blank_lines[starts[longest_run] : stops[longest_run]]
    data_lines = _drop_detached_last_line(lines, data_lines[::-1])[::-1]
    return _drop_detached_last_line(lines, data_lines)


def _drop_detached_last_line(lines: _Lines, data_lines: Ints) -> Ints:
    """Return `data_lines` without the last, if blank lines separate it from the others and its x is far from theirs."""
    if len(data_lines) <= _MIN_POINTS:
        return data_lines
    is_detached = abs(data_lines[-1] - data_lines[-2]) > abs(np.diff(data_lines[1:-1])).max()
    if not is_detached:
        return data_lines
    third_last_x, second_last_x, last_x = map(lines.parse_leading_number, data_lines[-3:])
    is_far = abs(last_x - second_last_x) > _MAX_JUMP_FACTOR * abs(second_last_x - third_last_x)
    return data_lines[:-1] if is_far else data_lines


def _describe_invalid_cells(cells: list[str]) -> str:
    """Return why the cells of a numeric line are not an x and a y, or "" if they are."""
    if len(cells) > 2:
        return (
            f"there are {len(cells):,} numeric columns, not two. Keep x and one y; "
            "decimal commas need semicolons, tabs or quotes between the columns"
        )
    if any("inf" in cell.lower() for cell in cells):
        return "a value is infinite"
    if not all(cell.lower() in _MISSING_MARKERS or _NUMBER_PATTERN.fullmatch(cell) for cell in cells):
        return "a number is malformed or ambiguous. Write numbers without thousands separators"
    return ""


def _parse_points(lines: _Lines, data_lines: Ints) -> tuple[Floats, Floats]:
    """Return x and y from `data_lines`, with NaN for a missing y. The decimal mark must be unambiguous."""
    codes = lines.template_codes[data_lines]
    cells_by_code = {int(code): lines.template_cells[code] for code in np.flatnonzero(np.bincount(codes))}

    def find_first_line(selected_codes: list[int]) -> int:
        return int(data_lines[np.isin(codes, selected_codes).argmax()])

    invalid_codes = [code for code, cells in cells_by_code.items() if _describe_invalid_cells(cells)]
    if invalid_codes:
        line_index = find_first_line(invalid_codes)
        raise lines.make_error(line_index, _describe_invalid_cells(cells_by_code[lines.template_codes[line_index]]))
    point_codes = [code for code, cells in cells_by_code.items() if "." in "".join(cells)]
    comma_codes = [code for code, cells in cells_by_code.items() if "," in "".join(cells)]
    if point_codes and comma_codes:
        raise lines.make_error(
            max(find_first_line(point_codes), find_first_line(comma_codes)),
            "the data have both points and commas in numbers, which is ambiguous. Use one mark",
        )

    texts = lines.texts[data_lines[0] : data_lines[-1] + 1]
    missing_y_codes = [code for code, cells in cells_by_code.items() if cells[1].lower() in _MISSING_MARKERS]
    if missing_y_codes:
        for line_index in data_lines[np.isin(codes, missing_y_codes)]:
            texts[line_index - data_lines[0]] = f'"{lines.split_line(line_index)[0]}" nan'
    words = _split_numbers(" ".join(texts), lines.separator, has_decimal_comma=bool(comma_codes))
    x, y = np.fromiter(map(float, words), float, len(words)).reshape(-1, 2).T.copy()
    is_infinite = np.isinf(x) | np.isinf(y)
    if is_infinite.any():
        raise lines.make_error(data_lines[is_infinite.argmax()], "a value is infinite")
    # Semicolons suggest a locale with decimal commas, in which the point separates thousands.
    ambiguous_codes = point_codes if lines.separator == ";" else comma_codes
    if ambiguous_codes and _has_possible_thousands_separators(words, x):
        raise lines.make_error(
            find_first_line(ambiguous_codes),
            "the numbers are ambiguous, as their mark may set off decimals or thousands. "
            "Export them with commas between the columns, decimal points and no thousands separators",
        )
    return x, y


def _split_numbers(text: str, separator: str, *, has_decimal_comma: bool) -> list[str]:
    """Return the numbers in `text` as words with decimal points."""
    if has_decimal_comma and separator == ",":
        # The decimal commas are then those inside quotes.
        segments = text.split('"')
        segments[1::2] = [segment.replace(",", ".") for segment in segments[1::2]]
        text = " ".join(segments)
    return text.replace('"', " ").replace(separator, " ").replace(",", ".").split()


def _has_possible_thousands_separators(words: list[str], x: Floats) -> bool:
    """Return whether every word is also plausible as an integer whose point separates thousands."""
    if not all(word == "nan" or _THOUSANDS_PATTERN.fullmatch(word) for word in words):
        return False
    # Three decimals throughout are common, and an axis that extends to 100,000 is not.
    has_decimals_throughout = all(word == "nan" or "." in word for word in words)
    return not (has_decimals_throughout and abs(x).max() >= 100)


def _check_monotonic(lines: _Lines, data_lines: Ints, x: Floats) -> None:
    """Raise an InputError unless `x` is strictly increasing or strictly decreasing."""
    is_increasing = x[1:] > x[:-1]
    is_decreasing = x[1:] < x[:-1]
    is_in_order = is_increasing if is_increasing.sum() >= is_decreasing.sum() else is_decreasing
    if not is_in_order.all():
        raise lines.make_error(
            data_lines[is_in_order.argmin() + 1],
            "x repeats or turns back here, but must rise or fall throughout. If these are two blocks of data, keep one",
        )


def _check_boundary(lines: _Lines, outer_lines: Ints, is_numeric: Mask, data_lines: Ints, x: Floats) -> None:
    """Raise an InputError if the lines beyond the last of `data_lines` look like malformed or cut-off points.

    `outer_lines` are the non-blank lines on that side, nearest first.
    """
    if not len(outer_lines):
        return
    with np.errstate(over="ignore"):
        intervals = np.diff(x)
    last_x = float(x[-1])
    max_interval = float(intervals[abs(intervals).argmax()])

    def is_axis_continuation(offset: int) -> bool:
        interval_count = (lines.parse_leading_number(outer_lines[offset]) - last_x) / max_interval
        return 0 < interval_count <= 2 * (offset + 1)

    nearest_line = outer_lines[0]
    numeric_offsets = np.flatnonzero(is_numeric[outer_lines])
    first_numeric_offset = int(numeric_offsets[0]) if len(numeric_offsets) else None
    is_adjacent = abs(nearest_line - data_lines[-1]) <= abs(data_lines[-1] - data_lines[-2])
    # A single number above the data may be a count, but not if it has points on both sides.
    is_single_number_suspect = bool(nearest_line > data_lines[-1]) or first_numeric_offset == 1
    is_malformed = (
        is_adjacent
        and not is_numeric[nearest_line]
        and _is_malformed_point(lines, nearest_line, is_single_number_suspect)
    )
    has_later_point = first_numeric_offset is not None and is_axis_continuation(first_numeric_offset)
    if is_malformed or is_axis_continuation(0) or has_later_point:
        cause = "this line is part of the data, but is not two numbers. Correct or remove it"
        raise lines.make_error(nearest_line, cause)


def _is_malformed_point(lines: _Lines, line_index: int, is_single_number_suspect: bool) -> bool:
    """Return whether a line has digits and no word, and is not a comment, a date or a time."""
    text = lines.texts[line_index].strip()
    has_word_or_date = re.search(r"[^\W\d]{2}|\d[:/]\d|\d-\d\d-", text)
    if text.startswith("#") or has_word_or_date or not re.search(r"\d", text):
        return False
    cells = [cell for cell in lines.split_line(line_index) if cell]
    if len(cells) == 1 and _NUMBER_PATTERN.fullmatch(cells[0]):
        return is_single_number_suspect or text.startswith(lines.separator)
    return any(re.search(r"\d", cell) for cell in cells[:1])


def _parse_preamble(lines: _Lines, preamble_lines: Ints) -> dict[str, _PreambleEntry]:
    """Return the preamble's entries for the units ("x" and "y") and the number of points ("count")."""
    entries = {}
    for line_index in preamble_lines.tolist():
        text = lines.texts[line_index]
        match = _PREAMBLE_KEY_PATTERN.match(text)
        if match:
            entries[str(match.lastgroup)] = _PreambleEntry(line_index, text[match.end() :].strip(' \t",;'))
    return entries


def _check_declared_count(lines: _Lines, entry: _PreambleEntry, point_count: int) -> None:
    if _NUMBER_PATTERN.fullmatch(entry.value) and float(entry.value.replace(",", ".")) != point_count:
        raise lines.make_error(entry.line_index, f"this many points are declared, but the file holds {point_count:,}")


def _parse_column_headings(lines: _Lines, line_index: int, first_data_line: int) -> tuple[str, str]:
    """Return the two headings on the line above the data, or two empty strings if it holds something else."""
    text = lines.texts[line_index].strip().lstrip("#").strip()
    if lines.separator != " ":
        cells = _split_cells(text, lines.separator)
    elif "\t" in text or "  " in text:
        separator = "\t" if "\t" in text else "  "
        cells = [_strip_quotes(cell.strip()) for cell in text.split(separator) if cell.strip()]
    elif "\t" in lines.texts[first_data_line] and '"' not in text:
        cells = []
    else:
        # A unit in brackets belongs to the word before it.
        cells = [_strip_quotes(cell) for cell in re.findall(r'"[^"]*+"|\S++(?: [(\[]\S++)?', text)]
    if len(cells) != 2 or not cells[0]:
        return "", ""
    is_key_value_pair = cells[0].endswith(":") or "=" in cells[0] or _PREAMBLE_KEY_PATTERN.match(text)
    is_section_marker = text[0] in "<>"
    if is_key_value_pair or is_section_marker or any(_NUMBER_PATTERN.fullmatch(cell) for cell in cells):
        return "", ""
    return cells[0], cells[1].lstrip("#")
