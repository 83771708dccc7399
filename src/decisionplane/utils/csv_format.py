"""Formatting of CSV cells and tables."""

import csv
import io
import math
import re
from collections.abc import Iterable, Mapping, Sequence

# Text that a spreadsheet would evaluate. Signed numbers and bare signs are harmless, and are common labels.
_FORMULA_PATTERN = re.compile(r"\s*(?:[=@]|[+-](?![+-]*$|[\d.]+$))")
_FORMULA_PREFIXES = "=@+-"


def format_text_cells(values: Iterable[object]) -> list[str]:
    """Return `values` as strings, with an apostrophe before each that a spreadsheet would evaluate as a formula."""
    texts = list(map(str, values))
    concatenated = "".join(texts)
    if not any(prefix in concatenated for prefix in _FORMULA_PREFIXES):
        return texts
    escaped = {text: "'" + text for text in set(texts) if _FORMULA_PATTERN.match(text)}
    return [escaped.get(text, text) for text in texts] if escaped else texts


def format_number_cells(values: Iterable[float]) -> list[str]:
    """Return `values` with six significant digits, and an empty string for NaN."""
    return ["" if math.isnan(value) else f"{value:.6g}" for value in values]


def format_csv(columns: Mapping[str, Sequence[object]], include_header: bool = True) -> str:
    """Return CSV text for `columns`, which maps each column name to its cells."""
    buffer = io.StringIO()
    writer = csv.writer(buffer, lineterminator="\n")
    if include_header:
        writer.writerow(columns)
    writer.writerows(zip(*columns.values(), strict=True))
    return buffer.getvalue()
