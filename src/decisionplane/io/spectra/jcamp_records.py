"""The structure of a JCAMP-DX file: labelled records, the blocks that they form, and typed access to a header."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import NamedTuple

from decisionplane.exceptions import InputError
from decisionplane.io.spectra.asdf import MAX_MAGNITUDE
from decisionplane.utils.formatting import format_count

TABLE_KEYS = ("XYDATA", "XYPOINTS", "PEAKTABLE", "DATATABLE")
_IGNORED_IN_LABELS = str.maketrans("", "", " \t-_/")
_NUMBER_PATTERN = re.compile(
    r"[+-]?(?=\.?\d)\d*+(?:\.(?P<decimals>\d*+))?(?:[Ee](?P<exponent>[+-]?\d{1,4}))?", re.ASCII
)


class Record(NamedTuple):
    """One ##label=value entry. `key` is the label in upper case, without the characters that the standard ignores."""

    key: str
    label: str
    value: str
    line_number: int


class HeaderNumber(NamedTuple):
    """A number in a header. `resolution` is one unit in its last written digit."""

    value: float
    resolution: float


@dataclass
class Block:
    """The records from a ##TITLE to its ##END, without those of the `child_count` blocks nested in it."""

    records: list[Record] = field(default_factory=list)
    child_count: int = 0
    has_table: bool = False

    def build_header(self, table_record: Record) -> dict[str, Record]:
        """Return the records that describe a table, by key.

        If a key occurs several times, as NPOINTS does with several tables, the last record above the table is used.
        """
        line_number = table_record.line_number
        below = {record.key: record for record in reversed(self.records) if record.line_number > line_number}
        above = {record.key: record for record in self.records if record.line_number < line_number}
        return below | above


@dataclass(frozen=True)
class Table:
    """The `record` that holds a table of points, with the `header` that describes it."""

    source: str
    record: Record
    header: dict[str, Record]
    fields: dict[str, str]
    warnings: list[str] = field(default_factory=list)

    def get_text(self, key: str) -> str:
        """Return the header's value for `key`, or "" if it has none."""
        return self.header[key].value.strip() if key in self.header else ""

    def parse_number(self, key: str) -> HeaderNumber | None:
        """Return the header's number for `key`, or None if it is absent or unknown."""
        first_line = self.get_text(key).partition("\n")[0]
        text = "".join(first_line.split()).replace(",", ".")
        if text in {"", "?"}:
            return None
        match = _NUMBER_PATTERN.fullmatch(text)
        if not match or abs(float(text)) >= MAX_MAGNITUDE:
            raise self.make_error(key, f"{key} is {self.get_text(key)[:40]!r}, which is not a usable number")
        last_digit_exponent = int(match["exponent"] or 0) - len(match["decimals"] or "")
        return HeaderNumber(float(text), 10.0 ** min(last_digit_exponent, 100))

    def parse_required_number(self, key: str) -> HeaderNumber:
        """Return the header's number for `key`, or raise an InputError if it is absent."""
        number = self.parse_number(key)
        if number is None:
            raise self.make_error(key, f"the table needs {key}, which the header does not give")
        return number

    def parse_factor(self, key: str) -> float:
        """Return the header's non-zero scale factor for `key`, which is 1 by default."""
        number = self.parse_number(key)
        if number is None:
            return 1.0
        if number.value == 0:
            raise self.make_error(key, f"{key} is zero")
        return number.value

    def parse_count(self, key: str) -> int | None:
        """Return the header's non-negative integer for `key`, or None if it is absent."""
        number = self.parse_number(key)
        if number is None:
            return None
        if number.value < 0 or not number.value.is_integer():
            raise self.make_error(key, f"{key} is {number.value:g}, which is not a count")
        return int(number.value)

    def make_error(self, key: str, cause: str) -> InputError:
        """Return an error for the line of the record `key`, or of the table if there is no such record."""
        return make_line_error(self.source, self.header.get(key, self.record).line_number, cause)


def make_line_error(source: str, line_number: int, cause: str) -> InputError:
    """Return the error for an invalid line of a JCAMP-DX file."""
    return InputError(f"{source}, line {line_number}: {cause}. Correct the file, or export it again.")


def parse_blocks(text: str, source: str) -> list[Block]:
    """Return all blocks in the order of their titles. Raise an InputError if one is truncated or missing."""
    blocks: list[Block] = []
    open_blocks: list[Block] = []
    for record in _parse_records(text, source):
        if record.key == "TITLE":
            if open_blocks and open_blocks[-1].has_table:
                cause = "a block begins before the one above it has its ##END"
                raise make_line_error(source, record.line_number, cause)
            if open_blocks:
                open_blocks[-1].child_count += 1
            blocks.append(Block([record]))
            open_blocks.append(blocks[-1])
        elif not open_blocks:
            if record.key in TABLE_KEYS:
                raise make_line_error(source, record.line_number, "the table is in no block, as ##TITLE is missing")
        elif record.key == "END":
            _check_linked_blocks(open_blocks.pop(), source)
        else:
            open_blocks[-1].records.append(record)
            open_blocks[-1].has_table |= record.key in TABLE_KEYS
    for block in reversed(open_blocks):
        # Some writers omit the ##END of a link block. Its count of blocks then shows that the file is complete.
        if _check_linked_blocks(block, source) == 0:
            cause = "the block that begins here has no ##END, so it is truncated"
            raise make_line_error(source, block.records[0].line_number, cause)
    return blocks


def _parse_records(text: str, source: str) -> Iterator[Record]:
    """Yield the labelled records of a file, without its $$ comments."""
    text = text.replace("\r\n", "\n").replace("\r", "\n").replace("\x1a", "")
    text = re.sub(r"\$\$.*", "", text)
    preamble, *record_texts = re.split(r"\n[ \t]*+##", "\n" + text)
    line_number = preamble.count("\n") + 1
    for record_text in record_texts:
        label, equals_sign, value = record_text.partition("=")
        if not equals_sign or "\n" in label:
            label = record_text.partition("\n")[0]
            value = ""
        key = label.translate(_IGNORED_IN_LABELS).upper()
        if key in TABLE_KEYS and not value:
            raise make_line_error(source, line_number, f"##{label.strip()} has no variable list")
        if key:
            yield Record(key, label, value, line_number)
        line_number += record_text.count("\n") + 1


def _check_linked_blocks(block: Block, source: str) -> int:
    """Return how many blocks a link block declares, or 0 for another block. Raise an InputError if some are missing."""
    record = next((record for record in block.records if record.key == "BLOCKS"), None)
    if record is None or block.has_table:
        return 0
    declared_count = Table(source, record, header={"BLOCKS": record}, fields={}).parse_count("BLOCKS") or 0
    if declared_count > block.child_count:
        cause = f"BLOCKS is {declared_count:,}, but the file holds {format_count(block.child_count, 'block')}"
        raise make_line_error(source, record.line_number, cause)
    return declared_count
